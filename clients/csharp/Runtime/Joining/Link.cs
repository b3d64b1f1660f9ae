using System;
using System.Collections.Generic;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Joining
{
    /// <summary>
    /// Keeps a session connected, through timeouts and a cluster's moves.
    /// <code>
    /// State      Means                              Next
    /// dialing    the first connection is being made greeting once it is admitted; ended if that fails
    /// greeting   the hello has been sent            welcomed; searching after a redirect or a timeout; ended
    /// welcomed   the game is playing                searching after a redirect or a timeout; ended
    /// searching  there is no connection             greeting once one is admitted; ended if the search fails
    /// </code>
    /// A welcomed link also searches while its server is silent or on hold, and meanwhile plays on.
    /// </summary>
    internal sealed class Link
    {
        private const int MaxRedirects = 16;

        private static readonly TimeSpan WelcomeLimit = Durations.Seconds(60);

        private readonly Whereabouts session;
        private readonly string schema;
        private readonly Func<long> receivedCount;
        private IConnection? connection;
        private IConnection? left; // It stays open until the next welcome, since closing it could end the session.
        private Search? search;
        private Welcome? welcome;
        private bool isOnHold; // Only the server of the present connection can say so.
        private TimeSpan wait, silence, heardAt;
        private TimeSpan? greetedAt, resumeDeadline;
        private long refusal, packetsHeard;
        private int redirects;
        private byte[] buffer = new byte[2048];

        public Link(string address, ClientOptions options, Func<long> receivedCount)
        {
            (session, schema, this.receivedCount) = (new Whereabouts(address, options), options.Schema, receivedCount);
            connection = session.Dial(session.Address);
            Address = session.Address;
        }

        /// <summary>The address of the present server, or of the last.</summary>
        public string Address { get; private set; }

        /// <summary>Whether the present connection has been welcomed, and has not ended.</summary>
        public bool IsWelcomed { get; private set; }

        /// <summary>Why the session has ended for good, once it has.</summary>
        public ConnectionException? Error { get; private set; }

        public ConnectionStats Stats => connection?.Stats ?? default;

        public bool CanLoseMessages => connection?.CanLoseMessages == true;

        private TimeSpan Grace => welcome?.Grace ?? TimeSpan.Zero;

        public TimeSpan ServerTime(TimeSpan now) => connection?.ServerTime(now) ?? TimeSpan.Zero;

        /// <summary>Takes the next message or state packet, and sees to all else that has happened.</summary>
        public bool TryReceive(TimeSpan now, out TransportEvent received)
        {
            received = default;
            while (Error == null)
            {
                if (connection != null && connection.TryReceive(out received))
                {
                    if (received.Kind == TransportEventKind.Connected)
                    {
                        Greet(now);
                    }
                    else if (received.Kind == TransportEventKind.Closed)
                    {
                        Lose(now, received.Error!);
                    }
                    else
                    {
                        return true;
                    }
                }
                else if (!Watch(now))
                {
                    break;
                }
            }
            return false;
        }

        public void TakeWelcome(Welcome taken)
        {
            (welcome, session.Secret, IsWelcomed) = (taken, taken.Secret, true);
            (greetedAt, resumeDeadline, redirects) = (null, null, 0);
            left?.Close(CloseReason.Timeout);
            left = null;
        }

        public void TakeRefusal(long code) => refusal = code;

        public void TakeServers(ClusterNotice notice) =>
            (isOnHold, silence, wait, session.Servers, session.Room) = (notice.Hold, notice.Silence, notice.Wait, session.Accept(notice.Addresses), welcome!.Room);

        public void TakeRedirect(TimeSpan now, ClusterNotice redirect)
        {
            redirects++;
            if (redirects > MaxRedirects)
            {
                throw new ProtocolException($"the client was redirected over {MaxRedirects} times in a row");
            }
            Drop(CloseReason.Closed);
            (wait, session.Room, resumeDeadline) = (redirect.Wait, redirect.Room, null);
            search?.Abandon();
            var cause = new ConnectionException(CloseReason.Timeout, "connection timed out: the room's server could not be reached");
            search = new Search(session, now, now + wait + Grace, cause, redirect);
        }

        /// <summary>Sends a message outside the stream. If it is reliable and cannot be queued, the session ends.</summary>
        public void Send(in Message message, ReadOnlySpan<byte> body = default, DeliveryMode mode = DeliveryMode.ReliableOrdered)
        {
            if (Queue(message, body, mode) == SendResult.QueueFull && mode != DeliveryMode.Unreliable)
            {
                End(new ConnectionException(CloseReason.QueueFull));
            }
        }

        /// <summary>Sends a message of the stream, or returns false if that has to wait.</summary>
        public bool TrySend(in Message message, ReadOnlySpan<byte> body) => Queue(message, body, DeliveryMode.ReliableOrdered) == SendResult.Queued;

        public void Flush() => connection?.Flush();

        /// <summary>Ends the session for good, and tells the server why.</summary>
        public void End(ConnectionException error)
        {
            if (Error != null)
            {
                return;
            }
            (Error, IsWelcomed) = (error, false);
            search?.Abandon();
            connection?.Close(error.Reason, error.Message);
            left?.Close(error.Reason, error.Message);
        }

        /// <summary>Waits a moment for the server to be told of the end.</summary>
        public void Release() => connection?.Dispose();

        private SendResult Queue(in Message message, ReadOnlySpan<byte> body, DeliveryMode mode)
        {
            if (buffer.Length < Message.MaxHeader + body.Length)
            {
                buffer = new byte[2 * (Message.MaxHeader + body.Length)];
            }
            SendResult result = Error != null || connection == null ? SendResult.Closed
                : connection.Send(buffer.AsSpan(0, message.Write(buffer, body)), new Delivery(mode));
            if (result == SendResult.TooLarge)
            {
                End(new ConnectionException(CloseReason.TooLarge, $"a message of {body.Length} bytes is larger than the transport's limit"));
            }
            return result;
        }

        private void Greet(TimeSpan now)
        {
            session.NoteKey(connection!.ServerKey);
            (greetedAt, heardAt, refusal, isOnHold) = (now, now, 0, false);
            var hello = new Dictionary<string, object?> { ["version"] = 2 };
            AddUnlessZero(hello, "schema", schema);
            AddUnlessZero(hello, "room", session.Room);
            if (session.Secret.Length > 0)
            {
                AddUnlessZero(hello, "resume", session.Secret);
                AddUnlessZero(hello, "epoch", welcome!.Epoch);
                AddUnlessZero(hello, "received", receivedCount());
            }
            var writer = new MsgpackWriter();
            writer.Any(hello);
            Send(new Message { Kind = MessageKind.Hello }, writer.Written);
        }

        private static void AddUnlessZero(Dictionary<string, object?> map, string key, object value)
        {
            if (value is not ("" or 0L))
            {
                map[key] = value;
            }
        }

        private void Drop(CloseReason reason)
        {
            connection?.Close(reason);
            (connection, IsWelcomed, greetedAt) = (null, false, null);
        }

        private void Lose(TimeSpan now, ConnectionException error)
        {
            Drop(error.Reason);
            TimeSpan patience = session.Servers.Count > 0 ? wait + Grace : Grace;
            if (error.Reason != CloseReason.Timeout || patience == TimeSpan.Zero)
            {
                End(Explain(error));
                return;
            }
            resumeDeadline ??= now + patience;
            search ??= new Search(session, now, resumeDeadline.Value, error, null);
        }

        private ConnectionException Explain(ConnectionException error) => (refusal, error.Reason) switch
        {
            ((long)Refusal.NoRoom, CloseReason.Denied) => new RefusedException(Refusal.NoRoom, $"the server has no room {Printable.Quote(session.Room)}"),
            ((long)Refusal.SessionEnded, CloseReason.Denied) => new RefusedException(Refusal.SessionEnded, "the session has ended, and cannot be resumed"),
            (2, CloseReason.Version) => new SchemaException($"the server does not run the game \"{schema}\": {error.Message}"),
            _ => error,
        };

        // Sees to what time has made due. It returns whether there may be more to receive.
        private bool Watch(TimeSpan now)
        {
            if (now - greetedAt >= WelcomeLimit)
            {
                Lose(now, new ConnectionException(CloseReason.Timeout, "connection timed out: the server sent no welcome"));
                return true;
            }
            if (IsWelcomed)
            {
                SearchIfServerIsLost(now);
            }
            if (search?.Poll(now) is IConnection admitted)
            {
                if (left == null)
                {
                    (left, connection) = (connection, null);
                }
                Drop(CloseReason.Timeout);
                (connection, Address, search) = (admitted, search.Address, null);
                Greet(now);
                return true;
            }
            if (search?.Failure is ConnectionException failure)
            {
                search = null;
                if (connection == null)
                {
                    End(failure);
                }
            }
            return false;
        }

        private void SearchIfServerIsLost(TimeSpan now)
        {
            if (session.Servers.Count == 0)
            {
                return;
            }
            long packets = connection!.Stats.PacketsReceived;
            if (packets != packetsHeard)
            {
                (packetsHeard, heardAt) = (packets, now);
            }
            if (isOnHold || (silence > TimeSpan.Zero && now - heardAt > silence))
            {
                search ??= new Search(session, now, now + wait + Grace, new ConnectionException(CloseReason.Timeout), null);
            }
            else
            {
                search?.Abandon();
                search = null;
            }
        }
    }
}
