using System;
using System.Collections.Generic;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    internal sealed class SentDatagrams : List<byte[]>, IDatagramSender
    {
        public void Send(byte[] datagram, int length) => Add(datagram.AsSpan(0, length).ToArray());
    }

    /// <summary>An admitted UDP session on virtual time, whose server sends only the packets that a test gives it.</summary>
    internal sealed class Scripted
    {
        private static readonly byte[] Key = new byte[Sodium.KeySize];

        private readonly SentDatagrams sent = new SentDatagrams();
        private readonly RecordKeys serverKeys;
        private long number;

        public Scripted(int maxMessage = 16 << 20)
        {
            Sodium.Initialize();
            serverKeys = new RecordKeys(Key);
            Session = new UdpSession(Now, new DialOptions(), new Random(1));
            Session.Establish(Now, new UdpWelcome { SendKey = Key, ReceiveKey = Key, MaxMessage = maxMessage }, sent);
            Send(Bytes.FromHex("22 0001 00 00 a0 06 000000"));
            Events();
            Received();
        }

        public UdpSession Session { get; }

        public TimeSpan Now { get; private set; }

        public static byte[] Encode(Piece piece)
        {
            var data = new byte[piece.Size];
            var writer = new ByteWriter(data);
            piece.Write(ref writer);
            return data;
        }

        /// <summary>Takes a session's events, with copies of their data.</summary>
        public static List<TransportEvent> EventsOf(Session session)
        {
            var events = new List<TransportEvent>();
            while (session.Inbox.TryTake(out TransportEvent e))
            {
                events.Add(e.Kind switch
                {
                    TransportEventKind.Message => TransportEvent.Message(e.Time, e.Data.ToArray(), e.Delivery),
                    TransportEventKind.State => TransportEvent.State(e.Time, e.Data.ToArray(), e.Sequence),
                    _ => e,
                });
            }
            return events;
        }

        public List<TransportEvent> Events() => EventsOf(Session);

        /// <summary>Sends a packet with the next number, and returns that.</summary>
        public long Send(ReadOnlySpan<byte> packet)
        {
            number++;
            serverKeys.Advance(number);
            var record = new byte[2 + packet.Length + Sodium.TagSize];
            new ByteWriter(record).Number(number & 0x7fff, 2);
            Sodium.Encrypt(serverKeys.For(number), (ulong)number, record.AsSpan(0, 2), packet, record.AsSpan(2));
            Session.Receive(Now, record);
            return number;
        }

        public void Send(DeliveryMode mode, int sequence, int index, int count, int size)
        {
            var packet = new List<byte> { (byte)PacketParts.Pieces };
            packet.AddRange(Encode(new Piece(new Delivery(mode).Lane, 1, sequence & Piece.SequenceMask, index, count, new byte[size])));
            Send(packet.ToArray());
        }

        public void Advance(int milliseconds)
        {
            for (; milliseconds > 0; milliseconds -= 10)
            {
                Now += Durations.Milliseconds(Math.Min(milliseconds, 10));
                Session.Tick(Now);
            }
        }

        /// <summary>Takes the packets that the client has sent, of which there are under 32,768 in all.</summary>
        public List<byte[]> Received()
        {
            List<byte[]> packets = sent.ConvertAll(record =>
            {
                var packet = new byte[record.Length - 6 - Sodium.TagSize];
                Assert.True(Sodium.Decrypt(Key, (ulong)new ByteReader(record).Number(2), record.AsSpan(0, 6), record.AsSpan(6), packet));
                return packet;
            });
            sent.Clear();
            return packets;
        }
    }
}
