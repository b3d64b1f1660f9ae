using System;

namespace Reckon.Transport
{
    /// <summary>A packet's first byte. Its two lowest bits are the form of the ack.</summary>
    [Flags]
    internal enum PacketParts
    {
        None = 0,
        Ack = 0x03,
        Stamp = 0x04,
        Ping = 0x08,
        WantsStamp = 0x10,
        Pieces = 0x20,
        State = 0x40,
        Signal = 0x80,
    }

    internal enum Signal
    {
        Close,
        Challenge,
        Response,
    }

    /// <summary>The parts of a packet, all of which have been checked against the format.</summary>
    internal ref struct Packet
    {
        private const byte EndOfPieces = 0xff;
        private const int TokenSize = 8;

        public PacketParts Parts { get; private set; }

        public Ack Ack { get; private set; }

        /// <summary>The server's time of sending, since the time in its welcome.</summary>
        public TimeSpan Stamp { get; private set; }

        public Signal Signal { get; private set; }

        /// <summary>The bytes for <see cref="Piece.Read"/>.</summary>
        public ReadOnlySpan<byte> Pieces { get; private set; }

        public bool HasReliablePiece { get; private set; }

        /// <summary>The state, or the signal's body.</summary>
        public ReadOnlySpan<byte> Body { get; private set; }

        public static Packet Read(ReadOnlySpan<byte> data)
        {
            var reader = new ByteReader(data);
            var packet = new Packet { Parts = (PacketParts)reader.Byte() };
            if (packet.Has(PacketParts.Ack))
            {
                packet.ReadAck(ref reader);
            }
            if (packet.Has(PacketParts.Stamp))
            {
                long zigzag = reader.Varint((1L << 45) - 1, "a stamp");
                packet.Stamp = Durations.Microseconds(100 * ((zigzag >> 1) ^ -(zigzag & 1)));
            }
            if (packet.Has(PacketParts.Signal))
            {
                packet.ReadSignal(ref reader);
            }
            if (packet.Has(PacketParts.Pieces))
            {
                packet.ReadPieces(ref reader);
            }
            if (packet.Has(PacketParts.State))
            {
                packet.Body = reader.Bytes(Math.Min(reader.Remaining, Session.MaxState));
            }
            reader.End();
            return packet;
        }

        /// <summary>Whether the packet has any of these parts.</summary>
        public readonly bool Has(PacketParts parts) => (Parts & parts) != 0;

        private void ReadAck(ref ByteReader reader)
        {
            int form = (int)(Parts & PacketParts.Ack);
            int largest = (int)reader.Number(2);
            int delayCode = reader.Byte();
            int run = form == 3 ? (int)reader.Varint(Ack.MaxRun, "an ack's run") : form == 1 ? Ack.ShortRun : 0;
            int length = form == 3 ? (int)reader.Varint(Ack.MaxBitmap, "an ack's bitmap") : form - 1;
            Ack = new Ack(form, largest, delayCode, run, reader.Bytes(length));
        }

        private void ReadSignal(ref ByteReader reader)
        {
            Signal = (Signal)reader.Byte();
            if (Signal > Signal.Response || Has(PacketParts.Pieces | PacketParts.State))
            {
                throw new ProtocolException("a signal is of an unknown type, or has a payload beside it");
            }
            Body = Signal == Signal.Close ? reader.Rest() : reader.Bytes(TokenSize);
        }

        private void ReadPieces(ref ByteReader reader)
        {
            ReadOnlySpan<byte> start = reader.Unread;
            while (reader.Remaining > 0 && reader.Unread[0] != EndOfPieces)
            {
                HasReliablePiece |= Piece.Read(ref reader).IsReliable;
            }
            Pieces = start.Slice(0, start.Length - reader.Remaining);
            if (Has(PacketParts.State))
            {
                reader.Byte();
            }
        }
    }
}
