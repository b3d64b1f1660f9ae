using System;
using System.Collections.Generic;
using System.Globalization;
using System.Net;

namespace Reckon.Transport
{
    /// <summary>A parsed "host:port" or "udp://host:port#key", either of which may list several hosts with commas between.</summary>
    internal sealed class UdpAddress
    {
        private const string Scheme = "udp://";

        private UdpAddress()
        {
        }

        public List<(string Host, int Port)> Hosts { get; } = new List<(string, int)>();

        /// <summary>The pinned key in lower-case hexadecimal, or null.</summary>
        public string? Key { get; private set; }

        public static UdpAddress Parse(string address)
        {
            var parsed = new UdpAddress();
            string hosts = address.Trim();
            if (hosts.StartsWith(Scheme, StringComparison.OrdinalIgnoreCase))
            {
                hosts = hosts.Substring(Scheme.Length);
            }
            int mark = hosts.IndexOf('#', StringComparison.Ordinal);
            if (mark >= 0)
            {
                parsed.Key = hosts.Substring(mark + 1).Trim().ToLowerInvariant();
                hosts = hosts.Substring(0, mark);
                if (parsed.Key.Length != 2 * Sodium.KeySize || !Array.TrueForAll(parsed.Key.ToCharArray(), Uri.IsHexDigit))
                {
                    throw new ArgumentException($"In \"{address}\", the key after # is not 64 hexadecimal digits.", nameof(address));
                }
            }
            if (parsed.Key?.Trim('0').Length == 0)
            {
                throw new ArgumentException($"In \"{address}\", the key is all zeros, which no server has.", nameof(address));
            }
            foreach (string entry in hosts.TrimEnd('/', ',', ' ').Split(','))
            {
                parsed.Hosts.Add(ParseHost(entry.Trim()) ?? throw new ArgumentException(
                    $"\"{address}\" is not host:port, udp://host:port#key, or a ws:// or wss:// URL. An IPv6 address goes in brackets.", nameof(address)));
            }
            return parsed;
        }

        private static (string, int)? ParseHost(string entry)
        {
            int colon = entry.LastIndexOf(':');
            if (colon < 0 || !ushort.TryParse(entry.AsSpan(colon + 1), NumberStyles.None, CultureInfo.InvariantCulture, out ushort port) || port == 0)
            {
                return null;
            }
            string host = entry.Substring(0, colon);
            if (host.StartsWith('[') && host.EndsWith(']'))
            {
                host = host[1..^1];
                if (!IPAddress.TryParse(host, out _))
                {
                    return null;
                }
            }
            else if (host.Length > 253 || (host.Length > 0 && Uri.CheckHostName(host) is not (UriHostNameType.Dns or UriHostNameType.IPv4)))
            {
                return null;
            }

            // A server that listens on every interface prints its address in these ways.
            return (host is "" or "0.0.0.0" or "::" ? "127.0.0.1" : host, port);
        }
    }
}
