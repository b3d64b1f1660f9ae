using System;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>The clock that says which tick is drawn. Its times are in ticks. docs/protocol-drawing.md has its rules.</summary>
    internal sealed class Timeline
    {
        private const double GentleShare = 0.15;

        private readonly TimeSpan start;
        private readonly double leastDelay;
        private double lateness, spread, samples, sampledAt, changedAt;
        private long sampledTick;
        private bool hasAdvanced;

        public Timeline(Welcome welcome, TimeSpan arrival, TimeSpan leastDelay)
        {
            (start, TickRate) = (arrival, welcome.TickRate);
            this.leastDelay = Ticks(leastDelay);
            lateness = -welcome.Tick;
            Drawn = welcome.Tick - Delay;
            Spare = Delay - LinkDelay;
        }

        public double TickRate { get; }

        /// <summary>The time of the latest picture, since the welcome arrived.</summary>
        public double Now { get; private set; }

        /// <summary>The time between the latest picture and the one before.</summary>
        public double Elapsed { get; private set; }

        public double Drawn { get; private set; }

        public double Lead { get; private set; }

        public double Spare { get; private set; }

        public double RoundTrip { get; private set; }

        /// <summary>The latest certain tick, as of the latest picture.</summary>
        public long Snapped { get; private set; }

        /// <summary>The newest tick, as of the latest picture.</summary>
        public long Received { get; private set; }

        /// <summary>The share of an offset that is left after this picture.</summary>
        public double Fade { get; private set; }

        /// <summary>The share of the time to make up that is left after this picture.</summary>
        public double CatchUp { get; private set; }

        public double Delay => Math.Max(LinkDelay, leastDelay);

        private double LinkDelay => 1.5 + Math.Min(3 * spread, Seconds(0.25));

        /// <summary>Converts seconds to ticks.</summary>
        public double Seconds(double seconds) => seconds * TickRate;

        /// <summary>Learns from the arrival of a tick's last packet how late ticks come.</summary>
        public void NoteArrival(long tick, TimeSpan arrival)
        {
            if (tick <= sampledTick)
            {
                return;
            }
            (sampledTick, sampledAt) = (tick, Ticks(arrival - start));
            double off = sampledAt - tick - lateness;
            if (samples == 0)
            {
                samples = 1;
                lateness += off;
            }
            else if (Math.Abs(off) > Seconds(0.25))
            {
                (samples, changedAt) = (Math.Max(samples / 2, 1), sampledAt);
                lateness += off;
            }
            else if (off < -0.5 && changedAt != 0 && sampledAt - changedAt < Seconds(0.25))
            {
                lateness += off; // The server is catching up.
            }
            else
            {
                samples = Math.Min(samples + 1, 24);
                lateness += off / samples;
                spread += (Math.Abs(off) - spread) / samples;
            }
        }

        /// <summary>Moves on to a picture. The pace is the fastest among the entities that move, or 0.</summary>
        public void Advance(TimeSpan time, TimeSpan roundTrip, TickLog log, int fastest)
        {
            Elapsed = Math.Max(Ticks(time - start) - Now, 0);
            Now += Elapsed;
            double next = Drawn + Elapsed, behind = Now - lateness - Delay - next;
            if (behind > Seconds(0.5))
            {
                next += behind;
            }
            else if (behind < -Seconds(0.5) && sampledAt - changedAt >= Seconds(0.25))
            {
                Drawn = next += behind;
            }
            else
            {
                // Summed in this order, a tick that stands still stays exactly where it is.
                double most = Math.Clamp(Math.Abs(behind) / Seconds(0.3), GentleShare, 1) * Elapsed;
                next = Drawn + (Elapsed + Math.Clamp(behind, -most, most));
            }
            Drawn = Math.Max(fastest == 0 ? next : Math.Min(next, Pace.Next(fastest, log.Newest) + Seconds(0.25)), Drawn);

            RoundTrip = Ticks(roundTrip);
            Lead = hasAdvanced ? Approach(Lead, Delay + (RoundTrip / 2)) : Delay + (RoundTrip / 2);
            Spare = Approach(Spare, Delay - LinkDelay);
            (Snapped, Received, hasAdvanced) = (log.Certain, log.Newest, true);
            (Fade, CatchUp) = (Math.Exp(-Elapsed / Seconds(0.08)), Math.Exp(-Elapsed / Seconds(0.3)));
        }

        private double Approach(double value, double target) => value + Math.Clamp(target - value, -GentleShare * Elapsed, GentleShare * Elapsed);

        // TimeSpan.TotalSeconds rounds differently on Mono.
        private double Ticks(TimeSpan time) =>
            ((time.Ticks / TimeSpan.TicksPerSecond) + (time.Ticks % TimeSpan.TicksPerSecond / (double)TimeSpan.TicksPerSecond)) * TickRate;
    }
}
