using System;
using Reckon.Prediction;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    // This file runs the game's steps on one entity, by the rules of docs/protocol-prediction.md.
    internal sealed partial class Entity
    {
        private Model? spareModel;
        private FieldsHeader? keptPose;
        private bool hasKeptPose;

        /// <summary>The private copies on which steps run, or null if it is neither predicted nor simulated.</summary>
        public Model? Model { get; private set; }

        /// <summary>What the scene keeps of it, if it is a member.</summary>
        public SceneMember? Member { get; private set; }

        /// <summary>The pose of its latest update, if the scene may need that.</summary>
        public FieldsHeader? KeptPose => hasKeptPose ? keptPose : null;

        /// <summary>The share of the latest step that is drawn.</summary>
        public double StepShare => Type.IsSimulated && Member == null ? 1 - (Math.Ceiling(ShownTick) - ShownTick) : world.Inputs.Passed;

        public void KeepPose(FieldsHeader? pose)
        {
            hasKeptPose = pose != null;
            if (pose != null)
            {
                keptPose ??= new FieldsHeader(Layout.Width);
                int capacity = keptPose.Numbers.Capacity;
                keptPose.CopyFrom(pose);
                Charge((long)Value.Size * (keptPose.Numbers.Capacity - capacity));
            }
        }

        public void Join(SceneMember member)
        {
            MakeModel();
            Member = member;
        }

        /// <summary>Leaves the scene for an ordinary step.</summary>
        public void LeaveScene()
        {
            DropModel();
            isOffPath = true;
        }

        /// <summary>Has each smooth field take the model's value as its later sample, and the later as its earlier.</summary>
        public void AdvanceModelSamples()
        {
            foreach (SmoothField field in smooth)
            {
                field.AdvanceModelSamples();
            }
        }

        public void FindModelValues()
        {
            foreach (SmoothField field in smooth)
            {
                field.FindModelValue();
            }
        }

        /// <summary>Has each smooth field follow a model that was restarted, at once or blended.</summary>
        public void RefindModelValues(bool atOnce)
        {
            foreach (SmoothField field in smooth)
            {
                field.RefindModelValue(atOnce);
            }
        }

        private void MakeModel()
        {
            if (spareModel == null)
            {
                Charge(Model.Weigh(Type));
                spareModel = new Model(world, Type);
            }
            (Model, isOffPath) = (spareModel, false);
            Model.Clear();
        }

        private void DropModel() => (Model, Member) = (null, null);

        private Vec3 RunModel()
        {
            Model model = Model!;
            long target = world.Inputs.Newest;
            if (Type.IsSimulated)
            {
                ShownTick = SimulatedTick();
                target = (long)Math.Ceiling(ShownTick);
            }
            else
            {
                model.At = Math.Max(model.At, world.Inputs.Oldest - 1);
            }
            long first = model.At;
            while (model.At < target && world.StepBudget.TryTake(ref model.StepsTaken))
            {
                model.Previous = model.Live.Place;
                model.At++;
                if (Type.IsSimulated)
                {
                    model.Simulate(model.Live, roundsTexts: true);
                }
                else
                {
                    model.ApplyFrame(model.Live, model.At);
                }
                AdvanceModelSamples();
            }
            if (model.At > first)
            {
                ShowModel();
            }
            return Vec3.Lerp(model.Previous, model.Live.Place, StepShare);
        }

        private void ShowModel()
        {
            foreach (Field field in Layout.Fields)
            {
                if (!Writes(field) && !(Type.IsSimulated && field.IsRestricted))
                {
                    Value.Copy(field, Model!.Live.Values, Type.Scratch);
                    Rounding.Round(field, Type.Scratch, Copy.Values);
                    Copy.Set(field, Type.Scratch);
                }
            }
        }

        private double SimulatedTick()
        {
            if (Type.Snaps)
            {
                return world.Log.Newest;
            }
            double lead = Type.Extrapolates ? Timeline.Lead : 0, limit = world.Log.Newest + Pace.Period(Type.Pace) + Timeline.Seconds(0.25);
            return Math.Max(Math.Max(Math.Min(Timeline.Drawn, limit) + lead, Visit!.EnterTick), ShownTick);
        }

        private void TakePose(FieldsHeader pose)
        {
            if (!Type.IsSimulated && !Type.HasOrdinaryStep)
            {
                return;
            }
            bool isFirst = Model == null, isNew = isFirst && IsNew;
            Vec3 drawnBefore = Place;
            if (isFirst)
            {
                MakeModel();
                Model!.ConfirmedAt = pose.Input;
            }
            else
            {
                drawnBefore = RunModel();
                FindModelValues();
            }
            Model model = Model!;
            Vec3 placeBefore = model.Live.Place;
            double slack = model.Slack;
            model.Restart(pose, State, isFirst);
            Show(State);

            // With no frame to replay, the values before the latest step cannot be found again.
            bool keepsEarlier = !Type.IsSimulated && !isFirst && model.At == world.Inputs.Newest;
            if (!keepsEarlier || Model.Differ(model.Live.Place, placeBefore, 0.5))
            {
                model.Previous = model.Live.Place;
            }
            foreach (SmoothField field in smooth)
            {
                field.ResetModelSamples(keepsEarlier);
            }

            Vec3 drawnAfter = RunModel();
            RefindModelValues(atOnce: pose.Teleported || isNew);
            if (pose.Teleported || isNew || pose.Parent != Parent)
            {
                JumpTo(pose.Parent, pose.Teleported);
                return;
            }
            if (isFirst || model.Live.Place != placeBefore)
            {
                Correct(drawnBefore, drawnAfter);
            }
            world.Corrections += !isFirst && Model.Differ(model.Live.Place, placeBefore, slack) ? 1 : 0;
        }
    }
}
