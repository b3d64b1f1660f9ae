using System;
using System.Collections.Generic;
using System.Text;

namespace Reckon.Wire
{
    internal enum FieldKind
    {
        None,
        Bool,
        Int,
        Int64,
        UInt64,
        Float32,
        Float64,
        Fixed,
        Angle,
        Quat,
        Ref,
        String,
        Bytes,
        Binary,
        Msgpack,
        Optional,
        List,
        Map,
        Struct,
    }

    /// <summary>How the server encodes one value. docs/protocol-fields.md defines each key.</summary>
    internal sealed class FieldType
    {
        /// <summary>The type of an axis of a position, or of a component of a quaternion.</summary>
        public static readonly FieldType Component = new FieldType { Kind = FieldKind.Float64 };

        private const int MaxDepth = 8;

        public FieldKind Kind { get; private set; }

        public int Bits { get; private set; }

        public long Low { get; private set; }

        public long High { get; private set; }

        public double Multiplier { get; private set; }

        public double Divisor { get; private set; }

        /// <summary>The most bytes or elements. An optional value has one element at most.</summary>
        public int MaxLength { get; private set; }

        public bool Padded { get; private set; }

        public bool Interned { get; private set; }

        /// <summary>Whether a quaternion's scalar part is its first component.</summary>
        public bool ScalarFirst { get; private set; }

        public FieldType? Key { get; private set; }

        public FieldType? Element { get; private set; }

        public Field[] Members { get; private set; } = Array.Empty<Field>();

        /// <summary>How many <see cref="Value"/>s hold one value of this type.</summary>
        public int Width { get; private set; } = 1;

        /// <summary>How many <see cref="Value"/>s hold one element, with its key.</summary>
        public int Stride => (Key?.Width ?? 0) + Element!.Width;

        public bool IsFractional => Kind >= FieldKind.Float32 && Kind <= FieldKind.Quat;

        public bool IsText => Kind >= FieldKind.String && Kind <= FieldKind.Msgpack;

        public bool IsContainer => Kind >= FieldKind.Optional && Kind <= FieldKind.Map;

        /// <summary>Whether a pose gives the exact value.</summary>
        public bool IsScalar => Kind <= FieldKind.Ref;

