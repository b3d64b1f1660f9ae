using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;
using static Reckon.Transport.Durations;

namespace Reckon.Tests.Transport
{
    internal static class SendQueueTests
    {
        [Test]
        public static void ChannelsTakeTurnsAndLowPrioritiesKeepOnePacketInEight()
        {
            var queue = new SendQueue(0);
            queue.Add(TimeSpan.Zero, new byte[100_000], new Delivery(DeliveryMode.ReliableOrdered, 0, Priority.Low));
            queue.Add(TimeSpan.Zero, new byte[100_000], new Delivery(DeliveryMode.ReliableOrdered, 1));
            queue.Add(TimeSpan.Zero, new byte[100_000], new Delivery(DeliveryMode.ReliableOrdered, 2));
            queue.Add(TimeSpan.Zero, new byte[2000], new Delivery(DeliveryMode.ReliableOrdered, 3, Priority.High));
            Assert.SequenceEqual(new[] { 3, 3, 1, 2, 1, 2, 1, 0, 2, 1 }, Turns(queue, 10).Select(delivery => delivery.Channel));
        }

        [Test]
        public static void SmallMessagesShareATurn()
        {
            var queue = new SendQueue(0);
            queue.Add(TimeSpan.Zero, new byte[100_000], new Delivery(DeliveryMode.ReliableOrdered, 1));
            for (int i = 0; i < 3; i++)
            {
                queue.Add(TimeSpan.Zero, new byte[10], default);
            }
            Assert.SequenceEqual(new[] { 1, 0, 0, 0, 1 }, Turns(queue, 5).Select(delivery => delivery.Channel));
        }

        [Test]
        public static void AnUrgentMessageOvertakesOnlyWhereOrderIsNotPromised()
        {
            foreach (DeliveryMode mode in (DeliveryMode[])Enum.GetValues(typeof(DeliveryMode)))
            {
                var queue = new SendQueue(0);
                queue.Add(TimeSpan.Zero, new byte[1], new Delivery(mode, 1));
                queue.Add(TimeSpan.Zero, new byte[1], new Delivery(mode, 0, Priority.Low));
                queue.Add(TimeSpan.Zero, new byte[1], new Delivery(mode, 0, Priority.High));
                Assert.SequenceEqual(
                    mode is DeliveryMode.Reliable or DeliveryMode.Unreliable
                        ? new[] { Priority.High, Priority.Normal, Priority.Low }
                        : new[] { Priority.Low, Priority.High, Priority.Normal },
                    Turns(queue, 3).Select(delivery => delivery.Priority));
            }
        }

        [Test]
        public static void OnlyUnreliableMessagesGoStale()
        {
            var queue = new SendQueue(0);
            queue.Add(Seconds(0), new byte[1], new Delivery(DeliveryMode.Unreliable));
            queue.Add(Seconds(0), new byte[2], new Delivery(DeliveryMode.Reliable));
            queue.Add(Seconds(0), new byte[4], new Delivery(DeliveryMode.UnreliableSequenced));
            queue.Add(Seconds(1), new byte[8], new Delivery(DeliveryMode.Unreliable));
            queue.DropStale(Seconds(3));
            Assert.Equal(2 + 8, queue.Bytes);
        }

        // Sends packets of one piece each.
        private static IEnumerable<Delivery> Turns(SendQueue queue, int count)
        {
            for (int i = 0; i < count; i++)
            {
                OutgoingMessage message = queue.Peek()!;
                queue.Advance(message, Math.Min(message.Data.Length - message.Sent, 1152));
                queue.EndPacket();
                yield return message.Delivery;
            }
        }
    }

    internal static class ServerClockTests
    {
        [Test]
        public static void TheTightestBoundsGiveTheOffset()
        {
            var clock = new ServerClock();
            clock.Add(now: Milliseconds(100), sent: Milliseconds(0), held: TimeSpan.Zero, serverTime: Milliseconds(5010));
            clock.Add(now: Milliseconds(300), sent: Milliseconds(200), held: Milliseconds(30), serverTime: Milliseconds(5290));
            Assert.Equal(Milliseconds(5300), clock.Read(Milliseconds(300)));
        }

        [Test]
        public static void TheClockJumpsForwardButOnlySlowsToGoBack()
        {
            var clock = new ServerClock();
            bool Exact(int second, int ahead) => clock.Add(Seconds(second), Seconds(second), TimeSpan.Zero, Seconds(second + ahead));
            Assert.True(!Exact(0, 10));
            Assert.Equal(Seconds(11), clock.Read(Seconds(1)));
            Assert.True(Exact(1, 20), "the jump is noticed");
            Assert.Equal(Seconds(21), clock.Read(Seconds(1)));

            Exact(1, 19);
            Assert.Equal(Milliseconds(21_500), clock.Read(Seconds(2)), "at half speed");
            Assert.Equal(Milliseconds(21_500), clock.Read(Seconds(1)), "for an earlier time");
            Assert.Equal(Milliseconds(22_080), clock.Read(Seconds(3)), "at 90% for the last 100 ms");
            Assert.Equal(Seconds(23), clock.Read(Seconds(4)));
        }
    }
}
