using System;
using System.Collections.Generic;

namespace Reckon.Transport
{
    /// <summary>Names one piece of a reliable message. It is either in one packet in flight, or waits to be sent.</summary>
    internal readonly struct PieceId
    {
        public PieceId(OutgoingMessage message, int index)
        {
            Message = message;
            Index = index;
        }

        public OutgoingMessage Message { get; }

        public int Index { get; }
    }

    /// <summary>Cuts queued messages into pieces, and sends the reliable ones again until they are acknowledged.</summary>
    internal sealed class PieceSender
    {
        private readonly SendQueue queue;
        private readonly OutgoingMessage credential;
        private readonly long[] nextSequence = new long[Delivery.Lanes];

        // By lane, the reliable messages from the oldest that is not acknowledged.
        private readonly Queue<OutgoingMessage>?[] unreleased = new Queue<OutgoingMessage>?[Delivery.Lanes];
        private readonly Queue<PieceId> resends = new Queue<PieceId>(); // and at first, the credential's pieces
        private long resendBytes;
        private int reliableMessages;
        private bool resendsFirst;

        public PieceSender(SendQueue queue, ReadOnlySpan<byte> credential)
        {
            this.queue = queue;
            this.credential = new OutgoingMessage { Data = PooledBytes.CopyOf(credential) };
            for (int index = 0; index < Piece.CountFor(credential.Length); index++)
            {
                Resend(new PieceId(this.credential, index));
            }
        }

        /// <summary>Whether the server has admitted the client. Until then, only the credential is sent.</summary>
        public bool Admitted { get; set; }

        /// <summary>About how many bytes wait to be sent.</summary>
        public long Backlog => resendBytes + (Admitted ? queue.Backlog : 0);

        /// <summary>Whether every message has been sent, and every reliable one acknowledged.</summary>
        public bool IsDrained => queue.Backlog == 0 && reliableMessages == 0;

        public void Add(TimeSpan now, ReadOnlySpan<byte> data, Delivery delivery)
        {
            OutgoingMessage message = queue.Add(now, data, delivery);
            message.Sequence = nextSequence[delivery.Lane]++;
            message.Unacknowledged = Piece.CountFor(data.Length);
            if (delivery.IsReliable)
            {
                (unreleased[delivery.Lane] ??= new Queue<OutgoingMessage>()).Enqueue(message);
                reliableMessages++;
            }
        }

        /// <summary>Writes as many pieces as fit, and lists the reliable ones.</summary>
        public void Write(ref ByteWriter writer, List<PieceId> reliable)
        {
            // Resends and new pieces take turns to go first, so that neither can starve the other.
            int start = writer.Length;
            if (resendsFirst && resends.Count > 0)
            {
                WriteResends(ref writer, reliable);
                if (writer.Length == start)
                {
                    return; // An ack has taken the room. The turn holds for the next packet.
                }
            }
            WriteNew(ref writer, reliable);
            if (writer.Length > start || !Admitted || queue.Backlog == 0)
            {
                WriteResends(ref writer, reliable);
            }
            if (writer.Length > start)
            {
                resendsFirst = !resendsFirst;
                queue.EndPacket();
            }
        }

        public void Resend(PieceId id)
        {
            resends.Enqueue(id);
            resendBytes += PieceOf(id).Size;
        }

        public void Acknowledge(PieceId id)
        {
            if (id.Message == credential)
            {
                return;
            }
            id.Message.Unacknowledged--;
            Queue<OutgoingMessage> lane = unreleased[id.Message.Delivery.Lane]!;
            while (lane.Count > 0 && lane.Peek().Unacknowledged == 0)
            {
                queue.Release(lane.Dequeue());
                reliableMessages--;
            }
        }

        private void WriteResends(ref ByteWriter writer, List<PieceId> reliable)
        {
            while (resends.Count > 0)
            {
                Piece piece = PieceOf(resends.Peek());
                if (piece.Size > writer.Room)
                {
                    return;
                }
                piece.Write(ref writer);
                resendBytes -= piece.Size;
                reliable.Add(resends.Dequeue());
            }
        }

        private void WriteNew(ref ByteWriter writer, List<PieceId> reliable)
        {
            while (Admitted && queue.Peek() is OutgoingMessage message)
            {
                var id = new PieceId(message, message.Sent / Piece.MaxData);
                Piece piece = PieceOf(id);
                if (piece.Size > writer.Room)
                {
                    return;
                }
                piece.Write(ref writer);
                bool finished = queue.Advance(message, piece.Data.Length);
                if (message.Delivery.IsReliable)
                {
                    reliable.Add(id);
                }
                else if (finished)
                {
                    queue.Release(message);
                }
            }
        }

        private Piece PieceOf(PieceId id)
        {
            OutgoingMessage message = id.Message;
            int start = id.Index * Piece.MaxData;
            return new Piece(
                message == credential ? Piece.ControlLane : message.Delivery.Lane,
                message == credential ? Piece.ControlLevel : message.Delivery.Level,
                (int)(message.Sequence & Piece.SequenceMask),
                id.Index,
                Piece.CountFor(message.Data.Length),
                message.Data.Span.Slice(start, Math.Min(message.Data.Length - start, Piece.MaxData)));
        }
    }
}
