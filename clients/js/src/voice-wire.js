// The messages of voice, as docs/protocol-voice.md gives them.

import { concat, toHex } from "./bytes.js";
import { must } from "./errors.js";

export const eventName = "reckon.voice.1";
export const VoiceKind = Object.freeze({ listen: 1, speak: 2, status: 3, hear: 4, ask: 5 });
export const [maxFrame, maxMuted, silence] = [255, 1024, 127];

const [minBitrate, maxBitrate] = [6000, 96_000];
const [bin8, bin16] = [0xc4, 0xc5];
const malformed = "malformed voice message";

/**
 * @typedef {object} Description
 * @property {string} player
 * @property {number} entity
 * @property {number} channel
 * @property {boolean} radio
 *
 * @typedef {{speaker: number, description?: Description, seq: number, data: Uint8Array}} Frame
 * @typedef {{kind: number, epoch: number, muted?: boolean, bitrate?: number, lowBitrate?: number, frames?: Frame[]}} VoiceMessage
 */

/** @param {number} kind @param {number} epoch @param {ArrayLike<number>[]} parts */
function encode(kind, epoch, ...parts) {
  const head = [kind];
  for (; epoch >= 128; epoch = Math.floor(epoch / 128)) head.push(128 + (epoch % 128));
  const body = concat([head, [epoch], ...parts]);
  return concat([body.length > 255 ? [bin16, body.length >> 8, body.length & 255] : [bin8, body.length], body]);
}

/** @param {number} epoch @param {boolean} deaf @param {Iterable<string>} mutes UUIDs in lower case */
export function encodeListen(epoch, deaf, mutes) {
  const bytesOf = (/** @type {string} */ id) => Array.from(id.matchAll(/[^-]{2}/g), ([digits]) => parseInt(digits, 16));
  return encode(VoiceKind.listen, epoch, [Number(deaf)], ...[...mutes].sort().map(bytesOf));
}

/**
 * @param {{epoch: number, channel: number, level: number, seq: number}} head
 * @param {ArrayLike<number>} data @param {ArrayLike<number>} copy the same audio at the low bitrate
 */
export function encodeSpeak({ epoch, channel, level, seq }, data = [], copy = []) {
  return encode(VoiceKind.speak, epoch, [channel, level, (seq >> 8) & 255, seq & 255, data.length], data, [copy.length], copy);
}

/** Decodes a message from a server. @param {Uint8Array} body @returns {VoiceMessage} */
export function decodeVoice(body) {
  const r = new Reader(body);
  const format = r.byte();
  must((format === bin8 && r.byte() === r.left) || (format === bin16 && r.uint16() === r.left), malformed);
  /** @type {VoiceMessage} */
  const message = { kind: r.byte(), epoch: r.varint() };
  if (message.kind === VoiceKind.status) {
    [message.muted, message.bitrate, message.lowBitrate] = [r.flag(), r.varint(), r.varint()];
    must(message.lowBitrate >= minBitrate && message.lowBitrate <= message.bitrate && message.bitrate <= maxBitrate, malformed);
  } else if (message.kind === VoiceKind.hear) {
    message.frames = [];
    while (r.left > 0) message.frames.push(readFrame(r));
  } else {
    must(message.kind === VoiceKind.ask, `the server sent a voice message of kind ${message.kind}`);
  }
  must(r.left === 0, malformed);
  return message;
}

/** @param {Reader} r @returns {Frame} */
function readFrame(r) {
  const head = r.varint();
  const description = head % 2 === 1 ? { player: r.player(), entity: r.varint(), channel: r.byte(), radio: r.flag() } : undefined;
  return { speaker: Math.floor(head / 2), description, seq: r.uint16(), data: r.take(r.byte()) };
}

class Reader {
  #data;
  #at = 0;

  /** @param {Uint8Array} data */
  constructor(data) {
    this.#data = data;
  }

  get left() {
    return this.#data.length - this.#at;
  }

  /** @param {number} count */
  take(count) {
    must(count <= this.left, malformed);
    this.#at += count;
    return this.#data.slice(this.#at - count, this.#at);
  }

  byte() {
    return this.take(1)[0];
  }

  uint16() {
    return this.byte() * 256 + this.byte();
  }

  flag() {
    const value = this.byte();
    must(value <= 1, malformed);
    return value === 1;
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      must(scale < 2 ** 64 && Number.isSafeInteger(value), malformed);
      if (byte < 128) return value;
    }
  }

  player() {
    return toHex(this.take(16)).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}
