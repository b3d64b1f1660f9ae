// The JavaScript client's runner for the conformance cases: see clients/conformance/README.md.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setImmediate as settle } from "node:timers/promises";
import { concat, toHex } from "../../src/bytes.js";
import { connect } from "../../src/index.js";
import { decodeMessage } from "../../src/message.js";
import { Packets } from "../../src/packets.js";
import { ServerTime } from "../../src/servertime.js";
import { Stream } from "../../src/stream.js";
import { Game } from "./game.js";
import { resetTime, setTime } from "./time.js";

const Frame = { welcome: 2, close: 3, state: 7, message: 8 };

/** Has a method's arguments pass through f first. */
function intercept(prototype, name, f) {
  const method = prototype[name];
  prototype[name] = function (...args) {
    return method.apply(this, f(this, args) ?? args);
  };
}

// A WebSocket neither reorders state nor lets its server say what the round trip is, so the runner reaches past it.
let seq;
let serverTime;
let counted = 0;
intercept(Packets.prototype, "apply", (_, [, ...rest]) => [seq, ...rest]);
intercept(ServerTime.prototype, "addSample", (time) => void (serverTime = time));
intercept(Stream.prototype, "count", () => void counted++);

/** The newest socket, and the messages sent in this frame. */
let socket;
let sent;

class ScriptedSocket {
  readyState = 1;
  bufferedAmount = 0;

  constructor() {
    socket = this;
  }

  send(packet) {
    if (packet[0] === Frame.message) sent.push({ data: toHex(packet.subarray(5)), mode: packet[3] >> 5 });
  }

  close() {
    this.readyState = 3;
  }

  deliver(type, ...parts) {
    const body = concat(parts);
    this.onmessage({ data: concat([[type, body.length >> 8, body.length & 255], body]).buffer });
  }
}

async function arrive({ kind, at, seq: number, data = "" }) {
  const bytes = Buffer.from(data, "hex");
  setTime(at);
  if (kind === "connected") {
    socket.onopen();
    socket.deliver(Frame.welcome, new Uint8Array(12));
  } else if (kind === "state") {
    seq = number;
    socket.deliver(Frame.state, [0, 0, 0, 1], bytes);
  } else if (kind === "close") {
    socket.deliver(Frame.close, bytes);
    await settle();
  } else {
    const before = counted;
    socket.deliver(Frame.message, [0, 1], bytes);
    // Inflating takes real time.
    do await settle();
    while (decodeMessage(bytes).compressed && counted === before && socket.readyState === 1);
  }
}

async function play(script) {
  const { format, name, schema, room, loads, delay = 0 } = script;
  assert.equal(format, 1);
  resetTime();
  let client, game, callbacks;
  const note = (callback) => callbacks.push(callback);
  connect("ws://localhost/", { schema, room, loads, delay: delay / 1000, WebSocket: ScriptedSocket }).then(
    (joined) => ([client, game] = [joined, new Game(joined, script, note)]),
    ({ code }) => note({ kind: "closed", why: code }),
  );

  const frames = [];
  let before = 0;
  for (const { arrivals = [], at, rtt, actions = [] } of script.frames) {
    [callbacks, sent] = [[], []];
    for (const arrival of arrivals) await arrive(arrival);
    setTime(at);
    if (serverTime) serverTime.rtt = rtt / 1000;
    client?.update();
    await settle();
    frames.push({ ...game?.shown, callbacks, sent });
    game?.move((at - before) / 1e6);
    for (const action of actions) game.take(action);
    before = at;
  }
  return { name, frames };
}

for await (const line of createInterface({ input: process.stdin })) console.log(JSON.stringify(await play(JSON.parse(line))));
