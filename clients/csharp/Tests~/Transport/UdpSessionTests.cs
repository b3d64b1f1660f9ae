using System;
using System.Linq;
using Reckon.Transport;
using static Reckon.Transport.Durations;

namespace Reckon.Tests.Transport
{
    /// <summary>What a Go server would not do, or not at a time of the test's choosing.</summary>
    internal static class UdpSessionTests
    {
        [Test]
        public static void HellosAreRepeatedLessAndLessOften()
        {
            Sodium.Initialize();
            var sent = new SentDatagrams();
            var handshake = new Handshake(sent, Sodium.NewPrivateKey());
            int[] times = Enumerable.Range(0, 2000).Where(time =>
            {
                sent.Clear();
                handshake.Tick(Milliseconds(time));
                return sent.Count > 0;
            }).ToArray();
            Assert.SequenceEqual(new[] { 0, 200, 500, 950, 1450, 1950 }, times);
        }

        [Test]
        public static void APingIsAcknowledgedAtOnceAndStateAtTheNextFlushOrTick()
        {
            var server = new Scripted();
            server.Advance(65);
            server.Received();
            Assert.Equal(server.Send(Bytes.FromHex("08")), Packet.Read(server.Received().Single()).Ack.Largest);

            long state = server.Send(Bytes.FromHex("40 01"));
            Assert.Equal(0, server.Received().Count);
            server.Session.Flush(server.Now);
            Assert.Equal(state, Packet.Read(server.Received().Single()).Ack.Largest);

            state = server.Send(Bytes.FromHex("40 01"));
            server.Advance(20);
            Ack ack = Packet.Read(server.Received().Single()).Ack;
            Assert.Equal((state, Milliseconds(20)), (ack.Largest, ack.Delay));
        }

        [Test]
        public static void ALatePacketIsNewsThoughALaterOneWasHeardOf()
        {
            var received = new ReceivedPackets();
            received.Take(TimeSpan.Zero, 40, nextOwnNumber: 1);
            Assert.Equal(0, received.MakeAck(TimeSpan.Zero, heard: 1).Form);
            received.Take(TimeSpan.Zero, 5, nextOwnNumber: 2);
            Ack ack = received.MakeAck(TimeSpan.Zero, heard: 1);
            Assert.True(ack.Largest == 40 && ack.Reach >= 35 && ack.Covers(35) && !ack.Covers(34));
        }

        [Test]
        public static void StateThatDoesNotFitIsNeverAcknowledged()
        {
            var server = new Scripted();
            byte[] packet = Enumerable.Repeat((byte)PacketParts.State, 1001).ToArray();
            for (int i = 0; i < 1200; i++)
            {
                server.Send(packet);
            }
            server.Advance(40);
            long acknowledged = Packet.Read(server.Received().Last()).Ack.Largest;
            long[] taken = server.Events().Select(e => e.Sequence).ToArray();
            Assert.Equal(((1 << 20) / 1064) + 1, taken.Length);
            Assert.Equal(taken.Last(), acknowledged);
            Assert.Equal(server.Send(packet), server.Events().Single().Sequence);
        }

        [Test]
        public static void SequenceNumbersWrap()
        {
            var server = new Scripted();
            foreach (int sequence in new[] { 0x7fffff, 0xfffffe, 0x1000001, 0xffffff })
            {
                server.Send(DeliveryMode.UnreliableSequenced, sequence, 0, 1, sequence % 7);
            }
            Assert.SequenceEqual(new[] { 0x7fffff % 7, 0xfffffe % 7, 0x1000001 % 7 }, server.Events().Select(e => e.Data.Length));
        }

