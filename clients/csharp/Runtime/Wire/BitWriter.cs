using System;

namespace Reckon.Wire
{
    /// <summary>Writes the codes that <see cref="BitReader"/> reads, into a buffer that grows and is used again.</summary>
    internal sealed class BitWriter
    {
        private byte[] buffer = new byte[256];

        /// <summary>The number of bits written.</summary>
        public long Position { get; private set; }

        /// <summary>What has been written, padded to a byte.</summary>
        public ReadOnlySpan<byte> Written => buffer.AsSpan(0, (int)((Position + 7) >> 3));

        public static ulong Zigzag(long value) => (ulong)((value << 1) ^ (value >> 63));

        public static int GammaSize(long value) => (2 * BitReader.Width((ulong)value + 1)) - 1;

        public void Clear() => Position = 0;

        public void Flag(bool value) => Bits(value ? 1UL : 0, 1);

        public void Bits(ulong value, int count)
        {
            if ((Position >> 3) + 9 > buffer.Length)
            {
                Array.Resize(ref buffer, 2 * buffer.Length);
            }
            while (count > 0)
            {
                int at = (int)(Position >> 3), skip = (int)(Position & 7), take = Math.Min(8 - skip, count);
                buffer[at] = (byte)((buffer[at] & ((1 << skip) - 1)) | (((int)value & ((1 << take) - 1)) << skip));
                value >>= take;
                count -= take;
                Position += take;
            }
        }

        public void Gamma(long value)
        {
            int zeros = BitReader.Width((ulong)value + 1) - 1;
            Bits(0, zeros);
            Flag(true);
            Bits((ulong)value + 1, zeros);
        }

        public void Unsigned(ulong value)
        {
            int width = BitReader.Width(value);
            Gamma(width);
            Bits(value, Math.Max(width - 1, 0));
        }

        public void Signed(long value) => Unsigned(Zigzag(value));

        /// <summary>Writes a length and that many bytes.</summary>
        public void Text(ReadOnlySpan<byte> text)
        {
            Gamma(text.Length);
            foreach (byte next in text)
            {
                Bits(next, 8);
            }
        }
    }
}
