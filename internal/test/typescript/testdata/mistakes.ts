// This is only compiled. Each mistake follows the same line done right.

import { connect, ReckonError } from "reckon-client";
import type { Client, Entities, Step } from "reckon-client";
import { Voice } from "reckon-client/voice";
import type { Game as Empty } from "./empty.js";
import type { Game, Item, Letter, Thing } from "./kinds.js";
import type { Game as Small } from "./small.js";

declare const letter: Letter;
declare const thing: Thing;
const item: Item = { Kind: "axe", Stats: [1, 2] };
const pad = { Move: { X: 0, Y: 0 }, Fire: false, Friend: "" };

const client: Client<Game> = await connect<Game>("/play", { schema: "kinds", room: "moon" });
// @ts-expect-error another game
await connect<Game>("/play", { schema: "arena" });
// @ts-expect-error no such option
await connect<Game>("/play", { rooms: "moon" });

// Entities
const things: Entities<Thing, Game> = client.type("thing");
// @ts-expect-error no such type
client.type("thnig");
// @ts-expect-error an event is no type
client.type("letter");
for (const [id, value] of things) id + value.HP + value.Pos.Z;
// @ts-expect-error no such field
things.mine?.Hp;
// @ts-expect-error the client may own none
things.mine.HP;
// @ts-expect-error a string is no number
things.onChange((_, old, value) => old.class * value.HP);
things.onExit((_, last, why) => why === "destroyed" && last.Held?.Kind);
// @ts-expect-error no such reason
things.onExit((_, last, why) => why === "gone");
// @ts-expect-error a pointer may be nil
things.onEnter((_, value) => value.Held.Kind);
// @ts-expect-error it may be a BigInt
thing.Count + 1;
(await connect<Small>("/play")).type("thing").onEnter((_, value) => value.Count + 1);

// Inputs
client.input("steer", () => pad);
// @ts-expect-error no such input
client.input("stear", () => pad);
// @ts-expect-error a field is missing
client.input("steer", () => ({ Move: pad.Move, Friend: "" }));
// @ts-expect-error no such field
client.input("steer", () => ({ ...pad, Jump: true }));
// @ts-expect-error a number is no boolean
client.input("steer", () => ({ ...pad, Fire: 1 }));
client.input("throttle", () => 0.5);
// @ts-expect-error it is a bare number
client.input("throttle", () => ({ value: 0.5 }));
client.input("pedals", () => [true, false]);
// @ts-expect-error there are two
client.input("pedals", () => [true]);

// Steps
things.predict("steer", (value, input, dt) => (value.Pos.X += input.Move.X * dt));
// @ts-expect-error no such input
things.predict("stear", () => {});
// @ts-expect-error no such field
things.predict("steer", (_, input) => input.Jump);
things.predictTicks("throttle", (value, throttle, step: Step<Game>) => {
  for (const [, other] of step.touch("thing", 1)) other.HP -= throttle;
  step.spawn("thing", { Pos: { X: value.Pos.X } });
});
things.predictTicks("throttle", (_, __, step) => {
  // @ts-expect-error no such type
  step.touch("ball", 1);
  // @ts-expect-error no such field
  step.spawn("thing", { Pos: { W: 1 } });
});

// Events
client.on("letter", (value, from) => value.Small + value.About + from.tick);
// @ts-expect-error no such event
client.on("leter", () => {});
// @ts-expect-error a call is no event
client.on("find", () => {});
// @ts-expect-error it may be absent
client.on("letter", (value) => value.Note.length);
// @ts-expect-error a slice may be nil
client.on("letter", (value) => value.Items.length);
client.send("letter", { ...letter, From: client.id }, { about: 1 });
// @ts-expect-error a string is no number
client.send("letter", { ...letter, Small: "2" });
// @ts-expect-error no such field
client.send("letter", { ...letter, Smal: 2 });
// @ts-expect-error fields are missing
client.send("letter", { Yes: true });
// @ts-expect-error it needs a value
client.send("letter");
client.send("wave");
client.send("wave", {}, { unreliable: true });
// @ts-expect-error it has no fields
client.send("wave", { Hand: "left" });

// Calls
(await client.call("find", "axe", { timeout: 1 }))?.Stats[1];
// @ts-expect-error the reply may be nil
(await client.call("find", "axe")).Stats;
// @ts-expect-error the request is a string
client.call("find", 1);
// @ts-expect-error it needs a request
client.call("find");
// @ts-expect-error no such call
client.call("letter", letter);
(await client.call("start")) + (await client.requestSpawn("thing", thing, "start"));
// @ts-expect-error the stand-in is of another type
client.requestSpawn("thing", item, "start");
client.handle("confirm", (request) => request.Kind === item.Kind);
// @ts-expect-error the reply is a boolean
client.handle("confirm", async () => "yes");

// The rest of the API
client.onClose((error) => error instanceof ReckonError && error.code === "kicked");
// @ts-expect-error no such code
client.onClose((error) => error.code === "kickd");
new Voice(client);
// @ts-expect-error this game defines nothing
(await connect<Empty>("/play")).type("thing");

// Without a Game, any name and value will do.
const untyped = await connect("/play", { schema: "any" });
untyped.type("a").predictTicks("b", (value, input, step) => step.spawn("c", { X: value.X + input.X }));
untyped.input("b", () => ({ X: 1 }));
untyped.send("d");
untyped.send("d", 1);
untyped.handle("e", () => {});
(await untyped.call("e")).anything;
