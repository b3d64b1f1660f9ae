using System;

namespace Reckon.Wire
{
    /// <summary>Writes the only kind of update that a client sends: an enter.</summary>
    internal static class FieldEncoder
    {
        /// <summary>Writes some fields of a state, which must have been rounded.</summary>
        public static void WriteEnter(BitWriter writer, Field[] fields, Value[] state)
        {
            if (fields.Length == 0)
            {
                return;
            }
            WriteMask(writer, fields, null);
            writer.Flag(true);
            WriteMask(writer, fields, state);
            foreach (Field field in fields)
            {
                if (Value.IsZero(field, state))
                {
                    continue;
                }
                if (field.Type.Kind is FieldKind.List or FieldKind.Map)
                {
                    writer.Flag(true);
                }
                WriteValue(writer, field.Type, state, field.Offset);
            }
        }

        // The mask names the fields that are not zero. With no state it is empty.
        private static void WriteMask(BitWriter writer, Field[] fields, Value[]? state)
        {
            int count = 0, width = BitReader.Width((ulong)fields.Length - 1);
            foreach (Field field in fields)
            {
                count += state == null || Value.IsZero(field, state) ? 0 : 1;
            }
            bool sparse = fields.Length > 8 && BitWriter.GammaSize(count) + (count * width) < fields.Length;
            if (fields.Length > 8)
            {
                writer.Flag(sparse);
            }
            if (sparse)
            {
                writer.Gamma(count);
            }
            for (int i = 0; i < fields.Length; i++)
            {
                bool named = state != null && !Value.IsZero(fields[i], state);
                if (!sparse)
                {
                    writer.Flag(named);
                }
                else if (named)
                {
                    writer.Bits((ulong)i, width);
                }
            }
        }

        private static void WriteValue(BitWriter writer, FieldType type, Value[] values, int at)
        {
            if (type.Kind == FieldKind.Struct)
            {
                foreach (Field member in type.Members)
                {
                    WriteValue(writer, member.Type, values, at + member.Offset);
                }
                return;
            }
            Value value = values[at];
            switch (type.Kind)
            {
                case FieldKind.Bool:
                    writer.Flag(value.Integer != 0);
                    break;
                case FieldKind.Int:
                    WriteRanged(writer, type, value.Integer);
                    break;
                case FieldKind.Int64 or FieldKind.UInt64 when type.Bits == 64:
                case FieldKind.Float64:
                    writer.Bits((ulong)value.Integer, 64);
                    break;
                case FieldKind.Int64:
                    writer.Signed(value.Integer);
                    break;
                case FieldKind.UInt64 or FieldKind.Ref:
                    writer.Unsigned((ulong)value.Integer);
                    break;
                case FieldKind.Float32:
                    writer.Bits((uint)BitConverter.SingleToInt32Bits((float)value.Number), 32);
                    break;
                case FieldKind.Fixed:
                    WriteRanged(writer, type, Numbers.ToFixed(type, value.Number));
                    break;
                case FieldKind.Angle:
                    writer.Bits((ulong)Numbers.ToAngle(type.Bits, value.Number), type.Bits);
                    break;
                case FieldKind.Quat:
                    writer.Bits(Numbers.ToQuat(type.Bits, Value.QuatAt(values, at)), 2 + (3 * type.Bits));
                    break;
                case FieldKind.Optional or FieldKind.List or FieldKind.Map:
                    WriteItems(writer, type, value.Items);
                    break;
                default:
                    writer.Bits(0, type.Interned ? 1 : 0);
                    writer.Text(value.Text.Bytes);
                    break;
            }
        }

        private static void WriteItems(BitWriter writer, FieldType type, Value[] items)
        {
            if (type.Kind == FieldKind.Optional)
            {
                writer.Flag(items.Length > 0);
            }
            else
            {
                writer.Gamma(items.Length / type.Stride);
            }
            for (int at = 0; at < items.Length; at += type.Stride)
            {
                if (type.Key != null)
                {
                    WriteValue(writer, type.Key, items, at);
                }
                WriteValue(writer, type.Element!, items, at + (type.Key?.Width ?? 0));
            }
        }

        private static void WriteRanged(BitWriter writer, FieldType type, long k)
        {
            if (type.Bits != 0)
            {
                writer.Bits((ulong)(k - type.Low), type.Bits);
            }
            else if (type.Low < 0)
            {
                writer.Signed(k);
            }
            else
            {
                writer.Unsigned((ulong)(k - type.Low));
            }
        }
    }
}
