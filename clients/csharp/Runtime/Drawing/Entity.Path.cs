using System;
using Reckon.State;

namespace Reckon.Drawing
{
    /// <summary>How an entity's place has just jumped.</summary>
    internal enum Jump
    {
        None,
        ChangeOfParent,
        Teleport,
    }

    // This file draws an entity along its path. docs/protocol-drawing.md defines each name and each rule.
    internal sealed partial class Entity
    {
        private EntityDelay delay;
        private Vec3 offset;
        private long shownJump, doubted;
        private Jump jumped;
        private bool isGuessed, isAmended, isOffPath;

        /// <summary>Where its path or its model had it in the last picture, in steps.</summary>
        public Vec3 Place { get; private set; }

        /// <summary>Where it was last drawn, in the game's units.</summary>
        public Vec3 Position { get; private set; }

        /// <summary>The tick that <see cref="Place"/> is for.</summary>
        public double ShownTick { get; private set; }

        /// <summary>The entity from which <see cref="Place"/> is an offset, or 0 for the world.</summary>
        public long Parent { get; set; }

        public bool IsPositioned { get; private set; }

        /// <summary>Whether it is drawn at its newest keyframe, and that is at rest.</summary>
        public bool IsResting { get; private set; }

        /// <summary>Whether it has been drawn nowhere yet, so that there is nothing to blend from.</summary>
        public bool IsNew => ShownTick == 0 && !isOffPath;

        /// <summary>The tick of the latest place that the server has vouched for.</summary>
        public long LastSample => LastSampleAsOf(world.Log.Checked);

        /// <summary>The tick at which it is drawn if it is interpolated and has all that it needs.</summary>
        public double OwnTick
        {
            get
            {
                double delayed = delay.DelayedTick(Timeline);
                long recent = (long)(Timeline.Drawn - Math.Max(Timeline.Seconds(0.1) - 1, 0));
                long jump = Path == null ? 0 : Path.InForce(recent).Jump;
                return jump <= recent ? Math.Max(delayed, jump) : delayed;
            }
        }

        public double DelayAt(double tick) => delay.At(tick);

        /// <summary>Adds a keyframe to the path. It returns false if its base has yet to come.</summary>
        public bool TryAddKeyframe(in KeyframeEntry entry)
        {
            KeyframePath path = Path!;
            if (!path.TryResolve(entry, out Keyframe added))
            {
                return false;
            }
            if (path.Count == 0)
            {
                delay = new EntityDelay(added.Pace);
                path.Add(added, entry.PacketTick);
                return true;
            }
            if (path.IsFull)
            {
                MakeRoomInPath();
            }
            Keyframe before = path.Newest;
            path.Add(added, entry.PacketTick);
            ref Keyframe newest = ref path.Newest;
            if (newest.Tick > before.Tick && newest.Pace != before.Pace)
            {
                delay.Add(before, newest);
            }
            if (IsResting)
            {
                IsResting = false;
                ShownTick = Math.Max(
                    before.Tick,
                    Type.Interpolates ? Math.Min(delay.DelayedTick(Timeline), path.SetsOff(before, newest)) : Type.Extrapolates ? Timeline.Drawn + Timeline.Lead : 0);
            }
            bool inGoodTime = !before.IsAtRest && newest.Tick > before.Tick && newest.Tick == entry.PacketTick
                && !isGuessed && ShownTick <= before.Sample(before.Held(world.Log.CheckedBefore(entry.PacketTick)));
            isAmended |= !inGoodTime;
            return true;
        }

        public void Hold(long tick)
        {
            long silentUntil = world.Log.CheckedBefore(tick);
            Path?.Hold(tick, Type.Snaps ? Math.Min(silentUntil, (long)ShownTick) : silentUntil);
            isAmended = true;
        }

        /// <summary>Notes that the keyframe of a tick may follow one that was lost.</summary>
        public void Doubt(long tick) => doubted = Math.Max(doubted, tick);

