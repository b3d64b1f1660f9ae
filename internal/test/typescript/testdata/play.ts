// Each literal here is checked against the generated types by tsc, and against what the server sent by Node.

import { deepStrictEqual } from "node:assert";
import { connect } from "reckon-client";
import type { Game, Letter, Thing } from "./kinds.js";

const bytes = (...values: number[]) => new Uint8Array(values);
const nobody = new Uint8Array(16);
const player = nobody.map((_, i) => (i === 15 ? 7 : 0));
const playerText = "00000000-0000-0000-0000-000000000007";
const off = new Array<boolean>(16).fill(false);

const fullThing: Thing = {
  Pos: { X: 1, Y: 2, Z: 3 }, On: true, HP: 9, Count: -4, Hash: 2n ** 64n - 1n, Small: 0.5, Exact: 0.1, Stepped: 1.25, Aim: Math.PI,
  Turn: [0, 0, 0, 1], Target: 0, class: "ann", Blob: bytes(1), Code: bytes(2, 0), Player: player, Loose: ["x"],
  Held: { Kind: "axe", Stats: [1, 2] }, Gun: { Kind: "bow", Stats: [0, 0] }, Long: [...off, true], Bag: [null, { Kind: "key", Stats: [0, 0] }],
  Prices: new Map([["axe", [3]]]), Seen: new Set([[1, 2]]), '*/ "odd" </script>': true,
};
const zeroThing: Thing = {
  Pos: { X: 0, Y: 0, Z: 0 }, On: false, HP: 0, Count: 0, Hash: 0, Small: 0, Exact: 0, Stepped: 0, Aim: 0,
  Turn: [0, 0, 0, 0], Target: 0, class: "", Blob: bytes(), Code: bytes(0, 0), Player: bytes(), Loose: null,
  Held: null, Gun: { Kind: "", Stats: [0, 0] }, Long: [...off, false], Bag: [],
  Prices: new Map(), Seen: new Set(), '*/ "odd" </script>': false,
};
const zeroLetter: Letter = {
  Yes: false, Small: 0, Big: 0, Ratio: 0, "the\u2028text": "", About: 0, When: new Date("0001-01-01T00:00:00Z"), Bytes: null,
  Fixed: bytes(0, 0), From: nobody, Address: bytes(), Loose: null, Next: null, Items: null,
  Pair: ["", ""], Forest: null, ByName: null, ByID: null, ByFlag: null, ByPlace: null, Set: null, Inline: { X: 0 },
};
const fullLetter: Letter = {
  Bonus: 1, Yes: true, Small: 2, Big: -(2n ** 63n), Ratio: 0.5, "the\u2028text": "hi", Note: "ps", About: 3, When: new Date(4000), Bytes: bytes(5),
  Fixed: bytes(6, 0), From: player, Address: bytes(127, 0, 0, 1), Loose: "any", Next: zeroLetter, Items: [null, { Kind: "key", Stats: [0, 0] }],
  Pair: ["a", "b"], Forest: [[], null], ByName: { a: 1 }, ByID: { 7: "b" }, ByFlag: { true: "c" }, ByPlace: new Map([[[1, 2], "d"]]),
  Set: { e: {} }, Inline: { X: 0 },
};

const client = await connect<Game>(process.argv[2], { schema: "kinds" });
const things = client.type("thing");
const letters: Letter[] = [];
client.on("letter", (letter) => letters.push(letter));
const asked: string[] = [];
client.handle("confirm", async (item) => asked.push(item.Kind) > 0);
client.input("steer", () => ({ Move: { X: 0.5, Y: -1 }, Fire: true, Friend: playerText }));
await until(() => letters.length >= 2 && client.synced);
deepStrictEqual([...things].sort(([a], [b]) => a - b).map(([, thing]) => thing), [fullThing, zeroThing]);
deepStrictEqual(letters.slice(0, 2), [fullLetter, zeroLetter]);

client.send("letter", letters[0]);
client.send("letter", { ...zeroLetter, From: playerText });
client.send("wave");
deepStrictEqual(await client.call("start"), 5);
await until(() => asked.length > 0);
deepStrictEqual(asked, ["axe"]);
deepStrictEqual(await client.call("find", "nothing"), null);

// Awkward names reach the same types at both ends.
for (const name of ["class", "Map", "game", "fire-ball", "fire_ball", "3d", "船", "constructor", "__proto__", "\"; throw 1; /* */ `${x}` \\\n\u2028"] as const) {
  client.type(name).onEnter((_, value) => value.N satisfies number);
  client.send(name, { N: 1 });
}
await client.call("find", "the end"); // by now the server has all that was sent
client.close();

async function until(done: () => boolean) {
  while (!client.error && !done()) {
    client.update();
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}
