using System;

namespace Reckon.Transport
{
    /// <summary>The stages of a session, in order. Any may be skipped.</summary>
    internal enum Phase
    {
        /// <summary>The server has not been reached.</summary>
        Dialing,

        /// <summary>The server is judging the credential.</summary>
        Joining,

        /// <summary>The client is admitted.</summary>
        Open,

        /// <summary>The game has closed the connection, and its last messages are on their way.</summary>
        Draining,

        /// <summary>The reason for the close is on its way.</summary>
        Closing,

        /// <summary>The Closed event is queued.</summary>
        Finished,
    }

    /// <summary>
    /// What the protocols of both transports share. A session has no socket, thread, lock or clock: it is handed
    /// the time, so that tests can run it on virtual time.
    /// </summary>
    internal abstract class Session
    {
        public const int MaxState = 1120;
        public const int MaxCredential = 8 << 10;

        /// <summary>How often the owner calls <see cref="Tick"/>, at the least.</summary>
        public const int TickMilliseconds = 10;

        private ConnectionStats counters;

        protected Session(TimeSpan now, TimeSpan timeout, int messageOverhead)
        {
            PhaseStart = now;
            Timeout = timeout;
            Queue = new SendQueue(messageOverhead);
            Congestion = new Congestion(RoundTrip);
        }

        public Phase Phase { get; private set; }

        public Inbox Inbox { get; } = new Inbox();

        public ServerClock ServerClock { get; } = new ServerClock();

        public ConnectionStats Stats
        {
            get
            {
                ConnectionStats stats = counters;
                (stats.RoundTrip, stats.Jitter) = (RoundTrip.Smoothed, RoundTrip.Deviation);
                (stats.SendRate, stats.Queued) = (Congestion.SendRate, Queue.Bytes);
                return stats;
            }
        }

        protected ref ConnectionStats Counters => ref counters;

        protected TimeSpan Timeout { get; }

        protected TimeSpan PhaseStart { get; private set; }

        protected RoundTrip RoundTrip { get; } = new RoundTrip();

        protected Congestion Congestion { get; }

        protected SendQueue Queue { get; }

        /// <summary>Why this end is closing, once it is.</summary>
        protected ConnectionException? CloseError { get; private set; }

        public SendResult Send(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery) =>
            Phase > Phase.Open ? SendResult.Closed : Enqueue(now, data, delivery);

        /// <summary>Whether the present phase has lasted as long as the timeout.</summary>
        public bool IsOverdue(TimeSpan now) => now - PhaseStart >= Timeout;

        /// <summary>Sends what is queued or owed, at the end of the game's frame.</summary>
        public abstract void Flush(TimeSpan now);

        /// <summary>Does what time has made due.</summary>
        public abstract void Tick(TimeSpan now);

        /// <summary>Ends the session once the queued messages have been delivered. Before admission it gives up.</summary>
        public void Close(TimeSpan now, ConnectionException error)
        {
            if (Phase < Phase.Open)
            {
                Abort(now, error);
            }
            else if (Phase == Phase.Open)
            {
                CloseError = error;
                Enter(now, Phase.Draining);
                Flush(now);
            }
        }

        /// <summary>Ends the session now. The server is told if that needs no waiting.</summary>
        public virtual void Abort(TimeSpan now, ConnectionException error) => Finish(now, error);

        protected abstract SendResult Enqueue(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery);

        protected void Enter(TimeSpan now, Phase phase) => (Phase, PhaseStart) = (phase, now);

        protected void Admit(TimeSpan now)
        {
            if (Phase == Phase.Joining)
            {
                Enter(now, Phase.Open);
                Inbox.Add(TransportEvent.Connected(now));
            }
        }

        /// <summary>Goes on to tell the server the reason, whatever is still queued. An earlier reason stands.</summary>
        protected void StartClosing(TimeSpan now, ConnectionException error)
        {
            if (Phase < Phase.Closing)
            {
                CloseError ??= error;
                Enter(now, Phase.Closing);
            }
        }

        /// <summary>Queues the Closed event. If this end was already closing, its own reason stands.</summary>
        protected void Finish(TimeSpan now, ConnectionException error)
        {
            if (Phase != Phase.Finished)
            {
                Enter(now, Phase.Finished);
                Inbox.Add(TransportEvent.Closed(now, CloseError ?? error));
            }
        }

        protected void AddRoundTrip(TimeSpan sample)
        {
            sample = Durations.Max(sample, TimeSpan.Zero);
            RoundTrip.Add(sample);
            Congestion.OnRoundTrip(sample);
        }

        protected ConnectionException TimedOut(string what) =>
            new ConnectionException(CloseReason.Timeout, FormattableString.Invariant($"connection timed out: {what} for {Timeout.TotalSeconds} s"));
    }
}
