using System;
using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.Wire;

namespace Reckon.State
{
    /// <summary>Takes an epoch's state packets, and hands their entries to the entities in the slots.</summary>
    internal sealed class PacketReceiver
    {
        private const int MaxSlots = 1 << 20;
        private const int MaxKeptInSlot = 4096; // one for each unacknowledged tick

        private readonly World world;
        private readonly TickLog log;
        private readonly Dictionary<long, Visit> latestVisits = new Dictionary<long, Visit>();
        private readonly List<Visit> exited = new List<Visit>();
        private readonly List<int> slotsWithKept = new List<int>();
        private readonly Stack<List<KeyframeEntry>> spareLists = new Stack<List<KeyframeEntry>>();
        private Slot[] slots = new Slot[64];
        private PacketHeader header;
        private bool isBulk, isDoubtful;

        public PacketReceiver(World world) => (this.world, log) = (world, world.Log);

        /// <summary>Whether a packet has come out of order since the last picture.</summary>
        public bool WasOutOfOrder { get; set; }

        public void TakePacket(ReadOnlySpan<byte> data, long sequence, TimeSpan arrival)
        {
            if (!log.TryFindTickBefore(sequence, out long tickBefore))
            {
                return;
            }
            var reader = new BitReader(data);
            ReadHeader(ref reader, tickBefore);
            if (header.Tick <= log.Acked)
            {
                return;
            }
            WasOutOfOrder |= header.Resent || header.Tick <= log.Newest;
            isBulk = false;
            isDoubtful = !header.Resent && log.Add(sequence, header);
            if (!header.Resent && !header.More)
            {
                world.Timeline.NoteArrival(header.Tick, arrival);
            }
            ReadEntries(ref reader);
        }

        public void TakeBulk(ReadOnlySpan<byte> data)
        {
            var reader = new BitReader(data);
            ReadHeader(ref reader, 0);
            (isBulk, isDoubtful) = (true, false);
            log.Newest = Math.Max(log.Newest, header.Tick);
            ReadEntries(ref reader);
        }

        /// <summary>Notes that a visit's entity has exited. The visit is remembered until no earlier enter can come.</summary>
        public void NoteExit(Visit visit)
        {
            visit.Entity = null;
            exited.Add(visit);
        }

        private void ReadHeader(ref BitReader reader, long tickBefore)
        {
            header = PacketHeader.Read(ref reader, tickBefore);
            if (header.Tick - world.Welcome.Tick > 1L << 32)
            {
                throw new ProtocolException("an epoch has over 2^32 ticks");
            }
        }

        private void ReadEntries(ref BitReader reader)
        {
            for (long next = 0; !reader.AtEnd;)
            {
                int zeros = 0;
                while (!reader.Flag())
                {
                    zeros = zeros < 15 ? zeros + 1 : throw new ProtocolException("the gap between two slots is not valid");
                }
                long slot = next + (zeros == 15 ? (long)reader.Bits(20) : ((long)zeros << header.Shift) + (long)reader.Bits(header.Shift));
                if (slot >= MaxSlots)
                {
                    throw new ProtocolException($"there are over {MaxSlots} slots");
                }
                if (slot >= slots.Length)
                {
                    Array.Resize(ref slots, 1 << BitReader.Width((ulong)slot));
                }
                ReadEntry(ref reader, (int)slot);
                next = slot + 1;
            }
            bool ackedRose = header.Acked > log.Acked;
            log.RaiseAcked(header.Acked);
            if (ackedRose)
            {
                ForgetAcknowledged();
            }
        }

