using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Reckon.Transport;
using Zoo;

namespace Reckon.Tests.Playing
{
    /// <summary>Plays the zoo against a real server, on real sockets and real time.</summary>
    internal sealed class LiveTests : IDisposable
    {
        private readonly Client client;
        private readonly ZooGame game;
        private readonly List<object> arrivals = new List<object>();
        private readonly List<string> frames = new List<string>(), rooms = new List<string>();
        private readonly List<MessageFailure> losses = new List<MessageFailure>();
        private readonly bool records;
        private RecordingConnection connection = null!;

        private LiveTests(string address, string room, bool records)
        {
            this.records = records;
            var options = new ClientOptions { Schema = ZooSchema.Name, Room = room, Transport = { Credential = Encoding.UTF8.GetBytes("sesame") } };
            if (records)
            {
                options.Dial = (to, settings) => connection = new RecordingConnection(Connection.Dial(to, settings), arrivals);
            }
            client = new Client(address, options);
            game = new ZooGame(client);
            Zoo.Order.Timeout = Durations.Seconds(90);
            client.RoomJoined += rooms.Add;
            client.EventsLost += loss => losses.Add(loss.Failure);
        }

        private ZooSchema Zoo => game.Schema;

        /// <summary>Plays through a resume and a move, and prints what arrived and what was shown in each frame.</summary>
        [Command]
        public static void Play(string address)
        {
            using var player = new LiveTests(address, "hall", records: true);
            player.PlayThroughResumeAndMove();
            Console.WriteLine("[" + string.Join(",\n", player.frames) + "]");

            using var lost = new LiveTests(address, "nowhere", records: false);
            Assert.Equal(Refusal.NoRoom, Assert.Throws<RefusedException>(() => lost.Until(() => false)).Refusal);
            using var stranger = new Client(address, new ClientOptions { Schema = "farm", Room = "hall", Transport = { Credential = Encoding.UTF8.GetBytes("sesame") } });
            Assert.Contains("\"farm\"", Assert.Throws<SchemaException>(() => Until(() => stranger.Update(), () => false)).Message);
        }

        /// <summary>The first server has "hall" and the second "cave". The Go test kills the second when this prints a line.</summary>
        [Command]
        public static void FollowCluster(string firstUdp, string secondUdp, string firstWebSocket, string secondWebSocket)
        {
            using var overUdp = new LiveTests(firstUdp, "cave", records: false);
            using var overWebSocket = new LiveTests(firstWebSocket, "cave", records: false);
            LiveTests[] players = { overUdp, overWebSocket };
            void Reach(int epochs, string room, params string[] servers)
            {
                Until(() => Array.ForEach(players, player => player.Frame()), () => players.All(player => player.rooms.Count >= epochs && player.IsPlaying));
                Assert.SequenceEqual(servers, players.Select(player => player.client.Server), "the servers");
                Assert.True(players.All(player => player.client.Room == room), "both are in " + room);
            }

            Reach(1, "cave", secondUdp, secondWebSocket);
            (Guid, long)[] before = players.Select(player => (player.client.PlayerId, player.Zoo.Keeper.MyId)).ToArray();
            Array.ForEach(players, player => _ = player.Zoo.Order.SendAsync("hall"));
            Reach(2, "hall", firstUdp, firstWebSocket);
            Array.ForEach(players, player => _ = player.Zoo.Order.SendAsync("cave"));
            Reach(3, "cave", secondUdp, secondWebSocket);
            Assert.True(players.All(player => player.losses.Count == 0), "a move loses no event");

            Console.WriteLine("ready");
            Reach(4, "cave", firstUdp, firstWebSocket);
            Assert.SequenceEqual(before, players.Select(player => (player.client.PlayerId, player.Zoo.Keeper.MyId)), "the players and their keepers");
            foreach (LiveTests player in players)
            {
                Assert.SequenceEqual(new[] { MessageFailure.Restarted }, player.losses);
                Assert.Equal("", player.Order("freeze"));
            }
        }

        public void Dispose() => client.Dispose();

        private bool IsPlaying => client.IsConnected && client.IsSynced && Zoo.Keeper.Mine != null && Zoo.Twin.Mine != null && Zoo.Specimen.Count == 1;

        private static void Until(Action frame, Func<bool> condition)
        {
            for (TimeSpan deadline = Clock.Now + Durations.Seconds(90); !condition(); Thread.Sleep(15))
            {
                Assert.True(Clock.Now < deadline, "the condition holds in time");
                frame();
            }
        }

