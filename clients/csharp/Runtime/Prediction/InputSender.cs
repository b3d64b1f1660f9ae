using System;
using Reckon.Joining;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Prediction
{
    /// <summary>Puts frames into input messages, and repeats them as far as the link needs and allows.</summary>
    internal sealed class InputSender
    {
        public const int MaxBytes = 900;

        private const int MaxFrames = 32, Repeats = 10;
        private const int PacketOverhead = 60; // the headers of IP, of UDP and of Reckon's transport

        private readonly InputFrames frames;
        private readonly Link link;
        private readonly double tickRate;
        private readonly BitWriter writer = new BitWriter();
        private int unsent, unsentBytes;
        private bool hasNewFrame;
        private double credit; // the bytes that inputs may still take of a link that has shown a limit

        public InputSender(InputFrames frames, Link link, double tickRate) => (this.frames, this.link, this.tickRate) = (frames, link, tickRate);

        public static void WriteNewest(BitWriter writer, Frame frame)
        {
            writer.Signed(frame.Drawn);
            writer.Unsigned((ulong)Math.Max(frame.Lead, 0));
            writer.Unsigned((ulong)Math.Max(frame.Spare, 0));
            writer.Signed(frame.Snapped - (frame.Drawn / 32));
            writer.Gamma(Math.Max(frame.Received - frame.Snapped, 0));
            writer.Text(frame.Body);
        }

        public static void WriteOlder(BitWriter writer, Frame frame, Frame newer)
        {
            writer.Flag(true);
            writer.Signed(newer.Drawn - frame.Drawn - 32);
            bool isUsual = frame.Snapped == newer.Snapped - 1 && frame.Received == frame.Snapped, isSame = frame.Body.SequenceEqual(newer.Body);
            writer.Flag(isUsual);
            if (!isUsual)
            {
                writer.Gamma(Math.Max(newer.Snapped - frame.Snapped, 0));
                writer.Gamma(Math.Max(frame.Received - frame.Snapped, 0));
            }
            writer.Flag(isSame);
            if (!isSame)
            {
                writer.Text(frame.Body);
            }
        }

        /// <summary>Counts the frame that is about to be the newest. Those before it go first, if it would crowd one out.</summary>
        public void MakeRoomFor(Frame frame)
        {
            if (unsent > 0 && (unsent == MaxFrames || unsentBytes + frame.Body.Length > MaxBytes))
            {
                Send();
            }
            double perTick = 0.8 * link.Stats.SendRate / tickRate;
            credit = Math.Min(credit + perTick, perTick);
            (unsent, unsentBytes, hasNewFrame) = (unsent + 1, unsentBytes + frame.Body.Length + 8, true);
        }

        /// <summary>Sends the frames that this picture has made, unless the link is too narrow for a message just now.</summary>
        public void Flush()
        {
            if (hasNewFrame && (credit >= 0 || link.Stats.SendRate == 0))
            {
                Send();
            }
            hasNewFrame = false;
        }

        private void Send()
        {
            int rate = link.Stats.SendRate, repeats = link.CanLoseMessages ? Repeats : 1;
            double room = rate == 0 ? MaxBytes : Math.Min((0.6 * rate * unsent / tickRate) - PacketOverhead, MaxBytes);
            long newest = frames.Newest, oldest = Math.Max(frames.Oldest, newest - MaxFrames + 1);
            writer.Clear();
            WriteNewest(writer, frames[newest]);
            frames[newest].TimesSent++;
            for (long number = newest - 1; number >= oldest && frames[number].TimesSent < repeats; number--)
            {
                Frame frame = frames[number], newer = frames[number + 1];
                if (frame.TimesSent > 0 && writer.Written.Length + (frame.Body.SequenceEqual(newer.Body) ? 0 : frame.Body.Length) > room)
                {
                    break;
                }
                WriteOlder(writer, frame, newer);
                frame.TimesSent++;
            }
            writer.Flag(false);
            link.Send(new Message { Kind = MessageKind.Input, Number = newest }, writer.Written, DeliveryMode.Unreliable);
            credit = rate == 0 ? 0 : credit - writer.Written.Length - PacketOverhead;
            unsent = unsentBytes = 0;
        }
    }
}
