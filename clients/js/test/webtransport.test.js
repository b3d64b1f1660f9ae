// The choice of a transport, and play over WebTransport, against a server played by hand. No URL is reached.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { Reader } from "../src/bits.js";
import { concat, fromUTF8, toHex, toUTF8 } from "../src/bytes.js";
import { decodeDatagram } from "../src/datagram.js";
import { decodeMessage, encodeMessage, Kind } from "../src/message.js";
import { pack } from "../src/msgpack.js";
import { dial, frame, mutations, statePacket, welcomeWith } from "./support.js";

const hash = new Uint8Array(32).fill(7);
const offerURL = "https://localhost:4433/ticket";
const offer = (version = 1, hashes = [hash]) => frame(11, concat([[version, hashes.length], ...hashes, toUTF8(offerURL)]));

/** Returns the two streams of one channel, with the chunks that the client has written and a controller for what it reads. */
function channel() {
  const ends = { written: [] };
  ends.readable = new ReadableStream({ start: (controller) => void (ends.controller = controller) });
  ends.writable = new WritableStream({ write: (chunk) => void ends.written.push(chunk) });
  return ends;
}

/** The server's end of a session. */
class FakeSession {
  stream = channel();
  datagrams = Object.assign(channel(), { maxDatagramSize: 1024 });
  closed = new Promise(() => {});
  ready = new Promise((resolve, reject) => ([this.open, this.refuse] = [resolve, reject]));

  async createBidirectionalStream() {
    return this.stream;
  }

  close(info) {
    this.closedWith = info;
  }

  frames(type) {
    return this.stream.written.filter((packet) => packet[2] === type).map((packet) => packet.subarray(5));
  }

  deliver(packet) {
    this.stream.controller.enqueue(concat([[packet.length >> 8, packet.length & 255], packet]));
    return settle();
  }

  sendMessage(message) {
    return this.deliver(frame(8, concat([[0, 1], encodeMessage(message)])));
  }

  datagram(...parts) {
    this.datagrams.controller.enqueue(concat(parts));
    return settle();
  }

  async admit(welcome = welcomeWith()) {
    this.open();
    await settle();
    await this.deliver(frame(2, new Uint8Array(12)));
    await this.sendMessage({ kind: Kind.welcome, body: welcome });
  }

  break() {
    this.stream.controller.error(new Error("lost"));
    return settle();
  }
}

/** Is dial, in a browser that has WebTransport. */
function dialBoth(t, options, url) {
  const sessions = [];
  const WebTransport = class extends FakeSession {
    constructor(url, options) {
      super();
      sessions.push(Object.assign(this, { url, options }));
    }
  };
  return { ...dial(t, { WebTransport, ...options }, url), sessions };
}

function makeOffer(socket, packet = offer()) {
  socket.onopen();
  socket.deliver(packet);
}

async function joinByOffer(t, welcome, options) {
  const link = dialBoth(t, options);
  makeOffer(link.server);
  await link.sessions[0].admit(welcome);
  return { ...link, client: await link.joining, session: link.sessions[0] };
}

function welcomeOn(socket, welcome = welcomeWith()) {
  socket.deliver(frame(2, new Uint8Array(12)));
  socket.sendMessage({ kind: Kind.welcome, body: welcome });
}

test("the client takes an offer, pins its hash, and lets the WebSocket go", async (t) => {
  const { client, server, session } = await joinByOffer(t, undefined, { credential: "sesame" });
  assert.deepEqual([client.transport, server.url.search, server.readyState, session.url], ["webtransport", "?webtransport", 3, offerURL]);
  assert.deepEqual(session.options.serverCertificateHashes, [{ algorithm: "sha-256", value: hash.buffer }]);
  assert.deepEqual(session.frames(1).map(fromUTF8), ["\x01sesame"]);
  server.break();
  assert.equal(client.connected, true);
});

test("an offer with no hash is left to the browser's authorities", (t) => {
  const { server, sessions } = dialBoth(t, {}, "wss://game.test/play?a=%20b");
  makeOffer(server, offer(1, []));
  assert.equal(server.url.search, "?a=%20b&webtransport");
  assert.ok(!("serverCertificateHashes" in sessions[0].options));
});

test("WebTransport is no way to send a credential that the URL could not carry", async (t) => {
  const { joining, sockets, sessions } = dialBoth(t, { credential: "sesame", transport: "webtransport" }, "ws://game.test/");
  await assert.rejects(joining, { code: "insecure" });
  assert.equal(sockets.length + sessions.length, 0);
});

test("a server with no offer costs nothing", async (t) => {
  const { joining, server } = dialBoth(t);
  server.admit(welcomeWith());
  assert.deepEqual([(await joining).transport, server.frames(1).length], ["websocket", 1]);
});

