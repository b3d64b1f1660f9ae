using Reckon.Drawing;
using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>One entity's time in a slot, from an enter to a leave.</summary>
    internal sealed class Visit
    {
        public const int Size = 160; // with its place in a dictionary

        public Visit(long id, EntityType type, long enterTick) => (Id, Type, EnterTick) = (id, type, enterTick);

        public long Id { get; }

        public EntityType Type { get; }

        public long EnterTick { get; }

        /// <summary>The tick of the earliest leave, or 0 until one has come.</summary>
        public long LeaveTick { get; set; }

        public bool IsDestroyed { get; set; }

        /// <summary>The entity. It is null once that has exited, and for a visit that is never shown.</summary>
        public Entity? Entity { get; set; }

        public bool HasLeave => LeaveTick != 0;

        public bool Covers(long tick) => !HasLeave || LeaveTick > tick;
    }

    /// <summary>A field update that waits for its tick to be drawn. Each type keeps those that are spare.</summary>
    internal sealed class WaitingUpdate
    {
        public WaitingUpdate(Layout layout)
        {
            Header = new FieldsHeader(layout.Width);
            Fields = new FieldUpdate(layout.Fields, layout.Width);
        }

        public FieldsHeader Header { get; }

        public FieldUpdate Fields { get; }

        public long Tick => Header.Tick;

        /// <summary>What it counts towards the limit on updates that wait.</summary>
        public long WireSize { get; set; }
    }
}
