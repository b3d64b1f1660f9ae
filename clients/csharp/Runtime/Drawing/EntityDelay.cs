using System;
using Reckon.State;

namespace Reckon.Drawing
{
    /// <summary>How much later than the common timeline an interpolated entity is drawn, as its pace changes.</summary>
    internal struct EntityDelay
    {
        public const int Size = MaxChanges * 40;

        private const int MaxChanges = 8;

        private Change[]? changes; // oldest first
        private int count;
        private double first; // the delay before any change

        public EntityDelay(int pace)
            : this()
        {
            first = Pace.Period(pace) - 1;
        }

        public readonly double At(double tick)
        {
            for (int i = count - 1; i >= 0; i--)
            {
                ref Change change = ref changes![i];
                if (change.Start <= tick)
                {
                    return tick >= change.End ? change.To : change.From + ((change.To - change.From) * (tick - change.Start) / (change.End - change.Start));
                }
            }
            return first;
        }

        public readonly double DelayedTick(Timeline timeline)
        {
            double tick = timeline.Drawn + timeline.Spare, delayed = tick - At(tick);
            for (int i = count - 1; i >= 0; i--)
            {
                if (changes![i].Rest != 0 && changes[i].Start <= tick)
                {
                    delayed = Math.Max(delayed, changes[i].Rest);
                    break;
                }
            }
            return Math.Min(delayed, timeline.Drawn);
        }

        /// <summary>Adds the change from the pace of one keyframe to that of the next.</summary>
        public void Add(in Keyframe before, in Keyframe after)
        {
            var change = new Change { Start = after.Tick - 1, From = At(after.Tick - 1), To = Pace.Period(after.Pace) - 1 };
            if (before.IsAtRest && before.Tick + change.From < after.Tick - 1)
            {
                change.Start = change.End = Reaches(before.Tick);
                change.From = change.Start - before.Tick;
                change.Rest = change.Start < after.Tick - 1 ? before.Tick : 0;
            }
            else
            {
                change.End = change.To > change.From ? after.Tick + change.To : change.Start + (4 * (change.From - change.To));
            }
            changes ??= new Change[MaxChanges];
            if (count == MaxChanges)
            {
                count--;
                Array.Copy(changes, 1, changes, 0, count);
            }
            changes[count] = change;
            count++;
            first = changes[0].From;
        }

        // Returns the tick at which an entity with this delay is drawn at a tick.
        private readonly double Reaches(long tick)
        {
            for (int i = count - 1; i >= 0; i--)
            {
                ref Change change = ref changes![i];
                double from = change.Start - change.From, to = change.End - change.To;
                if (from <= tick)
                {
                    return tick >= to ? tick + change.To : change.Start + ((change.End - change.Start) * (tick - from) / (to - from));
                }
            }
            return tick + first;
        }

        private struct Change
        {
            public double Start, End, From, To;

            /// <summary>For a change at rest, the tick of the rest. Otherwise 0.</summary>
            public long Rest;
        }
    }
}
