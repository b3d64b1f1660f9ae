using System;
using System.Collections.Generic;
using Reckon.Wire;

namespace Reckon.Binding
{
    /// <summary>Matches the game's fields by name with those of a layout, or with the members of an element.</summary>
    internal sealed class FieldMatcher
    {
        private const string Axes = "XYZW";

        private readonly Dictionary<string, (FieldType Type, int Offset)> found = new Dictionary<string, (FieldType, int)>();
        private readonly HashSet<string> structs = new HashSet<string>();
        private readonly string owner;
        private readonly Action<string> warn;

        private FieldMatcher(string owner, Action<string> warn) => (this.owner, this.warn) = (owner, warn);

        /// <summary>Matches a type with a layout. The owner is how errors name it.</summary>
        public static Plan Match(Codec codec, Layout layout, string owner, Action<string> warn)
        {
            var matcher = new FieldMatcher(owner, warn);
            foreach (Field field in layout.Fields)
            {
                matcher.Add(field.Name, field.Type, field.Offset);
            }
            for (int axis = 0; axis < layout.Dimensions; axis++)
            {
                matcher.Add(Join(layout.PositionName, Axes.Substring(axis, 1)), FieldType.Component, layout.PositionOffset + axis);
            }
            bool isBare = !codec.IsFlattened || (codec == Codec.Of<Quat>() && matcher.structs.Contains("value"));
            Plan plan = codec.Match(matcher, isBare ? "value" : "") ?? throw new SchemaException($"{owner}: the server's has fields, and the game's is a single value");

            // Half a position would be drawn in the wrong place.
            int axes = CountBound(plan, layout.PositionOffset);
            return axes == 0 || axes >= layout.Dimensions
                ? plan
                : throw new SchemaException($"{owner}: the server's position has {layout.Dimensions} axes, and the game's has {axes}");
        }

        public static string Join(string path, string name) => path.Length == 0 ? name : path + "." + name;

        /// <summary>Starts the plan for a single value, or returns null if the server lacks it.</summary>
        public Plan? Find(string name, Codec codec)
        {
            if (found.TryGetValue(name, out (FieldType Type, int Offset) field))
            {
                return new Plan { Type = field.Type, Offset = field.Offset };
            }
            if (structs.Contains(name))
            {
                throw new SchemaException($"{Describe(name)}: the server has a struct or an array, and the game has a {codec.Name}");
            }
            WarnOfMissing(name);
            return null;
        }

        /// <summary>Whether the server has a struct or an array of this name.</summary>
        public bool HasParts(string name, Codec codec)
        {
            if (structs.Contains(name))
            {
                return true;
            }
            if (found.TryGetValue(name, out (FieldType Type, int Offset) field))
            {
                throw Mismatch(name, codec, field.Type);
            }
            if (name.Length > 0)
            {
                WarnOfMissing(name);
            }
            return name.Length == 0;
        }

        /// <summary>Matches the elements or the keys of a container.</summary>
        public Plan MatchElement(string name, Codec codec, FieldType type)
        {
            var matcher = new FieldMatcher(Describe(name), warn);
            if (type.Kind != FieldKind.Struct)
            {
                matcher.Add("", type, 0);
            }
            foreach (Field member in type.Members)
            {
                matcher.Add(member.Name, member.Type, member.Offset);
            }
            return codec.Match(matcher, "") ?? throw Mismatch(name, codec, type);
        }

        public SchemaException Mismatch(string name, Codec codec, FieldType type)
        {
            string range = type.Kind == FieldKind.Int ? FormattableString.Invariant($" from {type.Low} to {type.High}") : "";
            return new SchemaException($"{Describe(name)}: the server's kind is {type.Kind}{range}, which the game's {codec.Name} cannot hold");
        }

        private static int CountBound(Plan? plan, int firstOffset)
        {
            int count = plan?.Type != null && plan.Offset >= firstOffset ? 1 : 0;
            foreach (Plan? member in plan?.Members ?? Array.Empty<Plan?>())
            {
                count += CountBound(member, firstOffset);
            }
            return count;
        }

        private string Describe(string name) => name.Length == 0 ? owner : $"{owner}, field {name}";

        private void WarnOfMissing(string name) => warn($"{Describe(name)}: the server has no such field");

        private void Add(string name, FieldType type, int offset)
        {
            if (type.Kind == FieldKind.Quat)
            {
                for (int i = 0; i < 4; i++)
                {
                    Add(Join(name, Axes.Substring(i, 1)), FieldType.Component, offset + (type.ScalarFirst ? (i + 1) % 4 : i));
                }
                return;
            }
            found[name] = (type, offset);
            for (int dot = name.Length == 0 ? -1 : 0; dot >= 0; dot = name.IndexOf('.', dot + 1))
            {
                structs.Add(name.Substring(0, dot));
            }
        }
    }
}
