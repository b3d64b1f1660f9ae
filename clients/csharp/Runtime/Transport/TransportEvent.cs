using System;

namespace Reckon.Transport
{
    /// <summary>What a <see cref="TransportEvent"/> reports.</summary>
    public enum TransportEventKind
    {
        /// <summary>No event: the kind of the default value.</summary>
        None,

        /// <summary>The server has admitted this client.</summary>
        Connected,

        /// <summary>A message arrived.</summary>
        Message,

        /// <summary>A state packet arrived. State packets may be lost, and may overtake each other.</summary>
        State,

        /// <summary>The connection ended, or could not be made.</summary>
        Closed,
    }

    /// <summary>Something that happened on a connection.</summary>
    public readonly struct TransportEvent
    {
        private TransportEvent(
            TransportEventKind kind,
            TimeSpan time,
            ReadOnlyMemory<byte> data = default,
            Delivery delivery = default,
            long sequence = 0,
            ConnectionException? error = null)
        {
            Kind = kind;
            Time = time;
            Data = data;
            Delivery = delivery;
            Sequence = sequence;
            Error = error;
        }

        /// <summary>What happened.</summary>
        public TransportEventKind Kind { get; }

        /// <summary>When it reached this machine, on <see cref="Clock"/>. That may be long before it is read.</summary>
        public TimeSpan Time { get; }

        /// <summary>The bytes of a message or state packet, valid until the next <see cref="IConnection.TryReceive"/>.</summary>
        public ReadOnlyMemory<byte> Data { get; }

        /// <summary>How a message travelled.</summary>
        public Delivery Delivery { get; }

        /// <summary>A state packet's number. Numbers start above zero and rise, not always by one.</summary>
        public long Sequence { get; }

        /// <summary>Why the connection ended. It is null for other kinds.</summary>
        public ConnectionException? Error { get; }

        /// <summary>Makes the event of an admission.</summary>
        public static TransportEvent Connected(TimeSpan time) => new TransportEvent(TransportEventKind.Connected, time);

        /// <summary>Makes the event of a message.</summary>
        public static TransportEvent Message(TimeSpan time, ReadOnlyMemory<byte> data, Delivery delivery = default) =>
            new TransportEvent(TransportEventKind.Message, time, data, delivery);

        /// <summary>Makes the event of a state packet.</summary>
        public static TransportEvent State(TimeSpan time, ReadOnlyMemory<byte> data, long sequence) =>
            new TransportEvent(TransportEventKind.State, time, data, sequence: sequence);

        /// <summary>Makes the event of a connection's end.</summary>
        public static TransportEvent Closed(TimeSpan time, ConnectionException error) =>
            new TransportEvent(TransportEventKind.Closed, time, error: error);
    }
}
