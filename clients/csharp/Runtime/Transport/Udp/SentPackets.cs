using System;
using System.Collections.Generic;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>The client's recent packets. It learns their fates from acks, and tells the sender of the pieces.</summary>
    internal sealed class SentPackets
    {
        private const int Kept = 4096;
        private const int MaxAwaitedForMessages = 1024;
        private static readonly TimeSpan MinReorderWindow = Milliseconds(2);
        private static readonly TimeSpan MaxLateness = Milliseconds(250);

        private readonly Entry[] entries = new Entry[Kept]; // by number, modulo the length
        private readonly Stack<List<PieceId>> spareLists = new Stack<List<PieceId>>();
        private readonly PieceSender pieces;
        private readonly RoundTrip roundTrip;
        private long oldestAwaited = 1;
        private TimeSpan lateness; // the worst lately seen in a packet that was taken for lost

        public SentPackets(PieceSender pieces, RoundTrip roundTrip)
        {
            this.pieces = pieces;
            this.roundTrip = roundTrip;
        }

        private enum Fate : byte
        {
            Awaited,
            Lost,
            Acknowledged,
        }

        public long NextNumber { get; private set; } = 1;

        public long LargestAcknowledged { get; private set; }

        /// <summary>The newest acknowledged packet that itself had an ack.</summary>
        public long NewestAckHeard { get; private set; }

        /// <summary>The bytes of awaited packets with pieces.</summary>
        public long BytesInFlight { get; private set; }

        public long LostCount { get; private set; }

        public long ResendCount { get; private set; }

        public double LossShare { get; private set; }

        public bool HasRoomForMessages => NextNumber - oldestAwaited < MaxAwaitedForMessages;

        /// <summary>When the ack of the oldest awaited packet that asked for one is overdue, or null if none is awaited.</summary>
        public TimeSpan? Overdue
        {
            get
            {
                for (long number = oldestAwaited; number < NextNumber; number++)
                {
                    ref Entry entry = ref entries[number % Kept];
                    if (entry.Fate == Fate.Awaited && entry.AckDelay is TimeSpan delay)
                    {
                        return entry.SentAt + roundTrip.Smoothed + Max(4 * roundTrip.Deviation, Milliseconds(10)) + delay;
                    }
                }
                return null;
            }
        }

        /// <summary>Returns an empty list for the reliable pieces of the next packet.</summary>
        public List<PieceId> BorrowList() => spareLists.Count > 0 ? spareLists.Pop() : new List<PieceId>();

        public void ReturnList(List<PieceId> list)
        {
            list.Clear();
            spareLists.Push(list);
        }

        /// <summary>Records the packet with the next number. ackDelay is how long the server may hold its ack, if it owes one.</summary>
        public void Add(TimeSpan now, bool hasAck, TimeSpan? ackDelay, int payloadSize, List<PieceId>? reliable)
        {
            if (NextNumber - oldestAwaited == Kept)
            {
                Resolve(ref entries[oldestAwaited % Kept], Fate.Lost);
                SkipResolved();
            }
            entries[NextNumber % Kept] = new Entry { SentAt = now, HasAck = hasAck, AckDelay = ackDelay, PayloadSize = payloadSize, Reliable = reliable };
            NextNumber++;
            BytesInFlight += payloadSize;
        }

        /// <summary>Returns the whole number of an ack's largest packet.</summary>
        public long Expand(int lowBits)
        {
            long number = NextNumber - 1 - ((NextNumber - 1 - lowBits) & 0xffff);
            return number >= 1 ? number : throw new ProtocolException("an ack covers a packet that was never sent");
        }

        public TimeSpan? SentAt(long number) => number >= NextNumber - Kept ? entries[number % Kept].SentAt : (TimeSpan?)null;

        /// <summary>Applies an ack whose largest packet is still kept. Returns the bytes of payload that it newly covers.</summary>
        public int Apply(long largest, Ack ack)
        {
            TimeSpan ackedAt = entries[largest % Kept].SentAt + ack.Delay;
            int delivered = 0;
            for (long number = Math.Max(largest - ack.Reach, Math.Max(NextNumber - Kept, 1)); number <= largest; number++)
            {
                ref Entry entry = ref entries[number % Kept];
                if (entry.Fate == Fate.Acknowledged || !ack.Covers((int)(largest - number)))
                {
                    continue;
                }
                if (entry.Fate == Fate.Lost)
                {
                    lateness = Min(Max(lateness, ackedAt - entry.SentAt), MaxLateness);
                }
                delivered += entry.PayloadSize;
                NewestAckHeard = entry.HasAck ? Math.Max(NewestAckHeard, number) : NewestAckHeard;
                Resolve(ref entry, Fate.Acknowledged);
            }

            if (largest >= LargestAcknowledged)
            {
                LargestAcknowledged = largest;
                lateness -= lateness / 64;
                TimeSpan window = Max(Max(4 * roundTrip.Deviation, lateness), MinReorderWindow);
                for (long number = oldestAwaited; number < largest && entries[number % Kept].SentAt + window <= ackedAt; number++)
                {
                    if (entries[number % Kept].Fate == Fate.Awaited)
                    {
                        Resolve(ref entries[number % Kept], Fate.Lost);
                    }
                }
            }
            SkipResolved();
            return delivered;
        }

        private void Resolve(ref Entry entry, Fate fate)
        {
            if (entry.Fate == Fate.Awaited)
            {
                BytesInFlight -= entry.PayloadSize;
                LostCount += fate == Fate.Lost ? 1 : 0;
                LossShare += ((fate == Fate.Lost ? 1 : 0) - LossShare) / 64;
            }
            entry.Fate = fate;
            if (entry.Reliable == null)
            {
                return;
            }
            foreach (PieceId id in entry.Reliable)
            {
                if (fate == Fate.Lost)
                {
                    pieces.Resend(id);
                    ResendCount++;
                }
                else
                {
                    pieces.Acknowledge(id);
                }
            }
            ReturnList(entry.Reliable);
            entry.Reliable = null;
        }

        private void SkipResolved()
        {
            while (oldestAwaited < NextNumber && entries[oldestAwaited % Kept].Fate != Fate.Awaited)
            {
                oldestAwaited++;
            }
        }

        private struct Entry
        {
            public TimeSpan SentAt;
            public TimeSpan? AckDelay;
            public List<PieceId>? Reliable;
            public int PayloadSize;
            public bool HasAck;
            public Fate Fate;
        }
    }
}
