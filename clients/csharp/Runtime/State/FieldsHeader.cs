using System;
using System.Collections.Generic;
using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>What comes before a field update: ownership, and perhaps a pose. It can be filled again and again.</summary>
    internal sealed class FieldsHeader
    {
        private const int MaxIndex = 3 + (4 * Field.MaxCount) - 1;

        public bool Present, Owned, Marker, Posed, Teleported, Exact;

        /// <summary>The tick of the update.</summary>
        public long Tick;

        public long Parent, Input, LastSpawn;

        /// <summary>The origin of a spawn. Its frame is 0 if there is none.</summary>
        public (long Frame, long Ordinal) Origin;

        public Coordinates Place;

        public FieldsHeader(int numbers = 0) => Numbers = new List<(int, double)>(numbers);

        /// <summary>The numbers that an exact pose lists.</summary>
        public List<(int Index, double Value)> Numbers { get; }

        public void Clear()
        {
            Present = Owned = Marker = Posed = Teleported = Exact = false;
            Tick = Parent = Input = LastSpawn = 0;
            (Origin, Place) = (default, default);
            Numbers.Clear();
        }

        public void CopyFrom(FieldsHeader other)
        {
            (Present, Owned, Marker, Posed, Teleported, Exact) = (other.Present, other.Owned, other.Marker, other.Posed, other.Teleported, other.Exact);
            (Tick, Parent, Input, LastSpawn, Origin, Place) = (other.Tick, other.Parent, other.Input, other.LastSpawn, other.Origin, other.Place);
            Numbers.Clear();
            foreach ((int, double) number in other.Numbers)
            {
                Numbers.Add(number);
            }
        }

        public void Read(ref BitReader reader)
        {
            Clear();
            Present = reader.Flag();
            Owned = Present && reader.Flag();
            Posed = Present && reader.Flag();
            Marker = Present && !Owned && !Posed && reader.Flag();
            if (!Posed)
            {
                return;
            }
            Coordinates.ReadFrame(ref reader, out Parent);
            Place = Coordinates.Read(ref reader);
            Input = reader.Unsigned(BitReader.MaxNumber, "a pose's frame");
            Teleported = reader.Flag();
            Exact = reader.Flag();
            if (Teleported && !Exact)
            {
                ReadSpawns(ref reader);
            }
            int next = 0;
            for (long count = Exact ? reader.Gamma(MaxIndex + 1, "the count of a pose's numbers") : 0; count > 0; count--)
            {
                int index = next + (int)reader.Gamma(MaxIndex - next, "the gap before a pose's number");
                Numbers.Add((index, reader.Flag() ? reader.Float32() : reader.Float64()));
                next = index + 1;
            }
        }

        private void ReadSpawns(ref BitReader reader)
        {
            LastSpawn = reader.Flag() ? Math.Max(Input - reader.Gamma(long.MaxValue, "the age of a spawn"), 0) : 0;
            bool hasOrigin = reader.Flag();
            if (hasOrigin)
            {
                Origin = (reader.Unsigned(BitReader.MaxNumber, "an origin's frame"), reader.Gamma(BitReader.MaxNumber, "an origin's ordinal"));
            }
            Teleported = reader.Flag();
            Exact = reader.Flag();
            if ((hasOrigin && Origin.Frame == 0) || (Teleported && !Exact))
            {
                throw new ProtocolException("a pose is not valid");
            }
        }
    }
}
