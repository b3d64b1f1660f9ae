using System;
using System.Collections.Generic;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>
    /// An entity on its way from packets to the game. This file has its turn in a picture, as
    /// docs/protocol-update.md defines it. Each of the class's other files follows another page of the protocol.
    /// </summary>
    internal sealed partial class Entity
    {
        private readonly World world;
        private readonly List<WaitingUpdate> waiting = new List<WaitingUpdate>();
        private readonly SmoothField[] smooth;
        private Entity? predecessor; // that of the visit before, with the same ID
        private Value[]? stateBefore;
        private long weight;
        private bool isChangeNoted, hasOrigin;

        public Entity(World world, Visit visit, Entity? predecessor)
            : this(world, visit.Id, visit.Type, null)
        {
            (Visit, this.predecessor) = (visit, predecessor);
            Path = Type.IsTracked ? new KeyframePath(world.Log) : null;
            Charge(Path == null ? 0 : Path.Weight + EntityDelay.Size);
        }

        /// <summary>Makes a stand-in, perhaps of an object that the game has made.</summary>
        public Entity(World world, long id, EntityType type, object? target)
        {
            (this.world, Id, Type) = (world, id, type);
            Charge(640 + (4L * Value.Size * type.Layout.Width) + type.PaddingWeight + (SmoothField.Size * type.SmoothFields.Length));
            State = new Value[type.Layout.Width];
            Copy = new Mirror(type, target);
            IsOwned = id < 0;
            IsRequested = target != null;
            smooth = type.SmoothFields.Length == 0 ? Array.Empty<SmoothField>() : new SmoothField[type.SmoothFields.Length];
            for (int i = 0; i < smooth.Length; i++)
            {
                smooth[i] = new SmoothField(this, world, type.SmoothFields[i]);
            }
        }

        public World World => world;

        public long Id { get; }

        public EntityType Type { get; }

        /// <summary>Its visit. A stand-in has none.</summary>
        public Visit? Visit { get; }

        /// <summary>Its keyframes, of which it has at least one, or null if it is not tracked.</summary>
        public KeyframePath? Path { get; private set; }

        /// <summary>The fields, as the updates applied so far give them.</summary>
        public Value[] State { get; }

        /// <summary>The object that the game reads.</summary>
        public Mirror Copy { get; }

        /// <summary>The tick of the last update applied, or 0.</summary>
        public long Applied { get; private set; }

        public bool IsOwned { get; private set; }

        public bool IsMarker { get; private set; }

        public bool IsStandIn => Visit == null;

        /// <summary>Whether it is the stand-in of a requested spawn, which only the game moves.</summary>
        public bool IsRequested { get; }

        public bool HasEntered { get; set; }

        public bool HasExited { get; private set; }

        public bool IsPredicted => Model != null && !Type.IsSimulated;

        /// <summary>The tick up to which its updates are applied.</summary>
        public double Horizon => Type.Interpolates && !IsPredicted ? Timeline.Drawn : double.PositiveInfinity;

        public WaitingUpdate? FirstWaiting => waiting.Count == 0 ? null : waiting[0];

        public ReadOnlySpan<SmoothField> SmoothFields => smooth;

        private Layout Layout => Type.Layout;

        private Timeline Timeline => world.Timeline;

        private bool HasLeave => Visit?.HasLeave == true;

        /// <summary>Keeps an update for later. It returns false if the update is stale.</summary>
        public bool TryQueue(WaitingUpdate update)
        {
            if (update.Tick <= Applied)
            {
                return false;
            }
            int index = waiting.Count;
            while (index > 0 && waiting[index - 1].Tick > update.Tick)
            {
                index--;
            }
            waiting.Insert(index, update);
            if (update.Header.Origin.Frame != 0 && !hasOrigin)
            {
                hasOrigin = world.Scene.TryNoteSpawn(this, update.Header.Origin);
            }
            return true;
        }

        /// <summary>Takes its turn in a picture. It returns false if it waits for a parent.</summary>
        public bool TakeTurn()
        {
            double horizon = Horizon;
            bool enters = !HasEntered;
            if (enters)
            {
                if (FirstWaiting?.Header is { Owned: true, Posed: true } && Type.HasTickSteps)
                {
                    horizon = double.PositiveInfinity;
                }
                if (Visit!.EnterTick > horizon || predecessor?.HasExited == false)
                {
                    return true;
                }
                if (WaitsForParent(horizon))
                {
                    return false;
                }
                predecessor = null;
                world.Enter(this);
            }
            if (FirstWaiting?.Tick <= horizon)
            {
                ApplyUpdates(horizon, enters);
            }
            if (Member == null)
            {
                DrawWithFields();
            }
            if (HasLeave && Visit!.LeaveTick <= horizon)
            {
                world.NoteExit(this, Visit.IsDestroyed ? ExitReason.Destroyed : ExitReason.OutOfScope);
            }
            return true;
        }

        /// <summary>Draws it, and its smooth fields unless those have to wait for the game to be told of a change.</summary>
        public void DrawWithFields()
        {
            Draw();
            if (!isChangeNoted)
            {
                DrawSmoothFields();
            }
            Copy.Push();
        }

        /// <summary>Tells the game of the change that was noted.</summary>
        public void ReportChange()
        {
            isChangeNoted = false;
            Type.Old.SetAll(stateBefore!);
            Type.Old.Push();
            Type.Binding!.OnChange(Id, Type.Old.Target, Copy.Target);
            DrawSmoothFields();
            Copy.Push();
        }

        /// <summary>Stores a state in the game's copy, apart from the position and what the game writes.</summary>
        public void Show(Value[] state)
        {
            foreach (Field field in Layout.Fields)
            {
                if (!Writes(field))
                {
                    Copy.Set(field, state);
                }
            }
        }

        public void Exit()
        {
            PullOrientation();
            FreezeAttachment();
            HasExited = true;
            foreach (WaitingUpdate update in waiting)
            {
                Type.ReturnUpdate(update);
            }
            waiting.Clear();
            DropModel();
            Charge(-weight);
        }

        /// <summary>
        /// Once it has exited, lets go of all but what the entities that it carries still need. The game's object
        /// stays while a write of it may still be due.
        /// </summary>
        public void Release(bool hasLastWrite)
        {
            Array.Clear(State, 0, State.Length);
            (Path, stateBefore, spareModel, keptPose, hasKeptPose) = (null, null, null, null, false);
            if (!hasLastWrite)
            {
                IsWritten = WritesPosition = false;
                Copy.Release();
            }
        }

        /// <summary>Counts memory that is held until the entity exits.</summary>
        public void Charge(long bytes)
        {
            world.Memory.Add(bytes);
            weight += bytes;
        }

        private void DrawSmoothFields()
        {
            foreach (SmoothField field in smooth)
            {
                field.Draw();
            }
        }

        private void ApplyUpdates(double horizon, bool enters)
        {
            bool watched = !enters && Type.Binding?.IsWatched == true, changed = false, teleported = false, wasOwned = IsOwned;
            if (watched)
            {
                RememberState();
            }
            long appliedBefore = Applied, growth = 0;
            int count = 0;
            for (; count < waiting.Count && waiting[count].Tick <= horizon; count++)
            {
                changed |= waiting[count].Fields.ApplyTo(State, ref growth);
                teleported |= waiting[count].Header.Teleported;
                TakeSamplesAndHeader(waiting[count], enters);
            }
            Charge(growth);

            // The last update's header is needed below, where the update must no longer count as waiting.
            WaitingUpdate last = waiting[count - 1];
            for (int i = 0; i < count - 1; i++)
            {
                Type.ReturnUpdate(waiting[i]);
            }
            waiting.RemoveRange(0, count);
            last.Header.Teleported = teleported;
            TakeLastHeader(last.Header, appliedBefore);
            Type.ReturnUpdate(last);

            if (watched && (changed || IsOwned != wasOwned))
            {
                isChangeNoted = true;
                world.NoteChange(this);
            }
        }

        private void RememberState()
        {
            stateBefore ??= new Value[State.Length];
            State.CopyTo(stateBefore, 0);
            int at = Layout.PositionOffset;
            (stateBefore[at], stateBefore[at + 1], stateBefore[at + 2]) = (Value.Of(Position.X), Value.Of(Position.Y), Value.Of(Position.Z));
        }

        private void TakeSamplesAndHeader(WaitingUpdate update, bool enters)
        {
            foreach (SmoothField field in smooth)
            {
                if (Applied == 0)
                {
                    field.Start(update.Tick);
                }
                else if (Model == null)
                {
                    field.AddSample(update);
                }
            }
            if (update.Header.Present)
            {
                if (!enters)
                {
                    NoticeHandOver(update.Header.Owned);
                }
                (IsOwned, IsMarker) = (update.Header.Owned, update.Header.Marker);
            }
            Applied = update.Tick;
        }

        private void TakeLastHeader(FieldsHeader header, long appliedBefore)
        {
            if (!IsOwned)
            {
                StopWriting();
            }
            Show(State);
            world.Scene.Offer(this, header);
            if (Member != null)
            {
                return;
            }
            if (header.Posed && (IsOwned || Type.IsSimulated))
            {
                TakePose(header);
            }
            else if (IsPredicted)
            {
                StopPredicting();
                shownJump = Math.Min(shownJump, appliedBefore);
            }
        }
    }
}
