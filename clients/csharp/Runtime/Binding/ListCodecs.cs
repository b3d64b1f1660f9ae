using System;
using System.Collections.Generic;
using System.Globalization;
using Reckon.Wire;

namespace Reckon.Binding
{
    internal sealed class ListCodec<T> : Codec<List<T>>
    {
        private readonly Codec<T> element;

        public ListCodec(Codec<T> element)
            : base($"List<{element.Name}>")
        {
            this.element = element;
        }

        // A pointer to a pointer has no other type in C#, so a list also holds an optional value.
        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan)
        {
            plan.Element = plan.Type!.Kind is FieldKind.List or FieldKind.Optional ? matcher.MatchElement(name, element, plan.Type.Element!) : null;
            return plan.Element != null;
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            plan.Element = plan.Shape.Kind is "list" or "any" ? matcher.Part(element, matcher.PartOf(plan.Shape, plan.Shape.Element)) : null;
            return plan.Element != null;
        }

        internal override void Load(Fields fields, Plan plan, Slots slots, ref List<T> value)
        {
            Value[] items = slots[plan].Items;
            int stride = plan.Type!.Stride, count = items.Length / stride;
            value ??= new List<T>(count);
            if (value.Count > count)
            {
                value.RemoveRange(count, value.Count - count);
            }
            for (int i = 0; i < count; i++)
            {
                if (i == value.Count)
                {
                    value.Add(default!);
                }
                T item = value[i];
                element.Load(fields, plan.Element!, new Slots(items, i * stride), ref item);
                value[i] = item;
            }
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref List<T> value)
        {
            int stride = plan.Type!.Stride, count = value?.Count ?? 0;
            Value[] items = ValueBuffers.Rent(count * stride), old = slots[plan].Items;
            System.Array.Copy(old, items, Math.Min(old.Length, count * stride)); // for the members that the game lacks
            for (int i = 0; i < count; i++)
            {
                T item = value![i];
                element.Store(fields, plan.Element!, new Slots(items, i * stride), ref item);
            }
            ValueBuffers.Keep(ref slots[plan], items, count * stride);
        }

        internal override void Read(Fields fields, Plan plan, ref List<T> value)
        {
            value = new List<T>();
            for (int count = fields.Reader.ArrayHeader(); count > 0; count--)
            {
                fields.Reader.Charge(Value.Size);
                T item = default!;
                element.Read(fields, plan.Element!, ref item);
                value.Add(item);
            }
        }

