using System;

namespace Reckon.Transport
{
    /// <summary>A promise about a message's arrival. No mode delivers a message twice.</summary>
    public enum DeliveryMode
    {
        /// <summary>Every message arrives, in the order sent.</summary>
        ReliableOrdered,

        /// <summary>Every message arrives, in any order.</summary>
        Reliable,

        /// <summary>The last message arrives, and none arrives after a later one.</summary>
        ReliableSequenced,

        /// <summary>A message may be lost.</summary>
        Unreliable,

        /// <summary>A message may be lost, and none arrives after a later one.</summary>
        UnreliableSequenced,
    }

    /// <summary>Decides which queued messages go first when the link is short of room.</summary>
    public enum Priority
    {
        /// <summary>After the others.</summary>
        Low = -1,

        /// <summary>The default.</summary>
        Normal,

        /// <summary>Before the others.</summary>
        High,
    }

    /// <summary>How a message travels. The default is reliable and ordered, on channel 0.</summary>
    public readonly struct Delivery
    {
        /// <summary>The number of independent channels.</summary>
        public const int Channels = 32;

        /// <summary>The number of pairs of a mode and a channel.</summary>
        internal const int Lanes = 5 * Channels;

        /// <summary>Makes a delivery. The channel is below <see cref="Channels"/>.</summary>
        public Delivery(DeliveryMode mode, int channel = 0, Priority priority = Priority.Normal)
        {
            if (mode < DeliveryMode.ReliableOrdered || mode > DeliveryMode.UnreliableSequenced)
            {
                throw new ArgumentOutOfRangeException(nameof(mode), mode, "There is no such delivery mode.");
            }
            if (channel < 0 || channel >= Channels)
            {
                throw new ArgumentOutOfRangeException(nameof(channel), channel, "A channel is from 0 to 31.");
            }
            if (priority < Priority.Low || priority > Priority.High)
            {
                throw new ArgumentOutOfRangeException(nameof(priority), priority, "There is no such priority.");
            }
            Mode = mode;
            Channel = channel;
            Priority = priority;
        }

        /// <summary>What is promised about the message's arrival.</summary>
        public DeliveryMode Mode { get; }

        /// <summary>The channel. Order holds within one mode and one channel.</summary>
        public int Channel { get; }

        /// <summary>The message's place in the send queue.</summary>
        public Priority Priority { get; }

        /// <summary>The mode and the channel as one number, as both transports write them.</summary>
        internal int Lane => ((int)Mode * Channels) + Channel;

        /// <summary>The priority as both transports write it, from 0 to 2.</summary>
        internal int Level => (int)Priority + 1;

        internal bool IsReliable => Mode < DeliveryMode.Unreliable;

        internal static Delivery FromWire(int lane, int level) =>
            new Delivery((DeliveryMode)(lane / Channels), lane % Channels, (Priority)(level - 1));
    }
}
