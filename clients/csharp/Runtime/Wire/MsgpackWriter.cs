using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Reckon.Wire
{
    /// <summary>Writes msgpack, in the shortest forms, into a buffer that grows and is used again.</summary>
    internal sealed class MsgpackWriter
    {
        private byte[] buffer = new byte[256];
        private int length;
        private int depth;

        public ReadOnlySpan<byte> Written => buffer.AsSpan(0, length);

        public void Clear() => (length, depth) = (0, 0);

        public void Nil() => Number(0xc0, 0, 0);

        public void Bool(bool value) => Number(value ? 0xc3 : 0xc2, 0, 0);

        public void Signed(long value)
        {
            if (value >= 0)
            {
                Unsigned((ulong)value);
            }
            else if (value >= -32)
            {
                Number((byte)value, 0, 0);
            }
            else
            {
                int power = value >= sbyte.MinValue ? 0 : value >= short.MinValue ? 1 : value >= int.MinValue ? 2 : 3;
                Number(0xd0 + power, value, 1 << power);
            }
        }

        public void Unsigned(ulong value)
        {
            if (value < 0x80)
            {
                Number((int)value, 0, 0);
            }
            else
            {
                Sized(0xcc, value);
            }
        }

        public void Float32(float value) => Number(0xca, BitConverter.SingleToInt32Bits(value), 4);

        public void Float64(double value) => Number(0xcb, BitConverter.DoubleToInt64Bits(value), 8);

        public void String(string value)
        {
            int size = Encoding.UTF8.GetByteCount(value);
            if (size < 32)
            {
                Number(0xa0 + size, 0, 0);
            }
            else
            {
                Sized(0xd9, (ulong)size);
            }
            Reserve(size);
            length += Encoding.UTF8.GetBytes(value, 0, value.Length, buffer, length);
        }

        public void Bytes(ReadOnlySpan<byte> value)
        {
            Sized(0xc4, (ulong)value.Length);
            Reserve(value.Length);
            value.CopyTo(buffer.AsSpan(length));
            length += value.Length;
        }

        public void Time(DateTimeOffset value)
        {
            Number(0xc7, 0x0cff, 2);
            Append(value.UtcTicks % TimeSpan.TicksPerSecond * 100, 4);
            Append(value.ToUnixTimeSeconds(), 8);
        }

        /// <summary>Starts an array. Call <see cref="End"/> after its elements.</summary>
        public void BeginArray(int count) => Begin(0x90, 0xdc, count);

        /// <summary>Starts a map. Call <see cref="End"/> after its keys and values.</summary>
        public void BeginMap(int count) => Begin(0x80, 0xde, count);

        public void End() => depth--;

        /// <summary>Writes a value of one of the types that <see cref="Codec.Any"/> lists.</summary>
        public void Any(object? value)
        {
            switch (value)
            {
                case null:
                    Nil();
                    break;
                case bool flag:
                    Bool(flag);
                    break;
                case ulong number:
                    Unsigned(number);
                    break;
                case sbyte or byte or short or ushort or int or uint or long:
                    Signed(Convert.ToInt64(value, CultureInfo.InvariantCulture));
                    break;
                case float or double:
                    Float64(Convert.ToDouble(value, CultureInfo.InvariantCulture));
                    break;
                case string text:
                    String(text);
                    break;
                case byte[] bytes:
                    Bytes(bytes);
                    break;
                case DateTimeOffset time:
                    Time(time);
                    break;
                case Dictionary<object, object?> decoded: // Unlike an IDictionary, this is read without allocating.
                    BeginMap(decoded.Count);
                    foreach (KeyValuePair<object, object?> entry in decoded)
                    {
                        Any(entry.Key);
                        Any(entry.Value);
                    }
                    End();
                    break;
                case IDictionary map:
                    BeginMap(map.Count);
                    foreach (DictionaryEntry entry in map)
                    {
                        Any(entry.Key);
                        Any(entry.Value);
                    }
                    End();
                    break;
                case IList list:
                    BeginArray(list.Count);
                    for (int i = 0; i < list.Count; i++)
                    {
                        Any(list[i]);
                    }
                    End();
                    break;
                default:
                    throw new ArgumentException($"A {value.GetType()} cannot be sent as msgpack.", nameof(value));
            }
        }

        private void Begin(int shortCode, int longCode, int count)
        {
            depth++;
            if (depth > MsgpackReader.MaxDepth)
            {
                throw new ArgumentException($"The value is nested over {MsgpackReader.MaxDepth} deep, or contains itself.");
            }
            if (count < 16)
            {
                Number(shortCode + count, 0, 0);
            }
            else
            {
                Number(count <= ushort.MaxValue ? longCode : longCode + 1, count, count <= ushort.MaxValue ? 2 : 4);
            }
        }

        private void Sized(int firstCode, ulong value)
        {
            int power = value <= byte.MaxValue ? 0 : value <= ushort.MaxValue ? 1 : value <= uint.MaxValue ? 2 : 3;
            Number(firstCode + power, (long)value, 1 << power);
        }

        private void Number(int code, long value, int size)
        {
            Append(code, 1);
            Append(value, size);
        }

        private void Append(long value, int size)
        {
            Reserve(size);
            for (int i = size - 1; i >= 0; i--)
            {
                buffer[length] = (byte)(value >> (8 * i));
                length++;
            }
        }

        private void Reserve(int size)
        {
            if (length + size > buffer.Length)
            {
                Array.Resize(ref buffer, Math.Max(length + size, 2 * buffer.Length));
            }
        }
    }
}
