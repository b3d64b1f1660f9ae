using System;

namespace Reckon.Transport
{
    /// <summary>The smoothed round trip and its mean deviation, as RFC 6298 computes them.</summary>
    internal sealed class RoundTrip
    {
        private bool measured;

        public TimeSpan Smoothed { get; private set; }

        public TimeSpan Deviation { get; private set; }

        /// <summary>Sets a first value, which the first sample replaces.</summary>
        public void Guess(TimeSpan value) => (Smoothed, Deviation) = (value, value / 2);

        public void Add(TimeSpan sample)
        {
            if (!measured)
            {
                measured = true;
                Guess(sample);
                return;
            }
            Deviation += ((sample - Smoothed).Duration() - Deviation) / 4;
            Smoothed += (sample - Smoothed) / 8;
        }
    }
}
