// The fields of a type or an input, and updates to them: see docs/protocol-fields.md.

import { multiply } from "./blend.js";
import { width } from "./bits.js";
import { valueCost } from "./collections.js";
import { must, warnOfUnknownField } from "./errors.js";
import { isScale } from "./numbers.js";
import { Shape } from "./shape.js";
import { compile, same } from "./values.js";
import { limit } from "./vector.js";

const maxFields = 4096;
/** The most fields whose mask is always one bit each. */
const smallMask = 8;
const angleKind = 8;
const quatKind = 9;
const lastWordKind = 10;
/** For an int, a fixed, an angle and a quat. */
const componentsByKind = new Map([[2, 1], [7, 1], [8, 1], [9, 4]]);

/**
 * @typedef {any[]} State the value of each field, in the held form that values.js describes
 *
 * @typedef {object} Field
 * @property {number} index in a State
 * @property {string} name
 * @property {import("./values.js").Codec} codec
 * @property {boolean} word whether it is a single number, boolean, reference or quaternion
 * @property {number} components how many of its numbers are rounded or clamped on their way
 * @property {boolean} restricted
 * @property {boolean} client
 * @property {number} rate its own, in Hz, or 0
 *
 * @typedef {object} Update
 * @property {Field[]} cleared are set to zero, unless they are among the changes
 * @property {Map<Field, (held: any) => any>} changes
 */

export class Layout {
  #shape;
  #restricted;
  /** @type {Set<Field>} those about which the game has been warned */
  #reported = new Set();
  #reportedUnknown = false;

  /** Checks a description that came from the server. @param {any} description */
  constructor({ name, fields, position }) {
    fields ??= [];
    must(typeof name === "string" && Array.isArray(fields) && fields.length <= maxFields, "malformed layout");
    must(!position || ([2, 3].includes(position.dims) && isScale(position.step)), "malformed position");
    this.name = name;
    /** @type {Field[]} */
    this.fields = fields.map((field, index) => ({
      index, name: field.name, codec: compile(field.type),
      restricted: Boolean(field.owner || field.team || field.group), client: Boolean(field.client),
      rate: field.rate ?? 0, word: field.type.kind <= lastWordKind, components: componentsByKind.get(field.type.kind) ?? 0,
    }));
    must(this.fields.every(({ rate }) => rate === 0 || isScale(rate)), "a field has an impossible rate");
    this.smooth = this.fields.filter(({ index }) => fields[index].smooth);
    must(this.smooth.every(({ codec }) => codec.blend), "a field of its kind cannot be smooth");
    /** The fields that an owner writes, and the rest. */
    this.writable = this.fields.filter((field) => field.client);
    this.unwritable = this.fields.filter((field) => !field.client);
    this.public = this.fields.filter((field) => !field.restricted);
    this.#restricted = this.fields.filter((field) => field.restricted);
    /** @type {{step: number, client: boolean, axes: string[]} | undefined} axes are in the wire's order */
    this.position = position
      ? { step: position.step, client: Boolean(position.client), axes: [...(position.yup ? "XZY" : "XYZ")].slice(0, position.dims) }
      : undefined;
    const turning = this.fields.filter(({ index }) => fields[index].orientation);
    const kinds = position?.dims === 3 ? [angleKind, quatKind] : [angleKind];
    must(turning.every(({ index }, i) => i === 0 && position && kinds.includes(fields[index].type.kind)), "malformed orientation");
    /** The field that turns what is attached to the entity. */
    this.orientation = turning[0] && { field: turning[0], wFirst: Boolean(fields[turning[0].index].type.wfirst), yUp: Boolean(position.yup) };
    const axes = position ? [..."XYZ"].slice(0, position.dims).map((axis) => `${position.name}.${axis}`) : [];
    this.#shape = new Shape([...fields.map((field) => field.name), ...axes]);
    /** Whether it is an input that is a single value. */
    this.single = fields.length === 1 && fields[0].name === "value";
    /** Roughly the bytes of a value that is all zeros. */
    this.cost = this.weigh([]);
  }

