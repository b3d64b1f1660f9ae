// Reads the game's controls once a tick, and remembers them for prediction: see "Inputs" in docs/protocol-prediction.md.

import { Writer } from "./bits.js";
import { toRaw } from "./bytes.js";
import { guarded, ReckonError } from "./errors.js";
import { Kind } from "./message.js";
import { Mode } from "./socket.js";

const maxFrame = 900;
/** The most frames in one message. */
const maxFramesPerMessage = 32;
/** How many frames are kept for prediction to replay. At 30 Hz they cover a round trip of eight seconds. */
const maxFrames = 256;
/** How many missed ticks one update makes up for. */
const maxFramesPerUpdate = 8;
const maxHold = 64;
/** How many messages carry each frame, if they can be lost. A WebSocket loses nothing, so there no frame is sent twice. */
const repeats = 10;
/** The seconds over which a shift is spread, and the largest. */
const shiftTime = 1;
const maxShift = 0.5;
/** A frame states the tick being drawn, the lead and the spare delay in this many parts of a tick. */
const viewUnits = 32;

/**
 * @typedef {object} Frame
 * @property {number} drawn
 * @property {number} lead
 * @property {number} spare
 * @property {number} snapped
 * @property {number} received
 * @property {string} body raw
 * @property {[name: string, value: unknown][]} values as the server will see them
 */

export class Inputs {
  /** @type {Map<string, () => unknown>} */
  readers = new Map();
  /** The number of the latest frame, and how much of its tick has passed. */
  newest = 0;
  passed = 0;

  /** @type {import("./layout.js").Layout[]} */
  #layouts = [];
  /** @type {Frame[]} */
  #frames = [];
  #interval = 0;
  #next = -Infinity;
  #sampledAt = 0;
  #hold = 0;
  /** How many frames are yet to come early, and by how many milliseconds each. */
  #shift = { frames: 0, each: 0 };
  /** The length of the present frame's tick, which a shift changes. */
  #length = 0;
  /** The newest frame of each of the latest messages that the socket has taken, oldest first. */
  #sent = Array(repeats).fill(0);

  /** The number of the earliest frame remembered. */
  get oldest() {
    return this.newest + 1 - this.#frames.length;
  }

  /** @param {number} number */
  valuesOf(number) {
    return this.#frames[number - this.oldest].values;
  }

