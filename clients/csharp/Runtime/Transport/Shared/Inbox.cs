using System;
using System.Collections.Generic;

namespace Reckon.Transport
{
    /// <summary>The events that wait for the game. It takes over the bytes that it is given.</summary>
    internal sealed class Inbox
    {
        private const int MaxUnread = 1 << 20;
        private const int EventOverhead = 64;

        private readonly Queue<(TransportEvent Event, PooledBytes Data)> events = new Queue<(TransportEvent, PooledBytes)>(64);
        private long unread;
        private PooledBytes lent; // the data of the event that the game took last

        /// <summary>Whether the transport must take no more from the network.</summary>
        public bool IsFull => unread >= MaxUnread;

        public bool IsEmpty => events.Count == 0;

        public TimeSpan LongestWait(TimeSpan now) => IsEmpty ? TimeSpan.Zero : now - events.Peek().Event.Time;

        public void Add(TransportEvent added, PooledBytes data = default)
        {
            events.Enqueue((added, data));
            unread += data.Length + EventOverhead;
        }

        public void AddMessage(TimeSpan now, PooledBytes data, Delivery delivery) =>
            Add(TransportEvent.Message(now, data.Memory, delivery), data);

        public void AddState(TimeSpan now, ReadOnlySpan<byte> state, long sequence)
        {
            if (state.Length > Session.MaxState)
            {
                throw new ProtocolException($"a state packet has {state.Length} bytes, and the most is {Session.MaxState}");
            }
            var data = PooledBytes.CopyOf(state);
            Add(TransportEvent.State(now, data.Memory, sequence), data);
        }

        public bool TryTake(out TransportEvent taken)
        {
            lent.Release();
            if (IsEmpty)
            {
                (taken, lent) = (default, default);
                return false;
            }
            (taken, lent) = events.Dequeue();
            unread -= lent.Length + EventOverhead;
            return true;
        }
    }
}
