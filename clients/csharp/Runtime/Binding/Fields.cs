using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.Wire;

namespace Reckon
{
    /// <summary>A class or struct that travels: an entity, an input, the value of an event, or a part of one.</summary>
    public interface IFields
    {
        /// <summary>
        /// Names each field to the library, which then reads or writes it. It must add the same fields in the same
        /// order every time, and do nothing else. "reckon gen csharp" writes this method.
        /// </summary>
        void Bind(Fields fields);
    }

    /// <summary>Takes the fields of an <see cref="IFields"/>. They are matched with the server's by name.</summary>
    public sealed class Fields
    {
        private readonly Text?[] texts = new Text?[256];
        private Pass pass;

        internal Fields()
        {
        }

        private enum Task
        {
            Describe,
            Load,
            Store,
            Read,
            Write,
        }

        internal MsgpackReader Reader { get; } = new MsgpackReader();

        internal MsgpackWriter Writer { get; } = new MsgpackWriter();

        /// <summary>For each struct that is being read from msgpack, where the value of each member starts.</summary>
        internal List<int> Starts { get; } = new List<int>(64);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref bool value) => Add(name, ref value, Codec.Bool);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref sbyte value) => Add(name, ref value, Codec.SByte);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref byte value) => Add(name, ref value, Codec.Byte);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref short value) => Add(name, ref value, Codec.Short);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref ushort value) => Add(name, ref value, Codec.UShort);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref int value) => Add(name, ref value, Codec.Int);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref uint value) => Add(name, ref value, Codec.UInt);

        /// <summary>Adds a field, which may be an entity's ID.</summary>
        public void Add(string name, ref long value) => Add(name, ref value, Codec.Long);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref ulong value) => Add(name, ref value, Codec.ULong);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref float value) => Add(name, ref value, Codec.Float);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref double value) => Add(name, ref value, Codec.Double);

        /// <summary>Adds a field.</summary>
        public void Add(string name, ref string value) => Add(name, ref value, Codec.String);

        /// <summary>Adds a field of bytes, or one that the server's type encodes for itself.</summary>
        public void Add(string name, ref byte[] value) => Add(name, ref value, Codec.Bytes);

        /// <summary>Adds a field that has fields of its own, such as a position.</summary>
        public void Add<T>(string name, ref T value)
            where T : IFields, new() => Add(name, ref value, Codec.Of<T>());

        /// <summary>Adds a field of any type, such as a list with <c>Codec.List(Codec.Int)</c>.</summary>
        public void Add<T>(string name, ref T value, Codec<T> codec)
        {
            if (pass.Task == Task.Describe)
            {
                pass.Described!.Add(new Member(name, codec));
                return;
            }
            int index = pass.Next;
            pass.Next++;
            if (index >= pass.Plan.Members.Length || pass.Plan.Declared[index].Codec != codec)
            {
                throw new InvalidOperationException($"Bind must add the same fields every time, but \"{name}\" is not where it was.");
            }
            Plan? plan = pass.Plan.Members[index];
            if (plan == null)
            {
                return;
            }
            switch (pass.Task)
            {
                case Task.Load when pass.Slots.Includes(plan):
                    codec.Load(this, plan, pass.Slots, ref value);
                    break;
                case Task.Store when pass.Slots.Includes(plan):
                    codec.Store(this, plan, pass.Slots, ref value);
                    break;
                case Task.Read:
                    Reader.Position = Starts[pass.Argument + index];
                    codec.Read(this, plan, ref value);
                    break;
                case Task.Write when pass.Argument < 0:
                    Writer.String(pass.Plan.Keys[index]);
                    codec.Write(this, plan, ref value);
                    break;
                case Task.Write when pass.Argument == index:
                    codec.Write(this, plan, ref value);
                    break;
            }
        }

        internal static Member[] Describe<T>(ref T value)
            where T : IFields
        {
            var described = new List<Member>();
            new Fields().Run(new Pass { Task = Task.Describe, Described = described }, ref value);
            return described.ToArray();
        }

        internal void Load<T>(Plan plan, Slots slots, ref T value)
            where T : IFields => Run(new Pass { Task = Task.Load, Plan = plan, Slots = slots }, ref value);

        internal void Store<T>(Plan plan, Slots slots, ref T value)
            where T : IFields => Run(new Pass { Task = Task.Store, Plan = plan, Slots = slots }, ref value);

        /// <summary>Reads the members whose places are in <see cref="Starts"/>, from this index on.</summary>
        internal void Read<T>(Plan plan, int firstStart, ref T value)
            where T : IFields => Run(new Pass { Task = Task.Read, Plan = plan, Argument = firstStart }, ref value);

        /// <summary>Writes the value of one member, or with -1 the names and values of all.</summary>
        internal void Write<T>(Plan plan, int only, ref T value)
            where T : IFields => Run(new Pass { Task = Task.Write, Plan = plan, Argument = only }, ref value);

        /// <summary>Encodes a string. Recent ones are remembered, so that storing the same again allocates nothing.</summary>
        internal Text TextOf(string value)
        {
            ref Text? known = ref texts[value.GetHashCode(StringComparison.Ordinal) & (texts.Length - 1)];
            Text text = known != null && known.ToString() == value ? known : new Text(value);
            known = value.Length <= 256 ? text : known;
            return text;
        }

        private void Run<T>(Pass inner, ref T value)
            where T : IFields
        {
            Pass outer = pass;
            pass = inner;
            value.Bind(this);
            pass = outer;
        }

        private struct Pass
        {
            public Task Task;
            public Plan Plan;
            public Slots Slots;
            public int Next, Argument;
            public List<Member>? Described;
        }
    }
}
