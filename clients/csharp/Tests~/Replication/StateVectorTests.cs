using System.Collections.Generic;
using System.Linq;
using Reckon.Drawing;
using Reckon.State;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks the parts of state packets, and the paths made of them, against docs/vectors.</summary>
    internal static class StateVectorTests
    {
        public static Vec3 Vec3Of(Json axes) => new Vec3(axes[0].AsDouble, axes[1].AsDouble, axes[2].AsDouble);

        [Test]
        public static void VectorsAreDecodedAndEncoded()
        {
            foreach (Json vector in Json.Vectors("coordinates.json")["vectors"].Items)
            {
                (long X, long Y, long Z) expected = (vector["vector"][0].AsLong, vector["vector"][1].AsLong, vector["vector"][2].AsLong);
                var reader = new BitReader(vector["data"].AsBytes);
                Assert.Equal(expected, Coordinates.ReadVector(ref reader));
                var writer = new BitWriter();
                Coordinates.WriteVector(writer, expected.X, expected.Y, expected.Z);
                Assert.BytesEqual(vector["data"].AsBytes, writer.Written);
                Assert.Equal((vector["bits"].AsLong, vector["bits"].AsLong), (reader.Position, writer.Position));
            }
        }

        [Test]
        public static void HeadersAreDecoded()
        {
            Json file = Json.Vectors("headers.json");
            foreach (Json v in file["headers"].Items)
            {
                var reader = new BitReader(v["data"].AsBytes);
                var h = PacketHeader.Read(ref reader, file["before"].AsLong);
                Assert.Equal((v["tick"].AsLong, v["acked"].AsLong, v["shift"].AsInt, v["part"].AsInt, v["skipped"].AsInt), (h.Tick, h.Acked, h.Shift, h.Part, h.Skipped));
                Assert.Equal((v["withheld"].AsBool, v["more"].AsBool, v["holds"].AsBool, v["partial"].AsBool, v["resent"].AsBool), (h.Withheld, h.More, h.Holds, h.Partial, h.Resent));
                Assert.Equal(v["bits"].AsLong, reader.Position);
            }
        }

        [Test]
        public static void PosesAreDecoded()
        {
            var pose = new FieldsHeader();
            foreach (Json v in Json.Vectors("poses.json")["poses"].Items)
            {
                var reader = new BitReader(v["data"].AsBytes);
                pose.Read(ref reader);
                Assert.Equal((v["owned"].AsBool, v["teleported"].AsBool, !v["numbers"].IsNull, Vec3Of(v["place"])), (pose.Owned, pose.Teleported, pose.Exact, pose.Place.ToVec3()));
                Assert.Equal((v["input"].AsLong, v["parent"].AsLong, v["lastSpawn"].AsLong, v["bits"].AsLong), (pose.Input, pose.Parent, pose.LastSpawn, reader.Position));
                Assert.Equal((v["origin"]["frame"].AsLong, v["origin"]["ordinal"].AsLong), pose.Origin);
                Assert.SequenceEqual(v["numbers"].Items.Select(pair => (pair[0].AsInt, pair[1].AsDouble)), pose.Numbers);
            }
        }

        [Test]
        public static void KeyframesWithParentsAreDecoded()
        {
            Json file = Json.Vectors("frames.json");
            foreach (Json v in file["keyframes"].Items)
            {
                var reader = new BitReader(v["data"].AsBytes);
                Keyframe k = KeyframeEntry.Read(ref reader, file["tick"].AsLong, file["acked"].AsLong).Resolve(default);
                Assert.Equal((Vec3Of(v["pos"]), v["parent"].AsLong, v["jump"].AsLong, v["teleport"].AsLong), (k.Position.ToVec3(), k.Parent, k.Jump, k.Teleport));
                Assert.Equal(v["bits"].AsLong, reader.Position);
            }
        }

        [Test]
        public static void PathsFollowTheMotionVectors() => CheckPaths(Json.Vectors("motion.json"));

        [Test]
        public static void PathsFollowTheLevelVectors() => CheckPaths(Json.Vectors("levels.json"));

        [Test]
        public static void FuzzPackets()
        {
            Json[] files = { Json.Vectors("motion.json"), Json.Vectors("levels.json") };
            (byte[] Welcome, (byte[] Data, long Sequence)[] Packets)[] runs = files.Select(file => (WelcomeOf(file), PacketsOf(file["steps"].Items))).ToArray();
            Fuzzer.Repeat(rounds: 500, maxAllocation: 64 << 20, random =>
            {
                (byte[] welcome, (byte[] Data, long Sequence)[] packets) = runs[random.Next(runs.Length)];
                using var session = new FakeSession();
                session.Receive(welcome);
                int damaged = random.Next(packets.Length);
                for (int i = 0; i < packets.Length && session.Client.Error == null; i++)
                {
                    byte[] data = i == damaged ? Fuzzer.Mutate(random, packets[i].Data, packets[random.Next(packets.Length)].Data) : packets[i].Data;
                    session.Connection.Arrivals.Enqueue(TransportEvent.State(session.Now, data, packets[i].Sequence));
                    session.Wait(33);
                }
            });
        }

        private static byte[] WelcomeOf(Json file) => FakeSession.Encode(new Message { Kind = MessageKind.Welcome }, file["welcome"].AsBytes);

        private static (byte[] Data, long Sequence)[] PacketsOf(IEnumerable<Json> steps) =>
            steps.SelectMany(step => step["packets"].Items).Select(packet => (packet["data"].AsBytes, packet["seq"].AsLong)).ToArray();

        // The clock stands still here, so nothing enters. The conformance cases check when the game is notified.
        private static void CheckPaths(Json file)
        {
            using var session = new FakeSession();
            session.Receive(WelcomeOf(file));
            World world = session.Client.World!;
            int places = 0;
            foreach (Json step in file["steps"].Items)
            {
                foreach ((byte[] data, long sequence) in PacketsOf(new[] { step }))
                {
                    world.Receiver.TakePacket(data, sequence, session.Now);
                }
                double draw = step["draw"].AsDouble;
                Entity Shown(Json row) => world.Entities.Last(entity => entity.Id == row[0].AsLong && entity.Visit!.EnterTick <= draw);
                Assert.Equal((step["checked"].AsLong, step["certain"].AsLong), (world.Log.Checked, world.Log.Certain), $"checked and certain at {draw}");
                foreach (Json row in step["places"].Items)
                {
                    Assert.Near(0, (Vec3Of(row[1]) - Shown(row).Path!.PlaceAt(draw)).Length, 1e-9, $"the place of {row[0].Text} at {draw}");
                    places++;
                }
                foreach (Json row in step["timing"].Items)
                {
                    Assert.Near(row[1].AsDouble, Shown(row).DelayAt(draw), 1e-9, $"the delay of {row[0].Text} at {draw}");
                    Assert.Equal(row[2].AsLong, Shown(row).LastSample, $"the last sample of {row[0].Text} at {draw}");
                }
                foreach (Json row in step["keyframes"].Items)
                {
                    Keyframe k = Shown(row).Path!.Newest;
                    Assert.Equal(
                        (row[1].AsLong, Vec3Of(row[2]), Vec3Of(row[3]), Vec3Of(row[4]), row[5].AsLong, row[6].AsInt, row[7].AsInt),
                        (k.Tick, k.Position.ToVec3(), new Vec3(k.Fraction & 15, (k.Fraction >> 4) & 15, k.Fraction >> 8), k.Velocity.ToVec3(), k.Teleport, k.Grid, k.Pace));
                }
            }
            Assert.True(places > 50, "the file has places");
        }
    }
}