        /// <summary>Follows the drawn tick, which has fallen.</summary>
        public void SetBack()
        {
            if (Model == null && ShownTick > Timeline.Drawn)
            {
                (ShownTick, isAmended) = (Math.Max(Timeline.Drawn, 1), true);
            }
            foreach (SmoothField field in smooth)
            {
                field.SetBack();
            }
        }

        /// <summary>Returns its pace at a tick.</summary>
        public int PaceAt(long tick)
        {
            if (Path == null)
            {
                return Type.Pace;
            }
            int index = Path.IndexAt(tick);
            bool setsOff = Path[index].IsAtRest && index + 1 < Path.Count && Path[index + 1].Tick <= tick + 1;
            return Path[setsOff ? index + 1 : index].Pace;
        }

        public bool TeleportsAt(long tick) => Path != null && Path.InForce(tick).Teleport == tick;

        /// <summary>Keeps it where it is drawn, though its place has changed from one to the other.</summary>
        public void Correct(Vec3 from, Vec3 to)
        {
            if (!Type.Snaps)
            {
                offset += from - to;
            }
        }

        /// <summary>Has it appear at its next place, with nothing blended.</summary>
        public void JumpTo(long parent, bool isTeleport)
        {
            (Parent, offset) = (parent, default);
            jumped = isTeleport ? Jump.Teleport : jumped;
        }

        private void MakeRoomInPath()
        {
            double from = Timeline.Drawn - delay.At(Timeline.Drawn) - Timeline.Seconds(0.25);
            if (Model == null && !IsResting && ShownTick != 0)
            {
                from = Math.Min(from, ShownTick);
            }
            long before = Path!.Weight;
            Path.MakeRoom((long)from - Type.LongestFieldPeriod - 2);
            Charge(Path.Weight - before);
        }

        private long LastSampleAsOf(long silentUntil)
        {
            ref Keyframe newest = ref Path!.Newest;
            long held = newest.Held(silentUntil);
            return newest.Sample(HasLeave ? Math.Min(held, world.Log.CheckedBefore(Visit!.LeaveTick)) : held);
        }

        private void Draw()
        {
            bool wasOffPath = isOffPath;
            Vec3 before = Place;
            if (Member != null)
            {
                Place = Member.PlaceInScene;
            }
            else if (Model != null)
            {
                Place = RunModel();
            }
            else if (Path != null && !IsResting)
            {
                FollowPath(ref before);
            }
            if (Path != null && !IsResting && !HasLeave && !Path.Newest.IsAtRest && !Path.Newest.IsOnHold)
            {
                world.NotePace(Path.Newest.Pace);
            }
            if (!Layout.HasPosition)
            {
                return;
            }
            if (!wasOffPath)
            {
                offset *= FadeFactor(Place - before, offset);
                offset = new Vec3(Math.Abs(offset.X) < 0.25 ? 0 : offset.X, Math.Abs(offset.Y) < 0.25 ? 0 : offset.Y, Math.Abs(offset.Z) < 0.25 ? 0 : offset.Z);
            }
            LookForChangeOfParent();
            (IsPositioned, Position) = (true, Layout.FromSteps(Place + offset));
            if (!WritesPosition)
            {
                Copy.Position = Position;
            }
        }

        // If the path has changed where it was last drawn, before becomes the place that it now has there.
        private void FollowPath(ref Vec3 before)
        {
            KeyframePath path = Path!;
            long lastSample = Type.Snaps ? 0 : LastSample;
            double tick = Type.Snaps ? SnappedTick() : SmoothedTick(lastSample);
            isGuessed = !Type.Snaps && tick > lastSample;
            if (isOffPath && path.InForce((long)tick).Jump < shownJump)
            {
                tick = Math.Max(tick, path.InForce(Applied - 1).Tick);
            }
            Vec3 place = path.PlaceAt(tick);
            int index = path.IndexAt((long)tick);
            ref Keyframe keyframe = ref path[index];
            tick = Math.Max(tick, keyframe.Tick);
            if (IsNew || keyframe.Jump > shownJump || keyframe.Parent != Parent || (Layout.HasPosition && !IsPositioned))
            {
                jumped = jumped == Jump.Teleport || keyframe.Teleport > shownJump ? Jump.Teleport : Jump.ChangeOfParent;
                (offset, Parent, shownJump) = (default, keyframe.Parent, Math.Max(shownJump, keyframe.Jump));
            }
            else if (isOffPath)
            {
                offset += Place - place;
            }
            else
            {
                before = MakeCorrections(tick);
            }
            (Place, ShownTick, isAmended, isOffPath) = (place, tick, false, false);
            IsResting = index == path.Count - 1 && keyframe.IsAtRest;
        }

