// The kinds of value that fit in a word: see "Values" in docs/protocol-fields.md.

import { width } from "./bits.js";
import { circular, linear, spherical } from "./blend.js";
import { must } from "./errors.js";
import { Problem } from "./problems.js";

/**
 * @typedef {import("./values.js").Codec} Codec
 * @typedef {import("./problems.js").Report} Report
 */

const turn = 2 * Math.PI;
const scratch = new DataView(new ArrayBuffer(8));

/** Whether x is a valid step or scale factor: positive, and in a range where no product with it overflows. @param {unknown} x */
export const isScale = (x) => typeof x === "number" && x >= 1e-30 && x <= 1e30;

/** @param {unknown} x @param {number} lo @param {number} hi */
export const within = (x, lo, hi) => typeof x === "number" && Number.isInteger(x) && x >= lo && x <= hi;

/** Limits x to a range, and turns -0 into 0. @param {number} x @param {number} lo @param {number} hi */
export const clamp = (x, lo, hi) => Math.min(Math.max(x, lo), hi) + 0;

/** @param {number} x */
function roundToEven(x) {
  const rounded = Math.round(x);
  return rounded - x === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

/** A missing value and NaN are zero. @param {unknown} value @param {Report} [report] */
function numberOf(value, report) {
  const x = Number(value ?? 0);
  if (!Number.isFinite(x)) report?.(Number.isNaN(x) ? Problem.nan : Problem.infinite);
  return Number.isNaN(x) ? 0 : x;
}

/** @param {number | bigint} word */
const orderWord = (word) => BigInt.asUintN(64, BigInt(word)).toString(16).padStart(16, "0");

const word = { zero: 0, show: (/** @type {any} */ v) => v, order: orderWord };

/** @returns {Codec} */
export const bool = () => ({ ...word, zero: false, read: (r) => r.flag(), write: (w, v) => w.flag(v), capture: Boolean });

/** @returns {Codec} */
export const ref = () => ({
  ...word,
  read: (r) => r.uint(),
  write: (w, v) => w.uint(v),
  capture(v, report) {
    if (within(v, 0, Number.MAX_SAFE_INTEGER)) return v;
    if (v != null) report?.(Problem.ref);
    return 0;
  },
});

/** @param {any} type @returns {Codec} */
export function int({ lo = 0, hi = 0, bits = 0 }) {
  must(Number.isSafeInteger(lo) && Number.isSafeInteger(hi) && lo < hi, "a number has an impossible range");
  const base = BigInt(lo);
  must(bits === 0 || bits === width(BigInt(hi) - base), "a number has an impossible width");
  return {
    ...word,
    read(r) {
      let k;
      if (bits > 53) k = Number(base + r.bigBits(bits));
      else if (bits > 0) k = lo + r.bits(bits);
      else k = lo < 0 ? r.int() : lo + r.uint();
      must(k >= lo && k <= hi, "a number is out of range");
      return k;
    },
    write(w, k) {
      if (bits > 0) w.bits(BigInt(k) - base, bits);
      else if (lo < 0) w.int(k);
      else w.uint(k - lo);
    },
    capture(v, report) {
      const x = numberOf(v, report);
      const k = Math.sign(x) * Math.round(Math.abs(x));
      if (v != null && (k < lo || k > hi)) report?.(Problem.range);
      return clamp(k, lo, hi);
    },
  };
}

/** @param {any} type @returns {Codec} */
export function fixed(type) {
  const { lo = 0, hi = 0, mul, div } = type;
  must(isScale(mul) && isScale(div), "a number has an impossible step");
  return {
    ...int(type),
    capture(v, report) {
      const steps = (numberOf(v, report) * div) / mul;
      const k = clamp(roundToEven(steps), lo, hi);
      // A declared bound may lie up to a step outside the grid.
      if (v != null && Math.abs(steps - k) > 0.999) report?.(Problem.range);
      return k;
    },
    show: (k) => (k * mul) / div,
    blend: linear((lo * mul) / div, (hi * mul) / div),
  };
}

/** @param {any} type @param {boolean} signed @returns {Codec} */
export function int64({ bits = 0 }, signed) {
  must(bits === 0 || bits === 64, "a number has an impossible width");
  const lo = signed ? -(1n << 63n) : 0n;
  const hi = lo + (1n << 64n) - 1n;
  return {
    ...word,
    zero: 0n,
    read(r) {
      if (bits === 0) return signed ? r.bigInt() : r.bigUint();
      return signed ? BigInt.asIntN(64, r.bigBits(64)) : r.bigBits(64);
    },
    write(w, v) {
      if (bits > 0) w.bits(v, 64);
      else if (signed) w.int(v);
      else w.uint(v);
    },
    capture(v, report) {
      const big = typeof v === "bigint" ? v : BigInt(Math.round(clamp(numberOf(v, report), -1e20, 1e20)));
      if (big < lo || big > hi) report?.(Problem.range);
      return big < lo ? lo : big > hi ? hi : big;
    },
    // Go's int has this kind, so most values are small. Those are shown as numbers, which mix with the game's own.
    show: (v) => (Number.isSafeInteger(Number(v)) ? Number(v) : v),
  };
}

/** @param {32 | 64} bits @returns {Codec} */
export function float(bits) {
  const most = bits === 32 ? 3.4028234663852886e38 : Number.MAX_VALUE;
  /** @param {number} x */
  const bitsOf = (x) => {
    if (bits === 32) scratch.setFloat32(0, x);
    else scratch.setFloat64(0, x);
    return bits === 32 ? scratch.getUint32(0) : scratch.getBigUint64(0);
  };
  return {
    ...word,
    read(r) {
      if (bits === 64) scratch.setUint32(4, r.bits(32));
      scratch.setUint32(0, r.bits(32));
      const x = bits === 32 ? scratch.getFloat32(0) : scratch.getFloat64(0);
      must(Number.isFinite(x), "a float is not finite");
      return x;
    },
    write: (w, x) => w.bits(bitsOf(x), bits),
    capture(v, report) {
      const given = numberOf(v, report);
      if (Math.abs(given) > most) report?.(Problem.range);
      const x = Math.min(Math.max(given, -most), most);
      return bits === 32 ? Math.fround(x) : x;
    },
    order: (x) => orderWord(bitsOf(x)),
    blend: linear(-Infinity, Infinity),
  };
}

/** @param {any} type @returns {Codec} */
export function angle({ bits }) {
  must(within(bits, 2, 24), "an angle has an impossible width");
  const steps = 2 ** bits;
  return {
    ...word,
    read: (r) => r.bits(bits),
    write: (w, k) => w.bits(k, bits),
    capture(v, report) {
      const turns = Number(v ?? 0) / turn;
      if (!Number.isFinite(turns)) report?.(Problem.turn);
      return roundToEven((turns - Math.floor(turns)) * steps) % steps || 0;
    },
    show: (k) => ((k > steps / 2 ? k - steps : k) * turn) / steps,
    blend: circular,
  };
}

/** @param {number[]} a @param {number[]} b */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];

