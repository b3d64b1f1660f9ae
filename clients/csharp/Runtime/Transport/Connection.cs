using System;

namespace Reckon.Transport
{
    /// <summary>Makes connections to a server.</summary>
    public static class Connection
    {
        /// <summary>
        /// Starts to connect, and returns at once. The connection's first event is Connected, or Closed with the
        /// reason for the failure.
        /// </summary>
        /// <param name="address">
        /// "udp://host:port#key" with the server's public key, "host:port" to trust whoever answers, or a "ws://" or
        /// "wss://" URL. A UDP address may list several "host:port" of one server, with commas between.
        /// </param>
        /// <param name="options">The settings, which are copied. Null means the defaults.</param>
        /// <exception cref="ArgumentException">The address or a setting is not valid.</exception>
        /// <exception cref="DllNotFoundException">The address is for UDP, and libsodium is not installed.</exception>
        public static IConnection Dial(string address, DialOptions? options = null)
        {
            if (address == null)
            {
                throw new ArgumentNullException(nameof(address));
            }
            options ??= new DialOptions();
            options = options.WithCredential(options.Credential.ToArray());
            if (options.Timeout < TimeSpan.Zero)
            {
                throw new ArgumentException("The timeout is negative.", nameof(options));
            }
            if (options.MaxMessage < 1 || options.MaxMessage > 1 << 30)
            {
                throw new ArgumentException("MaxMessage is from 1 byte to 1 GiB.", nameof(options));
            }
            ConnectionException? refusal = options.Credential.Length > Session.MaxCredential
                ? new ConnectionException(CloseReason.TooLarge, $"the credential has {options.Credential.Length} bytes, and the most is {Session.MaxCredential}")
                : null;

            if (IsWebSocket(address))
            {
                var webSocket = new WebSocketConnection(address.Trim(), options);
                webSocket.Start(refusal);
                return webSocket;
            }
            var udp = new UdpConnection(UdpAddress.Parse(address), options);
            udp.Start(refusal);
            return udp;
        }

        internal static bool IsWebSocket(string address) =>
            address.TrimStart().StartsWith("ws://", StringComparison.OrdinalIgnoreCase)
            || address.TrimStart().StartsWith("wss://", StringComparison.OrdinalIgnoreCase);
    }
}