        private Vec3 MakeCorrections(double tick)
        {
            Vec3 from = Place;
            if (isAmended || world.Receiver.WasOutOfOrder)
            {
                from = Path!.PlaceAt(ShownTick);
                Correct(Place, from);
            }
            double until = Math.Min(tick, doubted);
            if (until > ShownTick)
            {
                Vec3 to = Path!.PlaceAt(until);
                double distance = (to - from).Length, limit = Path.Limit(ShownTick, until);
                if (distance > limit)
                {
                    Correct(Vec3.Lerp(from, to, limit / distance), to);
                }
            }
            return from;
        }

        private long SnappedTick()
        {
            ref Keyframe newest = ref Path!.Newest;
            long certain = world.Log.Certain, tick = LastSampleAsOf(certain);
            if (newest.IsImplied && (newest.IsOnHold || newest.Sent > certain))
            {
                tick = Math.Min(tick, newest.Sample(newest.IsOnHold ? (long)ShownTick : certain));
            }
            return tick;
        }

        private double SmoothedTick(long lastSample)
        {
            ref Keyframe newest = ref Path!.Newest;
            double wanted = Type.Interpolates ? OwnTick : Timeline.Drawn + Timeline.Lead;
            double limit = newest.IsAtRest ? double.PositiveInfinity
                : Type.Extrapolates ? lastSample + Pace.Period(newest.Pace) + Timeline.Seconds(0.25) + Timeline.Lead
                : lastSample + (MayGuess(lastSample) ? Timeline.Seconds(0.1) : 0);
            double reach = ShownTick + (1.45 * Timeline.Elapsed);
            if (ShownTick != 0 && wanted > reach && Path.InForce((long)Math.Min(wanted, limit)).Jump <= shownJump)
            {
                reach = Type.Interpolates ? ExtendByRests(reach, wanted) : reach;
                wanted -= Math.Max(wanted - reach, 0) * Timeline.CatchUp;
            }
            return Math.Max(Math.Min(wanted, limit), ShownTick);
        }

        // Time at rest is not made up for.
        private double ExtendByRests(double reach, double wanted)
        {
            KeyframePath path = Path!;
            double tick = ShownTick;
            for (int index = path.IndexAt((long)tick); index + 1 < path.Count && tick <= reach && reach < wanted; index++)
            {
                reach += path[index].IsAtRest ? Math.Max(path.SetsOff(path[index], path[index + 1]) - tick, 0) : 0;
                tick = path[index + 1].Tick;
            }
            return reach;
        }

        private bool MayGuess(long lastSample)
        {
            KeyframePath path = Path!;
            TickLog log = world.Log;
            if ((log.Strained != 0 && log.Newest - log.Strained < Timeline.Seconds(2)) || path.Newest.IsOnHold || HasLeave)
            {
                return false;
            }
            if (lastSample > path.Newest.Tick || path.Count < 2)
            {
                return lastSample > path.Newest.Tick;
            }
            Vec3 now = path.Newest.Velocity.ToVec3(), before = path[path.Count - 2].Velocity.ToVec3();
            return 4 * Vec3.Dot(now - before, now - before) <= Math.Max(Vec3.Dot(now, now), Vec3.Dot(before, before));
        }
    }
}
