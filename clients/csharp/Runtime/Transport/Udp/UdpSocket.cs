using System;
using System.Net;
using System.Net.Sockets;

namespace Reckon.Transport
{
    /// <summary>
    /// A socket that sends to one address, and never waits. It is not connected, so it takes answers from any of
    /// the server's addresses, and carries on when this machine moves to another network.
    /// </summary>
    internal sealed class UdpSocket : IDatagramSender, IDisposable
    {
        private const int ReceiveBufferSize = 1 << 20;

        private readonly SerializedEndPoint server;

        public UdpSocket(IPEndPoint server)
        {
            this.server = new SerializedEndPoint(server);
            Socket = new Socket(server.AddressFamily, SocketType.Dgram, ProtocolType.Udp);
            try
            {
                Socket.Blocking = false;
                Socket.ReceiveBufferSize = ReceiveBufferSize;
                bool v6 = server.AddressFamily == AddressFamily.InterNetworkV6;
                Socket.Bind(new IPEndPoint(
                    IPAddress.IsLoopback(server.Address) ? (v6 ? IPAddress.IPv6Loopback : IPAddress.Loopback) : (v6 ? IPAddress.IPv6Any : IPAddress.Any), 0));
            }
            catch (SocketException)
            {
                Socket.Dispose();
                throw;
            }
        }

        public Socket Socket { get; }

        public void Send(byte[] datagram, int length)
        {
            try
            {
#if NET
                Socket.SendTo(datagram.AsSpan(0, length), SocketFlags.None, server.Serialize());
#else
                Socket.SendTo(datagram, 0, length, SocketFlags.None, server);
#endif
            }
            catch (SocketException)
            {
                // The buffer is full, or there is no network for now. If that lasts, the session times out.
            }
            catch (ObjectDisposedException)
            {
                // The connection's thread has failed, and is about to say so.
            }
        }

        /// <summary>Reads a datagram if one comes within the wait, and returns its size, or -1.</summary>
        public int Receive(byte[] buffer, int waitMilliseconds)
        {
            if (!Socket.Poll(1000 * waitMilliseconds, SelectMode.SelectRead))
            {
                return -1;
            }
            int size = Socket.Receive(buffer, 0, buffer.Length, SocketFlags.None, out SocketError error);
            return error switch
            {
                SocketError.Success => size,

                // These speak of one datagram, which anyone can have sent.
                SocketError.WouldBlock or SocketError.MessageSize or SocketError.ConnectionReset or SocketError.ConnectionRefused
                    or SocketError.NetworkReset or SocketError.HostUnreachable or SocketError.NetworkUnreachable or SocketError.Interrupted => 0,

                // A phone takes the sockets of an app that it suspends. A timeout lets the session resume on a new one.
                _ => throw new ConnectionException(CloseReason.Timeout, $"connection timed out: the socket failed with {error}"),
            };
        }

        public void Dispose() => Socket.Dispose();

        /// <summary>An address that is serialized once, where an IPEndPoint would allocate for each datagram.</summary>
        private sealed class SerializedEndPoint : EndPoint
        {
            private readonly IPEndPoint endPoint;
            private readonly SocketAddress serialized;

            public SerializedEndPoint(IPEndPoint endPoint)
            {
                this.endPoint = endPoint;
                serialized = endPoint.Serialize();
            }

            public override AddressFamily AddressFamily => endPoint.AddressFamily;

            public override SocketAddress Serialize() => serialized;

            public override EndPoint Create(SocketAddress socketAddress) => endPoint.Create(socketAddress);
        }
    }
}
