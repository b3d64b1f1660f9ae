using System;
using System.Collections;
using System.Collections.Generic;
using System.Threading.Tasks;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.Wire;

namespace Reckon
{
    /// <summary>Why an entity has exited.</summary>
    public enum ExitReason
    {
        /// <summary>The player can no longer see it, or has left its room.</summary>
        OutOfScope,

        /// <summary>The server has despawned it. For a stand-in, the server has spawned nothing.</summary>
        Destroyed,

        /// <summary>It was a stand-in, and the server's entity has taken its place.</summary>
        Matched,
    }

    /// <summary>
    /// The entities of one type that the player can see, with their IDs. From its enter to its exit an entity is one
    /// object, which <see cref="Client.Update()"/> keeps current. Its position is already smoothed.
    /// </summary>
    public sealed class EntitySet<T> : IReadOnlyCollection<KeyValuePair<long, T>>
        where T : class, IFields, new()
    {
        private readonly Game game;
        private Action<T, double>? simulate;

        internal EntitySet(Game game, string name) => (this.game, Binding) = (game, new Typed(this, name));

        /// <summary>An entity has become visible. The arguments are its ID and its object.</summary>
        public event Action<long, T>? Entered;

        /// <summary>
        /// A field other than the position has changed, or whether the player owns the entity. The arguments are its
        /// ID, its old values and its object. The old values are in a temporary object, which is used again.
        /// </summary>
        public event Action<long, T, T>? Changed;

        /// <summary>An entity has gone. The arguments are its ID, its object and the reason.</summary>
        public event Action<long, T, ExitReason>? Exited;

        /// <summary>How many there are.</summary>
        public int Count => Binding.Type?.Count ?? 0;

        /// <summary>The oldest entity that the player owns, or null.</summary>
        public T? Mine => (T?)FindMine()?.Copy.Target;

        /// <summary>The ID of <see cref="Mine"/>, or 0.</summary>
        public long MyId => FindMine()?.Id ?? 0;

        internal EntityBinding Binding { get; }

        /// <summary>Returns the entity of this type that has an ID, or null.</summary>
        public T? Get(long id) => game.World?.Find(id) is Entity entity && entity.Type == Binding.Type ? (T)entity.Copy.Target : null;

        /// <summary>
        /// Predicts the player's own entities, with the step that the server gave to replica.Predict. Its last
        /// argument is the length of a tick in seconds. It is run again for the same input, so it must have no side effects.
        /// </summary>
        public void Predict<TInput>(InputType<TInput> input, Action<T, TInput, double> step)
        {
            _ = step ?? throw new ArgumentNullException(nameof(step));
            AddStep(input, (value, given, tick) => step(value, given, tick.DeltaTime), everyTick: false);
        }

        /// <summary>Predicts with the step that the server gave to replica.PredictTicks.</summary>
        public void PredictTicks<TInput>(InputType<TInput> input, TickStepFunction<T, TInput> step) =>
            AddStep(input, step ?? throw new ArgumentNullException(nameof(step)), everyTick: true);

        /// <summary>
        /// Sets the step that the server gave to entity.Simulate. Its last argument is the length of a tick in
        /// seconds. Without it, an entity of a simulated type moves only when the server corrects it.
        /// </summary>
        public void Simulate(Action<T, double> step) => simulate = step;

        /// <summary>
        /// Makes a call whose reply is the ID of an entity that the server has spawned. Meanwhile standIn is shown,
        /// under an ID below zero. It enters before this method returns.
        /// </summary>
        public Task<long> RequestSpawnAsync<TRequest>(T standIn, CallType<TRequest, long> call, TRequest request)
        {
            _ = standIn ?? throw new ArgumentNullException(nameof(standIn));
            return call.RequestSpawn(Binding, standIn, request);
        }

        /// <summary>Goes through the entities in the order in which they entered. It allocates nothing.</summary>
        public Enumerator GetEnumerator() => new Enumerator(Binding.Type?.Entities);

        IEnumerator<KeyValuePair<long, T>> IEnumerable<KeyValuePair<long, T>>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        internal EntityType? TypeIn(World world) =>
            world.Game == game ? Binding.Type : throw new ArgumentException($"The type \"{Binding.Name}\" belongs to another client.");

        private Entity? FindMine() => Binding.Type?.Entities.Find(entity => entity.IsOwned && !entity.HasExited);

        private void AddStep<TInput>(InputType<TInput> input, TickStepFunction<T, TInput> step, bool everyTick)
        {
            if (input.Binding.Game != game)
            {
                throw new ArgumentException("The input belongs to another client.", nameof(input));
            }
            if (Binding.Steps.Count > 0 && Binding.StepsEveryTick != everyTick)
            {
                throw new InvalidOperationException($"The type \"{Binding.Name}\" can have Predict or PredictTicks, but not both.");
            }
            Binding.Steps.RemoveAll(other => other.Input == input.Binding);
            Binding.Steps.Add(new Step<TInput>(input.Binding, step));
            Binding.SortSteps();
            (Binding.StepsEveryTick, game.StepsChanged) = (everyTick, true);
        }

        /// <summary>Goes through the entities of an <see cref="EntitySet{T}"/>.</summary>
        public struct Enumerator : IEnumerator<KeyValuePair<long, T>>
        {
            private readonly List<Entity>? entities;
            private int next;

            internal Enumerator(List<Entity>? entities)
                : this()
            {
                this.entities = entities;
            }

            /// <inheritdoc/>
            public KeyValuePair<long, T> Current { get; private set; }

            object IEnumerator.Current => Current;

            /// <inheritdoc/>
            public bool MoveNext()
            {
                while (next < entities?.Count)
                {
                    Entity entity = entities[next];
                    next++;
                    if (!entity.HasExited)
                    {
                        Current = new KeyValuePair<long, T>(entity.Id, (T)entity.Copy.Target);
                        return true;
                    }
                }
                return false;
            }

            /// <inheritdoc/>
            public void Reset() => next = 0;

            /// <inheritdoc/>
            public readonly void Dispose()
            {
            }
        }

        private sealed class Step<TInput> : StepBinding
        {
            private readonly InputType<TInput>.Typed input;
            private readonly TickStepFunction<T, TInput> function;

            public Step(InputType<TInput>.Typed input, TickStepFunction<T, TInput> function)
                : base(input)
            {
                (this.input, this.function) = (input, function);
            }

            public override void Run(object target, Value[]? input, TickStep step)
            {
                try
                {
                    function((T)target, this.input.Decode(input, step.IsAlone), step);
                }
                catch (Exception e) when (e is not ProtocolException)
                {
                    this.input.Game.Fault(e);
                }
            }
        }

        private sealed class Typed : EntityBinding
        {
            private readonly EntitySet<T> set;

            public Typed(EntitySet<T> set, string name)
                : base(name, Codec.Of<T>())
            {
                this.set = set;
            }

            public override bool IsSimulated => set.simulate != null;

            public override bool IsWatched => set.Changed != null;

            public override object Create() => new T();

            public override void Load(Fields fields, Plan plan, Slots slots, object target)
            {
                var value = (T)target;
                fields.Load(plan, slots, ref value);
            }

            public override void Store(Fields fields, Plan plan, Slots slots, object source)
            {
                var value = (T)source;
                fields.Store(plan, slots, ref value);
            }

            public override void Simulate(object target, double seconds) => set.game.Invoke(set.simulate, (T)target, seconds);

            public override void OnEnter(long id, object value) => set.game.Invoke(set.Entered, id, (T)value);

            public override void OnChange(long id, object old, object value) => set.game.Invoke(set.Changed, id, (T)old, (T)value);

            public override void OnExit(long id, object value, ExitReason reason) => set.game.Invoke(set.Exited, id, (T)value, reason);
        }
    }
}
