// An attached entity's position is an offset, which is added to wherever its parent is drawn: see "Attached entities"
// in docs/protocol-attachment.md. When it changes frame, the difference becomes a shift that is soon gone.

/**
 * @typedef {import("./ghost.js").Ghost} Ghost
 * @typedef {import("./mirror.js").Mirror} Mirror
 */

/** The longest chain of entities, each attached to the next, not counting the last. */
export const maxDepth = 16;
/** The seconds in which an entity slides from where it was drawn in one frame to where it is drawn in another. */
const shiftTime = 0.3;

/** What is kept of an entity that is or has been attached, or has had another attached to it. */
export class Attachment {
  /** The ID of the parent from which the entity's position is an offset, or 0. */
  frame = 0;
  /** @type {Ghost | undefined} the parent in whose frame it is drawn */
  parent;

  /** From a change of frame until the new parent is shown, it stays at the position held, in the old frame. */
  changing = false;
  held = [0, 0, 0];
  /** The change is no teleport. */
  blends = false;
  /** It has yet to be drawn in any frame. */
  unplaced = false;

  shift = [0, 0, 0];
  /** By the clock's now. */
  shiftedAt = 0;
  /** @type {number | number[] | undefined} as it last was, once the entity has exited. held is then its place in the world. */
  orientation;

  /** @param {Partial<Attachment>} [values] */
  constructor(values) {
    Object.assign(this, values);
  }
}

/** Returns a + b × k. @param {number[]} a @param {number[]} b @param {number} k */
const add = (a, b, k) => a.map((x, i) => x + b[i] * k);

/** @param {number} seconds */
function shiftLeft(seconds) {
  const t = Math.min(Math.max(seconds / shiftTime, 0), 1);
  return 1 - t * t * (3 - 2 * t);
}

/** Returns the ID of the parent from which an entity's position is an offset, or 0. @param {Ghost} ghost */
export const frameOf = (ghost) => ghost.attachment?.frame ?? 0;

/** Returns an entity's position in its own frame. @param {Ghost} ghost */
const localPosition = (ghost) => (ghost.writesPosition ? ghost.type.layout.getAxes(ghost.value) : ghost.position);

/** Returns the orientation with which a parent is drawn. @param {Ghost} ghost */
function orientationOf({ type: { layout }, stage, attachment, value }) {
  return !layout.orientation || stage === "gone" ? attachment?.orientation : layout.getField(value, layout.orientation.field);
}

/**
 * Returns where an entity that has a position is drawn in the world, with the height last. There is no such place
 * until the entity that it is attached to has entered.
 * @param {Mirror} mirror @param {Ghost} ghost
 */
export function worldPosition({ clock }, ghost) {
  let position = [0, 0, 0];
  for (let depth = 0; depth <= maxDepth; depth++) {
    const { attachment } = ghost;
    if (!attachment) return add(position, localPosition(ghost), 1);
    const { parent, changing, held, unplaced, shift, shiftedAt } = attachment;
    if (unplaced) break;
    let offset = changing ? held : localPosition(ghost);
    if (parent) offset = parent.type.layout.turn(orientationOf(parent), offset);
    position = add(add(position, offset, 1), shift, shiftLeft((clock.now - shiftedAt) / clock.tickRate));
    if (!parent) return position;
    ghost = parent;
  }
  return undefined;
}

/** Follows the drawing of an entity's path or step function, before its position changes. @param {Mirror} mirror @param {Ghost} ghost */
export function followFrame(mirror, ghost) {
  if (!ghost.writesPosition && (ghost.frame !== frameOf(ghost) || ghost.jump)) changeFrame(ghost, ghost.frame, ghost.jump !== "teleport");
  ghost.jump = undefined;
  if (ghost.attachment?.changing || ghost.attachment?.parent) mirror.attached.push(ghost);
}

/** Takes the frame of a pose, and returns whether that has changed. @param {Ghost} ghost @param {number} parent @param {boolean} teleported */
export function notePose(ghost, parent, teleported) {
  const changed = parent !== ghost.frame;
  ghost.frame = parent;
  if (teleported) ghost.jump = "teleport";
  return changed;
}

