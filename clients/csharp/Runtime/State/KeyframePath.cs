using System;

namespace Reckon.State
{
    /// <summary>An entity's keyframes, in order of tick.</summary>
    internal sealed class KeyframePath
    {
        private const int MaxKeyframes = 1024;
        private const int MaxBaseAge = 256; // The keyframe after a base is from so many ticks at most.

        private readonly TickLog log;
        private Keyframe[] keyframes = new Keyframe[2];
        private long heldAt; // the tick of the latest hold

        // No base is older than oldestBase. It becomes nextBase when the server acknowledges nextBaseAt.
        private long oldestBase, nextBase, nextBaseAt;

        public KeyframePath(TickLog log) => this.log = log;

        public int Count { get; private set; }

        public bool IsFull => Count == keyframes.Length;

        public long Weight => (long)Keyframe.Size * keyframes.Length;

        public ref Keyframe Newest => ref keyframes[Count - 1];

        public ref Keyframe this[int index] => ref keyframes[index];

        /// <summary>Returns the index of the keyframe in force: the newest that is no later, or else the oldest.</summary>
        public int IndexAt(long tick)
        {
            int index = Count - 1;
            while (index > 0 && keyframes[index].Tick > tick)
            {
                index--;
            }
            return index;
        }

        public ref Keyframe InForce(long tick) => ref keyframes[IndexAt(tick)];

        /// <summary>Finds an entry's keyframe. It returns false if its base has yet to come.</summary>
        public bool TryResolve(in KeyframeEntry entry, out Keyframe keyframe)
        {
            keyframe = default;
            if (entry.IsBased)
            {
                if (Count == 0 || InForce(entry.Base).Tick > entry.Base)
                {
                    return entry.Base > entry.Acked ? false : throw new ProtocolException("a keyframe's base was never sent");
                }
                keyframe = InForce(entry.Base);
                if (entry.Base > entry.Acked && keyframe.Sent < entry.Base)
                {
                    return false;
                }
                if (nextBaseAt <= log.Acked)
                {
                    (oldestBase, nextBase, nextBaseAt) = (Math.Max(oldestBase, nextBase), Math.Min(entry.Base, entry.Acked), entry.PacketTick);
                }
            }
            keyframe = entry.Resolve(keyframe);
            return true;
        }

        /// <summary>Drops what is needed neither as a base nor to draw from a tick on, and grows if that frees too little.</summary>
        public void MakeRoom(long drawnFrom)
        {
            // The one before that in force stays, since velocities are worked out from it.
            int drop = Math.Max(IndexAt(Math.Min(drawnFrom, Math.Max(oldestBase, log.Acked - MaxBaseAge - 1))) - 1, 0);
            if (4 * drop < Count && Count == MaxKeyframes)
            {
                drop = MaxKeyframes / 2;
            }
            else if (4 * drop < Count)
            {
                Array.Resize(ref keyframes, 2 * Count);
            }
            Count -= drop;
            Array.Copy(keyframes, drop, keyframes, 0, Count);
        }

        /// <summary>Adds a keyframe that a packet of this tick carried. The path must not be full.</summary>
        public void Add(Keyframe added, long packetTick)
        {
            int index = Count;
            while (index > 0 && keyframes[index - 1].Tick >= added.Tick)
            {
                index--;
            }
            if (index == Count || keyframes[index].Tick != added.Tick)
            {
                Array.Copy(keyframes, index, keyframes, index + 1, Count - index);
                Count++;
                keyframes[index] = added;
            }
            else if (!added.IsImplied)
            {
                (added.Sent, added.Until) = (keyframes[index].Sent, keyframes[index].Until);
                keyframes[index] = added;
            }
            if (packetTick > keyframes[index].Sent)
            {
                keyframes[index].Sent = packetTick;
                keyframes[index].Until = heldAt > packetTick ? packetTick : Keyframe.NoLimit;
            }
            FitToPrevious(index);
            FitToPrevious(index + 1);
        }

        /// <summary>Applies a hold. Silence spoke for the entity up to silentUntil.</summary>
        public void Hold(long tick, long silentUntil)
        {
            heldAt = Math.Max(heldAt, tick);
            if (Count > 0)
            {
                ref Keyframe keyframe = ref InForce(tick);
                if (keyframe.Sent < tick && !keyframe.IsOnHold)
                {
                    keyframe.Until = Math.Max(silentUntil, keyframe.Sent);
                }
            }
        }

        /// <summary>Returns the place, in steps, at a fractional tick.</summary>
        public Vec3 PlaceAt(double tick)
        {
            long whole = (long)tick;
            int index = IndexAt(whole);
            ref Keyframe keyframe = ref keyframes[index];
            if (index + 1 < Count)
            {
                ref Keyframe next = ref keyframes[index + 1];
                long held = Math.Min(keyframe.Held(log.CheckedBefore(next.Tick)), next.Tick - 1);
                long last = Math.Max(Pace.Last(keyframe.IsAtRest ? next.Pace : keyframe.Pace, held), keyframe.Tick);
                if (tick >= last)
                {
                    return next.Jump > keyframe.Tick ? keyframe.At(last).ToVec3() : Between(keyframe.At(last), last, next.At(next.Tick), next.Tick, tick);
                }
            }
            if (keyframe.IsAtRest)
            {
                return keyframe.At(keyframe.Tick).ToVec3();
            }
            whole = Math.Max(whole, keyframe.Tick);
            long from = keyframe.Sample(whole), to = Pace.Next(keyframe.Pace, whole);
            return Between(keyframe.At(from), from, keyframe.At(to), to, Math.Max(tick, from));
        }

        /// <summary>Returns the sample at which an entity leaves one keyframe's rest for the next keyframe.</summary>
        public long SetsOff(in Keyframe rest, in Keyframe next) => Pace.Last(next.Pace, rest.Held(log.CheckedBefore(next.Tick)));

        /// <summary>Returns how many steps an entity may be drawn to move between two ticks, where the path is in doubt.</summary>
        public double Limit(double from, double to)
        {
            double speed = 0;
            for (int index = IndexAt((long)from); ; index++)
            {
                speed = Math.Max(speed, keyframes[index].Velocity.ToVec3().Length / 16);
                if (index == Count - 1 || keyframes[index].Tick >= to)
                {
                    return ((1.5 * speed) + (2.0 * keyframes[index].Grid) + 1) * (to - from);
                }
            }
        }

        private static Vec3 Between(Coordinates a, long tickA, Coordinates b, long tickB, double tick) =>
            Vec3.Lerp(a.ToVec3(), b.ToVec3(), (tick - tickA) / (tickB - tickA));

        private void FitToPrevious(int index)
        {
            if (index == 0 || index >= Count)
            {
                return;
            }
            ref Keyframe keyframe = ref keyframes[index], previous = ref keyframes[index - 1];
            if (keyframe.IsImplied)
            {
                keyframe.ImplyVelocity(previous);
            }
            if (keyframe.Parent != previous.Parent && keyframe.Jump <= previous.Tick)
            {
                keyframe.Jump = keyframe.Tick;
            }
        }
    }
}
