// The client's own timing and bookkeeping, on virtual time.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { viewOf } from "../src/bytes.js";
import { guarded } from "../src/errors.js";
import { Kind } from "../src/message.js";
import { pack, unpack } from "../src/msgpack.js";
import { ServerTime } from "../src/servertime.js";
import { dial, frame, fromHex, join, statePacket, vectors, welcomeWith } from "./support.js";

const zoom = { name: "zoom", fields: [{ name: "value", type: { kind: 1 } }] };

test("acks and pongs need no timer and no update", async (t) => {
  const { server } = await join(t);
  server.deliver(frame(4));
  server.state(statePacket(1));
  assert.equal(server.frames(5).length, 1);
  assert.deepEqual(server.frames(6).map((ack) => viewOf(ack).getUint32(0)), [1, 3]);
});

function keepAlive({ server, pass }, seconds) {
  for (let i = 0; i < seconds; i++) {
    pass(1000);
    server.deliver(frame(4));
  }
}

test("a live server has a minute to send its welcome", async (t) => {
  const link = dial(t);
  link.server.accept();
  keepAlive(link, 60);
  assert.equal(link.server.readyState, 1);
  keepAlive(link, 1);
  assert.equal(link.server.readyState, 3);
  await assert.rejects(link.joining, { code: "timeout", message: /did not let the client join/ });
});

test("a welcome ends the wait for it", async (t) => {
  const link = await join(t);
  keepAlive(link, 120);
  assert.equal(link.client.error, undefined);
});

test("a hidden tab takes far more events than a client holds", async (t) => {
  const { client, server, pass } = await join(t);
  let received = 0;
  client.on("note", () => received++);
  const body = pack(new Uint8Array(100_000));
  for (let tick = 1; tick <= 1000; tick++) {
    if (tick === 500) client.update(); // it is hidden both before its first frame and after
    server.sendMessage({ kind: Kind.event, tick, body });
    server.state(statePacket(tick));
    pass(1000 / 30);
  }
  assert.equal(client.error, undefined);
  assert.ok(received > 990);
});

test("an event waits until its tick is drawn", async (t) => {
  const { client, server, pass } = await join(t);
  let drawn;
  client.on("note", () => (drawn = client.tick));
  server.sendMessage({ kind: Kind.event, tick: 6, body: pack(1) });
  for (let i = 0; i < 50; i++, pass(10)) client.update();
  assert.ok(drawn >= 6 && drawn < 6.5, `it was delivered at ${drawn}`);
});

for (const fps of [20, 30, 144]) {
  test(`one input frame is made each tick at ${fps} frames a second, less those held`, async (t) => {
    const { client, server, pass } = await join(t, welcomeWith({ inputs: [zoom] }));
    client.input("zoom", () => true);
    for (let i = 0; i <= 2 * fps; i++, pass(1000 / fps)) {
      if (i === fps) server.sendMessage({ kind: Kind.hold, number: 5 });
      client.update();
    }
    assert.equal(server.messages(Kind.input).at(-1).number, 61 - 5);
  });
}

test("entities stop soon after the link goes quiet", async (t) => {
  const { welcome, steps } = vectors("motion");
  const { client, server, pass } = await join(t, fromHex(welcome));
  const packets = steps.slice(0, 20).flatMap((step) => step.packets ?? []).sort((a, b) => a.seq - b.seq);
  for (const { data } of packets) {
    server.state(fromHex(data));
    client.update();
    pass(1000 / 30);
  }
  const [runner] = client.type("runner").values();
  const xs = Array.from({ length: 60 }, () => (pass(1000 / 30), client.update(), runner.Pos.X));
  assert.ok(xs[6] > xs[5], "it goes on at first");
  assert.equal(xs[59], xs[30]);
});

test("silence is a timeout, which the server is told of", async (t) => {
  const { client, server, pass } = await join(t);
  pass(9900);
  assert.ok(client.connected);
  pass(300);
  assert.equal(client.error.code, "timeout");
  assert.equal(server.frames(3)[0][0], 2);
});