test("a client that cannot or may not use WebTransport does not ask, and takes no offer", async (t) => {
  for (const options of [{ WebTransport: undefined }, { transport: "websocket" }]) {
    const { joining, server, sessions } = dialBoth(t, options);
    makeOffer(server);
    await assert.rejects(joining, { code: "protocol" });
    assert.deepEqual([server.url.search, sessions.length], ["", 0]);
  }
});

const failures = {
  "the certificate is refused": ({ sessions }) => sessions[0].refuse(new Error("refused")),
  "UDP is blocked": ({ server, pass }) => {
    pass(990);
    assert.equal(server.frames(1).length, 1);
    pass(10);
  },
  "the session breaks before the welcome": async ({ sessions }) => {
    sessions[0].open();
    await settle();
    await sessions[0].break();
  },
  "the browser throws": Object.assign(() => {}, { options: { WebTransport: function () { throw new Error("not allowed"); } } }),
  "the offer is of another version": Object.assign(() => {}, { offer: offer(2) }),
};

for (const [when, fail] of Object.entries(failures)) {
  test(`the client falls back on the same WebSocket when ${when}`, async (t) => {
    const link = dialBoth(t, fail.options);
    makeOffer(link.server, fail.offer);
    await fail(link);
    await settle();
    link.pass(3000);
    assert.equal(link.server.frames(1).length, 2);
    welcomeOn(link.server);
    assert.deepEqual([(await link.joining).transport, link.sockets.length], ["websocket", 1]);
    assert.ok(link.sessions.every((session) => session.closedWith));
  });
}

test("a session that opens too late is sent nothing", async (t) => {
  const { server, sessions, pass } = dialBoth(t, { credential: "sesame" });
  makeOffer(server);
  pass(1000);
  sessions[0].open();
  await settle();
  assert.deepEqual([sessions[0].stream.written, server.frames(1).length], [[], 2]);
});

test("a refusal over WebTransport is final, and a slow check is waited for", async (t) => {
  const { joining, server, sessions, pass } = dialBoth(t);
  const refused = assert.rejects(joining, { code: "denied" });
  makeOffer(server);
  sessions[0].open();
  await settle();
  pass(5000);
  await sessions[0].deliver(frame(3, [6]));
  await refused;
  assert.equal(server.frames(1).length, 1);
});

test("a game can insist on WebTransport", async (t) => {
  const transport = "webtransport";
  await assert.rejects(dialBoth(t, { transport, WebTransport: undefined }).joining, { code: "unsupported" });
  await assert.rejects(dialBoth(t, { transport: "quic" }).joining, TypeError);
  const plain = dialBoth(t, { transport });
  plain.server.accept();
  await assert.rejects(plain.joining, { code: "unsupported" });
  const { joining, server, sessions, pass } = dialBoth(t, { transport });
  makeOffer(server);
  pass(5000);
  sessions[0].refuse(new Error("refused"));
  await assert.rejects(joining, { code: "timeout" });
  assert.equal(server.frames(1).length, 1);
});

test("a resume chooses afresh, and avoids for a minute what has just failed", async (t) => {
  const welcome = (epoch) => welcomeWith({}, { grace: 600, epoch });
  const { client, session, sessions, sockets, pass } = await joinByOffer(t, welcome(1));
  await session.break();
  pass(250);
  makeOffer(sockets[1]);
  pass(1000);
  welcomeOn(sockets[1], welcome(2));
  assert.deepEqual([client.connected, client.transport], [true, "websocket"]);

  sockets[1].break();
  pass(250);
  assert.equal(sockets[2].url.search, "");
  sockets[2].admit(welcome(3));
  for (let i = 0; i < 60; i++, pass(1000)) sockets[2].deliver(frame(4));
  sockets[2].break();
  pass(250);
  makeOffer(sockets[3]);
  await sessions[2].admit(welcome(4));
  assert.deepEqual([client.connected, client.transport], [true, "webtransport"]);
});

test("a redirect asks the next server for its own offer, and may fall back there", async (t) => {
  const { client, session, sessions, sockets, pass } = await joinByOffer(t);
  const redirect = (port) => ({ kind: Kind.redirect, body: pack({ room: "", addresses: [`ws://localhost:${port}/`], pass: `pass ${port}` }) });
  await session.sendMessage(redirect(2));
  makeOffer(sockets[1]);
  await sessions[1].admit(welcomeWith({}, { epoch: 2 }));
  assert.deepEqual([client.transport, client.server, sessions[1].frames(1).map(fromUTF8)], ["webtransport", "ws://localhost:2/", ["\x01pass 2"]]);
  await sessions[1].sendMessage(redirect(3));
  makeOffer(sockets[2]);
  pass(1000);
  welcomeOn(sockets[2], welcomeWith({}, { epoch: 3 }));
  assert.deepEqual([client.connected, client.transport, client.server], [true, "websocket", "ws://localhost:3/"]);
});

