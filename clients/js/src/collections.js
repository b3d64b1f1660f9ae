// Lists and maps, whole and as patches.

import { must } from "./errors.js";
import { within } from "./numbers.js";
import { Problem } from "./problems.js";

/** @typedef {import("./values.js").Codec} Codec */

const maxElements = 1 << 20;
/** A patch may remove this many keys, even from a smaller map. */
const leastRemovals = 32;

/** Roughly the bytes that an engine spends on an element or a property. */
export const valueCost = 16;
/** Roughly the bytes of an entry of a map, beyond its key and its element. */
const entryCost = 128;

/** @param {Codec} codec @param {unknown} held */
export const weigh = (codec, held) => valueCost + (codec.weigh?.(held) ?? 0);

/** @template T @param {import("./bits.js").Reader} r @param {number} most @param {number} cost of each @param {() => T} read */
function repeat(r, most, cost, read) {
  const count = r.gamma(most);
  r.imply(count * cost);
  const items = [];
  while (items.length < count) items.push(read());
  return items;
}

/** @param {any} type @param {Codec} elem @returns {Codec} */
export function list({ maxlen }, elem) {
  must(within(maxlen, 1, maxElements), "a list has an impossible maxlen");
  return {
    zero: [],
    read: (r, strings) => repeat(r, maxlen, valueCost, () => elem.read(r, strings)),
    weigh: (/** @type {unknown[]} */ held) => held.reduce((/** @type {number} */ sum, item) => sum + weigh(elem, item), 0),
    readPatch(r, strings) {
      const length = r.gamma(maxlen);
      let index = -1;
      const changes = repeat(r, length, valueCost, () => {
        index += 1 + r.gamma();
        must(index < length, "a patch is past the end of its list");
        return [index, elem.read(r, strings)];
      });
      return (held) => {
        const items = held.slice(0, length);
        for (const [at, item] of changes) if (at <= items.length) items[at] = item;
        return items;
      };
    },
    write(w, held) {
      w.gamma(held.length);
      for (const item of held) elem.write(w, item);
    },
    capture(value, report) {
      const items = Array.from(value ?? []);
      if (items.length > maxlen) report?.(Problem.long);
      return items.slice(0, maxlen).map((item) => elem.capture(item, report));
    },
    show: (held) => held.map(elem.show),
    order: (held) => `${held.map((/** @type {any} */ item) => `+${elem.order(item)}`).join("")}!`,
  };
}

/** @typedef {[order: string, key: any, elem: any]} Entry */

/** @param {Entry[]} entries */
const byOrder = (entries) => new Map(entries.map((entry) => [entry[0], entry]));

/** @param {Map<string, Entry>} entries */
const sorted = (entries) => [...entries.values()].sort((a, b) => (a[0] < b[0] ? -1 : 1));

/**
 * Held as its entries in order, and shown as a Map or, with no elem, a Set.
 * @param {any} type @param {Codec} key @param {Codec} [elem] @returns {Codec}
 */
export function map({ maxlen }, key, elem) {
  must(within(maxlen, 1, maxElements), "a map has an impossible maxlen");
  /** @param {any} k @param {any} v @returns {Entry} */
  const entry = (k, v) => [key.order(k), k, v];
  /** @type {(...args: Parameters<Codec["read"]>) => Entry[]} */
  const read = (r, strings) => {
    const entries = repeat(r, maxlen, entryCost, () => entry(key.read(r, strings), elem?.read(r, strings)));
    must(entries.every(([order], i) => i === 0 || entries[i - 1][0] < order), "a map's keys are out of order");
    return entries;
  };
  return {
    zero: [],
    read,
    weigh: (/** @type {Entry[]} */ held) => held.reduce((sum, [, k, v]) => sum + entryCost + weigh(key, k) + (elem ? weigh(elem, v) : 0), 0),
    readPatch(r, strings) {
      /** @type {string[]} */
      const gone = [];
      while (r.flag()) {
        r.imply(entryCost);
        gone.push(key.order(key.read(r, strings)));
        must(gone.length <= Math.max(maxlen, leastRemovals), "a patch removes too many keys");
      }
      const changes = read(r, strings);
      return (held) => {
        const entries = byOrder(held);
        for (const order of gone) entries.delete(order);
        for (const change of changes) if (entries.size < maxlen || entries.has(change[0])) entries.set(change[0], change);
        return sorted(entries);
      };
    },
    write(w, held) {
      w.gamma(held.length);
      for (const [, k, v] of held) {
        key.write(w, k);
        elem?.write(w, v);
      }
    },
    capture(value, report) {
      const pairs = value instanceof Map || value instanceof Set ? [...value.entries()] : Object.entries(value ?? {});
      const entries = sorted(byOrder(pairs.flatMap(([k, v]) => {
        let fits = true;
        const held = key.capture(k, () => (fits = false)); // a key that was cut could take another's place
        if (!fits) report?.(Problem.key);
        return fits ? [entry(held, elem?.capture(v, report))] : [];
      })));
      if (entries.length > maxlen) report?.(Problem.crowded);
      return entries.slice(0, maxlen);
    },
    show: (/** @type {Entry[]} */ held) =>
      elem ? new Map(held.map(([, k, v]) => [key.show(k), elem.show(v)])) : new Set(held.map(([, k]) => key.show(k))),
    order: (/** @type {Entry[]} */ held) => `${held.map(([order, , v]) => `+${order}${elem?.order(v) ?? ""}`).join("")}!`,
  };
}
