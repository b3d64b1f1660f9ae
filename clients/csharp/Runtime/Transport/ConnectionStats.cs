using System;

namespace Reckon.Transport
{
    /// <summary>What a connection has carried. Bytes include Reckon's headers, but not those of UDP, TCP or IP.</summary>
    public struct ConnectionStats
    {
        /// <summary>The smoothed round trip.</summary>
        public TimeSpan RoundTrip { get; set; }

        /// <summary>The mean deviation of the round trip.</summary>
        public TimeSpan Jitter { get; set; }

        /// <summary>The recent share of this end's packets that were lost, from 0 to 1.</summary>
        public double Loss { get; set; }

        /// <summary>The bytes per second that this end can keep sending. It is zero while the link has shown no limit.</summary>
        public int SendRate { get; set; }

        /// <summary>The bytes sent.</summary>
        public long BytesSent { get; set; }

        /// <summary>The bytes received.</summary>
        public long BytesReceived { get; set; }

        /// <summary>The packets sent.</summary>
        public long PacketsSent { get; set; }

        /// <summary>The packets received, keep-alives included.</summary>
        public long PacketsReceived { get; set; }

        /// <summary>The packets of this end that were lost.</summary>
        public long PacketsLost { get; set; }

        /// <summary>The pieces of reliable messages that were sent again.</summary>
        public long Resends { get; set; }

        /// <summary>The packets dropped as forged, replayed, malformed or over a limit.</summary>
        public long Rejected { get; set; }

        /// <summary>The bytes of messages not yet sent, or not yet acknowledged.</summary>
        public int Queued { get; set; }
    }
}
