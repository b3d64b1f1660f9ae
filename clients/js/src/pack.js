// msgpack made fit for a network: bounded, and exact for 64-bit integers.

import { fromUTF8, toUTF8 } from "./bytes.js";
import { must } from "./errors.js";
import { Decoder, Encoder } from "./msgpack/index.mjs";

const maxDepth = 32;

// The library refuses the key __proto__, so one player's text could end another's connection.
// Keys therefore pass through it behind a mark.
const mark = "$";

const encoder = new Encoder({ useBigInt64: true, ignoreUndefined: true, sortKeys: true, maxDepth: maxDepth + 1 });
const decoder = new Decoder({
  useBigInt64: true,
  mapKeyConverter: (key) => (typeof key === "string" ? key : mark + String(key)),
});
// The library's own takes overlong UTF-8, so "<" could pass a server's filter, and reads past a cut character.
Object.assign(decoder, {
  /** @this {any} @param {number} size @param {number} offset */
  decodeUtf8String(size, offset) {
    return (this.stateIsMapKey() ? mark : "") + fromUTF8(this.decodeBinary(size, offset));
  },
});

/** @param {unknown} value */
export const pack = (value) => encoder.encode(outward(value, 0));

/** Decodes one value. An integer is a BigInt only if no number holds it. @param {Uint8Array} data */
export function unpack(data) {
  must(skip(data, 0, maxDepth) === data.length, "msgpack has bytes after its value");
  return inward(decoder.decode(data));
}

/** @param {any} value @param {number} depth @returns {unknown} */
function outward(value, depth) {
  if (typeof value === "string") return fromUTF8(toUTF8(value)); // the library keeps a lone surrogate, which is not UTF-8
  if (typeof value === "bigint" && (value >= 2n ** 64n || value < -(2n ** 63n))) throw new TypeError(`${value} does not fit in 64 bits`);
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new TypeError("an invalid Date cannot be sent as msgpack");
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  // The library would send these as floats, which Go does not take for an integer or an ID.
  if (Number.isSafeInteger(value) && (value >= 2 ** 32 || value < -(2 ** 31))) return BigInt(value);
  if (!isRecord(value)) return value;
  if (depth === maxDepth) throw new TypeError("the value is nested too deeply, or cyclic");
  if (Array.isArray(value)) return value.map((item) => outward(item, depth + 1));
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  if (value instanceof Set || entries.some(([key]) => typeof key !== "string")) {
    throw new TypeError("a Set, or a Map with keys other than strings, cannot be sent as msgpack");
  }
  return Object.fromEntries(entries.map(([key, item]) => [outward(key, depth), outward(item, depth + 1)]));
}

/** @param {any} value @returns {any} */
function inward(value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(inward);
  if (!isRecord(value)) return value;
  // Like JSON.parse, fromEntries makes __proto__ an ordinary property.
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.slice(mark.length), inward(item)]));
}

/** @param {unknown} value */
const isRecord = (value) =>
  typeof value === "object" && value !== null && !ArrayBuffer.isView(value) && !(value instanceof Date);

/**
 * Returns where the value that starts at an offset ends. The library allocates for the lengths that
 * data claims, to any depth, so they are proved first.
 * @param {Uint8Array} data @param {number} at @param {number} depth
 * @returns {number}
 */
function skip(data, at, depth) {
  must(at < data.length, "msgpack ends early");
  const code = data[at++];
  const length = (/** @type {number} */ size) => data.subarray(at, (at += size)).reduce((n, b) => n * 256 + b, 0);
  let size = 0;
  let children = -1;
  if (code >= 0x80 && code <= 0x8f) children = 2 * (code & 15);
  else if (code >= 0x90 && code <= 0x9f) children = code & 15;
  else if (code >= 0xa0 && code <= 0xbf) size = code & 31;
  else if (code >= 0xc4 && code <= 0xc6) size = length(1 << (code - 0xc4));
  else if (code === 0xca || code === 0xcb) size = 4 << (code - 0xca);
  else if (code >= 0xcc && code <= 0xd3) size = 1 << (code & 3);
  else if (code >= 0xd9 && code <= 0xdb) size = length(1 << (code - 0xd9));
  else if (code === 0xdc || code === 0xdd) children = length(2 << (code - 0xdc));
  else if (code === 0xde || code === 0xdf) children = 2 * length(2 << (code - 0xde));
  else if ((code === 0xd6 || code === 0xd7) && data[at] === 0xff) size = 1 + (4 << (code - 0xd6));
  else if (code === 0xc7 && data[at] === 12 && data[at + 1] === 0xff) size = 14;
  else must(code < 0x80 || code >= 0xe0 || [0xc0, 0xc2, 0xc3].includes(code), "msgpack has an unknown code or extension");
  must(children < 0 || depth > 0, "msgpack is nested too deeply");
  for (; children > 0; children--) at = skip(data, at, depth - 1);
  must(at + size <= data.length, "msgpack ends early");
  return at + size;
}
