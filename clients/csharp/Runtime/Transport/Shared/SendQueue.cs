using System;
using System.Collections.Generic;

namespace Reckon.Transport
{
    /// <summary>A message from its Send until it is released.</summary>
    internal sealed class OutgoingMessage
    {
        public PooledBytes Data { get; set; }

        public Delivery Delivery { get; set; }

        public TimeSpan QueuedAt { get; set; }

        /// <summary>How many of its bytes have been sent at least once.</summary>
        public int Sent { get; set; }

        /// <summary>Its number in its lane, over UDP.</summary>
        public long Sequence { get; set; }

        /// <summary>How many of its pieces the server lacks, over UDP.</summary>
        public int Unacknowledged { get; set; }
    }

    /// <summary>
    /// Holds messages, and decides whose bytes go next: higher priorities first, and lanes of one priority in
    /// turn. One packet in eight favours the lower priorities.
    /// </summary>
    internal sealed class SendQueue
    {
        private const int Levels = 3;
        private const int HeaderEstimate = 6;

        // A turn is counted in bytes. At one message a turn, small messages would pile up beside a large one.
        private const int TurnSize = 1152;
        private static readonly TimeSpan MaxUnreliableWait = Durations.Seconds(2);

        private readonly int messageOverhead;
        private readonly Dictionary<int, Stream> streams = new Dictionary<int, Stream>();
        private readonly List<Stream> active = new List<Stream>(); // those with messages, in the order of their turns
        private readonly Stack<OutgoingMessage> spare = new Stack<OutgoingMessage>();
        private int held;
        private uint packets;

        public SendQueue(int messageOverhead)
        {
            this.messageOverhead = messageOverhead;
        }

        /// <summary>The bytes of the messages that are not yet released.</summary>
        public int Bytes { get; private set; }

        /// <summary>About how many bytes it takes to send all that has never been sent.</summary>
        public long Backlog { get; private set; }

        public bool HasRoom(int length, long limit) => (long)Bytes + length + ((held + 1L) * messageOverhead) <= limit;

        public OutgoingMessage Add(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery)
        {
            OutgoingMessage message = spare.Count > 0 ? spare.Pop() : new OutgoingMessage();
            (message.Data, message.Delivery, message.QueuedAt, message.Sent) = (PooledBytes.CopyOf(data), delivery, now, 0);

            Stream stream = StreamOf(delivery);
            if (stream.Messages.Count == 0)
            {
                active.Add(stream);
            }
            stream.Messages.Enqueue(message);
            stream.CountByLevel[delivery.Level]++;
            held++;
            Bytes += data.Length;
            Backlog += data.Length + HeaderEstimate;
            return message;
        }

        /// <summary>Returns the message whose bytes go next, or null.</summary>
        public OutgoingMessage? Peek()
        {
            int sign = packets % 8 == 7 ? -1 : 1;
            Stream? best = null;
            foreach (Stream stream in active)
            {
                if (best == null || sign * stream.Level > sign * best.Level)
                {
                    best = stream;
                }
            }
            return best?.Messages.Peek();
        }

        /// <summary>Records that more of the message from <see cref="Peek"/> was sent. Returns whether that was all.</summary>
        public bool Advance(OutgoingMessage message, int bytes)
        {
            Stream stream = StreamOf(message.Delivery);
            message.Sent += bytes;
            Backlog -= bytes;
            bool finished = message.Sent == message.Data.Length;
            if (finished)
            {
                stream.Messages.Dequeue();
                stream.CountByLevel[message.Delivery.Level]--;
                Backlog -= HeaderEstimate;
            }
            stream.BytesThisTurn += bytes + HeaderEstimate;
            if (stream.Messages.Count == 0 || stream.BytesThisTurn >= TurnSize)
            {
                stream.BytesThisTurn = 0;
                active.Remove(stream);
                if (stream.Messages.Count > 0)
                {
                    active.Add(stream);
                }
            }
            return finished;
        }

        public void EndPacket() => packets++;

        /// <summary>Drops the unreliable messages that have waited too long to start.</summary>
        public void DropStale(TimeSpan now)
        {
            // Advance may move a stream to the end, which leaves the places of those before it as they are.
            for (int i = active.Count - 1; i >= 0; i--)
            {
                Queue<OutgoingMessage> messages = active[i].Messages;
                while (messages.TryPeek(out OutgoingMessage? first)
                    && !first.Delivery.IsReliable && first.Sent == 0 && now - first.QueuedAt > MaxUnreliableWait)
                {
                    Advance(first, first.Data.Length);
                    Release(first);
                }
            }
        }

        /// <summary>Gives back the room of a message that was sent in full and is needed no more.</summary>
        public void Release(OutgoingMessage message)
        {
            held--;
            Bytes -= message.Data.Length;
            message.Data.Release();
            message.Data = default;
            if (spare.Count < 1024)
            {
                spare.Push(message);
            }
        }

        private Stream StreamOf(Delivery delivery)
        {
            bool mayOvertake = delivery.Mode == DeliveryMode.Reliable || delivery.Mode == DeliveryMode.Unreliable;
            int key = (delivery.Lane * Levels) + (mayOvertake ? delivery.Level : 0);
            if (!streams.TryGetValue(key, out Stream? stream))
            {
                stream = new Stream();
                streams.Add(key, stream);
            }
            return stream;
        }

        /// <summary>Messages that must leave one after another. They all go at the priority of the most urgent.</summary>
        private sealed class Stream
        {
            public Queue<OutgoingMessage> Messages { get; } = new Queue<OutgoingMessage>();

            public int[] CountByLevel { get; } = new int[Levels];

            public int BytesThisTurn { get; set; }

            public int Level => CountByLevel[2] > 0 ? 2 : CountByLevel[1] > 0 ? 1 : 0;
        }
    }
}
