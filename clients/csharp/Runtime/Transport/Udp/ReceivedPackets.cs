using System;

namespace Reckon.Transport
{
    /// <summary>Remembers which of the server's packets were taken, until the server is known to have heard of them.</summary>
    internal sealed class ReceivedPackets
    {
        private const int Window = Records.Window;

        // By number, modulo the window. FirstAck is the first of our packets that can have an ack of it.
        private readonly (long Number, long FirstAck)[] taken = new (long, long)[Window];
        private readonly byte[] bitmap = new byte[Ack.MaxBitmap];
        private long largest;
        private TimeSpan largestAt;
        private long oldestNews = long.MaxValue; // no packet before it is news to the server

        public void Take(TimeSpan now, long number, long nextOwnNumber)
        {
            taken[number % Window] = (number, nextOwnNumber);
            oldestNews = Math.Min(oldestNews, number);
            if (number > largest)
            {
                (largest, largestAt) = (number, now);
            }
        }

        /// <summary>
        /// Returns the shortest ack that covers all that is news to the server, or none if nothing is. heard is the
        /// newest of our packets with an ack that the server has acknowledged.
        /// </summary>
        public Ack MakeAck(TimeSpan now, long heard)
        {
            oldestNews = Math.Max(oldestNews, largest - Window + 1);
            while (oldestNews <= largest && (!WasTaken(oldestNews) || taken[oldestNews % Window].FirstAck <= heard))
            {
                oldestNews++;
            }
            if (oldestNews > largest)
            {
                return default;
            }

            int reach = (int)(largest - oldestNews);
            int run = 0;
            while (run < Math.Max(reach, Ack.ShortRun) && WasTaken(largest - run - 1))
            {
                run++;
            }
            int form = run == Ack.ShortRun && reach <= run ? 1 : reach <= 8 ? 2 : 3;
            run = form == 2 ? 0 : run;
            Span<byte> bits = bitmap.AsSpan(0, form == 2 ? 1 : (Math.Max(reach - run, 0) + 7) / 8);
            bits.Clear();
            for (int bit = 0; bit < 8 * bits.Length; bit++)
            {
                bits[bit / 8] |= (byte)(WasTaken(largest - run - 1 - bit) ? 1 << (bit % 8) : 0);
            }
            return new Ack(form, (int)(largest & 0xffff), Ack.EncodeDelay(now - largestAt), run, bits);
        }

        private bool WasTaken(long number) => number > 0 && taken[number % Window].Number == number;
    }
}
