using System;
using System.Collections.Generic;
using System.Text;

namespace Reckon.Wire
{
    internal enum MsgpackKind
    {
        Nil,
        Bool,
        Signed,
        Unsigned,
        Float,
        String,
        Bytes,
        Array,
        Map,
        Time,
    }

    /// <summary>
    /// Reads msgpack. Nil reads as the zero value of any kind. Data that is malformed, or of another kind than was
    /// asked for, is a <see cref="ProtocolException"/>.
    /// </summary>
    internal sealed class MsgpackReader
    {
        public const int MaxDepth = 32;

        /// <summary>A <see cref="Position"/> at which there is nothing but nil, for a value that was left out.</summary>
        public const int Absent = -1;

        private const long MinSeconds = -62135596800, MaxSeconds = 253402300799; // the range of a DateTimeOffset

        private ReadOnlyMemory<byte> data;
        private long memoryLeft;

        public MsgpackReader(ReadOnlyMemory<byte> data = default) => Reset(data);

        public int Position { get; set; }

        public MsgpackKind NextKind
        {
            get
            {
                int start = Position;
                MsgpackKind kind = Header(out _);
                Position = start;
                return kind;
            }
        }

        public void Reset(ReadOnlyMemory<byte> source)
        {
            (data, Position) = (source, 0);
            memoryLeft = Math.Min((1 << 20) + (128L * source.Length), MemoryMeter.Limit);
        }

        /// <summary>Checks that the data is one value, nested no deeper than a body may be, and goes back to its start.</summary>
        public void Validate()
        {
            Skip();
            if (Position != data.Length)
            {
                throw new ProtocolException("a msgpack value has bytes after its end");
            }
            Position = 0;
        }

        /// <summary>Counts memory that is about to be allocated for the decoded value.</summary>
        public void Charge(long bytes)
        {
            memoryLeft -= bytes;
            if (memoryLeft < 0)
            {
                throw new ProtocolException("a msgpack value would take too much memory");
            }
        }

        public bool TakeNil()
        {
            bool isNil = NextKind == MsgpackKind.Nil;
            Position += isNil && Position != Absent ? 1 : 0;
            return isNil;
        }

        public bool Bool() => Expect(MsgpackKind.Bool) != 0;

        public int ArrayHeader() => (int)Expect(MsgpackKind.Array);

        public int MapHeader() => (int)Expect(MsgpackKind.Map);

        /// <summary>Reads an integer within a range. One above long.MaxValue is returned in two's complement.</summary>
        public long Integer(long min, ulong max)
        {
            MsgpackKind kind = Header(out long value);
            if (kind is not (MsgpackKind.Signed or MsgpackKind.Unsigned or MsgpackKind.Nil))
            {
                throw Unexpected(kind, "an integer");
            }
            bool fits = kind == MsgpackKind.Signed && value < 0 ? value >= min : (ulong)value <= max && (value < 0 || value >= min);
            return fits ? value : throw new ProtocolException($"an integer is not from {min} to {max}");
        }

        /// <summary>Reads an integer from 0 to 2^53 - 1.</summary>
        public long Count() => Integer(0, BitReader.MaxNumber);

        public double Float() => Header(out long value) switch
        {
            MsgpackKind.Float => BitConverter.Int64BitsToDouble(value),
            MsgpackKind.Unsigned => (ulong)value,
            MsgpackKind.Signed or MsgpackKind.Nil => value,
            MsgpackKind other => throw Unexpected(other, "a number"),
        };

        /// <summary>Reads bytes or a string.</summary>
        public ReadOnlySpan<byte> Bytes()
        {
            MsgpackKind kind = Header(out long length);
            return kind is MsgpackKind.String or MsgpackKind.Bytes or MsgpackKind.Nil ? Take(length) : throw Unexpected(kind, "a string or bytes");
        }

        public string String()
        {
            ReadOnlySpan<byte> text = Bytes();
            return text.IsEmpty ? "" : Encoding.UTF8.GetString(text);
        }

        /// <summary>Reads a timestamp. One outside the years 1 to 9999 reads as the nearer of those.</summary>
        public DateTimeOffset Time()
        {
            long length = Expect(MsgpackKind.Time);
            if (length == 0)
            {
                return default;
            }
            long nanoseconds = length == 12 ? Number(4) : 0, seconds = Number(length == 4 ? 4 : 8);
            if (length == 8)
            {
                (nanoseconds, seconds) = ((long)((ulong)seconds >> 34), seconds & ((1L << 34) - 1));
            }
            return DateTimeOffset.FromUnixTimeSeconds(Math.Clamp(seconds, MinSeconds, MaxSeconds)).AddTicks(Math.Min(nanoseconds, 999_999_999) / 100);
        }

        /// <summary>Reads an array, with a function for its elements.</summary>
        public List<T> List<T>(int max, string what, Func<MsgpackReader, T> read)
        {
            int count = ArrayHeader();
            if (count > max)
            {
                throw new ProtocolException($"there are over {max} {what}");
            }
            var list = new List<T>();
            for (int i = 0; i < count; i++)
            {
                Charge(64);
                list.Add(read(this));
            }
            return list;
        }

