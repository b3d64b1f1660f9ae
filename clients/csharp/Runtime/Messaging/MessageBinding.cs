using System;
using System.Threading.Tasks;
using Reckon.Binding;
using Reckon.Wire;

namespace Reckon.Messaging
{
    /// <summary>An <see cref="EventType{T}"/> or a <see cref="CallType{TRequest, TReply}"/> as the library sees it.</summary>
    internal abstract class MessageBinding
    {
        public const int DefaultMaxSize = 64 << 10;

        private const double BurstSeconds = 10;

        private double rate, used;
        private TimeSpan usedAt;

        protected MessageBinding(string name, params Codec[] codecs) => (Name, Codecs) = (name, codecs);

        public string Name { get; }

        /// <summary>The codec of an event's value, or those of a call's request and reply.</summary>
        public Codec[] Codecs { get; }

        /// <summary>A plan for each codec, from the latest server that had this message.</summary>
        public Plan[] Plans { get; private set; } = Array.Empty<Plan>();

        /// <summary>Its index among the server's messages in the present epoch, or -1.</summary>
        public int Index { get; private set; } = -1;

        public bool IsCall => Codecs.Length == 2;

        public string Description => $"{(IsCall ? "call" : "event")} \"{Name}\"";

        /// <summary>Matches it with a server's schema. A mismatch is a <see cref="SchemaException"/>.</summary>
        public void Match(ServerSchema schema, ShapeMatcher matcher)
        {
            int index = schema.Messages.IndexOf(Name);
            if (index >= 0)
            {
                bool hasShapes = index < schema.Signatures.Count;
                if (hasShapes && schema.Signatures[index].Count != Codecs.Length)
                {
                    throw new SchemaException($"{Description}: the server has it as {(IsCall ? "an event" : "a call")}");
                }
                var plans = new Plan[Codecs.Length];
                for (int i = 0; i < plans.Length; i++)
                {
                    plans[i] = matcher.Match(Codecs[i], hasShapes ? schema.Signatures[index][i] : -1, Description);
                }
                (Plans, rate) = (plans, index < schema.MaxRates.Count ? schema.MaxRates[index] : 0);
            }
            Index = index;
        }

        /// <summary>Counts one message against the server's rate, or returns false if it would be past that.</summary>
        public bool TryUseRate(TimeSpan now)
        {
            if (!(rate > 0))
            {
                return true;
            }
            (used, usedAt) = (Math.Max(used - ((now - usedAt).TotalSeconds * rate), 0), now);
            bool fits = used + 1 <= Math.Max(BurstSeconds * rate, 1);
            used += fits ? 1 : 0;
            return fits;
        }

        /// <summary>Hands an event or a call of the server's to the game. The body is not compressed.</summary>
        public abstract void Handle(Plan plan, in Message message, ReadOnlyMemory<byte> body);
    }

    /// <summary>A call of the game's that awaits its reply.</summary>
    internal abstract class PendingCall
    {
        protected PendingCall(MessageBinding binding) => Binding = binding;

        public MessageBinding Binding { get; }

        public long Number { get; set; }

        public TimeSpan Timeout { get; set; }

        /// <summary>The time of the first look at it. The update before it was made may have been long ago.</summary>
        public TimeSpan? StartedAt { get; set; }

        public abstract void Complete(ReadOnlyMemory<byte> body);

        public abstract void Fail(MessageException error);
    }

    /// <summary>A call of the server's that the game is answering.</summary>
    internal abstract class PendingAnswer
    {
        protected PendingAnswer(long number, Task task) => (Number, Task) = (number, task);

        public long Number { get; }

        public Task Task { get; }

        /// <summary>Returns the reply once the task has completed, or throws what the game threw.</summary>
        public abstract ReadOnlySpan<byte> Encode();
    }
}
