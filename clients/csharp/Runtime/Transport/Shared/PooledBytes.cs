using System;
using System.Buffers;

namespace Reckon.Transport
{
    /// <summary>Bytes in a borrowed array. Whoever holds the value releases it, once. The default is empty.</summary>
    internal readonly struct PooledBytes
    {
        // The shared pool keeps arrays by thread, and these are borrowed on one thread and returned on another.
        private static readonly ArrayPool<byte> Pool = ArrayPool<byte>.Create(maxArrayLength: 1 << 17, maxArraysPerBucket: 256);

        private readonly byte[]? array;

        private PooledBytes(byte[] array, int length)
        {
            this.array = array;
            Length = length;
        }

        public int Length { get; }

        public Span<byte> Span => new Span<byte>(array, 0, Length);

        public ReadOnlyMemory<byte> Memory => new ReadOnlyMemory<byte>(array, 0, Length);

        public static PooledBytes Rent(int length) => length == 0 ? default : new PooledBytes(Pool.Rent(length), length);

        public static PooledBytes CopyOf(ReadOnlySpan<byte> data)
        {
            PooledBytes copy = Rent(data.Length);
            data.CopyTo(copy.Span);
            return copy;
        }

        /// <summary>Returns these bytes with more after them. The result takes the place of this value.</summary>
        public PooledBytes Append(ReadOnlySpan<byte> data)
        {
            int length = Length + data.Length;
            byte[]? target = array;
            if (target == null || length > target.Length)
            {
                target = Pool.Rent((int)Math.Max(length, Math.Min(2L * Length, 1 << 30)));
                Span.CopyTo(target);
                Release();
            }
            data.CopyTo(target.AsSpan(Length));
            return new PooledBytes(target, length);
        }

        public void Release()
        {
            if (array != null)
            {
                Pool.Return(array);
            }
        }
    }
}
