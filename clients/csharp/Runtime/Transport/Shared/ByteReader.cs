using System;

namespace Reckon.Transport
{
    /// <summary>Reads the parts of a packet. Reading past its end is a <see cref="ProtocolException"/>.</summary>
    internal ref struct ByteReader
    {
        private ReadOnlySpan<byte> rest;

        public ByteReader(ReadOnlySpan<byte> data)
        {
            rest = data;
        }

        public int Remaining => rest.Length;

        /// <summary>The bytes that are not yet read.</summary>
        public ReadOnlySpan<byte> Unread => rest;

        public ReadOnlySpan<byte> Bytes(int count)
        {
            if (count > rest.Length)
            {
                throw new ProtocolException("a packet ends too soon");
            }
            ReadOnlySpan<byte> taken = rest.Slice(0, count);
            rest = rest.Slice(count);
            return taken;
        }

        public ReadOnlySpan<byte> Rest() => Bytes(rest.Length);

        public byte Byte() => Bytes(1)[0];

        /// <summary>Reads a big-endian number of up to eight bytes.</summary>
        public long Number(int size)
        {
            long value = 0;
            foreach (byte next in Bytes(size))
            {
                value = (value << 8) | next;
            }
            return value;
        }

        /// <summary>Reads an unsigned LEB128 number of at most ten bytes and at most max.</summary>
        public long Varint(long max, string what)
        {
            long value = 0;
            for (int shift = 0; shift < 70; shift += 7)
            {
                byte next = Byte();
                long digit = next & 0x7f;
                if (digit > (max - value) >> shift)
                {
                    break;
                }
                value |= digit << shift;
                if (next < 0x80)
                {
                    return value;
                }
            }
            throw new ProtocolException($"{what} is over {max}");
        }

        public void End()
        {
            if (!rest.IsEmpty)
            {
                throw new ProtocolException("a packet has bytes that nothing announces");
            }
        }
    }
}
