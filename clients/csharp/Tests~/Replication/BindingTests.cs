using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Binding;
using Reckon.Transport;
using Reckon.Wire;
using static Reckon.Tests.Replication.FakeSession;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks how a game's declarations meet a server's schema, and what the game is told of its mistakes.</summary>
    internal static class BindingTests
    {
        private static readonly Map Text = Field("Name", FieldKind.String, ("maxlen", 4));

        [Test]
        public static void AFieldThatTheGameCannotHoldIsRefusedByName()
        {
            foreach ((Map field, string cause) in new[]
            {
                (Field("Name", FieldKind.Bool), "field Name: the server's kind is Bool, which the game's string cannot hold"),
                (Field("Count", FieldKind.Int, ("hi", 256)), "field Count: the server's kind is Int from 0 to 256, which the game's byte cannot hold"),
                (Field("Count", FieldKind.Float32), "field Count: the server's kind is Float32"),
                (Field("Count.0", FieldKind.Bool), "field Count: the server has a struct or an array"),
                (Field("Pos", FieldKind.Bool), "field Pos: the server's kind is Bool, which the game's Vec2 cannot hold"),
                (Field("Marks", FieldKind.List, ("maxlen", 1), ("elem", Type(FieldKind.Int64))), "field Marks: the server's kind is Int64, which the game's int cannot hold"),
            })
            {
                AssertRefused(SchemaOf(field), "type \"thing\", " + cause);
            }
            Map position = new Map { ["name"] = "Pos", ["dims"] = 3, ["step"] = 1 };
            AssertRefused(new Map { ["types"] = new[] { new Map { ["layout"] = new Map { ["name"] = "thing", ["position"] = position } } } }, "position has 3 axes, and the game's has 2");
        }

        [Test]
        public static void AMessageThatTheGameCannotHoldIsRefusedByName()
        {
            var flag = new Map { ["kind"] = "bool" };
            Map Struct(string field) => new Map { ["kind"] = "struct", ["fields"] = new[] { new Map { ["name"] = field, ["shape"] = 1 } } };
            AssertRefused(EventOf(flag), "event \"say\": the server's kind is \"bool\", which the game's Thing cannot hold");
            AssertRefused(EventOf(Struct("Count"), new Map { ["kind"] = "int", ["bits"] = 8 }), "event \"say\", field Count: the server's kind is \"int\" of 8 bits");
            AssertRefused(EventOf(Struct("Other"), flag), "event \"say\": the server's kind is \"struct\"");
            AssertRefused(new Map { ["messages"] = new[] { "say" }, ["signatures"] = new[] { new[] { 0, 0 } }, ["shapes"] = new[] { flag } }, "the server has it as a call");
        }

        [Test]
        public static void AClassThatContainsItselfIsRefused()
        {
            void Check<T>()
                where T : IFields, new()
            {
                using var session = new FakeSession();
                session.Client.Event<T>("say");
                session.Welcome(new Map { ["messages"] = new[] { "say" } });
                Assert.Contains($"event \"say\": the game's {typeof(T).Name} contains itself", session.Ends.Single().Message);
            }

            Check<Chain>();
            Check<Fork>();
        }

        [Test]
        public static void AMapLosesItsOldKeysWhenTwoOfTheServersAreOneInTheGame()
        {
            Map field = Field("value", FieldKind.Map, ("maxlen", 4), ("key", Type(FieldKind.Float64)), ("elem", Type(FieldKind.Bool)));
            var layout = Layout.Read(new MsgpackReader(Pack(new Map { ["fields"] = new[] { field } })));
            Codec<Dictionary<float, bool>> codec = Codec.Map(Codec.Float, Codec.Bool);
            Plan plan = FieldMatcher.Match(codec, layout, "map", warning => throw new AssertionException(warning));
            var map = new Dictionary<float, bool> { [7] = true };
            Value[] state = { Value.Of(new[] { Value.Of(1.0), new Value(1), Value.Of(1 + 1e-12), new Value(1) }) };
            codec.Load(new Fields(), plan, new Slots(state), ref map);
            Assert.SequenceEqual(new[] { 1f }, map.Keys);
        }

        [Test]
        public static void WhatTheServerLacksIsWarnedOfOnce()
        {
            using var session = new FakeSession();
            session.Client.Entities<Thing>("thing");
            session.Client.Entities<Thing>("thign");
            session.Client.Input("jump", Codec.Bool);
            EventType<int> wave = session.Client.Event("wave", Codec.Int);
            session.Welcome(SchemaOf(Text, Field("Extra", FieldKind.Bool)));
            session.Welcome(SchemaOf(Text));
            Assert.SequenceEqual(
                new[]
                {
                    "type \"thing\", field Pos: the server has no such field", "type \"thing\", field Count: the server has no such field",
                    "type \"thing\", field Marks: the server has no such field", "the server has no event \"wave\"",
                    "the server has no type \"thign\"", "the server has no input \"jump\"",
                },
                session.Warnings);
            Assert.Equal(MessageFailure.Unknown, Assert.Throws<MessageException>(() => wave.Send(1)).Failure);
        }

        [Test]
        public static void AnInputThatDoesNotFitIsCutWithAWarning()
        {
            using var session = new FakeSession();
            session.Client.Input("say", Codec.String).Sample(() => "abcé");
            session.Welcome(InputOf(Field("value", FieldKind.String, ("maxlen", 4))));
            session.Wait(100);
            Assert.Contains("input \"say\", field \"value\": a value did not fit", session.Warnings.Single());

            using var wordy = new FakeSession();
            wordy.Client.Input("say", Codec.String).Sample(() => new string('a', 901));
            wordy.Welcome(InputOf(Field("value", FieldKind.String, ("maxlen", 1000))));
            Assert.Equal(CloseReason.TooLarge, wordy.Ends.Single().Reason);
        }

        [Test]
        public static void InputsLeaveRoomOnANarrowLink()
        {
            int BytesInASecond(int rate)
            {
                using var session = new FakeSession();
                int reads = 0;
                session.Client.Input("say", Codec.String).Sample(() => new string((char)('a' + (++reads % 26)), 20));
                session.Connection.Stats = new ConnectionStats { SendRate = rate };
                session.Welcome(InputOf(Field("value", FieldKind.String, ("maxlen", 100))));
                Enumerable.Repeat(10, 1000).ToList().ForEach(session.Wait);
                return session.Connection.Sent!.Sum(message => message.Data.Length + 48) / 10;
            }

            Assert.True(BytesInASecond(0) > 30 * 10 * 20, "with no limit, each frame is in ten messages");
            Assert.Near(0.55 * 6000, BytesInASecond(6000), 0.05 * 6000, "the bytes with fewer repeats");
            Assert.Near(0.75 * 1500, BytesInASecond(1500), 0.06 * 1500, "the bytes with fewer messages");
        }

        [Test]
        public static void SendingSaysWhyItCannot()
        {
            using var session = new FakeSession();
            EventType<long> say = session.Client.Event("say", Codec.Long);
            MessageFailure Failure() => Assert.Throws<MessageException>(() => say.Send(100)).Failure;
            Assert.Equal(MessageFailure.NotJoined, Failure());
            say.SendUnreliable(1);

            Map schema = EventOf(new Map { ["kind"] = "int", ["bits"] = 8 });
            schema["maxRates"] = new[] { 1 };
            session.Welcome(schema);
            Assert.Contains("int8 cannot hold 128", Assert.Throws<ArgumentException>(() => say.Send(128)).Message);
            Assert.Throws<ArgumentOutOfRangeException>(() => say.Send(1, about: -1));
            Enumerable.Range(0, 10).ToList().ForEach(n => say.Send(n));
            Assert.Equal(MessageFailure.QueueFull, Failure());
            session.Wait(1000);
            say.Send(1);
            say.MaxSize = 0;
            Assert.Equal(MessageFailure.TooLarge, Failure());
            session.Client.Dispose();
            Assert.Equal((MessageFailure.NotJoined, 11), (Failure(), session.Client.Unconfirmed));
        }

        [Test]
        public static void DeclarationsComeBeforeTheFirstUpdate()
        {
            using var session = new FakeSession();
            EntitySet<Thing> things = session.Client.Entities<Thing>("thing");
            session.Wait(0);
            Assert.True(things == session.Client.Entities<Thing>("thing") && things.Count == 0 && things.Mine == null && things.Get(1) == null, "the same empty set");
            Assert.Contains("before the client's first update", Assert.Throws<InvalidOperationException>(() => session.Client.Entities<Thing>("late")).Message);
            Assert.Contains("another type", Assert.Throws<InvalidOperationException>(() => session.Client.Entities<Conformance.Flag>("thing")).Message);
        }

        private static Map EventOf(params Map[] shapes) => new Map { ["messages"] = new[] { "say" }, ["signatures"] = new[] { new[] { 0 } }, ["shapes"] = shapes };

        private static Map InputOf(Map field) => new Map { ["inputs"] = new[] { new Map { ["name"] = "say", ["fields"] = new[] { field } } } };

        private static void AssertRefused(Map schema, string cause)
        {
            using var session = new FakeSession();
            session.Client.Entities<Thing>("thing");
            session.Client.Event<Thing>("say");
            session.Welcome(schema);
            Assert.True(session.Ends.Single() is SchemaException, "the error is of the schema");
            Assert.Contains(cause, session.Ends[0].Message);
            Assert.Equal(CloseReason.Version, session.Connection.ClosedWith);
        }

        private sealed class Chain : IFields
        {
            private Chain next = null!;

            public void Bind(Fields fields) => fields.Add("Next", ref next);
        }

        private sealed class Fork : IFields
        {
            private Fork[] branches = null!;

            public void Bind(Fields fields) => fields.Add("Branches", ref branches, Codec.Array(Codec.Of<Fork>(), 2));
        }

        private sealed class Thing : IFields
        {
            private Vec2 position;
            private string name = "";
            private byte count;
            private List<int> marks = new List<int>();

            public void Bind(Fields fields)
            {
                fields.Add("Pos", ref position);
                fields.Add("Name", ref name);
                fields.Add("Count", ref count);
                fields.Add("Marks", ref marks, Codec.List(Codec.Int));
            }
        }
    }
}
