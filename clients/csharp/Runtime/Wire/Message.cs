using System;
using Reckon.Transport;

namespace Reckon.Wire
{
    internal enum MessageKind
    {
        None,
        Hello,
        Welcome,
        Loaded,
        Synced,
        Bulk,
        GotBulk,
        Input,
        Hold,
        Write,
        Override,
        Event,
        Call,
        Reply,
        Redirect,
        Servers,
        Refusal,
        Predicts,
        Ack,
        Missed,
        Shift,
    }

    /// <summary>The header of a message. Its body follows it.</summary>
    internal struct Message
    {
        public const int MaxHeader = 2 + (4 * 10);

        public MessageKind Kind;
        public long Index, Entity, Tick, Number;
        public bool Compressed, Failed, Unreliable, Unseen;

        /// <summary>Whether the message is part of the stream, and so is counted.</summary>
        public readonly bool IsCounted =>
            Kind == MessageKind.Event ? !Unreliable : Kind is MessageKind.Call or MessageKind.Reply or MessageKind.Missed;

        public static Message Read(ReadOnlyMemory<byte> data, out ReadOnlyMemory<byte> body)
        {
            var reader = new ByteReader(data.Span);
            var message = new Message { Kind = (MessageKind)reader.Byte() };
            int flags = reader.Byte();
            message.Index = (flags & 1) == 0 ? 0 : reader.Varint(BitReader.MaxNumber, "a message's index");
            message.Entity = (flags & 2) == 0 ? 0 : reader.Varint(BitReader.MaxNumber, "a message's entity");
            message.Tick = (flags & 4) == 0 ? 0 : reader.Varint(BitReader.MaxNumber, "a message's tick");
            message.Number = (flags & 8) == 0 ? 0 : reader.Varint(BitReader.MaxNumber, "a message's number");
            message.Compressed = (flags & 16) != 0;
            message.Failed = (flags & 32) != 0;
            message.Unreliable = (flags & 64) != 0;
            message.Unseen = (flags & 128) != 0;
            body = data.Slice(data.Length - reader.Remaining);
            return message;
        }

        /// <summary>Writes the message into a buffer of at least <see cref="MaxHeader"/> bytes more than the body, and returns its length.</summary>
        public readonly int Write(Span<byte> buffer, ReadOnlySpan<byte> body)
        {
            var writer = new ByteWriter(buffer);
            writer.Byte((int)Kind);
            writer.Byte((Index != 0 ? 1 : 0) | (Entity != 0 ? 2 : 0) | (Tick != 0 ? 4 : 0) | (Number != 0 ? 8 : 0)
                | (Compressed ? 16 : 0) | (Failed ? 32 : 0) | (Unreliable ? 64 : 0) | (Unseen ? 128 : 0));
            WriteUnlessZero(ref writer, Index);
            WriteUnlessZero(ref writer, Entity);
            WriteUnlessZero(ref writer, Tick);
            WriteUnlessZero(ref writer, Number);
            writer.Bytes(body);
            return writer.Length;
        }

        private static void WriteUnlessZero(ref ByteWriter writer, long value)
        {
            if (value != 0)
            {
                writer.Varint(value);
            }
        }
    }
}
