// Where an entity is drawn: see "What is drawn when" in docs/protocol-drawing.md. Corrections are hidden: whatever news
// moves the entity by is added back as an offset, which fades.

import { isChange } from "./blend.js";
import { maxSilence } from "./clock.js";
import { fadeAhead, isHandingOver } from "./handover.js";
import { lastSample, moves } from "./keyframe.js";
import { everyTick, lastSampled, periodOf } from "./pace.js";
import { heldUntil } from "./path.js";
import { Smoothing } from "./welcome.js";

/**
 * @typedef {import("./clock.js").Clock} Clock
 * @typedef {import("./ghost.js").Ghost} Ghost
 * @typedef {import("./mirror.js").Mirror} Mirror
 */

/** The seconds for which an interpolated entity carries on past its last sample, when the next has not come. */
const maxGuess = 0.1;
/** For this many seconds after the server has lacked bytes, nothing carries on so. */
const shortageMemory = 2;
/** How much faster than real time an entity's own tick runs at most, unless it is catching up. */
const maxTimeScale = 1.45;

/**
 * Adds a keyframe to an entity's path, and returns false if its base is missing.
 * @param {Ghost} ghost @param {import("./keyframe.js").Delta} delta @param {import("./header.js").Header} header
 * @param {Clock} clock @param {import("./arrivals.js").Arrivals} arrivals
 */
export function extendPath(ghost, delta, header, clock, arrivals) {
  const { path } = ghost;
  const before = path.latest && { ...path.latest };
  if (!path.add(delta, header)) return false;
  if (ghost.resting) wake(ghost, before, clock, arrivals);
  // In good time, a keyframe changes only the part of the path that is yet to be drawn.
  const inTime = before && moves(before) && path.latest.tick > before.tick && path.latest.tick === header.tick && !ghost.guessed &&
    ghost.drawnAt <= lastSample(before, heldUntil(before, arrivals.checkedBefore(header.tick)));
  ghost.amended ||= !inTime;
  return true;
}

/**
 * Follows a new keyframe of a resting entity, whose own tick has not been kept up.
 * @param {Ghost} ghost @param {Ghost["path"]["latest"]} rest
 * @param {Clock} clock @param {import("./arrivals.js").Arrivals} arrivals
 */
function wake(ghost, rest, clock, arrivals) {
  const { path, type } = ghost;
  const restingSince = rest.tick;
  [ghost.resting, ghost.drawnAt] = [false, restingSince];
  if (type.smoothing === Smoothing.interpolate) {
    // If the keyframe is late, the entity sets off from where it rested, and catches up along its path.
    ghost.drawnAt = Math.max(restingSince, Math.min(clock.ownTick(path.delay, path.latest.style.pace), setsOffAt(rest, path.latest, arrivals)));
  }
  if (type.smoothing === Smoothing.extrapolate) ghost.drawnAt = Math.max(restingSince, clock.drawn + clock.lead);
}

/**
 * Returns the sample at which an entity leaves a rest for the keyframe after it.
 * @param {Ghost["path"]["latest"]} rest @param {import("./keyframe.js").Keyframe} next @param {import("./arrivals.js").Arrivals} arrivals
 */
function setsOffAt(rest, next, arrivals) {
  return lastSampled(next.style.pace, heldUntil(rest, arrivals.checkedBefore(next.tick)));
}

/**
 * Extends the tick that an interpolated entity can reach in this frame by its rests on the way to the tick wanted.
 * Time at rest is not made up for.
 * @param {Ghost} ghost @param {number} inReach @param {number} wanted @param {import("./arrivals.js").Arrivals} arrivals
 */
function withRests({ path, type, drawnAt }, inReach, wanted, arrivals) {
  for (let at = drawnAt; at <= inReach && inReach < wanted && type.smoothing === Smoothing.interpolate;) {
    const [key, next] = path.around(at);
    if (!next) break;
    if (!moves(key)) inReach += Math.max(setsOffAt(key, next, arrivals) - at, 0);
    at = next.tick;
  }
  return inReach;
}

/**
 * Returns the latest tick at which an entity's place is known, if silence holds up to checked.
 * @param {import("./arrivals.js").Arrivals} arrivals @param {Ghost} ghost @param {number} checked
 */
export function lastKnown(arrivals, { path: { latest }, leftAt }, checked) {
  const held = heldUntil(latest, checked);
  return lastSample(latest, leftAt === Infinity ? held : Math.min(held, arrivals.checkedBefore(leftAt)));
}

/** Returns the tick at which an interpolated entity should be drawn. @param {Clock} clock @param {Ghost} ghost */
export function ownTick(clock, { path }) {
  const { pace } = path.latest.style;
  if (pace === everyTick && path.delay.length === 0) return clock.drawn;
  const tick = clock.ownTick(path.delay, pace);
  // A slow entity skips ahead to its new place, and waits there for its own tick to catch up.
  const [{ jumpTick }] = path.around(clock.teleportTick);
  return jumpTick <= clock.teleportTick ? Math.max(tick, jumpTick) : tick;
}

