// Checks the client against docs/vectors, which the Go implementation produces.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Reader, Writer } from "../src/bits.js";
import { fromRaw, toHex } from "../src/bytes.js";
import { delayAt } from "../src/delay.js";
import { Hooks } from "../src/entities.js";
import { readHeader } from "../src/header.js";
import { encodeFrames, Inputs, sample } from "../src/inputs.js";
import { lastSample, noBase, readDelta, resolve } from "../src/keyframe.js";
import { Layout } from "../src/layout.js";
import { decodeMessage, encodeMessage, inStream } from "../src/message.js";
import { Mirror } from "../src/mirror.js";
import { unpack } from "../src/msgpack.js";
import { heldUntil } from "../src/path.js";
import { readPose } from "../src/pose.js";
import { readVector, writeVector } from "../src/vector.js";
import { readWelcome } from "../src/welcome.js";
import { fromHex, vectors } from "./support.js";

/** Restates a shown value of a described type in the notation of the vectors. */
function notate(value, type) {
  const at = (name) => name.split(".").reduce((inner, key) => inner[key], value);
  const keyText = (key) => (typeof key === "string" ? key : JSON.stringify(notate(key, type.key)));
  if (value instanceof Uint8Array) return toHex(value);
  if (value instanceof Set) return Object.fromEntries([...value].map((key) => [keyText(key), {}]));
  if (value instanceof Map) return Object.fromEntries([...value].map(([k, v]) => [keyText(k), notate(v, type.elem)]));
  if (type.members) return Object.fromEntries(type.members.map((member) => [member.name, notate(at(member.name), member.type)]));
  if (type.elem && value !== null) return type.maxlen ? value.map((item) => notate(item, type.elem)) : notate(value, type.elem);
  return JSON.parse(JSON.stringify(value, (_, inner) => (typeof inner === "bigint" ? String(inner) : inner)));
}

test("messages decode and encode as in Go", () => {
  for (const { data, body, counted, ...parts } of vectors("messages").messages) {
    const message = { ...parts, body: fromHex(body) };
    assert.deepEqual(decodeMessage(fromHex(data)), message);
    assert.equal(toHex(encodeMessage(message)), data);
    assert.equal(inStream(message), counted);
  }
});

test("coordinates decode and encode as in Go", () => {
  for (const { vector, data, bits } of vectors("coordinates").vectors) {
    const [r, w] = [new Reader(fromHex(data)), new Writer()];
    writeVector(w, vector);
    assert.deepEqual([readVector(r), r.at, toHex(w.bytes()), w.length], [vector, bits, data, bits]);
  }
});

test("headers decode as in Go", () => {
  const { before, headers } = vectors("headers");
  for (const { data, bits, ...header } of headers) {
    const r = new Reader(fromHex(data));
    assert.deepEqual([readHeader(r, before), r.at], [header, bits]);
  }
});

test("poses decode as in Go", () => {
  for (const { data, bits, owned, ...pose } of vectors("poses").poses) {
    const r = new Reader(fromHex(data));
    assert.deepEqual([r.flag(), r.flag(), r.flag(), readPose(r), r.at], [true, owned, true, { lastSpawn: 0, parent: 0, ...pose }, bits]);
  }
});

test("frames decode, and orientations turn, as in Go", () => {
  const { tick, acked, keyframes, turns } = vectors("frames");
  for (const { data, ...expected } of keyframes) {
    const r = new Reader(fromHex(data));
    const { pos, parent, jumpTick, teleportTick } = resolve(readDelta(r, { tick, acked }), noBase);
    assert.deepEqual({ bits: r.at, pos, parent, jump: jumpTick, teleport: teleportTick }, expected);
  }
  for (const { layout, orientation, offset, turned } of turns) {
    const got = new Layout(unpack(fromHex(layout))).turn(orientation, offset);
    assert.ok(got.every((x, i) => Math.abs(x - turned[i]) < 1e-9), `${got} is not ${turned}`);
  }
});

