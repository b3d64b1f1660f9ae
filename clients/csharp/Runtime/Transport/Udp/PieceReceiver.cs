using System;
using System.Collections.Generic;

namespace Reckon.Transport
{
    /// <summary>
    /// Joins pieces into messages, and hands each over as its mode promises. Its memory follows the bytes that have
    /// arrived, and never the size that a piece claims.
    /// </summary>
    internal sealed class PieceReceiver
    {
        public const int MessageOverhead = 128;
        public const int QueueSlack = 4 << 20;

        private const int MaxIncompleteUnreliable = 64;
        private static readonly TimeSpan UnreliableLifetime = Durations.Seconds(5);

        private readonly Inbox inbox;
        private readonly int maxMessage;
        private readonly Lane?[] lanes = new Lane?[Delivery.Lanes];
        private readonly List<HeldMessage> unreliable = new List<HeldMessage>(); // from the one that has gone longest without a piece
        private readonly Stack<HeldMessage> spare = new Stack<HeldMessage>();
        private readonly List<HeldMessage> superseded = new List<HeldMessage>();

        public PieceReceiver(Inbox inbox, int maxMessage)
        {
            this.inbox = inbox;
            this.maxMessage = maxMessage;
        }

        /// <summary>The bytes of incomplete and early messages, with their overhead.</summary>
        public long HeldBytes { get; private set; }

        /// <summary>Takes a piece of any lane but the control lane.</summary>
        public void Add(TimeSpan now, Piece piece)
        {
            long leastSize = ((piece.Count - 1L) * Piece.MaxData) + (piece.Index == piece.Count - 1 ? piece.Data.Length : 1);
            if (leastSize > maxMessage)
            {
                throw new ProtocolException($"a message is over the server's own limit of {maxMessage} bytes");
            }
            Lane lane = lanes[piece.Lane] ??= new Lane(Piece.ModeOf(piece.Lane));
            var delivery = Delivery.FromWire(piece.Lane, piece.Level);

            // The shifts extend the sign of a 24-bit difference.
            long sequence = lane.Next + (((piece.Sequence - lane.Next) << 40) >> 40);
            if (sequence < lane.Next && lane.Mode != DeliveryMode.Unreliable)
            {
                return;
            }
            HeldMessage? held = null;
            bool hasSequence = piece.Count > 1 || lane.Mode != DeliveryMode.Unreliable;
            if (hasSequence && lane.Held.TryGetValue(sequence, out held) && held.Count != piece.Count)
            {
                throw new ProtocolException("the pieces of a message differ in their count");
            }
            if (held == null && piece.Count == 1 && (sequence == lane.Next || lane.Mode > DeliveryMode.Reliable))
            {
                inbox.AddMessage(now, PooledBytes.CopyOf(piece.Data), delivery);
                MoveOn(now, lane, sequence);
                return;
            }

            held ??= Hold(lane, sequence, piece.Count, delivery);
            if (held.HandedOver || held.Pieces.ContainsKey(piece.Index))
            {
                return;
            }
            held.Pieces.Add(piece.Index, PooledBytes.CopyOf(piece.Data));
            held.Size += piece.Data.Length;
            HeldBytes += piece.Data.Length;
            if (!delivery.IsReliable)
            {
                held.TouchedAt = now;
                unreliable.Remove(held);
                unreliable.Add(held);
            }
            if (held.IsWhole)
            {
                Complete(now, held);
            }
            EnforceLimits();
        }

        public void Expire(TimeSpan now)
        {
            while (unreliable.Count > 0 && now - unreliable[0].TouchedAt > UnreliableLifetime)
            {
                Drop(unreliable[0]);
            }
        }

        private void Complete(TimeSpan now, HeldMessage held)
        {
            (Lane lane, long sequence) = (held.Lane, held.Sequence);
            if (lane.Mode == DeliveryMode.ReliableOrdered && sequence != lane.Next)
            {
                return;
            }
            HandOver(now, held);
            if (lane.Mode == DeliveryMode.Reliable && sequence != lane.Next)
            {
                return; // It stays, without its data, so that a copy is known for one.
            }
            Drop(held);
            MoveOn(now, lane, sequence);
        }

