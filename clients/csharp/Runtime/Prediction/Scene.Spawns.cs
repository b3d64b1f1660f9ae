using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.Drawing;

namespace Reckon.Prediction
{
    // This file makes stand-ins for what steps spawn, and matches them with the server's entities.
    internal sealed partial class Scene
    {
        private const int MaxArrivals = 1024;

        private readonly List<(Entity Entity, (long Frame, long Ordinal) Origin)> arrivals = new List<(Entity, (long, long))>();
        private long spawnsInTick;

        private double Patience => (5 * Timeline.RoundTrip) + Timeline.Seconds(0.75);

        /// <summary>Notes that an entity with an origin has arrived from the server, if there may be a stand-in for it.</summary>
        public bool TryNoteSpawn(Entity entity, (long Frame, long Ordinal) origin)
        {
            if (IsEmpty || arrivals.Count == MaxArrivals)
            {
                return false;
            }
            arrivals.Add((entity, origin));
            return true;
        }

        /// <summary>Spawns for the member being stepped, and returns the stand-in's ID or 0. The type is null if the server lacks it.</summary>
        public long Spawn(SceneMember spawner, bool live, EntityType? type, object value)
        {
            (long Frame, long Ordinal) origin = (live ? liveFrame : confirmedFrame, spawnsInTick);
            spawnsInTick++;
            SceneMember? standIn = type == null ? null : FindNearest(type, origin, live ? Wanted.NotLive : Wanted.NotConfirmed);
            if (standIn == null)
            {
                if (type == null || !live || seenFrame - origin.Frame > Patience / 2)
                {
                    return 0;
                }
                standIn = MakeStandIn(type);
            }
            (standIn.Origin, standIn.TickOf(live)) = (origin, spawner.TickOf(live));
            Array.Clear(type!.Scratch, 0, type.Scratch.Length);
            type.Binding!.Store(type.Fields, type.Plan!, new Slots(type.Scratch), value);
            standIn.CopyOf(live).SetAll(type.Scratch);

            if (type.Layout.HasPosition && type.Layout.Dimensions == spawner.Entity.Type.Layout.Dimensions)
            {
                standIn.ModelParent = spawner.ModelParent;
            }
            if (!standIn.Entity.IsPositioned && standIn.Entity.Parent != standIn.ModelParent)
            {
                standIn.Entity.Parent = standIn.ModelParent;
                standIn.IsCut |= isRollingBack;
            }
            if (live)
            {
                standIn.StartLive(standIn.LiveTick);
            }
            return standIn.Entity.Id;
        }

        /// <summary>Has each stand-in exit, at the end of an epoch.</summary>
        public void EndStandIns()
        {
            foreach (SceneMember member in members)
            {
                if (member.Entity.IsStandIn && !member.HasLeft)
                {
                    world.Exit(member.Entity, ExitReason.OutOfScope);
                }
            }
        }

        private SceneMember MakeStandIn(EntityType type)
        {
            var entity = new Entity(world, world.Game.NextStandInId(), type, null);
            foreach (SmoothField field in entity.SmoothFields)
            {
                field.Start(0);
            }
            SceneMember member = Join(entity);
            (member.IsOwn, member.IsFresh, member.IsCut) = (true, isReplaying, isReplaying);
            world.Enter(entity);
            return member;
        }

        private SceneMember? FindNearest(EntityType type, (long Frame, long Ordinal) origin, Wanted wanted)
        {
            SceneMember? nearest = null;
            (long Frames, long Ordinals) least = (long.MaxValue, 0);
            foreach (SceneMember member in members)
            {
                bool isWanted = wanted == Wanted.Unpaired ? member.Pair == null : member.TickOf(wanted == Wanted.NotLive) == 0;
                (long Frames, long Ordinals) apart = (Math.Abs(member.Origin.Frame - origin.Frame), Math.Abs(member.Origin.Ordinal - origin.Ordinal));
                if (member.Entity.IsStandIn && member.Entity.Type == type && isWanted && apart.Frames <= Math.Max(Timeline.Seconds(0.15), 3)
                    && (apart.Frames < least.Frames || (apart.Frames == least.Frames && apart.Ordinals < least.Ordinals)))
                {
                    (nearest, least) = (member, apart);
                }
            }
            return nearest;
        }

        // Those with just the same origin go first.
        private void PairSpawns()
        {
            int left = 0;
            for (int i = 0; i < arrivals.Count; i++)
            {
                SceneMember? nearest = FindNearest(arrivals[i].Entity.Type, arrivals[i].Origin, Wanted.Unpaired);
                if (nearest != null && nearest.Origin == arrivals[i].Origin)
                {
                    nearest.Pair = arrivals[i].Entity;
                }
                else
                {
                    arrivals[left] = arrivals[i];
                    left++;
                }
            }
            for (int i = 0; i < left; i++)
            {
                if (FindNearest(arrivals[i].Entity.Type, arrivals[i].Origin, Wanted.Unpaired) is SceneMember nearest)
                {
                    nearest.Pair = arrivals[i].Entity;
                }
            }
            arrivals.Clear();
        }

        // The server spawned nothing in the frames after the one, up to the other.
        private void TakeBackSpawns(long after, long upTo)
        {
            for (int i = 0; after < upTo && i < members.Count; i++)
            {
                SceneMember member = members[i];
                if (member.Entity.IsStandIn && member.Pair == null && member.Origin.Frame > after && member.Origin.Frame <= upTo)
                {
                    member.ConfirmedTick = 0;
                }
            }
        }

        private void EndStandInIfDue(SceneMember member)
        {
            Entity standIn = member.Entity;
            if (member.Pair is { HasEntered: true, HasExited: false })
            {
                member.Pair.TakePlaceOf(standIn);
                world.NoteExit(standIn, ExitReason.Matched);
            }
            else if (member.Pair == null && member.LiveTick == 0)
            {
                if (!world.TryWithdraw(standIn))
                {
                    world.NoteExit(standIn, ExitReason.Destroyed);
                }
            }
            else if (Timeline.Now - member.MadeAt > Patience)
            {
                world.NoteExit(standIn, ExitReason.OutOfScope);
            }
            else
            {
                return;
            }
            standIn.LeaveScene();
        }

        private enum Wanted
        {
            NotLive,
            NotConfirmed,
            Unpaired,
        }
    }
}
