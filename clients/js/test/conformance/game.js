// The client's half of the game that clients/conformance/README.md describes.

const watched = ["slow", "pointer", "kart", "runner", "chest"];
const wide = ["Int64", "Uint64", "Hash"];

function drive(kart, { Force }, dt) {
  kart.Speed += (Force * 4 - kart.Speed) * dt;
  kart.Turn += kart.Speed * dt;
  kart.Pos.X += kart.Speed * dt;
}

function coast(coaster, dt) {
  coaster.Vel.X -= coaster.Pos.X * dt;
  coaster.Pos.X += coaster.Vel.X * dt;
}

function run(runner, { Force }, step) {
  if (!step.missing) runner.Speed = Force * 1.7;
  runner.Pos.X += runner.Speed * step.dt;
  runner.Turn += runner.Speed * step.dt;
  for (const [, crate] of step.touch("crate", 1.5)) crate.Pos.X = Math.min(crate.Pos.X, runner.Pos.X - 1);
  for (const [, ball] of step.touch("ball", 1.5)) ball.Speed = 3 * runner.Speed;
  if (runner.Reload > 0) {
    runner.Reload--;
  } else if (Force % 2 !== 0) {
    runner.Reload = 7;
    step.spawn("arrow", { Speed: 9, Turn: runner.Turn, Pos: runner.Pos });
    step.spawn("stone", { Turn: step.tick % 3, Pos: runner.Pos });
    step.spawn("coaster", { Vel: { X: 4 }, Pos: runner.Pos });
  }
}

function roll(body, _, { dt }) {
  body.Speed -= (body.Speed + body.Pos.X) * dt;
  body.Pos.X += body.Speed * dt;
  body.Turn += body.Speed * dt;
}

/** Returns a value as a result has it. */
function notate(value) {
  if (value === null || typeof value !== "object") return value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString("hex");
  if (value instanceof Set) return Object.fromEntries([...value].map((key) => [key, true]));
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [String(notate(key)), notate(item)]));
  return Object.keys(value).map((key) => (wide.includes(key) ? String(value[key]) : notate(value[key])));
}

export class Game {
  #client;
  #note;
  #types;

  /** note is given each callback. */
  constructor(client, { tickSteps }, note) {
    [this.#client, this.#note] = [client, note];
    let samples = 0;
    client.input("pedal", () => ({ Force: (Math.floor(++samples / 20) % 7) - 3 }));
    client.type("kart").predict("pedal", drive);
    client.type("coaster").simulate(coast);
    for (const [type, step] of Object.entries(tickSteps ? { runner: run, ball: roll, arrow: roll } : {})) client.type(type).predictTicks("pedal", step);

    this.#types = client.schema.types.map((name) => client.type(name));
    for (const type of this.#types) {
      const { name } = type;
      type.onEnter((id, value) => note({ kind: "enter", id, name, value: notate(value) }));
      type.onExit((id, value, why) => note({ kind: "exit", id, name, value: notate(value), why }));
      if (watched.includes(name)) type.onChange((id, old, value) => note({ kind: "change", id, name, old: notate(old), value: notate(value) }));
    }
    for (const name of ["news", "spark", "story"]) {
      client.on(name, (value, { entity, tick }) => note({ kind: "event", name, id: entity, tick, value: notate(name === "news" ? [value.N, value.Text] : value) }));
    }
    client.handle("double", (value, { entity, tick }) => {
      note({ kind: "call", name: "double", id: entity, tick, value });
      if (value % 2 !== 0) throw new Error("odd");
      return 2 * value;
    });
    client.onRoom((name) => note({ kind: "room", name }));
    client.onSynced(() => note({ kind: "synced" }));
    client.onEventsLost(() => note({ kind: "lost" }));
    client.onClose(({ code, message }) => {
      if (code === "protocol") console.error(message);
      note({ kind: "closed", why: code });
    });
  }

  /** Returns what the client shows. */
  get shown() {
    const client = this.#client;
    const entities = [];
    for (const type of this.#types) {
      for (const [id, value] of type) {
        const world = client.worldPosition(id);
        entities.push({
          id, type: type.name, owned: client.owns(id) || undefined, marker: client.isMarker(id) || undefined,
          value: notate(value), world: world && [world.X, world.Y, world.Z],
        });
      }
    }
    const { connected, synced, tick, predictedTick, unconfirmed, stats: { corrections } } = client;
    return { connected, synced, tick, predictedTick, unconfirmed, corrections, entities };
  }

  /** Moves what the client writes. */
  move(seconds) {
    for (const { name, mine } of this.#client.connected ? this.#types : []) {
      if (mine && name === "marker") mine.Pos.X += 2 * seconds;
      if (mine && name.startsWith("pointer")) {
        mine.Pos.X += 3 * seconds;
        mine.Turn += seconds;
      }
    }
  }

  take({ do: what, n = 0, text = "", about }) {
    const client = this.#client;
    const noteReply = (reply) =>
      reply.then((value) => this.#note({ kind: "reply", name: what, value }), ({ code }) => this.#note({ kind: "reply", name: what, why: code }));
    const actions = {
      say: () => client.send("say", { N: n, Text: text }, { about }),
      wave: () => client.send("wave", n, { unreliable: true }),
      double: () => noteReply(client.call("double", n)),
      plant: () => noteReply(client.requestSpawn("flag", { Height: 1, Pos: { X: n, Y: 0 } }, "plant", n)),
      finishLoading: () => client.finishLoading(),
    };
    actions[what]();
  }
}
