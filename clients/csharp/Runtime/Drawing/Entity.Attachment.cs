using System;
using Reckon.State;

namespace Reckon.Drawing
{
    // This file places an entity that is attached to another, by the rules of docs/protocol-attachment.md.
    internal sealed partial class Entity
    {
        private const int MaxChain = 16;

        private Attachment? attachment;

        private long Target => attachment?.Target ?? 0;

        private Vec3 LocalPosition
        {
            get
            {
                if (!WritesPosition && !IsRequested)
                {
                    return Position;
                }
                Copy.Pull(Type.PositionSlots);
                return Copy.Position;
            }
        }

        public bool TryGetWorldPosition(out Vec3 position)
        {
            position = default;
            Entity entity = this;

            // Chains that were joined end to end can be longer than the limit for a while.
            for (int depth = 0; depth <= 4 * MaxChain && entity.attachment?.IsUnplaced != true; depth++)
            {
                Attachment? link = entity.attachment;
                Vec3 local = link?.IsChanging == true ? link.Held : entity.LocalPosition;
                if (link != null)
                {
                    double t = Math.Clamp((Timeline.Now - link.ShiftedAt) / Timeline.Seconds(0.3), 0, 1);
                    position += link.Shift * (1 - (t * t * (3 - (2 * t))));
                }
                if (link?.Carrier == null)
                {
                    position += local;
                    return Layout.HasPosition;
                }
                entity = link.Carrier;
                position += entity.Turn(local);
            }
            position = default;
            return false;
        }

        /// <summary>Starts to draw it relative to its target, if that can be done now.</summary>
        public void Settle(bool onlyUnplaced, int depth = 0)
        {
            if (attachment is not Attachment link || !(link.IsChanging || link.Carrier?.HasExited == true) || (onlyUnplaced && !link.IsUnplaced))
            {
                return;
            }
            Entity? carrier = null;
            if (link.Target != 0)
            {
                carrier = world.Find(link.Target);
                if (carrier == null || !carrier.Layout.HasPosition)
                {
                    return;
                }
                if (depth < MaxChain)
                {
                    carrier.Settle(onlyUnplaced, depth + 1);
                }
                if (!carrier.CanCarry(this))
                {
                    return;
                }
                carrier.attachment ??= new Attachment();
            }
            bool blends = TryGetWorldPosition(out Vec3 before) && (link.Blends || !link.IsChanging);
            (link.Carrier, link.Shift, link.ShiftedAt) = (carrier, default, Timeline.Now);
            link.IsChanging = link.Blends = link.IsUnplaced = false;
            if (blends && TryGetWorldPosition(out Vec3 after))
            {
                link.Shift = before - after;
            }
        }

        private Vec3 Turn(Vec3 local)
        {
            PullOrientation();
            return Layout.Turn(Copy.Values, local);
        }

        // The game may turn an entity that it owns, even before its grant has come.
        private void PullOrientation()
        {
            if (Layout.Orientation?.IsClient == true && !HasExited)
            {
                Copy.Pull(Type.OrientationSlots);
            }
        }

        private bool CanCarry(Entity child)
        {
            int above = 0;
            for (Entity? entity = this; entity != null; entity = entity.attachment?.Carrier)
            {
                if (entity == child || entity.attachment?.IsUnplaced == true || above == MaxChain)
                {
                    return false;
                }
                above++;
            }
            return true;
        }

        private void LookForChangeOfParent()
        {
            if (!WritesPosition && (Parent != Target || jumped != Jump.None))
            {
                BeginChange(Parent, blends: jumped != Jump.Teleport);
            }
            jumped = Jump.None;
            if (attachment != null && (attachment.IsChanging || attachment.Carrier != null))
            {
                world.NoteAttached(this);
            }
        }

        private void BeginChange(long parent, bool blends)
        {
            if (attachment == null && parent == 0 && (!blends || !IsPositioned))
            {
                return;
            }
            attachment ??= new Attachment { IsUnplaced = !IsPositioned };
            if (!attachment.IsChanging)
            {
                (attachment.IsChanging, attachment.Blends, attachment.Held) = (true, true, LocalPosition);
            }
            attachment.Target = parent;
            attachment.Blends &= blends;
        }

        // An entity that exits stays where it was, for those that it still carries.
        private void FreezeAttachment()
        {
            if (attachment != null)
            {
                bool isPlaced = TryGetWorldPosition(out Vec3 position);
                attachment = new Attachment { Target = Target, IsChanging = true, Held = position, IsUnplaced = !isPlaced };
            }
        }

        private bool WaitsForParent(double horizon)
        {
            long first = Path?.InForce(Visit!.EnterTick).Parent ?? FirstWaiting?.Header.Parent ?? 0;
            if (first == 0 || world.Find(first) != null || (HasLeave && Visit!.LeaveTick <= horizon))
            {
                return false;
            }
            long latest = Path?.Newest.Parent ?? waiting[waiting.Count - 1].Header.Parent;
            if (latest != 0 && world.Find(latest) == null)
            {
                return true;
            }
            if (Path is KeyframePath path)
            {
                ShownTick = path.Newest.Tick;
            }
            return false;
        }

        private sealed class Attachment
        {
            /// <summary>The ID of the parent that the local position is for, or 0.</summary>
            public long Target;

            /// <summary>The entity relative to which it is drawn, which may have exited.</summary>
            public Entity? Carrier;

            /// <summary>It waits to be drawn relative to the target, and until then stays at <see cref="Held"/>.</summary>
            public bool IsChanging;

            public bool Blends, IsUnplaced;
            public Vec3 Held, Shift;
            public double ShiftedAt;
        }
    }
}
