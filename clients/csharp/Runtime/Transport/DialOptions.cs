using System;

namespace Reckon.Transport
{
    /// <summary>The settings of a connection. The defaults present no credential.</summary>
    public sealed class DialOptions
    {
        /// <summary>
        /// A password, a token or whatever else the server checks, of at most 8 KiB. It needs a pinned key, wss, a
        /// server on loopback, or <see cref="AllowInsecure"/>. Otherwise the connection ends with
        /// <see cref="CloseReason.Insecure"/>, and nothing is sent.
        /// </summary>
        public ReadOnlyMemory<byte> Credential { get; set; }

        /// <summary>Lets secrets go to whoever answers. It is for a network on which nobody can pose as the server.</summary>
        public bool AllowInsecure { get; set; }

        /// <summary>
        /// How long to wait to reach the server, to be admitted, and for a silent server. Zero means 15 seconds over
        /// UDP, and 10 over WebSocket.
        /// </summary>
        public TimeSpan Timeout { get; set; }

        /// <summary>
        /// The size in bytes of the largest WebSocket message, either way. Give the server the same. A UDP server
        /// states its own.
        /// </summary>
        public int MaxMessage { get; set; } = 16 << 20;

        /// <summary>Returns a copy of these options with another credential.</summary>
        internal DialOptions WithCredential(ReadOnlyMemory<byte> credential)
        {
            var copy = (DialOptions)MemberwiseClone();
            copy.Credential = credential;
            return copy;
        }
    }
}
