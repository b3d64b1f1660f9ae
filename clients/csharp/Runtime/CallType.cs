using System;
using System.Threading.Tasks;
using Reckon.Binding;
using Reckon.Messaging;
using Reckon.Wire;

namespace Reckon
{
    /// <summary>One of the game's calls: a request that gets a reply. Either end can make it.</summary>
    public sealed class CallType<TRequest, TReply>
    {
        private readonly Messenger messenger;
        private readonly Codec<TRequest> requests;
        private readonly Codec<TReply> replies;
        private Func<TRequest, MessageSource, Task<TReply>>? handler;

        internal CallType(Messenger messenger, string name, Codec<TRequest> requests, Codec<TReply> replies)
        {
            (this.messenger, this.requests, this.replies) = (messenger, requests, replies);
            Binding = new Typed(this, name);
        }

        /// <summary>How long to wait for a reply, from the next update.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>The most bytes that a request or a reply may take when it is sent. Set it if the server has its own replica.MaxSize.</summary>
        public int MaxSize { get; set; } = MessageBinding.DefaultMaxSize;

        internal MessageBinding Binding { get; }

        /// <summary>
        /// Makes the call. The task completes during a later <see cref="Client.Update()"/>, so await it, and never
        /// block on it. It fails with a <see cref="MessageException"/>.
        /// </summary>
        /// <param name="request">The request.</param>
        /// <param name="about">The ID of an entity that the player owns, or 0.</param>
        /// <exception cref="ArgumentException">The server's type cannot hold the request.</exception>
        public Task<TReply> SendAsync(TRequest request, long about = 0)
        {
            var call = new Pending(this);
            TrySend(call, request, about);
            return call.Outcome.Task;
        }

        /// <summary>Sets the function that answers the server. If it throws, the server gets the exception's message.</summary>
        public void Handle(Func<TRequest, MessageSource, TReply> answer)
        {
            _ = answer ?? throw new ArgumentNullException(nameof(answer));
            handler = (request, source) => Task.FromResult(answer(request, source));
        }

        /// <summary>Sets a function that takes its time to answer. The reply goes with the first update after its task has completed.</summary>
        public void HandleLater(Func<TRequest, MessageSource, Task<TReply>> answer) => handler = answer ?? throw new ArgumentNullException(nameof(answer));

        internal Task<TReply> RequestSpawn(EntityBinding entities, object standIn, TRequest request)
        {
            var call = new Pending(this);
            if (messenger.Game.World != null && entities.Type == null)
            {
                call.Fail(new MessageException(MessageFailure.Unknown, $"the server has no type \"{entities.Name}\""));
            }
            else if (TrySend(call, request, 0))
            {
                messenger.RequestedSpawns.Add(entities.Type!, standIn, (Task<long>)(object)call.Outcome.Task);
            }
            return call.Outcome.Task;
        }

        private bool TrySend(Pending call, TRequest request, long about)
        {
            try
            {
                messenger.SendCall(call, about, Timeout, messenger.Encode(Binding, 0, requests, request, MaxSize));
                return true;
            }
            catch (MessageException e)
            {
                call.Fail(e);
                return false;
            }
        }

        private sealed class Pending : PendingCall
        {
            private readonly CallType<TRequest, TReply> type;

            public Pending(CallType<TRequest, TReply> type)
                : base(type.Binding)
            {
                this.type = type;
            }

            public TaskCompletionSource<TReply> Outcome { get; } = new TaskCompletionSource<TReply>();

            public override void Fail(MessageException error) => Outcome.SetException(error);

            public override void Complete(ReadOnlyMemory<byte> body)
            {
                TReply reply;
                try
                {
                    reply = type.messenger.Decode(Binding, type.replies, Binding.Plans[1], body);
                }
                catch (ProtocolException e)
                {
                    Fail(new MessageException(MessageFailure.NoReply, e.Message, e));
                    return;
                }
                Outcome.SetResult(reply);
            }
        }

        private sealed class Answer : PendingAnswer
        {
            private readonly CallType<TRequest, TReply> type;
            private readonly Task<TReply> task;

            public Answer(CallType<TRequest, TReply> type, long number, Task<TReply> task)
                : base(number, task)
            {
                (this.type, this.task) = (type, task);
            }

            public override ReadOnlySpan<byte> Encode() => type.messenger.Encode(type.Binding, 1, type.replies, task.GetAwaiter().GetResult(), type.MaxSize);
        }

        private sealed class Typed : MessageBinding
        {
            private readonly CallType<TRequest, TReply> type;

            public Typed(CallType<TRequest, TReply> type, string name)
                : base(name, type.requests, type.replies)
            {
                this.type = type;
            }

            public override void Handle(Plan plan, in Message message, ReadOnlyMemory<byte> body)
            {
                Task<TReply> task;
                try
                {
                    TRequest request = type.messenger.Decode(this, type.requests, plan, body);
                    task = type.handler?.Invoke(request, new MessageSource(message.Entity, message.Tick))
                        ?? Task.FromException<TReply>(new NotSupportedException(Messenger.Unhandled));
                }
                catch (Exception e)
                {
                    task = Task.FromException<TReply>(e);
                }
                type.messenger.Answer(new Answer(type, message.Number, task));
            }
        }
    }
}
