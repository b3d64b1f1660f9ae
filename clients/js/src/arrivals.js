// Which state packets have come, and so what the server's silence is worth: see "What silence means" in docs/protocol-state.md.

import { must, tooMuchState } from "./errors.js";

/** How many ticks a server may leave unacknowledged. */
const maxUnacked = 4096;
/** How many acknowledged ticks are remembered, at least. */
const keptArrivals = 256;

/**
 * @typedef {object} Arrival the packets of one tick that have come
 * @property {number} tick
 * @property {number} acked
 * @property {number} seq the lowest of their numbers
 * @property {number} come how many they are
 * @property {number} parts how many the tick has, or 0 until the last has come
 * @property {number} skipped
 * @property {boolean} withheld
 * @property {boolean} partial
 */

/** @param {Arrival} arrival */
const isWhole = (arrival) => arrival.come === arrival.parts;

/** @param {Arrival} arrival */
const isChecked = (arrival) => isWhole(arrival) && !arrival.partial;

/** Returns the tick of the packet that the server sent before an arrival's first. @param {Arrival} arrival */
const previousTick = (arrival) => arrival.tick - 1 - arrival.skipped;

export class Arrivals {
  /** The latest tick whose packets have all come, and which is not partial. An entity that they do not name was on course. */
  checked = 0;
  /** The latest checked tick before which no lost packet is still to be repaired. */
  certain = 0;
  /** The latest tick for which the server lacked bytes, or 0. */
  short = 0;
  /** The highest acknowledged tick that a header has given. */
  acked = 0;

  /** @type {Arrival[]} by tick */
  #ticks = [];

  /**
   * Returns the tick of the nearest packet received with a lower number, which a short header counts from.
   * It returns undefined for a packet that is too old to be read.
   * @param {number} seq
   */
  tickBefore(seq) {
    const before = this.#ticks.findLast((arrival) => arrival.seq < seq);
    if (before) return before.tick;
    return this.#ticks[0]?.tick <= this.acked ? undefined : 0;
  }

  /** Returns the index of the first arrival at or after a tick. @param {number} tick */
  #find(tick) {
    let [low, high] = [0, this.#ticks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ticks[middle].tick < tick) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Records a packet, and returns whether nothing is known to be missing before it. @param {number} seq @param {import("./header.js").Header} header */
  add(seq, { tick, acked, part, more, holds, partial, skipped, withheld }) {
    const ticks = this.#ticks;
    const at = this.#find(tick);
    if (ticks[at]?.tick !== tick) ticks.splice(at, 0, { tick, acked, seq, come: 0, parts: 0, skipped: 0, withheld: false, partial });
    const arrival = ticks[at];
    arrival.seq = Math.min(arrival.seq, seq);
    arrival.come++;
    if (part === 0) [arrival.skipped, arrival.withheld] = [skipped, withheld];
    if (!more) arrival.parts = part + 1;

    if (partial || holds) this.short = Math.max(this.short, tick);
    if (isChecked(arrival)) this.checked = Math.max(this.checked, tick);
    const intact = this.#follows(at);
    if (intact && isChecked(arrival)) this.certain = Math.max(this.certain, tick);
    // A late packet may close the gap before the newest.
    const last = ticks.length - 1;
    if (at < last && isChecked(ticks[last]) && this.#follows(last)) this.certain = ticks[last].tick;
    return intact;
  }

  /** Whether every packet has come between an arrival's acknowledged tick and itself. @param {number} at its index */
  #follows(at) {
    const ticks = this.#ticks;
    const { acked } = ticks[at];
    for (; previousTick(ticks[at]) > acked; at--) {
      if (ticks[at - 1]?.tick !== previousTick(ticks[at]) || !isWhole(ticks[at - 1])) return false;
    }
    return true;
  }

  /** Returns the latest tick before the given one up to which silence meant "on course". @param {number} tick */
  checkedBefore(tick) {
    const ticks = this.#ticks;
    const at = this.#find(tick);
    if (at === 0) return tick - 1; // it is older than all that is remembered
    const [before, next] = [ticks[at - 1], ticks[at]];
    // The ticks that the server skipped, with nothing to say, are as good as the packet before them.
    if (next && next.skipped > 0 && !next.withheld) {
      if (previousTick(next) <= next.acked || (before.tick === previousTick(next) && isChecked(before))) return tick - 1;
    }
    for (let i = at - 1; i >= Math.max(at - keptArrivals, 0); i--) if (isChecked(ticks[i])) return ticks[i].tick;
    return 0;
  }

  /** Takes a header's acknowledged tick, and forgets old ticks. @param {number} tick */
  acknowledge(tick) {
    this.acked = Math.max(this.acked, tick);
    const settled = this.#find(this.acked + 1);
    must(this.#ticks.length - settled <= maxUnacked, tooMuchState);
    if (settled > 2 * keptArrivals) this.#ticks.splice(0, settled - keptArrivals);
  }
}
