using System;

namespace Reckon.Transport
{
    /// <summary>A whole message, or one piece of a message that is split, as a packet carries it.</summary>
    internal readonly ref struct Piece
    {
        public const int MaxData = 1152;
        public const int ControlLane = Delivery.Lanes;
        public const int ControlLevel = 3;
        public const int SequenceMask = 0xffffff;

        private const int MaxCount = (1 << 21) - 1;

        public Piece(int lane, int level, int sequence, int index, int count, ReadOnlySpan<byte> data)
        {
            Lane = lane;
            Level = level;
            Sequence = sequence;
            Index = index;
            Count = count;
            Data = data;
        }

        public int Lane { get; }

        public int Level { get; }

        /// <summary>The low 24 bits of the message's number in its lane.</summary>
        public int Sequence { get; }

        public int Index { get; }

        /// <summary>How many pieces the message has.</summary>
        public int Count { get; }

        public ReadOnlySpan<byte> Data { get; }

        public bool IsReliable => Lane == ControlLane || ModeOf(Lane) < DeliveryMode.Unreliable;

        /// <summary>The bytes that it takes in a packet.</summary>
        public int Size => 1 + ByteWriter.VarintSize(Header) + (HasSequence(Lane, Count > 1) ? 3 : 0)
            + (Count > 1 ? ByteWriter.VarintSize(Index) + ByteWriter.VarintSize(Count) : 0) + Data.Length;

        private int Header => (Data.Length * 8) + (Level * 2) + (Count > 1 ? 1 : 0);

        public static DeliveryMode ModeOf(int lane) => (DeliveryMode)(lane / Delivery.Channels);

        public static int CountFor(int messageLength) => Math.Max((messageLength + MaxData - 1) / MaxData, 1);

        public static Piece Read(ref ByteReader reader)
        {
            int lane = reader.Byte();
            int header = (int)reader.Varint((MaxData * 8) + 7, "a piece's header");
            (int length, int level, bool split) = (header / 8, (header / 2) % 4, header % 2 == 1);
            if (lane > ControlLane || (lane == ControlLane) != (level == ControlLevel))
            {
                throw new ProtocolException($"a piece has lane {lane} and level {level}");
            }
            int sequence = HasSequence(lane, split) ? (int)reader.Number(3) : 0;
            int index = split ? (int)reader.Varint(MaxCount, "a piece's index") : 0;
            int count = split ? (int)reader.Varint(MaxCount, "a piece's count") : 1;
            if (split && (count < 2 || index >= count || length == 0 || (index < count - 1 && length != MaxData)))
            {
                throw new ProtocolException($"piece {index} of {count} has {length} bytes");
            }
            return new Piece(lane, level, sequence, index, count, reader.Bytes(length));
        }

        public void Write(ref ByteWriter writer)
        {
            writer.Byte(Lane);
            writer.Varint(Header);
            if (HasSequence(Lane, Count > 1))
            {
                writer.Number(Sequence, 3);
            }
            if (Count > 1)
            {
                writer.Varint(Index);
                writer.Varint(Count);
            }
            writer.Bytes(Data);
        }

        private static bool HasSequence(int lane, bool split) => split || ModeOf(lane) != DeliveryMode.Unreliable;
    }
}
