using System;
using System.Collections.Generic;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>The client's side of docs/protocol-ws.md. Its owner moves packets between it and the socket.</summary>
    internal sealed class WebSocketSession : Session
    {
        public const int MaxPacket = 16384;

        private const int Version = 1;
        private const int FrameHeader = 3;
        private const int MessageHeader = FrameHeader + 2;
        private const int QueueSlack = 1 << 20;
        private const int AckAtOnceBytes = 2048;
        private const int QuickPings = 16;
        private static readonly TimeSpan AckDelay = Milliseconds(20);
        private static readonly TimeSpan MaxGameDelay = Milliseconds(500);
        private static readonly TimeSpan DrainTime = Seconds(5);
        private static readonly TimeSpan CloseTime = Seconds(1);

        private readonly ReadOnlyMemory<byte> credential;
        private readonly int maxMessage;
        private readonly Dictionary<int, PooledBytes> unfinished = new Dictionary<int, PooledBytes>();
        private readonly Queue<(long Number, TimeSpan SentAt, int Size)> inFlight = new Queue<(long, TimeSpan, int)>(64);
        private long unfinishedBytes;
        private long bytesInFlight;
        private long sent, acknowledged; // counts of this end's packets since the handshake
        private uint received;
        private long stateSequence;
        private TimeSpan heardAt;

        private TimeSpan payloadAt; // when the last packet that needs an ack arrived
        private TimeSpan? ackDue;
        private int bytesToAck;
        private bool behind;

        private TimeSpan? pingSentAt; // of the ping, or the hello, that has no answer yet
        private bool pongMayHaveWaited; // the socket went unread since that ping
        private TimeSpan? pingReceivedAt;
        private TimeSpan nextPing;
        private int pings;
        private bool closeSent;

        public WebSocketSession(TimeSpan now, DialOptions options)
            : base(now, options.Timeout == TimeSpan.Zero ? Seconds(10) : options.Timeout, messageOverhead: 64)
        {
            credential = options.Credential;
            maxMessage = options.MaxMessage;
        }

        private enum Frame
        {
            Hello = 1,
            Welcome,
            Close,
            Ping,
            Pong,
            Ack,
            State,
            Message,
            Part,
        }

        /// <summary>Whether the socket may be read. A closing session keeps nothing that it reads.</summary>
        public bool WantsPackets => Phase != Phase.Open || !Inbox.IsFull;

        public override void Flush(TimeSpan now)
        {
            // The owner's next call of NextPacket sends what is queued.
        }

        public override void Tick(TimeSpan now)
        {
            if (!WantsPackets)
            {
                (heardAt, pongMayHaveWaited) = (now, true); // The silence is this end's own doing.
            }
            if (Phase <= Phase.Joining && IsOverdue(now))
            {
                Finish(now, TimedOut(Phase == Phase.Dialing ? "no server answered" : "the server did not admit this client"));
            }
            else if (Phase == Phase.Open && now - heardAt >= Timeout)
            {
                Finish(now, TimedOut("the server was silent"));
            }
            else if (Phase == Phase.Draining && now - PhaseStart >= DrainTime)
            {
                StartClosing(now, CloseError!);
            }
            else if (Phase == Phase.Closing && now - PhaseStart >= CloseTime)
            {
                Finish(now, CloseError!);
            }
        }

        /// <summary>Reports a breach that the socket's reader has found, such as a text message.</summary>
        public void Reject(TimeSpan now, ProtocolException error)
        {
            Counters.Rejected++;
            StartClosing(now, error);
        }

        public void Receive(TimeSpan now, ReadOnlySpan<byte> packet)
        {
            Counters.PacketsReceived++;
            Counters.BytesReceived += packet.Length;
            heardAt = now;
            try
            {
                ReadPacket(now, packet);
            }
            catch (ProtocolException e)
            {
                Reject(now, e);
            }
        }

        /// <summary>Writes the next packet to send, and returns its size, or 0. Call it once the socket is open.</summary>
        public int NextPacket(TimeSpan now, Span<byte> buffer)
        {
            var writer = new ByteWriter(buffer);
            if (Phase == Phase.Dialing)
            {
                WriteHeader(ref writer, Frame.Hello, 1 + credential.Length);
                writer.Byte(Version);
                writer.Bytes(credential.Span);
                pingSentAt = now;
                Enter(now, Phase.Joining);
            }
            else if (Phase == Phase.Open || Phase == Phase.Draining)
            {
                WriteFrames(now, ref writer);
            }

            // The close waits for the last ack, so that its own short deadline is not spent behind messages.
            if (Phase == Phase.Draining && Queue.Backlog == 0 && inFlight.Count == 0)
            {
                StartClosing(now, CloseError!);
            }
            if (Phase == Phase.Closing && !closeSent && writer.Length == 0)
            {
                byte[] body = CloseBody.Write(CloseError!);
                WriteHeader(ref writer, Frame.Close, body.Length);
                writer.Bytes(body);
                closeSent = true;
            }
            if (writer.Length > 0)
            {
                Counters.PacketsSent++;
                Counters.BytesSent += writer.Length;
            }
            return writer.Length;
        }

        protected override SendResult Enqueue(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery)
        {
            if (data.Length > maxMessage)
            {
                return SendResult.TooLarge;
            }
            if (!Queue.HasRoom(data.Length, (long)maxMessage + QueueSlack))
            {
                return SendResult.QueueFull;
            }
            Queue.Add(now, data, delivery);
            return SendResult.Queued;
        }

        private static void WriteHeader(ref ByteWriter writer, Frame type, int length)
        {
            writer.Byte((int)type);
            writer.Number(length, 2);
        }

        private static void WriteHeld(ref ByteWriter writer, TimeSpan held) =>
            writer.Number(Math.Clamp(held.Ticks / 10, 0, uint.MaxValue), 4);

        private void WriteFrames(TimeSpan now, ref ByteWriter writer)
        {
            if (pingReceivedAt is TimeSpan pingArrival)
            {
                WriteHeader(ref writer, Frame.Pong, 12);
                writer.Number(0, 8);
                WriteHeld(ref writer, now - pingArrival);
                pingReceivedAt = null;
            }
            if (now >= nextPing)
            {
                nextPing = now + Min(pings < QuickPings ? Milliseconds(100) : Seconds(1), Timeout / 4);
                if (pingSentAt == null)
                {
                    WriteHeader(ref writer, Frame.Ping, 0);
                    (pingSentAt, pongMayHaveWaited) = (now, false);
                    pings++;
                }
                else
                {
                    ackDue = now; // A repeated ack keeps the connection alive.
                }
            }
            if (behind && Inbox.IsEmpty)
            {
                (behind, ackDue) = (false, now);
            }

            Queue.DropStale(now);
            bool hasMessages = Congestion.MaySend(now, Queue.Backlog, bytesInFlight);
            if (ackDue != null && (now >= ackDue || hasMessages || writer.Length > 0))
            {
                WriteHeader(ref writer, Frame.Ack, 9);
                writer.Number(received, 4);
                WriteHeld(ref writer, now - payloadAt);
                writer.Byte(behind ? 1 : 0);
                (ackDue, bytesToAck) = (null, 0);
            }
            if (hasMessages)
            {
                WriteMessages(ref writer, Math.Min(Congestion.BurstSize, MaxPacket));
                inFlight.Enqueue((sent + 1, now, writer.Length));
                bytesInFlight += writer.Length;
                Congestion.OnSent(writer.Length);
            }
            sent += writer.Length > 0 ? 1 : 0;
        }

        private void WriteMessages(ref ByteWriter writer, int packetSize)
        {
            while (packetSize - writer.Length > MessageHeader && Queue.Peek() is OutgoingMessage message)
            {
                int left = message.Data.Length - message.Sent;
                int size = Math.Min(left, packetSize - writer.Length - MessageHeader);
                WriteHeader(ref writer, size == left ? Frame.Message : Frame.Part, 2 + size);
                writer.Byte(message.Delivery.Lane);
                writer.Byte(message.Delivery.Level);
                writer.Bytes(message.Data.Span.Slice(message.Sent, size));
                if (Queue.Advance(message, size))
                {
                    Queue.Release(message);
                }
            }
            Queue.EndPacket();
        }

        private void ReadPacket(TimeSpan now, ReadOnlySpan<byte> packet)
        {
            bool counted = Phase == Phase.Open;
            bool hasPayload = false;
            var reader = new ByteReader(packet);
            do
            {
                var type = (Frame)reader.Byte();
                var body = new ByteReader(reader.Bytes((int)reader.Number(2)));
                if (type == Frame.Close)
                {
                    if (body.Remaining < 1 || body.Remaining > 1 + CloseBody.MaxText)
                    {
                        throw new ProtocolException($"a close has {body.Remaining} bytes");
                    }
                    Finish(now, CloseBody.Read(body.Rest()));
                    return;
                }
                if (Phase == Phase.Joining)
                {
                    reader.End();
                    ReadWelcome(now, type, ref body);
                }
                else if (Phase == Phase.Open || (Phase == Phase.Draining && type == Frame.Ack))
                {
                    ReadFrame(now, type, ref body);
                    hasPayload |= type >= Frame.State;
                }
            }
            while (reader.Remaining > 0);

            received += counted ? 1u : 0;
            if (hasPayload)
            {
                payloadAt = now;
                bytesToAck += packet.Length;
                ackDue = bytesToAck >= AckAtOnceBytes ? now : ackDue ?? now + AckDelay;
            }
        }

        private void ReadWelcome(TimeSpan now, Frame type, ref ByteReader body)
        {
            if (type != Frame.Welcome)
            {
                throw new ProtocolException($"the answer to a hello is a frame of type {(int)type}");
            }
            RoundTrip.Guess(ReadClock(now, ref body));
            body.End();
            Congestion.Start(now);
            (nextPing, payloadAt) = (now, now);
            Admit(now);
        }

        private void ReadFrame(TimeSpan now, Frame type, ref ByteReader body)
        {
            switch (type)
            {
                case Frame.Ping:
                    pingReceivedAt = now;
                    break;
                case Frame.Pong:
                    TimeSpan roundTrip = ReadClock(now, ref body);
                    if (!pongMayHaveWaited)
                    {
                        AddRoundTrip(roundTrip);
                    }
                    break;
                case Frame.Ack:
                    ReadAck(now, ref body);
                    break;
                case Frame.State:
                    long step = body.Number(4);
                    stateSequence += step > 0 ? step : throw new ProtocolException("a state packet repeats a number");
                    behind |= Inbox.LongestWait(now) > MaxGameDelay;
                    Inbox.AddState(now, body.Rest(), stateSequence);
                    break;
                case Frame.Message:
                case Frame.Part:
                    ReadMessage(now, type == Frame.Message, ref body);
                    break;
                default:
                    throw new ProtocolException($"a frame of type {(int)type} is not expected");
            }
            body.End();
        }

        // Reads a pong or a welcome, and returns the round trip.
        private TimeSpan ReadClock(TimeSpan now, ref ByteReader body)
        {
            long clock = body.Number(8);
            if (clock < 0 || clock >= 1L << 53)
            {
                throw new ProtocolException("the server's clock is out of range");
            }
            TimeSpan sentAt = pingSentAt ?? throw new ProtocolException("a pong came without a ping");
            TimeSpan held = Min(Microseconds(body.Number(4)), now - sentAt);
            pingSentAt = null;
            if (ServerClock.Add(now, sentAt, held, Microseconds(clock)))
            {
                pings = 0;
            }
            return now - sentAt - held;
        }

        private void ReadAck(TimeSpan now, ref ByteReader body)
        {
            uint newlyCovered = (uint)(body.Number(4) - acknowledged);
            TimeSpan held = Microseconds(body.Number(4));
            if (newlyCovered > sent - acknowledged || body.Byte() > 1)
            {
                throw new ProtocolException("an ack covers a packet that was never sent, or has a flag out of range");
            }
            acknowledged += newlyCovered;

            int bytes = 0;
            TimeSpan lastSentAt = default;
            while (inFlight.Count > 0 && inFlight.Peek().Number <= acknowledged)
            {
                lastSentAt = inFlight.Peek().SentAt;
                bytes += inFlight.Dequeue().Size;
            }
            if (bytes > 0)
            {
                bytesInFlight -= bytes;
                if (!pongMayHaveWaited)
                {
                    AddRoundTrip(now - lastSentAt - held);
                }
                Congestion.OnDelivered(now, bytes);
            }
        }

        private void ReadMessage(TimeSpan now, bool isLast, ref ByteReader body)
        {
            int lane = body.Byte();
            int level = body.Byte();
            ReadOnlySpan<byte> data = body.Rest();
            if (lane >= Delivery.Lanes || level > 2 || (!isLast && data.IsEmpty))
            {
                throw new ProtocolException("a message has an unknown mode or priority, or an empty part");
            }
            int key = (lane << 8) | level;
            unfinished.Remove(key, out PooledBytes message);
            unfinishedBytes += data.Length;
            if (message.Length + data.Length > maxMessage || unfinishedBytes > (long)maxMessage + QueueSlack)
            {
                throw new ProtocolException($"a message, or all that is unfinished, is over the MaxMessage of {maxMessage} bytes");
            }
            message = message.Append(data);
            if (isLast)
            {
                unfinishedBytes -= message.Length;
                Inbox.AddMessage(now, message, Delivery.FromWire(lane, level));
            }
            else
            {
                unfinished.Add(key, message);
            }
        }
    }
}
