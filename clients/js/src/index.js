// Reckon's client for browsers and Node. docs/javascript.md is its manual.

export { connect } from "./client.js";
export { ReckonError } from "./errors.js";

/** @import { Game } from "./types.js" */

/** @typedef {import("./client.js").Options} Options */
/** @typedef {import("./rpc.js").From} From */
/**
 * @template {Game} [G=any]
 * @typedef {import("./client.js").Client<G>} Client
 */
/**
 * @template {Game} [G=any]
 * @typedef {import("./scene.js").Step<G>} Step
 */
/**
 * @template [T=any]
 * @template {Game} [G=any]
 * @typedef {import("./entities.js").Entities<T, G>} Entities
 */
/**
 * @template T
 * @typedef {import("./types.js").Sent<T>} Sent
 */
