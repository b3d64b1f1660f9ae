// Lists whose rows can be chosen, with the pointer or the keyboard, while they are being refreshed.

import { child, list } from "./dom.js";

/** @type {Record<string, (index: number, count: number) => number>} */
const moves = { ArrowUp: (i) => i - 1, ArrowDown: (i) => i + 1, Home: () => 0, End: (_, count) => count - 1 };

/**
 * Each row has one button. Tab stops at one of them, and the arrow keys lead to the others.
 *
 * While the pointer or the keyboard is on a row, no row moves, or a click could hit the wrong one. A row that has gone
 * stays until then, with the class "absent".
 * @template T
 */
export class Rows {
  #parent;
  #keyOf;
  #subject = "";
  /** @type {T[]} */
  #shown = [];

  /**
   * @param {HTMLElement} parent
   * @param {(item: T) => string | number} keyOf
   */
  constructor(parent, keyOf) {
    this.#parent = parent;
    this.#keyOf = keyOf;
    parent.addEventListener("keydown", (event) => {
      const move = moves[event.key];
      if (!move) return;
      event.preventDefault();
      const buttons = [...parent.querySelectorAll("button")];
      buttons[move(buttons.findIndex((button) => button === event.target), buttons.length)]?.focus();
    });
    parent.addEventListener("focusin", () => this.#placeTabStop());
  }

  /**
   * @param {T[]} items
   * @param {() => HTMLElement} create
   * @param {(row: HTMLElement, item: T, present: boolean) => void} update
   * @param {string} [subject] what the items are a list of; with a new one, the rows start afresh
   */
  show(items, create, update, subject = "") {
    const held = [...this.#parent.children].findLastIndex((row) => row.matches(":hover, :has(:focus-visible)"));
    const present = new Set(items);
    this.#shown = held >= 0 && subject === this.#subject ? this.#inShownOrder(items, held) : items;
    this.#subject = subject;
    list(this.#parent, this.#shown, create, (row, item) => {
      row.classList.toggle("absent", !present.has(item));
      update(row, item, present.has(item));
    });
    this.#placeTabStop();
  }

  /**
   * @param {T[]} items
   * @param {number} held the index of the last row that must not move
   */
  #inShownOrder(items, held) {
    const unplaced = new Map(items.map((item) => [this.#keyOf(item), item]));
    const placed = this.#shown.flatMap((old, i) => {
      const item = unplaced.get(this.#keyOf(old));
      unplaced.delete(this.#keyOf(old));
      return item ? [item] : i <= held ? [old] : [];
    });
    return [...placed, ...unplaced.values()];
  }

  #placeTabStop() {
    const buttons = [...this.#parent.querySelectorAll("button")];
    const stop = this.#parent.querySelector("button:focus") ?? this.#parent.querySelector(".chosen button") ?? buttons[0];
    for (const button of buttons) button.tabIndex = button === stop ? 0 : -1;
  }
}

/**
 * Marks the row that is chosen, for the eye and for screen readers.
 * @param {HTMLElement} row of a table, with its button in the first cell
 * @param {boolean} isChosen
 */
export function markChosen(row, isChosen) {
  row.classList.toggle("chosen", isChosen);
  child(child(row, 0), 0).setAttribute("aria-current", String(isChosen));
}
