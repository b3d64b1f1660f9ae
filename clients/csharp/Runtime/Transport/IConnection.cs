using System;

namespace Reckon.Transport
{
    /// <summary>A client's end of a connection, which the game polls.</summary>
    /// <remarks>
    /// No method waits for the network, or allocates in steady state. A connection stays alive while the game calls
    /// nothing, as when it loads a level. Any thread may use it, but only one at a time may receive.
    /// <see cref="IDisposable.Dispose"/> is <see cref="Close"/> for a program that may be about to exit: it waits a
    /// moment for the server to be told, and then releases the socket whatever is still queued.
    /// </remarks>
    public interface IConnection : IDisposable
    {
        /// <summary>The connection's round trip and counters.</summary>
        ConnectionStats Stats { get; }

        /// <summary>
        /// The key that a UDP server has proved, in lower-case hexadecimal. It is known from the Connected event on,
        /// and is null on other transports.
        /// </summary>
        string? ServerKey { get; }

        /// <summary>
        /// Whether a secret may go to this server: its key was pinned, its certificate is trusted, it is on
        /// loopback, or <see cref="DialOptions.AllowInsecure"/> is set. It is known from the Connected event on.
        /// </summary>
        bool IsVerified { get; }

        /// <summary>Whether the network can lose an unreliable message. It can over UDP, and not over WebSocket.</summary>
        bool CanLoseMessages { get; }

        /// <summary>
        /// Takes the next event, if one is waiting. The first is Connected, unless the attempt fails, and the last
        /// is Closed.
        /// </summary>
        bool TryReceive(out TransportEvent received);

        /// <summary>Copies a message into the send queue. Messages sent before Connected wait for it.</summary>
        SendResult Send(ReadOnlySpan<byte> data, Delivery delivery = default);

        /// <summary>Sends what is queued or owed, as far as the link allows. Call it at the end of a frame.</summary>
        void Flush();

        /// <summary>
        /// Returns the server's clock, as the time since 1970, at a time on <see cref="Clock"/>. It never runs
        /// backwards, and is zero before Connected.
        /// </summary>
        TimeSpan ServerTime(TimeSpan now);

        /// <summary>
        /// Delivers the reliable messages already queued, within a deadline, and then tells the server the reason.
        /// It returns at once, and a Closed event follows. Before Connected, it abandons the attempt.
        /// </summary>
        void Close(CloseReason reason = CloseReason.Closed, string? message = null);
    }

    /// <summary>What became of a message given to <see cref="IConnection.Send"/>. A refusal ends no connection.</summary>
    public enum SendResult
    {
        /// <summary>The message is in the send queue.</summary>
        Queued,

        /// <summary>The send queue has no room for it now.</summary>
        QueueFull,

        /// <summary>It is larger than the largest message.</summary>
        TooLarge,

        /// <summary>The connection has ended, or is closing.</summary>
        Closed,
    }
}
