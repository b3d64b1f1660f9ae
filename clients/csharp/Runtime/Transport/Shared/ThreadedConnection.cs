using System;
using System.Threading;

namespace Reckon.Transport
{
    /// <summary>
    /// Runs a session on real time, with a thread of its own. That thread answers the server whatever the game is
    /// doing, so a stalled game is neither dropped nor taken for a slow link. The session is its own lock.
    /// </summary>
    internal abstract class ThreadedConnection<TSession> : IConnection
        where TSession : Session
    {
        private const int DisposeMilliseconds = 1000;

        private readonly Thread thread;

        protected ThreadedConnection(TSession session)
        {
            Session = session;
            thread = new Thread(RunToEnd) { IsBackground = true, Name = "Reckon connection" };
        }

        public ConnectionStats Stats
        {
            get
            {
                lock (Session)
                {
                    return Session.Stats;
                }
            }
        }

        public string? ServerKey { get; protected set; }

        public bool IsVerified { get; protected set; }

        public abstract bool CanLoseMessages { get; }

        protected TSession Session { get; }

        /// <summary>Starts to dial, unless the attempt is refused for the reason given.</summary>
        public void Start(ConnectionException? refusal)
        {
            if (refusal != null)
            {
                Abort(refusal);
                return;
            }
            thread.Start();
        }

        public bool TryReceive(out TransportEvent received)
        {
            lock (Session)
            {
                return Session.Inbox.TryTake(out received);
            }
        }

        public SendResult Send(ReadOnlySpan<byte> data, Delivery delivery = default)
        {
            lock (Session)
            {
                return Session.Send(Clock.Now, data, delivery);
            }
        }

        public void Flush()
        {
            lock (Session)
            {
                Session.Flush(Clock.Now);
                Monitor.Pulse(Session);
            }
        }

        public TimeSpan ServerTime(TimeSpan now)
        {
            lock (Session)
            {
                return Session.ServerClock.Read(now);
            }
        }

        public void Close(CloseReason reason = CloseReason.Closed, string? message = null)
        {
            lock (Session)
            {
                Session.Close(Clock.Now, new ConnectionException(reason, message));
                Monitor.Pulse(Session);
            }
        }

        public void Dispose()
        {
            Close();
            if (thread.IsAlive && !thread.Join(DisposeMilliseconds))
            {
                Abort(new ConnectionException(CloseReason.Closed));
            }
        }

        /// <summary>Dials, and then serves the session until it has finished. Flush and Close pulse its lock.</summary>
        protected abstract void Run();

        protected void Abort(ConnectionException error)
        {
            lock (Session)
            {
                Session.Abort(Clock.Now, error);
            }
        }

        // An exception that left this thread would end the game's process.
        private void RunToEnd()
        {
            try
            {
                Run();
            }
            catch (ConnectionException e)
            {
                Abort(e);
            }
            catch (Exception e)
            {
                Abort(new ConnectionException(CloseReason.Closed, $"connection failed: {e.Message}", e));
            }
        }
    }
}
