using System;
using System.Threading.Tasks;

namespace Reckon.Tests.Conformance
{
    /// <summary>The declarations and the rules of the conformance cases' game. None of its steps allocates.</summary>
    internal sealed class ParadeGame
    {
        private readonly Client client;
        private readonly EntitySet<Body> crates, balls, arrows, stones;
        private readonly EntitySet<Coaster> coasters;
        private readonly EntitySet<Marker> markers;
        private readonly EntitySet<Pointer>[] pointers;
        private readonly Body spawnedBody = new Body();
        private readonly Coaster spawnedCoaster = new Coaster();
        private int reads;

        public ParadeGame(Client client, bool tickSteps)
        {
            this.client = client;
            client.Entities<Mover>("quick");
            client.Entities<Mover>("slow");
            client.Entities<Mover>("ahead");
            client.Entities<Gauge>("gauge");
            client.Entities<Chest>("chest");
            client.Entities<Flag>("flag");
            pointers = new[] { client.Entities<Pointer>("pointer"), client.Entities<Pointer>("pointer ahead") };
            markers = client.Entities<Marker>("marker");
            coasters = client.Entities<Coaster>("coaster");
            (crates, balls) = (client.Entities<Body>("crate"), client.Entities<Body>("ball"));
            (arrows, stones) = (client.Entities<Body>("arrow"), client.Entities<Body>("stone"));
            EntitySet<Body> runners = client.Entities<Body>("runner");
            (News, Say) = (client.Event<News>("news"), client.Event<News>("say"));
            (Spark, Wave, Story) = (client.Event("spark", Codec.Int), client.Event("wave", Codec.Int), client.Event("story", Codec.String));
            (Double, Plant) = (client.Call("double", Codec.Int, Codec.Int), client.Call("plant", Codec.Int, Codec.Long));

            InputType<Pedal> pedal = client.Input<Pedal>("pedal");
            pedal.Sample(() =>
            {
                reads++;
                return new Pedal { Force = (reads / 20 % 7) - 3 };
            });
            client.Entities<Kart>("kart").Predict(pedal, Drive);
            coasters.Simulate(Coast);
            if (tickSteps)
            {
                runners.PredictTicks(pedal, Run);
                balls.PredictTicks(pedal, Roll);
                arrows.PredictTicks(pedal, Roll);
            }
        }

        public EventType<News> News { get; }

        public EventType<News> Say { get; }

        public EventType<int> Spark { get; }

        public EventType<int> Wave { get; }

        public EventType<string> Story { get; }

        public CallType<int, int> Double { get; }

        public CallType<int, long> Plant { get; }

        public Task<long> PlantFlag(int x) => client.Entities<Flag>("flag").RequestSpawnAsync(new Flag { Height = 1, Pos = new Vec2(x, 0) }, Plant, x);

        public void MoveWhatIsOwned(double seconds)
        {
            foreach ((long id, Marker marker) in markers)
            {
                marker.Pos.X += client.Owns(id) ? 2 * seconds : 0;
            }
            foreach (EntitySet<Pointer> set in pointers)
            {
                foreach ((long id, Pointer pointer) in set)
                {
                    pointer.Pos.X += client.Owns(id) ? 3 * seconds : 0;
                    pointer.Turn += client.Owns(id) ? seconds : 0;
                }
            }
        }

        private static void Drive(Kart kart, Pedal pedal, double dt)
        {
            kart.Speed += ((pedal.Force * 4) - kart.Speed) * dt;
            kart.Turn += kart.Speed * dt;
            kart.Pos.X += kart.Speed * dt;
        }

        private static void Coast(Coaster coaster, double dt)
        {
            coaster.Vel.X -= coaster.Pos.X * dt;
            coaster.Pos.X += coaster.Vel.X * dt;
        }

        private static void Roll(Body body, Pedal pedal, TickStep step)
        {
            body.Speed -= (body.Speed + body.Pos.X) * step.DeltaTime;
            body.Pos.X += body.Speed * step.DeltaTime;
            body.Turn += body.Speed * step.DeltaTime;
        }

        private void Run(Body runner, Pedal pedal, TickStep step)
        {
            runner.Speed = step.IsMissing ? runner.Speed : pedal.Force * 1.7;
            runner.Pos.X += runner.Speed * step.DeltaTime;
            runner.Turn += runner.Speed * step.DeltaTime;
            foreach ((_, Body crate) in step.Touch(crates, 1.5))
            {
                crate.Pos.X = Math.Min(crate.Pos.X, runner.Pos.X - 1);
            }
            foreach ((_, Body ball) in step.Touch(balls, 1.5))
            {
                ball.Speed = 3 * runner.Speed;
            }
            if (runner.Reload > 0)
            {
                runner.Reload--;
            }
            else if (pedal.Force % 2 != 0)
            {
                runner.Reload = 7;
                (spawnedBody.Speed, spawnedBody.Turn, spawnedBody.Pos) = (9, runner.Turn, runner.Pos);
                step.Spawn(arrows, spawnedBody);
                (spawnedBody.Speed, spawnedBody.Turn) = (0, step.Tick % 3);
                step.Spawn(stones, spawnedBody);
                (spawnedCoaster.Vel.X, spawnedCoaster.Pos) = (4, runner.Pos);
                step.Spawn(coasters, spawnedCoaster);
            }
        }
    }
}
