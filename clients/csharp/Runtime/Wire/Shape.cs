using System.Collections.Generic;

namespace Reckon.Wire
{
    /// <summary>The server's description of a value in an event or a call. Shapes refer to each other by index.</summary>
    internal sealed class Shape
    {
        public static readonly Shape Any = new Shape { Kind = "any" };

        public string Kind { get; private set; } = "";

        public int Bits { get; private set; }

        /// <summary>The length of bytes or of a list, or 0 if it is not fixed.</summary>
        public int Length { get; private set; }

        public bool IsId { get; private set; }

        public int Key { get; private set; }

        public int Element { get; private set; }

        public List<(string Name, string Alias, int Shape)> Fields { get; private set; } = new List<(string, string, int)>();

        public bool IsAny => Kind == "any";

        public static Shape Read(MsgpackReader reader)
        {
            var shape = new Shape();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "kind": shape.Kind = reader.String(); break;
                    case "bits": shape.Bits = (int)reader.Integer(0, 64); break;
                    case "len": shape.Length = ReadIndex(reader); break;
                    case "id": shape.IsId = reader.Bool(); break;
                    case "key": shape.Key = ReadIndex(reader); break;
                    case "elem": shape.Element = ReadIndex(reader); break;
                    case "fields": shape.Fields = reader.List(ushort.MaxValue, "fields", ReadField); break;
                    default: reader.Skip(); break;
                }
            }
            return shape;
        }

        public static int ReadIndex(MsgpackReader reader) => (int)reader.Integer(0, int.MaxValue);

        /// <summary>Whether all the shapes that this one refers to exist.</summary>
        public bool IsWithin(int count) => Key < count && Element < count && Fields.TrueForAll(field => field.Shape < count);

        private static (string, string, int) ReadField(MsgpackReader reader)
        {
            (string name, string alias, int shape) = ("", "", 0);
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "name": name = reader.String(); break;
                    case "alias": alias = reader.String(); break;
                    case "shape": shape = ReadIndex(reader); break;
                    default: reader.Skip(); break;
                }
            }
            return (name, alias, shape);
        }
    }
}