        private void ReadEntry(ref BitReader reader, int slot)
        {
            if (!reader.Take(2, 0))
            {
                TakeKeyframe(slot, KeyframeEntry.ReadCompact(ref reader, header.Tick, header.Acked));
            }
            else if (reader.Flag())
            {
                if (reader.Flag())
                {
                    TakeKeyframe(slot, KeyframeEntry.Read(ref reader, header.Tick, header.Acked));
                }
                ReadFields(ref reader, slots[slot].Visit ?? throw new ProtocolException("fields came for an empty slot"), isEnter: false);
            }
            else if (reader.Flag())
            {
                TakeKeyframe(slot, KeyframeEntry.Read(ref reader, header.Tick, header.Acked));
            }
            else if (reader.Flag())
            {
                ReadEnter(ref reader, slot);
            }
            else if (header.Holds && reader.Flag())
            {
                slots[slot].HoldTick = Math.Max(slots[slot].HoldTick, header.Tick);
                if (slots[slot].Visit is Visit visit && visit.Covers(header.Tick))
                {
                    visit.Entity?.Hold(header.Tick);
                }
            }
            else
            {
                TakeLeave(ref slots[slot], isDestroyed: reader.Flag());
            }
        }

        private void ReadEnter(ref BitReader reader, int slot)
        {
            EntityType[] types = world.Types;
            ulong index = reader.Bits(BitReader.Width((ulong)Math.Max(types.Length - 1, 0)));
            long id = unchecked(world.Welcome.Origin + reader.Signed());
            if (index >= (ulong)types.Length || id < 1 || id > BitReader.MaxNumber)
            {
                throw new ProtocolException("an enter has a type or an ID that is not valid");
            }
            Visit? visit = slots[slot].Visit;
            if (visit == null || !visit.Covers(header.Tick))
            {
                visit = BeginVisit(ref slots[slot], id, types[index]);
            }
            else if (visit.Id != id || visit.Type != types[index])
            {
                throw new ProtocolException("an enter came for a slot that has another entity");
            }
            if (visit.Type.IsTracked)
            {
                var keyframe = KeyframeEntry.Read(ref reader, header.Tick, header.Acked);
                if (visit.Entity is Entity entity)
                {
                    TakeFirstKeyframe(ref slots[slot], entity, keyframe);
                }
            }
            ReadFields(ref reader, visit, isEnter: true);
        }

        private Visit BeginVisit(ref Slot slot, long id, EntityType type)
        {
            var visit = new Visit(id, type, header.Tick);
            world.Memory.Add(slot.Visit == null ? Visit.Size : 0);
            slot.Visit = visit;
            latestVisits.TryGetValue(id, out Visit? earlier);
            if (slot.LeaveTick > header.Tick)
            {
                visit.LeaveTick = slot.LeaveTick;
            }
            else if (earlier == null || earlier.EnterTick < header.Tick)
            {
                if (earlier != null && earlier.Covers(header.Tick))
                {
                    (earlier.LeaveTick, earlier.IsDestroyed) = (header.Tick, false);
                }
                world.Memory.Add(Visit.Size);
                latestVisits[id] = visit;
                visit.Entity = new Entity(world, visit, earlier?.Entity);
                world.Add(visit.Entity);
            }
            return visit;
        }

        private void TakeFirstKeyframe(ref Slot slot, Entity entity, in KeyframeEntry keyframe)
        {
            if (keyframe.IsBased || !entity.TryAddKeyframe(keyframe))
            {
                throw new ProtocolException("the keyframe of an enter has a base");
            }
            if (isBulk)
            {
                entity.Path!.Hold(header.Tick + 1, header.Tick);
            }
            RetryKept(ref slot, entity);
            if (slot.HoldTick > header.Tick)
            {
                entity.Hold(slot.HoldTick);
            }
        }

        private void ReadFields(ref BitReader reader, Visit visit, bool isEnter)
        {
            long start = reader.Position;
            WaitingUpdate update = visit.Type.RentUpdate();
            int capacity = update.Header.Numbers.Capacity;
            update.Header.Read(ref reader);
            world.Memory.Add(2L * Value.Size * (update.Header.Numbers.Capacity - capacity));
            update.Header.Tick = header.Tick;
            update.Header.Present |= isEnter;
            world.Decoder.Read(ref reader, update.Fields);
            update.WireSize = 32 + ((reader.Position - start) / 8);
            world.Memory.Add(update.Fields.Weight);
            world.WaitingUpdates.Add(update.WireSize);
            if (visit.Entity == null || header.Tick < visit.EnterTick || !visit.Entity.TryQueue(update))
            {
                visit.Type.ReturnUpdate(update);
            }
        }

