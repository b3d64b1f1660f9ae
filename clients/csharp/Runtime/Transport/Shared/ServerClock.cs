using System;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>Estimates the server's clock from bounds on how far it is ahead of the local one.</summary>
    internal sealed class ServerClock
    {
        private const int Kept = 48;
        private static readonly TimeSpan MaxContradiction = Milliseconds(5);
        private static readonly TimeSpan FarOff = Milliseconds(100);

        private readonly (TimeSpan Low, TimeSpan High)[] bounds = new (TimeSpan, TimeSpan)[Kept];
        private long added;
        private int valid; // how many of the newest bounds agree
        private TimeSpan target; // the best estimate of the offset
        private TimeSpan offset; // the offset that the game sees, which follows the target
        private TimeSpan movedAt;
        private bool wasRead;

        /// <summary>
        /// Takes in one exchange: a request left at sent and waited at the server for held. The answer left at
        /// serverTime, on the server's clock, and arrives now. Returns whether one of the clocks has jumped.
        /// </summary>
        public bool Add(TimeSpan now, TimeSpan sent, TimeSpan held, TimeSpan serverTime)
        {
            Move(now);
            (TimeSpan low, TimeSpan high) = bounds[added % Kept] = (serverTime - now, serverTime - Min(sent + held, now));
            added++;

            int candidates = Math.Min(valid + 1, Kept);
            int agreeing = 1;
            for (; agreeing < candidates; agreeing++)
            {
                (TimeSpan olderLow, TimeSpan olderHigh) = bounds[(added - 1 - agreeing) % Kept];
                if (Max(low, olderLow) - Min(high, olderHigh) > MaxContradiction)
                {
                    break;
                }
                (low, high) = (Max(low, olderLow), Min(high, olderHigh));
            }
            valid = agreeing;
            target = low + new TimeSpan((high - low).Ticks / 2);
            if (!wasRead || (valid == 1 && target > offset))
            {
                offset = target;
            }
            return agreeing < candidates;
        }

        public TimeSpan Read(TimeSpan now)
        {
            if (added == 0)
            {
                return TimeSpan.Zero;
            }
            Move(now);
            wasRead = true;
            return movedAt + offset;
        }

        // The offset never falls faster than time passes, so the clock never runs backwards.
        private void Move(TimeSpan now)
        {
            long elapsed = Math.Max((now - movedAt).Ticks, 0);
            movedAt = Max(movedAt, now);
            if (target - offset > FarOff)
            {
                offset = target;
            }
            long atHalfSpeed = Math.Clamp((offset - target - FarOff).Ticks, 0, elapsed / 2);
            offset -= new TimeSpan(atHalfSpeed);
            long step = (elapsed - (2 * atHalfSpeed)) / 10;
            offset += new TimeSpan(Math.Clamp((target - offset).Ticks, -step, step));
        }
    }
}
