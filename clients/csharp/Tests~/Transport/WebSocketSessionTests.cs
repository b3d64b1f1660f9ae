using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;
using static Reckon.Transport.Durations;

namespace Reckon.Tests.Transport
{
    /// <summary>The WebSocket protocol on virtual time, with packets written by hand from docs/protocol-ws.md.</summary>
    internal static class WebSocketSessionTests
    {
        private const string Welcome = "02 000c 0000000000989680 00000000"; // the server's clock says 10 s
        private const string Ping = "040000";

        [Test]
        public static void TheHelloGoesAloneAndMessagesWaitForTheWelcome()
        {
            var session = new WebSocketSession(TimeSpan.Zero, new DialOptions());
            session.Send(TimeSpan.Zero, Bytes.FromHex("6869"), new Delivery(DeliveryMode.Reliable, 2, Priority.High));
            Assert.Equal("01000101", Sent(session, 0));
            session.Receive(Milliseconds(100), Bytes.FromHex(Welcome));
            Assert.Equal(Ping + "08000422026869", Sent(session, 100));
            Assert.Equal(Milliseconds(10_050), session.ServerClock.Read(Milliseconds(100)));
            Assert.Equal(Milliseconds(100), session.Stats.RoundTrip);
        }

        [Test]
        public static void PartsAreJoinedByTheirFirstTwoBytes()
        {
            WebSocketSession session = Joined();
            session.Receive(TimeSpan.Zero, Bytes.FromHex("09 0004 22 02 6865  08 0003 22 01 21  07 0005 00000003 73"));
            session.Receive(TimeSpan.Zero, Bytes.FromHex("08 0005 22 02 6c6c6f  07 0004 00000001"));
            Assert.SequenceEqual(
                new[] { ("21", 0L), ("73", 3L), ("68656c6c6f", 0L), ("", 4L) },
                Scripted.EventsOf(session).Select(e => (Bytes.ToHex(e.Data.Span), e.Sequence)));
        }

        [Test]
        public static void PongsAndAcksSayHowLongTheyWereHeld()
        {
            WebSocketSession session = Joined();
            session.Receive(Milliseconds(1), Bytes.FromHex("07 0004 00000001"));
            Assert.Equal("", Sent(session, 2));
            session.Receive(Milliseconds(3), Bytes.FromHex(Ping));
            Assert.Equal("05000c0000000000000000000003e8" + "06000900000002" + "00000bb800", Sent(session, 4));
        }

        [Test]
        public static void AGameThatDoesNotReadIsBehindUntilItHas()
        {
            WebSocketSession session = Joined();
            session.Receive(TimeSpan.Zero, Bytes.FromHex("07 0004 00000001"));
            session.Receive(Milliseconds(501), Bytes.FromHex("07 0004 00000001"));
            Assert.Equal("060009000000020000000001", Sent(session, 501));
            Scripted.EventsOf(session);
            Assert.Equal("060009000000020000000000", Sent(session, 501));
        }

        [Test]
        public static void SilenceTimesOutUnlessTheSocketIsNotBeingRead()
        {
            WebSocketSession session = Joined();
            byte[] packet = Bytes.FromHex("08 2712 00 01" + new string('0', 20_000));
            while (session.WantsPackets)
            {
                session.Receive(TimeSpan.Zero, packet);
            }
            session.Tick(Seconds(60));
            Assert.Equal(105, Scripted.EventsOf(session).Count);
            session.Tick(Seconds(69));
            Assert.Equal(Phase.Open, session.Phase);
            session.Tick(Seconds(70));
            Assert.Equal(CloseReason.Timeout, Scripted.EventsOf(session).Single().Error!.Reason);
        }

        [Test]
        public static void BreachesAreAnsweredWithCode9()
        {
            const string Pong = "05 000c 0000000000000001 00000000";
            string[] breaches =
            {
                "", "00 0000", "0b 0000", "0a 0000", "01 0001 01", Welcome, "04 0001 00", "04 00", Pong + Pong, "05 000c 0020000000000000 00000000",
                "06 0009 00000002 00000000 00", "06 0009 00000001 00000000 02", "07 0004 00000000", "07 0465 00000001" + new string('0', 2242),
                "03 0000", "08 0002 a0 01", "08 0002 00 03", "09 0002 00 01", "09 0008 00 01 000000000000  08 0007 00 01 0000000000",
            };
            foreach (string breach in breaches)
            {
                WebSocketSession session = Joined(new DialOptions { MaxMessage = 10 });
                session.Receive(TimeSpan.Zero, Bytes.FromHex(breach));
                byte[] close = Bytes.FromHex(Sent(session, 0));
                Assert.True(close.Length > 4 && close[0] == 3 && close[3] == 9, breach);
                session.Tick(Seconds(1));
                Assert.Equal(CloseReason.Protocol, Scripted.EventsOf(session).Single().Error!.Reason, breach);
            }
        }

