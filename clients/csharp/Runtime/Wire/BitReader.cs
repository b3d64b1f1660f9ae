using System;

namespace Reckon.Wire
{
    /// <summary>Reads the codes of docs/protocol.md. Reading past the end is a <see cref="ProtocolException"/>.</summary>
    internal ref struct BitReader
    {
        /// <summary>IDs, and a server's other numbers, are at most this.</summary>
        public const long MaxNumber = (1L << 53) - 1;

        private readonly ReadOnlySpan<byte> data;

        public BitReader(ReadOnlySpan<byte> data)
        {
            this.data = data;
            Position = 0;
        }

        /// <summary>The number of bits read.</summary>
        public long Position { get; set; }

        public long Remaining => (8L * data.Length) - Position;

        /// <summary>Whether all that is left is the padding of the last byte.</summary>
        public bool AtEnd => Remaining == 0 || (Remaining < 8 && data[data.Length - 1] >> (int)(Position & 7) == 0);

        /// <summary>Returns the number of binary digits of a value.</summary>
        public static int Width(ulong value)
        {
            int width = 0;
            for (; value != 0; value >>= 1)
            {
                width++;
            }
            return width;
        }

        public static long Unzigzag(ulong value) => (long)(value >> 1) ^ -(long)(value & 1);

        public bool Flag() => Bits(1) != 0;

        public ulong Bits(int count)
        {
            Need(count);
            ulong value = 0;
            for (int done = 0; done < count;)
            {
                int skip = (int)(Position & 7), take = Math.Min(8 - skip, count - done);
                value |= (ulong)((data[(int)(Position >> 3)] >> skip) & ((1 << take) - 1)) << done;
                done += take;
                Position += take;
            }
            return value;
        }

        /// <summary>Takes the next bits if they have this value, and says whether it did.</summary>
        public bool Take(int count, ulong value)
        {
            if (Remaining < count)
            {
                return false;
            }
            bool found = Bits(count) == value;
            Position -= found ? 0 : count;
            return found;
        }

        public long Gamma(long max, string what)
        {
            int zeros = 0;
            while (!Flag())
            {
                zeros++;
                if (zeros == 64)
                {
                    throw Over(max, what);
                }
            }
            ulong value = (1UL << zeros) + Bits(zeros) - 1;
            return max >= 0 && value <= (ulong)max ? (long)value : throw Over(max, what);
        }

        public ulong Unsigned()
        {
            int width = (int)Gamma(64, "the width of a number");
            return width == 0 ? 0 : (1UL << (width - 1)) + Bits(width - 1);
        }

        public long Unsigned(long max, string what)
        {
            ulong value = Unsigned();
            return value <= (ulong)max ? (long)value : throw Over(max, what);
        }

        public long Signed() => Unzigzag(Unsigned());

        public double Float32() => Finite(BitConverter.Int32BitsToSingle((int)Bits(32)));

        public double Float64() => Finite(BitConverter.Int64BitsToDouble((long)Bits(64)));

        public void Bytes(Span<byte> target)
        {
            for (int i = 0; i < target.Length; i++)
            {
                target[i] = (byte)Bits(8);
            }
        }

        /// <summary>Checks that so many bits are left, before memory is set aside for them.</summary>
        public void Need(long bits)
        {
            if (bits > Remaining)
            {
                throw new ProtocolException("the data ends too soon");
            }
        }

        private static double Finite(double value) => double.IsFinite(value) ? value : throw new ProtocolException("a number is not finite");

        private static ProtocolException Over(long max, string what) => new ProtocolException($"{what} is over {max}");
    }
}