        /// <summary>Reads a value of any kind, as <see cref="Codec.Any"/> describes. The data must have been validated.</summary>
        public object? Any()
        {
            Charge(48);
            switch (NextKind)
            {
                case MsgpackKind.Bool:
                    return Bool();
                case MsgpackKind.Signed or MsgpackKind.Unsigned:
                    return Header(out long value) == MsgpackKind.Unsigned && value < 0 ? (ulong)value : (object)value;
                case MsgpackKind.Float:
                    return Float();
                case MsgpackKind.String:
                    return String();
                case MsgpackKind.Bytes:
                    return Bytes().ToArray();
                case MsgpackKind.Time:
                    return Time();
                case MsgpackKind.Array:
                    var list = new List<object?>();
                    for (int count = ArrayHeader(); count > 0; count--)
                    {
                        list.Add(Any());
                    }
                    return list;
                case MsgpackKind.Map:
                    var map = new Dictionary<object, object?>();
                    for (int count = MapHeader(); count > 0; count--)
                    {
                        map[Any() ?? ""] = Any();
                    }
                    return map;
                default:
                    TakeNil();
                    return null;
            }
        }

        public void Skip(int depth = 0)
        {
            MsgpackKind kind = Header(out long value);
            if (kind is MsgpackKind.String or MsgpackKind.Bytes or MsgpackKind.Time)
            {
                Take(value);
            }
            else if (kind is MsgpackKind.Array or MsgpackKind.Map)
            {
                if (depth == MaxDepth)
                {
                    throw new ProtocolException($"a msgpack value is nested over {MaxDepth} deep");
                }
                for (long left = kind == MsgpackKind.Map ? 2 * value : value; left > 0; left--)
                {
                    Skip(depth + 1);
                }
            }
        }

        private static ProtocolException Unexpected(MsgpackKind kind, string wanted) =>
            new ProtocolException($"a msgpack value is of the kind {kind}, where {wanted} belongs");

        private long Expect(MsgpackKind wanted)
        {
            MsgpackKind kind = Header(out long value);
            return kind == wanted || kind == MsgpackKind.Nil ? value : throw Unexpected(kind, wanted.ToString());
        }

        // Reads a value's first bytes. They give a scalar's value, with a float as its bits, and otherwise a length.
        private MsgpackKind Header(out long value)
        {
            int code = Position == Absent ? 0xc0 : (int)Number(1);
            MsgpackKind kind;
            (kind, value) = code switch
            {
                < 0x80 => (MsgpackKind.Unsigned, code),
                < 0x90 => (MsgpackKind.Map, code & 15),
                < 0xa0 => (MsgpackKind.Array, code & 15),
                < 0xc0 => (MsgpackKind.String, code & 31),
                0xc0 => (MsgpackKind.Nil, 0),
                0xc2 or 0xc3 => (MsgpackKind.Bool, code & 1),
                >= 0xc4 and <= 0xc6 => (MsgpackKind.Bytes, Number(1 << (code - 0xc4))),
                >= 0xc7 and <= 0xc9 => (MsgpackKind.Time, Number(1 << (code - 0xc7))),
                0xca => (MsgpackKind.Float, BitConverter.DoubleToInt64Bits(BitConverter.Int32BitsToSingle((int)Number(4)))),
                0xcb => (MsgpackKind.Float, Number(8)),
                >= 0xcc and <= 0xcf => (MsgpackKind.Unsigned, Number(1 << (code - 0xcc))),
                >= 0xd0 and <= 0xd3 => (MsgpackKind.Signed, SignedNumber(1 << (code - 0xd0))),
                >= 0xd4 and <= 0xd8 => (MsgpackKind.Time, 1 << (code - 0xd4)),
                >= 0xd9 and <= 0xdb => (MsgpackKind.String, Number(1 << (code - 0xd9))),
                0xdc or 0xdd => (MsgpackKind.Array, Number(2 << (code - 0xdc))),
                0xde or 0xdf => (MsgpackKind.Map, Number(2 << (code - 0xde))),
                >= 0xe0 => (MsgpackKind.Signed, (long)(sbyte)code),
                _ => throw new ProtocolException("a msgpack value has an unknown code"),
            };
            if (kind == MsgpackKind.Time && (Number(1) != 0xff || value is not (4 or 8 or 12)))
            {
                throw new ProtocolException("a msgpack value has an extension that is not a timestamp");
            }
            if (kind >= MsgpackKind.String)
            {
                Need(value);
            }
            return kind;
        }

        private long SignedNumber(int size) => Number(size) << (64 - (8 * size)) >> (64 - (8 * size));

        private long Number(int size)
        {
            long value = 0;
            foreach (byte next in Take(size))
            {
                value = (value << 8) | next;
            }
            return value;
        }

        private ReadOnlySpan<byte> Take(long count)
        {
            Need(count);
            Position += (int)count;
            return count == 0 ? default : data.Span.Slice(Position - (int)count, (int)count);
        }

        private void Need(long count)
        {
            if (count > data.Length - Position)
            {
                throw new ProtocolException("a msgpack value ends too soon");
            }
        }
    }
}
