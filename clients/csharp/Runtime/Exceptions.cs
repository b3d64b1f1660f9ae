using System;

namespace Reckon
{
    /// <summary>The server's schema cannot be read as the game's. The message names the type and the field.</summary>
    public sealed class SchemaException : ConnectionException
    {
        internal SchemaException(string message)
            : base(CloseReason.Version, message)
        {
        }
    }

    /// <summary>Why a server that admitted the connection turned the client away.</summary>
    public enum Refusal
    {
        /// <summary>The server has no such room.</summary>
        NoRoom = 1,

        /// <summary>The session that the client tried to resume has ended.</summary>
        SessionEnded = 3,
    }

    /// <summary>The server turned the client away, for a reason other than its credential.</summary>
    public sealed class RefusedException : ConnectionException
    {
        internal RefusedException(Refusal refusal, string message)
            : base(CloseReason.Denied, message)
        {
            Refusal = refusal;
        }

        /// <summary>The reason, for a program to act on.</summary>
        public Refusal Refusal { get; }
    }

    /// <summary>Why an event or a call failed.</summary>
    public enum MessageFailure
    {
        /// <summary>The server refused it. The exception has the server's text.</summary>
        Refused,

        /// <summary>No reply came. The server may or may not have acted.</summary>
        NoReply,

        /// <summary>The client has not been welcomed yet, or has ended for good.</summary>
        NotJoined,

        /// <summary>Too much awaits the server, or the message is past its rate. Try again later.</summary>
        QueueFull,

        /// <summary>The value is larger than the message's MaxSize.</summary>
        TooLarge,

        /// <summary>The server has no event or call of that name.</summary>
        Unknown,

        /// <summary>A server crashed, and the session was restored on another.</summary>
        Restarted,

        /// <summary>The session was lost, and the client has joined as a new player.</summary>
        NewSession,
    }

    /// <summary>An event or a call failed. The connection goes on.</summary>
    /// <remarks>The text may come from the server. Show it as plain text, never as markup.</remarks>
    public sealed class MessageException : Exception
    {
        internal MessageException(MessageFailure failure, string message, Exception? innerException = null)
            : base(message, innerException)
        {
            Failure = failure;
        }

        /// <summary>The reason, for a program to act on.</summary>
        public MessageFailure Failure { get; }
    }
}
