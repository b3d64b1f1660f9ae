using System;

namespace Reckon.State
{
    /// <summary>A pace says on which ticks the server samples an entity: on so many of every 3,600.</summary>
    internal static class Pace
    {
        public const int Full = 3600;

        public static int OfRate(double rate, double tickRate) => rate == 0 ? Full : (int)Math.Clamp(Math.Floor((rate / tickRate * Full) + 0.5), 1, Full);

        /// <summary>Returns the latest sampled tick up to a tick.</summary>
        public static long Last(int pace, long tick) => Nth(pace, Math.Max(tick, 0) * pace / Full);

        /// <summary>Returns the first sampled tick after a tick.</summary>
        public static long Next(int pace, long tick) => Nth(pace, (Math.Max(tick, 0) * pace / Full) + 1);

        public static long Period(int pace) => Nth(pace, 1);

        private static long Nth(int pace, long n) => ((n * Full) + pace - 1) / pace;
    }
}
