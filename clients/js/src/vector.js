// Three integers, with the height last: see "Motion" in docs/protocol-state.md.

import { unzigzag, width, zigzag } from "./bits.js";
import { must } from "./errors.js";

/** @typedef {import("./bits.js").Reader} Reader */

const maxCoordinate = 2 ** 30 - 1;

/** Clamps a coordinate or a velocity. @param {number} x */
export const limit = (x) => Math.min(Math.max(x, -maxCoordinate), maxCoordinate) + 0;

/** @param {Reader} r @param {number} bits */
const readXY = (r, bits) => [unzigzag(r.bits(bits)), unzigzag(r.bits(bits)), 0];

/** Reads a vector in one of the two short codes. Otherwise it reads two zeros, and returns undefined. @param {Reader} r */
export function readShortVector(r) {
  if (r.flag()) return readXY(r, r.bits(2) + 1);
  if (!r.flag()) return undefined;
  const low = r.bits(3);
  const vector = readXY(r, low + 2);
  if (r.flag()) vector[2] = unzigzag(r.gamma(1023) * 2 ** low + r.bits(low) + 1);
  return vector;
}

/** Returns undefined for the marker of a frame: the zero vector in the longest code. @param {Reader} r */
function readVectorOrMarker(r) {
  let vector = readShortVector(r);
  if (vector) return vector;
  const bits = r.bits(5) + 1;
  vector = readXY(r, bits);
  vector[2] = unzigzag(r.uint());
  must(Math.abs(vector[2]) <= 2 * maxCoordinate, "a vector is out of range");
  return bits === 1 && vector.every((x) => x === 0) ? undefined : vector;
}

/** @param {Reader} r */
export const readVector = (r) => readVectorOrMarker(r) ?? [0, 0, 0];

/** Reads a vector, and the ID of its parent if a frame comes before it. @param {Reader} r @returns {[vector: number[], parent?: number]} */
export function readFramed(r) {
  const vector = readVectorOrMarker(r);
  if (vector) return [vector];
  const parent = r.uint();
  must(Number.isSafeInteger(parent), "a frame has an impossible parent");
  return [readVector(r), parent];
}

/** @param {import("./bits.js").Writer} w @param {number[]} vector */
export function writeVector(w, vector) {
  const [x, y, z] = vector.map(zigzag);
  const needed = width(Math.max(x, y, 1));
  /** @param {number} least @param {number} sizeBits */
  const writeXY = (least, sizeBits) => {
    const bits = Math.max(needed, least);
    w.bits(bits - least, sizeBits);
    w.bits(x, bits);
    w.bits(y, bits);
    return bits - least;
  };
  if (needed <= 4 && z === 0) {
    w.flag(true);
    writeXY(1, 2);
  } else if (needed <= 9 && z < 1024) {
    w.flag(false);
    w.flag(true);
    const low = writeXY(2, 3);
    w.flag(z > 0);
    if (z === 0) return;
    w.gamma((z - 1) >> low);
    w.bits(z - 1, low);
  } else {
    w.bits(0, 2);
    writeXY(1, 5);
    w.uint(z);
  }
}