        public static FieldType Read(MsgpackReader reader, int depth)
        {
            if (depth > MaxDepth)
            {
                throw new ProtocolException($"a type is nested over {MaxDepth} deep");
            }
            reader.Charge(128);
            var type = new FieldType();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "kind": type.Kind = (FieldKind)reader.Integer(1, (ulong)FieldKind.Struct); break;
                    case "bits": type.Bits = (int)reader.Integer(0, 64); break;
                    case "lo": type.Low = reader.Integer(-BitReader.MaxNumber, BitReader.MaxNumber); break;
                    case "hi": type.High = reader.Integer(-BitReader.MaxNumber, BitReader.MaxNumber); break;
                    case "mul": type.Multiplier = reader.Float(); break;
                    case "div": type.Divisor = reader.Float(); break;
                    case "maxlen": type.MaxLength = (int)reader.Integer(0, 1 << 24); break;
                    case "padded": type.Padded = reader.Bool(); break;
                    case "intern": type.Interned = reader.Bool(); break;
                    case "wfirst": type.ScalarFirst = reader.Bool(); break;
                    case "key": type.Key = reader.TakeNil() ? null : Read(reader, depth + 1); break;
                    case "elem": type.Element = reader.TakeNil() ? null : Read(reader, depth + 1); break;
                    case "members": type.Members = Field.ReadAll(reader, depth + 1); break;
                    default: reader.Skip(); break;
                }
            }
            if (!type.IsValid())
            {
                throw new ProtocolException($"a type of the kind {type.Kind} has settings that are not valid");
            }
            type.Key = type.Kind == FieldKind.Map ? type.Key : null;
            type.Padded &= type.Kind == FieldKind.Bytes;
            type.Interned &= type.Kind == FieldKind.String;
            type.MaxLength = type.Kind == FieldKind.Optional ? 1 : type.MaxLength;
            type.Width = type.Kind == FieldKind.Quat ? 4 : type.Kind == FieldKind.Struct ? Field.WidthOf(type.Members) : 1;
            return type;
        }

        public static bool IsValidScale(double scale) => scale >= 1e-30 && scale <= 1e30;

        private bool IsValid() => Kind switch
        {
            FieldKind.None => false,
            FieldKind.Int => HasValidRange(BitReader.MaxNumber),
            FieldKind.Int64 or FieldKind.UInt64 => Bits is 0 or 64,
            FieldKind.Fixed => HasValidRange(1L << 48) && IsValidScale(Multiplier) && IsValidScale(Divisor),
            FieldKind.Angle => Bits is >= 2 and <= 24,
            FieldKind.Quat => Bits is >= 4 and <= 20,
            FieldKind.Optional => Element?.Width > 0,
            FieldKind.List => Element?.Width > 0 && MaxLength is >= 1 and <= 1 << 20,
            FieldKind.Map => Key?.Width > 0 && Element != null && MaxLength is >= 1 and <= 1 << 20,
            _ => !IsText || (MaxLength >= 1 && (!Padded || MaxLength <= ushort.MaxValue)),
        };

        private bool HasValidRange(long max) =>
            -max <= Low && Low <= High && High <= max && (Bits == 0 || Bits == BitReader.Width((ulong)(High - Low)));
    }

    /// <summary>A field of a layout, or a member of a struct.</summary>
    internal sealed class Field
    {
        public const int MaxCount = 4096;

        public string Name { get; private set; } = "";

        public FieldType Type { get; private set; } = FieldType.Component;

        /// <summary>The index of its first <see cref="Value"/> among those of its layout or struct.</summary>
        public int Offset { get; private set; }

        public double Rate { get; private set; }

        public bool IsRestricted { get; private set; }

        public bool IsClient { get; private set; }

        public bool IsSmooth { get; private set; }

        public bool IsOrientation { get; private set; }

        public static Field[] ReadAll(MsgpackReader reader, int depth)
        {
            List<Field> fields = reader.List(MaxCount, "fields", source => Read(source, depth));
            var names = new HashSet<string>();
            int offset = 0;
            foreach (Field field in fields)
            {
                if (!names.Add(field.Name))
                {
                    throw new ProtocolException($"two fields are named {Printable.Quote(field.Name)}");
                }
                field.Offset = offset;
                offset += field.Type.Width;
            }
            return fields.ToArray();
        }

        public static int WidthOf(Field[] fields) => fields.Length == 0 ? 0 : fields[^1].Offset + fields[^1].Type.Width;

        private static Field Read(MsgpackReader reader, int depth)
        {
            var field = new Field();
            FieldType? type = null;
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "name": field.Name = reader.String(); break;
                    case "type": type = FieldType.Read(reader, depth); break;
                    case "rate": field.Rate = reader.Float(); break;
                    case "owner" or "team": field.IsRestricted |= reader.Bool(); break;
                    case "group": field.IsRestricted |= !reader.Bytes().IsEmpty; break;
                    case "client": field.IsClient = reader.Bool(); break;
                    case "smooth": field.IsSmooth = reader.Bool(); break;
                    case "orientation": field.IsOrientation = reader.Bool(); break;
                    default: reader.Skip(); break;
                }
            }
            if (type == null || type.Kind == FieldKind.Struct || Encoding.UTF8.GetByteCount(field.Name) is < 1 or > 256
                || (field.IsSmooth && !type.IsFractional) || !(field.Rate >= 0))
            {
                throw new ProtocolException($"the field {Printable.Quote(field.Name)} is not valid");
            }
            field.Type = type;
            return field;
        }
    }
}
