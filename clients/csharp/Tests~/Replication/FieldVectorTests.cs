using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Reckon.Prediction;
using Reckon.Wire;

namespace Reckon.Tests.Replication
{
    /// <summary>Checks layouts, field updates and inputs against docs/vectors, and fuzzes their parsers.</summary>
    internal static class FieldVectorTests
    {
        [Test]
        public static void UpdatesAreDecodedAndEncoded()
        {
            Json file = Json.Vectors("fields.json");
            Layout layout = LayoutOf(file["layout"].AsBytes);
            FieldDecoder decoder = NewDecoder();
            var update = new FieldUpdate(layout.Fields, layout.Width);
            var state = new Value[layout.Width];
            long weight = layout.Fields.Sum(field => Value.Weigh(field.Type, state, field.Offset));
            foreach (Json vector in file["updates"].Items)
            {
                var before = (Value[])state.Clone();
                var reader = new BitReader(vector["data"].AsBytes);
                decoder.Read(ref reader, update);
                update.ApplyTo(state, ref weight);
                Assert.Equal(vector["bits"].AsLong, reader.Position, vector["about"].Text);

                Field[] changed = layout.Fields.Where(field => vector == file["updates"][0] || !Value.Same(field, before, state)).ToArray();
                Assert.SequenceEqual(vector["changed"].Members.Select(member => member.Key).OrderBy(name => name), changed.Select(field => field.Name).OrderBy(name => name));
                foreach (Field field in changed)
                {
                    Assert.Equal(Canonical.Of(vector["changed"][field.Name]), Canonical.Of(Describe(field.Type, state, field.Offset)), field.Name);
                }

                var rounded = (Value[])state.Clone();
                Assert.True(layout.Fields.All(field => Rounding.Round(field, rounded) && Value.Same(field, rounded, state)), "rounding a decoded value changes nothing");
                var writer = new BitWriter();
                FieldEncoder.WriteEnter(writer, layout.Fields, state);
                Assert.BytesEqual(vector["whole"].AsBytes, writer.Written, vector["about"].Text);
                Assert.Equal(layout.Fields.Sum(field => Value.Weigh(field.Type, state, field.Offset)), weight, "the weight");
            }
        }

        [Test]
        public static void InputsAreRoundedAndRepeated()
        {
            Json file = Json.Vectors("inputs.json");
            Layout[] layouts = file["layouts"].Items.Select(layout => LayoutOf(layout.AsBytes)).ToArray();
            var frames = new List<Frame>();
            foreach (Json vector in file["frames"].Items)
            {
                var writer = new BitWriter();
                foreach (Layout layout in layouts)
                {
                    writer.Flag(!vector["values"][layout.Name].IsNull);
                    if (!vector["values"][layout.Name].IsNull)
                    {
                        FieldEncoder.WriteEnter(writer, layout.Fields, RoundedInput(layout, vector["values"][layout.Name]));
                    }
                }
                Assert.BytesEqual(vector["body"].AsBytes, writer.Written, "a frame's body");

                var frame = new Frame(0) { Snapped = vector["snapped"].AsLong, Received = vector["received"].AsLong };
                frame.SetTimeline(vector["drawn"].AsDouble, vector["lead"].AsDouble, vector["spare"].AsDouble);
                frame.SetBody(writer.Written);
                frames.Insert(0, frame);
                writer.Clear();
                InputSender.WriteNewest(writer, frame);
                for (int i = 1; i < Math.Min(frames.Count, 10); i++)
                {
                    InputSender.WriteOlder(writer, frames[i], frames[i - 1]);
                }
                writer.Flag(false);
                Assert.BytesEqual(vector["message"].AsBytes, writer.Written, "an input message");
            }
        }

        [Test]
        public static void OffsetsAreTurned()
        {
            foreach (Json vector in Json.Vectors("frames.json")["turns"].Items)
            {
                Layout layout = LayoutOf(vector["layout"].AsBytes);
                Json orientation = vector["orientation"];
                Value[] state = orientation.Kind == JsonKind.Array ? orientation.Items.Select(x => Value.Of(x.AsDouble)).ToArray() : new[] { Value.Of(orientation.AsDouble) };

                // The vectors have the height last.
                Vec3 turned = layout.SwapAxes(layout.Turn(state, layout.SwapAxes(StateVectorTests.Vec3Of(vector["offset"]))));
                Assert.Near(0, (turned - StateVectorTests.Vec3Of(vector["turned"])).Length, 1e-9);
            }
        }

        [Test]
        public static void FuzzUpdates()
        {
            Json file = Json.Vectors("fields.json");
            Layout layout = LayoutOf(file["layout"].AsBytes);
            var state = new Value[layout.Width];
            Fuzzer.Run(file["updates"].Items.Select(vector => vector["data"].AsBytes), data => ApplyAndEncodeAgain(layout, state, data));
        }

        [Test]
        public static void FuzzLayouts()
        {
            Json file = Json.Vectors("fields.json");
            byte[] update = file["updates"][1]["data"].AsBytes;
            IEnumerable<Json> layouts = Json.Vectors("frames.json")["turns"].Items.Select(turn => turn["layout"]).Append(file["layout"]);
            Fuzzer.Run(layouts.Select(layout => layout.AsBytes), data =>
            {
                Layout layout = LayoutOf(data);
                ApplyAndEncodeAgain(layout, new Value[layout.Width], update);
            });
        }

