using System;
using System.IO;
using System.IO.Compression;
using System.Linq;
using Reckon.Transport;
using Reckon.Wire;
using Zoo;
using static Reckon.Tests.Replication.FakeSession;

namespace Reckon.Tests.Replication
{
    /// <summary>A server that keeps to the grammar of the protocol still cannot make a client hold memory without bound.</summary>
    internal static class LimitTests
    {
        private static readonly Map Say = new Map { ["messages"] = new[] { "say" } };

        [Test]
        public static void EntitiesAreLimited()
        {
            // The game's copy of each of these would take 64 MB, though its enter takes three bytes.
            using var session = new FakeSession();
            session.Welcome(SchemaOf(Enumerable.Range(0, 1000).Select(i => Field("F" + i, FieldKind.Bytes, ("maxlen", 65535), ("padded", true))).ToArray()));
            BitWriter packet = Header(tick: 1);
            for (int id = 1; id <= 9; id++)
            {
                Enter(packet, id);
                packet.Bits(0b1_1_1_1_1, 5); // an enter between two empty sparse masks
            }
            session.Connection.Arrivals.Enqueue(TransportEvent.State(session.Now, packet.Written.ToArray(), 1));
            session.Wait(1);
            Assert.Contains("the entities would take over 512 MiB", session.Ends.Single().Message);
        }

        [Test]
        public static void AListIsRefusedBeforeItIsAllocated()
        {
            Map[] members = Enumerable.Range(0, 40).Select(i => Field("F" + i, FieldKind.Bool)).ToArray();
            using var session = new FakeSession();
            session.Welcome(SchemaOf(Field("List", FieldKind.List, ("maxlen", 1 << 20), ("elem", Type(FieldKind.Struct, ("members", members))))));
            BitWriter packet = Header(tick: 1);
            Enter(packet, 1);
            packet.Bits(0b1_1_1_0, 4); // an enter that names the list, which comes whole
            packet.Gamma(1 << 20);
            byte[] bulk = Encode(new Message { Kind = MessageKind.Bulk, Number = 1 }, packet.Written.ToArray().Concat(new byte[5 << 20]).ToArray());
            long before = GC.GetAllocatedBytesForCurrentThread();
            session.Receive(bulk);
            Assert.True(GC.GetAllocatedBytesForCurrentThread() - before < 1 << 20, "little was allocated");
            Assert.Contains("the entities would take over 512 MiB", session.Ends.Single().Message);
        }

        [Test]
        public static void TicksThatAreNeverAcknowledgedAreLimited()
        {
            using var session = new FakeSession();
            session.Welcome();
            for (int tick = 1; tick <= 4097; tick++)
            {
                Assert.Equal(0, session.Ends.Count);
                session.Connection.Arrivals.Enqueue(TransportEvent.State(session.Now, Header(tick).Written.ToArray(), tick));
                session.Wait(1);
            }
            Assert.Contains("over 4096 ticks", session.Ends.Single().Message);
        }

        [Test]
        public static void WhatIsHeldForLaterIsLimited()
        {
            var body = new byte[1 << 20];
            foreach (MessageKind kind in new[] { MessageKind.Event, MessageKind.Override })
            {
                using var session = new FakeSession();
                session.Client.Event("say", Codec.Bytes);
                session.Welcome(Say);
                byte[] message = Encode(new Message { Kind = kind, Entity = 1, Number = 1 }, body);
                for (int count = 0; count < 64; count++)
                {
                    Assert.Equal(0, session.Ends.Count);
                    message[2]++; // the entity
                    session.Receive(message);
                }
                Assert.Contains("would take over 64 MiB", session.Ends.Single().Message);
            }
        }

