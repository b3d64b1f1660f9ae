using System;

namespace Reckon.Wire
{
    /// <summary>Decodes field updates, and keeps an epoch's table of interned strings.</summary>
    internal sealed class FieldDecoder
    {
        private const int MaxInternedLength = 256;

        private readonly Text?[] interned = new Text?[1024];
        private readonly MsgpackReader msgpack = new MsgpackReader();
        private readonly MemoryMeter memory;
        private long weight;

        public FieldDecoder(MemoryMeter memory) => this.memory = memory;

        public void Read(ref BitReader reader, FieldUpdate update)
        {
            update.Clear();
            if (update.Fields.Length == 0)
            {
                return;
            }
            if (!ReadMask(ref reader, update.Mask))
            {
                update.Kind = reader.Flag() ? UpdateKind.Enter : reader.Flag() ? UpdateKind.Refresh : UpdateKind.Delta;
                if (update.Kind != UpdateKind.Delta)
                {
                    ReadMask(ref reader, update.Mask);
                }
            }
            weight = 0;
            for (int i = 0; i < update.Fields.Length; i++)
            {
                Field field = update.Fields[i];
                if (!update.Mask[i])
                {
                    continue;
                }
                if (field.Type.Kind is FieldKind.List or FieldKind.Map && !reader.Flag())
                {
                    update.Values[field.Offset] = new Value(ReadPatch(ref reader, field.Type));
                }
                else
                {
                    ReadValue(ref reader, field.Type, update.Values, field.Offset);
                }
            }
            update.Weight = weight;
        }

        // Returns whether the mask names any field.
        private static bool ReadMask(ref BitReader reader, bool[] mask)
        {
            bool any = false;
            if (mask.Length <= 8 || !reader.Flag())
            {
                for (int i = 0; i < mask.Length; i++)
                {
                    mask[i] = reader.Flag();
                    any |= mask[i];
                }
                return any;
            }
            int width = BitReader.Width((ulong)mask.Length - 1), previous = -1;
            for (long left = reader.Gamma(mask.Length, "the length of a mask"); left > 0; left--)
            {
                int index = (int)reader.Bits(width);
                if (index <= previous || index >= mask.Length)
                {
                    throw new ProtocolException("a mask's indexes are out of order or out of range");
                }
                (mask[index], previous, any) = (true, index, true);
            }
            return any;
        }

        private static long ReadRanged(ref BitReader reader, FieldType type)
        {
            long k = type.Bits != 0 ? type.Low + (long)reader.Bits(type.Bits)
                : type.Low < 0 ? reader.Signed()
                : type.Low + reader.Unsigned(BitReader.MaxNumber, "a field");
            return k >= type.Low && k <= type.High ? k : throw new ProtocolException("a field is out of its range");
        }

        private void ReadValue(ref BitReader reader, FieldType type, Value[] values, int at)
        {
            if (type.Kind == FieldKind.Struct)
            {
                foreach (Field member in type.Members)
                {
                    ReadValue(ref reader, member.Type, values, at + member.Offset);
                }
                return;
            }
            if (type.Kind == FieldKind.Quat)
            {
                bool valid = Numbers.TryFromQuat(type.Bits, reader.Bits(2 + (3 * type.Bits)), out Quat q);
                Value.SetQuat(values, at, valid ? q : throw new ProtocolException("a quaternion is not valid"));
                return;
            }
            values[at] = type.Kind switch
            {
                FieldKind.Bool => new Value((long)reader.Bits(1)),
                FieldKind.Int => new Value(ReadRanged(ref reader, type)),
                FieldKind.Int64 or FieldKind.UInt64 when type.Bits == 64 => new Value((long)reader.Bits(64)),
                FieldKind.Int64 => new Value(reader.Signed()),
                FieldKind.UInt64 => new Value((long)reader.Unsigned()),
                FieldKind.Float32 => Value.Of(reader.Float32()),
                FieldKind.Float64 => Value.Of(reader.Float64()),
                FieldKind.Fixed => Value.Of(Numbers.FromFixed(type, ReadRanged(ref reader, type))),
                FieldKind.Angle => Value.Of(Numbers.FromAngle(type.Bits, (long)reader.Bits(type.Bits))),
                FieldKind.Ref => new Value(reader.Unsigned(BitReader.MaxNumber, "an ID")),
                FieldKind.Optional or FieldKind.List or FieldKind.Map => Value.Of(ReadItems(ref reader, type)),
                _ => Value.Of(type.Interned && reader.Flag() ? ReadInterned(ref reader, type) : ReadText(ref reader, type, type.MaxLength)),
            };
        }

