// Values that the game sends, and that do not fit their field.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cutUTF8, fromUTF8, toUTF8 } from "../src/bytes.js";
import { sample } from "../src/inputs.js";
import { Layout } from "../src/layout.js";
import { Signatures } from "../src/signatures.js";
import { encodeWrite } from "../src/writes.js";
import { dial } from "./support.js";

const text = { kind: 11, maxlen: 3 };
const digit = { kind: 2, lo: 0, hi: 9 };
const layoutOf = (type) => new Layout({ name: "ship", fields: [{ name: "Flag", type, client: true }] });

const cases = [
  // the type, a value that just fits, one that does not, what is sent for that, and the warning
  [text, "aé", "abé", "ab", /longer than maxlen; only its start/],
  [{ kind: 12, maxlen: 2 }, [1, 2], [1, 2, 3], Uint8Array.of(1, 2), /longer than maxlen/],
  [{ kind: 13, maxlen: 2 }, [1, 2], [1, 2, 3], new Uint8Array(), /sent as the zero value/],
  [{ kind: 14, maxlen: 3 }, "ab", "abc", null, /sent as the zero value/],
  [{ kind: 15, elem: text }, "abc", "abcd", "abc", /longer than maxlen/],
  [{ kind: 16, maxlen: 2, elem: digit }, [1, 2], [1, 2, 3], [1, 2], /longer than maxlen/],
  [{ kind: 16, maxlen: 2, elem: { kind: 18, members: [{ name: "N", type: digit }] } }, [{ N: 9 }], [{ N: 10 }], [{ N: 9 }], /out of range/],
  [{ kind: 17, maxlen: 1, key: text, elem: digit }, { b: 1 }, { b: 1, a: 2 }, new Map([["a", 2]]), /more entries than maxlen/],
  [{ kind: 17, maxlen: 9, key: text, elem: digit }, { abc: 1 }, { abc: 1, abcd: 2 }, new Map([["abc", 1]]), /its entry is not sent/],
  [digit, 9, -1, 0, /out of range/],
  [digit, 0, "seven", 0, /not a number/],
  [{ kind: 4 }, 0, -1, 0, /out of range/],
  [{ kind: 5 }, 3e38, 1e39, 3.4028234663852886e38, /out of range/],
  [{ kind: 6 }, 1e308, Infinity, Number.MAX_VALUE, /infinite/],
  [{ kind: 7, lo: 0, hi: 10, mul: 1, div: 10 }, 1.06, 1.2, 1, /out of range/],
  [{ kind: 8, bits: 8 }, 100, NaN, 0, /not finite/],
  [{ kind: 9, bits: 8 }, [0, 0, 0, 0], [0, NaN, 0, 1], [0, 0, 0, 0], /not finite/],
  [{ kind: 10 }, 7, -1, 0, /not an entity's ID/],
];

test("a client field that does not fit is named in one warning", (t) => {
  const { mock } = t.mock.method(console, "warn", () => {});
  for (const [type, fits, misfit, sent, warning] of cases) {
    mock.resetCalls();
    const layout = layoutOf(type);
    for (const Flag of [fits, undefined]) encodeWrite(layout, { Flag });
    assert.equal(mock.callCount(), 0, String(warning));
    for (let i = 0; i < 2; i++) assert.deepEqual(encodeWrite(layout, { Flag: misfit }), encodeWrite(layout, { Flag: sent }));
    assert.equal(mock.callCount(), 1, String(warning));
    assert.match(mock.calls[0].arguments[1], /field Flag of "ship"/);
    assert.match(mock.calls[0].arguments[1], warning);
  }
});

test("so is a field of an input", (t) => {
  const { mock } = t.mock.method(console, "warn", () => {});
  const { values } = sample([layoutOf(text)], new Map([["ship", () => ({ Flag: "abcd" })]]));
  assert.deepEqual(values, [["ship", { Flag: "abc" }]]);
  assert.match(mock.calls[0].arguments[1], /field Flag of "ship".*maxlen/);
});

test("a misspelt field of an input is named in one warning", (t) => {
  const { mock } = t.mock.method(console, "warn", () => {});
  const layout = new Layout({ name: "steer", fields: [{ name: "Aim.X", type: digit }, { name: "Fire", type: digit }] });
  const send = (input) => sample([layout], new Map([["steer", () => input]]));
  for (const input of [{ Aim: { X: 1 }, Fire: 1 }, {}, undefined]) send(input);
  assert.equal(mock.callCount(), 0);
  for (let i = 0; i < 2; i++) send({ Aim: { x: 1 } });
  assert.equal(mock.callCount(), 1);
  assert.match(mock.calls[0].arguments[1], /ignores "Aim.x" in "steer".*"Aim.X","Fire"/);
});

test("so is one of an event or a call", (t) => {
  const { mock } = t.mock.method(console, "warn", () => {});
  const struct = (name, shape) => ({ kind: "struct", fields: [{ name, shape }] });
  const signatures = new Signatures([[2], [2, 0]], [{ kind: "float", bits: 64 }, struct("X", 0), struct("To", 1)]);
  signatures.checkEvent(0, "move", { To: { X: 1 } });
  assert.equal(mock.callCount(), 0);
  for (let i = 0; i < 2; i++) signatures.checkEvent(0, "move", { To: { x: 1 } });
  signatures.checkRequest(1, "build", { to: {} });
  assert.deepEqual(mock.calls.map((call) => call.arguments[1]), [
    'reckon: the server ignores "x" in "move"; the fields that it has are ["X"]',
    'reckon: the server ignores "to" in "build"; the fields that it has are ["To"]',
  ]);
});

test("a credential over the limit is refused before anything is sent", async (t) => {
  assert.equal(dial(t, { credential: "a".repeat(8192) }).sockets.length, 1);
  const { joining, sockets } = dial(t, { credential: "é".repeat(4097) });
  await assert.rejects(joining, { code: "tooLarge", message: /8194 bytes/ });
  assert.equal(sockets.length, 0);
});

test("a text is cut between characters", () => {
  assert.deepEqual([0, 1, 4, 5, 6].map((size) => fromUTF8(cutUTF8(toUTF8("a😀"), size))), ["", "a", "a", "a😀", "a😀"]);
});
