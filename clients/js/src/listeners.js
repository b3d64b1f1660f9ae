import { guarded } from "./errors.js";

/**
 * The game's callbacks for one happening.
 * @template {unknown[]} A
 */
export class Listeners {
  /** @type {Set<(...args: A) => void>} */
  #all = new Set();

  get empty() {
    return this.#all.size === 0;
  }

  /**
   * @param {(...args: A) => void} f
   * @returns {() => void} removes it again
   */
  add(f) {
    this.#all.add(f);
    return () => void this.#all.delete(f);
  }

  /** @param {A} args */
  call(...args) {
    for (const f of [...this.#all]) guarded(f, ...args);
  }
}
