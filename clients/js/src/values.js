// A codec for each kind of value in docs/protocol-fields.md.
//
// A value has two forms. The client keeps the *held* form, which is immutable and exactly what is on the
// wire: a count of steps, a raw string or an array. The game gets the *shown* form, a natural JavaScript
// value. A codec's show converts from held to shown, and its capture converts back, rounding as it does.

import { cutUTF8, fromRaw, fromUTF8, toHex, toRaw, toUTF8 } from "./bytes.js";
import { list, map, valueCost, weigh } from "./collections.js";
import { must } from "./errors.js";
import { angle, bool, fixed, float, int, int64, quat, ref, within } from "./numbers.js";
import { pack, unpack } from "./msgpack.js";
import { Problem } from "./problems.js";
import { Shape } from "./shape.js";

/**
 * @typedef {import("./bits.js").Reader} Reader
 * @typedef {Map<number, string>} Strings the interned ones, by code
 *
 * @typedef {object} Codec
 * @property {any} zero
 * @property {(r: Reader, strings: Strings) => any} read
 * @property {(w: import("./bits.js").Writer, held: any) => void} write
 * @property {(shown: any, report?: import("./problems.js").Report) => any} capture
 * @property {(held: any) => any} show
 * @property {(held: any) => string} order returns a string that sorts as map keys do, and is a prefix of no other value's
 * @property {import("./blend.js").Blend} [blend] of shown values, if the kind can be smooth
 * @property {(r: Reader, strings: Strings) => (held: any) => any} [readPatch]
 * @property {(held: any) => number} [weigh] roughly the bytes that it takes beyond a number's
 */

const maxDepth = 8;
const maxMembers = 4096;
const maxCodes = 1024;
const maxInterned = 256;
const structKind = 18;

/** Compares held values. @param {any} a @param {any} b @returns {boolean} */
export const same = (a, b) =>
  Object.is(a, b) || (Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((x, i) => same(x, b[i])));

/** Checks the description of a type, and returns its codec. @param {any} type @returns {Codec} */
export function compile(type, depth = 1) {
  must(type && depth <= maxDepth, "a type is missing, or nested too deeply");
  switch (type.kind) {
    case 1: return bool();
    case 2: return int(type);
    case 3: return int64(type, true);
    case 4: return int64(type, false);
    case 5: return float(32);
    case 6: return float(64);
    case 7: return fixed(type);
    case 8: return angle(type);
    case 9: return quat(type);
    case 10: return ref();
    case 11: return string(type);
    case 12: return bytes(type);
    case 13: return ownCodec(type);
    case 14: return msgpack(type);
    case 15: return optional(compile(type.elem, depth + 1));
    case 16: return list(type, compile(type.elem, depth + 1));
    case 17: {
      const isSet = type.elem?.kind === structKind && !type.elem.members?.length;
      return map(type, compile(type.key, depth + 1), isSet ? undefined : compile(type.elem, depth + 1));
    }
  }
  must(type.kind === structKind && depth > 1, "a field is of an unknown kind");
  return struct(type.members, depth);
}

/** @param {any} type @returns {Codec} */
function binary({ maxlen }) {
  must(within(maxlen, 1, 1 << 24), "a text has an impossible maxlen");
  return {
    zero: "",
    read: (r) => r.text(maxlen),
    weigh: (raw) => 2 * raw.length,
    write: (w, raw) => w.text(raw),
    capture(value, report) {
      if (value?.length > maxlen) report?.(Problem.tooBig);
      return value?.length <= maxlen ? toRaw(Uint8Array.from(value)) : "";
    },
    show: (raw) => fromRaw(raw),
    order: (raw) => `${toHex(fromRaw(raw))}!`,
  };
}

/** Bytes in a format of the game's own. The text of a UUID, such as Client.id, stands for its 16 bytes. @param {any} type @returns {Codec} */
function ownCodec(type) {
  const codec = binary(type);
  return {
    ...codec,
    capture(value, report) {
      if (typeof value !== "string") return codec.capture(value, report);
      if (!/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value)) throw new TypeError("a field with its own codec takes a Uint8Array, or a UUID");
      return codec.capture(value.match(/\w\w/g)?.map((pair) => parseInt(pair, 16)), report);
    },
  };
}

