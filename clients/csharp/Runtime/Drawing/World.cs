using System;
using System.Collections.Generic;
using Reckon.Binding;
using Reckon.Joining;
using Reckon.Prediction;
using Reckon.State;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>All that a client holds for one epoch. It draws each picture in the order that docs/protocol-update.md gives.</summary>
    internal sealed class World
    {
        private const int MaxRounds = 16, ExitSize = 96;

        private readonly List<Entity> entities = new List<Entity>();
        private readonly Dictionary<long, Entity> entered = new Dictionary<long, Entity>();
        private readonly List<Entity> enters = new List<Entity>(), changes = new List<Entity>(), attached = new List<Entity>(), orphans = new List<Entity>();
        private readonly List<(Entity Entity, ExitReason Reason)> exits = new List<(Entity, ExitReason)>();
        private readonly Dictionary<long, long> leaveTicks = new Dictionary<long, long>();
        private readonly Queue<(long Id, long Tick)> recentLeaves = new Queue<(long, long)>();
        private readonly HashSet<EntityType> typesWithExits = new HashSet<EntityType>();
        private int fastestPace;

        /// <summary>Matches the game's declarations with a welcome. A mismatch is a <see cref="SchemaException"/>.</summary>
        public World(Game game, Link link, Welcome welcome, TimeSpan arrival, TimeSpan leastDelay)
        {
            (Game, Welcome) = (game, welcome);
            Timeline = new Timeline(welcome, arrival, leastDelay);
            Log = new TickLog(welcome.Tick, welcome.After);
            Decoder = new FieldDecoder(Memory);
            Receiver = new PacketReceiver(this);
            Scene = new Scene(this);
            Grants = new Grants(this, link);
            Inputs = new InputFrames(this, link);
            Types = welcome.Schema.Types.ConvertAll(Match).ToArray();
        }

        public Game Game { get; }

        public Welcome Welcome { get; }

        public Timeline Timeline { get; }

        public TickLog Log { get; }

        public MemoryMeter Memory { get; } = new MemoryMeter(MemoryMeter.Limit, "the entities");

        public MemoryMeter WaitingUpdates { get; } = new MemoryMeter(MemoryMeter.WaitingLimit, "the updates that wait for their tick");

        public FieldDecoder Decoder { get; }

        public PacketReceiver Receiver { get; }

        public Scene Scene { get; }

        public Grants Grants { get; }

        public InputFrames Inputs { get; }

        public StepBudget StepBudget { get; } = new StepBudget();

        public EntityType[] Types { get; }

        public long Corrections { get; set; }

        /// <summary>The entities that have not exited, in the order in which their enters arrived.</summary>
        public IReadOnlyList<Entity> Entities => entities;

        /// <summary>Returns the entity of an ID, if it has entered and has not exited.</summary>
        public Entity? Find(long id) => entered.TryGetValue(id, out Entity? entity) ? entity : null;

        /// <summary>Returns the tick of the leave of an ID's latest exit, or 0 if that is long ago.</summary>
        public long LeaveTickOf(long id) => leaveTicks.TryGetValue(id, out long tick) ? tick : 0;

        public void Add(Entity entity) => entities.Add(entity);

        /// <summary>Lets the game find an entity. Unless it is requested, the game is told later in the picture.</summary>
        public void Enter(Entity entity)
        {
            entity.HasEntered = true;
            entered[entity.Id] = entity;
            entity.Type.Entities.Add(entity);
            entity.Type.Count++;
            entity.Copy.Push();
            if (!entity.IsRequested)
            {
                enters.Add(entity);
            }
        }

        /// <summary>Removes a stand-in that has entered in this picture, so that the game never learns of it.</summary>
        public bool TryWithdraw(Entity standIn)
        {
            bool isUntold = enters.Remove(standIn);
            if (isUntold)
            {
                Remove(standIn);
            }
            return isUntold;
        }

        public void NoteChange(Entity entity) => changes.Add(entity);

        public void NoteExit(Entity entity, ExitReason reason) => exits.Add((entity, reason));

        public void NoteAttached(Entity entity) => attached.Add(entity);

        public void NotePace(int pace) => fastestPace = Math.Max(fastestPace, pace);

        /// <summary>Moves the timeline, draws all entities, and tells the game of their enters and changes.</summary>
        public void Draw(TimeSpan now, TimeSpan roundTrip)
        {
            double drawnBefore = Timeline.Drawn;
            Timeline.Advance(now, roundTrip, Log, fastestPace);
            fastestPace = 0;
            if (Timeline.Drawn < drawnBefore)
            {
                entities.ForEach(entity => entity.SetBack());
            }
            StepBudget.BeginPicture(Timeline.Elapsed);
            attached.Clear();
            TakeTurns();
            Scene.Update();
            Receiver.WasOutOfOrder = false;

            Settle(onlyUnplaced: true);
            foreach (Entity entity in enters)
            {
                entity.Type.Binding?.OnEnter(entity.Id, entity.Copy.Target);
            }
            enters.Clear();
            foreach (Entity entity in changes)
            {
                entity.ReportChange();
            }
            changes.Clear();
            Settle(onlyUnplaced: false);
            Grants.Apply();
        }

        /// <summary>Removes the entities that were noted to exit, and tells the game.</summary>
        public void FinishExits()
        {
            foreach ((Entity entity, ExitReason reason) in exits)
            {
                Exit(entity, reason);
            }
            exits.Clear();
            if (typesWithExits.Count > 0)
            {
                entities.RemoveAll(entity => entity.HasExited);
                foreach (EntityType type in typesWithExits)
                {
                    type.Entities.RemoveAll(entity => entity.HasExited);
                }
                typesWithExits.Clear();
            }
            while (recentLeaves.Count > 0 && Timeline.Drawn > recentLeaves.Peek().Tick + Timeline.Seconds(30))
            {
                (long id, long tick) = recentLeaves.Dequeue();
                Memory.Remove(ExitSize);
                if (LeaveTickOf(id) == tick)
                {
                    leaveTicks.Remove(id);
                }
            }
        }

        /// <summary>Removes an entity now, and tells the game.</summary>
        public void Exit(Entity entity, ExitReason reason)
        {
            Remove(entity);
            entity.Type.Binding?.OnExit(entity.Id, entity.Copy.Target, reason);
            entity.Release(hasLastWrite: entity.IsWritten && Grants.IsApplied(entity));
        }

        /// <summary>Has every entity exit, at the end of the epoch.</summary>
        public void End()
        {
            foreach (Entity entity in entities)
            {
                if (entity.HasEntered && !entity.HasExited)
                {
                    Exit(entity, entity.Visit!.IsDestroyed ? ExitReason.Destroyed : ExitReason.OutOfScope);
                }
            }
            Scene.EndStandIns();
        }

        private EntityType Match(ServerType type)
        {
            Game.Entities.TryGetValue(type.Layout.Name, out EntityBinding? binding);
            Plan? plan = binding == null ? null : FieldMatcher.Match(binding.Codec, type.Layout, $"type \"{binding.Name}\"", Game.Warn);
            return new EntityType(this, type, binding, plan);
        }

        private void TakeTurns()
        {
            orphans.Clear();
            foreach (Entity entity in entities)
            {
                if (!entity.TakeTurn())
                {
                    orphans.Add(entity);
                }
            }

            // A parent may have entered later in this picture than its child's turn.
            for (int round = 0, count = 0; round < MaxRounds && enters.Count > count; round++)
            {
                count = enters.Count;
                foreach (Entity entity in orphans)
                {
                    if (!entity.HasEntered)
                    {
                        entity.TakeTurn();
                    }
                }
            }
        }

        private void Settle(bool onlyUnplaced)
        {
            foreach (Entity entity in attached)
            {
                entity.Settle(onlyUnplaced);
            }
        }

        private void Remove(Entity entity)
        {
            entity.Exit();
            entered.Remove(entity.Id);
            entity.Type.Count--;
            typesWithExits.Add(entity.Type);
            if (entity.Visit is Visit visit)
            {
                Receiver.NoteExit(visit);
                Memory.Add(ExitSize);
                leaveTicks[visit.Id] = visit.LeaveTick;
                recentLeaves.Enqueue((visit.Id, visit.LeaveTick));
            }
        }
    }
}
