using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Reckon.Tests
{
    /// <summary>
    /// A seeded mutation fuzzer. RECKON_FUZZ multiplies the number of rounds, and RECKON_FUZZ_SEED picks other
    /// inputs.
    /// </summary>
    internal static class Fuzzer
    {
        private static readonly byte[] EdgeValues = { 0, 1, 2, 0x1f, 0x20, 0x7f, 0x80, 0xa0, 0xfe, 0xff };

        /// <summary>
        /// Gives a parser mutations of valid inputs. It may throw only <see cref="ProtocolException"/>, and may
        /// allocate no more than maxAllocation bytes for one input.
        /// </summary>
        public static void Run(IEnumerable<byte[]> examples, Action<byte[]> parse, int rounds = 2000, long maxAllocation = 1 << 20)
        {
            byte[][] corpus = examples.ToArray();
            int seed = Setting("RECKON_FUZZ_SEED");
            var random = new Random(seed);
            for (long round = 0, total = (long)rounds * Setting("RECKON_FUZZ"); round < total; round++)
            {
                byte[] input = Mutate(random, corpus);
                try
                {
                    long allocated = AllocationOf(parse, (byte[])input.Clone());
                    if (allocated > maxAllocation)
                    {
                        throw new AssertionException($"{allocated} bytes were allocated");
                    }
                }
                catch (Exception e)
                {
                    throw new AssertionException($"seed {seed}, round {round}, input {Bytes.ToHex(input)}", e);
                }
            }
        }

        /// <summary>Runs the rounds of a test that chooses for itself what to <see cref="Mutate"/>, under the same rules.</summary>
        public static void Repeat(int rounds, long maxAllocation, Action<Random> test)
        {
            int seed = Setting("RECKON_FUZZ_SEED");
            var random = new Random(seed);
            for (long round = 0, total = (long)rounds * Setting("RECKON_FUZZ"); round < total; round++)
            {
                try
                {
                    long allocated = AllocationOf(_ => test(random), Array.Empty<byte>());
                    Assert.True(allocated <= maxAllocation, $"{allocated} bytes allocated are at most {maxAllocation}");
                }
                catch (Exception e)
                {
                    throw new AssertionException($"seed {seed}, round {round}", e);
                }
            }
        }

        private static long AllocationOf(Action<byte[]> parse, byte[] input)
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            try
            {
                parse(input);
            }
            catch (ProtocolException)
            {
                // This is how a parser refuses an input.
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }

        public static byte[] Mutate(Random random, params byte[][] corpus)
        {
            var data = new List<byte>(corpus[random.Next(corpus.Length)]);
            for (int changes = 1 + random.Next(4); changes > 0; changes--)
            {
                // Half of the changes fall near the start, where the headers are.
                int at = random.Next(random.Next(2) == 0 ? Math.Min(data.Count, 24) : data.Count);
                switch (data.Count == 0 ? 0 : random.Next(8))
                {
                    case 0:
                        data.Insert(at, (byte)random.Next(256));
                        break;
                    case 1:
                        data[at] ^= (byte)(1 << random.Next(8));
                        break;
                    case 2:
                        data[at] = (byte)random.Next(256);
                        break;
                    case 3:
                        data[at] = EdgeValues[random.Next(EdgeValues.Length)];
                        break;
                    case 4:
                        data.RemoveRange(at, Math.Min(1 + random.Next(4), data.Count - at));
                        break;
                    case 5:
                        data.RemoveRange(at, data.Count - at);
                        break;
                    case 6:
                        data.InsertRange(at, Enumerable.Repeat(EdgeValues[random.Next(EdgeValues.Length)], 1 + random.Next(10)));
                        break;
                    default:
                        byte[] other = corpus[random.Next(corpus.Length)];
                        data.InsertRange(at, other.Skip(random.Next(other.Length)).Take(1 + random.Next(64)));
                        break;
                }
            }
            return data.ToArray();
        }

        private static int Setting(string name) =>
            int.Parse(Environment.GetEnvironmentVariable(name) ?? "1", CultureInfo.InvariantCulture);
    }
}