/**
 * Notes that an entity's position is about to be replaced by one that does not follow from it.
 * @param {Ghost} ghost @param {number} frame @param {boolean} blends
 */
export function changeFrame(ghost, frame, blends) {
  if (!ghost.attachment && frame === 0 && !(blends && ghost.positioned)) return;
  ghost.attachment ??= new Attachment({ unplaced: !ghost.positioned });
  const { attachment } = ghost;
  if (!attachment.changing) [attachment.changing, attachment.held, attachment.blends] = [true, localPosition(ghost), true];
  attachment.frame = frame;
  attachment.blends &&= blends;
}

/**
 * Ends a change of frame, if the new parent is shown. That one's own change comes first, and so on for depth entities.
 * With entering set, it leaves alone those that have a place already.
 * @param {Mirror} mirror @param {Ghost} ghost
 */
export function takeUpFrame(mirror, ghost, entering = false, depth = maxDepth) {
  const { attachment } = ghost;
  if (!attachment || depth < 0 || (entering && !attachment.unplaced) || !(attachment.changing || attachment.parent?.stage === "gone")) return;
  const { frame } = attachment;
  const parent = mirror.shown.get(frame);
  if (frame !== 0) {
    if (!parent?.type.layout.position) return;
    takeUpFrame(mirror, parent, entering, depth - 1);
    if (!canCarry(parent, ghost)) return;
    parent.attachment ??= new Attachment();
  }
  const before = worldPosition(mirror, ghost);
  const blends = attachment.blends || !attachment.changing;
  Object.assign(attachment, new Attachment({ frame, parent, shiftedAt: mirror.clock.now }));
  const after = worldPosition(mirror, ghost);
  if (before && after && blends) attachment.shift = add(before, after, -1);
}

/**
 * Whether an entity has a place in the world that does not depend on child. Two that swap roles can each be in the
 * other's frame for a moment, since their timelines differ.
 * @param {Ghost} ghost @param {Ghost} child
 */
function canCarry(ghost, child) {
  for (let depth = 0; depth < maxDepth; depth++) {
    if (ghost === child || ghost.attachment?.unplaced) return false;
    if (!ghost.attachment?.parent) return true;
    ghost = ghost.attachment.parent;
  }
  return false;
}

/** Whether an entity that is due to enter could not be drawn anywhere yet. @param {Mirror} mirror @param {Ghost} ghost @param {number} horizon */
export function awaitsParent({ shown }, ghost, horizon) {
  const { path, updates } = ghost;
  const [first, latest] = path.latest ? [path.around(ghost.enteredAt)[0], path.latest] : [updates[0]?.pose, updates.at(-1)?.pose];
  if (!first?.parent || shown.has(first.parent) || ghost.leftAt <= horizon) return false;
  if (latest?.parent && !shown.has(latest.parent)) return true;
  // That parent may never come, so the entity starts from its later frame.
  if (path.latest) ghost.drawnAt = path.latest.tick;
  return false;
}

/**
 * Has an entity slide from where its stand-in is, if that is in another frame, and returns whether it is.
 * @param {Mirror} mirror @param {Ghost} ghost @param {number[]} held @param {Attachment} [standIn]
 */
export function shiftFrom(mirror, ghost, held, standIn) {
  if ((standIn?.frame ?? 0) === frameOf(ghost)) return false;
  ghost.attachment = new Attachment({ frame: frameOf(ghost), parent: standIn?.parent, changing: true, held, blends: true });
  mirror.attached.push(ghost);
  return true;
}

/** Fixes an exiting entity where it is, for those that are still drawn in its frame. @param {Mirror} mirror @param {Ghost} ghost */
export function leaveBehind(mirror, ghost) {
  if (!ghost.attachment) return;
  const held = worldPosition(mirror, ghost);
  ghost.attachment = new Attachment({ changing: true, held: held ?? [0, 0, 0], unplaced: !held, orientation: orientationOf(ghost) });
}
