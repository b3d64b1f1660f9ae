// Voice, as far as it goes without sound. voice/opus has the tests in a browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { toHex } from "../src/bytes.js";
import { Kind } from "../src/message.js";
import { stretch } from "../src/voice-jitter.js";
import { lastsOneFrame } from "../src/voice-playback.js";
import { decodeVoice, encodeListen, encodeSpeak, eventName, VoiceKind } from "../src/voice-wire.js";
import { Voice } from "../src/voice.js";
import { fromHex, join, vectors, welcomeWith } from "./support.js";

const { messages } = vectors("voice");
const ofKind = (kind) => messages.filter((message) => message.kind === kind);
const [status, hear] = [ofKind(VoiceKind.status)[0], ofKind(VoiceKind.hear)[0]];
const [ada, bob] = ofKind(VoiceKind.listen)[1].mutes;

test("voice messages encode and decode as in Go", () => {
  for (const { data, frame, copy, frames, ...parts } of messages) {
    if (parts.kind === VoiceKind.listen) {
      assert.equal(toHex(encodeListen(parts.epoch, parts.deaf, parts.mutes.toReversed())), data);
    } else if (parts.kind === VoiceKind.speak) {
      assert.equal(toHex(encodeSpeak(parts, fromHex(frame), fromHex(copy))), data);
    } else {
      const heard = frames?.map((each) => ({ description: undefined, ...each, data: fromHex(each.data) }));
      assert.deepEqual(decodeVoice(fromHex(data)), heard ? { ...parts, frames: heard } : parts);
    }
  }
});

test("a damaged voice message is decoded or refused as a protocol error", () => {
  let refused = 0;
  for (const { data } of messages) {
    const whole = fromHex(data);
    for (let at = 0; at < whole.length; at++) {
      assert.throws(() => decodeVoice(whole.subarray(0, at)), { code: "protocol" });
      for (const byte of [0, 1, 2, 0x7f, 0x80, 0xff]) {
        try {
          decodeVoice(whole.with(at, byte));
        } catch (error) {
          assert.equal(error.code, "protocol");
          refused++;
        }
      }
    }
  }
  assert.ok(refused > 0);
});

test("only packets of 20 ms reach the decoder", () => {
  for (const packet of [[0x48], [0x78], [0xf8], [0x41], [0xe3, 8]]) assert.ok(lastsOneFrame(packet), String(packet));
  for (const packet of [[0x40], [0x58], [0x49], [0xfb, 6], [0xfb]]) assert.ok(!lastsOneFrame(packet), String(packet));
});

test("stretching keeps the pitch", () => {
  const tone = (length) => Float32Array.from({ length }, (_, i) => Math.sin((2 * Math.PI * i) / 320));
  for (const [excess, length] of [[400, 640], [-400, 1280], [0, 960]]) {
    const [got, want] = [stretch(tone(960), excess), tone(length)];
    assert.equal(got.length, length);
    assert.ok(got.every((x, i) => Math.abs(x - want[i]) < 1e-4));
  }
});

/** Joins a fake server, with a Web Audio that is suspended, as before the player's first click. */
async function joinVoice(t, names = ["note", eventName]) {
  class Node {
    constructor(context) {
      this.context = context;
    }
    connect = (next) => next;
    disconnect() {}
  }
  for (const name of ["AudioDecoder", "AudioEncoder", "AudioWorkletNode", "GainNode", "StereoPannerNode"]) globalThis[name] = Node;
  const welcome = (epoch) => welcomeWith({ messages: names }, { epoch, grace: 60 });
  const joined = await join(t, welcome(1));
  t.after(() => joined.client.close());
  const voice = new Voice(joined.client, { context: { sampleRate: 48_000, state: "suspended" } });
  const send = ({ data }) => joined.sockets.at(-1).sendMessage({ kind: Kind.event, index: 1, unreliable: true, body: fromHex(data) });
  const sent = async () => {
    await settle();
    return joined.sockets.at(-1).messages(Kind.event).map(({ body }) => toHex(body));
  };
  return { ...joined, voice, welcome, send, sent };
}

test("speakers are known on arrival, and in their own epoch alone", async (t) => {
  const { voice, server, welcome, send, pass } = await joinVoice(t);
  assert.equal(voice.available, false);
  send(status);
  send(hear);
  assert.equal(voice.available, true);
  assert.deepEqual(voice.speakers.map(({ player, entity, channel, radio }) => ({ player, entity, channel, radio })), hear.frames.flatMap((f) => f.description ?? []));
  pass(300);
  assert.deepEqual(voice.speakers, []);

  server.sendMessage({ kind: Kind.welcome, body: welcome(2) });
  send(status);
  send(hear);
  assert.deepEqual([voice.available, voice.speakers], [false, []]);
});

test("mutes hold at once, and are said again after a move and a resume", async (t) => {
  const { voice, server, sockets, welcome, send, sent, pass } = await joinVoice(t);
  voice.setMuted(ada.toUpperCase(), true);
  send(hear);
  assert.deepEqual(voice.speakers.map(({ player }) => player), [bob]);
  server.sendMessage({ kind: Kind.welcome, body: welcome(2) });
  assert.equal((await sent()).at(-1), toHex(encodeListen(2, false, [ada])));

  server.break();
  pass(300);
  sockets[1].admit(welcome(3));
  assert.deepEqual(await sent(), [toHex(encodeListen(3, false, [ada]))]);
  voice.close();
  assert.equal((await sent()).at(-1), toHex(encodeListen(3, true, [])));
});

test("a server without voice is sent none", async (t) => {
  const { voice, client, sent } = await joinVoice(t, ["note"]);
  assert.deepEqual([await sent(), voice.available, client.connected], [[], false, true]);
});

test("voice refuses mistakes", async (t) => {
  const { voice, client } = await joinVoice(t);
  assert.throws(() => new Voice(client), /has no voice yet/);
  assert.throws(() => voice.setMuted("ada", true), TypeError);
  assert.throws(() => (voice.channel = 256), RangeError);
  for (let i = 0; i < 1024; i++) voice.setMuted(crypto.randomUUID(), true);
  assert.throws(() => voice.setMuted(ada, true), { code: "tooLarge" });
});
