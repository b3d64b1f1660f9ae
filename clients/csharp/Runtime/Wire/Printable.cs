using System;

namespace Reckon.Wire
{
    /// <summary>Makes a server's text safe to put in a log.</summary>
    internal static class Printable
    {
        private const int MaxQuoted = 256;

        public static string Text(string text) => new string(Array.ConvertAll(text.ToCharArray(), Character));

        public static string Quote(string name) => "\"" + Text(name.Length > MaxQuoted ? name.Substring(0, MaxQuoted) : name) + "\"";

        // Control characters, line breaks and marks of direction would let the server's text forge lines in a log.
        private static char Character(char c) =>
            char.IsControl(c) || c is '\u061c' or '\u200e' or '\u200f' or (>= '\u2028' and <= '\u202e') or (>= '\u2066' and <= '\u2069') ? ' ' : c;
    }
}
