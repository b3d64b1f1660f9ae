using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>One of the server's types during an epoch, with its entities and the game's class for it.</summary>
    internal sealed class EntityType
    {
        private readonly World world;
        private readonly Stack<WaitingUpdate> spareUpdates = new Stack<WaitingUpdate>();
        private Mirror? old;

        public EntityType(World world, ServerType described, EntityBinding? binding, Plan? plan)
        {
            (this.world, Described, Binding, Plan) = (world, described, binding, plan);
            Layout = described.Layout;
            Pace = State.Pace.OfRate(described.Rate, world.Welcome.TickRate);
            IsTracked = !IsSimulated && (Layout.HasPosition || Array.Exists(Layout.Fields, field => field.IsSmooth));
            Scratch = new Value[Layout.Width];
            ClientSlots = new bool[Layout.Width];
            OrientationSlots = new bool[Layout.Width];
            PositionSlots = new bool[Layout.Width];
            PositionSlots.AsSpan(Layout.PositionOffset).Fill(true);
            ClientSlots.AsSpan(Layout.PositionOffset).Fill(Layout.HasClientPosition);
            var smooth = new List<int>();
            for (int i = 0; i < Layout.Fields.Length; i++)
            {
                Field field = Layout.Fields[i];
                ClientSlots.AsSpan(field.Offset, field.Type.Width).Fill(field.IsClient);
                OrientationSlots.AsSpan(field.Offset, field.Type.Width).Fill(field.IsOrientation);
                if (field.IsSmooth && !Snaps && !IsSimulated)
                {
                    smooth.Add(i);
                    HasSmoothClientField |= field.IsClient;
                    LongestFieldPeriod = Math.Max(LongestFieldPeriod, State.Pace.Period(State.Pace.OfRate(field.Rate, world.Welcome.TickRate)));
                }
                PaddingWeight += field.Type.Padded ? field.Type.MaxLength : 0;
            }
            SmoothFields = smooth.ToArray();
        }

        public ServerType Described { get; }

        public Layout Layout { get; }

        /// <summary>The game's declaration of the type, or null if it has none. Its entities are then never seen.</summary>
        public EntityBinding? Binding { get; }

        public Plan? Plan { get; }

        /// <summary>The pace of the type's own rate.</summary>
        public int Pace { get; }

        public bool IsTracked { get; }

        public bool IsSimulated => Described.IsSimulated;

        public bool Interpolates => Described.Smoothing == Smoothing.Interpolate;

        public bool Extrapolates => Described.Smoothing == Smoothing.Extrapolate;

        public bool Snaps => Described.Smoothing == Smoothing.Snap;

        public bool HasOrdinaryStep => !IsSimulated && Binding?.Steps.Count > 0 && !Binding.StepsEveryTick;

        public bool HasTickSteps => !IsSimulated && Binding?.StepsEveryTick == true && world.Inputs.AnySampled;

        /// <summary>The indexes of the fields that are smoothed.</summary>
        public int[] SmoothFields { get; }

        public bool HasSmoothClientField { get; }

        public long LongestFieldPeriod { get; }

        /// <summary>The memory that the game's arrays of fixed length take, even when they are all zeros.</summary>
        public long PaddingWeight { get; }

        /// <summary>For each value of a state, whether an owner writes it.</summary>
        public bool[] ClientSlots { get; }

        public bool[] PositionSlots { get; }

        public bool[] OrientationSlots { get; }

        /// <summary>A state that any code may overwrite.</summary>
        public Value[] Scratch { get; }

        /// <summary>The entities that have entered, in that order. Some may have exited in this picture.</summary>
        public List<Entity> Entities { get; } = new List<Entity>();

        /// <summary>How many of those have not exited.</summary>
        public int Count { get; set; }

        /// <summary>The object in which a change shows the game the old values.</summary>
        public Mirror Old => old ??= new Mirror(this);

        /// <summary>Whether the game has been warned of a value that did not fit, by the offset of its field.</summary>
        public HashSet<int> Warned { get; } = new HashSet<int>();

        public bool IsWarnedOfNoStep { get; set; }

        public Fields Fields => world.Game.Fields;

        public WaitingUpdate RentUpdate()
        {
            if (spareUpdates.Count > 0)
            {
                return spareUpdates.Pop();
            }
            world.Memory.Add(320 + (3L * Value.Size * Layout.Width));
            return new WaitingUpdate(Layout);
        }

        public void ReturnUpdate(WaitingUpdate update)
        {
            world.Memory.Remove(update.Fields.Weight);
            world.WaitingUpdates.Remove(update.WireSize);
            update.Fields.Clear();
            spareUpdates.Push(update);
        }
    }
}