        private void TakeLeave(ref Slot slot, bool isDestroyed)
        {
            slot.LeaveTick = Math.Max(slot.LeaveTick, header.Tick);
            DropKept(slot.Kept, header.Acked);
            if (slot.Visit is Visit visit && visit.Covers(header.Tick))
            {
                visit.Entity?.Hold(header.Tick);
                (visit.LeaveTick, visit.IsDestroyed) = (header.Tick, isDestroyed);
            }
        }

        private void TakeKeyframe(int index, in KeyframeEntry keyframe)
        {
            ref Slot slot = ref slots[index];
            if (slot.Visit == null || !slot.Visit.Covers(header.Tick))
            {
                Keep(index, keyframe);
                return;
            }
            if (slot.Visit.Entity is not Entity entity)
            {
                return;
            }
            if (entity.Path == null)
            {
                throw new ProtocolException("a keyframe came for a type that has none");
            }
            if (isDoubtful)
            {
                entity.Doubt(keyframe.Tick);
            }
            if (!entity.TryAddKeyframe(keyframe))
            {
                Keep(index, keyframe);
            }
            else if (!keyframe.IsImplied)
            {
                RetryKept(ref slot, entity);
            }
        }

        private void Keep(int slot, in KeyframeEntry keyframe)
        {
            List<KeyframeEntry>? kept = slots[slot].Kept;
            if (kept == null)
            {
                world.Memory.Add(spareLists.Count > 0 ? 0 : 64);
                kept = slots[slot].Kept = spareLists.Count > 0 ? spareLists.Pop() : new List<KeyframeEntry>();
                slotsWithKept.Add(slot);
            }
            if (kept.Count == MaxKeptInSlot)
            {
                throw new ProtocolException($"over {MaxKeptInSlot} keyframes of one entity wait for their base");
            }
            int index = kept.Count, capacity = kept.Capacity;
            while (index > 0 && kept[index - 1].PacketTick > keyframe.PacketTick)
            {
                index--;
            }
            kept.Insert(index, keyframe);
            world.Memory.Add((long)KeyframeEntry.Size * (kept.Capacity - capacity));
        }

        private static void RetryKept(ref Slot slot, Entity entity)
        {
            if (slot.Kept is not List<KeyframeEntry> kept)
            {
                return;
            }
            int left = 0;
            for (int i = 0; i < kept.Count; i++)
            {
                long tick = kept[i].PacketTick;
                if (!slot.Visit!.Covers(tick) || tick <= Math.Min(slot.Visit.EnterTick, entity.Path![0].Tick) || !entity.TryAddKeyframe(kept[i]))
                {
                    kept[left] = kept[i];
                    left++;
                }
            }
            kept.RemoveRange(left, kept.Count - left);
        }

        private static void DropKept(List<KeyframeEntry>? kept, long upTo)
        {
            int count = 0;
            while (count < kept?.Count && kept[count].PacketTick <= upTo)
            {
                count++;
            }
            kept?.RemoveRange(0, count);
        }

        private void ForgetAcknowledged()
        {
            for (int i = slotsWithKept.Count - 1; i >= 0; i--)
            {
                ref Slot slot = ref slots[slotsWithKept[i]];
                DropKept(slot.Kept, log.Acked);
                if (slot.Kept!.Count == 0)
                {
                    spareLists.Push(slot.Kept);
                    slot.Kept = null;
                    slotsWithKept.RemoveBySwapping(i);
                }
            }
            for (int i = exited.Count - 1; i >= 0; i--)
            {
                Visit visit = exited[i];
                if (visit.LeaveTick <= log.Acked)
                {
                    if (latestVisits.TryGetValue(visit.Id, out Visit? latest) && latest == visit)
                    {
                        latestVisits.Remove(visit.Id);
                    }
                    world.Memory.Remove(Visit.Size);
                    exited.RemoveBySwapping(i);
                }
            }
        }

        private struct Slot
        {
            public Visit? Visit;
            public long LeaveTick, HoldTick;

            /// <summary>The keyframes that wait for an enter or a base, by the ticks of their packets.</summary>
            public List<KeyframeEntry>? Kept;
        }
    }
}
