using System;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Prediction
{
    /// <summary>The private copies of an entity on which the game's steps run. Their numbers are not rounded.</summary>
    internal sealed class Model
    {
        public StepCount StepsTaken;

        private readonly World world;
        private readonly EntityType type;
        private Mirror? confirmed;
        private Value[]? noted;
        private bool isRounded; // The confirmed copy has had to take a rounded value since the last exact pose.

        public Model(World world, EntityType type) => (this.world, this.type, Live) = (world, type, new Mirror(type));

        /// <summary>The copy that is drawn.</summary>
        public Mirror Live { get; }

        /// <summary>The copy as of the last pose, from which every replay starts.</summary>
        public Mirror Confirmed => confirmed ??= new Mirror(type);

        /// <summary>In the scene, the live copy's rounded fields as they were last noted.</summary>
        public Value[] Noted => noted ??= new Value[type.Layout.Width];

        /// <summary>Outside the scene, the last frame applied to the live copy, or its tick if it is simulated.</summary>
        public long At { get; set; }

        public long ConfirmedAt { get; set; }

        /// <summary>The live copy's place before the latest step.</summary>
        public Vec3 Previous { get; set; }

        /// <summary>By how many steps a pose may move the entity without that counting as a correction.</summary>
        public double Slack => isRounded ? 2 : 0.5;

        public static long Weigh(EntityType type) => 512 + (6L * Value.Size * type.Layout.Width) + (2 * type.PaddingWeight);

        /// <summary>Whether two places are further apart than a slack on any axis.</summary>
        public static bool Differ(Vec3 a, Vec3 b, double slack) => Math.Abs(a.X - b.X) > slack || Math.Abs(a.Y - b.Y) > slack || Math.Abs(a.Z - b.Z) > slack;

        public void Clear()
        {
            Live.Clear();
            confirmed?.Clear();
            (At, ConfirmedAt, Previous, isRounded) = (0, 0, default, false);
        }

        /// <summary>Runs the type's ordinary step for each input that a frame holds.</summary>
        public void ApplyFrame(Mirror copy, long frame)
        {
            copy.Push();
            foreach (StepBinding step in type.Binding!.Steps)
            {
                if (world.Inputs.Find(frame, step.Input) is Value[] input)
                {
                    step.Run(copy.Target, input, new TickStep(world));
                }
            }
            copy.Pull();
        }

        /// <summary>Runs the step of a simulated type, and perhaps rounds the fields that poses never give exactly.</summary>
        public void Simulate(Mirror copy, bool roundsTexts)
        {
            if (type.Binding?.IsSimulated != true)
            {
                if (type.Binding != null && !type.IsWarnedOfNoStep)
                {
                    type.IsWarnedOfNoStep = true;
                    world.Game.Warn($"the server simulates the type \"{type.Binding.Name}\", so its entities stand still until the game calls Simulate");
                }
                return;
            }
            copy.Push();
            type.Binding.Simulate(copy.Target, world.Inputs.TickSeconds);
            copy.Pull();
            foreach (Field field in type.Layout.Fields)
            {
                if (roundsTexts && !field.Type.IsScalar)
                {
                    Value.Copy(field, copy.Values, type.Scratch);
                    Rounding.Round(field, type.Scratch);
                    copy.Set(field, type.Scratch);
                }
            }
        }

        /// <summary>Starts the live copy again from a pose, for an entity outside the scene.</summary>
        public void Restart(FieldsHeader pose, Value[] state, bool isFirst)
        {
            if (type.IsSimulated)
            {
                Live.Clear();
                foreach (Field field in type.Layout.Fields)
                {
                    if (!field.IsRestricted)
                    {
                        Live.Set(field, state);
                    }
                }
                SetPose(Live, pose);
                At = pose.Tick;
                return;
            }
            long last = Math.Min(pose.Input, world.Inputs.Newest);
            for (long frame = Math.Max(ConfirmedAt + 1, world.Inputs.Oldest); frame <= last && world.StepBudget.TryTake(ref StepsTaken); frame++)
            {
                ApplyFrame(Confirmed, frame);
            }
            Reconcile(pose, state, isFirst);
            Live.SetAll(Confirmed.Values);
            At = ConfirmedAt = pose.Input;
        }

        /// <summary>Makes the confirmed copy agree with a pose and a state, and keeps what precision it can.</summary>
        public void Reconcile(FieldsHeader pose, Value[] state, bool isFirst)
        {
            Layout layout = type.Layout;
            bool replaced = false;
            foreach (Field field in layout.Fields)
            {
                if ((pose.Exact && field.Type.IsScalar) || !Rounding.RoundsTo(field, Confirmed.Values, state, type.Scratch))
                {
                    Confirmed.Set(field, state);
                    replaced = true;
                }
            }
            if (pose.Exact)
            {
                SetPose(Confirmed, pose);
            }
            else
            {
                Vec3 position = layout.SwapAxes(Confirmed.Position);
                Confirmed.Position = layout.SwapAxes(new Vec3(
                    ReconcileAxis(position.X, pose.Place.X, ref replaced),
                    ReconcileAxis(position.Y, pose.Place.Y, ref replaced),
                    ReconcileAxis(position.Z, pose.Place.Z, ref replaced)));
            }
            isRounded = !pose.Exact && (isRounded || replaced || isFirst);
        }

        /// <summary>Gives a copy a pose's place, and the numbers that it lists.</summary>
        public void SetPose(Mirror copy, FieldsHeader pose)
        {
            Layout layout = type.Layout;
            Vec3 position = pose.Place.ToVec3() * layout.Step;
            foreach ((int index, double number) in pose.Numbers)
            {
                if (index < 3)
                {
                    position = new Vec3(index == 0 ? number : position.X, index == 1 ? number : position.Y, index == 2 ? number : position.Z);
                    continue;
                }
                (int at, int component) = ((index - 3) / 4, (index - 3) % 4);
                Field? field = at < layout.Fields.Length ? layout.Fields[at] : null;
                if (field?.Type.Kind is FieldKind.Int or FieldKind.Fixed or FieldKind.Angle or FieldKind.Quat && component < field.Type.Width)
                {
                    copy.Set(field.Offset + component, field.Type.Kind == FieldKind.Int ? new Value((long)number) : Value.Of(number));
                }
            }
            copy.Position = layout.SwapAxes(position);
        }

        private double ReconcileAxis(double coordinate, int steps, ref bool replaced)
        {
            bool isNear = Math.Abs((coordinate / type.Layout.Step) - steps) <= 0.51;
            replaced |= !isNear;
            return isNear ? coordinate : steps * type.Layout.Step;
        }
    }

    /// <summary>How many steps something has taken in a picture.</summary>
    internal struct StepCount
    {
        public long Picture;
        public int Steps;
    }

    /// <summary>Limits the steps of one picture, so that a server cannot make an update take for ever.</summary>
    internal sealed class StepBudget
    {
        private const int MaxFree = 32, MaxEach = 1024, MaxInAll = 65536;

        private long picture;
        private int free, left;

        public void BeginPicture(double elapsedTicks) => (picture, free, left) = (picture + 1, (int)Math.Min(Math.Ceiling(elapsedTicks), MaxFree), MaxInAll);

        /// <summary>Counts one step of so many entities, or returns false if it has to wait.</summary>
        public bool TryTake(ref StepCount count, int entities = 1)
        {
            if (count.Picture != picture)
            {
                count = new StepCount { Picture = picture };
            }
            if (count.Steps >= free && (count.Steps >= free + MaxEach || left <= 0))
            {
                return false;
            }
            left -= count.Steps < free ? 0 : entities;
            count.Steps++;
            return true;
        }
    }
}