        // Updates a lane whose message of this number has been handed over, in its turn.
        private void MoveOn(TimeSpan now, Lane lane, long sequence)
        {
            if (lane.Mode == DeliveryMode.Unreliable)
            {
                return;
            }
            DropBefore(lane, sequence);
            lane.Next = sequence + 1;
            while (lane.Held.TryGetValue(lane.Next, out HeldMessage? held) && held.IsWhole)
            {
                if (!held.HandedOver)
                {
                    HandOver(now, held);
                }
                Drop(held);
                lane.Next++;
            }
        }

        // Walks the numbers that were skipped or the messages that are held, whichever are fewer.
        private void DropBefore(Lane lane, long sequence)
        {
            if (sequence - lane.Next <= lane.Held.Count)
            {
                for (long skipped = lane.Next; skipped < sequence; skipped++)
                {
                    if (lane.Held.TryGetValue(skipped, out HeldMessage? held))
                    {
                        Drop(held);
                    }
                }
                return;
            }
            foreach (KeyValuePair<long, HeldMessage> held in lane.Held)
            {
                if (held.Key < sequence)
                {
                    superseded.Add(held.Value);
                }
            }
            foreach (HeldMessage held in superseded)
            {
                Drop(held);
            }
            superseded.Clear();
        }

        private void HandOver(TimeSpan now, HeldMessage held)
        {
            var data = PooledBytes.Rent(held.Size);
            foreach (KeyValuePair<int, PooledBytes> piece in held.Pieces)
            {
                piece.Value.Span.CopyTo(data.Span.Slice(piece.Key * Piece.MaxData));
            }
            inbox.AddMessage(now, data, held.Delivery);
            ReleasePieces(held);
            held.HandedOver = true;
        }

        private void EnforceLimits()
        {
            long limit = (long)maxMessage + QueueSlack;
            while (unreliable.Count > MaxIncompleteUnreliable || (unreliable.Count > 0 && HeldBytes > limit))
            {
                Drop(unreliable[0]);
            }
            if (HeldBytes > limit)
            {
                throw new ProtocolException($"incomplete and early messages take over {limit} bytes");
            }
        }

        private HeldMessage Hold(Lane lane, long sequence, int count, Delivery delivery)
        {
            HeldMessage held = spare.Count > 0 ? spare.Pop() : new HeldMessage();
            (held.Lane, held.Sequence, held.Count, held.Delivery, held.HandedOver) = (lane, sequence, count, delivery, false);
            lane.Held.Add(sequence, held);
            HeldBytes += MessageOverhead;
            return held;
        }

        private void Drop(HeldMessage held)
        {
            ReleasePieces(held);
            held.Lane.Held.Remove(held.Sequence);
            HeldBytes -= MessageOverhead;
            if (!held.Delivery.IsReliable)
            {
                unreliable.Remove(held);
            }
            if (held.Count <= 128 && spare.Count < 256)
            {
                spare.Push(held);
            }
        }

        private void ReleasePieces(HeldMessage held)
        {
            foreach (KeyValuePair<int, PooledBytes> piece in held.Pieces)
            {
                piece.Value.Release();
            }
            held.Pieces.Clear();
            HeldBytes -= held.Size;
            held.Size = 0;
        }

        private sealed class Lane
        {
            public Lane(DeliveryMode mode)
            {
                Mode = mode;
            }

            public DeliveryMode Mode { get; }

            /// <summary>The number below which the lane takes no message.</summary>
            public long Next { get; set; }

            public Dictionary<long, HeldMessage> Held { get; } = new Dictionary<long, HeldMessage>();
        }

        private sealed class HeldMessage
        {
            public Dictionary<int, PooledBytes> Pieces { get; } = new Dictionary<int, PooledBytes>();

            public Lane Lane { get; set; } = null!;

            public long Sequence { get; set; }

            public int Count { get; set; }

            public Delivery Delivery { get; set; }

            public int Size { get; set; }

            public TimeSpan TouchedAt { get; set; }

            public bool HandedOver { get; set; }

            public bool IsWhole => HandedOver || Pieces.Count == Count;
        }
    }
}
