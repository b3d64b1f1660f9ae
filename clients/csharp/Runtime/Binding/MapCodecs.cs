using System.Buffers;
using System.Collections.Generic;
using Reckon.Wire;

namespace Reckon.Binding
{
    internal sealed class MapCodec<TKey, TValue> : Codec<Dictionary<TKey, TValue>>
        where TKey : notnull
    {
        private static readonly ArrayPool<KeyValuePair<TKey, TValue>> Pool = ArrayPool<KeyValuePair<TKey, TValue>>.Create(1 << 16, 4);

        private readonly Codec<TKey> keys;
        private readonly Codec<TValue> elements;

        public MapCodec(Codec<TKey> keys, Codec<TValue> elements)
            : base($"Dictionary<{keys.Name}, {elements.Name}>")
        {
            (this.keys, this.elements) = (keys, elements);
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan)
        {
            if (plan.Type!.Kind != FieldKind.Map)
            {
                return false;
            }
            plan.Key = matcher.MatchElement(name, keys, plan.Type.Key!);
            plan.Element = matcher.MatchElement(name, elements, plan.Type.Element!);
            return true;
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            if (plan.Shape.Kind is not ("map" or "any"))
            {
                return false;
            }
            plan.Key = matcher.Part(keys, matcher.PartOf(plan.Shape, plan.Shape.Key));
            plan.Element = matcher.Part(elements, matcher.PartOf(plan.Shape, plan.Shape.Element));
            return true;
        }

        internal override void Load(Fields fields, Plan plan, Slots slots, ref Dictionary<TKey, TValue> value)
        {
            if (value == null || value.Comparer != keys.Comparer)
            {
                value = new Dictionary<TKey, TValue>(keys.Comparer);
            }

            // The elements of the keys that stay are filled in place.
            Value[] items = slots[plan].Items;
            int stride = plan.Type!.Stride, count = items.Length / stride;
            KeyValuePair<TKey, TValue>[] entries = Pool.Rent(count);
            for (int i = 0; i < count; i++)
            {
                TKey key = default!;
                keys.Load(fields, plan.Key!, new Slots(items, i * stride), ref key);
                value.TryGetValue(MapEntries.NotNull(key), out TValue? element);
                elements.Load(fields, plan.Element!, new Slots(items, (i * stride) + plan.Type.Key!.Width), ref element!);
                entries[i] = new KeyValuePair<TKey, TValue>(key, element);
            }
            value.Clear();
            for (int i = 0; i < count; i++)
            {
                value[entries[i].Key] = entries[i].Value;
            }
            Pool.Return(entries, clearArray: true);
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref Dictionary<TKey, TValue> value)
        {
            if (value == null)
            {
                slots[plan] = default;
                return;
            }
            FieldType type = plan.Type!;
            Value[] items = ValueBuffers.Rent(value.Count * type.Stride), old = slots[plan].Items;
            int at = 0;
            foreach (KeyValuePair<TKey, TValue> entry in value)
            {
                (TKey key, TValue element) = (entry.Key, entry.Value);
                keys.Store(fields, plan.Key!, new Slots(items, at), ref key);
                int index = Rounding.Find(type, old, items, at);
                if (index >= 0)
                {
                    System.Array.Copy(old, index * type.Stride, items, at, type.Stride); // for what has not changed, or the game lacks
                }
                elements.Store(fields, plan.Element!, new Slots(items, at + type.Key!.Width), ref element);
                at += type.Stride;
            }
            MapEntries.Sort(type, items, value.Count);
            ValueBuffers.Keep(ref slots[plan], items, at);
        }

        internal override void Read(Fields fields, Plan plan, ref Dictionary<TKey, TValue> value)
        {
            fields.Reader.Charge(96);
            value = new Dictionary<TKey, TValue>(keys.Comparer);
            for (int count = fields.Reader.MapHeader(); count > 0; count--)
            {
                fields.Reader.Charge(64);
                TKey key = default!;
                TValue element = default!;
                keys.Read(fields, plan.Key!, ref key);
                elements.Read(fields, plan.Element!, ref element);
                value[MapEntries.NotNull(key)] = element;
            }
        }

        internal override void Write(Fields fields, Plan plan, ref Dictionary<TKey, TValue> value)
        {
            if (value == null)
            {
                fields.Writer.Nil();
                return;
            }
            fields.Writer.BeginMap(value.Count);
            foreach (KeyValuePair<TKey, TValue> entry in value)
            {
                (TKey key, TValue element) = (entry.Key, entry.Value);
                keys.Write(fields, plan.Key!, ref key);
                elements.Write(fields, plan.Element!, ref element);
            }
            fields.Writer.End();
        }
    }

