using System;

namespace Reckon.Wire
{
    /// <summary>
    /// The server's description of an entity type or an input. Its state is an array of <see cref="Width"/> values:
    /// those of the fields, and then three for the position, in the game's own order of axes.
    /// </summary>
    internal sealed class Layout
    {
        public string Name { get; private set; } = "";

        public Field[] Fields { get; private set; } = Array.Empty<Field>();

        public Field[] ClientFields { get; private set; } = Array.Empty<Field>();

        public Field? Orientation { get; private set; }

        public string PositionName { get; private set; } = "";

        /// <summary>The number of the position's axes, or 0 if there is no position.</summary>
        public int Dimensions { get; private set; }

        public double Step { get; private set; } = 1;

        public bool YUp { get; private set; }

        public bool HasClientPosition { get; private set; }

        public int PositionOffset { get; private set; }

        public int Width => PositionOffset + 3;

        public bool HasPosition => Dimensions > 0;

        public bool IsWritable => HasClientPosition || ClientFields.Length > 0;

        public static Layout Read(MsgpackReader reader)
        {
            var layout = new Layout();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "name": layout.Name = reader.String(); break;
                    case "fields": layout.Fields = Field.ReadAll(reader, 1); break;
                    case "position": layout.ReadPosition(reader); break;
                    default: reader.Skip(); break;
                }
            }
            layout.PositionOffset = Field.WidthOf(layout.Fields);
            layout.ClientFields = Array.FindAll(layout.Fields, field => field.IsClient);
            foreach (Field field in Array.FindAll(layout.Fields, field => field.IsOrientation))
            {
                bool fits = field.Type.Kind == FieldKind.Angle ? layout.HasPosition : field.Type.Kind == FieldKind.Quat && layout.Dimensions == 3;
                layout.Orientation = fits && layout.Orientation == null
                    ? field
                    : throw new ProtocolException($"the field {Printable.Quote(field.Name)} cannot be an orientation");
            }
            return layout;
        }

        public Vec3 PositionOf(Value[] state) =>
            new Vec3(state[PositionOffset].Number, state[PositionOffset + 1].Number, state[PositionOffset + 2].Number);

        /// <summary>Converts between the game's order of axes and the wire's, which has the height last.</summary>
        public Vec3 SwapAxes(Vec3 v) => YUp ? new Vec3(v.X, v.Z, v.Y) : v;

        /// <summary>Converts a place on the wire to the game's units and axes.</summary>
        public Vec3 FromSteps(Vec3 place) => SwapAxes(place * Step);

        public Vec3 ToSteps(Vec3 position) => SwapAxes(position / Step);

        /// <summary>Turns a child's offset by the orientation that this state has.</summary>
        public Vec3 Turn(Value[] state, Vec3 offset)
        {
            if (Orientation == null)
            {
                return offset;
            }
            if (Orientation.Type.Kind == FieldKind.Quat)
            {
                Quat q = Value.QuatAt(state, Orientation.Offset);
                return (Orientation.Type.ScalarFirst ? new Quat(q.Y, q.Z, q.W, q.X) : q).Rotate(offset);
            }
            double angle = state[Orientation.Offset].Number, sin = Math.Sin(angle), cos = Math.Cos(angle);
            return YUp
                ? new Vec3((offset.X * cos) + (offset.Z * sin), offset.Y, (offset.Z * cos) - (offset.X * sin))
                : new Vec3((offset.X * cos) - (offset.Y * sin), (offset.Y * cos) + (offset.X * sin), offset.Z);
        }

        private void ReadPosition(MsgpackReader reader)
        {
            if (reader.TakeNil())
            {
                return;
            }
            Step = 0;
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "name": PositionName = reader.String(); break;
                    case "dims": Dimensions = (int)reader.Integer(2, 3); break;
                    case "step": Step = reader.Float(); break;
                    case "yup": YUp = reader.Bool(); break;
                    case "client": HasClientPosition = reader.Bool(); break;
                    default: reader.Skip(); break;
                }
            }
            if (!HasPosition || !FieldType.IsValidScale(Step))
            {
                throw new ProtocolException("a position is not valid");
            }
            YUp &= Dimensions == 3;
        }
    }
}
