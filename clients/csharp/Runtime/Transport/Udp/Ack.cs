using System;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>An ack: the largest number taken, an unbroken run of packets before it, and a bitmap of earlier ones.</summary>
    internal readonly ref struct Ack
    {
        /// <summary>The run that the shortest form stands for.</summary>
        public const int ShortRun = 16;

        public const int MaxRun = 2048;
        public const int MaxBitmap = 256;

        private const int LongerDelay = 255;

        public Ack(int form, int largest, int delayCode, int run, ReadOnlySpan<byte> bitmap)
        {
            Form = form;
            Largest = largest;
            DelayCode = delayCode;
            Run = run;
            Bitmap = bitmap;
        }

        /// <summary>The form, from 1 to 3. It is 0 for no ack.</summary>
        public int Form { get; }

        /// <summary>The low 16 bits of the largest number.</summary>
        public int Largest { get; }

        public int DelayCode { get; }

        public int Run { get; }

        public ReadOnlySpan<byte> Bitmap { get; }

        /// <summary>How long the largest packet waited for this ack, rounded down.</summary>
        public TimeSpan Delay => DelayCode < 128 ? Microseconds(250 * DelayCode) : Milliseconds(32 + (2 * (DelayCode - 128)));

        /// <summary>Whether <see cref="Delay"/> is a measure, and not only a lower bound.</summary>
        public bool HasDelay => DelayCode != LongerDelay;

        /// <summary>How many packets before the largest the ack speaks of.</summary>
        public int Reach => Run + (8 * Bitmap.Length);

        public static int EncodeDelay(TimeSpan delay) => (int)(delay < Milliseconds(32)
            ? Math.Max(delay.Ticks / Microseconds(250).Ticks, 0)
            : Math.Min(128 + ((delay - Milliseconds(32)).Ticks / Milliseconds(2).Ticks), LongerDelay));

        /// <summary>Whether the packet that is so many before the largest has arrived. The distance is within the reach.</summary>
        public bool Covers(int distance)
        {
            int bit = distance - Run - 1;
            return bit < 0 || ((Bitmap[bit / 8] >> (bit % 8)) & 1) != 0;
        }

        public void Write(ref ByteWriter writer)
        {
            writer.Number(Largest, 2);
            writer.Byte(DelayCode);
            if (Form == 3)
            {
                writer.Varint(Run);
                writer.Varint(Bitmap.Length);
            }
            writer.Bytes(Bitmap);
        }
    }
}
