using System;
using System.Collections.Generic;
using System.Text;
using Reckon.Wire;

namespace Reckon.Binding
{
    /// <summary>The codec of a class or struct with a Bind method.</summary>
    internal sealed class StructCodec<T> : Codec<T>
        where T : IFields, new()
    {
        public static readonly StructCodec<T> Instance = new StructCodec<T>();

        private static readonly bool IsClass = default(T) == null;

        private Member[]? members;

        private StructCodec()
            : base(typeof(T).Name)
        {
        }

        internal override bool IsFlattened => true;

        private Member[] Members
        {
            get
            {
                if (members == null)
                {
                    var sample = new T();
                    members = Fields.Describe(ref sample);
                }
                return members;
            }
        }

        internal override Plan? Match(FieldMatcher matcher, string name) => !matcher.HasParts(name, this) ? null : new Plan
        {
            Declared = Members,
            Members = System.Array.ConvertAll(Members, member => member.Codec.Match(matcher, FieldMatcher.Join(name, member.Name))),
        };

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            Shape shape = plan.Shape;
            if (shape.Kind is not ("struct" or "tuple" or "any"))
            {
                return false;
            }
            if (AlwaysContains(this, new HashSet<Codec>()))
            {
                // Reading its zero value would overflow the stack.
                throw matcher.Error($"the game's {Name} contains itself, so add that field with Codec.Optional");
            }
            plan.Declared = Members;
            plan.Members = new Plan?[Members.Length];
            plan.Keys = System.Array.ConvertAll(Members, member => member.Name);
            plan.TupleOrder = new int[shape.Kind == "tuple" ? shape.Fields.Count : 0];
            plan.TupleOrder.AsSpan().Fill(-1);
            for (int i = 0; i < Members.Length; i++)
            {
                string name = Members[i].Name;
                int index = shape.Fields.FindIndex(field => field.Name == name);
                index = index >= 0 ? index : shape.Fields.FindIndex(field => field.Alias == name);
                if (shape.IsAny)
                {
                    plan.Members[i] = matcher.Part(Members[i].Codec, Shape.Any, name);
                }
                else if (index < 0)
                {
                    matcher.WarnOfMissing(name);
                }
                else
                {
                    plan.Members[i] = matcher.Part(Members[i].Codec, matcher.PartOf(shape, shape.Fields[index].Shape), name);
                    plan.Keys[i] = shape.Fields[index].Name;
                    if (shape.Kind == "tuple")
                    {
                        plan.TupleOrder[index] = i;
                    }
                }
            }
            plan.EncodedKeys = System.Array.ConvertAll(plan.Keys, Encoding.UTF8.GetBytes);
            return Members.Length == 0 || shape.Fields.Count == 0 || CountMatched(plan) > 0;
        }

        internal override bool AlwaysContains(Codec part, HashSet<Codec> seen) =>
            seen.Add(this) && System.Array.Exists(Members, member => member.Codec == part || member.Codec.AlwaysContains(part, seen));

        internal override T Zero() => IsClass ? new T() : default!;

        internal override void Load(Fields fields, Plan plan, Slots slots, ref T value)
        {
            Create(ref value);
            fields.Load(plan, slots, ref value);
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref T value)
        {
            Create(ref value);
            fields.Store(plan, slots, ref value);
        }

        internal override void Read(Fields fields, Plan plan, ref T value)
        {
            MsgpackReader reader = fields.Reader;
            List<int> starts = fields.Starts;
            int first = starts.Count;
            reader.Charge(Value.Size * (2L + plan.Members.Length));
            for (int i = 0; i < plan.Members.Length; i++)
            {
                starts.Add(MsgpackReader.Absent);
            }
            bool isTuple = plan.Shape.Kind == "tuple" && reader.NextKind == MsgpackKind.Array;
            for (int i = 0, count = isTuple ? reader.ArrayHeader() : reader.MapHeader(); i < count; i++)
            {
                int member = !isTuple ? IndexOf(plan, reader.Bytes()) : i < plan.TupleOrder.Length ? plan.TupleOrder[i] : -1;
                if (member >= 0)
                {
                    starts[first + member] = reader.Position;
                }
                reader.Skip();
            }
            int end = reader.Position;
            Create(ref value);
            fields.Read(plan, first, ref value);
            reader.Position = end;
            starts.RemoveRange(first, plan.Members.Length);
        }

        internal override void Write(Fields fields, Plan plan, ref T value)
        {
            MsgpackWriter writer = fields.Writer;
            if (IsClass && value == null)
            {
                writer.Nil();
                return;
            }
            if (plan.Shape.Kind != "tuple")
            {
                writer.BeginMap(CountMatched(plan));
                fields.Write(plan, -1, ref value);
                writer.End();
                return;
            }
            writer.BeginArray(plan.TupleOrder.Length);
            foreach (int member in plan.TupleOrder)
            {
                if (member < 0)
                {
                    writer.Nil();
                }
                else
                {
                    fields.Write(plan, member, ref value);
                }
            }
            writer.End();
        }

        private static void Create(ref T value)
        {
            if (IsClass && value == null)
            {
                value = new T();
            }
        }

        private static int CountMatched(Plan plan)
        {
            int count = 0;
            foreach (Plan? member in plan.Members)
            {
                count += member == null ? 0 : 1;
            }
            return count;
        }

        private static int IndexOf(Plan plan, ReadOnlySpan<byte> key)
        {
            for (int i = 0; i < plan.EncodedKeys.Length; i++)
            {
                if (key.SequenceEqual(plan.EncodedKeys[i]))
                {
                    return i;
                }
            }
            return -1;
        }
    }
}
