using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Reckon.Tests.Conformance;
using Reckon.Transport;
using Reckon.Wire;
using Zoo;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks messages and the stream against docs/vectors, and fuzzes their parsers.</summary>
    internal static class SessionVectorTests
    {
        [Test]
        public static void MessagesAreDecodedAndEncoded()
        {
            foreach (Json v in Json.Vectors("messages.json")["messages"].Items)
            {
                var m = Message.Read(v["data"].AsBytes, out ReadOnlyMemory<byte> body);
                Assert.Equal((v["kind"].AsInt, v["index"].AsLong, v["entity"].AsLong, v["tick"].AsLong, v["number"].AsLong), ((int)m.Kind, m.Index, m.Entity, m.Tick, m.Number));
                Assert.Equal(
                    (v["compressed"].AsBool, v["failed"].AsBool, v["unreliable"].AsBool, v["unseen"].AsBool, v["counted"].AsBool),
                    (m.Compressed, m.Failed, m.Unreliable, m.Unseen, m.IsCounted));
                Assert.BytesEqual(v["body"].AsBytes, body.Span);
                Assert.BytesEqual(v["data"].AsBytes, FakeSession.Encode(m, body.Span));
            }
        }

        [Test]
        public static void BodiesAreDecoded()
        {
            foreach (Json vector in Json.Vectors("session.json")["messages"].Items.Where(vector => !vector["value"].IsNull))
            {
                Json v = vector["value"];
                MessageKind kind = Message.Read(vector["data"].AsBytes, out ReadOnlyMemory<byte> body).Kind;
                Assert.Equal(Canonical.Of(v), Canonical.Of(new MsgpackReader(body).Any()), vector["about"].Text);
                if (kind == MessageKind.Welcome)
                {
                    var w = Welcome.Read(body);
                    Assert.Equal((v["epoch"].AsLong, v["tick"].AsLong, v["after"].AsLong, v["received"].AsLong, v["since"].AsLong, v["origin"].AsLong), (w.Epoch, w.Tick, w.After, w.Received, w.Since, w.Origin));
                    Assert.Equal((v["room"].Text, v["seed"].AsULong, v["tickRate"].AsDouble, v["player"].Text, v["grace"].AsDouble), (w.Room, w.Seed, w.TickRate, w.Player.ToString("N"), w.Grace.TotalSeconds));
                }
                else if (kind is MessageKind.Redirect or MessageKind.Servers)
                {
                    var n = ClusterNotice.Read(body);
                    Assert.Equal((v["room"].Text, v["pass"].Text, v["hold"].AsBool), (n.Room, Encoding.UTF8.GetString(n.Pass), n.Hold));
                    Assert.Equal((v["wait"].AsDouble, v["silence"].AsDouble), (n.Wait.TotalSeconds, n.Silence.TotalSeconds));
                    Assert.SequenceEqual(v["addresses"].Items.Select(address => address.Text), n.Addresses);
                }
            }
        }

        [Test]
        public static void TheStreamSurvivesConnectionsAndServers()
        {
            foreach (Json stream in Json.Vectors("session.json")["streams"].Items)
            {
                using var chat = new Chat();
                foreach (Json step in stream["steps"].Items)
                {
                    chat.Take(step);
                    string about = stream["about"].Text;
                    Assert.SequenceEqual(step["sent"].Items.Select(sent => sent.Text), chat.TakeSent(), about);
                    Assert.SequenceEqual(step["told"].Items.Select(told => told.Text).OrderBy(told => told), chat.Told.OrderBy(told => told), about);
                    Assert.Equal(step["unconfirmed"].AsInt, chat.Session.Client.Unconfirmed, about);
                    chat.Told.Clear();
                }
            }
        }

        [Test]
        public static void FuzzMessages()
        {
            Json file = Json.Vectors("session.json");
            byte[] welcome = file["streams"][0]["steps"][0]["receive"].AsBytes;
            IEnumerable<Json> examples = file["messages"].Items.Concat(Json.Vectors("messages.json")["messages"].Items).Select(vector => vector["data"])
                .Concat(file["streams"][1]["steps"].Items.Select(step => step["receive"]).Where(data => !data.IsNull));
            Fuzzer.Run(examples.Select(example => example.AsBytes), data =>
            {
                using var chat = new Chat();
                chat.Session.Receive(welcome);
                chat.Ask("a");
                chat.Session.Receive(data);
                chat.Session.Wait(2000);
                chat.Session.Wait(60000);
            });
        }

        [Test]
        public static void FuzzValues()
        {
            // With no signature, a value of any shape is matched with the game's type as it is read.
            var sample = new Sample
            {
                Text = "é",
                Time = DateTimeOffset.FromUnixTimeSeconds(1),
                Any = new object?[] { 1, -200, 0.5, null, new byte[] { 1 }, new Map { ["a"] = true } },
                Array2 = new short[] { 1, -300 },
                List = new List<Zoo.Cell?> { null, new Zoo.Cell { Row = "x" } },
                ByCell = new Dictionary<Zoo.Cell, bool> { [new Zoo.Cell { Row = "y" }] = true },
                Set = new HashSet<string> { "in" },
                Tree = new Tree { Left = new Tree(), Children = { new Tree() } },
            };
            var fields = new Fields();
            Binding.Plan plan = new Binding.ShapeMatcher(new List<Shape>(), _ => { }).Match(Codec.Of<Sample>(), -1, "sample");
            Codec.Of<Sample>().Write(fields, plan, ref sample);
            Fuzzer.Run(new[] { fields.Writer.Written.ToArray() }, data =>
            {
                fields.Reader.Reset(data);
                fields.Reader.Validate();
                fields.Starts.Clear();
                Sample read = default;
                Codec.Of<Sample>().Read(fields, plan, ref read);
                Assert.Equal(data.Length, fields.Reader.Position, "the bytes read");
            });
        }

        /// <summary>The client that docs/vectors/README.md describes for the streams.</summary>
        private sealed class Chat : IDisposable
        {
            private readonly EventType<string> note;
            private readonly CallType<string, string> ask;

            public Chat()
            {
                note = Session.Client.Event("note", Codec.String);
                ask = Session.Client.Call("ask", Codec.String, Codec.String);
                Session.Client.Entities<Token>("token");
                Session.Client.Input("jump", Codec.Bool).Sample(() => true);
                note.Received += (text, _) => Told.Add("note " + text);
                ask.Handle((request, _) => request);
                Session.Client.EventsLost += _ => Told.Add("lost");
            }

            public FakeSession Session { get; } = new FakeSession(new ClientOptions { Schema = "chat", Room = "hall" });

            public List<string> Told { get; } = new List<string>();

            public void Ask(string request) => ask.SendAsync(request).ContinueWith(
                reply => Told.Add(reply.IsFaulted ? ConformanceRunner.NameOf(((MessageException)reply.Exception!.InnerException!).Failure) : "reply " + reply.Result),
                default,
                TaskContinuationOptions.ExecuteSynchronously,
                TaskScheduler.Default);

            public void Take(Json step)
            {
                if (!step["receive"].IsNull)
                {
                    Session.Receive(step["receive"].AsBytes);
                    return;
                }
                if (!step["send"].IsNull)
                {
                    note.Send(step["send"].Text);
                }
                if (!step["call"].IsNull)
                {
                    Ask(step["call"].Text);
                }
                if (step["reconnect"].AsBool)
                {
                    Session.Close(CloseReason.Timeout);
                    Session.Admit();
                    Assert.Equal(Canonical.Of(step["hello"]), Canonical.Of(Session.Hello()), "the hello");
                }
                Session.Wait(step["wait"].AsInt);
            }

            public List<string> TakeSent()
            {
                List<(byte[] Data, DeliveryMode Mode)> sent = Session.Connection.Sent!;
                List<string> taken = sent.Where(message => Message.Read(message.Data, out _) is { IsCounted: true } or { Kind: MessageKind.Ack })
                    .Select(message => Bytes.ToHex(message.Data)).ToList();
                sent.Clear();
                return taken;
            }

            public void Dispose() => Session.Dispose();
        }

        private sealed class Token : IFields
        {
            private int hp;
            private Vec2 position;

            public void Bind(Fields fields)
            {
                fields.Add("HP", ref hp);
                fields.Add("Pos", ref position);
            }
        }
    }
}