        internal override void Write(Fields fields, Plan plan, ref List<T> value)
        {
            int count = value?.Count ?? 0;
            if (plan.Shape.Length != 0 && count != plan.Shape.Length)
            {
                throw new ArgumentException($"The server expects {plan.Shape.Length} elements, and not {count}.");
            }
            fields.Writer.BeginArray(count);
            for (int i = 0; i < count; i++)
            {
                T item = value![i];
                element.Write(fields, plan.Element!, ref item);
            }
            fields.Writer.End();
        }
    }

    internal sealed class ArrayCodec<T> : Codec<T[]>
    {
        private readonly Codec<T> element;
        private readonly int length;

        public ArrayCodec(Codec<T> element, int length)
            : base($"{element.Name}[{length}]")
        {
            this.element = element;
            this.length = length >= 0 ? length : throw new ArgumentOutOfRangeException(nameof(length), length, "A length is not negative.");
            Comparer = new ArrayComparer<T>(element.Comparer);
        }

        public override IEqualityComparer<T[]> Comparer { get; }

        internal override bool IsFlattened => true;

        internal override bool AlwaysContains(Codec part, HashSet<Codec> seen) => length > 0 && (element == part || element.AlwaysContains(part, seen));

        internal override Plan? Match(FieldMatcher matcher, string name)
        {
            if (!matcher.HasParts(name, this))
            {
                return null;
            }
            var plan = new Plan { Members = new Plan?[length] };
            for (int i = 0; i < length; i++)
            {
                plan.Members[i] = element.Match(matcher, FieldMatcher.Join(name, i.ToString(CultureInfo.InvariantCulture)));
            }
            return plan;
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            bool fits = plan.Shape.IsAny || (plan.Shape.Kind == "list" && plan.Shape.Length == length);
            plan.Element = fits ? matcher.Part(element, matcher.PartOf(plan.Shape, plan.Shape.Element)) : null;
            return fits;
        }

        internal override void Load(Fields fields, Plan plan, Slots slots, ref T[] value)
        {
            System.Array.Resize(ref value, length);
            for (int i = 0; i < length; i++)
            {
                if (plan.Members[i] is Plan member && slots.Includes(member))
                {
                    element.Load(fields, member, slots, ref value[i]);
                }
            }
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref T[] value)
        {
            for (int i = 0; i < length; i++)
            {
                if (plan.Members[i] is Plan member && slots.Includes(member))
                {
                    T item = i < value?.Length ? value[i] : default!;
                    element.Store(fields, member, slots, ref item);
                }
            }
        }

        internal override void Read(Fields fields, Plan plan, ref T[] value)
        {
            MsgpackReader reader = fields.Reader;
            int count = reader.ArrayHeader(), start = reader.Position;
            if (count != 0 && count != length)
            {
                throw new ProtocolException($"an array has {count} elements, and not {length}");
            }
            reader.Charge(Value.Size * (2L + length));
            value = new T[length];
            reader.Position = count == 0 ? MsgpackReader.Absent : start;
            for (int i = 0; i < length; i++)
            {
                element.Read(fields, plan.Element!, ref value[i]);
            }
            reader.Position = count == 0 ? start : reader.Position;
        }

        internal override void Write(Fields fields, Plan plan, ref T[] value)
        {
            if (value == null)
            {
                fields.Writer.Nil();
                return;
            }
            if (value.Length != length)
            {
                throw new ArgumentException($"The server expects {length} elements, and not {value.Length}.");
            }
            fields.Writer.BeginArray(length);
            for (int i = 0; i < length; i++)
            {
                element.Write(fields, plan.Element!, ref value[i]);
            }
            fields.Writer.End();
        }
    }

    internal sealed class ArrayComparer<T> : IEqualityComparer<T[]>
    {
        private readonly IEqualityComparer<T> element;

        public ArrayComparer(IEqualityComparer<T> element) => this.element = element;

        public bool Equals(T[]? x, T[]? y)
        {
            int length = x?.Length ?? 0;
            bool same = length == (y?.Length ?? 0);
            for (int i = 0; same && i < length; i++)
            {
                same = element.Equals(x![i], y![i]);
            }
            return same;
        }

        public int GetHashCode(T[]? obj)
        {
            int hash = 0;
            for (int i = 0; i < obj?.Length; i++)
            {
                hash = HashCode.Combine(hash, obj[i] is null ? 0 : element.GetHashCode(obj[i]!));
            }
            return hash;
        }
    }

    /// <summary>What the codecs of the two sorts of optional value share.</summary>
    internal abstract class PointerCodec<TPointer, T> : Codec<TPointer>
    {
        private readonly Codec<T> element;

        protected PointerCodec(Codec<T> element)
            : base(element.Name + "?")
        {
            this.element = element;
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan)
        {
            plan.Element = plan.Type!.Kind == FieldKind.Optional ? matcher.MatchElement(name, element, plan.Type.Element!) : null;
            return plan.Element != null;
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            plan.Element = matcher.Part(element, plan.Shape);
            return true;
        }

        internal override void Load(Fields fields, Plan plan, Slots slots, ref TPointer value)
        {
            Value[] items = slots[plan].Items;
            TryGet(value, out T item);
            if (items.Length > 0)
            {
                element.Load(fields, plan.Element!, new Slots(items), ref item);
            }
            value = items.Length > 0 ? PointTo(item) : default!;
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref TPointer value)
        {
            if (!TryGet(value, out T item))
            {
                slots[plan] = default;
                return;
            }
            Value[] items = ValueBuffers.Rent(plan.Type!.Stride);
            slots[plan].Items.CopyTo(items, 0);
            element.Store(fields, plan.Element!, new Slots(items), ref item);
            ValueBuffers.Keep(ref slots[plan], items, plan.Type.Stride);
        }

        internal override void Read(Fields fields, Plan plan, ref TPointer value)
        {
            value = default!;
            if (!fields.Reader.TakeNil())
            {
                T item = default!;
                element.Read(fields, plan.Element!, ref item);
                value = PointTo(item);
            }
        }

        internal override void Write(Fields fields, Plan plan, ref TPointer value)
        {
            if (TryGet(value, out T item))
            {
                element.Write(fields, plan.Element!, ref item);
            }
            else
            {
                fields.Writer.Nil();
            }
        }

        protected abstract bool TryGet(TPointer pointer, out T item);

        protected abstract TPointer PointTo(T item);
    }

    internal sealed class NullableCodec<T> : PointerCodec<T?, T>
        where T : struct
    {
        public NullableCodec(Codec<T> element)
            : base(element)
        {
        }

        protected override bool TryGet(T? pointer, out T item)
        {
            item = pointer.GetValueOrDefault();
            return pointer.HasValue;
        }

        protected override T? PointTo(T item) => item;
    }

    internal sealed class OptionalCodec<T> : PointerCodec<T?, T>
        where T : class
    {
        public OptionalCodec(Codec<T> element)
            : base(element)
        {
        }

        protected override bool TryGet(T? pointer, out T item)
        {
            item = pointer!;
            return pointer != null;
        }

        protected override T? PointTo(T item) => item;
    }
}
