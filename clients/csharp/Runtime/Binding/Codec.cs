using System;
using System.Collections.Generic;
using Reckon.Binding;

namespace Reckon
{
    /// <summary>
    /// Says which C# type holds a value. It stands in for reflection, which ahead-of-time builds lack. The methods
    /// that combine codecs remember their results, so they are cheap to call from <see cref="IFields.Bind"/>.
    /// </summary>
    public abstract class Codec
    {
        private static readonly object Gate = new object();

        private (string Kind, Codec? Other, int Length, Codec Result)[] derived = System.Array.Empty<(string, Codec?, int, Codec)>();

        private protected Codec(string name) => Name = name;

        /// <summary>A bool.</summary>
        public static Codec<bool> Bool { get; } = new BoolCodec();

        /// <summary>An integer. The server's range must fit in it, as in each of the others.</summary>
        public static Codec<sbyte> SByte { get; } = new IntegerCodec<sbyte>("sbyte", sbyte.MinValue, (ulong)sbyte.MaxValue, x => (sbyte)x, x => x);

        /// <summary>An integer.</summary>
        public static Codec<byte> Byte { get; } = new IntegerCodec<byte>("byte", 0, byte.MaxValue, x => (byte)x, x => x);

        /// <summary>An integer.</summary>
        public static Codec<short> Short { get; } = new IntegerCodec<short>("short", short.MinValue, (ulong)short.MaxValue, x => (short)x, x => x);

        /// <summary>An integer.</summary>
        public static Codec<ushort> UShort { get; } = new IntegerCodec<ushort>("ushort", 0, ushort.MaxValue, x => (ushort)x, x => x);

        /// <summary>An integer, like Go's int32.</summary>
        public static Codec<int> Int { get; } = new IntegerCodec<int>("int", int.MinValue, int.MaxValue, x => (int)x, x => x);

        /// <summary>An integer, like Go's uint32.</summary>
        public static Codec<uint> UInt { get; } = new IntegerCodec<uint>("uint", 0, uint.MaxValue, x => (uint)x, x => x);

        /// <summary>An integer, like Go's int, or an entity's ID.</summary>
        public static Codec<long> Long { get; } = new IntegerCodec<long>("long", long.MinValue, long.MaxValue, x => x, x => x);

        /// <summary>An integer, like Go's uint.</summary>
        public static Codec<ulong> ULong { get; } = new IntegerCodec<ulong>("ulong", 0, ulong.MaxValue, x => (ulong)x, x => (long)x);

        /// <summary>A fractional number or an angle.</summary>
        public static Codec<float> Float { get; } = new FloatCodec<float>("float", x => (float)x, x => x);

        /// <summary>A fractional number or an angle.</summary>
        public static Codec<double> Double { get; } = new FloatCodec<double>("double", x => x, x => x);

        /// <summary>A string. Bytes that are not UTF-8 read as U+FFFD.</summary>
        public static Codec<string> String { get; } = new StringCodec();

        /// <summary>Bytes, or a value that the server's type encodes for itself.</summary>
        public static Codec<byte[]> Bytes { get; } = new BytesCodec();

        /// <summary>A time in an event or a call, to 100 ns.</summary>
        public static Codec<DateTimeOffset> Time { get; } = new TimeCodec();

        /// <summary>
        /// Go's any: null, a bool, long, ulong, double, string, byte[] or DateTimeOffset, a List&lt;object?&gt; or a
        /// Dictionary&lt;object, object?&gt;. Any number, IList or IDictionary may be sent.
        /// </summary>
        public static Codec<object?> Any { get; } = new AnyCodec();

        /// <summary>The type's name, for errors.</summary>
        internal string Name { get; }

        /// <summary>Whether the server flattens a value of this type into fields with dotted names.</summary>
        internal virtual bool IsFlattened => false;

        /// <summary>A class or struct with fields.</summary>
        public static Codec<T> Of<T>()
            where T : IFields, new() => StructCodec<T>.Instance;

        /// <summary>A Go slice.</summary>
        public static Codec<List<T>> List<T>(Codec<T> element) =>
            (Codec<List<T>>)(element.Find("list") ?? element.Remember(new ListCodec<T>(element), "list"));

