using System;
using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>A place and a velocity at a tick, with what the client knows of how long they held.</summary>
    internal struct Keyframe
    {
        public const int Size = 96;

        /// <summary>The value of <see cref="Until"/> for a keyframe that is not on hold.</summary>
        public const long NoLimit = long.MaxValue;

        public long Tick, Jump, Teleport, Parent;

        /// <summary>The tick of the latest packet that carried it.</summary>
        public long Sent;

        /// <summary>The last tick for which silence speaks for it.</summary>
        public long Until;

        public Coordinates Position, Velocity;

        /// <summary>Sixteenths of a step, in four bits for each axis.</summary>
        public ushort Fraction;

        public bool IsImplied;
        public int Grid, Pace;

        public readonly bool IsAtRest => Velocity.IsZero;

        public readonly bool IsOnHold => Until != NoLimit;

        /// <summary>Divides, rounding to the nearest whole number, with halves upwards.</summary>
        public static long Divide(long a, long b)
        {
            long quotient = Math.DivRem((2 * a) + b, 2 * b, out long remainder);
            return remainder < 0 ? quotient - 1 : quotient;
        }

        public readonly Coordinates At(long tick)
        {
            long ticks = Math.Clamp(tick - Tick, -(1L << 32), 1L << 32);
            return new Coordinates(
                Position.X + (((Fraction & 15) + (Velocity.X * ticks) + 8) >> 4),
                Position.Y + ((((Fraction >> 4) & 15) + (Velocity.Y * ticks) + 8) >> 4),
                Position.Z + (((Fraction >> 8) + (Velocity.Z * ticks) + 8) >> 4));
        }

        /// <summary>Returns the tick up to which it is known to have been right, if silence holds up to a tick.</summary>
        public readonly long Held(long silentUntil) => Math.Max(Math.Min(silentUntil, Until), Sent);

        /// <summary>Returns the tick of its latest sample up to a tick.</summary>
        public readonly long Sample(long tick) => Math.Max(State.Pace.Last(Pace, tick), Tick);

        /// <summary>Sets the velocity of an implied keyframe, from the one before it.</summary>
        public void ImplyVelocity(in Keyframe before)
        {
            long ticks = Tick - before.Tick;
            Velocity = new Coordinates(
                Divide(16 * ((long)Position.X - before.Position.X), ticks),
                Divide(16 * ((long)Position.Y - before.Position.Y), ticks),
                Divide(16 * ((long)Position.Z - before.Position.Z), ticks));
        }
    }

    /// <summary>A keyframe as it is sent: as differences from a base, which may not have arrived yet.</summary>
    internal struct KeyframeEntry
    {
        public const int Size = 160;

        public long PacketTick, Acked, Tick, Base;
        public bool IsBased, IsImplied;

        private long jump, teleport, parent;
        private (long X, long Y, long Z) position, velocity;
        private bool isStopped;
        private ushort fraction;
        private int grid, pace; // They are 0 if they are the base's.

        public static KeyframeEntry ReadCompact(ref BitReader reader, long packetTick, long acked) => new KeyframeEntry
        {
            PacketTick = packetTick,
            Acked = acked,
            Tick = packetTick,
            Base = acked,
            IsBased = true,
            IsImplied = true,
            position = Coordinates.ReadVector(ref reader),
        };

        public static KeyframeEntry Read(ref BitReader reader, long packetTick, long acked)
        {
            var entry = new KeyframeEntry { PacketTick = packetTick, Acked = acked, IsBased = reader.Flag() };
            if (entry.IsBased)
            {
                entry.Base = reader.Flag() ? acked : packetTick - reader.Gamma(packetTick - 1, "the age of a base") - 1;
                entry.IsImplied = reader.Flag();
            }
            entry.Tick = packetTick - reader.Gamma(packetTick - entry.Base - 1, "the age of a keyframe");
            bool hasFrame = !entry.IsImplied && Coordinates.ReadFrame(ref reader, out entry.parent);
            entry.position = Coordinates.ReadVector(ref reader);
            if (!entry.IsImplied)
            {
                entry.ReadMotion(ref reader, hasFrame);
            }
            return entry;
        }

        /// <summary>Returns the keyframe, given its base. An implied one still lacks its velocity.</summary>
        public readonly Keyframe Resolve(in Keyframe from)
        {
            Keyframe keyframe = from;
            Coordinates predicted = from.At(Tick);
            (keyframe.Tick, keyframe.IsImplied, keyframe.Fraction) = (Tick, IsImplied, fraction);
            (keyframe.Sent, keyframe.Until) = (0, Keyframe.NoLimit);
            if (IsImplied)
            {
                keyframe.Position = new Coordinates(
                    (Keyframe.Divide(predicted.X, from.Grid) + position.X) * from.Grid,
                    (Keyframe.Divide(predicted.Y, from.Grid) + position.Y) * from.Grid,
                    (Keyframe.Divide(predicted.Z, from.Grid) + position.Z) * from.Grid);
                return keyframe;
            }
            keyframe.Position = new Coordinates(predicted.X + position.X, predicted.Y + position.Y, predicted.Z + position.Z);
            keyframe.Velocity = isStopped ? default : new Coordinates(from.Velocity.X + velocity.X, from.Velocity.Y + velocity.Y, from.Velocity.Z + velocity.Z);
            (keyframe.Jump, keyframe.Teleport, keyframe.Parent) = (Math.Max(from.Jump, jump), Math.Max(from.Teleport, teleport), parent);
            if (grid != 0)
            {
                (keyframe.Grid, keyframe.Pace) = (grid, pace);
            }
            return keyframe;
        }

        private void ReadMotion(ref BitReader reader, bool hasFrame)
        {
            isStopped = reader.Flag();
            if (!isStopped)
            {
                velocity = Coordinates.ReadVector(ref reader);
                fraction = (ushort)(reader.Flag() ? reader.Bits(12) : 0);
            }
            if (reader.Flag())
            {
                jump = Tick - reader.Gamma(Tick, "the age of a jump");
                teleport = !hasFrame ? jump : reader.Flag() ? jump - reader.Gamma(jump, "the age of a teleport") : 0;
            }
            if (!IsBased || reader.Flag())
            {
                grid = (int)reader.Gamma(Coordinates.Max, "a grid") + 1;
                pace = reader.Flag() ? Pace.Full : (int)reader.Bits(12);
                if (pace is < 1 or > Pace.Full)
                {
                    throw new ProtocolException($"a pace is not from 1 to {Pace.Full}");
                }
            }
        }
    }
}
