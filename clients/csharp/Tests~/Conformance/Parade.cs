using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

// The classes of the game that clients/conformance/README.md describes. They are written by hand, as a game's may be.
namespace Reckon.Tests.Conformance
{
    /// <summary>A value that can give itself in the form that a result has.</summary>
    internal interface IReported : IFields
    {
        object?[] Report();
    }

    internal sealed class Mover : IReported
    {
        public double Turn, Fuel;
        public Quat Tilt;
        public int Lap, Load;
        public byte[] Cargo = Array.Empty<byte>();
        public Vec3 Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Turn", ref Turn);
            fields.Add("Tilt", ref Tilt);
            fields.Add("Fuel", ref Fuel);
            fields.Add("Lap", ref Lap);
            fields.Add("Cargo", ref Cargo);
            fields.Add("Load", ref Load);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Turn, Tilt.Report(), Fuel, Lap, Cargo, Load, Pos.Report() };
    }

    internal sealed class Pointer : IReported
    {
        public double Turn;
        public Vec2 Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Turn", ref Turn);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Turn, Pos.Report() };
    }

    internal sealed class Marker : IReported
    {
        public Vec2 Pos;

        public void Bind(Fields fields) => fields.Add("Pos", ref Pos);

        public object?[] Report() => new object?[] { Pos.Report() };
    }

    internal sealed class Gauge : IReported
    {
        public double Level;

        public void Bind(Fields fields) => fields.Add("Level", ref Level);

        public object?[] Report() => new object?[] { Level };
    }

    internal sealed class Kart : IReported
    {
        public double Speed, Turn;
        public Vec2 Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Speed", ref Speed);
            fields.Add("Turn", ref Turn);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Speed, Turn, Pos.Report() };
    }

    internal sealed class Coaster : IReported
    {
        public Vec2 Vel, Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Vel", ref Vel);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Vel.Report(), Pos.Report() };
    }

    internal sealed class Body : IReported
    {
        public double Speed, Turn;
        public int Reload;
        public Vec2 Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Speed", ref Speed);
            fields.Add("Turn", ref Turn);
            fields.Add("Reload", ref Reload);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Speed, Turn, Reload, Pos.Report() };
    }

    internal sealed class Flag : IReported
    {
        public int Height;
        public Vec2 Pos;

        public void Bind(Fields fields)
        {
            fields.Add("Height", ref Height);
            fields.Add("Pos", ref Pos);
        }

        public object?[] Report() => new object?[] { Height, Pos.Report() };
    }

    internal struct Cell : IReported, IEquatable<Cell>
    {
        public int Col;
        public string Row;

        public void Bind(Fields fields)
        {
            fields.Add("Col", ref Col);
            fields.Add("Row", ref Row);
        }

        public object?[] Report() => new object?[] { Col, Row };

        public bool Equals(Cell other) => Col == other.Col && Row == other.Row;

        public override bool Equals(object? obj) => obj is Cell other && Equals(other);

        public override int GetHashCode() => HashCode.Combine(Col, Row);
    }

    internal sealed class Item : IReported
    {
        public string Name = "";
        public List<int> Marks = new List<int>();

        public void Bind(Fields fields)
        {
            fields.Add("Name", ref Name);
            fields.Add("Marks", ref Marks, Codec.List(Codec.Int));
        }

        public object?[] Report() => new object?[] { Name, Marks.ToArray() };
    }

    internal sealed class Chest : IReported
    {
        public bool Bool;
        public int Ranged, Secret, Plan, Born;
        public long Int64, Ref;
        public ulong Uint64, Hash;
        public float Float32;
        public double Float64, Stepped, Angle;
        public Quat Quat;
        public string Name = "", Tag = "";
        public byte[] Bytes = Array.Empty<byte>(), Padded = new byte[4], Binary = Array.Empty<byte>();
        public object? Any;
        public Cell? Pointer;
        public List<Item> List = new List<Item>();
        public Dictionary<string, double> ByName = new Dictionary<string, double>();
        public Dictionary<Cell, int> ByCell = new Dictionary<Cell, int>();
        public HashSet<int> Set = new HashSet<int>();
        public int[] Slots = new int[2];

        public void Bind(Fields fields)
        {
            fields.Add("Bool", ref Bool);
            fields.Add("Ranged", ref Ranged);
            fields.Add("Int64", ref Int64);
            fields.Add("Uint64", ref Uint64);
            fields.Add("Hash", ref Hash);
            fields.Add("Float32", ref Float32);
            fields.Add("Float64", ref Float64);
            fields.Add("Stepped", ref Stepped);
            fields.Add("Angle", ref Angle);
            fields.Add("Quat", ref Quat);
            fields.Add("Ref", ref Ref);
            fields.Add("Name", ref Name);
            fields.Add("Tag", ref Tag);
            fields.Add("Bytes", ref Bytes);
            fields.Add("Padded", ref Padded);
            fields.Add("Binary", ref Binary);
            fields.Add("Any", ref Any, Codec.Any);
            fields.Add("Pointer", ref Pointer, Codec.Nullable(Codec.Of<Cell>()));
            fields.Add("List", ref List, Codec.List(Codec.Of<Item>()));
            fields.Add("ByName", ref ByName, Codec.Map(Codec.String, Codec.Double));
            fields.Add("ByCell", ref ByCell, Codec.Map(Codec.Of<Cell>(), Codec.Int));
            fields.Add("Set", ref Set, Codec.Set(Codec.Int));
            fields.Add("Slots", ref Slots, Codec.Array(Codec.Int, 2));
            fields.Add("Secret", ref Secret);
            fields.Add("Plan", ref Plan);
            fields.Add("Born", ref Born);
        }

        public object?[] Report() => new object?[]
        {
            Bool, Ranged, Digits(Int64), Digits(Uint64), Digits(Hash), Float32, Float64, Stepped, Angle, Quat.Report(), Ref,
            Name, Tag, Bytes, Padded, Binary, Any, Pointer?.Report(), List.ConvertAll(item => item.Report()),
            new Dictionary<string, double>(ByName), ByCell.ToDictionary(entry => Digits(entry.Key.Col) + "," + entry.Key.Row, entry => entry.Value),
            Set.ToDictionary(key => key, _ => true), Slots.Clone(), Secret, Plan, Born,
        };

        private static string Digits(IFormattable number) => number.ToString(null, CultureInfo.InvariantCulture);
    }

    internal struct Pedal : IFields
    {
        public int Force;

        public void Bind(Fields fields) => fields.Add("Force", ref Force);
    }

    internal struct News : IReported
    {
        public int N;
        public string Text;

        public void Bind(Fields fields)
        {
            fields.Add("N", ref N);
            fields.Add("Text", ref Text);
        }

        public object?[] Report() => new object?[] { N, Text };
    }

    internal static class Reports
    {
        public static double[] Report(this Vec2 v) => new[] { v.X, v.Y };

        public static double[] Report(this Vec3 v) => new[] { v.X, v.Y, v.Z };

        public static double[] Report(this Quat q) => new[] { q.X, q.Y, q.Z, q.W };
    }
}
