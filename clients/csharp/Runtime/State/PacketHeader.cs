using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>The header of a state packet, as docs/protocol-state.md defines it.</summary>
    internal struct PacketHeader
    {
        public long Tick, Acked;
        public int Shift, Part, Skipped;
        public bool Withheld, More, Holds, Partial, Resent;

        /// <summary>Reads a header. A short tick is counted from the tick of the packet before.</summary>
        public static PacketHeader Read(ref BitReader reader, long tickBefore)
        {
            var header = default(PacketHeader);
            bool extended = reader.Take(2, 2);
            header.Tick = reader.Flag() ? tickBefore + (((long)reader.Bits(5) - tickBefore) & 31) : reader.Unsigned(Welcome.MaxTick, "a tick");
            header.Acked = header.Tick - reader.Gamma(header.Tick - 1, "a packet's lag") - 1;
            header.Shift = (int)reader.Gamma(20, "a packet's shift");
            if (extended)
            {
                header.Part = (int)reader.Gamma(ushort.MaxValue, "a packet's part");
                if (header.Part == 0)
                {
                    header.Skipped = (int)reader.Gamma(255, "the number of skipped ticks");
                    header.Withheld = reader.Flag();
                }
                header.More = reader.Flag();
                header.Holds = reader.Flag();
                header.Partial = reader.Flag();
                header.Resent = reader.Flag();
            }
            return header;
        }
    }
}
