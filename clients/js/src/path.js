// The keyframes held of one entity, and the line through them: see "Motion" in docs/protocol-state.md.

import { changeDelay, unchanged } from "./delay.js";
import { impliedVelocity, lastSample, moves, noBase, predict, resolve } from "./keyframe.js";
import { lastSampled, nextSampled } from "./pace.js";

/** Bounds a path against a server that never lets it forget. */
const maxKeys = 1024;

/**
 * @typedef {import("./keyframe.js").Keyframe} Keyframe
 *
 * @typedef {object} Receipt
 * @property {number} sentAt the tick of the latest packet that carried the keyframe, which was in force until then at least
 * @property {number} until the last tick for which silence speaks for it, if the entity is on hold, or else Infinity
 *
 * @typedef {Keyframe & Receipt} PathKey
 */

/**
 * Returns the tick up to which a keyframe is known to have held, if silence means "on course" up to the given one.
 * @param {PathKey} key @param {number} tick
 */
export const heldUntil = (key, tick) => Math.max(Math.min(tick, key.until), key.sentAt);

/** @param {number[]} v */
const squared = (v) => v[0] * v[0] + v[1] * v[1] + v[2] * v[2];

/** The keyframes may be added in any order. */
export class Path {
  /** @type {PathKey[]} by tick */
  keys = [];
  /** It follows the changes of pace in the keyframes. */
  delay = unchanged;
  // A keyframe in the packet of tick #basedAt had this base, so no later packet has an older one.
  #base = 0;
  #basedAt = 0;
  /** No keyframe still to come has a base before this tick. */
  #oldestBase = 0;
  /** The tick of the latest hold. */
  #heldAt = 0;

  get latest() {
    return this.keys[this.keys.length - 1];
  }

  /** Whether the latest keyframe's velocity is near that of the one before. One that is not may come of a single jump. */
  get steady() {
    if (this.keys.length < 2) return false;
    const [before, after] = [this.keys[this.keys.length - 2].vel, this.latest.vel];
    return 4 * squared(after.map((v, i) => v - before[i])) <= Math.max(squared(before), squared(after));
  }

  /** Returns the index of the keyframe in force at a tick, or -1. @param {number} tick */
  #find(tick) {
    return this.keys.findLastIndex((key) => key.tick <= tick);
  }

  /** Returns the keyframe in force at a tick, or else the oldest, and the one after it. @param {number} tick @returns {[PathKey, PathKey | undefined]} */
  around(tick) {
    const index = Math.max(this.#find(tick), 0);
    return [this.keys[index], this.keys[index + 1]];
  }

  /**
   * Returns false if the base has not arrived. A base after acked is one that the server only hopes
   * has arrived, so it must be known to have been in force then.
   * @param {import("./keyframe.js").Delta} delta @param {{tick: number, acked: number}} header
   */
  add(delta, { tick, acked }) {
    const base = delta.base === 0 ? undefined : this.keys[this.#find(delta.base)];
    if (delta.base !== 0 && (!base || (delta.base > acked && base.sentAt < delta.base))) return false;
    this.#insert(resolve(delta, base ?? noBase), tick);
    if (this.#basedAt <= acked) {
      this.#oldestBase = Math.max(this.#oldestBase, this.#base);
      [this.#base, this.#basedAt] = [Math.min(delta.base, acked), tick];
    }
    if (this.keys.length > maxKeys) this.keys.splice(0, maxKeys / 2);
    return true;
  }

  /** @param {Keyframe} key @param {number} packetTick */
  #insert(key, packetTick) {
    const { keys } = this;
    let at = this.#find(key.tick);
    if (at < 0 || keys[at].tick < key.tick) {
      if (at >= 0 && at === keys.length - 1 && keys[at].style.pace !== key.style.pace) this.delay = changeDelay(this.delay, keys[at], key);
      at++;
      keys.splice(at, 0, Object.assign(key, { sentAt: 0, until: Infinity }));
    } else if (!key.implied) {
      Object.assign(keys[at], key);
    }
    if (packetTick > keys[at].sentAt) {
      // The hold that follows this packet may have overtaken it.
      [keys[at].sentAt, keys[at].until] = [packetTick, packetTick < this.#heldAt ? packetTick : Infinity];
    }
    for (let i = Math.max(at, 1); i < Math.min(at + 2, keys.length); i++) {
      if (keys[i].implied) keys[i].vel = impliedVelocity(keys[i - 1], keys[i]);
      // One viewer's frame can change with no jump of the entity: when it gains or loses sight of the parent.
      if (keys[i].parent !== keys[i - 1].parent && keys[i].jumpTick <= keys[i - 1].tick) keys[i].jumpTick = keys[i].tick;
    }
  }

  /** Takes the server's word, at a tick, that keyframes have been left out since the tick checked. @param {number} tick @param {number} checked */
  hold(tick, checked) {
    this.#heldAt = Math.max(this.#heldAt, tick);
    const key = this.keys[this.#find(tick)];
    if (key?.until === Infinity && key.sentAt < tick) key.until = Math.max(checked, key.sentAt);
  }

  /** Drops the keyframes needed neither to draw from a tick on, nor as a base. It keeps one more, for steady. @param {number} drawn */
  forget(drawn) {
    const needed = this.#find(Math.min(drawn, this.#oldestBase));
    if (needed > 1) this.keys.splice(0, needed - 1);
  }

  /**
   * Returns the place at a fractional tick, in steps, and the keyframe then in force.
   * @param {number} tick @param {import("./arrivals.js").Arrivals} arrivals
   */
  at(tick, arrivals) {
    const [key, next] = this.around(tick);
    const checked = next && next.tick > key.tick + 1 ? heldUntil(key, arrivals.checkedBefore(next.tick)) : 0;
    return { key, place: between(key, next, checked, tick) };
  }

  /** Returns how many steps an entity can believably cover between two ticks. @param {number} from @param {number} to */
  reach(from, to) {
    let [fastest, grid] = [0, 0];
    for (const key of this.keys.slice(Math.max(this.#find(from), 0))) {
      [fastest, grid] = [Math.max(fastest, Math.sqrt(squared(key.vel)) / 16), key.style.grid];
      if (key.tick >= to) break;
    }
    return (1.5 * fastest + 2 * grid + 1) * (to - from);
  }
}

/**
 * Returns the place at a fractional tick. It runs straight from one sample to the next. Past the last sample of key it
 * heads for next, or waits there if next is a teleport. With no next it follows the prediction.
 * @param {Keyframe} key in force @param {Keyframe | undefined} next @param {number} checked the tick up to which key held @param {number} tick
 */
function between(key, next, checked, tick) {
  if (next) {
    // The server sends no change of pace while an entity rests.
    const { pace } = moves(key) ? key.style : next.style;
    const last = Math.max(lastSampled(pace, Math.min(checked, next.tick - 1)), key.tick);
    if (tick >= last) {
      return next.jumpTick > key.tick ? predict(key, last) : along(predict(key, last), predict(next, next.tick), last, next.tick, tick);
    }
  }
  if (!moves(key)) return predict(key, key.tick);
  const whole = Math.max(Math.floor(tick), key.tick);
  const [from, to] = [lastSample(key, whole), nextSampled(key.style.pace, whole)];
  return along(predict(key, from), predict(key, to), from, to, tick);
}

/** @param {number[]} start @param {number[]} end @param {number} from the tick of start @param {number} to that of end @param {number} tick */
function along(start, end, from, to, tick) {
  const share = Math.max(tick - from, 0) / (to - from);
  return start.map((x, i) => x + (end[i] - x) * share);
}
