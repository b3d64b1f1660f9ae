using System;
using System.Collections.Generic;
using System.Text;
using Reckon.Binding;
using Reckon.Joining;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Messaging
{
    /// <summary>Sends and receives events and calls, through all of a session's connections and rooms.</summary>
    internal sealed class Messenger
    {
        public const string Unhandled = "nothing handles this call";

        private const int MaxCalls = 1024, MaxFailureText = 1024, AckBytes = 64 << 10;

        private static readonly TimeSpan AckDelay = Durations.Seconds(1);

        private readonly Link link;
        private readonly Outbox outbox;
        private readonly Action<MessageException> reportLoss;
        private readonly List<PendingCall> calls = new List<PendingCall>();
        private readonly List<PendingAnswer> answers = new List<PendingAnswer>();
        private MessageBinding?[] byIndex = Array.Empty<MessageBinding?>();
        private long callNumber, unackedBytes;
        private TimeSpan? ackDue;
        private bool hasEnded;

        public Messenger(Game game, Link link, Action<MessageException> reportLoss)
        {
            (Game, this.link, this.reportLoss) = (game, link, reportLoss);
            outbox = new Outbox(link);
            RequestedSpawns = new RequestedSpawns(game);
        }

        public Game Game { get; }

        public EventQueue Events { get; } = new EventQueue();

        public RequestedSpawns RequestedSpawns { get; }

        /// <summary>The time of the latest update.</summary>
        public TimeSpan Now { get; set; }

        /// <summary>How many messages of the server's stream have come.</summary>
        public long Received { get; private set; }

        public int Unconfirmed => outbox.Events;

        public bool IsConnected => link.IsWelcomed;

        /// <summary>Matches the game's events and calls with a server's. A mismatch is a <see cref="SchemaException"/>.</summary>
        public void Match(ServerSchema schema)
        {
            var matcher = new ShapeMatcher(schema.Shapes, Game.Warn);
            byIndex = new MessageBinding?[schema.Messages.Count];
            foreach (MessageBinding binding in Game.Messages.Values)
            {
                binding.Match(schema, matcher);
                Game.WarnUnless(binding.Index >= 0, binding.IsCall ? "call" : "event", binding.Name);
                if (binding.Index >= 0)
                {
                    byIndex[binding.Index] = binding;
                }
            }
        }

        /// <summary>
        /// Carries the stream over to a new connection, given its first welcome and the one before. It returns the
        /// calls that cannot be answered, and why events may have been lost, for <see cref="ReportLoss"/>.
        /// </summary>
        public (PendingCall[] Calls, MessageException? Loss) Reconnect(Welcome welcome, Welcome before)
        {
            MessageException? loss =
                welcome.Secret != before.Secret ? new MessageException(MessageFailure.NewSession, "the session was lost, and the client has joined as a new player")
                : welcome.Since > before.Epoch ? new MessageException(MessageFailure.Restarted, "a server was lost, and events on their way to or from it may have been too")
                : null;
            (ackDue, unackedBytes) = (null, 0); // The hello had the count.
            if (loss == null)
            {
                outbox.Resume(welcome.Received);
            }
            else
            {
                outbox.Restart(keepsUnsent: loss.Failure == MessageFailure.Restarted);
                answers.Clear();
                Received = 0;
            }
            PendingCall[] failed = calls.FindAll(call => loss != null || call.Binding.Index < 0).ToArray();
            Array.ForEach(failed, Forget);
            if (outbox.WithdrawUnknown() is MessageBinding unknown)
            {
                loss ??= Unknown(unknown);
            }
            return (failed, loss);
        }

        public void ReportLoss((PendingCall[] Calls, MessageException? Loss) lost)
        {
            foreach (PendingCall call in lost.Calls)
            {
                call.Fail(NoReply(call, "the server was lost"));
            }
            if (lost.Loss != null)
            {
                reportLoss(lost.Loss);
            }
        }

        /// <summary>Takes an event, a call, a reply, an ack or a notice of a missed entity.</summary>
        public void Take(in Message message, ReadOnlyMemory<byte> body)
        {
            if (message.IsCounted)
            {
                Received++;
                unackedBytes += body.Length;
                ackDue ??= Now + AckDelay;
            }
            switch (message.Kind)
            {
                case MessageKind.Ack:
                    outbox.Acknowledge(message.Number);
                    break;
                case MessageKind.Missed:
                    Events.Miss(message.Entity, message.Tick, Now);
                    break;
                case MessageKind.Reply:
                    TakeReply(message, Bodies.Open(message, body));
                    break;
                case MessageKind.Event when Find(message.Index) is { IsCall: false } binding:
                    Events.Add(binding, message, body.Span, Now);
                    break;
                case MessageKind.Call when Find(message.Index) is { IsCall: true } binding && answers.Count < MaxCalls:
                    binding.Handle(binding.Plans[0], message, Bodies.Open(message, body));
                    break;
                case MessageKind.Call:
                    Refuse(message.Number, answers.Count < MaxCalls ? Unhandled : "too many calls await an answer");
                    break;
            }
        }

        /// <summary>Fails the calls that have timed out, and sends the answers that are ready.</summary>
        public void Poll()
        {
            for (int i = 0; i < calls.Count; i++)
            {
                PendingCall call = calls[i];
                if (call.StartedAt == null)
                {
                    call.StartedAt = Now;
                }
                else if (Now - call.StartedAt >= call.Timeout)
                {
                    Forget(call);
                    call.Fail(NoReply(call, "it timed out"));
                    i--;
                }
            }
            for (int i = answers.Count - 1; i >= 0; i--)
            {
                if (answers[i].Task.IsCompleted)
                {
                    Reply(answers[i]);
                    answers.RemoveAt(i);
                }
            }
            outbox.Flush();
        }

        public void SendAck()
        {
            if (Now >= ackDue || unackedBytes >= AckBytes)
            {
                (ackDue, unackedBytes) = (null, 0);
                link.Send(new Message { Kind = MessageKind.Ack, Number = Received });
            }
        }

        /// <summary>Fails the calls, and all later sends, since the client has ended for good.</summary>
        public void End()
        {
            hasEnded = true;
            answers.Clear();
            while (calls.Count > 0)
            {
                PendingCall call = calls[0];
                calls.RemoveAt(0);
                call.Fail(NoReply(call, "the connection ended"));
            }
        }

        /// <summary>Encodes a value, into a buffer that lasts until the next use of <see cref="Fields.Writer"/>.</summary>
        public ReadOnlySpan<byte> Encode<T>(MessageBinding binding, int part, Codec<T> codec, T value, int maxSize)
        {
            if (hasEnded || Game.World == null)
            {
                throw new MessageException(MessageFailure.NotJoined, $"{binding.Description}: the client {(hasEnded ? "has ended" : "has not joined yet")}");
            }
            if (binding.Index < 0)
            {
                throw Unknown(binding);
            }
            MsgpackWriter writer = Game.Fields.Writer;
            writer.Clear();
            codec.Write(Game.Fields, binding.Plans[part], ref value);
            int most = Math.Min(maxSize, Bodies.MaxLength - 64);
            return writer.Written.Length <= most
                ? writer.Written
                : throw new MessageException(MessageFailure.TooLarge, $"{binding.Description}: the value takes {writer.Written.Length} bytes, and the most is {most}");
        }

        public T Decode<T>(MessageBinding binding, Codec<T> codec, Plan plan, ReadOnlyMemory<byte> body)
        {
            try
            {
                Game.Fields.Reader.Reset(body);
                Game.Fields.Reader.Validate();
                Game.Fields.Starts.Clear();
                T value = default!;
                codec.Read(Game.Fields, plan, ref value);
                return value;
            }
            catch (ProtocolException e)
            {
                throw new ProtocolException($"{binding.Description}: {e.Message}", e);
            }
        }

        public void SendEvent(MessageBinding binding, long about, ReadOnlySpan<byte> body)
        {
            CheckAbout(about);
            if (!outbox.HasRoomFor(body.Length) || !binding.TryUseRate(Now))
            {
                throw new MessageException(MessageFailure.QueueFull, $"{binding.Description}: {(outbox.HasRoomFor(body.Length) ? "it is past the server's rate" : "too much awaits the server")}");
            }
            outbox.Add(new Message { Kind = MessageKind.Event, Entity = about }, binding, body);
            outbox.Flush();
        }

        public void SendUnreliable(MessageBinding binding, long about, ReadOnlySpan<byte> body)
        {
            CheckAbout(about);
            link.Send(new Message { Kind = MessageKind.Event, Index = binding.Index, Entity = about, Unreliable = true }, body, DeliveryMode.Unreliable);
        }

        public void SendCall(PendingCall call, long about, TimeSpan timeout, ReadOnlySpan<byte> body)
        {
            CheckAbout(about);
            if (!outbox.HasRoomFor(body.Length) || calls.Count == MaxCalls)
            {
                throw new MessageException(MessageFailure.QueueFull, $"{call.Binding.Description}: too much awaits the server");
            }
            callNumber++;
            call.Number = callNumber;
            call.Timeout = timeout == System.Threading.Timeout.InfiniteTimeSpan ? TimeSpan.MaxValue : timeout;
            calls.Add(call);
            outbox.Add(new Message { Kind = MessageKind.Call, Entity = about, Number = callNumber }, call.Binding, body);
            outbox.Flush();
        }

        public void Answer(PendingAnswer answer)
        {
            if (answer.Task.IsCompleted)
            {
                Reply(answer);
            }
            else
            {
                answers.Add(answer);
            }
        }

        private static void CheckAbout(long about)
        {
            if (about < 0 || about > BitReader.MaxNumber)
            {
                throw new ArgumentOutOfRangeException(nameof(about), about, "This is not the ID of one of the server's entities. It may be a stand-in's.");
            }
        }

        private static MessageException NoReply(PendingCall call, string why) =>
            new MessageException(MessageFailure.NoReply, $"{call.Binding.Description} got no reply: {why}");

        private static MessageException Unknown(MessageBinding binding) => new MessageException(MessageFailure.Unknown, $"the server has no {binding.Description}");

        private MessageBinding? Find(long index) => index < byIndex.Length ? byIndex[index] : throw new ProtocolException("an event or a call has an index that the schema lacks");

        private void Forget(PendingCall call)
        {
            calls.Remove(call);
            outbox.WithdrawCall(call.Number);
        }

        private void TakeReply(in Message message, ReadOnlyMemory<byte> body)
        {
            MessageException? refusal = !message.Failed ? null
                : new MessageException(MessageFailure.Refused, Printable.Text(Encoding.UTF8.GetString(body.Slice(0, Math.Min(body.Length, MaxFailureText)).ToArray())));
            if (refusal != null && message.Number == 0)
            {
                reportLoss(refusal);
            }
            for (int i = 0; i < calls.Count; i++)
            {
                PendingCall call = calls[i];
                if (call.Number != message.Number)
                {
                    continue;
                }
                calls.RemoveAt(i);
                if (refusal != null)
                {
                    call.Fail(refusal);
                }
                else
                {
                    call.Complete(body);
                }
                return;
            }
        }

        private void Reply(PendingAnswer answer)
        {
            ReadOnlySpan<byte> body;
            try
            {
                body = answer.Encode();
            }
            catch (Exception e)
            {
                Refuse(answer.Number, e.Message);
                return;
            }
            QueueReply(new Message { Kind = MessageKind.Reply, Number = answer.Number }, body);
        }

        private void Refuse(long number, string why)
        {
            byte[] text = Encoding.UTF8.GetBytes(why);
            QueueReply(new Message { Kind = MessageKind.Reply, Number = number, Failed = true }, text.AsSpan(0, Rounding.CutText(text, MaxFailureText)));
        }

        private void QueueReply(Message reply, ReadOnlySpan<byte> body)
        {
            if (!outbox.HasRoomFor(body.Length))
            {
                throw new ConnectionException(CloseReason.QueueFull, "the server has yet to confirm too much for a reply to be sent");
            }
            outbox.Add(reply, null, body);
        }
    }
}
