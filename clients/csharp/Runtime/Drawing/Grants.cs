using System;
using System.Collections.Generic;
using Reckon.Joining;
using Reckon.State;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>Applies the server's overrides, and sends what the game writes. docs/protocol-ownership.md has the rules.</summary>
    internal sealed class Grants
    {
        private const int GrantSize = 256;

        private readonly World world;
        private readonly Link link;
        private readonly List<Grant> grants = new List<Grant>();
        private readonly Dictionary<long, Grant> byId = new Dictionary<long, Grant>();
        private readonly MemoryMeter held = new MemoryMeter(MemoryMeter.WaitingLimit, "the overrides");
        private readonly BitWriter writer = new BitWriter();
        private long lastLook;

        public Grants(World world, Link link) => (this.world, this.link) = (world, link);

        /// <summary>Holds an override until the next picture, or until its entity has entered as owned.</summary>
        public void Take(long id, long number, ReadOnlySpan<byte> body)
        {
            if (!byId.TryGetValue(id, out Grant? grant))
            {
                held.Add(GrantSize);
                grant = new Grant { Id = id };
                byId.Add(id, grant);
                grants.Add(grant);
            }
            held.Add(body.Length - grant.Body.Length);
            (grant.Number, grant.Body, grant.IsDecoded, grant.IsUnsettled) = (number, body.ToArray(), false, false);
            Withdraw(grant);
        }

        public bool IsApplied(Entity entity) => byId.TryGetValue(entity.Id, out Grant? grant) && grant.Entity == entity;

        public void Apply()
        {
            int kept = 0;
            for (int i = 0; i < grants.Count; i++)
            {
                Grant grant = grants[i];
                if (grant.Number == 0)
                {
                    byId.Remove(grant.Id);
                    held.Remove(GrantSize + grant.Body.Length);
                    world.Memory.Remove(grant.Weight);
                    continue;
                }
                grants[kept] = grant;
                kept++;
                if (world.Find(grant.Id) is { IsOwned: true } entity && (grant.Entity != entity || !entity.IsWritten))
                {
                    Apply(grant, entity);
                }
            }
            grants.RemoveRange(kept, grants.Count - kept);
        }

        /// <summary>Sends the client fields that have changed, once in a tick at most.</summary>
        public void SendWrites()
        {
            if ((long)world.Timeline.Now == lastLook)
            {
                return;
            }
            lastLook = (long)world.Timeline.Now;
            foreach (Grant grant in grants)
            {
                if (grant.Entity?.IsWritten != true)
                {
                    continue;
                }
                grant.Entity.Copy.Pull(grant.Entity.Type.ClientSlots);
                bool changed = NoteValues(grant, grant.Entity);
                if (changed || grant.IsUnsettled)
                {
                    Send(grant, grant.Entity.Type.Layout, changed ? DeliveryMode.Unreliable : DeliveryMode.Reliable);
                }
                grant.IsUnsettled = changed;
                if (!changed && grant.Entity.HasExited)
                {
                    Withdraw(grant);
                }
            }
        }

        private static void Withdraw(Grant grant)
        {
            if (grant.Entity?.HasExited == true)
            {
                grant.Entity.Release(hasLastWrite: false);
            }
            grant.Entity = null;
        }

        private void Apply(Grant grant, Entity entity)
        {
            Withdraw(grant);
            Layout layout = entity.Type.Layout;
            if (!grant.IsDecoded || grant.Update!.Fields != layout.ClientFields)
            {
                Decode(grant, layout);
            }
            entity.ShowGrant(grant.Update!.Values, grant.Place, grant.Parent, grant.IsCarried);
            NoteValues(grant, entity);
            entity.StartWriting(grant.IsCarried);
            grant.Entity = entity;
        }

        private void Decode(Grant grant, Layout layout)
        {
            var reader = new BitReader(grant.Body);
            if (layout.HasClientPosition)
            {
                grant.IsCarried = Coordinates.ReadFrame(ref reader, out grant.Parent) && grant.Parent == 0;
                grant.Place = Coordinates.Read(ref reader);
            }
            if (grant.Update?.Fields != layout.ClientFields || grant.Update.Values.Length != layout.Width)
            {
                grant.Update = new FieldUpdate(layout.ClientFields, layout.Width);
            }
            world.Decoder.Read(ref reader, grant.Update);
            if ((layout.ClientFields.Length > 0 && grant.Update.Kind != UpdateKind.Enter) || Array.Exists(grant.Update.Values, value => value.Reference is Patch))
            {
                throw new ProtocolException("an override's fields are not whole");
            }
            long weight = grant.Update.Weight + (2L * Value.Size * layout.Width);
            world.Memory.Add(weight - grant.Weight);
            (grant.Weight, grant.IsDecoded) = (weight, true);
        }

        // Notes the client fields of the game's copy, rounded, and returns whether they differ from those noted before.
        private bool NoteValues(Grant grant, Entity entity)
        {
            EntityType type = entity.Type;
            Coordinates place = type.Layout.HasClientPosition ? Coordinates.Round(entity.Copy.Place) : default;
            bool changed = !place.Same(grant.Place);
            grant.Place = place;
            if (type.Layout.HasClientPosition && !((entity.Copy.Place - place.ToVec3()).Length < 1) && type.Warned.Add(type.Layout.PositionOffset))
            {
                world.Game.WarnOfMisfit("type", type.Layout, type.Layout.PositionName);
            }
            foreach (Field field in type.Layout.ClientFields)
            {
                Value.Copy(field, entity.Copy.Values, type.Scratch);
                if (!Rounding.Round(field, type.Scratch, grant.Update!.Values) && type.Warned.Add(field.Offset))
                {
                    world.Game.WarnOfMisfit("type", type.Layout, field.Name);
                }
                changed |= !Value.Same(field, type.Scratch, grant.Update!.Values);
                Value.Copy(field, type.Scratch, grant.Update.Values);
            }
            return changed;
        }

        private void Send(Grant grant, Layout layout, DeliveryMode mode)
        {
            writer.Clear();
            if (layout.HasClientPosition)
            {
                Coordinates.WriteVector(writer, grant.Place.X, grant.Place.Y, grant.Place.Z);
            }
            FieldEncoder.WriteEnter(writer, layout.ClientFields, grant.Update!.Values);
            var message = new Message { Kind = MessageKind.Write, Entity = grant.Id, Number = grant.Number, Tick = (long)(64 * world.Timeline.Now) };
            link.Send(message, writer.Written, mode);
        }

        private sealed class Grant
        {
            public long Id, Number, Parent, Weight;

            /// <summary>The override's body, which can be decoded only once the entity's type is known.</summary>
            public byte[] Body = Array.Empty<byte>();

            /// <summary>With <see cref="Place"/>, the override's values, and later those last sent.</summary>
            public FieldUpdate? Update;

            public Coordinates Place;
            public bool IsDecoded, IsCarried;

            /// <summary>Whether the last write was unreliable.</summary>
            public bool IsUnsettled;

            /// <summary>The entity to which it has been applied.</summary>
            public Entity? Entity;
        }
    }
}