        private Text ReadText(ref BitReader reader, FieldType type, int maxLength)
        {
            int length = (int)reader.Gamma(maxLength, "the length of a text");
            reader.Need(8L * length);
            Charge(Text.Weigh(type, length));
            if (length == 0)
            {
                return Text.Empty;
            }
            var bytes = new byte[length];
            reader.Bytes(bytes);
            if (type.Kind == FieldKind.Msgpack)
            {
                msgpack.Reset(bytes);
                msgpack.Validate();
                return length == 1 && msgpack.TakeNil() ? Text.Empty : new Text(bytes);
            }
            return new Text(type.Padded && bytes[length - 1] == 0 ? Rounding.TrimPadding(bytes).ToArray() : bytes);
        }

        private Text ReadInterned(ref BitReader reader, FieldType type)
        {
            ref Text? known = ref interned[reader.Gamma(interned.Length - 1, "the code of a string")];
            if (reader.Flag())
            {
                Text defined = ReadText(ref reader, type, MaxInternedLength);
                known ??= defined;
                if (!known.Bytes.AsSpan().SequenceEqual(defined.Bytes))
                {
                    throw new ProtocolException("the code of a string is defined twice");
                }
            }
            return known != null && known.Bytes.Length <= type.MaxLength
                ? known
                : throw new ProtocolException("the code of a string is undefined, or its string is too long");
        }

        private Value[] ReadItems(ref BitReader reader, FieldType type)
        {
            long count = type.Kind == FieldKind.Optional ? (long)reader.Bits(1) : reader.Gamma(type.MaxLength, "the length of a list or map");
            int stride = type.Stride;
            Value[] items = Allocate(ref reader, count * stride);
            for (int at = 0; at < items.Length; at += stride)
            {
                if (type.Key != null)
                {
                    ReadValue(ref reader, type.Key, items, at);
                    if (at > 0 && Rounding.Compare(type.Key, items, at - stride, items, at) >= 0)
                    {
                        throw new ProtocolException("a map's keys are out of order");
                    }
                }
                ReadValue(ref reader, type.Element!, items, at + (type.Key?.Width ?? 0));
            }
            return items;
        }

        private Patch ReadPatch(ref BitReader reader, FieldType type)
        {
            Charge(128);
            var patch = new Patch();
            if (type.Key != null)
            {
                while (reader.Flag())
                {
                    if (patch.Removed.Count == Math.Max(type.MaxLength, 32))
                    {
                        throw new ProtocolException("a patch removes too many keys");
                    }
                    Value[] key = Allocate(ref reader, type.Key.Width);
                    ReadValue(ref reader, type.Key, key, 0);
                    patch.Removed.Add(key);
                }
                patch.Items = ReadItems(ref reader, type);
                return patch;
            }
            patch.Length = (int)reader.Gamma(type.MaxLength, "the length of a list");
            long count = reader.Gamma(patch.Length, "the length of a patch");
            patch.Items = Allocate(ref reader, count * type.Stride);
            patch.Indexes = new int[count];
            for (int i = 0, next = 0; i < count; i++)
            {
                patch.Indexes[i] = next + (int)reader.Gamma(patch.Length - 1 - next, "the gap in a patch");
                next = patch.Indexes[i] + 1;
                ReadValue(ref reader, type.Element!, patch.Items, i * type.Stride);
            }
            return patch;
        }

        // Each value takes at least one bit.
        private Value[] Allocate(ref BitReader reader, long count)
        {
            if (count == 0)
            {
                return Array.Empty<Value>();
            }
            reader.Need(count);
            Charge(Value.Size * (count + 2));
            return new Value[count];
        }

        private void Charge(long bytes)
        {
            weight += bytes;
            memory.Check(weight);
        }
    }
}
