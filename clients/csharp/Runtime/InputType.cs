using System;
using Reckon.Binding;
using Reckon.Wire;

namespace Reckon
{
    /// <summary>One of the game's inputs: the state of the player's controls, which is sent in every tick.</summary>
    public sealed class InputType<T>
    {
        internal InputType(Game game, string name, Codec<T> codec) => Binding = new Typed(game, name, codec);

        internal Typed Binding { get; }

        /// <summary>
        /// Sets the function that reads the controls. An update calls it once for each tick that has passed, so
        /// perhaps several times, or not at all. Null stops the sampling.
        /// </summary>
        public void Sample(Func<T>? read)
        {
            Binding.Read = read;
            Binding.Game.StepsChanged = true;
        }

        internal sealed class Typed : InputBinding
        {
            private readonly Codec<T> codec;

            // A step that touches an entity may have that stepped, while it still holds its own input. The zero has a
            // place of its own too, so that the lists of the others are not emptied and made again.
            private readonly T[] decoded = new T[3];

            public Typed(Game game, string name, Codec<T> codec)
                : base(name, codec, game.Inputs.Count)
            {
                (Game, this.codec) = (game, codec);
            }

            public Game Game { get; }

            public Func<T>? Read { get; set; }

            public override bool IsSampled => Read != null;

            public override void Sample(Value[] state)
            {
                try
                {
                    T value = Read!();
                    codec.Store(Game.Fields, Plan!, new Slots(state), ref value);
                }
                catch (Exception e)
                {
                    Array.Clear(state, 0, state.Length);
                    Game.Fault(e);
                }
            }

            /// <summary>Returns the input that a state holds, or with null its zero.</summary>
            public T Decode(Value[]? state, bool isNested)
            {
                ref T value = ref decoded[state == null ? 2 : isNested ? 1 : 0];
                if (Plan != null)
                {
                    codec.Load(Game.Fields, Plan, new Slots(state ?? Zeros), ref value);
                }
                else
                {
                    value = codec.Zero();
                }
                return value;
            }
        }
    }
}