test("every kind of field decodes and encodes as in Go", () => {
  const { layout: packed, updates } = vectors("fields");
  const description = unpack(fromHex(packed));
  assert.equal(new Set(description.fields.map((field) => field.type.kind)).size, 17);
  const layout = new Layout(description);
  const [state, strings, expected] = [layout.zero(), new Map(), {}];
  for (const [i, { about, data, bits, changed, whole }] of updates.entries()) {
    const [r, differing] = [new Reader(fromHex(data)), new Set()];
    layout.apply(state, layout.read(r, strings), differing);
    assert.equal(r.at, bits, about);
    assert.deepEqual(notate(layout.show(state), { members: description.fields }), Object.assign(expected, changed), about);
    if (i > 0) assert.equal(differing.size, Object.keys(changed).length, about);

    // By way of the game's object, so that this also shows that capturing undoes showing.
    const w = new Writer();
    layout.write(w, layout.capture(layout.show(state)));
    assert.equal(toHex(w.bytes()), whole, about);
  }
});

test("inputs round and encode as in Go", () => {
  const { layouts: packed, frames } = vectors("inputs");
  const layouts = packed.map((hex) => new Layout(unpack(fromHex(hex))));
  const made = [];
  for (const { values, drawn, lead, spare, snapped, received, body, message } of frames) {
    const frame = sample(layouts, new Map(Object.entries(values).map(([name, value]) => [name, () => value])));
    made.push({ ...frame, drawn, lead, spare, snapped, received });
    assert.equal(toHex(fromRaw(frame.body)), body);
    assert.equal(toHex(encodeFrames(made.slice(-10))), message);
  }
});

test("motion under loss and reordering is rebuilt as in Go", () => replay(vectors("motion")));

test("parts, holds, partial ticks and changes of level are followed as in Go", () => replay(vectors("levels")));

function replay({ welcome: packed, steps }) {
  const welcome = readWelcome(fromHex(packed));
  const hooks = new Hooks();
  const mirror = new Mirror(welcome, new Inputs(), () => hooks, 0, 0);
  let notifications;
  const changes = (old, value) => Object.fromEntries(Object.entries(value).filter(([name, x]) => name !== "Pos" && x !== (old[name] ?? 0)));
  const owned = (id) => mirror.shown.get(id).mine;
  hooks.enter.add((id, value) => notifications.push({ enter: id, type: mirror.shown.get(id).type.layout.name, owned: owned(id), fields: changes({}, value) }));
  hooks.change.add((id, old, value) => notifications.push({ change: id, owned: owned(id), fields: changes(old, value) }));
  hooks.exit.add((id, _, why) => notifications.push({ exit: id, destroyed: why === "destroyed" }));

  const listed = new Map();
  for (const { packets = [], draw, about = "", ...expected } of steps) {
    notifications = [];
    for (const { seq, data } of packets) mirror.packets.apply(seq, fromHex(data), 0);
    mirror.clock.drawn = draw;
    mirror.advance();
    mirror.retire();
    const { checked, certain } = mirror.packets.arrivals;
    const [places, timing, keyframes] = [[], [], []];
    for (const [id, ghost] of mirror.shown) {
      places.push([id, ghost.path.at(draw, mirror.packets.arrivals).place]);
      const { latest, delay } = ghost.path;
      const { tick, pos, fraction, vel, jumpTick, style } = latest;
      timing.push([id, delayAt(delay, draw, style.pace), lastSample(latest, heldUntil(latest, checked))]);
      const keyframe = [id, tick, pos, fraction, vel, jumpTick, style.grid, style.pace];
      if (listed.get(ghost) !== String(keyframe)) keyframes.push(keyframe);
      listed.set(ghost, String(keyframe));
    }
    assert.deepEqual(
      { checked, certain, notifications, places, timing, keyframes },
      { notifications: [], places: [], timing: [], keyframes: [], ...expected },
      `at tick ${draw}. ${about}`,
    );
  }
}