        private static Layout LayoutOf(byte[] data) => Layout.Read(new MsgpackReader(data));

        private static FieldDecoder NewDecoder() => new FieldDecoder(new MemoryMeter(MemoryMeter.Limit, "the values"));

        // Whatever state an update gives can be written as an enter, which then gives the same state.
        private static void ApplyAndEncodeAgain(Layout layout, Value[] state, byte[] data)
        {
            var update = new FieldUpdate(layout.Fields, layout.Width);
            var reader = new BitReader(data);
            long weight = 0;
            NewDecoder().Read(ref reader, update);
            update.ApplyTo(state, ref weight);

            var rounded = (Value[])state.Clone();
            Array.ForEach(layout.Fields, field => Rounding.Round(field, rounded));
            var writer = new BitWriter();
            FieldEncoder.WriteEnter(writer, layout.Fields, rounded);
            reader = new BitReader(writer.Written);
            try
            {
                NewDecoder().Read(ref reader, update);
            }
            catch (ProtocolException e)
            {
                throw new AssertionException("the client's own enter is refused", e);
            }
            Assert.True(layout.Fields.All(field => Value.Same(field, rounded, update.Values)), "the enter gives the same state");
        }

        private static Value[] RoundedInput(Layout layout, Json input)
        {
            var state = new Value[layout.Width];
            foreach (Field field in layout.Fields)
            {
                Json given = field.Name == "value" ? input : field.Name.Split('.').Aggregate(input, (outer, name) => outer[name]);
                Value[] values = field.Type.Kind switch
                {
                    FieldKind.Bool => new[] { new Value(given.AsBool ? 1 : 0) },
                    FieldKind.Int => new[] { new Value(given.AsLong) },
                    FieldKind.Quat => given.Items.Select(x => Value.Of(x.AsDouble)).ToArray(),
                    FieldKind.String => new[] { Value.Of(new Text(given.Text)) },
                    FieldKind.List => new[] { Value.Of(given.Items.Select(x => new Value(x.AsLong)).ToArray()) },
                    _ => new[] { Value.Of(given.AsDouble) },
                };
                values.CopyTo(state, field.Offset);
                Rounding.Round(field, state);
            }
            return state;
        }

        // Returns a value as docs/vectors/README.md says that its JSON has it.
        private static object? Describe(FieldType type, Value[] values, int at)
        {
            if (type.Kind == FieldKind.Struct)
            {
                return type.Members.ToDictionary(member => member.Name, member => Describe(member.Type, values, at + member.Offset));
            }
            Value value = values[at];
            IEnumerable<int> starts = type.IsContainer ? Enumerable.Range(0, value.Items.Length / type.Stride).Select(i => i * type.Stride) : Array.Empty<int>();
            return type.Kind switch
            {
                FieldKind.Bool => value.Integer != 0,
                FieldKind.Int or FieldKind.Int64 or FieldKind.Ref => value.Integer,
                FieldKind.UInt64 => (ulong)value.Integer,
                FieldKind.Quat => Enumerable.Range(at, 4).Select(i => values[i].Number).ToList(),
                FieldKind.String => value.Text.ToString(),
                FieldKind.Bytes or FieldKind.Binary => Bytes.ToHex(value.Text.Bytes).PadRight(type.Padded ? 2 * type.MaxLength : 0, '0'),
                FieldKind.Msgpack => value.Reference == null ? null : new MsgpackReader(value.Text.Bytes).Any(),
                FieldKind.Optional => value.Reference == null ? null : Describe(type.Element!, value.Items, 0),
                FieldKind.List => starts.Select(i => Describe(type.Element!, value.Items, i)).ToList(),
                FieldKind.Map => starts.ToDictionary(
                    i => Describe(type.Key!, value.Items, i) as string ?? JsonWriter.Text(Describe(type.Key!, value.Items, i)),
                    i => Describe(type.Element!, value.Items, i + type.Key!.Width)),
                _ => value.Number,
            };
        }
    }

    /// <summary>Writes JSON in one form, with sorted keys, so that two values can be compared as text.</summary>
    internal static class Canonical
    {
        public static string Of(object? value) => Of(Json.Parse(JsonWriter.Text(value)));

        public static string Of(Json value) => value.Kind switch
        {
            JsonKind.Array => "[" + string.Join(",", value.Items.Select(Of)) + "]",
            JsonKind.Object => "{" + string.Join(",", value.Members.OrderBy(member => member.Key, StringComparer.Ordinal).Select(member => member.Key + ":" + Of(member.Value))) + "}",

            // The vectors have a large integer as a string.
            JsonKind.Number when value.Text.All(c => c == '-' || char.IsDigit(c)) && Math.Abs(value.AsDouble) >= 1L << 53 => JsonWriter.Text(value.Text),
            JsonKind.Number => value.AsDouble.ToString("G17", CultureInfo.InvariantCulture),
            JsonKind.String => JsonWriter.Text(value.Text),
            _ => value.IsNull ? "null" : value.Text,
        };
    }
}
