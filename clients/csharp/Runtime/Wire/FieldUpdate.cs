using System;
using System.Collections.Generic;

namespace Reckon.Wire
{
    internal enum UpdateKind
    {
        /// <summary>Fields that the update does not name stay as they are.</summary>
        Delta,

        /// <summary>They become zero.</summary>
        Enter,

        /// <summary>The restricted ones become zero.</summary>
        Refresh,
    }

    /// <summary>A decoded update to the fields of a layout. It can be filled again and again.</summary>
    internal sealed class FieldUpdate
    {
        public FieldUpdate(Field[] fields, int width)
        {
            Fields = fields;
            Mask = new bool[fields.Length];
            Values = new Value[width];
        }

        public Field[] Fields { get; }

        public UpdateKind Kind { get; set; }

        public bool[] Mask { get; }

        /// <summary>The values of the fields in the mask, as in a state. That of a list or a map may be a <see cref="Patch"/>.</summary>
        public Value[] Values { get; }

        /// <summary>An estimate of the memory that those values refer to.</summary>
        public long Weight { get; set; }

        /// <summary>Whether the update gives a field a value, which is zero if the mask lacks it.</summary>
        public bool Sets(int index) => Mask[index] || Kind == UpdateKind.Enter || (Kind == UpdateKind.Refresh && Fields[index].IsRestricted);

        /// <summary>
        /// Applies the update, and returns whether that changed the state. It adds to weight how much more memory
        /// the state refers to.
        /// </summary>
        public bool ApplyTo(Value[] state, ref long weight)
        {
            bool changed = false;
            for (int i = 0; i < Fields.Length; i++)
            {
                if (!Sets(i))
                {
                    continue;
                }
                Field field = Fields[i];
                if (Values[field.Offset].Reference is Patch patch)
                {
                    Values[field.Offset] = Value.Of(patch.ApplyTo(field.Type, state[field.Offset].Items));
                }
                if (!Value.Same(field, Values, state))
                {
                    weight += Value.Weigh(field.Type, Values, field.Offset) - Value.Weigh(field.Type, state, field.Offset);
                    Value.Copy(field, Values, state);
                    changed = true;
                }
            }
            return changed;
        }

        public void Clear()
        {
            Array.Clear(Mask, 0, Mask.Length);
            Array.Clear(Values, 0, Values.Length);
            (Kind, Weight) = (UpdateKind.Delta, 0);
        }
    }

    /// <summary>Changes to some elements of a list or a map.</summary>
    internal sealed class Patch
    {
        /// <summary>The elements to set, and for a map their keys.</summary>
        public Value[] Items { get; set; } = Array.Empty<Value>();

        /// <summary>For a list, where those elements go.</summary>
        public int[] Indexes { get; set; } = Array.Empty<int>();

        /// <summary>For a list, its greatest length afterwards.</summary>
        public int Length { get; set; }

        /// <summary>For a map, the keys to remove first.</summary>
        public List<Value[]> Removed { get; } = new List<Value[]>();

        public Value[] ApplyTo(FieldType type, Value[] old) => type.Kind == FieldKind.List ? ApplyToList(type.Stride, old) : ApplyToMap(type, old);

        private Value[] ApplyToList(int stride, Value[] old)
        {
            int kept = Math.Min(old.Length / stride, Length), length = kept;
            foreach (int index in Indexes)
            {
                length += index == length ? 1 : 0;
            }
            var items = new Value[length * stride];
            Array.Copy(old, items, kept * stride);
            for (int i = 0; i < Indexes.Length && Indexes[i] < length; i++)
            {
                Array.Copy(Items, i * stride, items, Indexes[i] * stride, stride);
            }
            return items;
        }

        private Value[] ApplyToMap(FieldType type, Value[] old)
        {
            FieldType key = type.Key!;
            int stride = type.Stride, count = old.Length / stride;
            var isRemoved = new bool[count];
            foreach (Value[] removed in Removed)
            {
                int index = Rounding.Find(type, old, removed, 0);
                if (index >= 0 && !isRemoved[index])
                {
                    isRemoved[index] = true;
                    count--;
                }
            }

            // Both are in order of key, so they are merged.
            var items = new Value[(count * stride) + Items.Length];
            int length = 0;
            for (int from = 0, next = 0; from < old.Length || next < Items.Length;)
            {
                if (from < old.Length && isRemoved[from / stride])
                {
                    from += stride;
                    continue;
                }
                int order = from == old.Length ? 1 : next == Items.Length ? -1 : Rounding.Compare(key, old, from, Items, next);
                if (order <= 0 || count < type.MaxLength)
                {
                    Array.Copy(order < 0 ? old : Items, order < 0 ? from : next, items, length, stride);
                    length += stride;
                    count += order > 0 ? 1 : 0;
                }
                from += order <= 0 ? stride : 0;
                next += order >= 0 ? stride : 0;
            }
            Array.Resize(ref items, length);
            return items;
        }
    }
}
