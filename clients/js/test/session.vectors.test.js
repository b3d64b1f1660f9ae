// Checks the client against docs/vectors/session.json.

import assert from "node:assert/strict";
import { test } from "node:test";
import { concat, toHex } from "../src/bytes.js";
import { decodeMessage, inStream, Kind } from "../src/message.js";
import { unpack } from "../src/msgpack.js";
import { readWelcome } from "../src/welcome.js";
import { dial, frame, fromHex, join, vectors } from "./support.js";

const { messages, closes, streams } = vectors("session");

const notate = (value) =>
  JSON.parse(JSON.stringify(value, (_, inner) => (inner instanceof Uint8Array ? toHex(inner) : typeof inner === "bigint" ? String(inner) : inner)));

const settle = () => new Promise(setImmediate);

test("a session's messages decode as in Go", () => {
  for (const { about, data, value, ...parts } of messages) {
    const { kind, index, entity, tick, number, body } = decodeMessage(fromHex(data));
    assert.deepEqual({ kind, index, entity, tick, number }, parts, about);
    assert.deepEqual(body.length > 0 ? notate(unpack(body)) : undefined, value, about);
    if (kind === Kind.welcome) assert.equal(readWelcome(body).player.replaceAll("-", ""), value.player);
  }
});

for (const { data, reason, text } of closes) {
  test(`the close ${data} reads as in Go`, async (t) => {
    const { client, server } = await join(t);
    server.deliver(frame(3, fromHex(data)));
    assert.deepEqual([client.error.code, client.error.message], [reason, text || reason]);
  });
}

for (const { about, steps } of streams) {
  test(about, async (t) => {
    const { joining, sockets, pass } = dial(t, { schema: "chat", room: "hall", timeout: 60_000 });
    const receive = (data) => sockets.at(-1).deliver(frame(8, concat([[0, 1], fromHex(data)])));
    sockets[0].accept();
    receive(steps[0].receive);
    const client = await joining;
    client.update();
    let told;
    client.on("note", (text) => told.push(`note ${text}`));
    client.handle("ask", (text) => text);
    client.onEventsLost(() => told.push("lost"));

    for (const [i, step] of steps.slice(1).entries()) {
      told = [];
      sockets.at(-1).packets = [];
      if (step.receive) receive(step.receive);
      if (step.send) client.send("note", step.send);
      if (step.call) client.call("ask", step.call).then((text) => told.push(`reply ${text}`), (error) => told.push(error.code));
      if (step.wait) pass(step.wait);
      if (step.reconnect) {
        sockets.at(-1).break();
        pass(250);
        sockets.at(-1).accept();
        assert.deepEqual(unpack(sockets.at(-1).messages(Kind.hello)[0].body), step.hello);
      }
      client.update();
      await settle();
      const counted = (message) => inStream(message) || message.kind === Kind.ack;
      const sent = sockets.at(-1).frames(8).map((body) => body.subarray(2)).filter((data) => counted(decodeMessage(data)));
      assert.deepEqual([sent.map(toHex), told.sort(), client.unconfirmed], [step.sent, step.told.sort(), step.unconfirmed], `step ${i + 1}`);
    }
  });
}
