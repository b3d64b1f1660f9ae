using System;
using System.Collections.Generic;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>The client's side of docs/protocol-udp.md, from the server's welcome on.</summary>
    internal sealed class UdpSession : Session
    {
        private const int DefaultMaxMessage = 16 << 20;
        private const int AckAtOncePackets = 64;
        private const int AckAtOnceBytes = 8800;
        private const int MaxCloses = 8;
        private static readonly TimeSpan ServerAckDelay = Milliseconds(50);
        private static readonly TimeSpan UnreliableAckDelay = Milliseconds(200);
        private static readonly TimeSpan MaxRetryInterval = Milliseconds(250);
        private static readonly TimeSpan TimerSlack = Milliseconds(3);
        private static readonly TimeSpan TickInterval = Milliseconds(TickMilliseconds);

        private readonly Random random;
        private readonly PieceSender sender;
        private readonly SentPackets sent;
        private readonly ReceivedPackets received = new ReceivedPackets();
        private readonly byte[] incoming = new byte[Records.MaxDatagram];
        private readonly byte[] outgoing = new byte[Records.MaxPacket];
        private readonly byte[] datagram = new byte[Records.MaxDatagram];

        // These are set by Establish, and used only after it.
        private IDatagramSender socket = null!;
        private Records records = null!;
        private PieceReceiver receiver = null!;
        private TimeSpan stampOrigin;

        private int maxMessage = DefaultMaxMessage;
        private int largestQueuedEarly; // before the server's limit was known
        private TimeSpan heardAt, progressAt;

        private TimeSpan? ackDue;
        private bool ackGoesAtFlush;
        private int packetsToAck, bytesToAck;
        private TimeSpan? piecesSentAt;

        private int stampRequests;
        private TimeSpan stampMayRide, stampDue;
        private TimeSpan nextPing;
        private int pingsSinceProgress;

        private int closesSent;
        private long firstClose = long.MaxValue; // its packet's number
        private TimeSpan nextClose;

        /// <summary>Makes a session that waits for <see cref="Establish"/>. random spreads its requests for stamps.</summary>
        public UdpSession(TimeSpan now, DialOptions options, Random random)
            : base(now, options.Timeout == TimeSpan.Zero ? Seconds(15) : options.Timeout, PieceReceiver.MessageOverhead)
        {
            this.random = random;
            sender = new PieceSender(Queue, options.Credential.Span);
            sent = new SentPackets(sender, RoundTrip);
        }

        /// <summary>The share of their usual length that keep-alives and retries wait, which is less under a short timeout.</summary>
        private double Haste => Math.Min(Timeout / Seconds(5), 1);

        /// <summary>Returns how long the owner may wait for a datagram before it calls <see cref="Tick"/>.</summary>
        public int MillisecondsToTick(TimeSpan now) =>
            (int)Math.Clamp(Math.Ceiling((ackDue - now)?.TotalMilliseconds ?? TickMilliseconds), 1, TickMilliseconds);

        /// <summary>Starts the session with the server that sent this welcome, and presents the credential.</summary>
        public void Establish(TimeSpan now, UdpWelcome welcome, IDatagramSender to)
        {
            (socket, records, receiver) = (to, new Records(welcome), new PieceReceiver(Inbox, welcome.MaxMessage));
            (maxMessage, stampOrigin) = (welcome.MaxMessage, welcome.ServerTime);
            (heardAt, progressAt) = (now, now);
            RoundTrip.Guess(now - welcome.AskedAt);
            Congestion.Start(now);
            ServerClock.Add(now, welcome.AskedAt, TimeSpan.Zero, welcome.ServerTime);
            Enter(now, Phase.Joining);
            if (largestQueuedEarly > maxMessage)
            {
                Abort(now, new ConnectionException(
                    CloseReason.TooLarge, $"a message of {largestQueuedEarly} bytes is queued, and the server takes {maxMessage} at most"));
                return;
            }
            (stampMayRide, stampDue) = (now, now);
            Transmit(now);
        }

        public void Receive(TimeSpan now, ReadOnlySpan<byte> record)
        {
            if (Phase == Phase.Dialing || Phase == Phase.Finished)
            {
                return;
            }
            long number = records.Open(record, incoming, out int length);
            if (number == 0)
            {
                Counters.Rejected++;
                return;
            }
            Counters.PacketsReceived++;
            Counters.BytesReceived += record.Length;
            heardAt = now;
            try
            {
                Apply(now, number, Packet.Read(incoming.AsSpan(0, length)), record.Length);
            }
            catch (ProtocolException e)
            {
                Counters.Rejected++;
                Abort(now, e);
            }
            if (ackDue <= now)
            {
                Transmit(now);
            }
        }

        public override void Flush(TimeSpan now)
        {
            if (ackGoesAtFlush && !IsSendingEveryTick(now))
            {
                ackDue = now;
            }
            Transmit(now);
        }

        public override void Tick(TimeSpan now)
        {
            if (Phase <= Phase.Joining && IsOverdue(now))
            {
                Abort(now, TimedOut(Phase == Phase.Dialing ? "no server answered" : "the server did not admit this client"));
            }
            else if (Phase == Phase.Draining && IsOverdue(now))
            {
                StartClosing(now, CloseError!);
            }
            else if ((Phase == Phase.Open || Phase == Phase.Draining) && now - Min(heardAt, progressAt) >= Timeout)
            {
                Abort(now, TimedOut(now - heardAt > Timeout / 2 ? "the server was silent" : "the server acknowledged nothing"));
            }
            receiver?.Expire(now);
            Transmit(now);
        }

        public override void Abort(TimeSpan now, ConnectionException error)
        {
            if (Phase != Phase.Dialing && Phase != Phase.Finished)
            {
                // Nobody will be here to send it again.
                for (int copy = 0; copy < 3; copy++)
                {
                    SendSignal(now, Signal.Close, CloseBody.Write(CloseError ?? error));
                }
            }
            Finish(now, error);
        }

        protected override SendResult Enqueue(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery)
        {
            if (data.Length > maxMessage)
            {
                return SendResult.TooLarge;
            }
            if (!Queue.HasRoom(data.Length, (long)maxMessage + PieceReceiver.QueueSlack))
            {
                return SendResult.QueueFull;
            }
            if (Phase == Phase.Dialing)
            {
                largestQueuedEarly = Math.Max(largestQueuedEarly, data.Length);
            }
            sender.Add(now, data, delivery);
            return SendResult.Queued;
        }

        private void Apply(TimeSpan now, long number, Packet packet, int size)
        {
            if (packet.Has(PacketParts.Ack))
            {
                ApplyAck(now, packet);
            }
            bool hasPayload = packet.Has(PacketParts.Pieces | PacketParts.State);
            if (Phase > Phase.Open ? packet.Has(PacketParts.State) : hasPayload && Inbox.IsFull)
            {
                return; // The packet is refused: it is never acknowledged.
            }
            if (hasPayload && Phase <= Phase.Open)
            {
                ApplyPayload(now, number, packet);
            }
            received.Take(now, number, sent.NextNumber);
            OweAck(now, packet, size);

            if (packet.Has(PacketParts.Signal) && packet.Signal == Signal.Challenge)
            {
                SendSignal(now, Signal.Response, packet.Body);
            }
            else if (packet.Has(PacketParts.Signal) && packet.Signal == Signal.Close)
            {
                SendPacket(now, PacketParts.None, withPieces: false);
                Finish(now, CloseBody.Read(packet.Body));
            }
        }

        private void ApplyAck(TimeSpan now, Packet packet)
        {
            Ack ack = packet.Ack;
            long largest = sent.Expand(ack.Largest);
            if (!(sent.SentAt(largest) is TimeSpan sentAt))
            {
                return;
            }
            if (largest > sent.LargestAcknowledged)
            {
                (progressAt, pingsSinceProgress) = (now, 0);
                nextPing = Min(nextPing, now + Max(RoundTrip.Smoothed / 2, TickInterval));
                if (ack.HasDelay)
                {
                    AddRoundTrip(now - sentAt - ack.Delay);
                }
            }
            if (packet.Has(PacketParts.Stamp) && ack.HasDelay && largest >= sent.LargestAcknowledged
                && ServerClock.Add(now, sentAt, ack.Delay, stampOrigin + packet.Stamp))
            {
                (stampRequests, stampMayRide, stampDue) = (0, now, now);
            }
            Congestion.OnDelivered(now, sent.Apply(largest, ack));
            (Counters.PacketsLost, Counters.Resends, Counters.Loss) = (sent.LostCount, sent.ResendCount, sent.LossShare);
        }

        private void ApplyPayload(TimeSpan now, long number, Packet packet)
        {
            Admit(now);
            sender.Admitted = true;
            var reader = new ByteReader(packet.Pieces);
            while (reader.Remaining > 0)
            {
                var piece = Piece.Read(ref reader);
                if (piece.Lane != Piece.ControlLane)
                {
                    receiver.Add(now, piece);
                }
                else if (piece.Sequence != 0 || !piece.Data.IsEmpty)
                {
                    throw new ProtocolException("the control lane has a message other than the admission");
                }
            }
            if (packet.Has(PacketParts.State))
            {
                Inbox.AddState(now, packet.Body, number);
            }
        }

        // An ack can then wait for the game's next packet.
        private bool IsSendingEveryTick(TimeSpan now) => now - piecesSentAt < Milliseconds(40);

        private void OweAck(TimeSpan now, Packet packet, int size)
        {
            if (!packet.Has(PacketParts.Ping | PacketParts.WantsStamp | PacketParts.Pieces | PacketParts.State))
            {
                return;
            }
            packetsToAck++;
            bytesToAck += size;
            bool prompt = packet.HasReliablePiece || packet.Has(PacketParts.State | PacketParts.WantsStamp);
            ackGoesAtFlush |= prompt;

            TimeSpan limit = !prompt ? UnreliableAckDelay : Milliseconds(IsSendingEveryTick(now) ? 40 : 20);
            bool atOnce = packet.Has(PacketParts.Ping) || packetsToAck >= AckAtOncePackets || bytesToAck >= AckAtOnceBytes;
            ackDue = Min(ackDue ?? TimeSpan.MaxValue, atOnce ? now : now + limit - TimerSlack);
        }

        // Sends all that is due and that the link allows.
        private void Transmit(TimeSpan now)
        {
            if (Phase == Phase.Dialing || Phase == Phase.Finished)
            {
                return;
            }
            Queue.DropStale(now);
            while (Phase != Phase.Closing && sent.HasRoomForMessages && Congestion.MaySend(now, sender.Backlog, sent.BytesInFlight))
            {
                SendPacket(now, PacketParts.None, withPieces: true);
            }
            if (Phase == Phase.Draining && sender.IsDrained)
            {
                StartClosing(now, CloseError!);
            }

            if (Phase == Phase.Closing)
            {
                RepeatClose(now);
            }
            else if (now >= nextPing && now >= sent.Overdue)
            {
                // The ack of a ping shows which packets before it were lost.
                TimeSpan longest = Min(Max(MaxRetryInterval, RoundTrip.Smoothed), Seconds(1)) * Haste;
                nextPing = now + Min(Max(RoundTrip.Smoothed / 2, TickInterval) * (1 << Math.Min(pingsSinceProgress, 8)), longest);
                pingsSinceProgress++;
                SendPacket(now, PacketParts.Ping, withPieces: false);
            }
            else if (now >= stampDue || now >= ackDue)
            {
                SendPacket(now, PacketParts.None, withPieces: false);
            }
        }

        private void RepeatClose(TimeSpan now)
        {
            if (sent.LargestAcknowledged >= firstClose || (now >= nextClose && closesSent == MaxCloses))
            {
                Finish(now, CloseError!);
            }
            else if (now >= nextClose)
            {
                firstClose = Math.Min(firstClose, sent.NextNumber);
                nextClose = now + Min(RoundTrip.Smoothed + (4 * RoundTrip.Deviation) + (2 * TickInterval), MaxRetryInterval);
                closesSent++;
                SendSignal(now, Signal.Close, CloseBody.Write(CloseError!));
            }
        }

        private void SendSignal(TimeSpan now, Signal signal, ReadOnlySpan<byte> body)
        {
            var writer = new ByteWriter(outgoing);
            PacketParts parts = PacketParts.Signal | WriteAck(now, ref writer);
            writer.Byte((int)signal);
            writer.Bytes(body);
            sent.Add(now, (parts & PacketParts.Ack) != 0, null, 0, null);
            Emit(parts, writer.Length);
        }

        private void SendPacket(TimeSpan now, PacketParts parts, bool withPieces)
        {
            var writer = new ByteWriter(outgoing);
            parts |= WriteAck(now, ref writer);
            TimeSpan? ackDelay = (parts & PacketParts.Ping) != 0 ? Milliseconds(1) : (TimeSpan?)null;

            List<PieceId>? reliable = null;
            int payloadSize = 0;
            if (withPieces)
            {
                reliable = sent.BorrowList();
                int start = writer.Length;
                sender.Write(ref writer, reliable);
                if (writer.Length == start)
                {
                    // The next piece does not fit beside the ack, so the ack goes alone, and the piece after it.
                    sent.Add(now, hasAck: true, null, 0, null);
                    Emit(parts, writer.Length);
                    parts &= ~PacketParts.Ack;
                    writer = new ByteWriter(outgoing);
                    writer.Byte(0);
                    sender.Write(ref writer, reliable);
                }
                parts |= PacketParts.Pieces;
                payloadSize = writer.Length + Records.MaxDatagram - Records.MaxPacket;
                ackDelay = reliable.Count > 0 ? ServerAckDelay : UnreliableAckDelay;
                piecesSentAt = now;
                Congestion.OnSent(payloadSize);
            }
            if (ackDelay != Milliseconds(1) && now >= stampMayRide)
            {
                parts |= PacketParts.WantsStamp | (now >= stampDue && !withPieces ? PacketParts.Ping : PacketParts.None);
                ackDelay = ServerAckDelay;
                ScheduleStamp(now);
            }
            sent.Add(now, (parts & PacketParts.Ack) != 0, ackDelay, payloadSize, reliable);
            Emit(parts, writer.Length);
        }

        // Starts a packet with room for its flags, and then an ack if the server lacks one. Returns the ack's flags.
        private PacketParts WriteAck(TimeSpan now, ref ByteWriter writer)
        {
            writer.Byte(0);
            Ack ack = received.MakeAck(now, sent.NewestAckHeard);
            if (ack.Form != 0)
            {
                ack.Write(ref writer);
            }
            (ackDue, ackGoesAtFlush, packetsToAck, bytesToAck) = (null, false, 0, 0);
            return (PacketParts)ack.Form;
        }

        // The waits are random so that they do not keep step with the server's tick, which would bias the clock.
        private void ScheduleStamp(TimeSpan now)
        {
            stampRequests = Math.Min(stampRequests + 1, 48);
            TimeSpan longest = Min(Milliseconds(stampRequests < 32 ? 60 : stampRequests < 48 ? 250 : 1000), Seconds(1) * Haste);
            stampMayRide = now + (longest * (0.5 + (0.25 * random.NextDouble())));
            stampDue = now + longest;
        }

        // Seals and sends the packet that was last added to those sent.
        private void Emit(PacketParts parts, int length)
        {
            outgoing[0] = (byte)parts;
            int size = records.Seal(sent.NextNumber - 1, outgoing.AsSpan(0, length), datagram);
            Counters.PacketsSent++;
            Counters.BytesSent += size;
            socket.Send(datagram, size);
        }
    }
}
