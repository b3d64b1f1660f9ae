using System;
using System.Linq;
using System.Text;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks resuming and the search of a cluster, on virtual time.</summary>
    internal static class ReconnectionTests
    {
        private static readonly string First = "udp://first:1#" + new string('1', 64), Second = "udp://second:1#" + new string('2', 64);

        [Test]
        public static void ResumingPausesBetweenDialsAndEndsWithTheGrace()
        {
            using var session = new FakeSession();
            session.Welcome(grace: 1);
            session.Close(CloseReason.Timeout);
            session.Close(CloseReason.Full);
            session.Wait(249);
            Assert.Equal(2, session.Dialed.Count);
            session.Wait(1);
            Assert.Equal(3, session.Dialed.Count);
            session.Wait(749);
            Assert.True(session.Ends.Count == 0 && !session.Client.IsConnected, "it is still resuming");
            session.Wait(1);
            Assert.Equal(CloseReason.Timeout, session.Ends.Single().Reason);
            Assert.True(session.Dialed.All(connection => connection.ClosedWith != null), "no connection is left open");
        }

        [Test]
        public static void OnlyATimeoutWithAGraceIsResumed()
        {
            foreach ((CloseReason reason, int grace) in new[] { (CloseReason.Kicked, 10), (CloseReason.Timeout, 0) })
            {
                using var session = new FakeSession();
                session.Welcome(grace: grace);
                session.Close(reason);
                Assert.Equal((reason, 1, false), (session.Ends.Single().Reason, session.Dialed.Count, session.Client.Update(session.Now)));
            }
        }

        [Test]
        public static void AServerThatSendsNoWelcomeTimesOut()
        {
            using var session = new FakeSession();
            session.Wait(0);
            session.Wait(59999);
            Assert.Equal(0, session.Ends.Count);
            session.Wait(1);
            Assert.Contains("no welcome", session.Ends.Single().Message);
        }

        [Test]
        public static void TheSecretGoesOnlyToAKeyThatWasSeenBefore()
        {
            using var session = new FakeSession();
            (session.Connection.ServerKey, session.Connection.IsVerified) = (new string('a', 64), false);
            session.Welcome();
            session.Close(CloseReason.Timeout);
            (session.Connection.ServerKey, session.Connection.IsVerified) = (new string('b', 64), false);
            session.Admit();
            Assert.True(session.Connection.Sent!.Count == 0 && session.Connection.ClosedWith != null, "the impostor gets nothing");
            session.Wait(250);
            (session.Connection.ServerKey, session.Connection.IsVerified) = (new string('a', 64), false);
            session.Admit();
            Assert.Equal("s", session.Hello()["resume"]);
        }

        [Test]
        public static void ARedirectIsFollowedOnlyOnTheSameTransport()
        {
            string[] addresses = { "ws://plain/", "wss://safe/", First };
            foreach ((string start, string next) in new[] { ("wss://game/", "wss://safe/"), ("ws://game/", "ws://plain/"), ("game:1", First) })
            {
                using var session = new FakeSession(address: start);
                session.Receive(MessageKind.Redirect, new Map { ["addresses"] = addresses, ["pass"] = "pass", ["room"] = "cave", ["wait"] = 5 });
                AssertDialed(session, next, "pass");
                session.Admit();
                Assert.Equal(("cave", next, CloseReason.Closed), (session.Hello()["room"] as string, session.Client.Server, session.Dialed[0].ClosedWith!.Value));
            }
            using var stranded = new FakeSession(address: "wss://game/");
            stranded.Receive(MessageKind.Redirect, new Map { ["addresses"] = new[] { "ws://plain/", First }, ["wait"] = 5 });
            Assert.Contains("no address for this client's transport", stranded.Ends.Single().Message);
        }

        [Test]
        public static void RedirectsInARowAreLimited()
        {
            using var session = new FakeSession();
            for (int i = 0; i < 17; i++)
            {
                Assert.Equal(0, session.Ends.Count);
                session.Receive(MessageKind.Redirect, new Map { ["addresses"] = new[] { First }, ["wait"] = 5 });
                session.Admit();
            }
            Assert.Equal(CloseReason.Protocol, session.Ends.Single().Reason);
        }

        [Test]
        public static void ASilentServerIsLeftOpenUntilAnotherHasWelcomed()
        {
            using FakeSession session = JoinCluster();
            session.Wait(2000);
            Assert.Equal(1, session.Dialed.Count);
            session.Wait(1);
            AssertDialed(session, First, "reckon-return:s:hall");
            Assert.True(session.Client.IsConnected, "it plays on");
            session.Wait(2000);
            AssertDialed(session, Second, "reckon-return:s:hall");
            session.Close(CloseReason.Timeout);
            AssertDialed(session, "game:1", "mine");
            session.Admit();
            Assert.True(session.Dialed[0].ClosedWith == null && !session.Client.IsConnected, "the old connection is open");
            session.Welcome();
            Assert.True(session.Dialed[0].ClosedWith != null && session.Client.IsConnected, "the old connection is closed");
        }

        [Test]
        public static void ASearchEndsWhenTheSilenceDoesOrAHoldIsLifted()
        {
            using FakeSession session = JoinCluster();
            FakeConnection server = session.Connection;
            session.Wait(2001);
            server.Stats = new ConnectionStats { PacketsReceived = 1 };
            session.Wait(1);
            Assert.Equal((2, true), (session.Dialed.Count, session.Connection.ClosedWith != null));
            foreach (bool hold in new[] { true, false })
            {
                byte[] body = FakeSession.Pack(new Map { ["addresses"] = new[] { First }, ["hold"] = hold });
                server.Arrivals.Enqueue(TransportEvent.Message(session.Now, FakeSession.Encode(new Message { Kind = MessageKind.Servers }, body)));
                session.Wait(1);
                Assert.Equal((3, hold), (session.Dialed.Count, session.Connection.ClosedWith == null));
            }
            Assert.True(session.Client.IsConnected, "it plays on");
        }

        [Test]
        public static void AHoldEndsWithTheConnectionThatItCameOn()
        {
            using FakeSession session = JoinCluster();
            session.Receive(MessageKind.Servers, new Map { ["addresses"] = new[] { Second }, ["hold"] = true, ["wait"] = 20 });
            AssertDialed(session, Second, "reckon-return:s:hall");
            session.Admit();
            session.Welcome();
            session.Wait(100);
            Assert.Equal((2, true), (session.Dialed.Count, session.Client.IsConnected));
        }

        [Test]
        public static void ALostSessionJoinsAsANewPlayerUnlessThatIsDenied()
        {
            using FakeSession session = JoinCluster();
            session.Close(CloseReason.Timeout);
            session.Close(CloseReason.Denied);
            AssertDialed(session, First, "mine");
            session.Admit();
            session.Welcome(secret: "another");
            Assert.Contains("joined as a new player", session.Warnings.Single());

            session.Close(CloseReason.Timeout);
            session.Close(CloseReason.Denied);
            session.Close(CloseReason.Denied);
            Assert.Equal(CloseReason.Denied, session.Ends.Single().Reason);
        }

        [Test]
        public static void AnAddressThatIsNotValidIsPassedOver()
        {
            var connection = new FakeConnection();
            int dials = 0;
            using var client = new Client("game:1", new ClientOptions { Dial = (address, options) => ++dials == 1 ? connection : Connection.Dial(address, options) });
            byte[] body = FakeSession.Pack(new Map { ["addresses"] = new[] { "udp://\n", "udp://no port" }, ["wait"] = 5 });
            connection.Arrivals.Enqueue(TransportEvent.Message(TimeSpan.Zero, FakeSession.Encode(new Message { Kind = MessageKind.Redirect }, body)));
            Assert.Contains("\"udp://no port\" is not valid", Assert.Throws<ProtocolException>(() => client.Update()).Message);
        }

        private static FakeSession JoinCluster()
        {
            var session = new FakeSession(new ClientOptions { Transport = { Credential = Encoding.UTF8.GetBytes("mine") } });
            session.Welcome();
            session.Receive(MessageKind.Servers, new Map { ["addresses"] = new[] { First, "wss://other/", Second }, ["silence"] = 2, ["wait"] = 20 });
            return session;
        }

        private static void AssertDialed(FakeSession session, string address, string credential) =>
            Assert.Equal((address, credential), (session.Connection.Address, Encoding.UTF8.GetString(session.Connection.Credential)));
    }
}
