// The snippets of docs/csharp.md, in a file that compiles.
using System.Text;
using Reckon;

namespace Manual;

public sealed class Ship : IFields
{
    public Vec2 Pos;
    public int HP;
    public List<string> Cargo = new List<string>();

    public void Bind(Fields fields)
    {
        fields.Add("Pos", ref Pos);
        fields.Add("HP", ref HP);
        fields.Add("Cargo", ref Cargo, Codec.List(Codec.String));
    }
}

public sealed class Ball : IFields
{
    public Vec2 Pos, Vel;

    public void Bind(Fields fields)
    {
        fields.Add("Pos", ref Pos);
        fields.Add("Vel", ref Vel);
    }
}

public struct Stick : IFields
{
    public Vec2 Move;
    public bool Kick, Fire;

    public void Bind(Fields fields)
    {
        fields.Add("Move", ref Move);
        fields.Add("Kick", ref Kick);
        fields.Add("Fire", ref Fire);
    }
}

public abstract class Snippets
{
    public Client Join(string token)
    {
        var client = new Client("wss://example.com/play", new ClientOptions
        {
            Room = "lobby",
            Transport = { Credential = Encoding.UTF8.GetBytes(token) },
        });
        client.Synced += HideLoadingScreen;
        client.Closed += error => ShowMessage(error.Message);
        return client;
    }

    public async Task Play(Client client, EntitySet<Ship> strikers, EntitySet<Ball> balls, EntitySet<Ball> arrows)
    {
        EntitySet<Ship> ships = client.Entities<Ship>("ship");
        InputType<Stick> steer = client.Input<Stick>("steer");
        EventType<string> chat = client.Event("chat", Codec.String);
        CallType<string, int> buy = client.Call("buy", Codec.String, Codec.Int);

        ships.Entered += (id, ship) => AddSprite(id);
        ships.Changed += (id, old, ship) => ShowDamage(id, old.HP - ship.HP);
        ships.Exited += (id, ship, why) => RemoveSprite(id);

        foreach (var (id, ship) in ships)
        {
            MoveSprite(id, ship.Pos);
        }

        steer.Sample(() => new Stick { Move = ReadStick() });
        ships.Predict(steer, (ship, stick, dt) => ship.Pos += stick.Move * (10 * dt));

        strikers.PredictTicks(steer, (striker, stick, step) =>
        {
            striker.Pos += stick.Move * (5 * step.DeltaTime);
            foreach (var (id, ball) in step.Touch(balls, 1))
            {
                ball.Vel.X = stick.Kick ? 12 : ball.Vel.X;
            }
            if (stick.Fire)
            {
                step.Spawn(arrows, new Ball { Pos = striker.Pos, Vel = new Vec2(20, 0) });
            }
        });

        chat.Received += (line, from) => ShowMessage(line);
        chat.Send("hello");
        int price = await buy.SendAsync("shield");
    }

    protected abstract void HideLoadingScreen();

    protected abstract void ShowMessage(string text);

    protected abstract void AddSprite(long id);

    protected abstract void MoveSprite(long id, Vec2 to);

    protected abstract void RemoveSprite(long id);

    protected abstract void ShowDamage(long id, int damage);

    protected abstract Vec2 ReadStick();
}
