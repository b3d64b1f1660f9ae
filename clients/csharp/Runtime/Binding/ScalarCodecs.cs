using System;
using System.Collections.Generic;
using System.Globalization;
using Reckon.Wire;

namespace Reckon.Binding
{
    internal sealed class BoolCodec : Codec<bool>
    {
        public BoolCodec()
            : base("bool")
        {
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan) => plan.Type!.Kind == FieldKind.Bool;

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => plan.Shape.Kind is "bool" or "any";

        internal override void Load(Fields fields, Plan plan, Slots slots, ref bool value) => value = slots[plan].Integer != 0;

        internal override void Store(Fields fields, Plan plan, Slots slots, ref bool value) => slots[plan] = new Value(value ? 1 : 0);

        internal override void Read(Fields fields, Plan plan, ref bool value) => value = fields.Reader.Bool();

        internal override void Write(Fields fields, Plan plan, ref bool value) => fields.Writer.Bool(value);
    }

    internal sealed class IntegerCodec<T> : Codec<T>
    {
        private readonly long min;
        private readonly ulong max;
        private readonly Func<long, T> narrow;
        private readonly Func<T, long> widen; // A large ulong is in two's complement.

        public IntegerCodec(string name, long min, ulong max, Func<long, T> narrow, Func<T, long> widen)
            : base(name)
        {
            (this.min, this.max, this.narrow, this.widen) = (min, max, narrow, widen);
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan)
        {
            FieldType type = plan.Type!;
            return type.Kind switch
            {
                FieldKind.Int => Holds(type.Low, (ulong)Math.Max(type.High, 0)),
                FieldKind.Int64 => Holds(long.MinValue, long.MaxValue),
                FieldKind.UInt64 => Holds(0, ulong.MaxValue),
                FieldKind.Ref => Holds(0, BitReader.MaxNumber),

                // This is an integer with a step.
                FieldKind.Fixed => type.Multiplier % type.Divisor == 0 && Numbers.FromFixed(type, type.Low) >= min && Numbers.FromFixed(type, type.High) <= max,
                _ => false,
            };
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) =>
            plan.Shape.IsAny || (plan.Shape.Kind is "int" or "uint" && Holds(MinOf(plan.Shape), MaxOf(plan.Shape)));

        internal override void Load(Fields fields, Plan plan, Slots slots, ref T value) =>
            value = narrow(plan.Type!.Kind == FieldKind.Fixed ? (long)Math.Round(slots[plan].Number) : slots[plan].Integer);

        internal override void Store(Fields fields, Plan plan, Slots slots, ref T value)
        {
            long wide = widen(value);
            wide = wide < 0 && min == 0 && plan.Type!.Kind != FieldKind.UInt64 ? long.MaxValue : wide;
            slots[plan] = plan.Type!.Kind == FieldKind.Fixed ? Value.Of(wide) : new Value(wide);
        }

        internal override void Read(Fields fields, Plan plan, ref T value) => value = narrow(fields.Reader.Integer(min, max));

        internal override void Write(Fields fields, Plan plan, ref T value)
        {
            long wide = widen(value);
            bool isNegative = wide < 0 && min < 0;
            if (!plan.Shape.IsAny && (isNegative ? wide < MinOf(plan.Shape) : (ulong)wide > MaxOf(plan.Shape)))
            {
                throw new ArgumentException(string.Format(CultureInfo.InvariantCulture, "The server's {0}{1} cannot hold {2}.", plan.Shape.Kind, plan.Shape.Bits, value));
            }
            if (isNegative)
            {
                fields.Writer.Signed(wide);
            }
            else
            {
                fields.Writer.Unsigned((ulong)wide);
            }
        }

        private static long MinOf(Shape shape) => shape.Kind == "int" ? long.MinValue >> (64 - shape.Bits) : 0;

        private static ulong MaxOf(Shape shape) =>
            shape.IsId ? BitReader.MaxNumber : ulong.MaxValue >> (64 - shape.Bits) >> (shape.Kind == "int" ? 1 : 0);

        private bool Holds(long low, ulong high) => min <= low && high <= max;
    }

    internal sealed class FloatCodec<T> : Codec<T>
    {
        private readonly Func<double, T> narrow;
        private readonly Func<T, double> widen;

        public FloatCodec(string name, Func<double, T> narrow, Func<T, double> widen)
            : base(name)
        {
            (this.narrow, this.widen) = (narrow, widen);
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan) => plan.Type!.IsFractional;

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => plan.Shape.Kind is "float" or "any";

        internal override void Load(Fields fields, Plan plan, Slots slots, ref T value) => value = narrow(slots[plan].Number);

        internal override void Store(Fields fields, Plan plan, Slots slots, ref T value) => slots[plan] = Value.Of(widen(value));

        internal override void Read(Fields fields, Plan plan, ref T value) => value = narrow(fields.Reader.Float());

        internal override void Write(Fields fields, Plan plan, ref T value)
        {
            double wide = widen(value);
            if ((float)wide == wide && !plan.Shape.IsAny)
            {
                fields.Writer.Float32((float)wide);
            }
            else
            {
                fields.Writer.Float64(wide);
            }
        }
    }

