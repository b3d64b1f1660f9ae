// The datagrams of a WebTransport session: see "Datagrams" in docs/protocol-webtransport.md.

import { concat } from "./bytes.js";
import { must } from "./errors.js";

export const maxDatagram = 1160;
/** The most bytes of state, or of one message, in a datagram. */
export const maxPayload = 1120;

const Flag = Object.freeze({ ack: 1, number: 2, state: 4 });
const allFlags = 7;
const sequencedBit = 0x80;
const normalPriority = 1;
/** An ack tells of this many numbers below its largest. */
const ackSpan = 32;
/** An ack counts the time for which it was held in tenths of a millisecond. */
const heldUnit = 0.1;
const maxUint32 = 2 ** 32 - 1;
const longestVarint = 8;
const malformed = "malformed datagram";

/**
 * @typedef {{largest: number, held: number, missing: number}} Ack
 * @typedef {{sequenced: boolean, priority: number, channel: number, after: number, data: Uint8Array}} Unreliable
 * @typedef {{ack?: Ack, number: number, state?: Uint8Array, messages: Unreliable[]}} Datagram its number is 0 if it has none
 */

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push(128 + (value % 128));
  return [...bytes, value];
}

/** @param {Ack} ack */
export const encodeAck = ({ largest, held, missing }) => concat([[Flag.ack], varint(largest), varint(held), varint(missing)]);

/** Returns a datagram with one unreliable message. It has no number, so the server sends no ack. @param {Uint8Array} data */
export const encodeUnreliable = (data) => concat([[0, normalPriority << 5], varint(data.length), data]);

/** @param {Uint8Array} data @returns {Datagram} */
export function decodeDatagram(data) {
  must(data.length > 0 && data.length <= maxDatagram && data[0] <= allFlags, malformed);
  const [flags] = data;
  let at = 1;
  /** @param {number} least @param {number} most */
  const read = (least, most) => {
    let value = 0;
    for (let i = 0, more = true; more; i++, at++) {
      must(at < data.length && i < longestVarint, malformed);
      value += (data[at] & 127) * 128 ** i;
      more = data[at] >= 128;
    }
    must(value >= least && value <= most, malformed);
    return value;
  };
  const ack = flags & Flag.ack ? { largest: read(1, Number.MAX_SAFE_INTEGER), held: read(0, maxUint32), missing: read(0, maxUint32) } : undefined;
  const number = flags & Flag.number ? read(1, Number.MAX_SAFE_INTEGER) : 0;
  if (flags & Flag.state) {
    must(number > 0 && data.length - at <= maxPayload, malformed);
    return { ack, number, state: data.subarray(at), messages: [] };
  }
  const messages = [];
  while (at < data.length) {
    const key = data[at++];
    const [sequenced, priority] = [key >= sequencedBit, (key >> 5) & 3];
    const after = sequenced ? read(0, Number.MAX_SAFE_INTEGER) : 0;
    const size = read(0, maxPayload);
    must(priority <= 2 && at + size <= data.length && (number > 0 || !sequenced), malformed);
    messages.push({ sequenced, priority, channel: key & 31, after, data: data.subarray(at, at + size) });
    at += size;
  }
  return { ack, number, messages };
}

/** Records which of the server's datagrams have been taken, and keeps sequenced messages in order. */
export class Receipts {
  #largest = 0;
  #largestAt = 0;
  #missing = 0;
  /** @type {Map<number, {onStream: number, after: number, number: number}>} by channel */
  #sequences = new Map();

  /** Records a number. It returns false for one that is a repeat, or too old for an ack to tell of. @param {number} number @param {number} now */
  take(number, now) {
    const step = number - this.#largest;
    if (step > 0) {
      // JavaScript takes a shift modulo 32.
      const kept = step < ackSpan ? this.#missing << step : 0;
      this.#missing = (kept | (2 ** Math.min(step - 1, ackSpan) - 1)) >>> 0;
      [this.#largest, this.#largestAt] = [number, now];
      return true;
    }
    const bit = step < 0 && step >= -ackSpan ? 1 << (-step - 1) : 0;
    if ((this.#missing & bit) === 0) return false;
    this.#missing = (this.#missing & ~bit) >>> 0;
    return true;
  }

  /** @param {number} now @returns {Ack} */
  ack(now) {
    return { largest: this.#largest, held: Math.min(Math.floor((now - this.#largestAt) / heldUnit), maxUint32), missing: this.#missing };
  }

  /** Reports whether a sequenced message in a datagram is to be delivered. @param {number} channel @param {number} after @param {number} number */
  inSequence(channel, after, number) {
    const last = this.#sequenceOf(channel);
    if (after < last.after || (after === last.after && number < last.number)) return false;
    [last.after, last.number] = [after, number];
    return true;
  }

  /** Is inSequence, for a message that was too large for a datagram and has come on the stream. @param {number} channel */
  inSequenceOnStream(channel) {
    const sequence = this.#sequenceOf(channel);
    sequence.onStream++;
    return this.inSequence(channel, sequence.onStream, 0);
  }

  /** @param {number} channel */
  #sequenceOf(channel) {
    const sequence = this.#sequences.get(channel) ?? { onStream: 0, after: 0, number: 0 };
    this.#sequences.set(channel, sequence);
    return sequence;
  }
}
