// The keyboard, which a game shares with the buttons, sliders and fields of its page.

/** The keys that are down, by their place on the keyboard. */
export class Keys {
  /** @type {Set<string>} */
  #down = new Set();
  /** @type {Set<string>} */
  #pressed = new Set();

  constructor() {
    addEventListener("keydown", (event) => {
      if (!isForGame(event)) return;
      if (event.code === "Space" || event.code.startsWith("Arrow")) event.preventDefault(); // or a panel would scroll
      this.#down.add(event.code);
      if (!event.repeat) this.#pressed.add(event.code);
    });
    addEventListener("keyup", (event) => this.#down.delete(event.code));
    addEventListener("blur", () => this.#down.clear());
  }

  /** Returns 1 if any of the keys is down, and else 0. @param {string[]} codes */
  held(...codes) {
    return Number(codes.some((code) => this.#down.has(code)));
  }

  /** Whether a key has been pressed since the last call for it, however briefly. @param {string} code */
  takePress(code) {
    return this.#pressed.delete(code);
  }
}

/** A text field takes every key, and any other control those that work it. @param {KeyboardEvent} event */
export function isForGame({ target, code, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return false;
  if (!(target instanceof HTMLElement) || target === document.body) return true;
  if (code.startsWith("Arrow") && target.matches("[type=range], [type=radio], [role=log]")) return false;
  return !target.matches("[type=text]") && code !== "Space" && code !== "Enter";
}

// Escape gives all the keys back to the game. So does a click, after which nobody expects Space to repeat it.
const leaveControl = () => document.activeElement instanceof HTMLElement && document.activeElement.blur();
addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && leaveControl());
addEventListener("click", ({ detail }) => detail > 0 && !document.activeElement?.matches("[type=text]") && leaveControl());
