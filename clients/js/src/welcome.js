// The welcome, and the schema that it describes, checked and compiled.

import { toHex } from "./bytes.js";
import { must } from "./errors.js";
import { Layout } from "./layout.js";
import { paceOf, periodOf } from "./pace.js";
import { unpack } from "./msgpack.js";
import { Signatures } from "./signatures.js";

export const Smoothing = Object.freeze({ interpolate: 0, extrapolate: 1, snap: 2 });
export const maxTick = 2 ** 40;
const maxDefinitions = 4096;
/** The version of the state packets that this client reads. */
const stateFormat = 2;

/**
 * One of the server's entity types.
 * @typedef {object} Type
 * @property {Layout} layout
 * @property {number} smoothing
 * @property {boolean} simulated
 * @property {boolean} predicted whether the server has a step function for it
 * @property {boolean} tracked whether it has keyframes
 * @property {number} pace
 * @property {SmoothType[]} smooth the fields that are drawn smoothly
 * @property {number} fieldDelay the most ticks by which one of those is drawn behind its entity, whose keyframes it still needs
 *
 * @typedef {{field: import("./layout.js").Field, blend: import("./blend.js").Blend, pace: number}} SmoothType
 */

/** @typedef {ReturnType<typeof readWelcome>} Welcome */

/** @param {Uint8Array} body */
export function readWelcome(body) {
  const { epoch, room, player, secret, grace, tickRate, tick, after, origin, seed, schema, received = 0, since = 0 } = unpack(body);
  must(
    [epoch, tick, after, origin, received, since].every((n) => Number.isSafeInteger(n) && n >= 0) && tick <= maxTick &&
      typeof room === "string" && typeof secret === "string" && player instanceof Uint8Array && player.length === 16 &&
      Number.isFinite(tickRate) && tickRate >= 1 && tickRate <= 1000 && typeof grace === "number" && grace >= 0 && schema,
    "malformed welcome",
  );
  must(schema.format === stateFormat, `the state packets are not of format ${stateFormat}`);
  const types = definitions(schema.types).map((type) => readType(type, tickRate));
  const inputs = definitions(schema.inputs).map((layout) => new Layout(layout));
  for (const layouts of [types.map((type) => type.layout), inputs]) {
    must(new Set(layouts.map((layout) => layout.name)).size === layouts.length, "the schema repeats a name");
  }
  return {
    .../** @type {Record<"epoch" | "grace" | "tickRate" | "tick" | "after" | "origin" | "received" | "since", number>} */ ({
      epoch, grace, tickRate, tick, after, origin, received, since,
    }),
    room, secret, types, inputs,
    messages: definitions(schema.messages).map(String),
    signatures: new Signatures(definitions(schema.signatures), schema.shapes ?? []),
    maxRates: definitions(schema.maxRates).map(Number),
    player: toHex(player).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
    seed: BigInt(seed),
    /** The seconds that a step function is given: Go's time.Duration holds whole nanoseconds. */
    dt: Math.floor(1e9 / tickRate) / 1e9,
  };
}

/** @param {unknown} list @returns {any[]} */
function definitions(list) {
  list ??= [];
  must(Array.isArray(list) && list.length <= maxDefinitions, "the schema has a malformed or overlong list");
  return list;
}

/** @param {any} description @param {number} tickRate @returns {Type} */
function readType({ layout: described, smoothing = 0, rate = 0, simulated = false, predicted = false }, tickRate) {
  must([0, 1, 2].includes(smoothing) && typeof rate === "number" && rate >= 0, "impossible smoothing or rate");
  const layout = new Layout(described);
  const smooth = simulated || smoothing === Smoothing.snap ? [] : layout.smooth;
  return {
    layout, smoothing,
    simulated: Boolean(simulated),
    predicted: Boolean(predicted),
    // Smooth fields need keyframes even without a position, to tell the entity's pace.
    tracked: !simulated && (Boolean(layout.position) || layout.smooth.length > 0),
    pace: paceOf(rate, tickRate),
    smooth: smooth.map((field) => ({ field, blend: /** @type {import("./blend.js").Blend} */ (field.codec.blend), pace: paceOf(field.rate, tickRate) })),
    fieldDelay: smooth.reduce((most, field) => Math.max(most, periodOf(paceOf(field.rate, tickRate)) - 1), 0),
  };
}
