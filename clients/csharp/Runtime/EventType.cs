using System;
using Reckon.Binding;
using Reckon.Messaging;

namespace Reckon
{
    /// <summary>Where an event or a call of the server's comes from.</summary>
    public readonly struct MessageSource
    {
        internal MessageSource(long entity, long tick) => (Entity, Tick) = (entity, tick);

        /// <summary>The ID of the entity that it is about, or 0. That entity may have gone already.</summary>
        public long Entity { get; }

        /// <summary>The tick at which it was sent.</summary>
        public long Tick { get; }
    }

    /// <summary>One of the game's events: a message that gets no reply. Either end can send it.</summary>
    public sealed class EventType<T>
    {
        private readonly Messenger messenger;
        private readonly Codec<T> codec;

        internal EventType(Messenger messenger, string name, Codec<T> codec)
        {
            (this.messenger, this.codec) = (messenger, codec);
            Binding = new Typed(this, name);
        }

        /// <summary>The server has sent the event. It is raised when the event's tick is drawn.</summary>
        public event Action<T, MessageSource>? Received;

        /// <summary>The most bytes that a value may take when it is sent. Set it if the server has its own replica.MaxSize.</summary>
        public int MaxSize { get; set; } = MessageBinding.DefaultMaxSize;

        internal MessageBinding Binding { get; }

        /// <summary>Sends the event. It arrives once and in order, and it waits while the client is resuming.</summary>
        /// <param name="value">The event's value.</param>
        /// <param name="about">The ID of an entity that the player owns, or 0.</param>
        /// <exception cref="MessageException">The event cannot be sent, or not now.</exception>
        /// <exception cref="ArgumentException">The server's type cannot hold the value.</exception>
        public void Send(T value, long about = 0) => messenger.SendEvent(Binding, about, messenger.Encode(Binding, 0, codec, value, MaxSize));

        /// <summary>Sends the event once, in no order. It may be lost, as it is while the client is not connected.</summary>
        /// <inheritdoc cref="Send"/>
        public void SendUnreliable(T value, long about = 0)
        {
            if (messenger.IsConnected)
            {
                messenger.SendUnreliable(Binding, about, messenger.Encode(Binding, 0, codec, value, MaxSize));
            }
        }

        private sealed class Typed : MessageBinding
        {
            private readonly EventType<T> type;

            public Typed(EventType<T> type, string name)
                : base(name, type.codec)
            {
                this.type = type;
            }

            public override void Handle(Plan plan, in Wire.Message message, ReadOnlyMemory<byte> body)
            {
                if (type.Received != null)
                {
                    T value = type.messenger.Decode(this, type.codec, plan, body);
                    type.messenger.Game.Invoke(type.Received, value, new MessageSource(message.Entity, message.Tick));
                }
            }
        }
    }
}
