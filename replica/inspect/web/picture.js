// What a type's bytes buy: its updates, its levels and the error drawn, now and before the last change.

import { child, list, make, setText } from "./dom.js";
import { rate, short } from "./format.js";

/** @typedef {import("./api.js").Type} Type */

/** Keeps the figures from before the latest change of a type's settings or of a budget. */
export class Baseline {
  #room = "";
  #settings = "";
  /** @type {Type[] | undefined} */
  #last;
  /** @type {Type[] | undefined} */
  #before;
  /** The budgets of the clients in the last overview. @type {Map<string, number>} */
  #budgets = new Map();

  /**
   * Takes the next overview, and returns the figures from before the latest change, if there has been one.
   * @param {import("./api.js").Overview} overview
   */
  follow({ room, types, peers }) {
    const settings = JSON.stringify(types.map((t) => [t.rate, t.tolerance, t.maxtolerance, t.priority]));
    const budgetChanged = peers.some((p) => p.budget !== (this.#budgets.get(p.id) ?? p.budget));
    if (room !== this.#room) this.#before = undefined;
    else if (settings !== this.#settings || budgetChanged) this.#before = this.#last;
    [this.#room, this.#settings, this.#last] = [room, settings, types];
    this.#budgets = new Map(peers.map((p) => [p.id, p.budget]));
    return this.#before;
  }
}

/** @param {number} share */
const whole = (share) => `${Math.round(100 * share)}%`;

/** @param {import("./api.js").Level} level */
const levelName = ({ step, tier }) => (step ? `step ${step}` : tier ? `tier ${tier}` : "declared");

/**
 * Returns a label, a hint and a value for each row.
 * @param {Type} type
 */
function rowsOf({ bytes, updates, allowed, inScope, levels, waiting, error, placed }) {
  const [commonest] = [...(levels ?? [])].sort((a, b) => b.share - a.share);
  const coarser = (levels ?? []).reduce((sum, level) => sum + (level.step || level.tier ? level.share : 0), 0);
  return [
    ["Bytes", "To all clients together", rate(bytes)],
    ["Updates", "To all clients together", `${short(updates)}/s`],
    ["Rates allow", "The updates that there would be if every entity changed whenever it was due", `${short(allowed)}/s`],
    ["Not needed", "The share of those that dead reckoning saves, or for which nothing changed", allowed ? whole(Math.max(1 - updates / allowed, 0)) : "–"],
    ["Level", "The one that most entities in scope are on", commonest ? `${levelName(commonest)}, ${whole(commonest.share)}` : "–"],
    ["Its rate", "The most updates a second on that level", commonest ? `${short(commonest.rate)} Hz` : "–"],
    ["Its tolerance", "How far a position may stray on that level", commonest && placed ? short(commonest.tolerance) : "–"],
    ["Coarser", "The share that a tier or pressure has taken off the declared level", inScope ? whole(coarser) : "–"],
    ["Waiting", "The share that wait for bytes, to enter or to be updated", inScope ? whole(waiting) : "–"],
    ["Error, mean", "From where it is drawn to where it was, if no packet is lost", error ? short(error.mean) : "–"],
    ["Error, p99", "The 99th percentile of the same", error ? short(error.p99) : "–"],
  ];
}

/** Returns an empty table for showPicture. */
export const pictureTable = () => make("div", "picture");

/**
 * @param {HTMLElement} table
 * @param {Type} type
 * @param {Type} [before] its figures before the latest change
 */
export function showPicture(table, type, before) {
  const was = before && rowsOf(before);
  const rows = rowsOf(type).map(([label, hint, value], i) => [label, hint, was?.[i][2] ?? "", value]);
  const create = () => make("div", "", make("span", "dim"), make("span", "n dim before"), make("span", "n now"));
  list(table, [["", "", was ? "before" : "", "now"], ...rows], create, (row, [label, hint, ...values]) => {
    Object.assign(row, { title: hint }).dataset.figure = label;
    [label, ...values].forEach((text, i) => setText(child(row, i), text));
  });
}
