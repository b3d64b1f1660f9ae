using System.Collections.Generic;
using Zoo;

namespace Reckon.Tests.Playing
{
    /// <summary>The client of the game in zoo_test.go, with the classes that "reckon gen csharp" wrote for it.</summary>
    internal sealed class ZooGame
    {
        private readonly Dictionary<string, List<double>> weights = new Dictionary<string, List<double>> { ["a"] = new List<double> { 0.7 } };
        private readonly bool[] pads = { false, true };
        private int reads;

        public ZooGame(Client client)
        {
            (Client, Schema) = (client, new ZooSchema(client));
            client.Warning += warning => throw new AssertionException(warning);
            Schema.Steer.Sample(() =>
            {
                reads++;
                return new SteerInput { X = 1 - (reads / 25 % 2 * 2), Weights = weights };
            });
            Schema.Zoom.Sample(() => 200);
            Schema.Pads.Sample(() => pads);
            Schema.Keeper.Predict(Schema.Steer, (keeper, stick, dt) => Walk(ref keeper.Pos, out keeper.Speed, stick, dt));
            Schema.Pusher.PredictTicks(Schema.Steer, Push);
            Schema.Ball.PredictTicks(Schema.Steer, (ball, _, step) => Swing(ref ball.Pos, ref ball.Speed, step.DeltaTime));
            Schema.Spring.Simulate((spring, dt) => Swing(ref spring.Pos, ref spring.Speed, dt));
            Schema.Spark.Received += (_, from) => Sparks += Schema.Bird.Get(from.Entity) != null ? 1 : 0;
        }

        public Client Client { get; }

        public ZooSchema Schema { get; }

        /// <summary>How many sparks have come while the bird that they are about was shown.</summary>
        public int Sparks { get; private set; }

        public int Touches { get; private set; }

        public void MoveCursor(long microseconds)
        {
            if (Schema.Cursor.Mine is Cursor cursor)
            {
                cursor.Pos.X = microseconds / 1e6;
            }
        }

        private static void Walk(ref Vec2 position, out double speed, SteerInput stick, double dt)
        {
            speed = stick.X * 4;
            position.X += speed * dt;
        }

        private static void Swing(ref Vec2 position, ref double speed, double dt)
        {
            speed -= position.X * dt;
            position.X += speed * dt;
        }

        private void Push(Pusher pusher, SteerInput stick, TickStep step)
        {
            Walk(ref pusher.Pos, out pusher.Speed, stick, step.DeltaTime);
            foreach ((_, Ball ball) in step.Touch(Schema.Ball, 1.5))
            {
                ball.Speed = pusher.Speed / 2;
                Touches++;
            }
        }
    }
}
