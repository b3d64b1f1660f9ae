using System;
using System.Text;
using Reckon.Wire;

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
            string text = Encoding.UTF8.GetString(body.Slice(1, Math.Min(body.Length - 1, MaxText)).ToArray());
            return new ConnectionException(Known((CloseReason)body[0]), Printable.Text(text));
        }

        public static byte[] Write(ConnectionException error)
        {
            CloseReason code = Known(error.Reason);
            byte[] text = Encoding.UTF8.GetBytes(error.Message == ConnectionException.Describe(code) ? "" : error.Message);
            int length = Rounding.CutText(text, MaxText);
            var body = new byte[1 + length];
            body[0] = (byte)code;
            Array.Copy(text, 0, body, 1, length);
            return body;
        }

        private static CloseReason Known(CloseReason reason) =>
            reason >= CloseReason.Closed && reason <= CloseReason.TooLarge ? reason : CloseReason.Closed;
    }
}
