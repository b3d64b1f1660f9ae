using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>
    /// Finds the server among its addresses. It starts a handshake with one after another, IPv4 and IPv6 in turn,
    /// and picks the first that answers with the right key.
    /// </summary>
    internal sealed class UdpDialer : IDisposable
    {
        private static readonly TimeSpan Stagger = Milliseconds(250);

        private readonly string? pinnedKey;
        private readonly bool loopbackOnly;
        private readonly List<(string Host, int Port, Task<IPAddress[]> Addresses)> lookups;
        private readonly HashSet<IPEndPoint> known = new HashSet<IPEndPoint>();
        private readonly List<IPEndPoint> untried = new List<IPEndPoint>();
        private readonly List<Attempt> attempts = new List<Attempt>();
        private readonly byte[] buffer = new byte[Records.MaxDatagram];
        private AddressFamily lastFamily;
        private TimeSpan nextStart;
        private ConnectionException? failure; // why an address could not be tried
        private ConnectionException? refusal; // why a server that answered would not do

        public UdpDialer(UdpAddress address, DialOptions options)
        {
            pinnedKey = address.Key;
            loopbackOnly = !options.Credential.IsEmpty && pinnedKey == null && !options.AllowInsecure;
            lookups = address.Hosts.Select(entry => (entry.Host, entry.Port, Resolve(entry.Host))).ToList();
        }

        /// <summary>
        /// Does what is due, and waits up to a tick for answers. Returns the attempt that was welcomed, whose socket
        /// is then the caller's, or null. It throws once no address can succeed, or one has refused and time is up.
        /// </summary>
        public Attempt? Poll(bool timeIsUp)
        {
            TakeLookups();
            if (untried.Count > 0 && (attempts.Count == 0 || Clock.Now >= nextStart))
            {
                StartAttempt();
            }
            if (lookups.Count + untried.Count + attempts.Count == 0 || (refusal != null && timeIsUp))
            {
                throw refusal ?? failure ?? new ConnectionException(CloseReason.Timeout, "connection timed out: the host has no address");
            }
            if (attempts.Count == 0)
            {
                Thread.Sleep(1);
                return null;
            }

            attempts.ForEach(attempt => attempt.Handshake.Tick(Clock.Now));
            Socket.Select(attempts.ConvertAll(attempt => attempt.Socket.Socket), null, null, 1000 * Session.TickMilliseconds);
            foreach (Attempt attempt in attempts.ToArray())
            {
                try
                {
                    if (IsWelcomed(attempt))
                    {
                        attempts.Remove(attempt);
                        return attempt;
                    }
                }
                catch (ConnectionException e)
                {
                    // Whoever answered may be an impostor, so the other addresses are still tried.
                    refusal ??= e;
                    attempts.Remove(attempt);
                    attempt.Socket.Dispose();
                }
            }
            return null;
        }

        public void Dispose() => attempts.ForEach(attempt => attempt.Socket.Dispose());

        private static Task<IPAddress[]> Resolve(string host) =>
            IPAddress.TryParse(host, out IPAddress? literal) ? Task.FromResult(new[] { literal }) : Dns.GetHostAddressesAsync(host);

        private void TakeLookups()
        {
            foreach ((string Host, int Port, Task<IPAddress[]> Addresses) lookup in lookups.FindAll(lookup => lookup.Addresses.IsCompleted))
            {
                lookups.Remove(lookup);
                if (lookup.Addresses.Exception?.GetBaseException() is Exception e)
                {
                    failure ??= new ConnectionException(CloseReason.Timeout, $"cannot find the host {lookup.Host}: {e.Message}", e);
                    continue;
                }
                foreach (IPAddress found in lookup.Addresses.Result)
                {
                    var endPoint = new IPEndPoint(found.IsIPv4MappedToIPv6 ? found.MapToIPv4() : found, lookup.Port);
                    if (loopbackOnly && !IPAddress.IsLoopback(endPoint.Address))
                    {
                        failure = new ConnectionException(
                            CloseReason.Insecure,
                            $"insecure connection refused: anyone could pose as {lookup.Host} and read the credential; dial udp://host:port#key with the server's key, or set AllowInsecure");
                    }
                    else if (known.Add(endPoint))
                    {
                        untried.Add(endPoint);
                    }
                }
            }
        }

        private void StartAttempt()
        {
            IPEndPoint server = untried.Find(endPoint => endPoint.AddressFamily != lastFamily) ?? untried[0];
            untried.Remove(server);
            lastFamily = server.AddressFamily;
            try
            {
                attempts.Add(new Attempt(server));
                nextStart = Clock.Now + Stagger;
            }
            catch (SocketException e)
            {
                failure ??= new ConnectionException(CloseReason.Timeout, $"cannot open a socket to {server}: {e.Message}", e);
            }
        }

        private bool IsWelcomed(Attempt attempt)
        {
            int size = attempt.Socket.Receive(buffer, 0);
            if (size <= 0 || !(attempt.Handshake.Receive(Clock.Now, buffer.AsSpan(0, size)) is UdpWelcome welcome))
            {
                return false;
            }
            attempt.Welcome = welcome;
            if (pinnedKey == null || pinnedKey == attempt.ServerKey)
            {
                return true;
            }

            // A close lets the server free its state at once. Nothing else goes to it.
            byte[] close = { (byte)PacketParts.Signal, (byte)Signal.Close, (byte)CloseReason.WrongKey };
            attempt.Socket.Send(buffer, new Records(welcome).Seal(1, close, buffer));
            throw new ConnectionException(CloseReason.WrongKey, $"server's key is not the pinned key: {attempt.Server} has {attempt.ServerKey}");
        }

        /// <summary>A handshake with one address.</summary>
        public sealed class Attempt
        {
            public Attempt(IPEndPoint server)
            {
                Server = server;
                Socket = new UdpSocket(server);
                Handshake = new Handshake(Socket, Sodium.NewPrivateKey());
            }

            public IPEndPoint Server { get; }

            public UdpSocket Socket { get; }

            public Handshake Handshake { get; }

            public UdpWelcome Welcome { get; set; } = new UdpWelcome();

            public string ServerKey => BitConverter.ToString(Welcome.StaticKey).Replace("-", "", StringComparison.Ordinal).ToLowerInvariant();
        }
    }
}
