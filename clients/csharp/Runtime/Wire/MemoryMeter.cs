namespace Reckon.Wire
{
    /// <summary>Counts the memory that a server has made this client hold, and refuses more than a limit.</summary>
    internal sealed class MemoryMeter
    {
        /// <summary>The limit for entities, with their fields, keyframes and waiting updates.</summary>
        public const long Limit = 512 << 20;

        /// <summary>The limit for each kind of message that is held for later.</summary>
        public const long WaitingLimit = 64 << 20;

        private readonly long limit;
        private readonly string what;

        public MemoryMeter(long limit, string what)
        {
            this.limit = limit;
            this.what = what;
        }

        public long Used { get; private set; }

        public void Add(long bytes)
        {
            Check(bytes);
            Used += bytes;
        }

        public void Remove(long bytes) => Used -= bytes;

        /// <summary>Throws unless so many more bytes would fit.</summary>
        public void Check(long bytes)
        {
            if (Used + bytes > limit)
            {
                throw new ProtocolException($"{what} would take over {limit >> 20} MiB");
            }
        }
    }
}
