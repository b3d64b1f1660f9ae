using System;
using System.Collections.Generic;
using Reckon.Transport;

namespace Reckon.Tests
{
    /// <summary>A connection that yields the events that a test gives it, and keeps what is sent on it.</summary>
    internal sealed class FakeConnection : IConnection
    {
        public FakeConnection(string address = "", DialOptions? options = null) => (Address, Credential) = (address, options?.Credential.ToArray() ?? Array.Empty<byte>());

        public string Address { get; }

        public byte[] Credential { get; }

        public Queue<TransportEvent> Arrivals { get; } = new Queue<TransportEvent>();

        /// <summary>What has been sent. With null nothing is kept, and nothing is allocated.</summary>
        public List<(byte[] Data, DeliveryMode Mode)>? Sent { get; set; } = new List<(byte[], DeliveryMode)>();

        /// <summary>The reason with which the client has closed it.</summary>
        public CloseReason? ClosedWith { get; private set; }

        public ConnectionStats Stats { get; set; }

        public string? ServerKey { get; set; }

        public bool IsVerified { get; set; } = true;

        public bool CanLoseMessages { get; set; } = true;

        public bool TryReceive(out TransportEvent received) => Arrivals.TryDequeue(out received);

        public SendResult Send(ReadOnlySpan<byte> data, Delivery delivery = default)
        {
            if (ClosedWith != null)
            {
                return SendResult.Closed;
            }
            Sent?.Add((data.ToArray(), delivery.Mode));
            return SendResult.Queued;
        }

        public void Flush()
        {
        }

        public TimeSpan ServerTime(TimeSpan now) => now;

        public void Close(CloseReason reason = CloseReason.Closed, string? message = null) => ClosedWith ??= reason;

        public void Dispose() => Close();
    }
}
