using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.Prediction;

namespace Reckon
{
    /// <summary>A step that runs in every tick, like the one that the server gave to replica.PredictTicks.</summary>
    /// <param name="value">The entity, which the step changes.</param>
    /// <param name="input">The player's input, or its zero value if that is missing.</param>
    /// <param name="step">The tick, and the means to touch and to spawn other entities.</param>
    public delegate void TickStepFunction<in T, in TInput>(T value, TInput input, TickStep step);

    /// <summary>What a tick step is told, and what it can do to other entities. It is valid only during that step.</summary>
    public readonly ref struct TickStep
    {
        private readonly World world;
        private readonly SceneMember? member;
        private readonly bool live;

        internal TickStep(World world, SceneMember? member = null, bool live = false, bool isAlone = false, bool isReplay = false, bool isMissing = false)
        {
            this.world = world;
            this.member = member;
            this.live = live;
            IsAlone = isAlone;
            IsReplay = isReplay;
            IsMissing = isMissing;
        }

        /// <summary>The ID of the entity that is being stepped.</summary>
        public long Id => member!.Entity.Id;

        /// <summary>The server's tick that this step is part of. It is the same on both ends.</summary>
        public long Tick => member!.TickOf(live);

        /// <summary>The length of a tick in seconds.</summary>
        public double DeltaTime => world.Inputs.TickSeconds;

        /// <summary>Whether the client has run this input before. Play a sound only when this is false.</summary>
        public bool IsReplay { get; }

        /// <summary>Whether there is no input for this tick, or the entity is not the player's.</summary>
        public bool IsMissing { get; }

        internal bool IsAlone { get; }

        /// <summary>Returns the entities of a type within a radius, by rising ID. The step may read and change them.</summary>
        public Touched<T> Touch<T>(EntitySet<T> entities, double radius)
            where T : class, IFields, new()
        {
            EntityType? type = entities.TypeIn(world);
            return IsAlone || type == null || type.IsSimulated ? default : new Touched<T>(world.Scene, live, world.Scene.Touch(member!, live, type, radius));
        }

        /// <summary>
        /// Predicts the spawn of a copy of a value. A stand-in is shown until the server's own entity arrives. It
        /// returns the stand-in's ID, which is below zero, or 0 if none is shown.
        /// </summary>
        public long Spawn<T>(EntitySet<T> entities, T value)
            where T : class, IFields, new() =>
            IsAlone || !member!.IsOwn ? 0 : world.Scene.Spawn(member, live, entities.TypeIn(world), value);
    }

    /// <summary>The IDs and the values of the entities that a tick step touches, for a foreach loop.</summary>
    public ref struct Touched<T>
        where T : class
    {
        private readonly Scene scene;
        private readonly bool live;
        private readonly int end;
        private int next;

        internal Touched(Scene scene, bool live, (int Start, int End) range)
        {
            this.scene = scene;
            this.live = live;
            next = range.Start;
            end = range.End;
        }

        /// <summary>The present entity.</summary>
        public readonly KeyValuePair<long, T> Current
        {
            get
            {
                SceneMember member = scene.TouchedAt(next - 1);
                return new KeyValuePair<long, T>(member.Entity.Id, (T)member.CopyOf(live).Target);
            }
        }

        /// <summary>Returns this, for foreach.</summary>
        public readonly Touched<T> GetEnumerator() => this;

        /// <summary>Goes on to the next entity, if there is one.</summary>
        public bool MoveNext()
        {
            next++;
            return next <= end;
        }
    }
}
