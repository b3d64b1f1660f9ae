using System;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    // This file hands an entity to the game and takes it back, by the rules of docs/protocol-ownership.md.
    internal sealed partial class Entity
    {
        private double handOverWaitEnd = double.NegativeInfinity;

        /// <summary>Whether the game writes its client fields.</summary>
        public bool IsWritten { get; private set; }

        public bool WritesPosition { get; private set; }

        public bool Writes(Field field) => IsWritten && field.IsClient;

        /// <summary>Puts a grant's values in the game's copy. A carried entity is attached to one that is out of sight.</summary>
        public void ShowGrant(Value[] values, Coordinates place, long parent, bool isCarried)
        {
            if (Layout.HasClientPosition && !isCarried && parent != Target)
            {
                BeginChange(parent, blends: true);
            }
            else if (isCarried && WritesPosition && Model == null)
            {
                TakePositionBack();
            }
            Copy.Pull(Type.ClientSlots); // so that all that the game has changed is seen to differ
            foreach (Field field in Layout.ClientFields)
            {
                Copy.Set(field, values);
            }
            if (Layout.HasClientPosition)
            {
                Copy.Position = isCarried ? Position : Layout.FromSteps(place.ToVec3());
            }
        }

        /// <summary>Leaves the client fields to the game, after <see cref="ShowGrant"/>.</summary>
        public void StartWriting(bool isCarried)
        {
            if (Type.Extrapolates && !IsWritten && Model == null && attachment?.IsChanging != true && IsGrantOnCourse())
            {
                Copy.Position = Position;
                foreach (SmoothField field in smooth)
                {
                    field.Show(field.Drawn);
                }
            }
            (IsWritten, WritesPosition) = (true, Layout.HasClientPosition && !isCarried);
            Copy.Push();
            Settle(onlyUnplaced: false);
        }

        public void StopPredicting()
        {
            DropModel();
            RejoinPath(Place);
            foreach (SmoothField field in smooth)
            {
                Quat drawn = field.Drawn;
                field.Start(Applied);
                field.HandBack(drawn);
            }
        }

        /// <summary>Starts to draw it from where a stand-in is.</summary>
        public void TakePlaceOf(Entity standIn)
        {
            if (standIn.Type != Type || WritesPosition || (Type.Snaps && !IsPredicted))
            {
                return;
            }
            if (standIn.IsRequested)
            {
                standIn.Copy.Pull();
            }
            if (!IsPredicted)
            {
                BeginHandOver(0.1);
            }
            if (Layout.HasPosition && Target == standIn.Target)
            {
                offset = standIn.Copy.Place - Place;
                Copy.Position = Position = standIn.Copy.Position;
            }
            else if (Layout.HasPosition)
            {
                attachment = new Attachment { Target = Target, Carrier = standIn.attachment?.Carrier, IsChanging = true, Blends = true, Held = standIn.Copy.Position };
                world.NoteAttached(this);
            }
            foreach (SmoothField field in smooth)
            {
                field.TakePlaceOf(standIn.Copy.Values);
            }
            Copy.Push();
        }

        /// <summary>
        /// Returns the share of an offset that is left after this picture. During a hand-over that depends on how
        /// far the path has moved, so that the entity does not go back.
        /// </summary>
        public double FadeFactor(Vec3 move, Vec3 ahead)
        {
            if (IsPredicted || Timeline.Now >= handOverWaitEnd + Timeline.Seconds(2))
            {
                return Timeline.Fade;
            }
            double fade = Type.Snaps ? 0 : Timeline.Fade, along = Vec3.Dot(move, ahead);
            return along > 0 ? Math.Max(1 - ((Type.Snaps ? 1 : 0.7) * Vec3.Dot(move, move) / along), fade)
                : move == default && Timeline.Now < handOverWaitEnd ? 1
                : fade;
        }

        private void NoticeHandOver(bool staysOwned)
        {
            if ((IsOwned && !staysOwned && (IsPredicted || Layout.HasClientPosition || Type.HasSmoothClientField)) || (Type.Extrapolates && Layout.IsWritable))
            {
                BeginHandOver(0.75);
            }
        }

        private void BeginHandOver(double seconds) => handOverWaitEnd = Timeline.Now + Timeline.Seconds(seconds) + Pace.Period(PaceAt(Applied));

        private bool IsGrantOnCourse()
        {
            if (!Layout.HasClientPosition || Path == null)
            {
                return false;
            }
            ref Keyframe keyframe = ref Path.InForce(Applied - 1);
            return !keyframe.IsAtRest && Path.Newest.Jump < Applied
                && (Copy.Place - keyframe.At(Applied).ToVec3()).Length < Pace.Period(keyframe.Pace) * Path.Limit(Applied - 2, Applied - 1);
        }

        private void StopWriting()
        {
            if (!IsWritten)
            {
                return;
            }
            Copy.Pull(Type.ClientSlots);
            if (Model == null)
            {
                if (WritesPosition)
                {
                    TakePositionBack();
                }
                foreach (SmoothField field in smooth)
                {
                    if (field.Field.IsClient)
                    {
                        field.HandBack(field.RoundedIn(Copy.Values));
                    }
                }
            }
            IsWritten = WritesPosition = false;
        }

        private void TakePositionBack()
        {
            (Position, Parent, offset) = (LocalPosition, Target, default);
            RejoinPath(Layout.ToSteps(Position));
        }

        private void RejoinPath(Vec3 from)
        {
            (Place, ShownTick, isOffPath, IsResting) = (from, 0, true, false);
            if (Path != null)
            {
                shownJump = Math.Min(Path.InForce(Applied - 1).Jump, Applied - 1);
            }
        }
    }
}
