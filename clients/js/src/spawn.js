// What a step spawns is shown by a stand-in, a member of the scene that the server knows nothing of. A rollback takes
// every stand-in out of the scene unless it is confirmed, and the step that spawned it claims it back as it is replayed:
// see "Spawns" in docs/protocol-tick-steps.md.

import { Ghost } from "./ghost.js";
import { takeOver } from "./handover.js";
import { startSmoothing } from "./smooth.js";

/**
 * @typedef {import("./pose.js").Origin} Origin
 * @typedef {import("./scene.js").Member} Member
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./welcome.js").Type} Type
 * @typedef {{origin: Origin, shownAt: number, real?: Ghost}} StandIn shownAt is by the clock's now
 */

/** By how many seconds two spawns can differ and be taken for the same, and the fewest frames. */
const spawnSlack = 0.15;
const leastSlack = 3;
/** A stand-in waits for so many round trips, and so many seconds beyond them. */
const spawnTrips = 5;
const spawnWait = 0.75;
const maxArrivals = 1024;

/** Returns for how many ticks a stand-in waits for the server's entity. @param {Scene} scene */
const patience = ({ mirror: { frame, clock } }) => (spawnTrips * frame.roundTrip + spawnWait) * clock.tickRate;

/** Shows an entity that a step spawns, and returns its ID or 0. @param {Scene} scene @param {Member} by @param {Type} type @param {object} value */
export function spawn(scene, by, type, value) {
  if (typeof value !== "object" || value === null) throw new TypeError("what a step spawns must be an object");
  if (scene.alone || !by.own) return 0;
  const { side, now } = scene;
  const origin = { frame: now.frame, ordinal: scene.spawns++ };
  // A spawn that is only now found in a confirmed tick is shown by the server's entity.
  const member = nearestStandIn(scene, type, origin, ({ at }) => at[side] === 0) ?? (side === "model" ? newStandIn(scene, type, origin) : undefined);
  if (!member?.standIn) return 0;
  [member.standIn.origin, member.at[side]] = [origin, now.tick];
  const axes = type.layout.position?.axes.length;
  if (axes && axes === by.ghost.type.layout.position?.axes.length) member.frame = by.frame;
  if (!member.ghost.positioned && member.ghost.frame !== member.frame) {
    member.ghost.frame = member.frame;
    member.jump ||= scene.replaying || side === "confirmed"; // it has yet to be drawn, so a rollback has nothing to blend it from
  }
  member.sim[side].assign(value);
  if (side === "model") member.startLive(now.tick);
  return member.ghost.id;
}

/**
 * Returns the stand-in that is most likely to be for a spawn, among those that are free.
 * @param {Scene} scene @param {Type} type @param {Origin} origin @param {(member: Member, standIn: StandIn) => boolean} free
 */
function nearestStandIn({ members, mirror }, type, origin, free) {
  const slack = Math.max(spawnSlack * mirror.clock.tickRate, leastSlack);
  let nearest;
  let least = Infinity;
  for (const member of members) {
    const { standIn } = member;
    if (!standIn || member.ghost.type !== type || !free(member, standIn)) continue;
    const [frames, ordinals] = [Math.abs(standIn.origin.frame - origin.frame), Math.abs(standIn.origin.ordinal - origin.ordinal)];
    const off = frames + ordinals / (ordinals + 1);
    if (frames <= slack && off < least) [nearest, least] = [member, off];
  }
  return nearest;
}

/** Returns none if the frame is so old that a stand-in for it would already have been given up. @param {Scene} scene @param {Type} type @param {Origin} origin */
function newStandIn(scene, type, origin) {
  const { mirror } = scene;
  if (scene.seen - origin.frame > patience(scene) / 2) return undefined;
  const ghost = new Ghost(mirror.standInID(), type, 0);
  [ghost.mine, ghost.resting] = [true, true];
  mirror.show(ghost);
  startSmoothing(ghost, 0);
  const member = scene.join(ghost);
  // Outside a rollback there is nothing to blend from, and inside one it is not to be blended.
  [member.own, member.fresh, member.jump] = [true, scene.replaying, scene.replaying];
  member.standIn = { origin, shownAt: mirror.clock.now };
  return member;
}

/** Notes the first enter of an entity that the server's steps spawned. @param {Scene} scene @param {Ghost} ghost @param {Origin} origin */
export function arrive({ members, arrivals }, ghost, origin) {
  if (ghost.spawned || members.length === 0 || arrivals.length >= maxArrivals) return;
  ghost.spawned = true;
  arrivals.push({ ghost, origin });
}

/** Gives each entity that has arrived its stand-in, if it has one. Those that agree on their origin go first. @param {Scene} scene */
export function pairArrivals(scene) {
  for (const exactly of [true, false]) {
    scene.arrivals = scene.arrivals.filter(({ ghost, origin }) => {
      const agrees = (/** @type {Origin} */ { frame, ordinal }) => !exactly || (frame === origin.frame && ordinal === origin.ordinal);
      const standIn = nearestStandIn(scene, ghost.type, origin, (_, other) => !other.real && agrees(other.origin))?.standIn;
      if (standIn) standIn.real = ghost;
      return !standIn && exactly;
    });
  }
}

/**
 * Removes from the confirmed models what was spawned after one frame and up to another, unless the server's entity has come.
 * @param {Scene} scene @param {number} after @param {number} upTo
 */
export function takeBackSpawns({ members }, after, upTo) {
  for (const { standIn, at } of members) {
    if (standIn && !standIn.real && standIn.origin.frame > after && standIn.origin.frame <= upTo) at.confirmed = 0;
  }
}

/** Has a member exit if it is a stand-in whose time has come, and returns whether it did. @param {Scene} scene @param {Member} member */
export function retireStandIn(scene, { ghost, standIn, at }) {
  const { mirror } = scene;
  if (!standIn) return false;
  if (standIn.real?.stage === "shown") {
    ghost.why = "matched";
    takeOver(mirror, standIn.real, ghost.value, ghost.attachment);
  } else if (!standIn.real && at.model === 0) {
    ghost.why = "destroyed";
    if (mirror.withdraw(ghost)) return true;
  } else if (mirror.clock.now - standIn.shownAt <= patience(scene)) {
    return false;
  }
  mirror.exiting.push(ghost);
  return true;
}
