import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

const copy = new URL("../src/msgpack/", import.meta.url);
const published = new URL("../node_modules/@msgpack/msgpack/dist.esm/", import.meta.url);

test("src/msgpack is the published build", { skip: !existsSync(published) && "run npm ci first" }, () => {
  const names = readdirSync(copy, { recursive: true }).filter((name) => name.endsWith(".mjs"));
  assert.ok(names.includes("index.mjs"));
  for (const name of names) assert.deepEqual(readFileSync(new URL(name, copy)), readFileSync(new URL(name, published)), name);
});
