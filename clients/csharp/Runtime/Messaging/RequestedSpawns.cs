using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Reckon.Drawing;
using Reckon.Transport;

namespace Reckon.Messaging
{
    /// <summary>Shows a stand-in for each spawn that the game has requested through a call, until that has its outcome.</summary>
    internal sealed class RequestedSpawns
    {
        private static readonly TimeSpan Patience = Durations.Seconds(2);

        private readonly Game game;
        private readonly List<Request> requests = new List<Request>();

        public RequestedSpawns(Game game) => this.game = game;

        public void Add(EntityType type, object value, Task<long> reply)
        {
            var standIn = new Entity(game.World!, game.NextStandInId(), type, value);
            requests.Add(new Request(standIn, reply));
            game.World!.Enter(standIn);
            type.Binding!.OnEnter(standIn.Id, value);
        }

        /// <summary>Has the stand-ins exit whose time has come. If the epoch is ending, that is all of them.</summary>
        public void Update(TimeSpan now, bool epochEnds)
        {
            // An exit's callback may request another spawn.
            for (int i = 0, count = requests.Count; i < count; i++)
            {
                Request request = requests[i];
                Entity? spawned = null;
                if (request.Reply.Status == TaskStatus.RanToCompletion)
                {
                    request.RepliedAt ??= now;
                    spawned = request.Reply.Result > 0 ? game.World!.Find(request.Reply.Result) : null;
                }
                if (request.Reply.IsFaulted || spawned != null || epochEnds || now - request.RepliedAt >= Patience)
                {
                    requests.RemoveAt(i);
                    (i, count) = (i - 1, count - 1);
                    spawned?.TakePlaceOf(request.StandIn);
                    request.World.Exit(request.StandIn, request.Reply.IsFaulted ? ExitReason.Destroyed : spawned != null ? ExitReason.Matched : ExitReason.OutOfScope);
                }
            }
        }

        private sealed class Request
        {
            public Request(Entity standIn, Task<long> reply) => (StandIn, Reply) = (standIn, reply);

            public Entity StandIn { get; }

            /// <summary>The epoch in which it was made, which a callback can do just as that ends.</summary>
            public World World => StandIn.World;

            public Task<long> Reply { get; }

            public TimeSpan? RepliedAt { get; set; }
        }
    }
}
