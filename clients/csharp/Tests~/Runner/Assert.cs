using System;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using System.Linq;

namespace Reckon.Tests
{
    internal sealed class AssertionException : Exception
    {
        public AssertionException(string message, Exception? innerException = null)
            : base(message, innerException)
        {
        }
    }

    internal static class Assert
    {
        public static void True([DoesNotReturnIf(false)] bool condition, string what = "the condition")
        {
            if (!condition)
            {
                throw new AssertionException($"not true: {what}");
            }
        }

        public static void Equal<T>(T expected, T actual, string what = "value")
        {
            if (!EqualityComparer<T>.Default.Equals(expected, actual))
            {
                throw new AssertionException($"{what}: expected {expected}, got {actual}");
            }
        }

        public static void Near(double expected, double actual, double tolerance, string what = "value")
        {
            if (!(Math.Abs(expected - actual) <= tolerance))
            {
                throw new AssertionException($"{what}: expected {expected} within {tolerance}, got {actual}");
            }
        }

        public static void SequenceEqual<T>(IEnumerable<T> expected, IEnumerable<T> actual, string what = "sequence")
        {
            T[] want = expected.ToArray(), got = actual.ToArray();
            if (!want.SequenceEqual(got))
            {
                throw new AssertionException($"{what}: expected [{string.Join(", ", want)}], got [{string.Join(", ", got)}]");
            }
        }

        public static void BytesEqual(ReadOnlySpan<byte> expected, ReadOnlySpan<byte> actual, string what = "bytes")
        {
            if (!expected.SequenceEqual(actual))
            {
                throw new AssertionException($"{what}: expected {Bytes.ToHex(expected)}, got {Bytes.ToHex(actual)}");
            }
        }

        public static void Contains(string part, string text) =>
            True(text.Contains(part, StringComparison.Ordinal), $"\"{text}\" contains \"{part}\"");

        public static T Throws<T>(Action action)
            where T : Exception
        {
            try
            {
                action();
            }
            catch (T e)
            {
                return e;
            }
            throw new AssertionException($"no {typeof(T).Name} was thrown");
        }

        /// <summary>Fails if the action allocates on this thread. Warm its code and buffers up first.</summary>
        public static void NoAllocation(Action action)
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            action();
            long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            Equal(0, allocated, "bytes allocated");
        }
    }

    internal static class Bytes
    {
        /// <summary>Reads hexadecimal, in which spaces are ignored.</summary>
        public static byte[] FromHex(string text)
        {
            string digits = text.Replace(" ", "", StringComparison.Ordinal);
            return Enumerable.Range(0, digits.Length / 2).Select(i => Convert.ToByte(digits.Substring(2 * i, 2), 16)).ToArray();
        }

        public static string ToHex(ReadOnlySpan<byte> data) =>
            BitConverter.ToString(data.ToArray()).Replace("-", "", StringComparison.Ordinal).ToLowerInvariant();
    }
}
