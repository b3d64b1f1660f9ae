// Shows the arena's ships as cubes, and flies one with the arrow keys. Put it on an empty game object, with the
// file that "reckon gen csharp" writes for the arena. It has been compiled against stand-ins, and never run in Unity.
#nullable disable
using System.Collections.Generic;
using Arena;
using Reckon;
using UnityEngine;

public class ArenaView : MonoBehaviour
{
    public string address = "ws://127.0.0.1:8080/play";

    private readonly Dictionary<long, GameObject> cubes = new Dictionary<long, GameObject>();
    private Client client;
    private ArenaSchema arena;

    private void OnEnable()
    {
        client = new Client(address);
        client.Warning += Debug.LogWarning;
        client.Closed += Debug.LogException;
        arena = new ArenaSchema(client);
        arena.Ship.Entered += (id, ship) => cubes[id] = GameObject.CreatePrimitive(PrimitiveType.Cube);
        arena.Ship.Exited += (id, ship, why) =>
        {
            Destroy(cubes[id]);
            cubes.Remove(id);
        };
        arena.Steer.Sample(() => new SteerInput { Thrust = new Vec2(Input.GetAxis("Horizontal"), Input.GetAxis("Vertical")) });
    }

    private void Update()
    {
        client.Update();
        foreach (var (id, ship) in arena.Ship)
        {
            cubes[id].transform.position = new Vector3((float)ship.Pos.X, (float)ship.Pos.Y, 0);
        }
        if (arena.Ship.Mine != null)
        {
            Camera.main.transform.position = cubes[arena.Ship.MyId].transform.position + new Vector3(0, 0, -40);
        }
    }

    private void OnDisable()
    {
        client.Dispose();
        foreach (GameObject cube in cubes.Values)
        {
            Destroy(cube);
        }
        cubes.Clear();
    }
}
