using System;

namespace Reckon.Wire
{
    /// <summary>Converts fixed-point numbers, angles and quaternions to and from the integers that are sent.</summary>
    internal static class Numbers
    {
        public const double Turn = 6.283185307179586;

        private const double MaxComponent = 0.7071067811865476;

        public static double FromFixed(FieldType type, long k) => k * type.Multiplier / type.Divisor;

        public static long ToFixed(FieldType type, double x) =>
            (long)Math.Clamp(double.IsNaN(x) ? 0 : Math.Round(x * type.Divisor / type.Multiplier), type.Low, type.High);

        public static double FromAngle(int bits, long k) => (k > 1L << (bits - 1) ? k - (1L << bits) : k) * Turn / (1L << bits);

        public static long ToAngle(int bits, double x)
        {
            double turns = double.IsFinite(x) ? x / Turn : 0;
            return (long)Math.Round((turns - Math.Floor(turns)) * (1L << bits)) & ((1L << bits) - 1);
        }

        /// <summary>Decodes the 2 + 3 * bits bits of a quaternion. It returns false if they describe none.</summary>
        public static bool TryFromQuat(int bits, ulong packed, out Quat q)
        {
            ulong mask = (1UL << bits) - 1;
            double a = Component(bits, (long)((packed >> 2) & mask));
            double b = Component(bits, (long)((packed >> (2 + bits)) & mask));
            double c = Component(bits, (long)((packed >> (2 + (2 * bits))) & mask));
            double top = Largest(a, b, c);
            q = packed == 0 ? default : (packed & 3) switch
            {
                0 => new Quat(top, a, b, c),
                1 => new Quat(a, top, b, c),
                2 => new Quat(a, b, top, c),
                _ => new Quat(a, b, c, top),
            };
            return packed == 0 || top > 0;
        }

        public static ulong ToQuat(int bits, Quat q)
        {
            int top = 0;
            for (int i = 1; i < 4; i++)
            {
                top = Math.Abs(q[i]) > Math.Abs(q[top]) ? i : top;
            }
            double length = Math.Sqrt(Quat.Dot(q, q));
            if (length == 0 || !double.IsFinite(length))
            {
                return 0;
            }
            long half = 1L << (bits - 1);
            double scale = (half - 1) / MaxComponent / length * Math.Sign(q[top]);
            Span<long> codes = stackalloc long[3];
            for (int i = 0; i < 3; i++)
            {
                codes[i] = Math.Clamp(half + (long)Math.Round(q[i < top ? i : i + 1] * scale), 1, (2 * half) - 1);
            }
            while (true)
            {
                int next = 0;
                for (int i = 1; i < 3; i++)
                {
                    next = Math.Abs(codes[i] - half) > Math.Abs(codes[next] - half) ? i : next;
                }
                double largest = Largest(Component(bits, codes[0]), Component(bits, codes[1]), Component(bits, codes[2]));
                if (largest > Math.Abs(Component(bits, codes[next])) + 1e-6)
                {
                    return (ulong)((long)top | (codes[0] << 2) | (codes[1] << (2 + bits)) | (codes[2] << (2 + (2 * bits))));
                }
                codes[next] -= Math.Sign(codes[next] - half);
            }
        }

        private static double Component(int bits, long code) => (code - (1L << (bits - 1))) * MaxComponent / ((1L << (bits - 1)) - 1);

        private static double Largest(double a, double b, double c) => Math.Sqrt(1 - ((a * a) + (b * b) + (c * c)));
    }
}
