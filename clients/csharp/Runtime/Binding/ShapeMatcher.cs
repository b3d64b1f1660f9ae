using System;
using System.Collections.Generic;
using Reckon.Wire;

namespace Reckon.Binding
{
    /// <summary>Matches the game's types with the shapes of the server's events and calls.</summary>
    internal sealed class ShapeMatcher
    {
        private readonly List<Shape> shapes;
        private readonly Action<string> warn;
        private readonly Dictionary<(Codec, Shape), Plan> plans = new Dictionary<(Codec, Shape), Plan>();

        // Types can contain themselves, and a server's chain of shapes can be longer than the stack.
        private readonly Queue<(Codec Codec, Plan Plan, string Name)> unfinished = new Queue<(Codec, Plan, string)>();
        private string owner = "", name = "";

        public ShapeMatcher(List<Shape> shapes, Action<string> warn) => (this.shapes, this.warn) = (shapes, warn);

        /// <summary>Matches a type with the shape of an index, or with any value for -1. The owner is how errors name it.</summary>
        public Plan Match(Codec codec, int shape, string owner)
        {
            (this.owner, name) = (owner, "");
            Plan root = Part(codec, shape < 0 ? Shape.Any : shapes[shape]);
            while (unfinished.Count > 0)
            {
                (Codec next, Plan plan, string field) = unfinished.Dequeue();
                name = field;
                if (!next.Accepts(this, plan))
                {
                    string size = plan.Shape.Bits != 0 ? $" of {plan.Shape.Bits} bits" : plan.Shape.Length != 0 ? $" of length {plan.Shape.Length}" : "";
                    throw Error($"the server's kind is {Printable.Quote(plan.Shape.Kind)}{size}, which the game's {next.Name} cannot hold");
                }
            }
            return root;
        }

        /// <summary>Returns the plan for a part of a value. It is completed before <see cref="Match"/> returns.</summary>
        public Plan Part(Codec codec, Shape shape, string? field = null)
        {
            if (!plans.TryGetValue((codec, shape), out Plan? plan))
            {
                plan = new Plan { Shape = shape };
                plans.Add((codec, shape), plan);
                unfinished.Enqueue((codec, plan, field ?? name));
            }
            return plan;
        }

        /// <summary>Returns the shape of a part. The parts of any value are any values.</summary>
        public Shape PartOf(Shape whole, int index) => whole.IsAny ? Shape.Any : shapes[index];

        /// <summary>Returns an error that names the value that is being matched.</summary>
        public SchemaException Error(string cause) => new SchemaException($"{Describe(name)}: {cause}");

        public void WarnOfMissing(string field) => warn($"{Describe(field)}: the server has no such field");

        private string Describe(string field) => field.Length == 0 ? owner : $"{owner}, field {field}";
    }
}
