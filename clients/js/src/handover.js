// An entity that this client writes or predicts is drawn ahead of the server's path. When it changes owner it passes
// from one timeline to the other, and this file keeps it from going back: see "Changes of owner" in docs/protocol-ownership.md.

import { changeFrame, frameOf, shiftFrom, takeUpFrame } from "./attach.js";
import { dot } from "./blend.js";
import { moves, predict } from "./keyframe.js";
import { Model } from "./model.js";
import { periodOf } from "./pace.js";
import { Smoothing } from "./welcome.js";

/**
 * @typedef {import("./blend.js").Change} Change
 * @typedef {import("./clock.js").Clock} Clock
 * @typedef {import("./ghost.js").Ghost} Ghost
 */

/**
 * For how many seconds, beyond its period, an entity that is drawn ahead waits for a path that stands still.
 * The path does so until the new owner's first write has reached the server.
 */
const handOverWait = 0.75;
/** The same for an entity that takes the place of a stand-in, whose path is about to begin. */
const takeOverWait = 0.1;
/** For how many seconds more the entity is kept from going back. */
const handOverTime = 2;
/** How much of its motion the entity gives up while its path catches up with it. */
const handBackShare = 0.7;

/**
 * Gives the game an entity's client fields, with the values of the server's grant.
 * @param {Ghost} ghost @param {import("./layout.js").State} state
 * @param {number[] | undefined} place @param {number | undefined} parent of the grant's frame, if it states one
 */
export function takeGrant(ghost, state, place, parent) {
  const { layout } = ghost.type;
  const carried = parent === 0;
  const reframed = place && !carried && (parent ?? 0) !== frameOf(ghost);
  if (reframed) changeFrame(ghost, parent ?? 0, true);
  else if (carried && ghost.writesPosition && !ghost.model) stopWritingPosition(ghost);
  if (carried) ghost.position.forEach((x, i) => layout.setAxis(ghost.value, i, x));
  else if (place) layout.setPosition(ghost.value, place);
  layout.store(ghost.value, state, layout.writable);
  ghost.carried = carried;
}

/**
 * Follows takeGrant. An extrapolated entity is drawn ahead of the granted values. If they are on its course, it stays as it is drawn.
 * @param {import("./mirror.js").Mirror} mirror @param {Ghost} ghost
 */
export function startWriting(mirror, ghost) {
  const { layout, smoothing } = ghost.type;
  if (!ghost.written && !ghost.attachment?.changing && !ghost.model && smoothing === Smoothing.extrapolate && grantedOnCourse(ghost)) {
    layout.setPosition(ghost.value, ghost.place);
    for (const f of ghost.smooth) layout.setField(ghost.value, f.field, f.drawn);
  }
  ghost.written = true;
  takeUpFrame(mirror, ghost);
}

/**
 * Whether the game's object is about where the entity was heading when its latest fields were sent.
 * It is not if the server has put the entity somewhere for its new owner.
 * @param {Ghost} ghost
 */
function grantedOnCourse({ type: { layout, tracked }, path, appliedAt, value }) {
  if (!tracked || !layout.position?.client || path.latest.jumpTick >= appliedAt) return false;
  const [key] = path.around(appliedAt - 1);
  const granted = layout.getExactPosition(value);
  const reach = path.reach(appliedAt - 2, appliedAt - 1) * periodOf(key.style.pace);
  return moves(key) && Math.hypot(...predict(key, appliedAt).map((x, i) => x - granted[i])) < reach;
}

/** Takes the ownership that a fields header gives, after the enter. @param {Clock} clock @param {Ghost} ghost @param {boolean} owned */
export function noteOwner(clock, ghost, owned) {
  const { layout, smoothing } = ghost.type;
  // The server sends a header to all who extrapolate a written entity, when that changes owner.
  const relayed = smoothing === Smoothing.extrapolate && (layout.writable.length > 0 || layout.position?.client);
  const drawnAhead = ghost.predicted || layout.position?.client || ghost.smooth.some((f) => f.field.client);
  if ((ghost.mine && !owned && drawnAhead) || relayed) ghost.waitsUntil = clock.now + handOverWait * clock.tickRate + periodOf(ghost.paceAt(ghost.appliedAt));
}

