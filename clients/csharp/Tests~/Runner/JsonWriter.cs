using System;
using System.Collections;
using System.Globalization;
using System.Text;

namespace Reckon.Tests
{
    /// <summary>Writes JSON from dictionaries, other collections, strings, numbers, bools, bytes and null.</summary>
    internal static class JsonWriter
    {
        public static string Text(object? value)
        {
            var text = new StringBuilder();
            Write(text, value);
            return text.ToString();
        }

        public static void Write(StringBuilder text, object? value)
        {
            switch (value)
            {
                case null:
                    text.Append("null");
                    break;
                case bool flag:
                    text.Append(flag ? "true" : "false");
                    break;
                case string content:
                    WriteString(text, content);
                    break;
                case byte[] bytes:
                    WriteString(text, Bytes.ToHex(bytes));
                    break;
                case double or float:
                    text.Append(Convert.ToDouble(value, CultureInfo.InvariantCulture).ToString("G17", CultureInfo.InvariantCulture));
                    break;
                case IDictionary map:
                    text.Append('{');
                    foreach (DictionaryEntry entry in map)
                    {
                        WriteString(text, Convert.ToString(entry.Key, CultureInfo.InvariantCulture)!);
                        Write(text.Append(':'), entry.Value);
                        text.Append(',');
                    }
                    Close(text, '}');
                    break;
                case IEnumerable items:
                    text.Append('[');
                    foreach (object? item in items)
                    {
                        Write(text, item);
                        text.Append(',');
                    }
                    Close(text, ']');
                    break;
                default:
                    text.Append(((IFormattable)value).ToString(null, CultureInfo.InvariantCulture));
                    break;
            }
        }

        private static void Close(StringBuilder text, char bracket)
        {
            text.Length -= text[^1] == ',' ? 1 : 0;
            text.Append(bracket);
        }

        private static void WriteString(StringBuilder text, string content)
        {
            text.Append('"');
            foreach (char c in content)
            {
                _ = c is < ' ' or > '~' or '"' or '\\' ? text.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture)) : text.Append(c);
            }
            text.Append('"');
        }
    }
}
