using System;
using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Prediction
{
    /// <summary>What the scene keeps of one entity. docs/protocol-tick-steps.md defines each name.</summary>
    internal sealed class SceneMember
    {
        public const int Size = 512 + (24 * MaxTrail);

        public long ConfirmedTick, LiveTick, ModelParent, NewestSeen, TouchedAt, MovedAt;
        public bool IsOwn, IsPending, IsFresh, IsCut;

        /// <summary>Whether a step has been given its model's object, which is read back when that step ends.</summary>
        public bool IsLent;

        public double Lag;

        /// <summary>Of a stand-in: its origin, the server's entity for it, and the timeline's now when it was made.</summary>
        public (long Frame, long Ordinal) Origin;

        public Entity? Pair;
        public double MadeAt;

        private const int MaxTrail = 512;

        private readonly World world;
        private readonly FieldsHeader pathPose = new FieldsHeader();
        private readonly List<Vec3> trail = new List<Vec3>(MaxTrail);
        private long trailStart;
        private Vec3 notedPlace, drawnBeforeRollback, placeBeforeRollback;
        private double slackBeforeRollback;

        public SceneMember(World world) => this.world = world;

        public Entity Entity { get; private set; } = null!;

        /// <summary>Whether the entity has exited, or has left the scene.</summary>
        public bool HasLeft => Entity.Member != this;

        /// <summary>The pose that <see cref="FindServerPose"/> found.</summary>
        public FieldsHeader ServerPose => Entity.KeptPose ?? pathPose;

        public Model Model => Entity.Model!;

        /// <summary>Its ID, for sorting. Stand-ins come after all others, in the order in which they were made.</summary>
        public long Rank => Entity.IsStandIn ? BitReader.MaxNumber - Entity.Id : Entity.Id;

        public Vec3 PlaceInScene
        {
            get
            {
                if (Lag == 0 || trail.Count == 0)
                {
                    return Vec3.Lerp(Model.Previous, notedPlace, world.Inputs.Passed);
                }
                double tick = world.Scene.PredictedTick - Lag;
                if (tick < trailStart && Entity.Path?.InForce((long)tick).Parent == Entity.Parent)
                {
                    return Entity.Path.PlaceAt(tick);
                }
                double along = Math.Clamp(tick - trailStart, 0, trail.Count - 1);
                return Vec3.Lerp(trail[(int)along], trail[Math.Min((int)along + 1, trail.Count - 1)], along - (int)along);
            }
        }

        /// <summary>Whether it is no longer touched, and is drawn no later than its own timeline.</summary>
        public bool HasFallenBack => IsLeaving && Lag >= Gap;

        private bool IsLeaving => !IsOwn && !world.Scene.IsRecent(TouchedAt);

        private double Gap => world.Scene.PredictedTick - (
            Entity.Type.Snaps || Entity.Path == null ? world.Log.Newest
            : Entity.Type.Extrapolates ? world.Timeline.Drawn + world.Timeline.Lead
            : Entity.OwnTick);

        public static bool IsBefore(SceneMember a, SceneMember b) => a.IsOwn != b.IsOwn ? a.IsOwn : a.Rank < b.Rank;

        public void Join(Entity entity)
        {
            ConfirmedTick = LiveTick = NewestSeen = TouchedAt = MovedAt = 0;
            (IsOwn, IsPending, IsFresh, IsCut, IsLent) = (false, false, true, entity.IsNew, false);
            (Entity, ModelParent, drawnBeforeRollback, notedPlace) = (entity, entity.Parent, entity.Place, default);
            (Lag, Origin, Pair, MadeAt) = (0, default, null, world.Timeline.Now);
            trail.Clear();
            entity.Join(this);
        }

        public ref long TickOf(bool live) => ref live ? ref LiveTick : ref ConfirmedTick;

        public Mirror CopyOf(bool live) => live ? Model.Live : Model.Confirmed;

        /// <summary>Finds what the server last said of it. Until it is sent poses, its path stands in for one.</summary>
        public void FindServerPose(long confirmedTick)
        {
            if (Entity.KeptPose != null)
            {
                return;
            }
            KeyframePath? path = Entity.Path;
            long tick = path != null && !path.Newest.IsAtRest ? Entity.LastSample : Math.Max(confirmedTick, Entity.Applied);
            if (Entity.FirstWaiting is WaitingUpdate waiting)
            {
                tick = Math.Max(Math.Min(tick, waiting.Tick - 1), 1);
            }
            pathPose.Tick = tick;
            pathPose.Place = path == null ? default : Coordinates.Round(path.PlaceAt(tick));
            pathPose.Parent = path?.InForce(tick).Parent ?? 0;
        }

        public void StartLive(long tick)
        {
            LiveTick = tick;
            Note();
            Model.Previous = notedPlace;
            foreach (SmoothField field in Entity.SmoothFields)
            {
                field.ResetModelSamples(unlessSame: false);
            }
            long kept = tick - trailStart;
            if (IsOwn || kept < 1 || kept > trail.Count)
            {
                (kept, trailStart) = (0, tick);
            }
            trail.RemoveRange((int)kept, trail.Count - (int)kept);
            ExtendTrail();
        }

        /// <summary>Notes the live model after a tick of the scene.</summary>
        public void NoteStep()
        {
            Model.Previous = notedPlace;
            bool changed = Note() || !Coordinates.Round(notedPlace).Same(Coordinates.Round(Model.Previous));
            MovedAt = changed && MovedAt == 0 ? LiveTick : MovedAt;
            Entity.AdvanceModelSamples();
            ExtendTrail();
        }

        /// <summary>Whether the live model differs from what the server last said.</summary>
        public bool DiffersFrom(FieldsHeader pose)
        {
            foreach (Field field in Entity.Type.Layout.Fields)
            {
                if (!field.IsRestricted && !Value.Same(field, Model.Noted, Entity.State))
                {
                    return true;
                }
            }
            return Model.Differ(notedPlace, pose.Place.ToVec3(), 1);
        }

        public void BeginRollback()
        {
            if (!IsFresh)
            {
                (drawnBeforeRollback, placeBeforeRollback, slackBeforeRollback) = (PlaceInScene, notedPlace, Model.Slack);
                Entity.FindModelValues();
            }
        }

        /// <summary>Blends in what a rollback has changed, and returns whether that counts as a correction.</summary>
        public bool EndRollback()
        {
            bool jumps = IsCut || ModelParent != Entity.Parent;
            Entity.RefindModelValues(atOnce: IsCut);
            if (jumps)
            {
                Entity.JumpTo(ModelParent, isTeleport: IsCut);
                Lag = 0;
            }
            else
            {
                Entity.Correct(drawnBeforeRollback, PlaceInScene);
            }
            bool counts = !IsFresh && !jumps && (Entity.KeptPose != null || Entity.IsStandIn) && Model.Differ(notedPlace, placeBeforeRollback, slackBeforeRollback);
            IsFresh = IsCut = false;
            return counts;
        }

        public void UpdateLag()
        {
            if (IsLeaving)
            {
                Lag = Math.Min(Lag + (0.35 * world.Timeline.Elapsed), Math.Max(Gap, Lag));
            }
            else if (Lag != 0)
            {
                Vec3 behind = PlaceInScene;
                Lag = 0;
                Entity.Correct(behind, PlaceInScene);
            }
        }

        // Notes the live model's place and rounded fields, and returns whether those fields have changed.
        private bool Note()
        {
            notedPlace = Model.Live.Place;
            Value[] rounded = Entity.Type.Scratch;
            bool changed = false;
            foreach (Field field in Entity.Type.Layout.Fields)
            {
                if (!Rounding.RoundsTo(field, Model.Live.Values, Model.Noted, rounded))
                {
                    Value.Copy(field, rounded, Model.Noted);
                    changed = true;
                }
            }
            return changed;
        }

        private void ExtendTrail()
        {
            if (trail.Count == MaxTrail)
            {
                trail.RemoveRange(0, MaxTrail / 2);
                trailStart += MaxTrail / 2;
            }
            trail.Add(notedPlace);
        }
    }
}
