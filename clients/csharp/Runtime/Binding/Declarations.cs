using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.Wire;

namespace Reckon.Binding
{
    /// <summary>An <see cref="EntitySet{T}"/> as the library sees it, without its type argument.</summary>
    internal abstract class EntityBinding
    {
        protected EntityBinding(string name, Codec codec) => (Name, Codec) = (name, codec);

        public string Name { get; }

        public Codec Codec { get; }

        /// <summary>The server's type in the present epoch, or null.</summary>
        public EntityType? Type { get; set; }

        /// <summary>The predicted steps, in the server's order of inputs.</summary>
        public List<StepBinding> Steps { get; } = new List<StepBinding>();

        /// <summary>Whether those are tick steps.</summary>
        public bool StepsEveryTick { get; set; }

        public abstract bool IsSimulated { get; }

        /// <summary>Whether the game wants to be told of changes.</summary>
        public abstract bool IsWatched { get; }

        public void SortSteps() => Steps.SortByInsertion((a, b) => a.Input.Index < b.Input.Index);

        public abstract object Create();

        public abstract void Load(Fields fields, Plan plan, Slots slots, object target);

        public abstract void Store(Fields fields, Plan plan, Slots slots, object source);

        public abstract void Simulate(object target, double seconds);

        public abstract void OnEnter(long id, object value);

        public abstract void OnChange(long id, object old, object value);

        public abstract void OnExit(long id, object value, ExitReason reason);
    }

    /// <summary>An <see cref="InputType{T}"/> as the library sees it.</summary>
    internal abstract class InputBinding
    {
        protected InputBinding(string name, Codec codec, int slot) => (Name, Codec, Slot) = (name, codec, slot);

        public string Name { get; }

        public Codec Codec { get; }

        /// <summary>Its index among the game's inputs.</summary>
        public int Slot { get; }

        /// <summary>Its index among the server's inputs in the present epoch, or -1.</summary>
        public int Index { get; private set; } = -1;

        public abstract bool IsSampled { get; }

        protected Plan? Plan { get; private set; }

        /// <summary>The state of an input that is missing.</summary>
        protected Value[] Zeros { get; private set; } = System.Array.Empty<Value>();

        public void Adopt(int index, Plan? plan, int width) => (Index, Plan, Zeros) = (index, plan, new Value[width]);

        /// <summary>Asks the game for the input, and stores it in a state.</summary>
        public abstract void Sample(Value[] state);
    }

    /// <summary>One of the game's predicted steps.</summary>
    internal abstract class StepBinding
    {
        protected StepBinding(InputBinding input) => Input = input;

        public InputBinding Input { get; }

        /// <summary>Runs the step. The input is null if it is missing.</summary>
        public abstract void Run(object target, Value[]? input, TickStep step);
    }
}
