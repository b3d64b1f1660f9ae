using System;
using Reckon.Wire;

namespace Reckon.Binding
{
    /// <summary>How one of the game's values corresponds to the server's. Plans are made at each welcome.</summary>
    internal sealed class Plan
    {
        /// <summary>In an entity or an input, the server's type. It is null for a struct or an array.</summary>
        public FieldType? Type { get; set; }

        /// <summary>In an entity or an input, the index of the <see cref="Value"/> within its state or element.</summary>
        public int Offset { get; set; }

        /// <summary>In an event or a call, the server's shape.</summary>
        public Shape Shape { get; set; } = Shape.Any;

        /// <summary>The game's members of a struct.</summary>
        public Member[] Declared { get; set; } = Array.Empty<Member>();

        /// <summary>A plan for each of those, or for each element of an array. It is null if the server lacks it.</summary>
        public Plan?[] Members { get; set; } = Array.Empty<Plan?>();

        /// <summary>In an event or a call, the server's name for each member, also as UTF-8.</summary>
        public string[] Keys { get; set; } = Array.Empty<string>();

        public byte[][] EncodedKeys { get; set; } = Array.Empty<byte[]>();

        /// <summary>For each field of a tuple, the index of the game's member, or -1.</summary>
        public int[] TupleOrder { get; set; } = Array.Empty<int>();

        public Plan? Key { get; set; }

        public Plan? Element { get; set; }
    }

    /// <summary>A field that the game has added in its Bind method.</summary>
    internal readonly struct Member
    {
        public Member(string name, Codec codec) => (Name, Codec) = (name, codec);

        public string Name { get; }

        public Codec Codec { get; }
    }

    /// <summary>The values of a state or of one element, and perhaps which of them are to be copied.</summary>
    internal readonly struct Slots
    {
        private readonly Value[] values;
        private readonly int start;
        private readonly bool[]? only;

        public Slots(Value[] values, int start = 0, bool[]? only = null) => (this.values, this.start, this.only) = (values, start, only);

        public ref Value this[Plan plan] => ref values[start + plan.Offset];

        public bool Includes(Plan plan) => only == null || plan.Type == null || only[plan.Offset];
    }
}
