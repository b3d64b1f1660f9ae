using System;
using System.Text;

namespace Reckon.Wire
{
    /// <summary>
    /// One value of any <see cref="FieldKind"/>, which its holder knows. The default is every kind's zero. A number
    /// is in <see cref="Integer"/> or <see cref="Number"/>. A quaternion takes four values, and a struct those of its
    /// members. A container's <see cref="Items"/> are those of its elements, one after another, each after its key.
    /// Nothing that a value refers to ever changes, so states share it.
    /// </summary>
    internal readonly struct Value
    {
        public const int Size = 16;

        public Value(long integer)
        {
            Integer = integer;
            Reference = null;
        }

        public Value(object? reference)
        {
            Integer = 0;
            Reference = reference;
        }

        public long Integer { get; }

        public object? Reference { get; }

        public double Number => BitConverter.Int64BitsToDouble(Integer);

        public Value[] Items => (Value[]?)Reference ?? Array.Empty<Value>();

        public Text Text => (Text?)Reference ?? Text.Empty;

        public static Value Of(double number) => new Value(BitConverter.DoubleToInt64Bits(number));

        public static Value Of(Value[] items) => items.Length == 0 ? default : new Value(items);

        public static Value Of(Text text) => text.Bytes.Length == 0 ? default : new Value(text);

        public static Quat QuatAt(Value[] values, int at) =>
            new Quat(values[at].Number, values[at + 1].Number, values[at + 2].Number, values[at + 3].Number);

        public static void SetQuat(Value[] values, int at, Quat q) =>
            (values[at], values[at + 1], values[at + 2], values[at + 3]) = (Of(q.X), Of(q.Y), Of(q.Z), Of(q.W));

        public static bool Same(Value[] a, int atA, Value[] b, int atB, int count)
        {
            for (int i = 0; i < count; i++)
            {
                if (!a[atA + i].Same(b[atB + i]))
                {
                    return false;
                }
            }
            return true;
        }

        /// <summary>Whether two states agree in a field.</summary>
        public static bool Same(Field field, Value[] a, Value[] b) => Same(a, field.Offset, b, field.Offset, field.Type.Width);

        public static void Copy(Field field, Value[] from, Value[] to)
        {
            for (int i = field.Offset; i < field.Offset + field.Type.Width; i++)
            {
                to[i] = from[i];
            }
        }

        public static bool IsZero(Field field, Value[] state)
        {
            for (int i = 0; i < field.Type.Width; i++)
            {
                if (!state[field.Offset + i].Same(default))
                {
                    return false;
                }
            }
            return true;
        }

        /// <summary>Estimates the memory that a value refers to, with the game's own copy of any text.</summary>
        public static long Weigh(FieldType type, Value[] values, int at)
        {
            long weight = 0;
            if (type.IsText)
            {
                weight = Text.Weigh(type, values[at].Text.Bytes.Length);
            }
            else if (type.Kind == FieldKind.Struct)
            {
                foreach (Field member in type.Members)
                {
                    weight += Weigh(member.Type, values, at + member.Offset);
                }
            }
            else if (type.IsContainer && values[at].Reference is Value[] items)
            {
                weight = (long)Size * (items.Length + 2);
                for (int i = 0; i < items.Length; i += type.Stride)
                {
                    weight += (type.Key == null ? 0 : Weigh(type.Key, items, i)) + Weigh(type.Element!, items, i + (type.Key?.Width ?? 0));
                }
            }
            return weight;
        }

        public bool Same(Value other) => Integer == other.Integer && (Reference == other.Reference || (Reference, other.Reference) switch
        {
            (Text a, Text b) => a.Bytes.AsSpan().SequenceEqual(b.Bytes),
            (Value[] a, Value[] b) => a.Length == b.Length && Same(a, 0, b, 0, a.Length),
            _ => false,
        });
    }

    /// <summary>The bytes of a string or of any other text. They are decoded as UTF-8 once at most.</summary>
    internal sealed class Text
    {
        public static readonly Text Empty = new Text(Array.Empty<byte>());

        private string? decoded;

        public Text(byte[] bytes) => Bytes = bytes;

        public Text(string text) => (Bytes, decoded) = (Encoding.UTF8.GetBytes(text), text);

        public byte[] Bytes { get; }

        public static long Weigh(FieldType type, int length) =>
            type.Padded ? 64 + length + type.MaxLength : length == 0 ? 0 : 64 + ((type.Kind == FieldKind.Msgpack ? 48L : 3L) * length);

        public override string ToString() => decoded ??= Encoding.UTF8.GetString(Bytes);
    }
}
