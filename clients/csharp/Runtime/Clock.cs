using System;
using System.Diagnostics;

namespace Reckon
{
    /// <summary>The monotonic clock on which all local times in this library are read.</summary>
    public static class Clock
    {
        private static readonly Stopwatch Running = Stopwatch.StartNew();

        /// <summary>The time since this clock was first used.</summary>
        public static TimeSpan Now => Running.Elapsed;
    }
}
