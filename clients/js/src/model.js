// A private copy of an entity, on which a step function runs: see "Poses" in docs/protocol-prediction.md.

import { guarded, must } from "./errors.js";
import { same } from "./values.js";

/**
 * @typedef {import("./layout.js").State} State
 * @typedef {[index: number, value: number][]} Numbers the unrounded values of axes and fields
 */

const axisIndexes = 3;
const maxIndex = axisIndexes + 4 * 4096 - 1;
/** Roughly the bytes of one of a pose's numbers. */
const numberCost = 64;
/** How many steps a model's own coordinate may be from the server's rounded one. */
const keepWithin = 0.51;

const scratch = new DataView(new ArrayBuffer(8));

/** @param {import("./bits.js").Reader} r @returns {Numbers} */
export function readNumbers(r) {
  /** @type {Numbers} */
  const numbers = [];
  for (let count = r.gamma(), next = 0; count > 0; count--) {
    const index = next + r.gamma();
    const single = r.flag();
    if (!single) scratch.setUint32(4, r.bits(32));
    scratch.setUint32(0, r.bits(32));
    const value = single ? scratch.getFloat32(0) : scratch.getFloat64(0);
    must(index <= maxIndex && Number.isFinite(value), "a pose has an impossible number");
    r.imply(numberCost);
    numbers.push([index, value]);
    next = index + 1;
  }
  return numbers;
}

/** Its numbers are not rounded. */
export class Model {
  #layout;

  /** @param {import("./layout.js").Layout} layout */
  constructor(layout) {
    this.#layout = layout;
    /** Its fields as they would be sent, and its position in steps. read updates both. */
    this.fields = layout.zero();
    this.place = [0, 0, 0];
    this.value = layout.show(this.fields);
  }

  /** Brings fields and place up to date with value. What a step has left there may be anything. */
  read() {
    guarded(() => {
      this.fields = this.#layout.capture(this.value);
      this.place = this.#layout.getExactPosition(this.value);
    });
  }

  /** @param {Model} other */
  copyFrom(other) {
    const layout = this.#layout;
    for (const field of layout.fields) layout.setField(this.value, field, deepCopy(layout.getField(other.value, field)));
    for (let i = 0; i < axisIndexes; i++) layout.setAxis(this.value, i, layout.getAxis(other.value, i));
    this.read();
  }

  /** Takes the values of one of the game's objects, unrounded. What that leaves out is zero. @param {any} value */
  assign(value) {
    const layout = this.#layout;
    layout.store(this.value, layout.zero());
    for (const field of layout.fields) {
      const given = layout.getField(value, field);
      if (given !== undefined) layout.setField(this.value, field, deepCopy(given));
    }
    for (let i = 0; i < axisIndexes; i++) layout.setAxis(this.value, i, layout.getAxis(value, i) || 0);
  }

  /** Sets a simulated entity to the server's state. @param {State} state @param {number[]} place @param {Numbers} numbers */
  restart(state, place, numbers) {
    this.#layout.store(this.value, state, this.#layout.public);
    this.#setNumbers(place, numbers);
    this.read();
  }

  /** Rounds what lists, maps and pointers hold, as the server does after each step of a simulated type. */
  roundParts() {
    this.#layout.store(this.value, this.fields, this.#layout.fields.filter((field) => !field.word));
  }

  /**
   * Makes a predicted entity agree with the server's rounded state. It keeps each value of its own that
   * rounds to the server's, and returns whether it had to replace any.
   * @param {State} state @param {number[]} place
   */
  reconcile(state, place) {
    const layout = this.#layout;
    const own = guarded(() => layout.capture(this.value));
    const fields = layout.fields.filter(({ index }) => !own || !same(own[index], state[index]));
    layout.store(this.value, state, fields);
    const step = layout.position?.step ?? 1;
    const axes = [...place.keys()].filter((i) => !(Math.abs(layout.getAxis(this.value, i) / step - place[i]) <= keepWithin));
    for (const i of axes) layout.setAxis(this.value, i, place[i] * step);
    return fields.length + axes.length > 0;
  }

  /** Follows reconcile when the pose is exact. @param {State} state @param {number[]} place @param {Numbers} numbers */
  setExact(state, place, numbers) {
    this.#layout.store(this.value, state, this.#layout.fields.filter((field) => field.word));
    this.#setNumbers(place, numbers);
  }

  /** Returns the value of a smooth field, within its range. @param {import("./welcome.js").SmoothType} smooth */
  unrounded({ field, blend }) {
    const rounded = field.codec.show(this.fields[field.index]);
    const held = this.#layout.getField(this.value, field);
    const parts = field.components === 4 ? [0, 1, 2, 3].map((i) => held?.[i]) : [held];
    if (field.components === 0 || !parts.every(Number.isFinite)) return rounded;
    return blend.moved(rounded, blend.between(rounded, field.components === 4 ? parts : held));
  }

  /** @param {number[]} place @param {Numbers} numbers */
  #setNumbers(place, numbers) {
    const layout = this.#layout;
    layout.setPosition(this.value, place);
    for (const [index, x] of numbers) {
      const field = layout.fields[Math.floor((index - axisIndexes) / 4)];
      const component = (index - axisIndexes) % 4;
      if (index < axisIndexes) layout.setAxis(this.value, index, x);
      else if (!field || component >= field.components) continue;
      else if (field.components === 1) layout.setField(this.value, field, x);
      else layout.setField(this.value, field, [0, 1, 2, 3].map((i) => (i === component ? x : layout.getField(this.value, field)?.[i])));
    }
  }
}

/** @param {any} value */
const deepCopy = (value) => (typeof value === "object" && value !== null ? guarded(() => structuredClone(value)) : value);
