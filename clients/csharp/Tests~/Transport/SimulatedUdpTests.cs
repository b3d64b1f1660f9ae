using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>The UDP protocol against a Go server, on a simulated network. Each case has its own of both.</summary>
    internal static class SimulatedUdpTests
    {
        private static readonly Delivery Input = new Delivery(DeliveryMode.Unreliable);

        [Command]
        public static void Run(string filter) => Promises.RunAll(
            Console.Error,
            filter,
            ("modes", () => EachBadLink(player => Promises.EachModeKeepsItsPromise(player, 60))),
            ("large", () => EachBadLink(player => Promises.EmptyAndLargeMessagesReturn(player, 200_000))),
            ("state", () => EachBadLink(player => Promises.DeliveredStateIsHandedOverOnce(player, 40))),
            ("kick", () => EachBadLink(Promises.AKickComesAfterTheLastMessage)),
            ("stall", () => Promises.AStalledGameIsNoSlowLink(new Player(new SimulatedLink(1).With(25)), 20_000, 55)),
            ("stall and flood", () => Promises.AStalledGameLosesNothing(new Player(new SimulatedLink(1).With(25)), 20_000)),
            ("credential", TheLargestCredentialIsJudged),
            ("limits", TheServersLimitHolds),
            ("clock", TheClockFollowsTheServers),
            ("move", ANewAddressIsFollowed),
            ("outage", AnOutageIsRiddenOutUntilTheTimeout),
            ("close", ACloseDeliversWhatIsQueued),
            ("keys", KeysChangeAndNumbersWrap),
            ("overhead", AcksRideOnInputs),
            ("bottleneck", AnUploadFillsALinkWithoutFillingItsQueue),
            ("capacity", TheRateFollowsTheLink),
            ("route", ALongerRouteIsNoLimit));

        private static void EachBadLink(Action<Player> check)
        {
            for (int seed = 1; seed <= 3; seed++)
            {
                check(new Player(new SimulatedLink(seed).With(20 * seed, jitter: 10, loss: 0.08 * seed, mess: 0.05)));
            }
        }

        private static void TheLargestCredentialIsJudged()
        {
            string password = new string('p', 8192);
            new Player(new SimulatedLink(1, password: password).With(30, loss: 0.3)).Join();
            new Player(new SimulatedLink(2, password: password, options: Player.WithPassword("wrong")).With(30, loss: 0.3)).Ends(CloseReason.Denied);
        }

        private static void TheServersLimitHolds()
        {
            Player player = new Player(new SimulatedLink(1, maxMessage: 100_000).With(5)).Join();
            Assert.Equal(SendResult.TooLarge, player.Connection.Send(new byte[100_001]));
            int queued = 0;
            while (player.Connection.Send(new byte[100_000], Player.Sink) == SendResult.Queued)
            {
                queued++;
            }
            Assert.Equal((100_000 + (4 << 20)) / 100_128, queued);
            player.Until(() => player.Connection.Stats.Queued == 0, "an empty queue");
            Assert.Equal(queued * 100_000, player.AskNumber("sunk"));

            var early = new Player(new SimulatedLink(1, maxMessage: 100_000).With(5));
            early.Send(new byte[100_001]);
            early.Ends(CloseReason.TooLarge);
        }

        private static void TheClockFollowsTheServers()
        {
            for (int seed = 1; seed <= 5; seed++)
            {
                SimulatedLink link = new SimulatedLink(seed).With(50, jitter: 20, loss: 0.05);
                Player player = new Player(link).Join();
                TimeSpan last = TimeSpan.Zero;
                for (int frame = 0; frame < 100; frame++)
                {
                    player.Frame(50);
                    Assert.True(link.ServerTime(link.Now) > last, "the clock moves forward");
                    last = link.ServerTime(link.Now);
                    Assert.Near(0, link.ClockError.TotalMilliseconds, frame < 60 ? 500 : 4, "the clock's error");
                }
                Assert.Near(100, link.Stats.RoundTrip.TotalMilliseconds, 20, "the round trip");
            }
        }

        private static void ANewAddressIsFollowed()
        {
            SimulatedLink link = new SimulatedLink(1).With(30, loss: 0.1);
            Player player = new Player(link).Join();
            string before = player.Ask("address");
            link.Move();
            Assert.True(player.Ask("address") != before || player.Ask("address") != before, "the server sends to the new address");
        }

        private static void AnOutageIsRiddenOutUntilTheTimeout()
        {
            SimulatedLink link = new SimulatedLink(1).With(30);
            Player player = new Player(link).Join();
            link.With(30, loss: 1);
            player.Send(new byte[100_000], Player.Sink);
            player.Send(new byte[2000], Input);
            long sent = link.Stats.BytesSent;
            player.Play(12_000);
            Assert.True(link.Stats.BytesSent - sent < 20_000, "little is sent into an outage");
            link.With(30);
            TimeSpan start = link.Now;
            player.Until(() => link.Stats.Queued == 0, "the upload");
            Assert.True(link.Now - start < TimeSpan.FromSeconds(2), $"the upload ends soon, and took {link.Now - start}");
            Assert.Equal(100_000, player.AskNumber("sunk"));

            link.With(30, loss: 1);
            start = link.Now;
            player.Ends(CloseReason.Timeout);
            Assert.Near(14.5, (link.Now - start).TotalSeconds, 0.6, "the timeout");
        }

        private static void ACloseDeliversWhatIsQueued()
        {
            SimulatedLink link = new SimulatedLink(1).With(30, loss: 0.2);
            Player player = new Player(link).Join();
            player.Send(new byte[50_000], Player.Sink);
            link.Close(CloseReason.Kicked, "bye");
            Assert.Equal(SendResult.Closed, link.Send(new byte[1]));
            Assert.Equal("bye", player.Ends(CloseReason.Kicked).Message);
            Assert.Equal(0, link.Stats.Queued);
        }

        // Each input is flushed alone, and comes back alone or with others, so this end passes 65,536 packets.
        private static void KeysChangeAndNumbersWrap()
        {
            SimulatedLink link = new SimulatedLink(1).With(5, loss: 0.01);
            Player player = new Player(link).Join();
            while (link.Stats.PacketsSent < 67_000)
            {
                for (int i = 0; i < 100; i++)
                {
                    player.Send(new byte[1], new Delivery(DeliveryMode.Unreliable, Player.Sink.Channel));
                    link.Flush();
                }
                player.Frame(60);
            }
            Assert.Near(0.99, player.AskNumber("sunk") / (double)link.Stats.PacketsSent, 0.05, "the share that arrived");
        }

        private static void AcksRideOnInputs()
        {
            SimulatedLink link = new SimulatedLink(1).With(40);
            Player player = new Player(link).Join();
            player.Ask("state 100");
            player.Play(6000);
            ConnectionStats before = link.Stats;
            for (int frame = 0; frame < 300; frame++)
            {
                player.Send(new byte[10], new Delivery(DeliveryMode.Unreliable, Player.Sink.Channel));
                player.Frame(17);
                player.Frame(16);
            }
            long packets = link.Stats.PacketsSent - before.PacketsSent;
            double overhead = ((link.Stats.BytesSent - before.BytesSent) / 300.0) - 10;
            Console.Error.WriteLine($"     300 inputs: {packets} packets, {overhead:F1} bytes beyond each");
            Assert.True(packets <= 305 && overhead < 29, "an input's packet has the ack");
            Assert.Equal(0, link.Stats.SendRate);
        }

        private static void AnUploadFillsALinkWithoutFillingItsQueue()
        {
            var links = new (int Bandwidth, int Queue, int Jitter, double Loss)[]
            {
                (10_000, 5000, 0, 0), (100_000, 5000, 0, 0), (100_000, 30, 0, 0), (100_000, 5000, 20, 0), (100_000, 5000, 0, 0.1),
            };
            foreach ((int bandwidth, int queue, int jitter, double loss) in links)
            {
                SimulatedLink link = new SimulatedLink(1).With(50, jitter, loss, bandwidth: bandwidth, queue: queue);
                Player player = new Player(link).Join();
                player.Send(new byte[8 * bandwidth], Player.Sink);
                TimeSpan start = link.Now;
                List<double> delays = TimeInputs(player, () => link.Stats.Queued < 1000);
                double used = 8 / (link.Now - start).TotalSeconds / (1 - loss);
                double resent = link.Stats.Resends * 1152.0 / (8 * bandwidth);
                double median = delays[delays.Count / 2];
                Console.Error.WriteLine($"     {(bandwidth, queue, jitter, loss)}: {used:P0} used, {resent:P0} resent, inputs return in {median} ms at the median and {delays.Last()} at most");
                Assert.True(used > 0.7, "the link is used");
                Assert.True(resent < loss + 0.2, "little is sent in vain");
                Assert.True(median < 250 + (2 * 1200 * 1000.0 / bandwidth), "inputs do not wait behind the upload");
            }
        }

        private static void TheRateFollowsTheLink()
        {
            SimulatedLink link = new SimulatedLink(1).With(50, bandwidth: 200_000, queue: 5000);
            Player player = new Player(link).Join();
            player.Send(new byte[4 << 20], Player.Sink);
            foreach (int bandwidth in new[] { 200_000, 20_000, 200_000 })
            {
                link.With(50, bandwidth: bandwidth, queue: 5000);
                player.Play(8000);
                Assert.Near(bandwidth, link.Stats.SendRate, 0.25 * bandwidth, "SendRate");
            }
        }

        private static void ALongerRouteIsNoLimit()
        {
            SimulatedLink link = new SimulatedLink(1).With(20);
            Player player = new Player(link).Join();
            TimeSpan end = link.Now + TimeSpan.FromSeconds(2);
            TimeInputs(player, () => link.Now > end);
            link.With(120);
            end += TimeSpan.FromSeconds(5);
            TimeInputs(player, () => link.Now > end);
            Assert.Equal(0, link.Stats.SendRate);
        }

        // Sends an input every 30 ms, and returns the sorted milliseconds that the echoes took.
        private static List<double> TimeInputs(Player player, Func<bool> done)
        {
            for (int frame = 0; !done(); frame++)
            {
                Assert.True(frame < 4000 && player.Error == null, "the inputs come to an end");
                player.Send(BitConverter.GetBytes(player.Now.Ticks), Input);
                player.Frame(30);
            }
            return player.Messages.Select(m => (m.Time - new TimeSpan(BitConverter.ToInt64(m.Data, 0))).TotalMilliseconds).OrderBy(t => t).ToList();
        }
    }
}