        private void PlayThroughResumeAndMove()
        {
            var tallies = new List<int>();
            Zoo.Tally.Received += (tally, _) => tallies.Add(tally.Count);
            Zoo.Echo.Handle((sample, _) => Check(sample));
            Until(() => IsPlaying);
            int firstShown = frames.Count;
            Until(() => game.Sparks > 5 && frames.Count > firstShown + 150);
            (Guid player, long keeper) = (client.PlayerId, Zoo.Keeper.MyId);
            Assert.True((client.ServerTime - DateTimeOffset.UtcNow).Duration() < Durations.Seconds(30), "the server's clock is this machine's");

            // The client gives up on the server, as it would after a silence, with events on their way.
            Zoo.Tally.Send(new Tally { Count = 1 });
            connection.Close(CloseReason.Timeout);
            Zoo.Tally.Send(new Tally { Count = 2 });
            Until(() => rooms.Count == 2 && IsPlaying && client.Unconfirmed == 0);
            Assert.Equal("[1 2]", Order("tallies"));
            Assert.SequenceEqual(Enumerable.Range(tallies[0], tallies.Count), tallies, "the server's events");

            Order("cave");
            Until(() => client.Room == "cave" && IsPlaying);
            Assert.Equal((player, keeper), (client.PlayerId, Zoo.Keeper.MyId));
            Assert.SequenceEqual(new[] { "hall", "hall", "cave" }, rooms);

            // Every kind of field goes back, in the fields that the client writes and as an input.
            Order("freeze");
            Zoo.Mirror.Sample(() => Zoo.Specimen.First().Value.Kinds);
            Until(() =>
            {
                Zoo.Twin.Mine!.Kinds = Zoo.Specimen.First().Value.Kinds;
                return Order("compare") == "true true 200 [false true]";
            });
            CheckQuaternionsWithWFirst();
            Assert.Equal("", Order("echo"), "the difference of the sample that came back");
            MessageException refusal = Assert.Throws<MessageException>(() => Order("fail"));
            Assert.Equal((MessageFailure.Refused, "as ordered"), (refusal.Failure, refusal.Message));
            Assert.True(losses.Count == 0 && game.Touches > 0, "no event was lost, and the ball was touched");
        }

        // Each end looks at the components by name.
        private void CheckQuaternionsWithWFirst()
        {
            Spinner spinner = Zoo.Spinner.Single().Value;
            foreach (Quat q in new[] { spinner.Gyro.Plain, spinner.Gyro.Arms.Single().Turn, spinner.Gyro.Turns.Single() })
            {
                Assert.Equal(new Quat(0.1, 0.3, 0.5, 0.8), new Quat(Math.Round(q.X, 1), Math.Round(q.Y, 1), Math.Round(q.Z, 1), Math.Round(q.W, 1)));
            }
            var drawn = new HashSet<Quat>();
            Until(() =>
            {
                Quat q = spinner.Smooth;
                Assert.True(q.W > 0.8 && Math.Abs(q.Y - (2 * q.X)) < 0.01 && Math.Abs(q.Z - (3 * q.X)) < 0.01, $"{q} is a turn about (1, 2, 3)");
                drawn.Add(q);
                return drawn.Count > 20;
            });

            var sent = new Quat(x: 0.5, y: 0.1, z: 0.806, w: 0.3);
            Zoo.Spin.Sample(() => new SpinnerGyro
            {
                Plain = sent,
                Arms = new List<SpinnerGyroArmsItem> { new SpinnerGyroArmsItem { Turn = sent } },
                Turns = new List<Quat> { sent },
            });
            Until(() => Order("spin") != "(X 0.0 Y 0.0 Z 0.0 W 0.0)");
            Assert.Equal(string.Concat(Enumerable.Repeat("(X 0.5 Y 0.1 Z 0.8 W 0.3)", 3)), Order("spin"));
        }

        // An echo would hide a mistake that reading and writing both make.
        private static Sample Check(Sample sample)
        {
            Assert.Equal((sbyte.MinValue, long.MinValue, ulong.MaxValue, (double)0.1f), (sample.Int8, sample.Int, sample.Uint64, sample.Float32));
            Assert.Equal(DateTimeOffset.FromUnixTimeSeconds(1700000000).AddTicks(1234567), sample.Time);
            Assert.Equal((new Vec3(1, 2, 3), (sbyte)-1, ushort.MaxValue, ""), (sample.At, sample.Pair.Low, sample.Pair.High, sample.Omitted));
            Assert.True(sample.Nil == null && sample.Pointer == 0 && sample.ByCell[new Cell { Col = 2, Row = "y" }] && sample.Set.Contains("in"), "pointers and maps");
            Assert.Equal((2, 3, "elm"), (sample.Tree!.Left!.Value, sample.Tree.Children[0].Value, sample.Forest.ByName["elm"]!.Value.Name));
            return sample;
        }

        private string Order(string what)
        {
            Task<string> reply = Zoo.Order.SendAsync(what);
            Until(() => reply.IsCompleted);
            return reply.GetAwaiter().GetResult();
        }

        private void Until(Func<bool> condition) => Until(Frame, condition);

        private void Frame()
        {
            long now = Clock.Now.Ticks / 10;
            connection?.BeginFrame();
            client.Update(Durations.Microseconds(now));
            if (records)
            {
                frames.Add(JsonWriter.Text(new Dictionary<string, object> { ["at"] = now, ["rtt"] = connection!.Stats.RoundTrip.Ticks / 10, ["arrivals"] = arrivals, ["shown"] = Shown() }));
                arrivals.Clear();
            }
            game.MoveCursor(now);
        }

        private Dictionary<string, object> Shown()
        {
            var entities = new Dictionary<string, object>();
            void Add<T>(string name, EntitySet<T> set)
                where T : class, IFields, new()
            {
                foreach ((long id, T value) in set)
                {
                    entities[FormattableString.Invariant($"{name} {id}")] = new[] { Dump.Of(value), Dump.Of(client.WorldPosition(id)), client.Owns(id) };
                }
            }

            Add("bird", Zoo.Bird);
            Add("plane", Zoo.Plane);
            Add("rider", Zoo.Rider);
            Add("keeper", Zoo.Keeper);
            Add("pusher", Zoo.Pusher);
            Add("ball", Zoo.Ball);
            Add("spring", Zoo.Spring);
            Add("cursor", Zoo.Cursor);
            Add("specimen", Zoo.Specimen);
            Add("spinner", Zoo.Spinner);
            return new Dictionary<string, object> { ["tick"] = client.Tick, ["corrections"] = client.Stats.Corrections, ["entities"] = entities };
        }
    }
}
