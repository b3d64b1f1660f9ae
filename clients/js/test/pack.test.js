// Where the msgpack library and the browser's WebSocket differ from what Go expects.

import assert from "node:assert/strict";
import { test } from "node:test";
import { toHex } from "../src/bytes.js";
import { pack, unpack } from "../src/pack.js";
import { Socket } from "../src/socket.js";
import { fromHex } from "./support.js";

test("bytes that are not UTF-8 never read as a character", () => {
  assert.deepEqual(unpack(fromHex("93a2c0bca1c301")), ["\ufffd\ufffd", "\ufffd", 1]);
  const marked = `\ufeff${"x".repeat(300)}`;
  assert.deepEqual(unpack(pack({ [marked]: marked })), { [marked]: marked });
  assert.equal(toHex(pack({ "\ud83d": "\ud83d" })), "81a3efbfbda3efbfbd");
});

test("a value is sent as it is, or not at all", () => {
  for (const n of [2n ** 64n - 1n, -(2n ** 63n)]) assert.equal(unpack(pack(n)), n);
  assert.equal(toHex(pack(new Uint8Array([7]).buffer)), "c40107");
  const nested = (depth) => (depth === 1 ? [] : [nested(depth - 1)]);
  assert.deepEqual(unpack(pack(nested(32))), nested(32));
  for (const value of [2n ** 64n, -(2n ** 63n) - 1n, new Date(NaN), nested(33)]) assert.throws(() => pack(value), TypeError);
});

test("a proxy that closes for its own trouble is a timeout", () => {
  for (const [code, want] of [[1000, "closed"], [1005, "closed"], [1001, "timeout"], [1006, "timeout"], [1012, "timeout"]]) {
    const ws = { close() {} };
    const reasons = [];
    new Socket("ws://test", { WebSocket: function () { return ws; } }, { close: (reason) => reasons.push(reason.code) });
    ws.onclose({ code });
    assert.deepEqual(reasons, [want]);
  }
});