    internal sealed class SetCodec<T> : Codec<HashSet<T>>
    {
        private readonly Codec<T> keys;

        public SetCodec(Codec<T> keys)
            : base($"HashSet<{keys.Name}>")
        {
            this.keys = keys;
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan)
        {
            plan.Key = plan.Type!.Kind == FieldKind.Map && plan.Type.Element!.Width == 0 ? matcher.MatchElement(name, keys, plan.Type.Key!) : null;
            return plan.Key != null;
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan)
        {
            Shape shape = plan.Shape, element = matcher.PartOf(shape, shape.Element);
            bool fits = shape.IsAny || (shape.Kind == "map" && element.Kind == "struct" && element.Fields.Count == 0);
            plan.Key = fits ? matcher.Part(keys, matcher.PartOf(shape, shape.Key)) : null;
            return fits;
        }

        internal override void Load(Fields fields, Plan plan, Slots slots, ref HashSet<T> value)
        {
            if (value == null || value.Comparer != keys.Comparer)
            {
                value = new HashSet<T>(keys.Comparer);
            }
            value.Clear();
            Value[] items = slots[plan].Items;
            for (int at = 0; at < items.Length; at += plan.Type!.Stride)
            {
                T key = default!;
                keys.Load(fields, plan.Key!, new Slots(items, at), ref key);
                value.Add(key);
            }
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref HashSet<T> value)
        {
            if (value == null)
            {
                slots[plan] = default;
                return;
            }
            Value[] items = ValueBuffers.Rent(value.Count * plan.Type!.Stride);
            int at = 0;
            foreach (T entry in value)
            {
                T key = entry;
                keys.Store(fields, plan.Key!, new Slots(items, at), ref key);
                at += plan.Type.Stride;
            }
            MapEntries.Sort(plan.Type, items, value.Count);
            ValueBuffers.Keep(ref slots[plan], items, at);
        }

        internal override void Read(Fields fields, Plan plan, ref HashSet<T> value)
        {
            fields.Reader.Charge(96);
            value = new HashSet<T>(keys.Comparer);
            for (int count = fields.Reader.MapHeader(); count > 0; count--)
            {
                fields.Reader.Charge(64);
                T key = default!;
                keys.Read(fields, plan.Key!, ref key);
                fields.Reader.Skip();
                value.Add(key);
            }
        }

        internal override void Write(Fields fields, Plan plan, ref HashSet<T> value)
        {
            if (value == null)
            {
                fields.Writer.Nil();
                return;
            }
            fields.Writer.BeginMap(value.Count);
            foreach (T entry in value)
            {
                T key = entry;
                keys.Write(fields, plan.Key!, ref key);
                fields.Writer.BeginMap(0);
                fields.Writer.End();
            }
            fields.Writer.End();
        }
    }

    internal static class MapEntries
    {
        public static T NotNull<T>(T key) => default(T) != null || key != null ? key : throw new ProtocolException("a map's key is nil");

        /// <summary>Sorts entries by key. It is a heapsort, since that needs no memory.</summary>
        public static void Sort(FieldType type, Value[] items, int count)
        {
            for (int root = (count / 2) - 1; root >= 0; root--)
            {
                SiftDown(type, items, root, count);
            }
            for (int end = count - 1; end > 0; end--)
            {
                Swap(items, 0, end, type.Stride);
                SiftDown(type, items, 0, end);
            }
        }

        private static void SiftDown(FieldType type, Value[] items, int root, int end)
        {
            for (int child = (2 * root) + 1; child < end; child = (2 * root) + 1)
            {
                child += child + 1 < end && IsLess(type, items, child, child + 1) ? 1 : 0;
                if (!IsLess(type, items, root, child))
                {
                    return;
                }
                Swap(items, root, child, type.Stride);
                root = child;
            }
        }

        private static bool IsLess(FieldType type, Value[] items, int a, int b) =>
            Rounding.Compare(type.Key!, items, a * type.Stride, items, b * type.Stride) < 0;

        private static void Swap(Value[] items, int a, int b, int stride)
        {
            for (int i = 0; i < stride; i++)
            {
                (items[(a * stride) + i], items[(b * stride) + i]) = (items[(b * stride) + i], items[(a * stride) + i]);
            }
        }
    }
}