/** @param {any} type @returns {Codec} */
function bytes(type) {
  const { maxlen, padded } = type;
  const padding = padded ? maxlen : 0;
  must(padding < 1 << 16, "a byte array is too long");
  return {
    ...binary(type),
    weigh: (raw) => raw.length + (padding || raw.length),
    read(r) {
      r.imply(padding);
      return r.text(maxlen);
    },
    capture(value, report) {
      const whole = Uint8Array.from(value ?? []);
      if (whole.length > maxlen) report?.(Problem.long);
      const cut = whole.subarray(0, maxlen);
      return toRaw(padded ? cut.subarray(0, cut.findLastIndex(Boolean) + 1) : cut);
    },
    show: (raw) => fromRaw(raw, padding || raw.length),
  };
}

/** @param {any} type @returns {Codec} */
function string(type) {
  const { maxlen, intern } = type;
  return {
    ...binary(type),
    read(r, strings) {
      if (!intern || !r.flag()) return r.text(maxlen);
      const code = r.gamma(maxCodes - 1);
      const raw = r.flag() ? r.text(maxInterned) : strings.get(code);
      must(raw !== undefined && raw.length <= maxlen && raw === (strings.get(code) ?? raw), "a string has a wrong code");
      strings.set(code, raw);
      r.imply(raw.length);
      return raw;
    },
    write(w, raw) {
      if (intern) w.flag(false);
      w.text(raw);
    },
    capture(value, report) {
      const whole = toUTF8(String(value ?? ""));
      if (whole.length > maxlen) report?.(Problem.long);
      return toRaw(cutUTF8(whole, maxlen));
    },
    show: (raw) => fromUTF8(fromRaw(raw)),
  };
}

/** @param {any} type @returns {Codec} */
function msgpack(type) {
  const text = binary(type);
  /** @param {string} raw */
  const show = (raw) => (raw ? unpack(fromRaw(raw)) : null);
  return {
    ...text,
    show,
    read(r, strings) {
      const raw = text.read(r, strings);
      show(raw); // refuses what is malformed
      return raw;
    },
    capture: (value, report) => (value == null ? "" : text.capture(pack(value), report)),
  };
}

/** Held as an array of none or one. @param {Codec} elem @returns {Codec} */
function optional(elem) {
  return {
    zero: [],
    read(r, strings) {
      if (!r.flag()) return [];
      r.imply(valueCost);
      return [elem.read(r, strings)];
    },
    weigh: (held) => (held.length > 0 ? weigh(elem, held[0]) : 0),
    write(w, held) {
      w.flag(held.length > 0);
      if (held.length > 0) elem.write(w, held[0]);
    },
    capture: (value, report) => (value == null ? [] : [elem.capture(value, report)]),
    show: (held) => (held.length > 0 ? elem.show(held[0]) : null),
    order: (held) => (held.length > 0 ? `+${elem.order(held[0])}` : "!"),
  };
}

/** @param {any[]} members @param {number} depth @returns {Codec} */
function struct(members, depth) {
  must(Array.isArray(members) && within(members.length, 1, maxMembers), "a struct has no members, or too many");
  const shape = new Shape(members.map((member) => member.name));
  const codecs = members.map((member) => compile(member.type, depth + 1));
  return {
    zero: codecs.map((codec) => codec.zero),
    read(r, strings) {
      r.imply(valueCost * shape.size);
      return codecs.map((codec) => codec.read(r, strings));
    },
    weigh: (held) => codecs.reduce((sum, codec, i) => sum + (codec.weigh?.(held[i]) ?? 0), valueCost * shape.size),
    write: (w, held) => codecs.forEach((codec, i) => codec.write(w, held[i])),
    capture: (value, report) => codecs.map((codec, i) => codec.capture(shape.get(value, i), report)),
    show(held) {
      const value = shape.create();
      codecs.forEach((codec, i) => shape.set(value, i, codec.show(held[i])));
      return value;
    },
    order: (held) => codecs.map((codec, i) => codec.order(held[i])).join(""),
  };
}
