using System;
using System.Net;

namespace Reckon.Transport
{
    /// <summary>Runs a <see cref="UdpSession"/> on a socket. The connection's thread reads, and either thread sends.</summary>
    internal sealed class UdpConnection : ThreadedConnection<UdpSession>
    {
        // A flood must not keep the thread from its timers.
        private const int MaxDatagramsPerTick = 256;

        private readonly UdpAddress address;
        private readonly DialOptions options;

        public UdpConnection(UdpAddress address, DialOptions options)
            : base(new UdpSession(Clock.Now, options, new Random()))
        {
            Sodium.Initialize();
            this.address = address;
            this.options = options;
        }

        public override bool CanLoseMessages => true;

        protected override void Run()
        {
            using UdpSocket? socket = Dial();
            var buffer = new byte[Records.MaxDatagram + 1]; // A longer datagram is cut to a size that is refused.
            int wait = 0;
            while (socket != null)
            {
                int size = socket.Receive(buffer, wait);
                for (int count = 1; size >= 0; count++)
                {
                    TimeSpan arrival = Clock.Now;
                    lock (Session)
                    {
                        Session.Receive(arrival, buffer.AsSpan(0, size));
                    }
                    size = count < MaxDatagramsPerTick ? socket.Receive(buffer, 0) : -1;
                }
                lock (Session)
                {
                    Session.Tick(Clock.Now);
                    wait = Session.MillisecondsToTick(Clock.Now);
                    if (Session.Phase == Phase.Finished)
                    {
                        return;
                    }
                }
            }
        }

        // Returns the socket of the established session, or null if the session finished first.
        private UdpSocket? Dial()
        {
            using var dialer = new UdpDialer(address, options);
            while (true)
            {
                TimeSpan now = Clock.Now;
                bool timeIsUp;
                lock (Session)
                {
                    timeIsUp = Session.IsOverdue(now);
                }
                UdpDialer.Attempt? attempt = dialer.Poll(timeIsUp);
                lock (Session)
                {
                    if (attempt != null && Session.Phase == Phase.Dialing)
                    {
                        ServerKey = attempt.ServerKey;
                        IsVerified = address.Key != null || options.AllowInsecure || IPAddress.IsLoopback(attempt.Server.Address);
                        Session.Establish(Clock.Now, attempt.Welcome, attempt.Socket);
                        return attempt.Socket;
                    }
                    Session.Tick(now);
                    if (Session.Phase == Phase.Finished)
                    {
                        attempt?.Socket.Dispose();
                        return null;
                    }
                }
            }
        }
    }
}