        [Test]
        public static void RepliesThatAreNeverAcknowledgedAreLimited()
        {
            using var session = new FakeSession();
            session.Client.Call("say", Codec.Int, Codec.Bytes).Handle((_, _) => new byte[60000]);
            session.Connection.Sent = null;
            session.Welcome(Say);
            for (int number = 1; number < 300; number++)
            {
                session.Receive(Encode(new Message { Kind = MessageKind.Call, Number = number }, Pack(1)));
            }
            Assert.Equal(CloseReason.QueueFull, session.Ends.Single().Reason);
        }

        [Test]
        public static void AValueThatInflatesOrNestsWithoutEndIsRefused()
        {
            using var deflated = new MemoryStream();
            using (var deflate = new DeflateStream(deflated, CompressionLevel.Fastest))
            {
                deflate.Write(new byte[(16 << 20) + 1]);
            }
            byte[] nested = Enumerable.Repeat((byte)0x91, 100000).ToArray();
            foreach ((byte[] body, bool compressed, string cause) in new[] { (deflated.ToArray(), true, "over 16777216 bytes"), (nested, false, "nested over 32 deep") })
            {
                using var session = new FakeSession();
                session.Client.Event("say", Codec.Any).Received += (_, _) => { };
                session.Welcome(Say);
                session.Receive(Encode(new Message { Kind = MessageKind.Event, Compressed = compressed }, body));
                session.Wait(2000);
                Assert.Contains(cause, session.Ends.Single().Message);
            }
        }

        [Test]
        public static void ALongChainOfShapesDoesNotOverflowTheStack()
        {
            const int Count = 20000;
            Map[] shapes = Enumerable.Range(1, Count)
                .Select(next => new Map { ["kind"] = "struct", ["fields"] = new[] { new Map { ["name"] = "Left", ["shape"] = next % Count } } }).ToArray();
            using var session = new FakeSession();
            session.Client.Event<Tree>("say");
            session.Welcome(new Map { ["messages"] = new[] { "say" }, ["signatures"] = new[] { new[] { 0 } }, ["shapes"] = shapes });
            Assert.True(session.Client.IsConnected, "it has joined");
        }

        [Test]
        public static void TheStepsOfOneUpdateAreLimited()
        {
            Map schema = SchemaOf();
            ((Map[])schema["types"]!)[0]["simulated"] = true;
            using var session = new FakeSession();
            int steps = 0;
            session.Client.Entities<Spring>("thing").Simulate((_, _) => steps++);
            session.Welcome(schema);
            BitWriter packet = Header(tick: 1);
            Enter(packet, 1, hasHeader: true);
            packet.Bits(0b1_1_0_1_00001_1_0_1, 12); // an exact pose at the origin
            session.Connection.Arrivals.Enqueue(TransportEvent.State(session.Now, packet.Written.ToArray(), 1));
            session.Connection.Arrivals.Enqueue(TransportEvent.State(session.Now, Header(tick: 1 << 30).Written.ToArray(), 2));
            session.Wait(0);
            Assert.Equal((1024, 0), (steps, session.Ends.Count));
        }

        [Test]
        public static void AFloodDoesNotKeepAnUpdateFromEnding()
        {
            using var session = new FakeSession();
            session.Welcome();
            byte[] ack = Encode(new Message { Kind = MessageKind.Ack });
            Enumerable.Repeat(TransportEvent.Message(session.Now, ack), 40000).ToList().ForEach(session.Connection.Arrivals.Enqueue);
            session.Wait(1);
            Assert.Equal(40000 - 32768, session.Connection.Arrivals.Count, "what is left for the next update");
        }

        // Starts a state packet that acknowledges nothing.
        private static BitWriter Header(long tick)
        {
            var packet = new BitWriter();
            packet.Flag(false);
            packet.Unsigned((ulong)tick);
            packet.Gamma(tick - 1);
            packet.Gamma(0);
            return packet;
        }

        // Starts the enter of the next slot.
        private static void Enter(BitWriter packet, long id, bool hasHeader = false)
        {
            packet.Bits(0b100_00_1, 6);
            packet.Signed(id);
            packet.Bits(0, hasHeader ? 0 : 1);
        }
    }
}
