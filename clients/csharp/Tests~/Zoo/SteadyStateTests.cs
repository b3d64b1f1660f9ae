using System;
using System.IO;
using Reckon.Tests.Conformance;
using Reckon.Transport;
using Zoo;

namespace Reckon.Tests.Playing
{
    internal static class SteadyStateTests
    {
        /// <summary>Plays what a Go client was sent. In the last third of it, neither the client nor the game may allocate.</summary>
        [Command]
        public static void Run(string file)
        {
            ScriptFrame[] frames = ScriptPlayer.FramesOf(Json.Parse(File.ReadAllText(file)));
            var connection = new FakeConnection { Sent = null };
            using var client = new Client("script", new ClientOptions { Dial = (_, _) => connection });
            var game = new ZooGame(client);
            int changes = 0, tallies = 0;
            double sum = 0;
            game.Schema.Bird.Changed += (_, old, bird) => changes += bird.Laps - old.Laps;
            game.Schema.Keeper.Changed += (_, _, _) => { };
            game.Schema.Tally.Received += (_, _) => tallies++;

            void Play(int from, int to)
            {
                for (int i = from; i < to; i++)
                {
                    foreach (TransportEvent arrival in frames[i].Arrivals)
                    {
                        connection.Arrivals.Enqueue(arrival);
                    }
                    connection.Stats = new ConnectionStats { RoundTrip = frames[i].RoundTrip };
                    client.Update(frames[i].At);
                    game.MoveCursor(frames[i].At.Ticks / 10);
                    foreach ((long id, Rider rider) in game.Schema.Rider)
                    {
                        sum += client.WorldPosition(id)?.Length + rider.Pos.X ?? 0;
                    }
                    if (client.IsConnected && i % 10 == 0)
                    {
                        game.Schema.Tally.Send(new Tally { Count = i });
                        game.Schema.Spark.SendUnreliable(new Vec2(i, 0.1));
                    }
                }
            }

            int start = frames.Length * 2 / 3;
            Play(0, start);
            (changes, tallies, sum) = (0, 0, 0);
            (int sparks, int touches) = (game.Sparks, game.Touches);
            Assert.NoAllocation(() => Play(start, frames.Length));
            Assert.True(changes > 10 && tallies > 50 && sum > 1000 && game.Sparks > sparks + 50 && game.Touches > touches, "the game went on meanwhile");
            Console.WriteLine($"{frames.Length - start} frames, with {changes} changes, {tallies} reliable events and {game.Touches - touches} touches");
        }
    }
}
