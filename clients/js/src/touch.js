// An entity that a step touches joins the scene. Once it has been out of reach for a while, it is drawn further and
// further behind the scene until it is back on its own timeline: see "Touches" in docs/protocol-tick-steps.md.

import { dot } from "./blend.js";
import { ReckonError } from "./errors.js";
import { moves, predict } from "./keyframe.js";
import { periodOf } from "./pace.js";
import { correct, lastKnown, ownTick } from "./position.js";
import { near, stopPredicting } from "./predict.js";
import { drawFields } from "./smooth.js";
import { compareIDs } from "./standins.js";
import { same } from "./values.js";
import { Smoothing } from "./welcome.js";

/**
 * @typedef {import("./ghost.js").Ghost} Ghost
 * @typedef {import("./scene.js").Member} Member
 * @typedef {import("./scene.js").Scene} Scene
 * @typedef {import("./welcome.js").Type} Type
 */

/** For how many seconds an entity is still drawn with the scene after a touch. */
const touchLinger = 0.25;
/** How much of its speed it gives up after that. */
const fallBackShare = 0.35;
/** The most seconds, beyond its period, for which the server keeps a change from one who touches it. */
const poseWait = 0.25;
/** After how many seconds without any pose nothing is taken to have changed. */
const silenceWait = 1;
/** More ticks than lie between the confirmed models and the live ones. */
const maxTrail = 256;

/** Has the trail end just before a tick. The client's own entities need none of their past. @param {Member} member @param {number} tick */
export function cutTrail(member, tick) {
  const kept = tick - member.trailFrom;
  if (!member.own && kept > 0 && kept <= member.trail.length) member.trail.length = kept;
  else [member.trail, member.trailFrom] = [[], tick];
}

/** @param {Member} member @param {number[]} place */
export function extendTrail(member, place) {
  if (member.trail.length === 2 * maxTrail) [member.trail, member.trailFrom] = [member.trail.slice(maxTrail), member.trailFrom + maxTrail];
  member.trail.push(place);
}

/** @param {number[]} a @param {number[]} b @param {number} share */
const between = (a, b, share) => a.map((x, i) => x + (b[i] - x) * share);

/** @param {number[]} a @param {number[]} b */
const minus = (a, b) => a.map((x, i) => x - b[i]);

/** @param {number[]} a @param {number[]} b @param {number} distance */
const within = (a, b, distance) => distance >= 0 && dot(minus(a, b), minus(a, b)) <= distance * distance;

/** @param {Scene} scene @param {Member} member */
const positionOf = ({ side }, { ghost, sim }) => ghost.type.layout.getAxes(sim[side].value);

/** @param {Scene} scene @param {number} touchedAt */
const lingers = ({ live, mirror }, touchedAt) => live.tick - touchedAt <= touchLinger * mirror.clock.tickRate;

/**
 * Returns the other entities of a type that are within a radius of the one being stepped, by rising ID.
 * @param {Scene} scene @param {Member} by @param {Type} type @param {number} radius @returns {[id: number, value: any][]}
 */
export function touch(scene, by, type, radius) {
  if (type.simulated) throw new ReckonError("schema", `"${type.layout.name}" is simulated, and cannot be touched`);
  if (scene.alone) return [];
  const { side, now } = scene;
  const [centre, touchedAt] = [positionOf(scene, by), by.own ? now.tick : by.touchedAt];
  if (side === "model" && lingers(scene, touchedAt)) reachFor(scene, by, type, centre, radius, touchedAt);
  const present = (/** @type {Member} */ { at }) => at[side] === now.tick || at[side] === now.tick - 1;
  const touched = scene.members.filter((e) => present(e) && e.ghost.type === type && e !== by && e.frame === by.frame && within(centre, positionOf(scene, e), radius));
  for (const member of touched) member.touchedAt = Math.max(member.touchedAt, touchedAt);
  return touched.sort((a, b) => compareIDs(a.ghost.id, b.ghost.id)).map(({ ghost, sim }) => [ghost.id, sim[side].value]);
}

/**
 * Has the entities of a type that may by now be within a radius join the scene, or stay in it.
 * @param {Scene} scene @param {Member} by @param {Type} type @param {number[]} centre @param {number} radius @param {number} touchedAt
 */
function reachFor(scene, by, type, centre, radius, touchedAt) {
  for (const id of scene.mirror.hooks({ type }).shown.keys()) {
    const ghost = scene.mirror.shown.get(id);
    if (!ghost || ghost === by.ghost || (ghost.model && !ghost.member) || ghost.written || ghost.marker || !mayBeWithin(scene, ghost, by, centre, radius)) continue;
    const member = ghost.member ?? adopt(scene, ghost);
    member.touchedAt = Math.max(member.touchedAt, touchedAt);
  }
}

/**
 * Whether an entity comes within a radius on its way from its last known place to where its path leads by the tick being stepped.
 * @param {Scene} scene @param {Ghost} ghost @param {Member} by @param {number[]} centre @param {number} radius
 */
function mayBeWithin({ now, mirror }, ghost, by, centre, radius) {
  const { position } = ghost.type.layout;
  if (!position) return within(centre, [0, 0, 0], radius);
  const key = ghost.path.latest;
  if (key.parent !== by.frame) return false;
  const [from, to] = [lastKnown(mirror.packets.arrivals, ghost, mirror.packets.arrivals.checked), Math.max(now.tick, key.tick)].map((tick) => predict(key, tick).map((x) => x * position.step));
  const way = minus(to, from);
  const share = Math.min(Math.max(dot(way, minus(centre, from)) / dot(way, way) || 0, 0), 1);
  return within(centre, between(from, to, share), radius + position.step);
}

