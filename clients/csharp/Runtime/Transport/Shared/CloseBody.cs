using System;
using System.Text;

namespace Reckon.Transport
{
    /// <summary>The body of a close, which both transports share: a code, and then text.</summary>
    internal static class CloseBody
    {
        public const int MaxText = 255;

        public static ConnectionException Read(ReadOnlySpan<byte> body)
        {
            if (body.IsEmpty)
            {
                return new ConnectionException(CloseReason.Closed);
            }
            char[] text = Encoding.UTF8.GetChars(body.Slice(1, Math.Min(body.Length - 1, MaxText)).ToArray());
            return new ConnectionException(Known((CloseReason)body[0]), new string(Array.ConvertAll(text, Printable)));
        }

        public static byte[] Write(ConnectionException error)
        {
            CloseReason code = Known(error.Reason);
            byte[] text = Encoding.UTF8.GetBytes(error.Message == ConnectionException.Describe(code) ? "" : error.Message);
            int length = Math.Min(text.Length, MaxText);
            while (length < text.Length && (text[length] & 0xc0) == 0x80)
            {
                length--; // The cut would fall inside a character.
            }
            var body = new byte[1 + length];
            body[0] = (byte)code;
            Array.Copy(text, 0, body, 1, length);
            return body;
        }

        // Control characters, line breaks and marks of direction would let the server's text forge lines in a log.
        private static char Printable(char c) =>
            char.IsControl(c) || c is '\u061c' or '\u200e' or '\u200f' or (>= '\u2028' and <= '\u202e') or (>= '\u2066' and <= '\u2069') ? ' ' : c;

        private static CloseReason Known(CloseReason reason) =>
            reason >= CloseReason.Closed && reason <= CloseReason.TooLarge ? reason : CloseReason.Closed;
    }
}
