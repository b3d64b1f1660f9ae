using System;
using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.State;

namespace Reckon.Prediction
{
    // This file finds what a step touches.
    internal sealed partial class Scene
    {
        // The results of each touch in the present step, one after another.
        private readonly List<SceneMember> touched = new List<SceneMember>();

        public SceneMember TouchedAt(int index) => touched[index];

        /// <summary>Finds the members within a radius of the one being stepped, and returns their range for <see cref="TouchedAt"/>.</summary>
        public (int Start, int End) Touch(SceneMember toucher, bool live, EntityType type, double radius)
        {
            Mirror own = toucher.CopyOf(live);
            own.Pull(toucher.Entity.Type.PositionSlots);
            Vec3 centre = own.Position;
            long tick = toucher.TickOf(live), asOf = toucher.IsOwn ? tick : toucher.TouchedAt;
            if (live && IsRecent(asOf))
            {
                foreach (Entity entity in type.Entities)
                {
                    if (entity != toucher.Entity && MayJoin(entity) && IsInReach(entity, toucher.ModelParent, centre, radius, tick))
                    {
                        SceneMember member = entity.Member ?? JoinByTouch(entity, tick - 1);
                        member.TouchedAt = Math.Max(member.TouchedAt, asOf);
                    }
                }
            }

            int start = touched.Count;
            foreach (SceneMember member in members)
            {
                long at = member.TickOf(live);
                if (member != toucher && member.Entity.Type == type && at != 0 && (at == tick || at == tick - 1) && member.ModelParent == toucher.ModelParent
                    && IsWithin(member, live, centre, radius))
                {
                    member.TouchedAt = Math.Max(member.TouchedAt, asOf);
                    Lend(member, live, start);
                }
            }
            return (start, touched.Count);
        }

        private static bool MayJoin(Entity entity) =>
            !entity.HasExited && !entity.IsStandIn && !entity.IsMarker && !entity.IsWritten && (entity.Model == null || entity.Member != null);

        private static bool IsInReach(Entity entity, long parent, Vec3 centre, double radius, long tick)
        {
            if (!entity.Type.Layout.HasPosition)
            {
                return centre.Length <= radius;
            }
            ref Keyframe newest = ref entity.Path!.Newest;
            if (newest.Parent != parent)
            {
                return false;
            }
            Vec3 from = entity.Type.Layout.FromSteps(newest.At(entity.LastSample).ToVec3());
            Vec3 line = entity.Type.Layout.FromSteps(newest.At(Math.Max(tick, newest.Tick)).ToVec3()) - from;
            double along = line == default ? 0 : Math.Clamp(Vec3.Dot(centre - from, line) / Vec3.Dot(line, line), 0, 1);
            return (centre - from - (line * along)).Length <= radius + entity.Type.Layout.Step;
        }

        private static bool IsWithin(SceneMember member, bool live, Vec3 centre, double radius)
        {
            Mirror copy = member.CopyOf(live);
            if (member.IsLent)
            {
                copy.Pull(member.Entity.Type.PositionSlots);
            }
            Vec3 apart = copy.Position - centre;
            return Vec3.Dot(apart, apart) <= radius * radius;
        }

        private SceneMember JoinByTouch(Entity entity, long tick)
        {
            SceneMember member = Join(entity);
            member.IsPending = true;
            member.FindServerPose(confirmedTick);
            FieldsHeader pose = member.ServerPose;
            (member.ModelParent, member.LiveTick) = (pose.Parent, Math.Min(pose.Tick, tick));
            member.Model.Live.SetAll(entity.State);
            member.Model.SetPose(member.Model.Live, pose);
            CatchUp(member, live: true, tick, 0);
            member.StartLive(tick);
            return member;
        }

        // Adds a member to the results that begin at start, by rising ID.
        private void Lend(SceneMember member, bool live, int start)
        {
            member.CopyOf(live).Push();
            member.IsLent = true;
            int index = touched.Count;
            while (index > start && touched[index - 1].Rank > member.Rank)
            {
                index--;
            }
            touched.Insert(index, member);
        }

        private void ReadBackTouched(bool live)
        {
            foreach (SceneMember member in touched)
            {
                if (member.IsLent)
                {
                    member.CopyOf(live).Pull();
                    member.IsLent = false;
                }
            }
            touched.Clear();
        }
    }
}
