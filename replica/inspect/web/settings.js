// The boxes in which the operator types a setting. The server reads the text, so a box takes what the console does.

import { post } from "./api.js";
import { make, onSubmit, setText } from "./dom.js";
import { sentenceOf, toast } from "./notices.js";

/** For this many milliseconds after a change, an answer from the server may still have the old value. */
const settlingTime = 1000;

/**
 * One setting. Enter or leaving the box applies what was typed, and Escape discards it.
 * A refusal stays under the box, beside the text that caused it.
 */
class SettingBox {
  input = make("input");
  #badge = make("span", "badge");
  #undo = make("button", "quiet", "↺");
  #problem = make("p", "problem");
  #command;
  #empty;
  #target = "";
  #value = "";
  #edited = false;
  /** Until this time the box keeps the operator's text. */
  #keptUntil = 0;

  /**
   * @param {Element} parent
   * @param {{command: string, label: string, undo: string, undoLabel: string, empty: string}} options
   *   undo is the value that the button sends, and empty the one that an empty box sends.
   */
  constructor(parent, { command, label, undo, undoLabel, empty }) {
    this.#command = command;
    this.#empty = empty;
    Object.assign(this.input, { name: command, autocomplete: "off", spellcheck: false, enterKeyHint: "done" });
    Object.assign(this.#undo, { type: "button", title: undoLabel, ariaLabel: undoLabel });
    this.#problem.role = "alert";
    const form = make("form", "setting", make("label", "", make("span", "", label, this.#badge), this.input), this.#undo);
    parent.append(form, this.#problem);

    onSubmit(form, () => (this.#edited || this.#problem.textContent) && this.#applyText());
    // Going to another window must not apply half of a number.
    this.input.addEventListener("blur", () => this.#edited && document.hasFocus() && this.#applyText());
    this.input.addEventListener("input", () => {
      this.#edited = true;
      this.#keptUntil = Infinity;
    });
    this.input.addEventListener("keydown", ({ key }) => key === "Escape" && this.#discard());
    this.#undo.addEventListener("click", () => {
      this.input.value = "";
      this.input.focus(); // since the button is about to go
      this.#apply(undo);
    });
  }

  /**
   * @param {string} target what the command applies to
   * @param {{value: string, placeholder: string, badge?: string, undoable?: boolean}} state
   */
  show(target, { value, placeholder, badge = "", undoable = value !== "" }) {
    this.#value = value;
    if (target !== this.#target || performance.now() > this.#keptUntil) this.#discard();
    this.#target = target;
    this.input.placeholder = placeholder;
    this.#undo.hidden = !undoable;
    setText(this.#badge, badge);
  }

  #discard() {
    if (this.input.value !== this.#value) this.input.value = this.#value;
    this.#edited = false;
    this.#keptUntil = 0;
    this.#showProblem("");
  }

  #applyText() {
    this.#apply(this.input.value.trim() || this.#empty);
  }

  /** @param {string} value */
  async #apply(value) {
    const target = this.#target;
    this.#edited = false;
    this.#keptUntil = Infinity;
    try {
      toast(await post({ words: [this.#command, target, value] }));
      this.#showProblem("");
      if (!this.#edited) this.#keptUntil = performance.now() + settlingTime;
    } catch (problem) {
      if (target === this.#target) this.#showProblem(sentenceOf(problem));
      // A box that has been left may be out of sight. In any case, an earlier note of success must go.
      toast(document.activeElement === this.input ? "" : sentenceOf(problem), true);
    }
  }

  /** @param {string} text */
  #showProblem(text) {
    setText(this.#problem, text);
    this.input.ariaInvalid = String(!!text);
  }
}

export class BudgetBox extends SettingBox {
  /**
   * @param {Element} parent
   * @param {string} label
   */
  constructor(parent, label) {
    super(parent, { command: "budget", label, undo: "0", undoLabel: "Lift the cap", empty: "" });
  }

  /**
   * @param {string} target a client's ID, or "all"
   * @param {number | null} budget 0 for none, and null if the clients' budgets differ
   */
  showBudget(target, budget) {
    this.show(target, { value: budget ? String(budget) : "", placeholder: budget === null ? "they differ" : "no cap", undoable: budget !== 0 });
  }
}

/** Each setting's command and label, and what its value 0 means. */
const tunings = /** @type {const} */ ([
  ["rate", "Rate, Hz", "every tick"],
  ["priority", "Priority", "0"],
  ["tolerance", "Tolerance", "exact"],
  ["maxtolerance", "Max tolerance", "0"],
]);

/** The settings of a type or an entity. A box holds a value of its own, or is empty and shows the inherited one in grey. */
export class TuningBoxes {
  #boxes;
  #badge;

  /**
   * @param {Element} parent
   * @param {string} source where an inherited value comes from
   * @param {string} badge marks a value that is not inherited
   */
  constructor(parent, source, badge) {
    this.#badge = badge;
    this.#boxes = tunings.map(([command, label]) => (
      new SettingBox(parent, { command, label, undo: "default", undoLabel: `${label}: back to ${source}`, empty: "default" })
    ));
  }

  /**
   * @param {string} target a type's name, or # and an entity's ID
   * @param {import("./api.js").Settings} settings
   * @param {boolean} placed whether it has a position, and so a tolerance
   */
  show(target, settings, placed) {
    tunings.forEach(([name, , zero], i) => {
      const own = settings.own.includes(name);
      const inherited = settings.inherited[name] ?? "auto";
      const applies = placed || !name.endsWith("tolerance");
      this.#boxes[i].input.disabled = !applies;
      this.#boxes[i].show(target, {
        value: own ? String(settings[name] ?? "auto") : "",
        placeholder: applies ? String(inherited || zero) : "no position",
        badge: own ? this.#badge : "",
      });
    });
  }
}
