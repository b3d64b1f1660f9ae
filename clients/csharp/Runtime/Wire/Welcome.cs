using System;
using System.Collections.Generic;

namespace Reckon.Wire
{
    internal enum Smoothing
    {
        Interpolate,
        Extrapolate,
        Snap,
    }

    /// <summary>The body of the message that begins an epoch.</summary>
    internal sealed class Welcome
    {
        public const long MaxTick = 1L << 40;

        private const int MaxSecret = 512;

        public long Epoch { get; private set; }

        public string Room { get; private set; } = "";

        public ulong Seed { get; private set; }

        public double TickRate { get; private set; }

        public long Tick { get; private set; }

        public Guid Player { get; private set; }

        public string Secret { get; private set; } = "";

        public TimeSpan Grace { get; private set; }

        public long After { get; private set; }

        public long Received { get; private set; }

        public long Since { get; private set; }

        public long Origin { get; private set; }

        public ServerSchema Schema { get; private set; } = new ServerSchema();

        public static Welcome Read(ReadOnlyMemory<byte> body)
        {
            var reader = new MsgpackReader(body);
            var welcome = new Welcome();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "epoch": welcome.Epoch = reader.Count(); break;
                    case "room": welcome.Room = reader.String(); break;
                    case "seed": welcome.Seed = (ulong)reader.Integer(long.MinValue, ulong.MaxValue); break;
                    case "tickRate": welcome.TickRate = reader.Float(); break;
                    case "tick": welcome.Tick = reader.Integer(0, MaxTick); break;
                    case "player": welcome.Player = ReadUuid(reader.Bytes()); break;
                    case "secret": welcome.Secret = reader.String(); break;
                    case "grace": welcome.Grace = ReadSeconds(reader); break;
                    case "after": welcome.After = reader.Count(); break;
                    case "received": welcome.Received = reader.Count(); break;
                    case "since": welcome.Since = reader.Count(); break;
                    case "origin": welcome.Origin = reader.Count(); break;
                    case "schema": welcome.Schema = ServerSchema.Read(reader); break;
                    default: reader.Skip(); break;
                }
            }
            if (!(welcome.TickRate >= 1 && welcome.TickRate <= 1000) || welcome.Secret.Length > MaxSecret)
            {
                throw new ProtocolException("a welcome's tick rate or secret is not valid");
            }
            if (welcome.Schema.Format != 2)
            {
                throw new ConnectionException(CloseReason.Version, $"the server's schema has the format {welcome.Schema.Format}, and this client reads 2");
            }
            return welcome;
        }

        /// <summary>Reads a duration in seconds. One of over a year counts as a year.</summary>
        public static TimeSpan ReadSeconds(MsgpackReader reader)
        {
            double seconds = reader.Float();
            return seconds >= 0
                ? new TimeSpan((long)(Math.Min(seconds, 365 * 86400) * TimeSpan.TicksPerSecond))
                : throw new ProtocolException("a duration is negative");
        }

        private static Guid ReadUuid(ReadOnlySpan<byte> bytes) => bytes.Length == 16
            ? new Guid(BitConverter.ToString(bytes.ToArray()).Replace("-", "", StringComparison.Ordinal))
            : throw new ProtocolException("a player's ID does not have 16 bytes");
    }

    /// <summary>The types, inputs and messages that a server has.</summary>
    internal sealed class ServerSchema
    {
        private const int MaxCount = 4096;

        public string Name { get; private set; } = "";

        public long Format { get; private set; }

        public List<ServerType> Types { get; private set; } = new List<ServerType>();

        public List<Layout> Inputs { get; private set; } = new List<Layout>();

        public List<string> Messages { get; private set; } = new List<string>();

        public List<double> MaxRates { get; private set; } = new List<double>();

        public List<List<int>> Signatures { get; private set; } = new List<List<int>>();

        public List<Shape> Shapes { get; private set; } = new List<Shape>();

        public static ServerSchema Read(MsgpackReader reader)
        {
            var schema = new ServerSchema();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "name": schema.Name = reader.String(); break;
                    case "format": schema.Format = reader.Count(); break;
                    case "types": schema.Types = reader.List(MaxCount, "types", ServerType.Read); break;
                    case "inputs": schema.Inputs = reader.List(MaxCount, "inputs", Layout.Read); break;
                    case "messages": schema.Messages = reader.List(MaxCount, "messages", source => source.String()); break;
                    case "maxRates": schema.MaxRates = reader.List(MaxCount, "rates", source => source.Float()); break;
                    case "signatures": schema.Signatures = reader.List(MaxCount, "signatures", source => source.List(2, "shapes in a signature", Shape.ReadIndex)); break;
                    case "shapes": schema.Shapes = reader.List(1 << 20, "shapes", Shape.Read); break;
                    default: reader.Skip(); break;
                }
            }
            int shapes = schema.Shapes.Count;
            if (!schema.Shapes.TrueForAll(shape => shape.IsWithin(shapes)) || !schema.Signatures.TrueForAll(list => list.TrueForAll(index => index < shapes)))
            {
                throw new ProtocolException("a schema refers to a shape that it lacks");
            }
            RequireDistinct(schema.Types.ConvertAll(type => type.Layout.Name));
            RequireDistinct(schema.Inputs.ConvertAll(input => input.Name));
            RequireDistinct(schema.Messages);
            return schema;
        }

        private static void RequireDistinct(List<string> names)
        {
            if (new HashSet<string>(names).Count != names.Count)
            {
                throw new ProtocolException("a schema has a name twice");
            }
        }
    }

    /// <summary>An entity type, as a welcome describes it.</summary>
    internal sealed class ServerType
    {
        public Layout Layout { get; private set; } = new Layout();

        public Smoothing Smoothing { get; private set; }

        public double Rate { get; private set; }

        public bool IsSimulated { get; private set; }

        public bool IsPredicted { get; private set; }

        public static ServerType Read(MsgpackReader reader)
        {
            var type = new ServerType();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "layout": type.Layout = Layout.Read(reader); break;
                    case "smoothing": type.Smoothing = (Smoothing)reader.Integer(0, 2); break;
                    case "rate": type.Rate = reader.Float(); break;
                    case "simulated": type.IsSimulated = reader.Bool(); break;
                    case "predicted": type.IsPredicted = reader.Bool(); break;
                    default: reader.Skip(); break;
                }
            }
            return type.Rate >= 0 ? type : throw new ProtocolException("a type's rate is negative");
        }
    }
}
