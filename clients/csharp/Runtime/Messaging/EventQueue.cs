using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Messaging
{
    /// <summary>How much of what waits is to be handled now.</summary>
    internal enum Urgency
    {
        /// <summary>What is due.</summary>
        Usual,

        /// <summary>Also what waits only for its tick. Other unreliable events are dropped.</summary>
        NoTimeline,

        /// <summary>Also all that is reliable, since the client has ended.</summary>
        Final,
    }

    /// <summary>Holds the server's events until they match the picture. docs/protocol-events.md has the rules.</summary>
    internal sealed class EventQueue
    {
        private const int Overhead = 192;

        private static readonly TimeSpan Late = Durations.Seconds(1), Overdue = Durations.Seconds(30);

        private readonly List<Held> waiting = new List<Held>();
        private readonly Queue<Held> due = new Queue<Held>();
        private readonly HashSet<long> blocked = new HashSet<long>(); // the entities of the reliable events that still wait
        private readonly MemoryMeter memory = new MemoryMeter(MemoryMeter.WaitingLimit, "the events that wait for their tick");

        public void Add(MessageBinding binding, in Message message, ReadOnlySpan<byte> body, TimeSpan now)
        {
            memory.Add(body.Length + Overhead);
            waiting.Add(new Held { Binding = binding, Plan = binding.Plans[0], Message = message, Body = PooledBytes.CopyOf(body), TakenAt = now });
        }

        /// <summary>Notes that an entity has left scope at a tick, before its enter was acknowledged.</summary>
        public void Miss(long entity, long tick, TimeSpan now)
        {
            for (int i = 0; i < waiting.Count; i++)
            {
                Held held = waiting[i];
                if (held.Message.Entity == entity && !held.Message.Unseen)
                {
                    (held.Message.Unseen, held.MissedTick, held.TakenAt) = (true, tick, now);
                    waiting[i] = held;
                }
            }
        }

        /// <summary>Keeps what still waits for an epoch that begins at a tick.</summary>
        public void CarryOver(long tick)
        {
            for (int i = 0; i < waiting.Count; i++)
            {
                Held held = waiting[i];
                (held.Message.Unseen, held.Message.Tick, held.MissedTick) = (true, Math.Min(held.Message.Tick, tick), 0);
                waiting[i] = held;
            }
        }

        public void Handle(World world, bool isSynced, TimeSpan now, Urgency urgency)
        {
            blocked.Clear();
            int kept = 0;
            for (int i = 0; i < waiting.Count; i++)
            {
                Held held = waiting[i];
                bool isReliable = !held.Message.Unreliable;
                bool isOverdue = now - held.TakenAt > Overdue && (isSynced || !held.Message.Unseen);
                bool isDue = IsDue(held, world, isSynced, urgency != Urgency.Usual || now - held.TakenAt > Late);
                if (isReliable ? (isDue || isOverdue || urgency == Urgency.Final) && !blocked.Contains(held.Message.Entity) : isDue)
                {
                    due.Enqueue(held);
                }
                else if (!isReliable && (isOverdue || urgency != Urgency.Usual))
                {
                    Release(held);
                }
                else
                {
                    waiting[kept] = held;
                    kept++;
                    if (isReliable)
                    {
                        blocked.Add(held.Message.Entity);
                    }
                }
            }
            waiting.RemoveRange(kept, waiting.Count - kept);
            while (due.Count > 0)
            {
                Held held = due.Dequeue();
                held.Binding.Handle(held.Plan, held.Message, Bodies.Open(held.Message, held.Body.Memory));
                Release(held);
            }
        }

        private static bool IsDue(in Held held, World world, bool isSynced, bool isLate)
        {
            (long id, long tick) = (held.Message.Entity, held.Message.Tick);
            bool isDrawn = isLate || world.Timeline.Drawn >= Math.Max(tick, held.MissedTick);
            if (id == 0)
            {
                return isDrawn;
            }
            Entity? entity = world.Find(id);
            if (entity != null && entity.Visit!.Covers(tick - 1))
            {
                return isLate || tick <= entity.Horizon;
            }
            if (world.LeaveTickOf(id) >= Math.Max(tick, 1))
            {
                return true;
            }
            return entity != null ? isLate : held.Message.Unseen && isSynced && isDrawn;
        }

        private void Release(in Held held)
        {
            memory.Remove(held.Body.Length + Overhead);
            held.Body.Release();
        }

        private struct Held
        {
            public MessageBinding Binding;
            public Plan Plan;
            public Message Message;
            public PooledBytes Body;
            public TimeSpan TakenAt;
            public long MissedTick;
        }
    }
}
