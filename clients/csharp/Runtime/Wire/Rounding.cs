using System;

namespace Reckon.Wire
{
    /// <summary>Gives the game's values as the other end would decode them: rounded, clamped and cut.</summary>
    internal static class Rounding
    {
        /// <summary>
        /// Rounds a field in place. It returns false if the value did not fit, and had to be replaced. A container
        /// that comes out as it is in the likely state is shared with that, and so costs no memory.
        /// </summary>
        public static bool Round(Field field, Value[] state, Value[]? likely = null) => Round(field.Type, state, field.Offset, likely);

        /// <summary>Whether a field of one state rounds to that of another. The scratch state is overwritten.</summary>
        public static bool RoundsTo(Field field, Value[] exact, Value[] rounded, Value[] scratch)
        {
            Value.Copy(field, exact, scratch);
            Round(field, scratch, rounded);
            return Value.Same(field, scratch, rounded);
        }

        /// <summary>Compares two keys of a map, in the order in which they are sent.</summary>
        public static int Compare(FieldType type, Value[] a, int atA, Value[] b, int atB)
        {
            int order = 0;
            if (type.IsText)
            {
                order = a[atA].Text.Bytes.AsSpan().SequenceCompareTo(b[atB].Text.Bytes);
            }
            else if (type.Kind == FieldKind.Struct)
            {
                for (int i = 0; order == 0 && i < type.Members.Length; i++)
                {
                    order = Compare(type.Members[i].Type, a, atA + type.Members[i].Offset, b, atB + type.Members[i].Offset);
                }
            }
            else
            {
                order = SortKey(type, a, atA).CompareTo(SortKey(type, b, atB));
            }
            return order;
        }

        /// <summary>Returns the index of the entry of a map that has a key, or -1.</summary>
        public static int Find(FieldType type, Value[] items, Value[] key, int keyAt)
        {
            for (int low = 0, high = items.Length / type.Stride; low < high;)
            {
                int middle = (low + high) / 2, order = Compare(type.Key!, items, middle * type.Stride, key, keyAt);
                if (order == 0)
                {
                    return middle;
                }
                (low, high) = order < 0 ? (middle + 1, high) : (low, middle);
            }
            return -1;
        }

        /// <summary>Returns bytes without the zeros at their end, which is how padded ones are held.</summary>
        public static ReadOnlySpan<byte> TrimPadding(ReadOnlySpan<byte> bytes)
        {
            int length = bytes.Length;
            while (length > 0 && bytes[length - 1] == 0)
            {
                length--;
            }
            return bytes.Slice(0, length);
        }

        /// <summary>Returns the length of the longest beginning of some UTF-8 that fits, and ends between characters.</summary>
        public static int CutText(byte[] text, int maxLength)
        {
            int length = Math.Min(text.Length, maxLength);
            while (length > 0 && length < text.Length && (text[length] & 0xc0) == 0x80)
            {
                length--;
            }
            return length;
        }

        private static ulong SortKey(FieldType type, Value[] values, int at) => type.Kind switch
        {
            FieldKind.Fixed => (ulong)Numbers.ToFixed(type, values[at].Number),
            FieldKind.Angle => (ulong)Numbers.ToAngle(type.Bits, values[at].Number),
            FieldKind.Quat => Numbers.ToQuat(type.Bits, Value.QuatAt(values, at)),
            FieldKind.Int => (ulong)Math.Clamp(values[at].Integer, type.Low, type.High),
            FieldKind.Float32 => (uint)BitConverter.SingleToInt32Bits((float)values[at].Number),
            _ => (ulong)values[at].Integer,
        };

        private static bool Round(FieldType type, Value[] values, int at, Value[]? likely)
        {
            if (type.Kind == FieldKind.Struct)
            {
                bool fits = true;
                foreach (Field member in type.Members)
                {
                    fits &= Round(member.Type, values, at + member.Offset, likely);
                }
                return fits;
            }
            Value given = values[at];
            double x = given.Number;
            switch (type.Kind)
            {
                case FieldKind.Int:
                    values[at] = new Value(Math.Clamp(given.Integer, type.Low, type.High));
                    return values[at].Integer == given.Integer;
                case FieldKind.Ref:
                    values[at] = (ulong)given.Integer <= BitReader.MaxNumber ? given : default;
                    return values[at].Integer == given.Integer;
                case FieldKind.Float32:
                    values[at] = Value.Of((float)Math.Clamp(double.IsNaN(x) ? 0 : x, float.MinValue, float.MaxValue));
                    return Math.Abs(x) <= float.MaxValue;
                case FieldKind.Float64:
                    values[at] = Value.Of(Math.Clamp(double.IsNaN(x) ? 0 : x, double.MinValue, double.MaxValue));
                    return double.IsFinite(x);
                case FieldKind.Fixed:
                    values[at] = Value.Of(Numbers.FromFixed(type, Numbers.ToFixed(type, x)));
                    return Math.Abs(values[at].Number - x) <= type.Multiplier / type.Divisor;
                case FieldKind.Angle:
                    values[at] = Value.Of(Numbers.FromAngle(type.Bits, Numbers.ToAngle(type.Bits, x)));
                    return double.IsFinite(x);
                case FieldKind.Quat:
                    Quat q = Value.QuatAt(values, at);
                    _ = Numbers.TryFromQuat(type.Bits, Numbers.ToQuat(type.Bits, q), out Quat rounded);
                    Value.SetQuat(values, at, rounded);
                    return double.IsFinite(Quat.Dot(q, q));
                default:
                    return type.IsText ? RoundText(type, ref values[at]) : !type.IsContainer || RoundItems(type, ref values[at], at < likely?.Length ? likely[at] : default);
            }
        }

        private static bool RoundText(FieldType type, ref Value value)
        {
            byte[] bytes = value.Text.Bytes;
            if (bytes.Length <= type.MaxLength)
            {
                return true;
            }
            int length = type.Kind == FieldKind.String ? CutText(bytes, type.MaxLength) : type.Kind == FieldKind.Bytes ? type.MaxLength : 0;
            ReadOnlySpan<byte> kept = bytes.AsSpan(0, length);
            value = Value.Of(new Text((type.Padded ? TrimPadding(kept) : kept).ToArray()));
            return false;
        }

        private static bool RoundItems(FieldType type, ref Value value, Value likely)
        {
            Value[] given = value.Items, items = ValueBuffers.Rent(given.Length);
            int stride = type.Stride, length = 0;
            bool fits = given.Length / stride <= type.MaxLength;
            for (int at = 0; at < given.Length && length / stride < type.MaxLength; at += stride)
            {
                Array.Copy(given, at, items, length, stride);
                if (type.Key != null && (!Round(type.Key, items, length, null) || (length > 0 && Compare(type.Key, items, length - stride, items, length) >= 0)))
                {
                    fits = false; // The key does not fit, or rounds to the one before it.
                    continue;
                }
                fits &= Round(type.Element!, items, length + (type.Key?.Width ?? 0), likely.Items);
                length += stride;
            }
            value = ValueBuffers.Holds(value, items, length) ? value : likely;
            ValueBuffers.Keep(ref value, items, length);
            return fits;
        }
    }
}
