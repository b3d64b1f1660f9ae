using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using Reckon.Binding;
using Reckon.Drawing;
using Reckon.Messaging;
using Reckon.Wire;

namespace Reckon
{
    /// <summary>The game as the library sees it: what it has declared, and what lasts from one epoch to the next.</summary>
    internal sealed class Game
    {
        private const int MaxWarnings = 1024;

        private readonly Action<string> report;
        private readonly HashSet<string> warned = new HashSet<string>();
        private readonly Queue<string> warnings = new Queue<string>();
        private ExceptionDispatchInfo? fault;
        private long standInId;

        public Game(Action<string> report) => this.report = report;

        public Fields Fields { get; } = new Fields();

        public Dictionary<string, EntityBinding> Entities { get; } = new Dictionary<string, EntityBinding>();

        public Dictionary<string, InputBinding> Inputs { get; } = new Dictionary<string, InputBinding>();

        public Dictionary<string, MessageBinding> Messages { get; } = new Dictionary<string, MessageBinding>();

        /// <summary>The present epoch, or the last one. It is null before the first welcome.</summary>
        public World? World { get; private set; }

        public long NewestFrame { get; set; }

        /// <summary>Whether the server has yet to be told which inputs and steps the game has.</summary>
        public bool StepsChanged { get; set; }

        public long NextStandInId()
        {
            standInId--;
            return standInId;
        }

        /// <summary>Points the declarations to a new epoch.</summary>
        public void Adopt(World world)
        {
            (World, StepsChanged) = (world, true);
            world.Inputs.Adopt();
            foreach (EntityBinding binding in Entities.Values)
            {
                binding.Type = Array.Find(world.Types, type => type.Binding == binding);
                binding.SortSteps();
                WarnUnless(binding.Type != null, "type", binding.Name);
            }
            foreach (InputBinding binding in Inputs.Values)
            {
                WarnUnless(binding.Index >= 0, "input", binding.Name);
            }
        }

        /// <summary>Writes the body of a predicts message, and returns whether it is worth sending.</summary>
        public bool WritePredicts(MsgpackWriter writer)
        {
            EntityType[] types = World!.Types;
            var entries = new List<object?>();
            bool any = Array.Exists(types, type => type.Binding != null && type.Described.IsPredicted);
            var inputs = new List<InputBinding>(Inputs.Values);
            inputs.SortByInsertion((a, b) => a.Index < b.Index);
            foreach (InputBinding input in inputs)
            {
                var stepped = new List<int>();
                for (int i = 0; i < types.Length; i++)
                {
                    if (types[i].Binding?.Steps.Exists(step => step.Input == input) == true)
                    {
                        stepped.Add(i);
                    }
                }
                if (input.Index >= 0 && (input.IsSampled || stepped.Count > 0))
                {
                    entries.Add(new Dictionary<string, object?> { ["input"] = input.Index, ["types"] = stepped.Count > 0 ? stepped : null });
                    any |= stepped.Count > 0;
                }
            }
            writer.Clear();
            writer.Any(entries);
            return any && entries.Count > 0;
        }

        /// <summary>Calls one of the game's functions, if it has set it.</summary>
        public void Invoke<T>(Action<T>? callback, T value)
        {
            try
            {
                callback?.Invoke(value);
            }
            catch (Exception e)
            {
                Fault(e);
            }
        }

        public void Invoke<T1, T2>(Action<T1, T2>? callback, T1 first, T2 second)
        {
            try
            {
                callback?.Invoke(first, second);
            }
            catch (Exception e)
            {
                Fault(e);
            }
        }

        public void Invoke<T1, T2, T3>(Action<T1, T2, T3>? callback, T1 first, T2 second, T3 third)
        {
            try
            {
                callback?.Invoke(first, second, third);
            }
            catch (Exception e)
            {
                Fault(e);
            }
        }

        /// <summary>Keeps what the game's own code has thrown, so that the update can finish first.</summary>
        public void Fault(Exception exception)
        {
            if (fault == null)
            {
                fault = ExceptionDispatchInfo.Capture(exception);
            }
            else
            {
                Warn($"a callback threw as well: {exception}");
            }
        }

        /// <summary>Notes a warning for the end of the update. Each is given once.</summary>
        public void Warn(string warning)
        {
            if (warned.Count < MaxWarnings && warned.Add(warning))
            {
                warnings.Enqueue(warning);
            }
        }

        public void WarnUnless(bool serverHasIt, string what, string name)
        {
            if (!serverHasIt)
            {
                Warn($"the server has no {what} \"{name}\"");
            }
        }

        public void WarnOfMisfit(string what, Layout layout, string field) =>
            Warn($"{what} {Printable.Quote(layout.Name)}, field {Printable.Quote(field)}: a value did not fit, so the nearest that does was sent");

        /// <summary>Gives the warnings, and throws the first exception that the game's code threw.</summary>
        public void FinishUpdate()
        {
            ExceptionDispatchInfo? first = fault;
            fault = null;
            while (warnings.Count > 0)
            {
                try
                {
                    report(warnings.Dequeue());
                }
                catch (Exception e)
                {
                    first ??= ExceptionDispatchInfo.Capture(e);
                }
            }
            first?.Throw();
        }
    }
}
