using System;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>Both transports on real sockets, against the servers of transport_test.go.</summary>
    internal static class SocketTests
    {
        [Command]
        public static void Udp(string lossy, string clean)
        {
            string host = clean[6..clean.IndexOf('#', StringComparison.Ordinal)];
            string key = clean[^64..];
            string otherHost = lossy[6..lossy.IndexOf('#', StringComparison.Ordinal)];
            using Socket silent = Bound(IPAddress.Loopback, SocketType.Dgram);
            Common(lossy, clean);
            Promises.RunAll(
                Console.Out,
                "",
                ("key", () => With(clean, player => Assert.Equal((key, true, true), (player.Join().Connection.ServerKey, player.Connection.IsVerified, player.Connection.CanLoseMessages)))),
                ("forms of address", () => Array.ForEach(new[] { host, $" UDP://{host}#{key.ToUpperInvariant()}\r\n", host.Replace("127.0.0.1", "localhost", StringComparison.Ordinal) }, Echoes)),
                ("wrong key", () => IsRefused($"udp://{otherHost}#{key}", "WrongKey")),
                ("several addresses", () => Echoes($"udp://{silent.LocalEndPoint},{otherHost},{host}#{key}")),
                ("no answer", () => TimesOut($"{silent.LocalEndPoint}")),
                ("close while dialling", () => With($"{silent.LocalEndPoint}", CancelsTheAttempt)),
                ("shutdown", () => With(clean, HearsOfAShutdown)));
        }

        [Command]
        public static void WebSocket(string server)
        {
            using Socket silent = Bound(IPAddress.Loopback, SocketType.Stream);
            using Socket notListening = Bound(IPAddress.Loopback, SocketType.Stream);
            silent.Listen(8);

            // Only the API of .NET gives the HTTP status.
            bool seesStatus = Type.GetType("Mono.Runtime") == null;
            Common(server + "/play", server + "/play");
            Promises.RunAll(
                Console.Out,
                "",
                ("403", () => IsRefused(server + "/status/403", seesStatus ? "Denied" : "Timeout")),
                ("429", () => IsRefused(server + "/status/429", seesStatus ? "Full" : "Timeout")),
                ("503", () => IsRefused(server + "/status/503", "Timeout")),
                ("redirect", () => IsRefused(server + "/redirect", "Timeout")),
                ("1000", () => IsRefused(server + "/then/1000", "Closed")),
                ("1005", () => IsRefused(server + "/then/1005", "Closed")),
                ("1001", () => IsRefused(server + "/then/1001", "Timeout")),
                ("break", () => IsRefused(server + "/then/break", "Timeout")),
                ("text", () => IsRefused(server + "/then/text", "Protocol")),
                ("huge", () => IsRefused(server + "/then/huge", "Protocol")),
                ("no listener", () => IsRefused($"ws://{notListening.LocalEndPoint}", "Timeout")),
                ("no upgrade", () => TimesOut($"ws://{silent.LocalEndPoint}")),
                ("no welcome", () => TimesOut(server + "/then/silence")),
                ("close while dialling", () => With($"ws://{silent.LocalEndPoint}", CancelsTheAttempt)),
                ("shutdown", () => With(server + "/play", HearsOfAShutdown)));
        }

        [Command]
        public static void Echoes(string address) => With(address, player => Promises.EmptyAndLargeMessagesReturn(player, 100));

        [Command]
        public static void IsRefused(string address, string reason) => With(address, player =>
        {
            player.Ends(Enum.Parse<CloseReason>(reason));
            Assert.True(!player.IsConnected, "there was no admission");
        });

        /// <summary>The address is this machine's own, and not loopback.</summary>
        [Command]
        public static void KeepsCredential(string ownAddress)
        {
            foreach (string scheme in new[] { "udp://", "ws://" })
            {
                foreach (bool allowed in new[] { false, true })
                {
                    using Socket server = Bound(IPAddress.Parse(ownAddress), scheme == "ws://" ? SocketType.Stream : SocketType.Dgram);
                    if (scheme == "ws://")
                    {
                        server.Listen(1);
                    }
                    DialOptions options = Player.WithPassword();
                    options.AllowInsecure = allowed;
                    using var player = Player.Dial(scheme + server.LocalEndPoint, options);
                    if (allowed)
                    {
                        player.Until(() => server.Poll(0, SelectMode.SelectRead), "the client to dial");
                    }
                    else
                    {
                        Assert.Contains("AllowInsecure", player.Ends(CloseReason.Insecure).Message);
                        Assert.True(!server.Poll(0, SelectMode.SelectRead) && !player.Connection.IsVerified, "nothing was sent");
                    }
                }
            }
        }

        private static void Common(string lossy, string clean) => Promises.RunAll(
            Console.Out,
            "",
            ("modes", () => With(lossy, player => Promises.EachModeKeepsItsPromise(player, 40))),
            ("large", () => With(lossy, player => Promises.EmptyAndLargeMessagesReturn(player, 300_000))),
            ("larger", () => With(clean, player => Promises.EmptyAndLargeMessagesReturn(player, 3 << 20))),
            ("state", () => With(lossy, player => Promises.DeliveredStateIsHandedOverOnce(player, 10))),
            ("kick", () => With(lossy, Promises.AKickComesAfterTheLastMessage)),
            ("stall", () => With(clean, player => Promises.AStalledGameIsNoSlowLink(player, 2000, 500))),
            ("stall and flood", () => With(clean, player => Promises.AStalledGameLosesNothing(player, 1000))),
            ("clock", () => With(clean, HasTheServersClock)),
            ("close", () => ACloseReachesTheServer(clean)),
            ("password", () => With(clean, player => player.Ends(CloseReason.Denied), Player.WithPassword("wrong"))),
            ("long password", () => With(clean, player => player.Ends(CloseReason.TooLarge), Player.WithPassword(new string('p', 8193)))),
            ("allocation", () => With(clean, AllocatesNothing)));

        private static void With(string address, Action<Player> check, DialOptions? options = null)
        {
            using var player = Player.Dial(address, options);
            check(player);
        }

        private static Socket Bound(IPAddress address, SocketType type)
        {
            var socket = new Socket(AddressFamily.InterNetwork, type, type == SocketType.Dgram ? ProtocolType.Udp : ProtocolType.Tcp);
            socket.Bind(new IPEndPoint(address, 0));
            return socket;
        }

        private static void TimesOut(string address) =>
            With(address, player => player.Ends(CloseReason.Timeout), new DialOptions { Timeout = TimeSpan.FromMilliseconds(200) });

        private static void CancelsTheAttempt(Player player)
        {
            player.Frame();
            player.Connection.Close();
            player.Ends(CloseReason.Closed);
        }

        private static void HearsOfAShutdown(Player player)
        {
            player.Join().Tell("shutdown");
            player.Ends(CloseReason.Shutdown);
        }

        private static void HasTheServersClock(Player player) => player.Join().Until(
            () => (player.Connection.ServerTime(Clock.Now) - (DateTime.UtcNow - DateTime.UnixEpoch)).Duration() < TimeSpan.FromMilliseconds(10),
            "the clocks to agree");

        private static void ACloseReachesTheServer(string address)
        {
            (string Name, Action<Player> Close, string Expected)[] ways =
            {
                ("dispose", player => player.Dispose(), "100 false connection closed"),
                ("reason", player => player.Connection.Close(CloseReason.Timeout, "gave up"), "100 true gave up"),
            };
            using Player witness = Player.Dial(address).Join();
            foreach ((string name, Action<Player> close, string expected) in ways)
            {
                using Player player = Player.Dial(address).Join();
                player.Ask("name " + name);
                player.Send(new byte[100], Player.Sink);
                close(player);
                player.Until(() => player.Error != null, "the end");
                string heard = "";
                for (int tries = 0; heard.Length == 0 && tries < 2000; tries++)
                {
                    heard = witness.Ask("closed " + name);
                }
                Assert.Equal(expected, heard);
            }
        }

        // A queue or a pool grows when more is in flight than ever before, which a loaded machine can cause at any
        // time. An allocation for each frame or packet would show in every stretch, so one stretch without any will do.
        private static void AllocatesNothing(Player player)
        {
            player.Join().Ask("state 500");
            IConnection connection = player.Connection;
            byte[] small = new byte[30], split = new byte[2000];
            long AllocatedInStretch()
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                for (int messages = 0, states = 0, frame = 0; messages < 50 || states < 5; frame++)
                {
                    connection.Send(frame % 10 == 0 ? split : small, new Delivery((DeliveryMode)(frame % 5)));
                    connection.Flush();
                    Thread.Sleep(2);
                    while (connection.TryReceive(out TransportEvent e))
                    {
                        Assert.True(e.Error == null && connection.Stats.PacketsReceived > 0 && connection.ServerTime(Clock.Now) > TimeSpan.Zero);
                        messages += e.Kind == TransportEventKind.Message ? 1 : 0;
                        states += e.Kind == TransportEventKind.State ? 1 : 0;
                    }
                }
                return GC.GetAllocatedBytesForCurrentThread() - before;
            }
            Assert.True(Enumerable.Range(0, 20).Any(_ => AllocatedInStretch() == 0), "the game's thread allocates nothing");
        }
    }
}