  /** Returns roughly the bytes of a value. @param {State} state empty if it is all zeros */
  weigh(state) {
    return this.fields.reduce((sum, { index, codec }) => sum + (codec.weigh?.(state[index] ?? codec.zero) ?? 0), this.#shape.size * valueCost);
  }

  /** @returns {State} */
  zero() {
    return this.fields.map((field) => field.codec.zero);
  }

  /**
   * @param {import("./bits.js").Reader} r
   * @param {import("./values.js").Strings} strings
   * @param {Field[]} fields all of them, or the writable ones
   * @returns {Update}
   */
  read(r, strings, fields = this.fields) {
    /** @type {Update} */
    const update = { cleared: [], changes: new Map() };
    if (fields.length === 0) return update;
    let named = readMask(r, fields);
    if (named.length === 0) {
      if (r.flag()) update.cleared = fields;
      else if (r.flag()) update.cleared = fields === this.fields ? this.#restricted : [];
      else return update;
      named = readMask(r, fields);
    }
    for (const field of named) {
      if (field.codec.readPatch && !r.flag()) {
        update.changes.set(field, field.codec.readPatch(r, strings));
      } else {
        const held = field.codec.read(r, strings);
        update.changes.set(field, () => held);
      }
    }
    return update;
  }

  /** Writes a whole state, as an enter. @param {import("./bits.js").Writer} w @param {State} state */
  write(w, state, fields = this.fields) {
    if (fields.length === 0) return;
    const named = fields.filter(({ index, codec }) => !same(state[index], codec.zero));
    writeMask(w, fields, []);
    w.flag(true);
    writeMask(w, fields, named);
    for (const { index, codec } of named) {
      if (codec.readPatch) w.flag(true);
      codec.write(w, state[index]);
    }
  }

  /** Adds to changed the fields that now differ. @param {State} state @param {Update} update @param {Set<Field>} [changed] */
  apply(state, { cleared, changes }, changed) {
    /** @param {Field} field @param {any} held */
    const put = (field, held) => {
      if (!same(state[field.index], held)) changed?.add(field);
      state[field.index] = held;
    };
    for (const field of cleared) if (!changes.has(field)) put(field, field.codec.zero);
    for (const [field, change] of changes) put(field, change(state[field.index]));
  }

  /** Returns a new object for the game, at the origin. @param {State} state */
  show(state) {
    const value = this.#shape.create();
    this.store(value, state);
    this.setPosition(value, [0, 0, 0]);
    return value;
  }

  /** @param {any} value @param {State} state @param {Iterable<Field>} fields */
  store(value, state, fields = this.fields) {
    for (const { index, codec } of fields) this.#shape.set(value, index, codec.show(state[index]));
  }

  /** Rounds the game's values to their declared precision. @param {any} value @returns {State} */
  capture(value, fields = this.fields) {
    const state = this.zero();
    for (const { index, codec } of fields) state[index] = codec.capture(this.#shape.get(value, index));
    return state;
  }

  /** Is capture, for values that are sent. It warns once for each field that it has to clamp or cut. @param {any} value @returns {State} */
  captureToSend(value, fields = this.fields) {
    const state = this.zero();
    for (const field of fields) state[field.index] = field.codec.capture(this.getField(value, field), (problem) => this.#warn(field, problem));
    return state;
  }

  /** Is captureToSend, for an input. It also warns, once, of a property that is no field. @param {any} input @returns {State} */
  captureInput(input) {
    const value = this.single ? { value: input } : input;
    const unknown = !this.#reportedUnknown && this.#shape.findUnknown(value);
    if (unknown) {
      this.#reportedUnknown = true;
      warnOfUnknownField(this.name, unknown, this.fields);
    }
    return this.captureToSend(value);
  }

  /** @param {Field} field @param {string} problem */
  #warn(field, problem) {
    if (this.#reported.has(field)) return;
    this.#reported.add(field);
    console.warn("%s", `reckon: field ${field.name} of ${JSON.stringify(this.name)} does not fit its net tag: ${problem}`);
  }

  /** @param {any} value @param {Field} field */
  getField(value, field) {
    return this.#shape.get(value, field.index);
  }

  /** Sets a number or a quaternion. The game gets a quaternion of its own. @param {any} value @param {Field} field @param {number | number[]} amount */
  setField(value, field, amount) {
    this.#shape.set(value, field.index, Array.isArray(amount) ? [...amount] : amount);
  }

  /** @param {any} value @param {number[]} place in steps, with the height last */
  setPosition(value, place) {
    const { position } = this;
    position?.axes.forEach((axis, i) => this.#shape.set(value, this.#axisIndex(axis), place[i] * position.step));
  }

  /** Returns an axis of the position in the game's units, or 0 if there is none. @param {any} value @param {number} i with the height last */
  getAxis(value, i) {
    const axis = this.position?.axes[i];
    return axis ? Number(this.#shape.get(value, this.#axisIndex(axis))) : 0;
  }

  /** Returns the position in the game's units, with the height last. @param {any} value */
  getAxes(value) {
    return [0, 1, 2].map((i) => this.getAxis(value, i));
  }

  /** Returns a position, which has the height last, as the game's X, Y and Z. @param {number[]} position */
  toPoint([X, Y, Z]) {
    if (this.position?.axes.length === 2) return { X, Y, Z: 0 };
    return this.position?.axes[1] === "Z" ? { X, Y: Z, Z: Y } : { X, Y, Z };
  }

  /**
   * Returns an offset, which has the height last, as turned by an orientation. One that is zero or not finite does not turn it.
   * @param {number | number[] | undefined} orientation @param {number[]} offset
   */
  turn(orientation, offset) {
    let q = Array.isArray(orientation) ? orientation : [Number(orientation)];
    const squared = q.reduce((sum, x) => sum + x * x, 0);
    if (!this.orientation || !(squared > 0 && squared < Infinity)) return offset;
    const { wFirst, yUp } = this.orientation;
    const sense = yUp ? -1 : 1; // swapping two axes makes a mirror image
    const [x, y, z] = offset;
    if (q.length === 1) {
      const [sin, cos] = [Math.sin(sense * q[0]), Math.cos(sense * q[0])];
      return [x * cos - y * sin, x * sin + y * cos, z];
    }
    if (wFirst) q = [q[1], q[2], q[3], q[0]];
    q = yUp ? [q[0], q[2], q[1], -q[3]] : q;
    return multiply(multiply(q, [x, y, z, 0]), [-q[0], -q[1], -q[2], q[3]]).slice(0, 3).map((axis) => axis / squared);
  }

  /** Undoes getAxis. @param {any} value @param {number} i @param {number} x */
  setAxis(value, i, x) {
    const axis = this.position?.axes[i];
    if (axis) this.#shape.set(value, this.#axisIndex(axis), x);
  }

  /** Undoes setPosition. @param {any} value */
  getExactPosition(value) {
    const place = [0, 0, 0];
    const { position } = this;
    position?.axes.forEach((axis, i) => {
      place[i] = limit(Number(this.#shape.get(value, this.#axisIndex(axis))) / position.step || 0);
    });
    return place;
  }

  /** Undoes setPosition, to the nearest step. @param {any} value */
  getPosition(value) {
    return this.getExactPosition(value).map((x) => Math.floor(x + 0.5));
  }

  /** @param {string} axis */
  #axisIndex(axis) {
    return this.fields.length + "XYZ".indexOf(axis);
  }
}

/** @param {import("./bits.js").Reader} r @param {Field[]} fields */
function readMask(r, fields) {
  if (fields.length <= smallMask || !r.flag()) return fields.filter(() => r.flag());
  const named = [];
  const bits = width(fields.length - 1);
  for (let count = r.gamma(fields.length), last = -1; count > 0; count--) {
    const index = r.bits(bits);
    must(index > last && index < fields.length, "malformed mask");
    named.push(fields[index]);
    last = index;
  }
  return named;
}

/** @param {import("./bits.js").Writer} w @param {Field[]} fields @param {Field[]} named */
function writeMask(w, fields, named) {
  const bits = width(fields.length - 1);
  const sparseSize = 2 * width(named.length + 1) - 1 + named.length * bits;
  const sparse = fields.length > smallMask && sparseSize < fields.length;
  if (fields.length > smallMask) w.flag(sparse);
  if (sparse) {
    w.gamma(named.length);
    for (const field of named) w.bits(fields.indexOf(field), bits);
  } else {
    for (const field of fields) w.flag(named.includes(field));
  }
}
