// Dotted names, such as "Gun.Ammo" and "Slots.2", as nested objects and arrays.

import { must } from "./errors.js";

/** @typedef {Map<string, Tree | null>} Tree */

export class Shape {
  /** @type {Tree} */
  #tree = new Map();
  #paths;

  /** @param {unknown[]} names */
  constructor(names) {
    this.#paths = names.map((name) => {
      must(typeof name === "string" && name.length >= 1 && name.length <= 256, "a field has an impossible name");
      const path = name.split(".");
      must(!path.includes("__proto__"), "a field is called __proto__");
      let tree = this.#tree;
      for (const key of path.slice(0, -1)) {
        if (!tree.has(key)) tree.set(key, new Map());
        const inner = tree.get(key);
        must(inner, `the field ${name} lies inside another`);
        tree = inner;
      }
      must(!tree.has(path[path.length - 1]), `two fields are called ${name}`);
      tree.set(path[path.length - 1], null);
      return path;
    });
    /** How many properties a value has at most, at all depths. */
    this.size = this.#paths.reduce((size, path) => size + path.length, 0);
  }

  /** Returns the objects and arrays, with every field null. @returns {any} */
  create(tree = this.#tree) {
    const entries = [...tree].map(([key, inner]) => [key, inner && this.create(inner)]);
    const indexed = entries.length > 0 && entries.every(([key], i) => key === String(i));
    return indexed ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
  }

  /** Returns undefined for what the game left out. @param {any} root @param {number} index */
  get(root, index) {
    return this.#paths[index].reduce((value, key) => value?.[key], root);
  }

  /** Returns the dotted name of a property that is no field, if there is one. @param {any} root @returns {string | undefined} */
  findUnknown(root, tree = this.#tree) {
    if (typeof root !== "object" || root === null) return undefined;
    for (const key of Object.keys(root)) {
      const inner = tree.get(key);
      if (inner === undefined) return key;
      const name = inner && this.findUnknown(root[key], inner);
      if (name) return `${key}.${name}`;
    }
    return undefined;
  }

  /** @param {any} root made by create @param {number} index @param {unknown} value */
  set(root, index, value) {
    const path = this.#paths[index];
    for (let i = 0; i < path.length - 1; i++) {
      // Never follow what is inherited: a path such as constructor.prototype leads to shared objects.
      if (!Object.hasOwn(root, path[i]) || !root[path[i]]) root[path[i]] = {};
      root = root[path[i]];
    }
    root[path[path.length - 1]] = value;
  }
}
