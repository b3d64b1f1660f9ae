using System;
using Reckon.Transport;

namespace Reckon
{
    /// <summary>The settings of a <see cref="Client"/>. The defaults join the unnamed room of any game.</summary>
    public sealed class ClientOptions
    {
        /// <summary>The game's name. A server of any other game refuses the client. Empty means any.</summary>
        public string Schema { get; set; } = "";

        /// <summary>The room to join.</summary>
        public string Room { get; set; } = "";

        /// <summary>Holds back each room's state until <see cref="Client.FinishLoading"/>, so that the game can load its level first.</summary>
        public bool Loads { get; set; }

        /// <summary>The least time by which interpolated entities are drawn in the past.</summary>
        public TimeSpan Delay { get; set; }

        /// <summary>The credential, the timeout and the other settings of each connection.</summary>
        public DialOptions Transport { get; set; } = new DialOptions();

        /// <summary>Makes each connection. Replace it to use a transport of your own.</summary>
        public Func<string, DialOptions, IConnection> Dial { get; set; } = Connection.Dial;

        internal ClientOptions Copy()
        {
            var copy = (ClientOptions)MemberwiseClone();
            copy.Transport = Transport.WithCredential(Transport.Credential.ToArray());
            (copy.Schema, copy.Room) = (Schema ?? "", Room ?? "");
            return copy;
        }
    }

    /// <summary>Figures on how a client is doing.</summary>
    public readonly struct ClientStats
    {
        internal ClientStats(ConnectionStats connection, TimeSpan delay, long corrections) => (Connection, Delay, Corrections) = (connection, delay, corrections);

        /// <summary>The round trip and the counters of the present connection.</summary>
        public ConnectionStats Connection { get; }

        /// <summary>How far behind the newest state the common timeline runs.</summary>
        public TimeSpan Delay { get; }

        /// <summary>How often, in this room, the server's result has differed from what was predicted.</summary>
        public long Corrections { get; }
    }
}
