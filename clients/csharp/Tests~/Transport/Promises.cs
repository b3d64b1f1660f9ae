using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>What every connection promises, checked against the echo server over any link.</summary>
    internal static class Promises
    {
        /// <summary>Runs the cases whose names match, logs each, and fails at the end if any did.</summary>
        public static void RunAll(TextWriter log, string filter, params (string Name, Action Run)[] cases)
        {
            int failed = 0;
            foreach ((string name, Action run) in cases.Where(c => Regex.IsMatch(c.Name, filter)))
            {
                var watch = Stopwatch.StartNew();
                try
                {
                    run();
                    log.WriteLine($"ok   {name} ({watch.ElapsedMilliseconds} ms)");
                }
                catch (AssertionException e)
                {
                    log.WriteLine($"FAIL {name}: {e}");
                    failed++;
                }
            }
            Assert.Equal(0, failed, "failures");
        }

        public static void EachModeKeepsItsPromise(Player player, int count)
        {
            int[] sizes = { 4, 40, 300, 1152, 20, 1153, 9, 2304, 100, 5000 };
            var modes = (DeliveryMode[])Enum.GetValues(typeof(DeliveryMode));
            List<int> Arrived(DeliveryMode mode) =>
                player.Messages.Where(m => m.Delivery.Mode == mode).Select(m => BitConverter.ToInt32(m.Data, 0)).ToList();

            player.Join();
            for (int number = 0; number < count; number++)
            {
                foreach (DeliveryMode mode in modes)
                {
                    player.Send(Player.Numbered(number, sizes[number % sizes.Length]), new Delivery(mode, 7, (Priority)((number % 3) - 1)));
                }
                player.Frame(20);
            }
            player.Until(
                () => Arrived(DeliveryMode.ReliableOrdered).Count >= count && Arrived(DeliveryMode.Reliable).Count >= count
                    && Arrived(DeliveryMode.ReliableSequenced).Contains(count - 1),
                "the reliable messages");

            // A congested link may have dropped all the unreliable ones so far.
            for (int number = count; Arrived(DeliveryMode.Unreliable).Count == 0 || Arrived(DeliveryMode.UnreliableSequenced).Count == 0; number++)
            {
                Assert.True(number < count + 1000, "an unreliable message arrives");
                foreach (DeliveryMode mode in modes.Skip(3))
                {
                    player.Send(Player.Numbered(number, sizes[number % sizes.Length]), new Delivery(mode, 7, (Priority)((number % 3) - 1)));
                }
                player.Play(50);
            }
            player.Play(200);

            foreach ((Delivery delivery, byte[] data, _) in player.Messages)
            {
                int number = BitConverter.ToInt32(data, 0);
                Assert.BytesEqual(Player.Numbered(number, sizes[number % sizes.Length]), data);
                Assert.Equal((7, (Priority)((number % 3) - 1)), (delivery.Channel, delivery.Priority));
            }
            Assert.SequenceEqual(Enumerable.Range(0, count), Arrived(DeliveryMode.ReliableOrdered));
            Assert.SequenceEqual(Enumerable.Range(0, count), Arrived(DeliveryMode.Reliable).OrderBy(n => n));
            Assert.SequenceEqual(Arrived(DeliveryMode.Unreliable).Distinct(), Arrived(DeliveryMode.Unreliable));
            foreach (DeliveryMode mode in new[] { DeliveryMode.ReliableSequenced, DeliveryMode.UnreliableSequenced })
            {
                Assert.SequenceEqual(Arrived(mode).Distinct().OrderBy(n => n), Arrived(mode), mode.ToString());
            }
        }

        /// <summary>The messages are sent before admission, for which they must wait.</summary>
        public static void EmptyAndLargeMessagesReturn(Player player, int size)
        {
            byte[] large = Player.Numbered(1, size);
            player.Send(default);
            player.Send(large);
            player.Until(() => player.Messages.Count == 2, "the echoes");
            Assert.Equal(0, player.Messages[0].Data.Length);
            Assert.True(large.AsSpan().SequenceEqual(player.Messages[1].Data), "the large message is intact");
            player.Until(() => player.Connection.Stats.Queued == 0, "an empty queue");
        }

        public static void DeliveredStateIsHandedOverOnce(Player player, int count)
        {
            player.Join().Ask("state 1120");
            player.Until(() => player.States.Count >= count, "state");
            player.Ask("state 0");
            for (int tries = 0; player.AskNumber("delivered") < count * 3 / 4; tries++)
            {
                Assert.True(tries < 200, "the server hears of the state that arrived");
            }
            Assert.True(player.AskNumber("delivered") <= player.States.Count, "no state is acknowledged that did not arrive");
            Assert.Equal(player.States.Count, player.States.Select(s => s.Sequence).Distinct().Count());
            Assert.True(player.States.All(s => s.Size == 1120 && s.Sequence > 0));
        }

        /// <summary>The flood is more than the client will hold for a game that does not read.</summary>
        public static void AStalledGameLosesNothing(Player player, int milliseconds)
        {
            player.Join().Ask("state 200");
            player.Tell("flood 150 10000");
            player.Connection.Flush();
            player.Stall(milliseconds);
            player.Until(() => player.Messages.Count == 150, "the flood");
            Assert.SequenceEqual(Enumerable.Range(0, 150), player.Messages.Select(m => (int)m.Data[9999]));
            int states = player.States.Count;
            player.Until(() => player.States.Count > states + 5, "state after the stall");
        }

        public static void AStalledGameIsNoSlowLink(Player player, int milliseconds, int maxRoundTrip)
        {
            player.Join().Ask("state 200");
            player.Until(() => player.States.Count > 0, "state");
            TimeSpan start = player.Now;
            player.Stall(milliseconds);
            int roundTrip = player.AskNumber("rtt");
            Assert.True(roundTrip <= maxRoundTrip, $"the server's round trip of {roundTrip} ms leaves out the stall");
            Assert.True(player.States.Any(s => s.Time > start && s.Time < start + TimeSpan.FromMilliseconds(milliseconds)), "events have their time of arrival");
        }

        public static void AKickComesAfterTheLastMessage(Player player)
        {
            player.Join().Tell("kick too many team kills");
            Assert.Equal("kicked: too many team kills", player.Ends(CloseReason.Kicked).Message);
            Assert.Equal("last words", Encoding.UTF8.GetString(player.Messages.Single().Data));
        }
    }
}
