using System;
using System.Collections.Generic;
using System.Text;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Joining
{
    /// <summary>What a search needs to know of the session. It outlasts searches and connections.</summary>
    internal sealed class Whereabouts
    {
        private const int MaxKeys = 4096;

        private readonly string address;
        private readonly ClientOptions options;
        private readonly HashSet<string> knownKeys = new HashSet<string>();

        public Whereabouts(string address, ClientOptions options) => (this.address, this.options, Room) = (address.Trim(), options, options.Room);

        /// <summary>The room that a hello names.</summary>
        public string Room { get; set; }

        /// <summary>The secret of the latest welcome.</summary>
        public string Secret { get; set; } = "";

        /// <summary>The addresses of the cluster's latest list of servers, as far as they are of this client's transport.</summary>
        public List<string> Servers { get; set; } = new List<string>();

        public string Address => address;

        /// <summary>Dials an address. With no credential given, it presents the game's.</summary>
        public IConnection Dial(string to, byte[]? credential = null) =>
            options.Dial(to, credential == null ? options.Transport : options.Transport.WithCredential(credential));

        /// <summary>Returns those of a cluster's addresses that this client may follow, and remembers their keys.</summary>
        public List<string> Accept(List<string> addresses)
        {
            List<string> usable = addresses.FindAll(candidate => Connection.IsWebSocket(address)
                ? HasScheme(candidate, "wss://") || (HasScheme(candidate, "ws://") && HasScheme(address, "ws://"))
                : HasScheme(candidate, "udp://"));
            foreach (string candidate in usable)
            {
                NoteKey(candidate.Substring(candidate.LastIndexOf('#') + 1).ToLowerInvariant());
            }
            return usable;
        }

        public void NoteKey(string? key)
        {
            if (key?.Length == 64 && knownKeys.Count < MaxKeys)
            {
                knownKeys.Add(key);
            }
        }

        /// <summary>Whether the secret may go to a server. It must not go to whoever answers at a UDP address.</summary>
        public bool Trusts(IConnection connection) =>
            Secret.Length == 0 || connection.ServerKey == null || connection.IsVerified || knownKeys.Contains(connection.ServerKey);

        private static bool HasScheme(string text, string scheme) => text.StartsWith(scheme, StringComparison.OrdinalIgnoreCase);
    }

    /// <summary>
    /// Dials until a server admits the client again: to resume, to follow a redirect, or to find a cluster's room
    /// after its server was lost. docs/protocol.md gives the order of the attempts.
    /// </summary>
    internal sealed class Search
    {
        private static readonly TimeSpan Pause = Durations.Milliseconds(250), DialLimit = Durations.Seconds(2);

        private readonly Whereabouts session;
        private readonly TimeSpan deadline;
        private readonly List<Attempt> attempts = new List<Attempt>();
        private ConnectionException cause;
        private IConnection? dialing;
        private TimeSpan dialedAt, nextRoundAt;

        /// <summary>Starts a search. The cause is what it fails with, unless it learns of a better one.</summary>
        public Search(Whereabouts session, TimeSpan now, TimeSpan deadline, ConnectionException cause, ClusterNotice? redirect)
        {
            (this.session, nextRoundAt, this.deadline, this.cause) = (session, now, deadline, cause);
            if (redirect == null)
            {
                return;
            }
            foreach (string address in session.Accept(redirect.Addresses))
            {
                attempts.Add(new Attempt(Purpose.Pass, address, redirect.Pass));
            }
            if (attempts.Count == 0)
            {
                Failure = new ConnectionException(CloseReason.Denied, "the room is on a server that has no address for this client's transport");
            }
        }

        private enum Purpose
        {
            /// <summary>To follow a redirect.</summary>
            Pass,

            /// <summary>To return to the session through any server of the cluster.</summary>
            Return,

            /// <summary>To join as a new player, since the session is lost.</summary>
            Rejoin,

            /// <summary>To resume at the game's own address.</summary>
            Resume,
        }

        /// <summary>Why the search has failed, once it has.</summary>
        public ConnectionException? Failure { get; private set; }

        /// <summary>The address that is being dialled, or that admitted the client.</summary>
        public string Address => attempts[0].Address;

        /// <summary>Goes on with the search. It returns a connection once one has been admitted.</summary>
        public IConnection? Poll(TimeSpan now)
        {
            while (Failure == null)
            {
                if (dialing == null && now < deadline && !TryDialNext(now))
                {
                    return null;
                }
                if (dialing != null && dialing.TryReceive(out TransportEvent first))
                {
                    if (first.Kind == TransportEventKind.Connected && session.Trusts(dialing))
                    {
                        return dialing;
                    }
                    FailAttempt(now, first.Error ?? new ConnectionException(CloseReason.WrongKey, "the server's key is not the one that it had"));
                }
                else if (now >= deadline)
                {
                    Abandon();
                    Failure = cause;
                }
                else if (dialing != null && session.Servers.Count > 0 && now - dialedAt >= DialLimit)
                {
                    FailAttempt(now, new ConnectionException(CloseReason.Timeout));
                }
                else if (dialing != null)
                {
                    return null;
                }
            }
            return null;
        }

        public void Abandon()
        {
            dialing?.Close(CloseReason.Timeout);
            dialing = null;
        }

        // Returns false while it is too soon for another round.
        private bool TryDialNext(TimeSpan now)
        {
            if (attempts.Count == 0)
            {
                if (now < nextRoundAt)
                {
                    return false;
                }
                byte[] credential = Encoding.UTF8.GetBytes($"reckon-return:{session.Secret}:{session.Room}");
                attempts.AddRange(session.Servers.ConvertAll(address => new Attempt(Purpose.Return, address, credential)));
                attempts.Add(new Attempt(Purpose.Resume, session.Address, null));
            }
            try
            {
                (dialing, dialedAt) = (session.Dial(attempts[0].Address, attempts[0].Credential), now);
            }
            catch (ArgumentException e)
            {
                FailAttempt(now, new ProtocolException($"the address {Printable.Quote(attempts[0].Address)} is not valid", e));
            }
            return true;
        }

        private void FailAttempt(TimeSpan now, ConnectionException error)
        {
            Abandon();
            Attempt failed = attempts[0];
            attempts.RemoveAt(0);
            switch (failed.Purpose)
            {
                case Purpose.Pass when error.Reason == CloseReason.Insecure || (attempts.Count == 0 && session.Servers.Count == 0):
                case Purpose.Return or Purpose.Rejoin when error.Reason == CloseReason.Banned:
                case Purpose.Rejoin when error.Reason == CloseReason.Denied:
                    Failure = error;
                    break;
                case Purpose.Return when error.Reason == CloseReason.Denied:
                    attempts.Insert(0, new Attempt(Purpose.Rejoin, failed.Address, null));
                    break;
                case Purpose.Resume:
                    nextRoundAt = now + Pause;
                    break;
            }
            cause = failed.Purpose == Purpose.Pass ? error : cause;
        }

        private readonly struct Attempt
        {
            public Attempt(Purpose purpose, string address, byte[]? credential) => (Purpose, Address, Credential) = (purpose, address, credential);

            public Purpose Purpose { get; }

            public string Address { get; }

            public byte[]? Credential { get; }
        }
    }
}