/** Has an entity join the scene in the middle of a tick. The next rollback gives it a confirmed model. @param {Scene} scene @param {Ghost} ghost */
function adopt(scene, ghost) {
  const [member, pose] = [scene.join(ghost), serverState(scene, ghost)];
  [member.pending, member.at.model, member.frame] = [true, Math.min(pose.tick, scene.now.tick - 1), pose.parent];
  ghost.type.layout.store(member.sim.model.value, ghost.state);
  member.sim.model.setExact(ghost.state, pose.place, pose.numbers ?? []);
  scene.catchUp(member, { tick: scene.now.tick - 1, frame: 0 });
  member.startLive(member.at.model);
  return member;
}

/**
 * Returns a member's pose. Until the server's steps touch it too it has none, and its path stands in, at the latest
 * tick for which its fields hold.
 * @param {Scene} scene @param {Ghost} ghost @returns {NonNullable<Ghost["pose"]>}
 */
export function serverState({ confirmed, mirror: { packets: { arrivals } } }, ghost) {
  if (ghost.pose) return ghost.pose;
  const { path, updates, type: { tracked } } = ghost;
  let tick = tracked && moves(path.latest) ? lastKnown(arrivals, ghost, arrivals.checked) : Math.max(confirmed.tick, ghost.appliedAt);
  if (updates.length > 0) tick = Math.max(Math.min(tick, updates[0].tick - 1), 1);
  const { place, key } = tracked ? path.at(tick, arrivals) : { place: [0, 0, 0], key: undefined };
  return { tick, place: place.map((x) => Math.floor(x + 0.5)), parent: key?.parent ?? 0, input: 0, teleported: false, lastSpawn: 0 };
}

/** Follows a rollback, and notes if the confirmed steps have taken an entity away from its pose. @param {Member} member */
export function noteDeparture(member) {
  const { ghost: { pose, state, type }, sim: { model } } = member;
  if (member.own || member.movedAt !== 0 || !pose) return;
  if (!near(model.place, pose.place, 1) || type.layout.public.some(({ index }) => !same(model.fields[index], state[index]))) member.movedAt = member.at.model;
}

/**
 * Has a touched entity's pose hold for a later tick, if the client's steps have changed it and the server has long
 * said nothing. They must have lacked something, such as a hidden field.
 * @param {Scene} scene @param {Member} member
 */
export function restate({ confirmed, mirror: { clock } }, { ghost: { pose, type }, own, movedAt }) {
  const tick = Math.max(confirmed.tick, Math.trunc(clock.drawn - silenceWait * clock.tickRate));
  if (!pose || own || movedAt === 0 || tick - Math.max(movedAt, pose.tick) - periodOf(type.pace) <= poseWait * clock.tickRate) return false;
  pose.tick = tick;
  return true;
}

/** Returns where a member is drawn, in steps, but for corrections. @param {Scene} scene @param {Member} member */
export function placeOf(scene, { ghost, sim, lag, trail, trailFrom }) {
  if (lag === 0) return between(sim.previous, sim.model.place, scene.passed);
  const tick = scene.drawnTick - lag;
  if (tick < trailFrom && ghost.type.tracked) {
    const { place, key } = ghost.path.at(tick, scene.mirror.packets.arrivals);
    if (key.parent === ghost.frame) return place;
  }
  const last = trail.length - 1;
  const index = Math.min(Math.max(tick - trailFrom, 0), last);
  return between(trail[Math.floor(index)], trail[Math.min(Math.floor(index) + 1, last)], index % 1);
}

/** Lets a member that is out of reach fall behind, and brings back one that is in reach again. @param {Scene} scene @param {Member} member */
export function fallBack(scene, member) {
  if (!member.own && !lingers(scene, member.touchedAt)) {
    member.lag = Math.min(member.lag + fallBackShare * scene.mirror.frame.elapsed, Math.max(scene.drawnTick - timeline(scene, member.ghost), member.lag));
  } else if (member.lag > 0) {
    const before = placeOf(scene, member);
    member.lag = 0;
    correct(member.ghost, before, placeOf(scene, member));
  }
}

/** Returns the tick at which a member would be drawn if it were not predicted. @param {Scene} scene @param {Ghost} ghost */
export function timeline({ mirror: { clock, packets } }, ghost) {
  const { tracked, smoothing } = ghost.type;
  if (!tracked || smoothing === Smoothing.snap) return packets.newest;
  return smoothing === Smoothing.extrapolate ? clock.drawn + clock.lead : ownTick(clock, ghost);
}

/** Hands a member back to its path if it has fallen back that far, and returns whether it did. @param {Scene} scene @param {Member} member */
export function release(scene, { ghost, own, touchedAt, lag, changed }) {
  if (own || lingers(scene, touchedAt) || lag < scene.drawnTick - timeline(scene, ghost)) return false;
  ghost.member = undefined;
  stopPredicting(ghost);
  scene.mirror.draw(ghost);
  if (!changed) drawFields(scene.mirror, ghost);
  return true;
}
