using System;
using System.Collections.Generic;
using Reckon.Joining;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Messaging
{
    /// <summary>The client's side of the stream: its reliable events, calls and replies, each kept until an ack covers it.</summary>
    internal sealed class Outbox
    {
        private const int MaxBytes = (16 << 20) + (512 << 10), Overhead = 128;

        private readonly Link link;
        private readonly List<Entry> entries = new List<Entry>();
        private long acknowledged; // the number of messages before the first entry
        private int sent, everSent; // how many entries the present connection has been given, and any connection
        private long bytes;

        public Outbox(Link link) => this.link = link;

        /// <summary>How many of the entries are events.</summary>
        public int Events { get; private set; }

        public bool HasRoomFor(int length) => bytes + length + Overhead <= MaxBytes;

        /// <summary>Queues a message. A reply has no binding.</summary>
        public void Add(Message message, MessageBinding? binding, ReadOnlySpan<byte> body)
        {
            entries.Add(new Entry { Message = message, Binding = binding, Body = PooledBytes.CopyOf(body) });
            bytes += body.Length + Overhead;
            Events += message.Kind == MessageKind.Event ? 1 : 0;
        }

        /// <summary>Gives the connection what it has not had, as far as its queue allows.</summary>
        public void Flush()
        {
            for (; link.IsWelcomed && sent < entries.Count; sent++)
            {
                Entry entry = entries[sent];
                entry.Message.Index = entry.Binding?.Index ?? 0;
                if (!link.TrySend(entry.Message, entry.Body.Span))
                {
                    break;
                }
            }
            everSent = Math.Max(everSent, sent);
        }

        public void Acknowledge(long count)
        {
            if (count > acknowledged + everSent)
            {
                throw new ProtocolException("an ack covers messages that were never sent");
            }
            if (count > acknowledged)
            {
                Drop((int)(count - acknowledged));
                acknowledged = count;
            }
        }

        /// <summary>Starts again, on a new connection, after what the server has received.</summary>
        public void Resume(long received)
        {
            if (received < acknowledged)
            {
                throw new ProtocolException("a welcome counts fewer messages than an ack did");
            }
            Acknowledge(received);
            sent = 0;
        }

        /// <summary>Counts from 0 again. With keepsUnsent, the events and calls that no connection has had stay.</summary>
        public void Restart(bool keepsUnsent)
        {
            Drop(keepsUnsent ? everSent : entries.Count);
            entries.ForEach(entry =>
            {
                if (entry.Message.Kind == MessageKind.Reply)
                {
                    Release(entry);
                }
            });
            entries.RemoveAll(entry => entry.Message.Kind == MessageKind.Reply);
            acknowledged = 0;
        }

        /// <summary>Makes sure that a call is not sent from now on.</summary>
        public void WithdrawCall(long number)
        {
            for (int i = 0; i < entries.Count; i++)
            {
                if (entries[i].Message.Kind == MessageKind.Call && entries[i].Message.Number == number)
                {
                    Withdraw(i);
                }
            }
        }

        /// <summary>Withdraws what is still to be sent and the server does not define. It returns the binding of such an event, if any.</summary>
        public MessageBinding? WithdrawUnknown()
        {
            MessageBinding? lost = null;
            for (int i = sent; i < entries.Count; i++)
            {
                if (entries[i].Binding is { Index: < 0 } binding)
                {
                    lost = binding.IsCall ? lost : binding;
                    Withdraw(i);
                }
            }
            return lost;
        }

        // An empty reply takes its place, so that the counts stay right.
        private void Withdraw(int index)
        {
            Release(entries[index]);
            entries[index] = new Entry { Message = new Message { Kind = MessageKind.Reply } };
            bytes += Overhead;
        }

        private void Drop(int count)
        {
            for (int i = 0; i < count; i++)
            {
                Release(entries[i]);
            }
            entries.RemoveRange(0, count);
            (sent, everSent) = (Math.Max(sent - count, 0), Math.Max(everSent - count, 0));
        }

        private void Release(Entry entry)
        {
            bytes -= entry.Body.Length + Overhead;
            Events -= entry.Message.Kind == MessageKind.Event ? 1 : 0;
            entry.Body.Release();
        }

        private struct Entry
        {
            public Message Message;
            public MessageBinding? Binding;
            public PooledBytes Body;
        }
    }
}
