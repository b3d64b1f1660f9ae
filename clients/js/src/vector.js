// Three integers, with the height last: see "Motion" in docs/protocol.md.

import { unzigzag, width, zigzag } from "./bits.js";
import { must } from "./errors.js";

/** @typedef {import("./bits.js").Reader} Reader */

const maxCoordinate = 2 ** 30 - 1;

/** Clamps a coordinate or a velocity. @param {number} x */
export const limit = (x) => Math.min(Math.max(x, -maxCoordinate), maxCoordinate) + 0;

/** @param {Reader} r @param {number} bits */
const readLevel = (r, bits) => [unzigzag(r.bits(bits)), unzigzag(r.bits(bits)), 0];

/** Reads one of the two short codes, or else the two zeros that start the third. @param {Reader} r */
export function readShortVector(r) {
  if (r.flag()) return readLevel(r, r.bits(2) + 1);
  if (!r.flag()) return undefined;
  const low = r.bits(3);
  const vector = readLevel(r, low + 2);
  if (r.flag()) vector[2] = unzigzag(r.gamma(1023) * 2 ** low + r.bits(low) + 1);
  return vector;
}

/** @param {Reader} r */
export function readVector(r) {
  let vector = readShortVector(r);
  if (vector) return vector;
  vector = readLevel(r, r.bits(5) + 1);
  vector[2] = unzigzag(r.uint());
  must(Math.abs(vector[2]) <= 2 * maxCoordinate, "a vector is out of range");
  return vector;
}

/** @param {import("./bits.js").Writer} w @param {number[]} vector */
export function writeVector(w, vector) {
  const [x, y, z] = vector.map(zigzag);
  const needed = width(Math.max(x, y, 1));
  /** @param {number} least @param {number} sizeBits */
  const writeLevel = (least, sizeBits) => {
    const bits = Math.max(needed, least);
    w.bits(bits - least, sizeBits);
    w.bits(x, bits);
    w.bits(y, bits);
    return bits - least;
  };
  if (w.flag(needed <= 4 && z === 0)) {
    writeLevel(1, 2);
  } else if (w.flag(needed <= 9 && z < 1024)) {
    const low = writeLevel(2, 3);
    if (!w.flag(z > 0)) return;
    w.gamma((z - 1) >> low);
    w.bits(z - 1, low);
  } else {
    writeLevel(1, 5);
    w.uint(z);
  }
}