        /// <summary>A Go array, of a fixed length.</summary>
        public static Codec<T[]> Array<T>(Codec<T> element, int length) =>
            (Codec<T[]>)(element.Find("array", null, length) ?? element.Remember(new ArrayCodec<T>(element, length), "array", null, length));

        /// <summary>A Go map.</summary>
        public static Codec<Dictionary<TKey, TValue>> Map<TKey, TValue>(Codec<TKey> key, Codec<TValue> value)
            where TKey : notnull =>
            (Codec<Dictionary<TKey, TValue>>)(key.Find("map", value) ?? key.Remember(new MapCodec<TKey, TValue>(key, value), "map", value));

        /// <summary>A Go map of struct{}.</summary>
        public static Codec<HashSet<T>> Set<T>(Codec<T> element) =>
            (Codec<HashSet<T>>)(element.Find("set") ?? element.Remember(new SetCodec<T>(element), "set"));

        /// <summary>A Go pointer, to what is a value type in C#.</summary>
        public static Codec<T?> Nullable<T>(Codec<T> value)
            where T : struct =>
            (Codec<T?>)(value.Find("nullable") ?? value.Remember(new NullableCodec<T>(value), "nullable"));

        /// <summary>A Go pointer, to what is a reference type in C#.</summary>
        public static Codec<T?> Optional<T>(Codec<T> value)
            where T : class =>
            (Codec<T?>)(value.Find("optional") ?? value.Remember(new OptionalCodec<T>(value), "optional"));

        /// <summary>Matches this type with the server's field of a name. It returns null if there is none.</summary>
        internal virtual Plan? Match(FieldMatcher matcher, string name)
        {
            Plan? plan = matcher.Find(name, this);
            return plan == null || Accepts(matcher, name, plan) ? plan : throw matcher.Mismatch(name, this, plan.Type!);
        }

        /// <summary>Whether this type can hold the plan's. If it has elements, it completes the plan.</summary>
        internal virtual bool Accepts(FieldMatcher matcher, string name, Plan plan) => false;

        /// <summary>Whether this type can hold the plan's shape. If it has parts, it completes the plan.</summary>
        internal abstract bool Accepts(ShapeMatcher matcher, Plan plan);

        /// <summary>Whether even the zero value of this type has a part of another. Types that were seen are not searched again.</summary>
        internal virtual bool AlwaysContains(Codec part, HashSet<Codec> seen) => false;

        private Codec? Find(string kind, Codec? other = null, int length = 0)
        {
            foreach ((string Kind, Codec? Other, int Length, Codec Result) entry in derived)
            {
                if (entry.Kind == kind && entry.Other == other && entry.Length == length)
                {
                    return entry.Result;
                }
            }
            return null;
        }

        private Codec Remember(Codec result, string kind, Codec? other = null, int length = 0)
        {
            lock (Gate)
            {
                derived = new List<(string, Codec?, int, Codec)>(derived) { (kind, other, length, result) }.ToArray();
                return Find(kind, other, length)!; // Another thread may have been first.
            }
        }
    }

    /// <summary>The codec of the values of one C# type.</summary>
    public abstract class Codec<T> : Codec
    {
        private protected Codec(string name)
            : base(name)
        {
        }

        /// <summary>Compares values as the keys of a map. Arrays are compared by their elements.</summary>
        public virtual IEqualityComparer<T> Comparer => EqualityComparer<T>.Default;

        /// <summary>Returns the value of an input that the server lacks.</summary>
        internal virtual T Zero() => default!;

        /// <summary>Sets the game's value from the library's.</summary>
        internal abstract void Load(Fields fields, Plan plan, Slots slots, ref T value);

        /// <summary>Sets the library's value from the game's, without rounding.</summary>
        internal abstract void Store(Fields fields, Plan plan, Slots slots, ref T value);

        /// <summary>Reads the game's value from the msgpack in <see cref="Fields.Reader"/>.</summary>
        internal abstract void Read(Fields fields, Plan plan, ref T value);

        /// <summary>Writes the game's value to <see cref="Fields.Writer"/>.</summary>
        internal abstract void Write(Fields fields, Plan plan, ref T value);
    }
}