    internal sealed class StringCodec : Codec<string>
    {
        public StringCodec()
            : base("string")
        {
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan) => plan.Type!.Kind == FieldKind.String;

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => plan.Shape.Kind is "string" or "text" or "any";

        internal override void Load(Fields fields, Plan plan, Slots slots, ref string value) => value = slots[plan].Text.ToString();

        internal override void Store(Fields fields, Plan plan, Slots slots, ref string value)
        {
            if (slots[plan].Text.ToString() != (value ?? ""))
            {
                slots[plan] = Value.Of(fields.TextOf(value ?? ""));
            }
        }

        internal override void Read(Fields fields, Plan plan, ref string value) => value = fields.Reader.String();

        internal override void Write(Fields fields, Plan plan, ref string value) => fields.Writer.String(value ?? "");
    }

    internal sealed class BytesCodec : Codec<byte[]>
    {
        public BytesCodec()
            : base("byte[]")
        {
        }

        public override IEqualityComparer<byte[]> Comparer { get; } = new ArrayComparer<byte>(EqualityComparer<byte>.Default);

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan) => plan.Type!.Kind is FieldKind.Bytes or FieldKind.Binary or FieldKind.String;

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => plan.Shape.Kind is "bytes" or "binary" or "text" or "any";

        internal override void Load(Fields fields, Plan plan, Slots slots, ref byte[] value)
        {
            byte[] bytes = slots[plan].Text.Bytes;
            int length = plan.Type!.Padded ? Math.Max(plan.Type.MaxLength, bytes.Length) : bytes.Length;
            if (value == null || value.Length != length || !Held(plan, value).SequenceEqual(bytes))
            {
                value = length == 0 ? System.Array.Empty<byte>() : new byte[length];
                bytes.CopyTo(value, 0);
            }
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref byte[] value)
        {
            if (!Held(plan, value).SequenceEqual(slots[plan].Text.Bytes))
            {
                slots[plan] = Value.Of(new Text(Held(plan, value).ToArray()));
            }
        }

        internal override void Read(Fields fields, Plan plan, ref byte[] value)
        {
            ReadOnlySpan<byte> bytes = fields.Reader.Bytes();
            int length = Math.Max(bytes.Length, plan.Shape.Length);
            fields.Reader.Charge(32L + length);
            value = length == 0 ? System.Array.Empty<byte>() : new byte[length];
            bytes.CopyTo(value);
        }

        internal override void Write(Fields fields, Plan plan, ref byte[] value)
        {
            if (value == null || (value.Length == 0 && (plan.Shape.Length != 0 || plan.Shape.Kind is "binary" or "text")))
            {
                fields.Writer.Nil();
            }
            else if (plan.Shape.Length == 0 || plan.Shape.Length == value.Length)
            {
                fields.Writer.Bytes(value);
            }
            else
            {
                throw new ArgumentException($"The server expects {plan.Shape.Length} bytes, and not {value.Length}.");
            }
        }

        private static ReadOnlySpan<byte> Held(Plan plan, byte[]? value) => plan.Type!.Padded ? Rounding.TrimPadding(value) : value;
    }

    internal sealed class TimeCodec : Codec<DateTimeOffset>
    {
        public TimeCodec()
            : base("DateTimeOffset")
        {
        }

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => plan.Shape.Kind is "time" or "any";

        // No kind of field matches a time, so there is never a plan to load or store one by.
        internal override void Load(Fields fields, Plan plan, Slots slots, ref DateTimeOffset value) => throw new NotSupportedException();

        internal override void Store(Fields fields, Plan plan, Slots slots, ref DateTimeOffset value) => throw new NotSupportedException();

        internal override void Read(Fields fields, Plan plan, ref DateTimeOffset value) => value = fields.Reader.Time();

        internal override void Write(Fields fields, Plan plan, ref DateTimeOffset value) => fields.Writer.Time(value);
    }

    internal sealed class AnyCodec : Codec<object?>
    {
        public AnyCodec()
            : base("object")
        {
        }

        internal override bool Accepts(FieldMatcher matcher, string name, Plan plan) => plan.Type!.Kind == FieldKind.Msgpack;

        internal override bool Accepts(ShapeMatcher matcher, Plan plan) => true;

        internal override void Load(Fields fields, Plan plan, Slots slots, ref object? value)
        {
            byte[] encoded = slots[plan].Text.Bytes;
            fields.Reader.Reset(encoded);
            value = encoded.Length == 0 ? null : fields.Reader.Any();
        }

        internal override void Store(Fields fields, Plan plan, Slots slots, ref object? value)
        {
            fields.Writer.Clear();
            if (value != null)
            {
                fields.Writer.Any(value);
            }
            if (!fields.Writer.Written.SequenceEqual(slots[plan].Text.Bytes))
            {
                slots[plan] = Value.Of(new Text(fields.Writer.Written.ToArray()));
            }
        }

        internal override void Read(Fields fields, Plan plan, ref object? value) => value = fields.Reader.Any();

        internal override void Write(Fields fields, Plan plan, ref object? value) => fields.Writer.Any(value);
    }
}
