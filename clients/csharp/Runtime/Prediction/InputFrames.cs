using System;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.Joining;
using Reckon.Wire;

namespace Reckon.Prediction
{
    /// <summary>Makes a frame of the game's inputs in each tick, and remembers frames for replay. Its times are in nanoseconds.</summary>
    internal sealed class InputFrames
    {
        private const int MaxRemembered = 256, MaxHold = 64, MaxBehind = 8;

        private readonly World world;
        private readonly InputSender sender;
        private readonly BitWriter writer = new BitWriter();
        private readonly Input[] inputs;
        private readonly long tickLength;
        private Frame[] frames = Array.Empty<Frame>();
        private long due, newestDue, lastLength, held, shift, ticksToShift;
        private bool hasStarted;

        public InputFrames(World world, Link link)
        {
            this.world = world;
            sender = new InputSender(this, link, world.Welcome.TickRate);
            lastLength = tickLength = (long)(1e9 / world.Welcome.TickRate);
            Oldest = Newest + 1;
            inputs = world.Welcome.Schema.Inputs.ConvertAll(layout => new Input(world.Game, layout)).ToArray();
        }

        /// <summary>The number of the newest frame. Numbers go on through all epochs.</summary>
        public long Newest => world.Game.NewestFrame;

        /// <summary>The first frame that is remembered, or with none the one after the newest.</summary>
        public long Oldest { get; private set; }

        /// <summary>The share of the newest frame's tick that has gone by.</summary>
        public double Passed { get; private set; }

        public double TickSeconds => tickLength / 1e9;

        public bool AnySampled => Array.Exists(inputs, input => input.Binding?.IsSampled == true);

        public Frame this[long number] => frames[number % MaxRemembered];

        /// <summary>Tells each of the game's inputs how the server has it in this epoch.</summary>
        public void Adopt()
        {
            foreach (InputBinding binding in world.Game.Inputs.Values)
            {
                binding.Adopt(-1, null, 0);
            }
            for (int i = 0; i < inputs.Length; i++)
            {
                inputs[i].Binding?.Adopt(i, inputs[i].Plan, inputs[i].Layout.Width);
            }
        }

        /// <summary>Returns an input as it was rounded for a frame, or null if the frame lacks it or is not remembered.</summary>
        public Value[]? Find(long frame, InputBinding input) =>
            frame >= Oldest && frame <= Newest && input.Index >= 0 && this[frame].Holds[input.Slot] ? this[frame].Values[input.Slot] : null;

        public void Hold(long ticks) => held = Math.Min(ticks, MaxHold);

        public void Shift(long earlier, long later)
        {
            double most = Math.Max(world.Welcome.TickRate / 2, 1);
            ticksToShift = Math.Max((long)Math.Ceiling(world.Welcome.TickRate), 2);
            shift = (long)((Math.Min(earlier, most) - Math.Min(later, most)) * tickLength / ticksToShift);
        }

        /// <summary>Makes the frames that are due, and sends them.</summary>
        public void Update(TimeSpan time)
        {
            if (!AnySampled)
            {
                return;
            }
            long now = time.Ticks * 100, quarter = tickLength / 4;
            if (!hasStarted || now - due >= MaxBehind * tickLength)
            {
                (due, hasStarted) = (now, true);
            }
            for (; due - now < quarter; due += lastLength)
            {
                lastLength = tickLength - (ticksToShift > 0 ? shift : 0);
                ticksToShift = Math.Max(ticksToShift - 1, 0);
                if (held > 0)
                {
                    held--;
                    continue;
                }
                newestDue = due;
                MakeFrame();
            }
            Passed = Math.Min((double)(now - newestDue + quarter) / lastLength, 1);
            sender.Flush();
        }

