using System;
using System.Buffers;

namespace Reckon.Wire
{
    /// <summary>Lends arrays in which to build a container, so that one that comes out unchanged costs no memory.</summary>
    internal static class ValueBuffers
    {
        private static readonly ArrayPool<Value> Pool = ArrayPool<Value>.Create(1 << 16, 16);

        public static Value[] Rent(int length) => Pool.Rent(Math.Max(length, 1));

        public static bool Holds(Value container, Value[] items, int length) => length == container.Items.Length && Value.Same(items, 0, container.Items, 0, length);

        /// <summary>Sets a container to the first values of a borrowed array, and takes the array back.</summary>
        public static void Keep(ref Value container, Value[] items, int length)
        {
            if (!Holds(container, items, length))
            {
                var copy = new Value[length];
                Array.Copy(items, copy, length);
                container = Value.Of(copy);
            }
            Pool.Return(items, clearArray: true);
        }
    }
}