  /**
   * Yields, in the server's order, each of some inputs as a frame has it. If the frame lacks it, or is not remembered, it is zero.
   * @param {number} number @param {Map<string, unknown>} wanted by name @returns {Generator<[name: string, value: unknown, missing: boolean]>}
   */
  *valuesOrZero(number, wanted) {
    const values = new Map(this.#frames[number - this.oldest]?.values);
    for (const layout of this.#layouts) {
      const { name } = layout;
      if (wanted.has(name)) yield values.has(name) ? [name, values.get(name), false] : [name, shown(layout, layout.zero()), true];
    }
  }

  /** @param {import("./welcome.js").Welcome} welcome */
  restart({ inputs, dt }) {
    [this.#layouts, this.#interval] = [inputs, dt * 1000];
    [this.#frames, this.#next, this.#hold] = [[], -Infinity, 0];
    [this.#shift, this.#length] = [{ frames: 0, each: 0 }, this.#interval];
  }

  /** @param {number} ticks for which to make no frame */
  hold(ticks) {
    this.#hold = Math.min(ticks, maxHold);
  }

  /** Spreads a shift over the next frames, in place of any that is under way. @param {import("./message.js").Message} message @param {number} tickRate */
  shift({ index: earlier, number: later }, tickRate) {
    const most = Math.max(maxShift * tickRate, 1);
    const frames = Math.ceil(Math.max(shiftTime * tickRate, 2));
    // Times are whole nanoseconds, as in the Go client.
    const each = Math.trunc(((Math.min(earlier, most) - Math.min(later, most)) / frames) * Math.round(this.#interval * 1e6)) / 1e6;
    this.#shift = { frames, each };
  }

  /** @param {number} now @param {import("./clock.js").Clock} clock @param {import("./message.js").Send} send @param {boolean} lossy */
  update(now, { drawn, lead, spare, snapped, received }, send, lossy) {
    if (this.readers.size === 0) return;
    const interval = this.#interval;
    if (now - this.#next >= maxFramesPerUpdate * interval) this.#next = now;
    const before = this.newest;
    // A game that updates at the tick rate calls a little early or late. A quarter tick of grace
    // gives it one frame each time, rather than none and then two.
    for (; now - this.#next > -interval / 4; this.#next += this.#length) {
      this.#length = interval - (this.#shift.frames > 0 ? this.#shift.each : 0);
      this.#shift.frames--;
      if (this.#hold > 0) {
        this.#hold--;
        continue;
      }
      this.#frames.push({ drawn, lead, spare, snapped, received, ...sample(this.#layouts, this.readers) });
      if (this.#frames.length > maxFrames) this.#frames.shift();
      this.newest++;
      this.#sampledAt = this.#next;
    }
    this.passed = Math.min((now - this.#sampledAt + interval / 4) / this.#length, 1);
    if (this.newest === before) return;
    const body = encodeFrames(this.#frames.slice(this.#sent[lossy ? 0 : repeats - 1] - this.newest));
    if (send({ kind: Kind.input, number: this.newest, body }, Mode.unreliable)) this.#sent = [...this.#sent.slice(1), this.newest];
  }
}

/** Returns an input as the game gets it. @param {import("./layout.js").Layout} layout @param {import("./layout.js").State} state */
const shown = (layout, state) => (layout.single ? layout.show(state).value : layout.show(state));

/** Makes one frame's body. @param {import("./layout.js").Layout[]} layouts @param {Map<string, () => unknown>} readers */
export function sample(layouts, readers) {
  const w = new Writer();
  /** @type {Frame["values"]} */
  const values = [];
  for (const layout of layouts) {
    const read = readers.get(layout.name);
    const state = read && guarded(() => layout.captureInput(read()));
    w.flag(state !== undefined);
    if (!state) continue;
    layout.write(w, state);
    values.push([layout.name, shown(layout, state)]);
  }
  const body = toRaw(w.bytes());
  if (body.length > maxFrame) {
    throw new ReckonError("tooLarge", `one tick's inputs take ${body.length} bytes, and the most is ${maxFrame}: send the rest as events`);
  }
  return { body, values };
}

/** Encodes the last few of frames, newest first. @param {Omit<Frame, "values">[]} frames */
export function encodeFrames(frames) {
  const units = (/** @type {number} */ ticks) => Math.sign(ticks) * Math.round(Math.abs(ticks) * viewUnits) || 0;
  const beyondGap = (/** @type {Omit<Frame, "values">} */ frame) => Math.max(frame.received - frame.snapped, 0);
  const w = new Writer();
  let newer = frames[frames.length - 1];
  w.int(units(newer.drawn));
  w.uint(units(newer.lead));
  w.uint(units(newer.spare));
  w.int(newer.snapped - Math.trunc(units(newer.drawn) / viewUnits));
  w.gamma(beyondGap(newer));
  w.text(newer.body);
  for (const frame of frames.slice(-maxFramesPerMessage, -1).reverse()) {
    const same = frame.body === newer.body;
    if (!same && (w.length >> 3) + frame.body.length > maxFrame) break;
    w.flag(true);
    w.int(units(newer.drawn) - units(frame.drawn) - viewUnits);
    const usual = frame.snapped === newer.snapped - 1 && beyondGap(frame) === 0;
    w.flag(usual);
    if (!usual) {
      w.gamma(Math.max(newer.snapped - frame.snapped, 0));
      w.gamma(beyondGap(frame));
    }
    w.flag(same);
    if (!same) w.text(frame.body);
    newer = frame;
  }
  w.flag(false);
  return w.bytes();
}
