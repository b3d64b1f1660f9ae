using System;
using System.Collections.Generic;

namespace Reckon.State
{
    /// <summary>Records which packets have come, and so for which ticks silence says that an entity was on course.</summary>
    internal sealed class TickLog
    {
        private const int Remembered = 256, MaxUnacked = 4096, MaxPackets = 1 << 16;

        private readonly List<(long Sequence, long Tick)> packets = new List<(long, long)>(256);
        private Entry[] ticks = new Entry[4 * Remembered];
        private int count;
        private long forgotten; // Packets numbered up to this are dropped unread.
        private long gap; // the latest tick that came with something missing before it

        public TickLog(long welcomeTick, long after) => (Newest, forgotten) = (welcomeTick, after);

        public long Newest { get; set; }

        public long Checked { get; private set; }

        public long Certain { get; private set; }

        /// <summary>The highest tick up to which the server has said that it knows what was delivered.</summary>
        public long Acked { get; private set; }

        /// <summary>The latest tick that had holds or was partial, or 0.</summary>
        public long Strained { get; private set; }

        /// <summary>Finds the tick that a packet's short tick counts from. It returns false if the packet is to be dropped.</summary>
        public bool TryFindTickBefore(long sequence, out long tick)
        {
            int index = IndexAfter(sequence);
            tick = index == 0 ? 0 : packets[index - 1].Tick;
            return sequence > forgotten && (index == 0 || packets[index - 1].Sequence != sequence);
        }

        /// <summary>Counts a packet that is not a resent one, and returns whether it is doubtful.</summary>
        public bool Add(long sequence, in PacketHeader header)
        {
            if (packets.Count == MaxPackets)
            {
                throw new ProtocolException($"over {MaxPackets} state packets are unacknowledged");
            }
            packets.Insert(IndexAfter(sequence), (sequence, header.Tick));
            int index = Insert(header.Tick);
            ref Entry entry = ref ticks[index];
            entry.Parts++;
            entry.AllParts = header.More ? entry.AllParts : header.Part + 1;
            (entry.Acked, entry.IsPartial) = (header.Acked, header.Partial);
            if (header.Part == 0)
            {
                (entry.Skipped, entry.IsWithheld) = (header.Skipped, header.Withheld);
            }
            Newest = Math.Max(Newest, header.Tick);
            Checked = entry.IsChecked ? Math.Max(Checked, header.Tick) : Checked;
            Strained = header.Holds || header.Partial ? Math.Max(Strained, header.Tick) : Strained;

            if (IsMissingBefore(index))
            {
                gap = Math.Max(gap, header.Tick);
            }
            else if (entry.IsChecked)
            {
                Certain = Math.Max(Certain, header.Tick);
            }
            if (index < count - 1 && ticks[count - 1].IsChecked && !IsMissingBefore(count - 1))
            {
                Certain = ticks[count - 1].Tick;
            }
            return gap != 0 && gap >= header.Tick - 1 - header.Skipped;
        }

        public void RaiseAcked(long acked)
        {
            Acked = Math.Max(Acked, acked);
            int settled = 0;
            while (settled < packets.Count && packets[settled].Tick <= Acked)
            {
                settled++;
            }
            if (settled > 0)
            {
                forgotten = packets[settled - 1].Sequence;
                packets.RemoveRange(0, settled - 1);
            }
            int old = IndexOf(Acked + 1);
            if (count - old > MaxUnacked)
            {
                throw new ProtocolException($"over {MaxUnacked} ticks are unacknowledged");
            }
            if (old >= 2 * Remembered)
            {
                count -= old - Remembered;
                Array.Copy(ticks, old - Remembered, ticks, 0, count);
            }
        }

        /// <summary>Returns the latest tick before a tick up to which silence meant that an entity was on course.</summary>
        public long CheckedBefore(long tick)
        {
            int index = IndexOf(tick);
            if (index == 0)
            {
                return tick - 1;
            }
            if (index < count && ticks[index].Skipped > 0 && !ticks[index].IsWithheld)
            {
                long previous = ticks[index].Previous;
                if (previous <= ticks[index].Acked || (ticks[index - 1].Tick == previous && ticks[index - 1].IsChecked))
                {
                    return tick - 1;
                }
            }
            for (int i = index - 1; i >= Math.Max(index - Remembered, 0); i--)
            {
                if (ticks[i].IsChecked)
                {
                    return ticks[i].Tick;
                }
            }
            return 0;
        }

        private bool IsMissingBefore(int index)
        {
            for (long acked = ticks[index].Acked; ticks[index].Previous > acked; index--)
            {
                if (index == 0 || ticks[index - 1].Tick != ticks[index].Previous || !ticks[index - 1].IsWhole)
                {
                    return true;
                }
            }
            return false;
        }

        private int IndexAfter(long sequence)
        {
            int index = packets.Count;
            while (index > 0 && packets[index - 1].Sequence > sequence)
            {
                index--;
            }
            return index;
        }

        // Returns the index of the first entry at or after a tick.
        private int IndexOf(long tick)
        {
            int low = 0;
            for (int high = count; low < high;)
            {
                int middle = (low + high) / 2;
                (low, high) = ticks[middle].Tick < tick ? (middle + 1, high) : (low, middle);
            }
            return low;
        }

        private int Insert(long tick)
        {
            int index = IndexOf(tick);
            if (index == count || ticks[index].Tick != tick)
            {
                if (count == ticks.Length)
                {
                    Array.Resize(ref ticks, 2 * count);
                }
                Array.Copy(ticks, index, ticks, index + 1, count - index);
                ticks[index] = new Entry { Tick = tick };
                count++;
            }
            return index;
        }

        private struct Entry
        {
            public long Tick, Acked;
            public int Parts, AllParts, Skipped;
            public bool IsWithheld, IsPartial;

            public readonly long Previous => Tick - 1 - Skipped;

            public readonly bool IsWhole => Parts == AllParts;

            public readonly bool IsChecked => IsWhole && !IsPartial;
        }
    }
}
