// Shows the arena's ships as circles, and flies one with the arrow keys. Attach it to a Node2D in Godot 4, with the
// file that "reckon gen csharp" writes for the arena. It has been compiled against stand-ins, and never run in Godot.
#nullable disable
using Arena;
using Godot;
using Reckon;

public partial class ArenaNode : Node2D
{
    private Client client;
    private ArenaSchema arena;

    public override void _Ready()
    {
        client = new Client("ws://127.0.0.1:8080/play");
        client.Warning += warning => GD.PushWarning(warning);
        client.Closed += error => GD.PushError(error.Message);
        arena = new ArenaSchema(client);
        arena.Steer.Sample(() => new SteerInput { Thrust = new Vec2(Input.GetAxis("ui_left", "ui_right"), Input.GetAxis("ui_up", "ui_down")) });
    }

    public override void _Process(double delta)
    {
        client.Update();
        QueueRedraw();
    }

    public override void _Draw()
    {
        Ship mine = arena.Ship.Mine;
        foreach (var (_, ship) in arena.Ship)
        {
            Vec2 at = ((ship.Pos - (mine?.Pos ?? default)) * 5) + new Vec2(300, 300);
            DrawCircle(new Vector2((float)at.X, (float)at.Y), 5, ship == mine ? Colors.Green : Colors.Gray);
        }
    }

    public override void _ExitTree() => client.Dispose();
}