        [Test]
        public static void BreachesOfTheLimitsEndTheConnection()
        {
            Action<Scripted>[] breaches =
            {
                server => server.Send(Bytes.FromHex("02 0100 00 00")), // an ack of a packet never sent
                server => server.Send(Bytes.FromHex("20 a0 06 000001")), // a second control message
                server => server.Send(DeliveryMode.Reliable, 0, 0, 10, 1152),
                server => server.Send(DeliveryMode.Reliable, 0, 8, 9, 1000),
                server => Array.ForEach(new[] { 3, 4 }, count => server.Send(DeliveryMode.Reliable, 0, 0, count, 1152)),
                server => Enumerable.Range(1, 3400).ToList().ForEach(sequence => server.Send(DeliveryMode.ReliableOrdered, sequence, 0, 1, 1152)),
            };
            foreach (Action<Scripted> breach in breaches)
            {
                var server = new Scripted(maxMessage: 10_000);
                breach(server);
                Assert.Equal(CloseReason.Protocol, server.Events().Single().Error!.Reason);
            }
        }

        [Test]
        public static void IncompleteUnreliableMessagesAreFewAndShortLived()
        {
            var receiver = new PieceReceiver(new Inbox(), 256 << 20);
            for (int sequence = 0; sequence < 100; sequence++)
            {
                receiver.Add(Seconds(1), new Piece(new Delivery(DeliveryMode.Unreliable).Lane, 1, sequence, 0, 200_000, new byte[1152]));
            }
            receiver.Expire(Seconds(6));
            Assert.Equal(64 * (1152 + 128), receiver.HeldBytes);
            receiver.Expire(Seconds(7));
            Assert.Equal(0, receiver.HeldBytes);
        }

        [Test]
        public static void AServerThatAcknowledgesNothingTimesOut()
        {
            var server = new Scripted();
            while (server.Session.Phase == Phase.Open && server.Now < Seconds(20))
            {
                server.Send(Bytes.FromHex("08"));
                server.Advance(500);
            }
            Assert.Equal(Seconds(15), server.Now);
            Assert.Contains("acknowledged nothing", server.Events().Single().Error!.Message);
        }

        [Test]
        public static void ACloseIsSentEightTimesAtMost()
        {
            var server = new Scripted();
            server.Session.Close(server.Now, new ConnectionException(CloseReason.Kicked, new string('\u00e9', 200)));
            server.Advance(3000);
            Assert.SequenceEqual(Enumerable.Repeat(1 + 254, 8), server.Received().Select(packet => Packet.Read(packet).Body.Length));
            Assert.Equal(CloseReason.Kicked, server.Events().Single().Error!.Reason);
        }

        [Test]
        public static void AddressesAreParsed()
        {
            var address = UdpAddress.Parse($" udp://example.com:1, [::1]:2,:3,[::]:4,/#{new string('A', 64)}\n");
            Assert.SequenceEqual(new[] { ("example.com", 1), ("::1", 2), ("127.0.0.1", 3), ("127.0.0.1", 4) }, address.Hosts);
            Assert.Equal(new string('a', 64), address.Key);
            foreach (string bad in new[] { "", "host", "host:0", "host:65536", "::1:7", "[host]:7", ",", "a:1#" + new string('0', 64), "http://host:80", "udp://host:7#", "udp://host:7#12", "a b:7" })
            {
                Assert.Contains($"\"{bad}\"", Assert.Throws<ArgumentException>(() => UdpAddress.Parse(bad)).Message);
            }
        }

        /// <summary>An address can come from a server, in a redirect.</summary>
        [Test]
        public static void NoAddressBreaksTheParser()
        {
            string[] examples = { $"udp://example.com:7777,[fe80::1%2]:7#{new string('a', 64)}", "127.0.0.1:1" };
            Fuzzer.Run(examples.Select(System.Text.Encoding.UTF8.GetBytes), data =>
            {
                try
                {
                    Assert.True(UdpAddress.Parse(System.Text.Encoding.UTF8.GetString(data)).Hosts.All(host => host.Port > 0 && host.Host.Length > 0));
                }
                catch (ArgumentException e)
                {
                    Assert.Equal("address", e.ParamName);
                }
            });
        }
    }
}
