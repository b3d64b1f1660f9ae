using System;

namespace Reckon
{
    /// <summary>Why a connection was refused or ended. The values below 256 are the codes on the wire.</summary>
    public enum CloseReason
    {
        /// <summary>One end closed the connection.</summary>
        Closed = 0,

        /// <summary>The server shut down.</summary>
        Shutdown = 1,

        /// <summary>The server could not be reached, or fell silent. Only this can be resumed.</summary>
        Timeout = 2,

        /// <summary>The server removed this client.</summary>
        Kicked = 3,

        /// <summary>The server has no room for another client.</summary>
        Full = 4,

        /// <summary>A ban covers this client's address.</summary>
        Banned = 5,

        /// <summary>The server refused the credential.</summary>
        Denied = 6,

        /// <summary>The server's key is not the pinned one, or its certificate is not trusted.</summary>
        WrongKey = 7,

        /// <summary>The two ends speak different versions.</summary>
        Version = 8,

        /// <summary>One end broke the protocol or a limit.</summary>
        Protocol = 9,

        /// <summary>A send queue was full.</summary>
        QueueFull = 10,

        /// <summary>A message was too large.</summary>
        TooLarge = 11,

        /// <summary>A secret would have gone to a server that nothing vouches for, so nothing was sent.</summary>
        Insecure = 256,
    }

    /// <summary>The reason for which a connection ended, with a text for people.</summary>
    /// <remarks>The text may come from the server. Show it as plain text, never as markup.</remarks>
    public class ConnectionException : Exception
    {
        /// <summary>Makes an exception. Without a message, it has the usual words for the reason.</summary>
        public ConnectionException(CloseReason reason, string? message = null, Exception? innerException = null)
            : base(string.IsNullOrEmpty(message) ? Describe(reason) : message, innerException)
        {
            Reason = reason;
        }

        /// <summary>The reason, for a program to act on.</summary>
        public CloseReason Reason { get; }

        internal static string Describe(CloseReason reason) => reason switch
        {
            CloseReason.Shutdown => "server shut down",
            CloseReason.Timeout => "connection timed out",
            CloseReason.Kicked => "kicked",
            CloseReason.Full => "server is full",
            CloseReason.Banned => "banned",
            CloseReason.Denied => "access denied",
            CloseReason.WrongKey => "server's key is not the pinned key",
            CloseReason.Version => "wrong version",
            CloseReason.Protocol => "peer broke the protocol or a limit",
            CloseReason.QueueFull => "send queue is full",
            CloseReason.TooLarge => "message is too large",
            CloseReason.Insecure => "insecure connection refused",
            _ => "connection closed",
        };
    }

    /// <summary>Data from the other end broke the protocol or a limit. Parsers throw nothing else.</summary>
    public sealed class ProtocolException : ConnectionException
    {
        /// <summary>Makes an exception whose message says what was wrong with the data.</summary>
        public ProtocolException(string message, Exception? innerException = null)
            : base(CloseReason.Protocol, message, innerException)
        {
        }
    }
}
