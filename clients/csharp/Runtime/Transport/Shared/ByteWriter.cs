using System;

namespace Reckon.Transport
{
    /// <summary>Writes the parts of a packet into a buffer. The caller checks that they fit.</summary>
    internal ref struct ByteWriter
    {
        private readonly Span<byte> buffer;

        public ByteWriter(Span<byte> buffer)
        {
            this.buffer = buffer;
            Length = 0;
        }

        public int Length { get; private set; }

        public int Room => buffer.Length - Length;

        public static int VarintSize(long value)
        {
            int size = 1;
            for (; value >= 0x80; value >>= 7)
            {
                size++;
            }
            return size;
        }

        public void Byte(int value)
        {
            buffer[Length] = (byte)value;
            Length++;
        }

        public void Bytes(ReadOnlySpan<byte> data)
        {
            data.CopyTo(buffer.Slice(Length));
            Length += data.Length;
        }

        /// <summary>Writes the lowest bytes of a number, big-endian.</summary>
        public void Number(long value, int size)
        {
            for (int i = size - 1; i >= 0; i--)
            {
                Byte((byte)(value >> (8 * i)));
            }
        }

        public void Varint(long value)
        {
            for (; value >= 0x80; value >>= 7)
            {
                Byte((byte)value | 0x80);
            }
            Byte((byte)value);
        }
    }
}
