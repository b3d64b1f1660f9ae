using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;

namespace Reckon.Tests
{
    internal enum JsonKind
    {
        Null,
        Boolean,
        Number,
        String,
        Array,
        Object,
    }

    /// <summary>
    /// A JSON value, for reading test vectors: Mono has no System.Text.Json. An absent member reads as null, and
    /// null as zero, false or empty.
    /// </summary>
    internal sealed class Json
    {
        private static readonly Json Null = new Json(JsonKind.Null);
        private static readonly Regex Token = new Regex(@"""(?:[^""\\]+|\\.)*""|[\[\]{}]|[^\s\[\]{},:""]+");

        private readonly List<Json> items = new List<Json>();
        private readonly List<KeyValuePair<string, Json>> members = new List<KeyValuePair<string, Json>>();

        private Json(JsonKind kind, string text = "")
        {
            Kind = kind;
            Text = text;
        }

        public JsonKind Kind { get; }

        /// <summary>A string's content, or a number or boolean as it was written.</summary>
        public string Text { get; }

        public IReadOnlyList<Json> Items => items;

        public IReadOnlyList<KeyValuePair<string, Json>> Members => members;

        public bool IsNull => Kind == JsonKind.Null;

        public bool AsBool => Text == "true";

        public int AsInt => checked((int)AsLong);

        public long AsLong => IsNull ? 0 : long.Parse(Text, CultureInfo.InvariantCulture);

        public ulong AsULong => IsNull ? 0 : ulong.Parse(Text, CultureInfo.InvariantCulture);

        public double AsDouble => IsNull ? 0 : double.Parse(Text, CultureInfo.InvariantCulture);

        /// <summary>The bytes of a string in hexadecimal.</summary>
        public byte[] AsBytes => Bytes.FromHex(Text);

        public Json this[int index] => items[index];

        public Json this[string name] => members.FirstOrDefault(member => member.Key == name).Value ?? Null;

        public static Json Parse(string text)
        {
            Match token = Token.Match(text);
            return Read(ref token);
        }

        /// <summary>Reads a file of docs/vectors.</summary>
        public static Json Vectors(string name) => Parse(File.ReadAllText(Repository.PathOf("docs/vectors/" + name)));

        private static Json Read(ref Match token)
        {
            string first = token.Success ? token.Value : throw new FormatException("The JSON ends too soon.");
            token = token.NextMatch();
            switch (first[0])
            {
                case '"':
                    return new Json(JsonKind.String, Regex.Unescape(first[1..^1]));
                case 'n':
                    return Null;
                case 't':
                case 'f':
                    return new Json(JsonKind.Boolean, first);
                case '[':
                    var array = new Json(JsonKind.Array);
                    while (token.Value != "]")
                    {
                        array.items.Add(Read(ref token));
                    }
                    token = token.NextMatch();
                    return array;
                case '{':
                    var map = new Json(JsonKind.Object);
                    while (token.Value != "}")
                    {
                        map.members.Add(new KeyValuePair<string, Json>(Read(ref token).Text, Read(ref token)));
                    }
                    token = token.NextMatch();
                    return map;
                default:
                    return new Json(JsonKind.Number, first);
            }
        }
    }

    internal static class Repository
    {
        /// <summary>Returns the full path of a file in the checkout that this program was built in.</summary>
        public static string PathOf(string relative)
        {
            var folder = new DirectoryInfo(AppContext.BaseDirectory);
            while (!File.Exists(Path.Combine(folder.FullName, "go.mod")))
            {
                folder = folder.Parent ?? throw new DirectoryNotFoundException("The tests run only inside the checkout.");
            }
            return Path.Combine(folder.FullName, relative);
        }
    }
}