test("on a slow link, a cluster's next server has as long for WebTransport as it would for WebSocket", async (t) => {
  const roundTrip = 550;
  const { client, session, sessions, sockets, pass } = await joinByOffer(t, welcomeWith({}, { grace: 60 }));
  await session.sendMessage({ kind: Kind.servers, body: pack({ addresses: ["ws://localhost:2/"], silence: 5, wait: 60 }) });
  await session.break();
  pass(250 + 3 * roundTrip); // TCP, TLS and the upgrade
  makeOffer(sockets[1]);
  pass(2 * roundTrip); // QUIC and the session
  sessions[1].open();
  await settle();
  pass(2 * roundTrip); // the transport's welcome and the room's
  await sessions[1].admit(welcomeWith({}, { epoch: 2 }));
  assert.deepEqual([client.connected, client.transport, sockets.length], [true, "webtransport", 2]);
});

test("datagrams are acknowledged at once, and taken once", async (t) => {
  const { client, session, pass } = await joinByOffer(t);
  const notes = [];
  client.on("note", (value) => notes.push(value));
  const note = encodeMessage({ kind: Kind.event, unreliable: true, body: pack("hi") });
  await session.datagram([6, 1], statePacket(1));
  for (let i = 0; i < 2; i++) await session.datagram([2, 4, 0x20, note.length], note);
  await session.datagram([2, 2]);
  assert.deepEqual(session.datagrams.written.map(toHex), ["01010000", "01040003", "01040001"]);
  for (let i = 0; i < 30; i++, pass(10)) client.update();
  assert.deepEqual(notes, ["hi"]);
});

test("the browser is told to take many datagrams at a time, under either name of that setting", async (t) => {
  for (const name of ["outgoingMaxBufferedDatagrams", "outgoingHighWaterMark"]) {
    const { server, sessions, joining } = dialBoth(t);
    makeOffer(server);
    sessions[0].datagrams[name] = 1;
    await sessions[0].admit();
    await joining;
    assert.equal(sessions[0].datagrams[name], 64);
  }
});

test("an unreliable event goes in a datagram if it fits, and otherwise on the stream", async (t) => {
  const { client, session } = await joinByOffer(t);
  const before = session.frames(8).length;
  for (const size of [1000, 1100]) client.send("note", new Uint8Array(size), { unreliable: true });
  await settle();
  assert.deepEqual([session.datagrams.written.length, session.frames(8).length - before], [1, 1]);
});

/** Counts the frames of an input message in which all are alike. */
function framesIn(body) {
  const r = new Reader(body);
  [r.int(), r.uint(), r.uint(), r.int(), r.gamma(), r.text(900)];
  let count = 1;
  for (; r.flag(); count++) [r.int(), r.flag() || [r.gamma(), r.gamma()], r.flag()];
  return count;
}

test("each input frame goes in ten datagrams", async (t) => {
  const { client, session, pass } = await joinByOffer(t, welcomeWith({ inputs: [{ name: "zoom", fields: [{ name: "value", type: { kind: 1 } }] }] }));
  client.input("zoom", () => true);
  for (let i = 0; i < 12; i++, pass(1000 / 30)) client.update();
  await settle();
  const counts = session.datagrams.written.map((data) => framesIn(decodeMessage(decodeDatagram(data).messages[0].data).body));
  assert.deepEqual(counts, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, 10]);
});

test("a close waits for the server to read what was sent, but not for ever", async (t) => {
  const { client, session, pass } = await joinByOffer(t);
  client.close();
  await settle();
  assert.deepEqual([session.frames(3).map(toHex), session.closedWith], [["00"], undefined]);
  pass(6000);
  assert.deepEqual(session.closedWith, { closeCode: 1 });
});

test("no datagram does more harm than a protocol error", async (t) => {
  const note = encodeMessage({ kind: Kind.event, unreliable: true, body: pack("hi") });
  const seeds = [concat([[6, 1], statePacket(1)]), concat([[2, 4, 0xa0, 0, note.length], note])];
  const outcomes = new Set();
  for (const data of mutations(seeds, 200)) {
    const { client, session } = await joinByOffer(t);
    await session.datagram(data);
    client.update();
    outcomes.add(client.error?.code);
    assert.doesNotMatch(client.error?.message ?? "", /TypeError|RangeError/, toHex(data));
  }
  assert.deepEqual(outcomes, new Set([undefined, "protocol"]));
});
