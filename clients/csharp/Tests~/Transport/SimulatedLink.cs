using System;
using System.IO;
using System.Linq;
using System.Text;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>
    /// A UDP session on virtual time, whose network and server are in the Go test that started this process. It
    /// does the work of the connection's thread. A request is a letter, a length (u16) and a body:
    /// <code>
    /// n  seed, MaxMessage, "password"  a new network and server; answered with the server's time (i64)
    /// c  netsim.Conditions as JSON     the client's link
    /// m                                a new address for the client
    /// d  a datagram                    to the server
    /// a  milliseconds (u8)             let time pass; answered with how much did, and the datagrams that came
    /// </code>
    /// </summary>
    internal sealed class SimulatedLink : IConnection, IDatagramSender
    {
        private static readonly BinaryReader Answers = new BinaryReader(new BufferedStream(Console.OpenStandardInput()));
        private static readonly BinaryWriter Requests = new BinaryWriter(new BufferedStream(Console.OpenStandardOutput(), 1 << 16));

        private readonly UdpSession session;
        private readonly Handshake handshake;
        private readonly TimeSpan serverClockAhead;

        public SimulatedLink(int seed, int maxMessage = 0, string password = "", DialOptions? options = null)
        {
            Sodium.Initialize();
            Request('n', Encoding.UTF8.GetBytes($"{seed} {maxMessage} \"{password}\""));
            Requests.Flush();
            serverClockAhead = new TimeSpan(Answers.ReadInt64() / 100) - Now;
            session = new UdpSession(Now, options ?? Player.WithPassword(password), new Random(seed));
            handshake = new Handshake(this, Sodium.NewPrivateKey());
        }

        public TimeSpan Now { get; private set; } = TimeSpan.FromHours(1);

        public TimeSpan ClockError => ServerTime(Now) - Now - serverClockAhead;

        public ConnectionStats Stats => session.Stats;

        public string? ServerKey => null;

        public bool IsVerified => true;

        public bool CanLoseMessages => true;

        /// <summary>Sets the link, each way. Times are in milliseconds, and mess is the share doubled, and reordered.</summary>
        public SimulatedLink With(long latency, long jitter = 0, double loss = 0, double mess = 0, int bandwidth = 0, long queue = 0)
        {
            const long Nanoseconds = 1_000_000;
            string json = FormattableString.Invariant(
                $@"{{""Latency"":{latency * Nanoseconds},""Jitter"":{jitter * Nanoseconds},""Loss"":{loss},""Duplicate"":{mess},""Reorder"":{mess},""Bandwidth"":{bandwidth},""Queue"":{queue * Nanoseconds}}}");
            Request('c', Encoding.UTF8.GetBytes(json));
            return this;
        }

        public SimulatedLink Move()
        {
            Request('m', default);
            return this;
        }

        public void Advance(int milliseconds)
        {
            while (milliseconds > 0)
            {
                if (session.Phase == Phase.Dialing)
                {
                    handshake.Tick(Now);
                }
                Request('a', new[] { (byte)Math.Min(milliseconds, session.MillisecondsToTick(Now)) });
                Requests.Flush();
                int passed = Answers.ReadByte();
                milliseconds -= passed;
                Now += Durations.Milliseconds(passed);

                // All are read first, as the Go side reads no request while it writes.
                byte[][] datagrams = Enumerable.Repeat(0, int.MaxValue)
                    .Select(_ => Answers.ReadBytes(Answers.ReadUInt16())).TakeWhile(datagram => datagram.Length > 0).ToArray();
                foreach (byte[] datagram in datagrams)
                {
                    if (session.Phase != Phase.Dialing)
                    {
                        session.Receive(Now, datagram);
                    }
                    else if (handshake.Receive(Now, datagram) is UdpWelcome welcome)
                    {
                        session.Establish(Now, welcome, this);
                    }
                }
                session.Tick(Now);
            }
        }

        void IDatagramSender.Send(byte[] datagram, int length)
        {
            Assert.True(length <= 1200, "a datagram has at most 1,200 bytes");
            Request('d', datagram.AsSpan(0, length));
        }

        public bool TryReceive(out TransportEvent received) => session.Inbox.TryTake(out received);

        public SendResult Send(ReadOnlySpan<byte> data, Delivery delivery = default) => session.Send(Now, data, delivery);

        public void Flush() => session.Flush(Now);

        public TimeSpan ServerTime(TimeSpan now) => session.ServerClock.Read(now);

        public void Close(CloseReason reason = CloseReason.Closed, string? message = null) => session.Close(Now, new ConnectionException(reason, message));

        public void Dispose() => Close();

        private static void Request(char letter, ReadOnlySpan<byte> body)
        {
            Requests.Write((byte)letter);
            Requests.Write((ushort)body.Length);
            Requests.Write(body);
        }
    }
}