test("resuming offers the secret, and is given up when the grace is over", async (t) => {
  const welcome = welcomeWith({}, { grace: 2 });
  const { client, sockets, pass } = await join(t, welcome);
  const closes = [];
  client.onClose((error) => closes.push(error.code));
  sockets[0].break();
  pass(250);
  sockets[1].admit(welcome);
  assert.equal(unpack(sockets[1].messages(Kind.hello)[0].body).resume, "s3");
  assert.ok(client.connected);
  pass(5000);
  for (let i = 0; i < 20; i++, pass(250)) sockets.at(-1).break();
  await settle();
  assert.deepEqual([closes, sockets.length], [["timeout"], 10]);
});

test("closing while resuming dials no more", async (t) => {
  const { client, sockets, pass } = await join(t, welcomeWith({}, { grace: 60 }));
  sockets[0].break();
  client.close();
  pass(1000);
  assert.deepEqual([client.error.code, sockets.length], ["closed", 1]);
});

test("the last events are handed over before the close", async (t) => {
  const { client, server } = await join(t);
  const log = [];
  client.on("note", (text) => log.push(text));
  const closed = new Promise((resolve) => client.onClose(resolve));
  server.sendMessage({ kind: Kind.event, tick: 99, compressed: true, body: fromHex("3b0000") });
  server.deliver(frame(3, [3, ...Buffer.from("bye\n")]));
  const { code, message } = await closed;
  assert.deepEqual([log, code, message], [[null], "kicked", "bye "]);
});

test("what the game's code throws is reported later, and not to its caller", (t) => {
  const later = t.mock.method(globalThis, "queueMicrotask", () => {});
  assert.equal(guarded(() => assert.fail("the game's bug")), undefined);
  later.mock.restore();
  assert.throws(later.mock.calls[0].arguments[0], /the game's bug/);
});

test("the server's time comes from the tightest pongs, and follows a jump", () => {
  const time = new ServerTime();
  time.addSample(0, 100, 5010, 0); // quick on the way out
  time.addSample(200, 300, 5290, 0); // quick on the way back
  assert.equal(time.at(300), 5300);
  time.addSample(400, 420, 9410, 0);
  assert.equal(time.at(420), 9420);
  time.addSample(500, 520, 510, 0);
  assert.equal(time.at(520), 9420);
});

for (const [what, answer, enters, why, waits] of [
  ["is matched once the real entity has entered", { body: pack(7) }, true, "matched", 0],
  ["is destroyed if the call fails", { body: Buffer.from("no"), failed: true }, false, "destroyed", 0],
  ["goes out of scope if the real entity stays unseen", { body: pack(7) }, false, "outOfScope", 2000],
]) {
  test(`a stand-in ${what}`, async (t) => {
    const { client, server, pass } = await join(t, welcomeWith({ types: [{ layout: { name: "tower" }, smoothing: 2 }], messages: ["build"] }));
    const [towers, standIn, log] = [client.type("tower"), {}, []];
    towers.onEnter((id) => log.push(["enter", id]));
    towers.onExit((id, _, reason) => log.push([reason, id]));
    client.update();
    const outcome = client.requestSpawn("tower", standIn, "build").catch((error) => error.code);
    assert.deepEqual([log, towers.mine === standIn, client.owns(-1)], [[["enter", -1]], true, true]);

    server.sendMessage({ kind: Kind.reply, number: server.messages(Kind.call)[0].number, ...answer });
    assert.equal(await outcome, answer.failed ? "refused" : 7);
    if (!answer.failed) {
      pass(Math.max(waits - 10, 0));
      client.update();
      assert.equal(towers.get(-1), standIn);
      pass(10);
    }
    if (enters) server.state(statePacket(1, (w, bits) => (bits("1 00001"), w.int(7), bits("0"))));
    client.update();
    assert.deepEqual(log.slice(1), [...(enters ? [["enter", 7]] : []), [why, -1]]);
    assert.deepEqual([towers.get(-1), client.owns(-1)], [undefined, false]);
  });
}
