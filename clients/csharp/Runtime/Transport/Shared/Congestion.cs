using System;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>
    /// Paces a client's messages at the rate that the link has been seen to deliver. Loss alone cuts nothing, since
    /// on a wireless link it is mostly random. A queue does, and so does a rate that no longer arrives.
    /// </summary>
    /// <remarks>
    /// Time is divided into rounds of about a round trip. The end of each sets the pace of the next:
    /// <code>
    /// state      pace                          next
    /// starting   twice the rate                cruising, once the rate stops growing
    /// cruising   the rate; more, in a probe    starting, after 10 s in which the game wanted less than the rate
    /// draining   under the rate                cruising, once the delay is gone; starting, if it does not move
    /// </code>
    /// Two rounds in a row with excess delay lead to draining from any state.
    /// </remarks>
    internal sealed class Congestion
    {
        private const int SmallBacklog = 256;
        private const int Datagram = 1200;
        private const double MinRate = 2000;
        private const int MinWindow = 3 * Datagram;
        private const int MaxWindow = 2 << 20;
        private const int RoundsPerCycle = 10;
        private const int ProbeRounds = 2;
        private static readonly TimeSpan AckDelay = Milliseconds(50);
        private static readonly TimeSpan ExcessDelay = Milliseconds(40);
        private static readonly TimeSpan DeepQueue = Milliseconds(300);
        private static readonly TimeSpan Burst = Milliseconds(20);
        private static readonly TimeSpan LimitLifetime = Seconds(10);

        private readonly RoundTrip roundTrip;
        private readonly double[] delivered = new double[RoundsPerCycle]; // the rates of the latest busy rounds
        private State state;
        private double rate = MinRate; // in bytes per second
        private double credit = 4 * Datagram;
        private TimeSpan creditedAt;
        private TimeSpan baseRoundTrip = TimeSpan.MaxValue;
        private TimeSpan limitSeenAt;

        private TimeSpan roundStart;
        private long roundBytes;
        private TimeSpan roundLeast = TimeSpan.MaxValue;
        private TimeSpan previousLeast;
        private double previousRate;
        private int idleRounds; // how many more rounds measure the game's rate and not the link's
        private long busyRounds;
        private int flatRounds;
        private int delayedRounds;
        private TimeSpan steadyLeast, steadySince; // the round trip that a drain has not moved, and since when

        public Congestion(RoundTrip roundTrip)
        {
            this.roundTrip = roundTrip;
        }

        private enum State
        {
            Starting,
            Cruising,
            Draining,
        }

        /// <summary>The estimated rate of the link, or zero while it has shown no limit.</summary>
        public int SendRate => state == State.Starting ? 0 : (int)Math.Min(rate, int.MaxValue);

        /// <summary>The bytes that may leave together.</summary>
        public int BurstSize => (int)Math.Clamp(Pace * Burst.TotalSeconds, Datagram, MaxWindow);

        private double Pace => rate * state switch
        {
            State.Starting => 2,
            State.Draining => previousLeast - baseRoundTrip > DeepQueue ? 0.5 : 0.8,
            _ => busyRounds % RoundsPerCycle < ProbeRounds ? 1.5 : 1,
        };

        private TimeSpan EmptyRoundTrip => Min(baseRoundTrip, roundTrip.Smoothed);

        // The last term is for unreliable messages, whose ack may wait for 200 ms or 8,800 bytes.
        private double Window =>
            Math.Clamp((2 * rate * (EmptyRoundTrip + AckDelay).TotalSeconds) + Math.Min(0.1 * rate, 8800), MinWindow, MaxWindow);

        /// <summary>Starts afresh, as on a new route.</summary>
        public void Start(TimeSpan now)
        {
            (creditedAt, roundStart, roundBytes) = (now, now, 0);
            (baseRoundTrip, roundLeast) = (TimeSpan.MaxValue, TimeSpan.MaxValue);
            rate = MinRate;
            LiftLimit();
        }

        /// <summary>Whether a packet of messages may leave now. A small backlog, such as an input, never waits.</summary>
        public bool MaySend(TimeSpan now, long backlog, long inFlight)
        {
            if (now > creditedAt)
            {
                double most = Math.Max(BurstSize, state == State.Starting ? 4 * Datagram : 0);
                credit = Math.Min(credit + (Pace * (now - creditedAt).TotalSeconds), most);
                creditedAt = now;
            }
            if (backlog <= SmallBacklog)
            {
                idleRounds = 2; // What is sent in this round is acknowledged in the next.
                return backlog > 0;
            }
            return credit > 0 && inFlight < Window;
        }

        // The debt is bounded, or small messages that were never paced would hold up a large one for long.
        public void OnSent(int bytes) => credit = Math.Max(credit - bytes, -Math.Max(bytes, 2 * Datagram));

        public void OnRoundTrip(TimeSpan sample)
        {
            roundLeast = Min(roundLeast, sample);
            baseRoundTrip = Min(baseRoundTrip, sample);
        }

        /// <summary>Takes in the bytes of messages that one ack covers, after its round trip.</summary>
        public void OnDelivered(TimeSpan now, int bytes)
        {
            roundBytes += bytes;
            bool tooFewBytes = bytes == 0 || (idleRounds == 0 && roundBytes < 2 * Datagram);
            if (tooFewBytes || roundLeast == TimeSpan.MaxValue || now - roundStart < Max(EmptyRoundTrip, AckDelay))
            {
                return;
            }
            double roundRate = roundBytes / (now - roundStart).TotalSeconds;

            // Neither jitter nor the time that one packet takes on the link is a queue.
            TimeSpan packetTime = idleRounds > 0 ? TimeSpan.Zero : Seconds(1) * (Datagram / rate);
            bool delayed = roundLeast - baseRoundTrip > ExcessDelay + Min(roundTrip.Deviation, ExcessDelay) + packetTime;
            delayedRounds = delayed ? delayedRounds + 1 : 0;
            if (delayedRounds >= 2)
            {
                Drain(now, roundRate);
            }
            else
            {
                Follow(now, roundRate);
            }
            (previousRate, previousLeast) = (roundRate, roundLeast);
            (roundStart, roundBytes, roundLeast) = (now, 0, TimeSpan.MaxValue);
            idleRounds = Math.Max(idleRounds - 1, 0);
        }

        // While there is a queue, what arrives is all that the link can carry.
        private void Drain(TimeSpan now, double roundRate)
        {
            if (delayedRounds == 2 || (roundLeast - steadyLeast).Duration() > (roundLeast - baseRoundTrip) / 4)
            {
                (steadyLeast, steadySince) = (roundLeast, now);
            }
            else if (now - steadySince > 4 * roundLeast)
            {
                // Sending less has made no difference: the route is longer, or the queue is another flow's.
                baseRoundTrip = roundLeast;
                LiftLimit();
                return;
            }
            (state, limitSeenAt) = (State.Draining, now);
            double arriving = (roundRate + previousRate) / 2;
            SetRate(idleRounds > 0 ? Math.Max(arriving, rate / 2) : arriving);
        }

        private void Follow(TimeSpan now, double roundRate)
        {
            if (state == State.Draining)
            {
                (state, busyRounds) = (State.Cruising, ProbeRounds);
            }
            if (idleRounds > 0)
            {
                if (roundRate > rate)
                {
                    SetRate(roundRate);
                }
                if (state == State.Cruising && now - limitSeenAt > LimitLifetime)
                {
                    LiftLimit();
                }
                return;
            }

            limitSeenAt = now;
            delivered[busyRounds % RoundsPerCycle] = roundRate;
            busyRounds++;
            flatRounds = roundRate > 1.2 * rate ? 0 : flatRounds + 1;
            rate = MinRate;
            foreach (double recent in delivered)
            {
                rate = Math.Max(rate, recent);
            }
            if (state == State.Starting && flatRounds >= 4)
            {
                state = State.Cruising;
            }
        }

        private void LiftLimit()
        {
            (state, flatRounds, delayedRounds) = (State.Starting, 0, 0);
            SetRate(Math.Max(rate, 2 * Datagram / Max(roundTrip.Smoothed, AckDelay).TotalSeconds));
        }

        private void SetRate(double value)
        {
            rate = Math.Max(value, MinRate);
            delivered.AsSpan().Fill(rate);
        }
    }
}
