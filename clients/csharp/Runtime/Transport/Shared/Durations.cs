using System;

namespace Reckon.Transport
{
    /// <summary>Exact arithmetic on durations. TimeSpan's own factories round to a millisecond on Mono.</summary>
    internal static class Durations
    {
        public static TimeSpan Microseconds(long count) => new TimeSpan(count * 10);

        public static TimeSpan Milliseconds(long count) => new TimeSpan(count * TimeSpan.TicksPerMillisecond);

        public static TimeSpan Seconds(long count) => new TimeSpan(count * TimeSpan.TicksPerSecond);

        public static TimeSpan Min(TimeSpan a, TimeSpan b) => a < b ? a : b;

        public static TimeSpan Max(TimeSpan a, TimeSpan b) => a > b ? a : b;
    }
}