        private void MakeFrame()
        {
            if (frames.Length == 0)
            {
                AllocateFrames();
            }
            Oldest += Newest - Oldest + 1 == MaxRemembered ? MaxRemembered / 2 : 0;
            Frame frame = this[Newest + 1];
            writer.Clear();
            foreach (Input input in inputs)
            {
                bool isSampled = input.Binding?.IsSampled == true;
                writer.Flag(isSampled);
                if (input.Binding != null)
                {
                    frame.Holds[input.Binding.Slot] = isSampled;
                }
                if (isSampled)
                {
                    input.Sample(frame.Values[input.Binding!.Slot], this[Newest].Values[input.Binding.Slot]);
                    FieldEncoder.WriteEnter(writer, input.Layout.Fields, frame.Values[input.Binding.Slot]);
                }
            }
            if (writer.Written.Length > InputSender.MaxBytes)
            {
                throw new ConnectionException(CloseReason.TooLarge, $"one tick's inputs take {writer.Written.Length} bytes, and the most is {InputSender.MaxBytes}");
            }
            Timeline timeline = world.Timeline;
            frame.SetBody(writer.Written);
            frame.SetTimeline(timeline.Drawn, timeline.Lead, timeline.Spare);
            (frame.Snapped, frame.Received, frame.TimesSent) = (timeline.Snapped, timeline.Received, 0);
            sender.MakeRoomFor(frame);
            world.Game.NewestFrame++;
        }

        private void AllocateFrames()
        {
            frames = new Frame[MaxRemembered];
            for (int i = 0; i < frames.Length; i++)
            {
                frames[i] = new Frame(world.Game.Inputs.Count);
                foreach (Input input in inputs)
                {
                    if (input.Binding != null)
                    {
                        frames[i].Values[input.Binding.Slot] = new Value[input.Layout.Width];
                    }
                }
            }
        }

        /// <summary>One of the server's inputs, and the game's if it has declared it.</summary>
        private sealed class Input
        {
            private readonly Game game;
            private readonly Value[] given;
            private readonly bool[] warned;

            public Input(Game game, Layout layout)
            {
                (this.game, Layout) = (game, layout);
                Binding = game.Inputs.TryGetValue(layout.Name, out InputBinding? binding) ? binding : null;
                Plan = binding == null ? null : FieldMatcher.Match(binding.Codec, layout, $"input \"{binding.Name}\"", game.Warn);
                given = new Value[binding == null ? 0 : layout.Width];
                warned = new bool[given.Length];
            }

            public Layout Layout { get; }

            public InputBinding? Binding { get; }

            public Plan? Plan { get; }

            /// <summary>Asks the game for the input, and rounds it.</summary>
            public void Sample(Value[] rounded, Value[] previous)
            {
                Binding!.Sample(given);
                given.CopyTo(rounded, 0);
                foreach (Field field in Layout.Fields)
                {
                    if (!Rounding.Round(field, rounded, previous) && !warned[field.Offset])
                    {
                        warned[field.Offset] = true;
                        game.WarnOfMisfit("input", Layout, field.Name);
                    }
                }
            }
        }
    }

    /// <summary>One tick's inputs, with the timeline of the picture that the player saw. Fractional ticks are in 32nds.</summary>
    internal sealed class Frame
    {
        public long Drawn, Lead, Spare, Snapped, Received;
        public int TimesSent;

        private byte[] body = new byte[32];
        private int length;

        public Frame(int inputs) => (Holds, Values) = (new bool[inputs], new Value[inputs][]);

        /// <summary>For each of the game's inputs, whether it was sampled.</summary>
        public bool[] Holds { get; }

        public Value[][] Values { get; }

        public ReadOnlySpan<byte> Body => body.AsSpan(0, length);

        public void SetBody(ReadOnlySpan<byte> bytes)
        {
            body = bytes.Length > body.Length ? new byte[2 * bytes.Length] : body;
            bytes.CopyTo(body);
            length = bytes.Length;
        }

        public void SetTimeline(double drawn, double lead, double spare) => (Drawn, Lead, Spare) = (In32nds(drawn), In32nds(lead), In32nds(spare));

        private static long In32nds(double ticks) => (long)Math.Round(32 * ticks, MidpointRounding.AwayFromZero);
    }
}
