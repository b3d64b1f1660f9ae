// How far behind the common timeline one entity is drawn: see "Each entity's delay" in docs/protocol-drawing.md.
// The server works out the same, to rewind.

import { moves } from "./keyframe.js";
import { periodOf } from "./pace.js";

/** How many ticks of delay an entity sheds in each tick, once its pace is faster. */
const shrinkRate = 0.25;
/** More changes of pace than fit between the newest keyframe and the drawn tick. */
const maxChanges = 8;

/**
 * @typedef {import("./keyframe.js").Keyframe} Keyframe
 *
 * @typedef {readonly {start: number, end: number, from: number, to: number, rest?: number}[]} Delay the latest changes,
 * oldest first. Each takes the delay from one value to another between two ticks of the common timeline. rest is the
 * tick of the keyframe at rest during which it does so, if any.
 */

/** The delay of an entity whose pace has never changed. @type {Delay} */
export const unchanged = [];

/** Returns the delay at a tick of the common timeline. @param {Delay} delay @param {number} tick @param {number} pace of the latest keyframe */
export function delayAt(delay, tick, pace) {
  if (delay.length === 0) return periodOf(pace) - 1;
  const change = delay.findLast(({ start }) => tick >= start);
  if (!change) return delay[0].from;
  const { start, end, from, to } = change;
  return tick >= end ? to : from + ((to - from) * (tick - start)) / (end - start);
}

/**
 * Returns the delay after a keyframe whose pace differs from that of the one before it.
 * @param {Delay} delay @param {Keyframe} before @param {Keyframe} after @returns {Delay}
 */
export function changeDelay(delay, before, after) {
  const start = after.tick - 1;
  const [from, to] = [delayAt(delay, start, before.style.pace), periodOf(after.style.pace) - 1];
  const kept = delay.slice(1 - maxChanges);
  if (!moves(before) && before.tick + from < start) {
    // The entity is already drawn at rest, where a change of delay cannot be seen.
    const stopped = reaches(delay, before.tick, before.style.pace);
    return [...kept, { start: stopped, end: stopped, from: stopped - before.tick, to, rest: before.tick }];
  }
  // With a longer delay, the entity reaches the keyframe just as the sample after it is needed.
  return [...kept, { start, end: to > from ? after.tick + to : start + (from - to) / shrinkRate, from, to }];
}

/**
 * Returns the tick of the common timeline at which an entity is drawn at a tick of its path.
 * @param {Delay} delay @param {number} tick @param {number} pace
 */
function reaches(delay, tick, pace) {
  const change = delay.findLast(({ start, from }) => tick >= start - from);
  if (!change) return tick + delayAt(delay, -Infinity, pace);
  const { start, end, from, to } = change;
  const [first, last] = [start - from, end - to]; // of the path, during the change
  return tick >= last ? tick + to : start + ((end - start) * (tick - first)) / (last - first);
}

/**
 * Returns the tick of the rest during which the delay last changed, as of a tick of the common timeline. A longer
 * delay does not take the entity back before it.
 * @param {Delay} delay @param {number} tick
 */
export function restedAt(delay, tick) {
  return delay.findLast(({ start, rest }) => rest !== undefined && tick >= start)?.rest ?? -Infinity;
}
