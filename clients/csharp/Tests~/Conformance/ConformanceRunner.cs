using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Reckon.Transport;

namespace Reckon.Tests.Conformance
{
    /// <summary>The runner that clients/conformance/README.md asks for.</summary>
    internal sealed class ConformanceRunner
    {
        private readonly Client client;
        private readonly ParadeGame game;
        private readonly List<Entry> callbacks = new List<Entry>();
        private readonly List<Func<IEnumerable<Entry>>> listers = new List<Func<IEnumerable<Entry>>>();

        private ConformanceRunner(Client client, ParadeGame game)
        {
            (this.client, this.game) = (client, game);
            Report<Mover>("quick", "slow", "ahead");
            Report<Pointer>("pointer", "pointer ahead");
            Report<Marker>("marker");
            Report<Gauge>("gauge");
            Report<Kart>("kart");
            Report<Coaster>("coaster");
            Report<Body>("runner", "crate", "ball", "arrow", "stone");
            Report<Flag>("flag");
            Report<Chest>("chest");
            game.News.Received += (news, from) => NoteMessage("event", "news", from, news.Report());
            game.Spark.Received += (n, from) => NoteMessage("event", "spark", from, n);
            game.Story.Received += (story, from) => NoteMessage("event", "story", from, story);
            game.Double.Handle((n, from) =>
            {
                NoteMessage("call", "double", from, n);
                return n % 2 == 0 ? 2 * n : throw new ArgumentException("odd");
            });
            client.RoomJoined += room => callbacks.Add(new Entry { ["kind"] = "room", ["name"] = room });
            client.Synced += () => callbacks.Add(new Entry { ["kind"] = "synced" });
            client.EventsLost += _ => callbacks.Add(new Entry { ["kind"] = "lost" });
            client.Closed += error => callbacks.Add(new Entry { ["kind"] = "closed", ["why"] = NameOf(error.Reason) });
        }

        /// <summary>Plays the scripts of the standard input, and appends them to a file for <see cref="ScriptFuzzer"/>.</summary>
        [Command]
        public static void Run(string file)
        {
            using var input = new StreamReader(Console.OpenStandardInput(), Encoding.UTF8);
            using var output = new StreamWriter(Console.OpenStandardOutput(), new UTF8Encoding(false), 1 << 16);
            while (input.ReadLine() is string line)
            {
                File.AppendAllText(file, line + "\n");
                Play(Json.Parse(line), output);
                output.Flush();
            }
        }

        public static string NameOf(Enum value) => char.ToLowerInvariant(value.ToString()[0]) + value.ToString().Substring(1);

        private static void Play(Json script, TextWriter output)
        {
            var sent = new List<(byte[] Data, DeliveryMode Mode)>();
            using var player = new ScriptPlayer(script, sent);
            var runner = new ConformanceRunner(player.Client, player.Game);
            output.Write("{\"name\":" + JsonWriter.Text(script["name"].Text) + ",\"frames\":[");
            string separator = "";
            foreach (ScriptFrame frame in ScriptPlayer.FramesOf(script))
            {
                player.Update(frame);
                Entry result = runner.Shown();
                player.MoveWhatIsOwned(frame);
                foreach (Json action in frame.Actions)
                {
                    runner.Act(action);
                }
                result["callbacks"] = runner.callbacks;
                result["sent"] = sent.ConvertAll(message => new Entry { ["data"] = message.Data, ["mode"] = (int)message.Mode });
                output.Write(separator + JsonWriter.Text(result));
                runner.callbacks.Clear();
                sent.Clear();
                separator = ",";
            }
            output.Write("]}\n");
        }

        private void Report<T>(params string[] names)
            where T : class, IReported, new()
        {
            foreach (string name in names)
            {
                EntitySet<T> set = client.Entities<T>(name);
                set.Entered += (id, value) => Note("enter", name, id, value.Report());
                set.Exited += (id, value, why) => Note("exit", name, id, value.Report())["why"] = NameOf(why);
                if (name is "slow" or "pointer" or "kart" or "runner" or "chest")
                {
                    set.Changed += (id, old, value) => Note("change", name, id, value.Report())["old"] = old.Report();
                }
                listers.Add(() => set.Select(entity => new Entry
                {
                    ["id"] = entity.Key,
                    ["type"] = name,
                    ["owned"] = client.Owns(entity.Key),
                    ["marker"] = client.IsMarker(entity.Key),
                    ["value"] = entity.Value.Report(),
                    ["world"] = client.WorldPosition(entity.Key)?.Report(),
                }));
            }
        }

        private Entry Shown() => new Entry
        {
            ["connected"] = client.IsConnected,
            ["synced"] = client.IsSynced,
            ["tick"] = client.Tick,
            ["predictedTick"] = client.PredictedTick,
            ["corrections"] = client.Stats.Corrections,
            ["unconfirmed"] = client.Unconfirmed,
            ["entities"] = listers.SelectMany(list => list()).ToList(),
        };

        private void Act(Json action)
        {
            int n = action["n"].AsInt;
            switch (action["do"].Text)
            {
                case "say":
                    game.Say.Send(new News { N = n, Text = action["text"].Text }, action["about"].AsLong);
                    break;
                case "wave":
                    game.Wave.SendUnreliable(n);
                    break;
                case "double":
                    _ = NoteReply("double", game.Double.SendAsync(n));
                    break;
                case "plant":
                    _ = NoteReply("plant", game.PlantFlag(n));
                    break;
                case "finishLoading":
                    client.FinishLoading();
                    break;
                default:
                    throw new FormatException("There is no action " + action["do"].Text);
            }
        }

        private async Task NoteReply<T>(string name, Task<T> reply)
        {
            try
            {
                Note("reply", name, 0, await reply);
            }
            catch (MessageException e)
            {
                callbacks.Add(new Entry { ["kind"] = "reply", ["name"] = name, ["why"] = NameOf(e.Failure) });
            }
        }

        private void NoteMessage(string kind, string name, MessageSource from, object value) => Note(kind, name, from.Entity, value)["tick"] = from.Tick;

        private Entry Note(string kind, string name, long id, object? value)
        {
            callbacks.Add(new Entry { ["kind"] = kind, ["name"] = name, ["id"] = id, ["value"] = value });
            return callbacks[^1];
        }

        private sealed class Entry : Dictionary<string, object?>
        {
        }
    }
}