        [Test]
        public static void UnfinishedMessagesAreBoundedTogether()
        {
            WebSocketSession session = Joined(new DialOptions { MaxMessage = 10_000 });
            int lane = 0;
            for (; session.Phase == Phase.Open; lane++)
            {
                session.Receive(TimeSpan.Zero, Bytes.FromHex($"09 2712 {lane:x2} 01" + new string('0', 20_000)));
            }
            Assert.Equal(((10_000 + (1 << 20)) / 10_000) + 1, lane);
        }

        [Test]
        public static void TheQueueIsBoundedAndLittleIsSentWithoutAnAck()
        {
            WebSocketSession session = Joined(new DialOptions { MaxMessage = 1 << 20 });
            SendResult[] results = new[] { (1 << 20) + 1, 1 << 20, 1 << 20 }.Select(size => session.Send(TimeSpan.Zero, new byte[size], default)).ToArray();
            Assert.SequenceEqual(new[] { SendResult.TooLarge, SendResult.Queued, SendResult.QueueFull }, results);
            Assert.Near(10_000, Enumerable.Range(0, 500).Sum(tick => Sent(session, 10 * tick).Length / 2), 5000, "bytes sent");
        }

        [Test]
        public static void ACloseFollowsTheQueuedMessages()
        {
            WebSocketSession session = Joined();
            session.Send(TimeSpan.Zero, new byte[1], default);
            session.Close(TimeSpan.Zero, new ConnectionException(CloseReason.Kicked));
            Assert.Equal("080003000100", Sent(session, 0));
            session.Receive(TimeSpan.Zero, Bytes.FromHex("08 0002 00 01  06 0009 00000002 00000000 00"));
            Assert.Equal("03000103", Sent(session, 0));
            session.Abort(TimeSpan.Zero, new ConnectionException(CloseReason.Timeout));
            Assert.Equal(CloseReason.Kicked, Scripted.EventsOf(session).Single().Error!.Reason);
        }

        [Test]
        public static void NoPacketBreaksASession()
        {
            string[] examples =
            {
                Welcome, Ping, "03 0003 03 6869", "05 000c 0000000000989680 00000010", "06 0009 00000001 00000010 00", "07 0006 00000001 7374",
                "09 0004 22 02 6865  08 0005 22 02 6c6c6f",
            };
            WebSocketSession session = Joined();
            int time = 0;
            Fuzzer.Run(examples.Select(Bytes.FromHex), data =>
            {
                if (session.Phase != Phase.Open)
                {
                    time = 0;
                    session = data.Length % 4 == 0 ? new WebSocketSession(TimeSpan.Zero, new DialOptions()) : Joined();
                }
                time += data.Length;
                session.Send(Milliseconds(time), data, default);
                Sent(session, time);
                session.Receive(Milliseconds(time), data);
                session.ServerClock.Read(Milliseconds(time));
                Scripted.EventsOf(session);
            }, rounds: 3000);
        }

        // Returns a session whose first ping is unanswered.
        private static WebSocketSession Joined(DialOptions? options = null)
        {
            var session = new WebSocketSession(TimeSpan.Zero, options ?? new DialOptions());
            Sent(session, 0);
            session.Receive(TimeSpan.Zero, Bytes.FromHex(Welcome));
            Assert.Equal(Ping, Sent(session, 0));
            Assert.Equal(TransportEventKind.Connected, Scripted.EventsOf(session).Single().Kind);
            return session;
        }

        // Returns all the packets that are due, joined, in hexadecimal.
        private static string Sent(WebSocketSession session, int milliseconds)
        {
            var buffer = new byte[WebSocketSession.MaxPacket];
            var packets = new List<string>();
            for (int size; (size = session.NextPacket(Milliseconds(milliseconds), buffer)) > 0;)
            {
                packets.Add(Bytes.ToHex(buffer.AsSpan(0, size)));
            }
            return string.Concat(packets);
        }
    }
}
