// What the page shares with the server: the shapes of game/schema.go, and the step of game/fly.go.

import { clamp, colors } from "/shared/stage.js";

/**
 * @typedef {import("/shared/stage.js").Point} Point
 * @typedef {{Pos: Point, HP: number}} Hull
 * @typedef {Hull & {Name: string, Team: number, Aim: number, Score: number, Ammo: number, Vel: Point, Edge: number, Paused: boolean}} Ship
 * @typedef {{Pos: Point, Ready: boolean}} Pickup
 * @typedef {{Points: number[], Leader: string, Record: number}} Scoreboard
 * @typedef {{Thrust: Point, Aim: number, Fire: boolean}} Stick
 * @typedef {Uint8Array} Shot its angle in 256ths of a turn, and its length in tenths of a metre
 *
 * @typedef {object} Setup as in lab/site.go
 * @property {number} Edge
 * @property {number} Sectors
 * @property {number} ViewRadius
 * @property {number} LeaveRadius
 * @property {number} GunRange
 * @property {number} Budget
 * @property {Record<string, number>} Rates
 * @property {string} Token
 * @property {number} [Levels] in a cluster
 *
 * @typedef {object} Game
 * @property {import("/reckon/index.js").Client} client
 * @property {Setup} setup
 * @property {import("/reckon/index.js").Entities<Ship>} ships
 * @property {import("/reckon/index.js").Entities<Hull>} npcs
 * @property {import("/reckon/index.js").Entities<Pickup>} pickups
 * @property {import("/reckon/index.js").Entities<Scoreboard>} scoreboards
 */

export const teamColors = [colors.red, colors.blue];
export const fullHP = 100;
export const npcHP = 50;

const topSpeed = 12;
const acceleration = 30;

/** The same arithmetic as game/fly.go, in the same order, so the server has nothing to correct. @param {Ship} ship @param {Stick} stick @param {number} dt */
export function fly(ship, { Thrust, Aim }, dt) {
  if (ship.HP === 0 || ship.Paused) return;
  const scale = topSpeed / Math.max(Math.sqrt(Thrust.X * Thrust.X + Thrust.Y * Thrust.Y), 1);
  [ship.Pos.X, ship.Vel.X] = glide(ship.Pos.X, ship.Vel.X, Thrust.X * scale, ship.Edge, dt);
  [ship.Pos.Y, ship.Vel.Y] = glide(ship.Pos.Y, ship.Vel.Y, Thrust.Y * scale, ship.Edge, dt);
  ship.Aim = Aim;
}

/** @param {number} pos @param {number} vel @param {number} wanted @param {number} edge @param {number} dt */
function glide(pos, vel, wanted, edge, dt) {
  const most = acceleration * dt;
  vel = clamp(wanted, vel - most, vel + most);
  pos += vel * dt;
  return pos < 0 || pos > edge ? [clamp(pos, 0, edge), 0] : [pos, vel];
}

/** @param {Game} game @param {number} id @returns {Hull | undefined} */
export const hullOf = (game, id) => game.ships.get(id) ?? game.npcs.get(id);

/** Returns the corner and the side of the sector that holds a point. @param {Setup} setup @param {Point} at */
export function sectorAt({ Edge, Sectors }, at) {
  const side = Edge / Sectors;
  const start = (/** @type {number} */ v) => clamp(Math.floor(v / side), 0, Sectors - 1) * side;
  return { X: start(at.X), Y: start(at.Y), side };
}
