// What the tests share: the vectors, and a server played by hand over a fake WebSocket.

import { readFileSync } from "node:fs";
import { Writer } from "../src/bits.js";
import { concat } from "../src/bytes.js";
import { connect } from "../src/index.js";
import { decodeMessage, encodeMessage, Kind } from "../src/message.js";
import { pack } from "../src/msgpack.js";

export const fromHex = (hex) => Uint8Array.from(Buffer.from(hex, "hex"));

export const vectors = (name) => JSON.parse(readFileSync(new URL(`../../../docs/vectors/${name}.json`, import.meta.url), "utf8"));

export const frame = (type, body = []) => concat([[type, body.length >> 8, body.length & 255], body]);

/** The server's end of a socket. */
class FakeSocket {
  readyState = 1;
  bufferedAmount = 0;
  /** What the client has sent. */
  packets = [];

  send(packet) {
    this.packets.push(packet);
  }

  close() {
    this.readyState = 3;
  }

  frames(type) {
    return this.packets.filter((packet) => packet[0] === type).map((packet) => packet.subarray(3));
  }

  messages(kind) {
    return this.frames(8).map((body) => decodeMessage(body.subarray(2))).filter((message) => message.kind === kind);
  }

  deliver(packet) {
    this.onmessage({ data: packet.buffer });
  }

  sendMessage(message) {
    let data = encodeMessage(message);
    for (; data.length > 16000; data = data.subarray(16000)) this.deliver(frame(9, concat([[0, 1], data.subarray(0, 16000)])));
    this.deliver(frame(8, concat([[0, 1], data])));
  }

  state(data) {
    this.deliver(frame(7, concat([[0, 0, 0, 1], data])));
  }

  accept() {
    this.onopen();
    this.deliver(frame(2, new Uint8Array(12)));
  }

  admit(welcome) {
    this.accept();
    this.sendMessage({ kind: Kind.welcome, body: welcome });
  }

  break() {
    this.onclose({ code: 1006 });
  }
}

export const welcomeWith = (schema, rest) =>
  pack({
    epoch: 1, room: "", player: new Uint8Array(16), secret: "s3", grace: 0, tickRate: 30, tick: 0, after: 0, origin: 0, seed: 1,
    schema: { format: 2, messages: ["note"], ...schema }, ...rest,
  });

/** Dials a fake server, on virtual time that pass moves on. setTime changes it, and fires no timer. */
export function dial(t, options, url = "ws://localhost/") {
  let now = 1;
  const realNow = performance.now;
  performance.now = () => now;
  t.mock.timers.reset();
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  t.after(() => (performance.now = realNow));
  const pass = (ms) => {
    for (; ms > 0; ms -= 10) {
      now += Math.min(ms, 10);
      t.mock.timers.tick(Math.min(ms, 10));
    }
  };
  const setTime = (ms) => (now = ms);
  const sockets = [];
  const WebSocket = class extends FakeSocket {
    constructor(url) {
      super();
      this.url = new URL(url); // which throws as a real one does
      sockets.push(this);
    }
  };
  return { joining: connect(url, { ...options, WebSocket }), server: sockets[0], sockets, pass, setTime };
}

/** Dials a fake server, and is welcomed. */
export async function join(t, welcome = welcomeWith()) {
  const { joining, ...rest } = dial(t);
  rest.server.admit(welcome);
  return { client: await joining, ...rest };
}

/** Returns a state packet in which, unless told otherwise, all before the tick is acknowledged. */
export function statePacket(tick, writeEntries = () => {}, acked = tick - 1) {
  const w = new Writer();
  w.flag(false);
  w.uint(tick);
  w.gamma(tick - acked - 1);
  w.gamma(0);
  writeEntries(w, (pattern) => [...pattern.replaceAll(" ", "")].forEach((bit) => w.flag(bit === "1")));
  return w.bytes();
}

/** Yields copies of some inputs with a few bytes changed, added or cut off. They are the same on every run. */
export function* mutations(seeds, count) {
  let state = 1;
  const random = (below) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
  for (let i = 0; i < count; i++) {
    const bytes = [...seeds[i % seeds.length]];
    for (let edits = 1 + random(3); edits > 0; edits--) {
      const at = random(Math.min(bytes.length, 40) + 1);
      if (random(8) === 0) bytes.length = at;
      else bytes.splice(at, random(2), [0, 1, 127, 128, 255, random(256)][random(6)]);
    }
    yield Uint8Array.from(bytes);
  }
}
