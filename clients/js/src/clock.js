// The common timeline: see "The drawn tick" in docs/protocol-drawing.md.

import { delayAt, restedAt } from "./delay.js";
import { clamp } from "./numbers.js";

// All in seconds.
/** The most delay added for jitter. */
const maxJitterDelay = 0.25;
/** How far off an arrival must be to count as a change of the server's timing, and how long the new timing must hold to be believed. */
const timingShift = 0.25;
/** How far the drawn tick may be from where it should be before it jumps there. */
const maxDrift = 0.5;
/** The time in which it makes up for most of a large drift. */
const driftTime = 0.3;
/** How long the drawn tick runs on after a packet that was expected has not come. */
export const maxSilence = 0.25;
/** The most, less one tick, by which an entity's delay holds back a teleport. */
const teleportWait = 0.1;

/** How much faster or slower than real time the drawn tick runs to make up for a small drift. */
const slew = 0.15;

/** @param {number} x @param {number} limit */
const within = (x, limit) => clamp(x, -limit, limit);

/** Decides which tick is drawn, from when packets arrive. It takes milliseconds, and keeps ticks. */
export class Clock {
  /** How many ticks after drawn the server is thought to be now. */
  lead = 0;
  /** The time of the latest frame, in ticks since the epoch began. */
  now = 0;
  /** The tick at which entities that snap are drawn: the latest with nothing missing. */
  snapped = 0;
  /** The latest tick of which a packet has arrived. */
  received = 0;

  #origin;
  #minDelay;
  // Of arrivals: their mean lateness, and their mean deviation from it.
  #lateness;
  #spread = 0;
  #samples = 0;
  #sampledAt = 0;
  /** When the server's timing last changed, or 0. */
  #shiftedAt = 0;

  /** @param {{tickRate: number, tick: number}} welcome @param {number} minDelay @param {number} now */
  constructor({ tickRate, tick }, minDelay, now) {
    this.tickRate = tickRate;
    this.#origin = now;
    this.#lateness = -tick;
    this.#minDelay = (minDelay / 1000) * tickRate;
    /** The tick of the common timeline. It falls only if the server has stood still while it had nothing to send. */
    this.drawn = tick - this.delay;
    /** How many ticks of the delay the game asked for beyond what the link needs. An entity's own delay is taken from those first. */
    this.spare = this.delay - this.#linkDelay;
  }

  /** The least delay at which the next tick has nearly always arrived. */
  get #linkDelay() {
    return 1.5 + Math.min(3 * this.#spread, maxJitterDelay * this.tickRate);
  }

  /** How many ticks behind the newest arrival the drawn tick aims to be. */
  get delay() {
    return Math.max(this.#linkDelay, this.#minDelay);
  }

  /** The tick up to which teleports are shown, whatever an entity's own tick is. */
  get teleportTick() {
    return Math.trunc(this.drawn - Math.max(teleportWait * this.tickRate - 1, 0));
  }

  /** Returns the tick at which an interpolated entity is drawn. @param {import("./delay.js").Delay} delay @param {number} pace */
  ownTick(delay, pace) {
    const soonest = this.drawn + this.spare;
    return Math.min(Math.max(soonest - delayAt(delay, soonest, pace), restedAt(delay, soonest)), this.drawn);
  }

  /** @param {number} time */
  #ticks(time) {
    return ((time - this.#origin) / 1000) * this.tickRate;
  }

  /** @param {number} tick the newest so far @param {number} arrived when its last packet did */
  addArrival(tick, arrived) {
    this.#sampledAt = this.#ticks(arrived);
    const off = this.#sampledAt - tick - this.#lateness;
    if (this.#samples === 0) {
      this.#lateness += off;
      this.#samples = 1;
      return;
    }
    if (Math.abs(off) > timingShift * this.tickRate) {
      this.#lateness += off;
      this.#samples = Math.max(this.#samples / 2, 1);
      this.#shiftedAt = this.#sampledAt;
      return;
    }
    // A server that makes up for a stall sends its ticks in a burst, which says nothing of the jitter.
    if (off < -0.5 && this.#shiftedAt !== 0 && this.#sampledAt - this.#shiftedAt < timingShift * this.tickRate) {
      this.#lateness += off;
      return;
    }
    this.#samples = Math.min(this.#samples + 1, 24);
    this.#lateness += off / this.#samples;
    this.#spread += (Math.abs(off) - this.#spread) / this.#samples;
  }

  /**
   * Moves the drawn tick on, and returns the ticks that passed.
   * @param {number} now @param {number} rtt @param {number} expected the tick of the next packet that is sure to be sent, or Infinity
   */
  advance(now, rtt, expected) {
    const { tickRate, delay } = this;
    const elapsed = Math.max(this.#ticks(now) - this.now, 0);
    this.now += elapsed;
    let drawn = this.drawn + elapsed;
    const behind = this.now - this.#lateness - delay - drawn;
    if (behind > maxDrift * tickRate) {
      drawn += behind;
    } else if (behind < -maxDrift * tickRate && this.#sampledAt - this.#shiftedAt >= timingShift * tickRate) {
      drawn += behind;
      this.drawn = drawn;
    } else {
      // The step is summed first, so that a tick that stands still stays exactly where it is.
      drawn = this.drawn + (elapsed + within(behind, elapsed * clamp(Math.abs(behind) / (driftTime * tickRate), slew, 1)));
    }
    this.drawn = Math.max(Math.min(drawn, expected + maxSilence * tickRate), this.drawn);

    const lead = delay + (rtt / 2000) * tickRate;
    this.lead = this.lead === 0 ? lead : this.lead + within(lead - this.lead, elapsed * slew);
    this.spare += within(delay - this.#linkDelay - this.spare, elapsed * slew);
    return elapsed;
  }
}
