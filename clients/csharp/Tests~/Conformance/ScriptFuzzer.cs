using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Reckon.Transport;

namespace Reckon.Tests.Conformance
{
    /// <summary>Plays the conformance cases with some of what arrives damaged. A client may end, but must not throw.</summary>
    internal static class ScriptFuzzer
    {
        [Command]
        public static void Run(string file)
        {
            (Json Script, ScriptFrame[] Frames)[] cases = File.ReadLines(file).Select(Json.Parse).Select(script => (script, ScriptPlayer.FramesOf(script))).ToArray();
            var outcomes = new SortedDictionary<string, int>(StringComparer.Ordinal);
            Fuzzer.Repeat(rounds: 100, maxAllocation: 128 << 20, random =>
            {
                (Json script, ScriptFrame[] frames) = cases[random.Next(cases.Length)];
                using var player = new ScriptPlayer(script, sent: null);
                Listen(player);
                int first = random.Next(4) == 0 ? 0 : random.Next(frames.Length), oneIn = 2 << random.Next(5);
                for (int i = 0; i < frames.Length && player.Client.Error == null; i++)
                {
                    player.Update(frames[i], arrival => i >= first && !arrival.Data.IsEmpty && random.Next(oneIn) == 0 ? Damage(random, arrival) : arrival);
                    player.MoveWhatIsOwned(frames[i]);
                }
                string outcome = player.Client.Error?.Reason.ToString() ?? "played on";
                outcomes[outcome] = outcomes.GetValueOrDefault(outcome) + 1;
            });
            Assert.True(outcomes.ContainsKey("Protocol"), "some of the damage is noticed");
            Console.WriteLine(string.Join(", ", outcomes));
        }

        private static void Listen(ScriptPlayer player)
        {
            player.Client.Closed += _ => { };
            player.Client.Warning += _ => { };
            player.Client.Entities<Chest>("chest").Changed += (_, _, _) => { };
            player.Client.Entities<Body>("runner").Changed += (id, _, _) => player.Client.WorldPosition(id);
            player.Game.News.Received += (_, from) => player.Client.WorldPosition(from.Entity);
            player.Game.Spark.Received += (_, _) => { };
            player.Game.Story.Received += (_, _) => { };
            player.Game.Double.Handle((n, _) => n);
        }

        // Most damage to a packet ends the client at once. One flipped bit often gets through, and reaches further.
        private static TransportEvent Damage(Random random, TransportEvent arrival)
        {
            byte[] data = arrival.Data.ToArray();
            if (random.Next(4) == 0)
            {
                data = Fuzzer.Mutate(random, data);
            }
            else
            {
                data[random.Next(data.Length)] ^= (byte)(1 << random.Next(8));
            }
            return arrival.Kind == TransportEventKind.State ? TransportEvent.State(arrival.Time, data, arrival.Sequence) : TransportEvent.Message(arrival.Time, data);
        }
    }
}
