using System;
using System.Collections.Generic;
using Reckon.Transport;

namespace Reckon.Tests.Playing
{
    /// <summary>A real connection that notes what the client takes from it, with times in whole microseconds.</summary>
    internal sealed class RecordingConnection : IConnection
    {
        private readonly IConnection inner;
        private readonly List<object> arrivals;

        public RecordingConnection(IConnection inner, List<object> arrivals) => (this.inner, this.arrivals) = (inner, arrivals);

        /// <summary>The figures as of the last <see cref="BeginFrame"/>.</summary>
        public ConnectionStats Stats { get; private set; }

        public string? ServerKey => inner.ServerKey;

        public bool IsVerified => inner.IsVerified;

        public bool CanLoseMessages => inner.CanLoseMessages;

        public void BeginFrame()
        {
            ConnectionStats stats = inner.Stats;
            stats.RoundTrip = Durations.Microseconds(stats.RoundTrip.Ticks / 10);
            Stats = stats;
        }

        public bool TryReceive(out TransportEvent received)
        {
            if (!inner.TryReceive(out received))
            {
                return false;
            }
            long at = received.Time.Ticks / 10;
            string kind = received.Kind == TransportEventKind.Closed ? "close" : received.Kind.ToString().ToLowerInvariant();
            arrivals.Add(new Dictionary<string, object> { ["kind"] = kind, ["at"] = at, ["data"] = received.Data.ToArray(), ["seq"] = received.Sequence });
            received = received.Kind switch
            {
                TransportEventKind.Message => TransportEvent.Message(Durations.Microseconds(at), received.Data, received.Delivery),
                TransportEventKind.State => TransportEvent.State(Durations.Microseconds(at), received.Data, received.Sequence),
                _ => received,
            };
            return true;
        }

        public SendResult Send(ReadOnlySpan<byte> data, Delivery delivery = default) => inner.Send(data, delivery);

        public void Flush() => inner.Flush();

        public TimeSpan ServerTime(TimeSpan now) => inner.ServerTime(now);

        public void Close(CloseReason reason = CloseReason.Closed, string? message = null) => inner.Close(reason, message);

        public void Dispose() => inner.Dispose();
    }
}