/** Returns the tick at which to draw an entity on its path, and whether that is a guess. @param {Mirror} mirror @param {Ghost} ghost */
function pathTick(mirror, ghost) {
  const { clock, frame, packets: { arrivals } } = mirror;
  const { latest } = ghost.path;
  if (ghost.type.smoothing === Smoothing.snap) {
    // An implied velocity is wrong if the keyframe before it is missing. A hold may then have taken the place of the repair.
    let trusted = Infinity;
    if (latest.implied && latest.until !== Infinity) trusted = lastSample(latest, Math.floor(ghost.drawnAt));
    else if (latest.implied && latest.sentAt > arrivals.certain) trusted = lastSample(latest, arrivals.certain);
    return { tick: Math.min(lastKnown(arrivals, ghost, arrivals.certain), trusted), guess: false };
  }
  const last = lastKnown(arrivals, ghost, arrivals.checked);
  let tick;
  let limit = last;
  if (ghost.type.smoothing === Smoothing.extrapolate) {
    tick = clock.drawn + clock.lead;
    limit += periodOf(latest.style.pace) + maxSilence * clock.tickRate + clock.lead;
  } else {
    tick = ownTick(clock, ghost);
    if (tick > limit && mayGuess(mirror, ghost, last)) limit += maxGuess * clock.tickRate;
  }
  if (!moves(latest)) limit = Infinity;
  const inReach = ghost.drawnAt + frame.elapsed * maxTimeScale;
  if (tick > inReach && ghost.drawnAt !== 0) {
    const [key] = ghost.path.around(Math.min(tick, limit));
    if (key.jumpTick <= ghost.jumpedAt) tick -= Math.max(tick - withRests(ghost, inReach, tick, arrivals), 0) * frame.catchUp;
  }
  tick = Math.max(Math.min(tick, limit), ghost.drawnAt);
  return { tick, guess: tick > last };
}

/** Whether an entity can be expected to go on as it did up to its last sample. @param {Mirror} mirror @param {Ghost} ghost @param {number} last */
function mayGuess({ clock, packets: { arrivals, newest } }, { path, leftAt }, last) {
  const short = arrivals.short !== 0 && newest - arrivals.short < shortageMemory * clock.tickRate;
  return !short && leftAt === Infinity && path.latest.until === Infinity && (last > path.latest.tick || path.steady);
}

/** Finds an entity on its path. It returns where that, as it is now known, had it last frame. @param {Mirror} mirror @param {Ghost} ghost */
export function follow(mirror, ghost) {
  const { path } = ghost;
  const { arrivals, reordered } = mirror.packets;
  let then = ghost.raw;
  const wanted = pathTick(mirror, ghost);
  // While it was drawn ahead, it may have made a jump that the path has yet to reach.
  if (ghost.offPath && path.around(wanted.tick)[0].jumpTick < ghost.jumpedAt) wanted.tick = Math.max(wanted.tick, path.around(ghost.appliedAt - 1)[0].tick);
  const { place, key } = path.at(wanted.tick, arrivals);
  const tick = Math.max(wanted.tick, key.tick); // a new entity waits at its first keyframe
  if ((ghost.drawnAt === 0 && !ghost.offPath) || key.jumpTick > ghost.jumpedAt || key.parent !== ghost.frame || (!ghost.positioned && ghost.type.layout.position)) {
    ghost.jump = key.teleportTick > ghost.jumpedAt ? "teleport" : (ghost.jump ?? "frame");
    [ghost.offset, ghost.jumpedAt, ghost.frame] = [[0, 0, 0], Math.max(key.jumpTick, ghost.jumpedAt), key.parent];
  } else if (ghost.offPath) {
    ghost.offset = ghost.offset.map((x, i) => x + (ghost.raw[i] - place[i]));
  } else {
    if (ghost.amended || reordered) {
      then = path.at(ghost.drawnAt, arrivals).place;
      correct(ghost, ghost.raw, then);
    }
    const until = Math.min(tick, ghost.doubtedAt);
    if (ghost.drawnAt < until) restrain(ghost, then, path.at(until, arrivals).place, path.reach(ghost.drawnAt, until));
  }
  ghost.raw = place;
  ghost.drawnAt = tick;
  ghost.guessed = wanted.guess;
  ghost.amended = false;
  ghost.offPath = false;
  ghost.resting = key === path.latest && !moves(key);
  path.forget(tick - ghost.type.fieldDelay);
  return then;
}

/** Keeps an entity where it was drawn, though its model moved from one place to another. @param {Ghost} ghost @param {number[]} from @param {number[]} to */
export function correct(ghost, from, to) {
  if (ghost.type.smoothing !== Smoothing.snap) ghost.offset = ghost.offset.map((x, i) => x + (from[i] - to[i]));
}

/**
 * Turns whatever of a frame's move is beyond reach into a correction. A path that lacks a keyframe
 * has a step where the next one takes over.
 * @param {Ghost} ghost @param {number[]} from @param {number[]} to @param {number} reach
 */
function restrain(ghost, from, to, reach) {
  const moved = Math.hypot(...to.map((x, i) => x - from[i]));
  if (moved > Math.abs(reach)) correct(ghost, from.map((x, i) => x + ((to[i] - x) * reach) / moved), to);
}

/** Shrinks the offset. @param {Mirror} mirror @param {Ghost} ghost @param {number[]} before where the path had the entity in the frame before */
export function fadeOffset(mirror, ghost, before) {
  const { raw, offset } = ghost;
  if (!isChange(offset)) return;
  const fade = isHandingOver(mirror.clock, ghost) ? fadeAhead(mirror, ghost, raw.map((x, i) => x - before[i]), offset) : mirror.frame.fade;
  for (let i = 0; i < 3; i++) offset[i] = Math.abs(offset[i] * fade) < 0.25 ? 0 : offset[i] * fade;
}

/** Follows a fall of the drawn tick, which an entity's own ticks otherwise never do. @param {Ghost} ghost @param {number} drawn */
export function setBack(ghost, drawn) {
  if (ghost.drawnAt > drawn && !ghost.model) [ghost.drawnAt, ghost.amended] = [Math.max(drawn, 1), true];
  for (const f of ghost.smooth) f.drawnAt = Math.min(f.drawnAt, drawn);
}
