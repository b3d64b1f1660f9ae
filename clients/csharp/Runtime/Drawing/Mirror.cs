using System;
using Reckon.Binding;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>
    /// A state, and an object of the game's class that reflects it. The library works on the state. It pushes what
    /// it has set into the object before the game looks, and pulls what the game may have changed.
    /// </summary>
    internal sealed class Mirror
    {
        private readonly EntityType type;
        private readonly bool[] unpushed;
        private bool anyUnpushed;
        private object? target;

        /// <summary>Makes a mirror of zeros, or of an object that the game has made.</summary>
        public Mirror(EntityType type, object? target = null)
        {
            (this.type, this.target) = (type, target);
            Values = new Value[type.Layout.Width];
            unpushed = new bool[Values.Length];
            anyUnpushed = target == null;
            unpushed.AsSpan().Fill(anyUnpushed);
        }

        /// <summary>The state. Change it only through this class.</summary>
        public Value[] Values { get; }

        /// <summary>The game's object, as of the last push. The type must have a binding.</summary>
        public object Target => target ??= type.Binding!.Create();

        /// <summary>The position, in the game's units and axes.</summary>
        public Vec3 Position
        {
            get => type.Layout.PositionOf(Values);
            set
            {
                int at = type.Layout.PositionOffset;
                Set(at, Value.Of(value.X));
                Set(at + 1, Value.Of(value.Y));
                Set(at + 2, Value.Of(type.Layout.Dimensions == 3 ? value.Z : 0));
            }
        }

        /// <summary>The position, in steps.</summary>
        public Vec3 Place => type.Layout.ToSteps(Position);

        public void Set(int slot, Value value)
        {
            // Copying a text or a container that the object already has would be a waste.
            if (value.Reference == null || value.Reference != Values[slot].Reference)
            {
                (Values[slot], unpushed[slot], anyUnpushed) = (value, true, true);
            }
        }

        public void Set(Field field, Value[] from)
        {
            for (int slot = field.Offset; slot < field.Offset + field.Type.Width; slot++)
            {
                Set(slot, from[slot]);
            }
        }

        public void SetAll(Value[] from)
        {
            for (int slot = 0; slot < Values.Length; slot++)
            {
                Set(slot, from[slot]);
            }
        }

        public void Clear()
        {
            for (int slot = 0; slot < Values.Length; slot++)
            {
                Set(slot, default);
            }
        }

        /// <summary>Lets go of the object, and of all values but numbers.</summary>
        public void Release()
        {
            target = null;
            for (int slot = 0; slot < Values.Length; slot++)
            {
                Values[slot] = new Value(Values[slot].Integer);
            }
        }

        /// <summary>Brings the object up to date.</summary>
        public void Push()
        {
            if (anyUnpushed && type.Binding != null)
            {
                type.Binding.Load(type.Fields, type.Plan!, new Slots(Values, 0, unpushed), Target);
                unpushed.AsSpan().Clear();
                anyUnpushed = false;
            }
        }

        /// <summary>Reads the object back, or only some of its values.</summary>
        public void Pull(bool[]? only = null)
        {
            Push();
            type.Binding?.Store(type.Fields, type.Plan!, new Slots(Values, 0, only), Target);
        }
    }
}