/** Returns the first index of the largest magnitude. @param {number[]} q @param {number} [except] */
function largest(q, except) {
  const sizes = q.map((x, i) => (i === except ? -1 : Math.abs(x)));
  return sizes.indexOf(Math.max(...sizes));
}

/** A quaternion is held as its four codes, with the index of the largest first. @param {any} type @returns {Codec} */
export function quat({ bits }) {
  must(within(bits, 4, 20), "a quaternion has an impossible width");
  const half = 2 ** (bits - 1);
  const zero = [0, 0, 0, 0];
  /** @param {number[]} held */
  const show = ([top, ...codes]) => {
    if (top === 0 && codes.every((code) => code === 0)) return [...zero];
    const q = codes.map((code) => ((code - half) * Math.SQRT1_2) / (half - 1));
    q.splice(top, 0, 0);
    q[top] = Math.sqrt(Math.max(1 - dot(q, q), 0));
    return q;
  };
  return {
    zero,
    show,
    read(r) {
      const held = [r.bits(2), r.bits(bits), r.bits(bits), r.bits(bits)];
      must(held.every((code) => code === 0) || show(held)[held[0]] > 0, "a quaternion is too long");
      return held;
    },
    write: (w, held) => held.forEach((/** @type {number} */ code, /** @type {number} */ i) => w.bits(code, i ? bits : 2)),
    capture(value, report) {
      const q = zero.map((_, i) => Number(value?.[i]));
      const norm = Math.sqrt(dot(q, q));
      if (value != null && !Number.isFinite(norm)) report?.(Problem.turn);
      if (norm === 0 || !Number.isFinite(norm)) return zero;
      const top = largest(q);
      const scale = ((half - 1) / Math.SQRT1_2 / norm) * Math.sign(q[top]);
      const codes = q.map((x) => clamp(half + roundToEven(x * scale), 1, 2 * half - 1));
      for (;;) {
        const held = [top, ...codes.filter((_, i) => i !== top)];
        const decoded = show(held);
        const rival = largest(decoded, top);
        if (decoded[top] > Math.abs(decoded[rival]) + 1e-6) return held;
        codes[rival] -= Math.sign(decoded[rival]);
      }
    },
    order: ([top, a, b, c]) => [c, b, a, top].map(orderWord).join(""),
    blend: spherical,
  };
}
