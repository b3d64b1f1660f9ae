using System;
using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>Three whole numbers of steps, or of sixteenths of a step, with the height last.</summary>
    internal readonly struct Coordinates
    {
        public const int Max = (1 << 30) - 1;

        private const ulong FrameMark = 1 << 9; // the ten bits of the zero vector in the longest code

        /// <summary>Makes coordinates, which it clamps.</summary>
        public Coordinates(long x, long y, long z) => (X, Y, Z) = (Clamp(x), Clamp(y), Clamp(z));

        public int X { get; }

        public int Y { get; }

        public int Z { get; }

        public bool IsZero => (X | Y | Z) == 0;

        public Vec3 ToVec3() => new Vec3(X, Y, Z);

        public bool Same(Coordinates other) => X == other.X && Y == other.Y && Z == other.Z;

        /// <summary>Rounds a place to whole steps, with halves upwards.</summary>
        public static Coordinates Round(Vec3 place) => new Coordinates(Round(place.X), Round(place.Y), Round(place.Z));

        /// <summary>Reads a vector. It is not clamped, since the difference of two coordinates can be twice their limit.</summary>
        public static (long X, long Y, long Z) ReadVector(ref BitReader reader)
        {
            int code = reader.Flag() ? 0 : reader.Flag() ? 1 : 2;
            int width = code == 0 ? (int)reader.Bits(2) + 1 : code == 1 ? (int)reader.Bits(3) + 2 : (int)reader.Bits(5) + 1;
            ulong x = reader.Bits(width), y = reader.Bits(width), z = 0;
            if (code == 2)
            {
                z = (ulong)reader.Unsigned(uint.MaxValue, "a height");
            }
            else if (code == 1 && reader.Flag())
            {
                z = ((ulong)reader.Gamma(uint.MaxValue >> (width - 2), "a height") << (width - 2)) + reader.Bits(width - 2) + 1;
            }
            return (BitReader.Unzigzag(x), BitReader.Unzigzag(y), BitReader.Unzigzag(z));
        }

        public static Coordinates Read(ref BitReader reader)
        {
            (long x, long y, long z) = ReadVector(ref reader);
            return new Coordinates(x, y, z);
        }

        /// <summary>Reads the parent that may be stated before a vector. It returns whether one is.</summary>
        public static bool ReadFrame(ref BitReader reader, out long parent)
        {
            bool stated = reader.Take(10, FrameMark);
            parent = stated ? reader.Unsigned(BitReader.MaxNumber, "a parent's ID") : 0;
            return stated;
        }

        /// <summary>Writes a vector in the first of the three codes that fits.</summary>
        public static void WriteVector(BitWriter writer, long x, long y, long z)
        {
            ulong a = BitWriter.Zigzag(x), b = BitWriter.Zigzag(y), c = BitWriter.Zigzag(z);
            int width = Math.Max(BitReader.Width(a | b), 1), middle = Math.Max(width, 2);
            if (width <= 4 && c == 0)
            {
                writer.Bits(1 | ((ulong)(width - 1) << 1), 3);
                writer.Bits(a | (b << width), 2 * width);
            }
            else if (width <= 9 && c < 1024)
            {
                writer.Bits(2 | ((ulong)(middle - 2) << 2), 5);
                writer.Bits(a | (b << middle), 2 * middle);
                writer.Flag(c != 0);
                if (c != 0)
                {
                    writer.Gamma((long)((c - 1) >> (middle - 2)));
                    writer.Bits(c - 1, middle - 2);
                }
            }
            else
            {
                writer.Bits((ulong)(width - 1) << 2, 7);
                writer.Bits(a | (b << width), 2 * width);
                writer.Unsigned(c);
            }
        }

        private static int Clamp(long value) => (int)Math.Clamp(value, -Max, Max);

        private static long Round(double value) => double.IsNaN(value) ? 0 : (long)Math.Clamp(Math.Floor(value + 0.5), -Max, Max);
    }
}
