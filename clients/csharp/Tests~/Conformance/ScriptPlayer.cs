using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;

namespace Reckon.Tests.Conformance
{
    /// <summary>One frame of a script.</summary>
    internal sealed class ScriptFrame
    {
        public ScriptFrame(Json frame)
        {
            (At, RoundTrip) = (Durations.Microseconds(frame["at"].AsLong), Durations.Microseconds(frame["rtt"].AsLong));
            Arrivals = frame["arrivals"].Items.Select(EventOf).ToArray();
            Actions = frame["actions"].Items;
        }

        public TimeSpan At { get; }

        public TimeSpan RoundTrip { get; }

        public TransportEvent[] Arrivals { get; }

        public IReadOnlyList<Json> Actions { get; }

        private static TransportEvent EventOf(Json arrival)
        {
            TimeSpan at = Durations.Microseconds(arrival["at"].AsLong);
            return arrival["kind"].Text switch
            {
                "connected" => TransportEvent.Connected(at),
                "message" => TransportEvent.Message(at, arrival["data"].AsBytes),
                "state" => TransportEvent.State(at, arrival["data"].AsBytes, arrival["seq"].AsLong),
                "close" => TransportEvent.Closed(at, CloseBody.Read(arrival["data"].AsBytes)),
                string kind => throw new FormatException("There is no arrival of the kind " + kind),
            };
        }
    }

    /// <summary>A client of a script's game, on connections and a clock that the script controls.</summary>
    internal sealed class ScriptPlayer : IDisposable
    {
        private FakeConnection connection = null!;
        private TimeSpan before;

        public ScriptPlayer(Json script, List<(byte[] Data, DeliveryMode Mode)>? sent)
        {
            Assert.Equal(1, script["format"].AsInt, "the script's format");
            Client = new Client("script", new ClientOptions
            {
                Schema = script["schema"].Text,
                Room = script["room"].Text,
                Delay = Durations.Microseconds(script["delay"].AsLong),
                Loads = script["loads"].AsBool,
                Dial = (_, _) => connection = new FakeConnection { Sent = sent },
            });
            Game = new ParadeGame(Client, script["tickSteps"].AsBool);
        }

        public Client Client { get; }

        public ParadeGame Game { get; }

        public static ScriptFrame[] FramesOf(Json script) => script["frames"].Items.Select(frame => new ScriptFrame(frame)).ToArray();

        public void Update(ScriptFrame frame, Func<TransportEvent, TransportEvent>? change = null)
        {
            foreach (TransportEvent arrival in frame.Arrivals)
            {
                connection.Arrivals.Enqueue(change?.Invoke(arrival) ?? arrival);
            }
            connection.Stats = new ConnectionStats { RoundTrip = frame.RoundTrip };
            Client.Update(frame.At);
        }

        public void MoveWhatIsOwned(ScriptFrame frame)
        {
            if (Client.IsConnected)
            {
                Game.MoveWhatIsOwned((frame.At - before).Ticks / 1e7);
            }
            before = frame.At;
        }

        public void Dispose() => Client.Dispose();
    }
}