/** Gives an entity's client fields back to the server. @param {Ghost} ghost */
export function stopWriting(ghost) {
  if (!ghost.written) return;
  const { layout } = ghost.type;
  if (!ghost.model && ghost.writesPosition) stopWritingPosition(ghost);
  [ghost.written, ghost.carried] = [false, false];
  for (const f of ghost.smooth) {
    if (!ghost.model && f.field.client) f.handBack(f.field.codec.show(f.field.codec.capture(layout.getField(ghost.value, f.field))));
  }
  layout.store(ghost.value, ghost.state, layout.writable);
}

/** Hands an entity back to its path, from where the game has put it. @param {Ghost} ghost */
function stopWritingPosition(ghost) {
  const { layout } = ghost.type;
  [ghost.position, ghost.offset, ghost.frame] = [layout.getAxes(ghost.value), [0, 0, 0], frameOf(ghost)];
  rejoinPath(ghost, layout.getExactPosition(ghost.value));
}

/** Has an entity drawn from its path again, after the game or a step function has moved it to a place. @param {Ghost} ghost @param {number[]} place */
export function rejoinPath(ghost, place) {
  [ghost.raw, ghost.drawnAt, ghost.offPath, ghost.resting] = [place, 0, true, false];
  // A teleport that comes with the change of owner has yet to be shown.
  if (ghost.type.tracked) ghost.jumpedAt = Math.min(ghost.path.around(ghost.appliedAt - 1)[0].jumpTick, ghost.appliedAt - 1);
}

/** Whether an entity has changed owner lately. @param {Clock} clock @param {Ghost} ghost */
export const isHandingOver = (clock, ghost) => !ghost.predicted && clock.now < ghost.waitsUntil + handOverTime * clock.tickRate;

/**
 * Returns how much to leave of the offset of something that is being handed over, and whose path has moved
 * by step in this frame. An entity that snaps stays put until the path has passed it.
 * @param {import("./mirror.js").Mirror} mirror @param {Ghost} ghost @param {Change} step @param {Change} offset
 */
export function fadeAhead({ clock, frame }, ghost, step, offset) {
  const [share, fade] = ghost.type.smoothing === Smoothing.snap ? [1, 0] : [handBackShare, frame.fade];
  const [moved, along] = [dot(step, step), dot(step, offset)];
  if (along > 0) return Math.max(1 - (share * moved) / along, fade);
  return moved === 0 && clock.now < ghost.waitsUntil ? 1 : fade;
}

/**
 * Has an entity that has entered be drawn where its stand-in is, and go on from there. One that snaps is only ever
 * drawn where the server has had it.
 * @param {import("./mirror.js").Mirror} mirror @param {Ghost} ghost @param {any} standIn the game's object
 * @param {import("./attach.js").Attachment} [attachment] the stand-in's
 */
export function takeOver(mirror, ghost, standIn, attachment) {
  const { clock } = mirror;
  const { layout, smoothing } = ghost.type;
  if ((ghost.written && layout.position?.client) || (smoothing === Smoothing.snap && !ghost.predicted)) return;
  if (!ghost.predicted) ghost.waitsUntil = clock.now + takeOverWait * clock.tickRate + periodOf(ghost.paceAt(ghost.appliedAt));
  const from = new Model(layout);
  from.assign(standIn);
  from.read();
  const { position } = layout;
  if (position && !shiftFrom(mirror, ghost, layout.getAxes(from.value), attachment)) {
    [ghost.offset, ghost.position] = [from.place.map((x, i) => x - ghost.raw[i]), from.place.map((x) => x * position.step)];
    layout.setPosition(ghost.value, from.place);
  }
  for (const [i, f] of ghost.smooth.entries()) {
    if (ghost.written && f.field.client) continue;
    [f.offset, f.faded, f.moving] = [f.blend.between(f.raw, from.unrounded(ghost.type.smooth[i])), 1, true];
    layout.setField(ghost.value, f.field, f.drawn);
  }
}
