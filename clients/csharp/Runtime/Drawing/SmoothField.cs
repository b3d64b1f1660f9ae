using System;
using System.Collections.Generic;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>Draws one smooth field of one entity. docs/protocol-drawing.md defines each name and each rule.</summary>
    internal sealed class SmoothField
    {
        public const long Size = 512;

        private const int SampleSize = 48;

        private readonly Entity entity;
        private readonly World world;
        private readonly int index, pace;
        private readonly List<(long Tick, long Period, Quat Value)> samples = new List<(long, long, Quat)>(4);
        private Quat value, earlierInModel, laterInModel;
        private Vec3 offset;
        private double tick, share;
        private bool isMoving, isHandedBack;

        public SmoothField(Entity entity, World world, int index)
        {
            (this.entity, this.world, this.index) = (entity, world, index);
            Field = entity.Type.Layout.Fields[index];
            pace = Pace.OfRate(Field.Rate, world.Timeline.TickRate);
        }

        public Field Field { get; }

        public Quat Drawn => Add(value, offset * share);

        private Timeline Timeline => world.Timeline;

        private Quat ModelValue => Add(laterInModel, Difference(earlierInModel, laterInModel) * (entity.StepShare - 1));

        public void Start(long updateTick)
        {
            Clear();
            (value, tick) = (In(entity.State), Pace.Last(pace, updateTick));
            if (entity.Type.Extrapolates)
            {
                samples.Add(((long)tick, Pace.Period(SamplingPace(updateTick)), value));
            }
        }

        public void AddSample(WaitingUpdate update)
        {
            if (!update.Fields.Sets(index))
            {
                return;
            }
            (long Tick, long Period, Quat Value) sample = SampleOf(update);
            if (entity.Type.Extrapolates && entity.TeleportsAt(update.Tick))
            {
                Clear();
                value = sample.Value;
            }
            if (samples.Count > 0 && samples[samples.Count - 1].Tick >= sample.Tick)
            {
                samples.RemoveAt(samples.Count - 1);
            }
            else if (samples.Count == (entity.Type.Extrapolates ? 3 : 64))
            {
                samples.RemoveAt(0);
            }
            if (entity.Type.Interpolates && !isMoving)
            {
                tick = Math.Max(tick, FieldTick() - Timeline.Elapsed);
            }
            entity.Charge(samples.Count == samples.Capacity ? SampleSize * samples.Count : 0);
            samples.Add(sample);
            isMoving = true;
        }

        public void SetBack() => tick = Math.Min(tick, Timeline.Drawn);

        /// <summary>Starts to blend from a value that prediction or the game's writes have shown.</summary>
        public void HandBack(Quat from) => (offset, share, isMoving, isHandedBack) = (Difference(value, from), 1, true, true);

        public void TakePlaceOf(Value[] standIn)
        {
            if (!entity.Writes(Field))
            {
                (offset, share, isMoving) = (Difference(value, WithinRange(standIn)), 1, true);
                Show(Drawn);
            }
        }

        public void AdvanceModelSamples() => (earlierInModel, laterInModel) = (laterInModel, WithinRange(entity.Model!.Live.Values));

        /// <summary>Sets both samples to the model's value. With unlessSame they stay, if the later one has that value.</summary>
        public void ResetModelSamples(bool unlessSame)
        {
            Quat now = WithinRange(entity.Model!.Live.Values);
            if (!unlessSame || now != laterInModel)
            {
                earlierInModel = laterInModel = now;
            }
        }

        public void FindModelValue() => value = ModelValue;

        public void RefindModelValue(bool atOnce)
        {
            Quat now = ModelValue;
            if (atOnce)
            {
                (value, share) = (now, 0);
            }
            else if (now != value)
            {
                Correct(now);
            }
        }

        /// <summary>Returns the field's value in a state, as it would be sent.</summary>
        public Quat RoundedIn(Value[] state)
        {
            Value.Copy(Field, state, entity.Type.Scratch);
            Rounding.Round(Field, entity.Type.Scratch);
            return In(entity.Type.Scratch);
        }

        /// <summary>Puts a value in the game's copy.</summary>
        public void Show(Quat shown)
        {
            for (int i = 0; i < Field.Type.Width; i++)
            {
                entity.Copy.Set(Field.Offset + i, Value.Of(shown[i]));
            }
        }

        public void Draw()
        {
            Quat before = value;
            bool isActive;
            if (entity.Model != null)
            {
                (value, isActive) = (ModelValue, Difference(earlierInModel, laterInModel) != default);
            }
            else
            {
                isActive = entity.Type.Interpolates ? Interpolate() : Extrapolate(ref before);
            }
            if (share > 0)
            {
                FadeOffset(before);
            }
            bool wasMoving = isMoving;
            isMoving = isActive || share > 0;
            if ((isMoving || wasMoving) && !entity.Writes(Field))
            {
                Show(isMoving ? Drawn : entity.Model != null ? value : In(entity.State));
            }
        }

        private void FadeOffset(Quat before)
        {
            if (isHandedBack)
            {
                (offset, isHandedBack) = (Difference(value, Add(before, offset * share)), false);
                return;
            }
            share *= entity.FadeFactor(Difference(before, value), offset * share);
            if (!(share >= 0.001))
            {
                (offset, share) = (default, 0);
            }
        }

        private bool Interpolate()
        {
            WaitingUpdate? waiting = entity.FirstWaiting;
            if (!isMoving && waiting == null)
            {
                return false;
            }
            double now = FieldTick();
            tick = isMoving ? tick : Math.Max(tick, now - Timeline.Elapsed);
            for (; samples.Count > 0 && samples[0].Tick <= now; samples.RemoveAt(0))
            {
                if (samples[0].Tick < tick && !entity.TeleportsAt(samples[0].Tick))
                {
                    Correct(samples[0].Value); // It came too late.
                }
                else
                {
                    (value, tick) = (samples[0].Value, samples[0].Tick);
                }
            }
            bool hasNext = samples.Count > 0 || waiting?.Fields.Sets(index) == true;
            if (hasNext)
            {
                (long nextTick, _, Quat next) = samples.Count > 0 ? samples[0] : SampleOf(waiting!);
                if (nextTick > now && !entity.TeleportsAt(nextTick))
                {
                    double from = Math.Max(Pace.Last(SamplingPace(nextTick - 1), world.Log.CheckedBefore(nextTick)), tick);
                    from = pace == Pace.Full && entity.Path != null ? Math.Max(from, entity.Path.InForce(nextTick - 1).Tick) : from;
                    value = now > from ? Add(value, Difference(value, next) * ((now - from) / (nextTick - from))) : value;
                }
            }
            tick = Math.Max(tick, now);
            return hasNext;
        }

        private bool Extrapolate(ref Quat before)
        {
            double now = Timeline.Drawn + Timeline.Lead;
            if (!isMoving || samples.Count == 0)
            {
                tick = now;
                return false;
            }
            (long newestTick, long period, Quat newest) = samples[samples.Count - 1];
            Vec3 speed = Timeline.Drawn + Timeline.Spare > newestTick + period ? default : Speed();
            before = Add(newest, speed * (tick - newestTick));
            if (Difference(value, before).Length > 1e-9)
            {
                Correct(before);
            }
            (value, tick) = (Add(newest, speed * (now - newestTick)), now);
            return speed != default;
        }

        private Vec3 Speed()
        {
            Vec3 speed = default;
            for (int i = 1; i < samples.Count; i++)
            {
                long ticks = samples[i].Tick - samples[i - 1].Tick;
                Vec3 later = Difference(samples[i - 1].Value, samples[i].Value) / ticks;
                if (ticks > 3 * samples[i - 1].Period || (i == 2 && !(Vec3.Dot(speed, later) > 0)))
                {
                    return default;
                }
                speed = i == 2 && later.Length > speed.Length ? later * (speed.Length / later.Length) : later;
            }
            return speed;
        }

        private double FieldTick()
        {
            double own = entity.IsResting ? entity.OwnTick : entity.ShownTick;
            return pace < entity.PaceAt((long)own) ? own - (Pace.Period(pace) - 1) : own;
        }

        private int SamplingPace(long at) => Math.Min(pace, entity.PaceAt(at));

        private (long, long, Quat) SampleOf(WaitingUpdate update) =>
            (Pace.Last(pace, update.Tick), Pace.Period(SamplingPace(update.Tick)), In(update.Fields.Values));

        private void Correct(Quat to)
        {
            offset = Difference(to, Drawn);
            (value, share) = (to, offset == default ? 0 : 1);
        }

        private void Clear()
        {
            samples.Clear();
            (offset, share, isMoving, isHandedBack) = (default, 0, false, false);
        }

        private Quat WithinRange(Value[] state)
        {
            Quat rounded = RoundedIn(state);
            Vec3 rest = Difference(rounded, In(state));
            return double.IsFinite(rest.X) ? Add(rounded, rest) : rounded;
        }

        private Quat In(Value[] state) => Field.Type.Kind == FieldKind.Quat ? Value.QuatAt(state, Field.Offset) : new Quat(state[Field.Offset].Number, 0, 0, 0);

        private Vec3 Difference(Quat from, Quat to) => SmoothMath.Difference(Field.Type, from, to);

        private Quat Add(Quat to, Vec3 difference) => SmoothMath.Add(Field.Type, to, difference);
    }
}
