using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Prediction
{
    /// <summary>
    /// The entities that tick steps predict together: the client's own, those that they touch, and stand-ins for
    /// what they spawn. docs/protocol-tick-steps.md has the rules, with C and F for the confirmed tick and frame, and
    /// T and N for the live ones.
    /// </summary>
    internal sealed partial class Scene
    {
        private readonly World world;
        private readonly List<SceneMember> members = new List<SceneMember>();
        private readonly List<SceneMember> confirming = new List<SceneMember>();
        private readonly Stack<SceneMember> spareMembers = new Stack<SceneMember>();
        private long confirmedTick, confirmedFrame, liveTick, liveFrame, mappedAt, seenFrame;
        private bool isRollingBack, isReplaying;
        private StepCount confirmedSteps, liveSteps;

        public Scene(World world) => this.world = world;

        public bool IsEmpty => members.Count == 0;

        /// <summary>The tick at which the members are drawn.</summary>
        public double PredictedTick => liveTick - 1 + Inputs.Passed;

        private InputFrames Inputs => world.Inputs;

        private Timeline Timeline => world.Timeline;

        public bool IsRecent(long tick) => liveTick - tick <= Timeline.Seconds(0.25);

        /// <summary>Looks at the header of the last update that has been applied to an entity.</summary>
        public void Offer(Entity entity, FieldsHeader header)
        {
            bool isOwn = header.Posed && header.Owned && entity.Type.HasTickSteps;
            bool isOfTouch = header.Posed && !entity.Type.IsSimulated && header.Origin.Frame == 0 && (!IsEmpty || !entity.IsOwned);
            entity.KeepPose(isOwn || isOfTouch ? header : null);
            if (isOwn && entity.Member == null)
            {
                Join(entity);
            }
            if (entity.Member != null && header.Posed && header.Owned && entity.Type.HasOrdinaryStep)
            {
                entity.LeaveScene();
            }
            if (entity.Member is SceneMember member)
            {
                (member.IsOwn, member.IsPending) = (isOwn, true);
                member.IsCut |= header.Posed && header.Teleported;
            }
        }

        /// <summary>Steps the scene up to the present, and draws its members.</summary>
        public void Update()
        {
            if (IsEmpty)
            {
                return;
            }
            DropThoseThatLeft();
            long tickBefore = liveTick;
            RunAhead();
            bool rollsBack = LookForNews();
            if (rollsBack)
            {
                RollBack();
            }
            PairSpawns();
            foreach (SceneMember member in members)
            {
                member.UpdateLag();
                if (member.LiveTick != 0 && (rollsBack || liveTick != tickBefore))
                {
                    member.Entity.Show(member.Model.Noted);
                }
                member.Entity.DrawWithFields();
            }
            foreach (SceneMember member in members)
            {
                if (member.Entity.IsStandIn)
                {
                    EndStandInIfDue(member);
                }
                else if (member.HasFallenBack)
                {
                    member.Entity.StopPredicting();
                    member.Entity.Show(member.Entity.State);
                    member.Entity.DrawWithFields();
                }
            }
            DropThoseThatLeft();
            if (IsEmpty)
            {
                confirmedTick = confirmedFrame = liveTick = liveFrame = mappedAt = 0;
            }
        }

        private SceneMember Join(Entity entity)
        {
            world.Memory.Add(spareMembers.Count > 0 ? 0 : SceneMember.Size);
            SceneMember member = spareMembers.Count > 0 ? spareMembers.Pop() : new SceneMember(world);
            member.Join(entity);
            members.Add(member);
            return member;
        }

        private void DropThoseThatLeft()
        {
            int kept = 0;
            for (int i = 0; i < members.Count; i++)
            {
                if (members[i].HasLeft)
                {
                    spareMembers.Push(members[i]);
                }
                else
                {
                    members[kept] = members[i];
                    kept++;
                }
            }
            members.RemoveRange(kept, members.Count - kept);
        }

        private void Sort() => members.SortByInsertion((a, b) => SceneMember.IsBefore(a, b));

        // Returns whether any member is pending.
        private bool LookForNews()
        {
            long silentUntil = Math.Max(confirmedTick, (long)(Timeline.Drawn - Timeline.Seconds(1)));
            bool any = false;
            foreach (SceneMember member in members)
            {
                if (member.Entity.KeptPose is not FieldsHeader pose)
                {
                    member.IsPending |= !member.Entity.IsStandIn && member.NewestSeen != world.Log.Newest;
                }
                else if (!member.IsPending && !member.IsOwn && member.MovedAt != 0
                    && silentUntil - Math.Max(member.MovedAt, pose.Tick) > Timeline.Seconds(0.25) + Pace.Period(member.Entity.Type.Pace))
                {
                    (pose.Tick, member.IsPending) = (silentUntil, true);
                }
                any |= member.IsPending;
            }
            return any;
        }

        private void RollBack()
        {
            isRollingBack = true;
            foreach (SceneMember member in members)
            {
                member.BeginRollback();
            }
            Confirm();
            foreach (SceneMember member in members)
            {
                member.LiveTick = 0;
                if (member.ConfirmedTick == 0)
                {
                    continue;
                }
                member.Model.Live.SetAll(member.Model.Confirmed.Values);
                member.StartLive(member.ConfirmedTick);
                if (!member.IsOwn && member.MovedAt == 0 && member.Entity.KeptPose is FieldsHeader pose && member.DiffersFrom(pose))
                {
                    member.MovedAt = member.LiveTick;
                }
            }
            (liveTick, liveFrame, isReplaying) = (confirmedTick, confirmedFrame, true);
            RunAhead();
            isRollingBack = isReplaying = false;
            bool moved = false;
            foreach (SceneMember member in members)
            {
                moved |= member.EndRollback();
            }
            world.Corrections += moved ? 1 : 0;
        }

        private void Confirm()
        {
            Sort();
            confirming.Clear();
            foreach (SceneMember member in members)
            {
                if (member.IsPending)
                {
                    member.FindServerPose(confirmedTick);
                    (member.IsPending, member.MovedAt, member.NewestSeen) = (false, 0, world.Log.Newest);
                    confirming.Add(member);
                }
            }
            confirming.SortByInsertion((a, b) => a.ServerPose.Tick < b.ServerPose.Tick);
            FieldsHeader? lastMapped = null;
            foreach (SceneMember member in confirming)
            {
                FieldsHeader pose = member.ServerPose;
                bool maps = member.IsOwn && pose.Tick >= mappedAt;
                MoveConfirmedTo(pose, maps);
                if (maps)
                {
                    long frameBefore = confirmedFrame;
                    confirmedFrame = Math.Max(pose.Input + confirmedTick - pose.Tick, Inputs.Oldest - 1);
                    TakeBackSpawns(confirmedFrame, frameBefore);
                    (mappedAt, lastMapped) = (pose.Tick, pose);
                }
                member.Model.Reconcile(pose, member.Entity.State, isFirst: member.ConfirmedTick == 0);
                (member.ConfirmedTick, member.ModelParent) = (pose.Tick, pose.Parent);
                CatchUp(member, live: false, confirmedTick, confirmedFrame);
            }
            PairSpawns();
            if (lastMapped != null)
            {
                TakeBackSpawns(lastMapped.LastSpawn, lastMapped.Input);
            }
        }

        private void MoveConfirmedTo(FieldsHeader pose, bool maps)
        {
            long newest = world.Log.Newest;
            if (pose.Tick <= newest && confirmedTick > newest)
            {
                Skip(live: false, newest - confirmedTick); // Silence was taken to reach too far.
                TakeBackSpawns(confirmedFrame, long.MaxValue);
            }
            if (confirmedTick == 0)
            {
                confirmedTick = pose.Tick;
            }
            Skip(live: false, Math.Max(Math.Min(Inputs.Oldest - 1 - confirmedFrame, pose.Tick - confirmedTick), 0));
            while (confirmedTick < pose.Tick && world.StepBudget.TryTake(ref confirmedSteps, members.Count))
            {
                bool hasFrame = !maps || confirmedFrame < pose.Input;
                confirmedTick++;
                confirmedFrame += hasFrame ? 1 : 0;
                StepAll(live: false, confirmedTick, hasFrame && confirmedFrame <= Inputs.Newest ? confirmedFrame : 0);
            }
            Skip(live: false, Math.Max(pose.Tick - confirmedTick, 0)); // what is past the limit on steps
        }

        private void RunAhead()
        {
            if (liveTick == 0)
            {
                return;
            }
            Skip(live: true, Math.Max(Inputs.Oldest - 1 - liveFrame, 0));
            while (liveFrame < Inputs.Newest && world.StepBudget.TryTake(ref liveSteps, members.Count))
            {
                liveTick++;
                liveFrame++;
                StepAll(live: true, liveTick, liveFrame);
            }
        }

        private void Skip(bool live, long ticks)
        {
            if (ticks == 0)
            {
                return;
            }
            ref long tick = ref live ? ref liveTick : ref confirmedTick, frame = ref live ? ref liveFrame : ref confirmedFrame;
            foreach (SceneMember member in members)
            {
                member.TickOf(live) += member.TickOf(live) == tick ? ticks : 0;
            }
            (tick, frame) = (tick + ticks, Math.Max(frame + ticks, 0));
        }

        private void StepAll(bool live, long tick, long frame)
        {
            Sort();
            spawnsInTick = 0;
            for (int i = 0; i < members.Count; i++)
            {
                if (members[i].TickOf(live) == tick - 1 && tick > 1)
                {
                    Step(members[i], live, frame, isAlone: false);
                }
            }
            seenFrame = Math.Max(seenFrame, frame);
            foreach (SceneMember member in members)
            {
                if (live && member.LiveTick == tick)
                {
                    member.NoteStep();
                }
            }
        }

        private void CatchUp(SceneMember member, bool live, long tick, long frame)
        {
            while (member.TickOf(live) < tick && world.StepBudget.TryTake(ref member.Model.StepsTaken))
            {
                long next = frame - (tick - member.TickOf(live) - 1);
                Step(member, live, next < 0 || next > seenFrame ? 0 : next, isAlone: true);
            }
            member.TickOf(live) = Math.Max(member.TickOf(live), tick);
        }

        // A member that is stepped alone touches nothing and spawns nothing.
        private void Step(SceneMember member, bool live, long frame, bool isAlone)
        {
            member.TickOf(live)++;
            Mirror copy = member.CopyOf(live);
            EntityType type = member.Entity.Type;
            if (type.IsSimulated)
            {
                member.Model.Simulate(copy, roundsTexts: false);
                return;
            }
            if (type.Binding?.StepsEveryTick != true)
            {
                return;
            }
            copy.Push();
            foreach (StepBinding step in type.Binding.Steps)
            {
                Value[]? input = member.IsOwn ? Inputs.Find(frame, step.Input) : null;
                step.Run(copy.Target, input, new TickStep(world, member, live, isAlone, isReplay: frame <= seenFrame, isMissing: input == null));
            }
            copy.Pull();
            if (!isAlone)
            {
                ReadBackTouched(live);
            }
        }
    }
}
