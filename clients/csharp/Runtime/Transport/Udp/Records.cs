using System;

namespace Reckon.Transport
{
    /// <summary>The keys of one direction, each of which serves 32,768 packets.</summary>
    internal sealed class RecordKeys
    {
        private const int EpochBits = 15;

        // Those of the epoch before this one, of this one and of the next.
        private readonly byte[] keys = new byte[3 * Sodium.KeySize];
        private long epoch;

        public RecordKeys(ReadOnlySpan<byte> key)
        {
            key.CopyTo(Slot(1));
            Rekey(Slot(1), Slot(2));
        }

        /// <summary>Returns the key of a packet in the present epoch or one beside it.</summary>
        public ReadOnlySpan<byte> For(long number) => Slot((int)((number >> EpochBits) - epoch + 1));

        /// <summary>Moves on to the epoch of a packet, unless that is an earlier one.</summary>
        public void Advance(long number)
        {
            for (; epoch < number >> EpochBits; epoch++)
            {
                keys.AsSpan(Sodium.KeySize).CopyTo(keys);
                Rekey(Slot(1), Slot(2));
            }
        }

        /// <summary>Erases the key of the epoch before this one, if no packet from this number on needs it.</summary>
        public void ForgetBefore(long number)
        {
            if (number >> EpochBits >= epoch)
            {
                Slot(0).Clear();
            }
        }

        private static void Rekey(ReadOnlySpan<byte> key, Span<byte> next)
        {
            Span<byte> zeros = stackalloc byte[Sodium.KeySize];
            Span<byte> output = stackalloc byte[Sodium.KeySize + Sodium.TagSize];
            zeros.Clear();
            Sodium.Encrypt(key, ulong.MaxValue, default, zeros, output);
            output.Slice(0, Sodium.KeySize).CopyTo(next);
        }

        private Span<byte> Slot(int index) => keys.AsSpan(index * Sodium.KeySize, Sodium.KeySize);
    }

    /// <summary>Seals the client's packets as records, and opens the server's records, each at most once.</summary>
    internal sealed class Records
    {
        public const int MaxDatagram = 1200;
        public const int MaxPacket = MaxDatagram - SendHeader - Sodium.TagSize;

        /// <summary>How many of the newest packet numbers are still accepted.</summary>
        public const int Window = 2048;

        private const int NumberMask = 0x7fff;
        private const int SendHeader = 6, ReceiveHeader = 2;

        private readonly uint connectionId;
        private readonly RecordKeys sendKeys;
        private readonly RecordKeys receiveKeys;
        private readonly long[] seen = new long[Window]; // by number, modulo the window
        private long top;

        public Records(UdpWelcome welcome)
        {
            connectionId = welcome.ConnectionId;
            sendKeys = new RecordKeys(welcome.SendKey);
            receiveKeys = new RecordKeys(welcome.ReceiveKey);
        }

        private long Lowest => Math.Max(top - Window + 1, 1);

        /// <summary>Writes the record of a packet, and returns its size. Each call has a higher number than the last.</summary>
        public int Seal(long number, ReadOnlySpan<byte> packet, Span<byte> datagram)
        {
            var header = new ByteWriter(datagram);
            header.Number(number & NumberMask, 2);
            header.Number(connectionId, 4);
            sendKeys.Advance(number);
            sendKeys.ForgetBefore(number);
            Sodium.Encrypt(sendKeys.For(number), (ulong)number, datagram.Slice(0, SendHeader), packet, datagram.Slice(SendHeader));
            return SendHeader + packet.Length + Sodium.TagSize;
        }

        /// <summary>Opens a record into packet, and returns its number, or 0 if it is forged, repeated or too old.</summary>
        public long Open(ReadOnlySpan<byte> datagram, Span<byte> packet, out int length)
        {
            length = datagram.Length - ReceiveHeader - Sodium.TagSize;
            if (length < 1 || datagram.Length > MaxDatagram || datagram[0] >= 0x80)
            {
                return 0;
            }
            long number = Lowest + ((new ByteReader(datagram).Number(2) - Lowest) & NumberMask);
            if (seen[number % Window] == number
                || !Sodium.Decrypt(receiveKeys.For(number), (ulong)number, datagram.Slice(0, ReceiveHeader), datagram.Slice(ReceiveHeader), packet))
            {
                return 0;
            }
            seen[number % Window] = number;
            top = Math.Max(top, number);
            receiveKeys.Advance(top);
            receiveKeys.ForgetBefore(Lowest);
            return number;
        }
    }
}
