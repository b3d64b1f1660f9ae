// Decodes a pose: see "Poses" in docs/protocol-prediction.md.

import { must } from "./errors.js";
import { readNumbers } from "./model.js";
import { limit, readFramed } from "./vector.js";

/**
 * @typedef {{frame: number, ordinal: number}} Origin names one spawn by a player's steps
 *
 * @typedef {object} Pose the state from which a step function starts
 * @property {number[]} place
 * @property {number} parent the ID of the entity from which place is an offset, or 0
 * @property {number} input
 * @property {boolean} teleported
 * @property {import("./model.js").Numbers} [numbers] absent unless the pose is exact
 * @property {number} lastSpawn the frame in which the owner's steps last spawned, or 0 if that is long ago
 * @property {Origin} [origin] in the enter of an entity that they spawned
 */

/** @param {import("./bits.js").Reader} r @returns {Pose} */
export function readPose(r) {
  const [place, parent = 0] = readFramed(r);
  /** @type {Pose} */
  const pose = { place: place.map(limit), parent, input: r.uint(), teleported: r.flag(), lastSpawn: 0 };
  let exact = r.flag();
  // There is no teleport that is not exact, so these flags say that spawns follow.
  if (pose.teleported && !exact) {
    if (r.flag()) pose.lastSpawn = Math.max(pose.input - r.gamma(), 0);
    if (r.flag()) pose.origin = { frame: r.uint(), ordinal: r.gamma() };
    [pose.teleported, exact] = [r.flag(), r.flag()];
    must(pose.origin?.frame !== 0 && (exact || !pose.teleported), "malformed pose");
  }
  if (exact) pose.numbers = readNumbers(r);
  return pose;
}
