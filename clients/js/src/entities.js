import { ReckonError } from "./errors.js";
import { Listeners } from "./listeners.js";

/** @import { Game, Name } from "./types.js" */

/** The game's callbacks and step functions for one type, and the entities of it that are shown. It outlasts an epoch. */
export class Hooks {
  /** Whether the game has asked for the type. */
  wanted = false;
  /** @type {Map<number, {id: number, value: any, mine: boolean}>} */
  shown = new Map();
  /** @type {Listeners<[id: number, value: any]>} */
  enter = new Listeners();
  /** @type {Listeners<[id: number, old: any, value: any]>} */
  change = new Listeners();
  /** @type {Listeners<[id: number, last: any, why: import("./ghost.js").Exit]>} */
  exit = new Listeners();
  /** @type {Map<string, (value: any, input: any, dt: number) => void>} by the input's name */
  steps = new Map();
  /** @type {Map<string, (value: any, input: any, step: import("./scene.js").Step) => void>} by the input's name */
  tickSteps = new Map();
  /** @type {((value: any, dt: number) => void) | undefined} */
  simulate;
}

/**
 * Returns the index of a name in one of the server's lists, or throws an error that lists them.
 * @param {string[]} names @param {string} name @param {string} what
 */
export function lookUp(names, name, what) {
  const index = names.indexOf(name);
  if (index < 0) throw new ReckonError("schema", `the server has no ${what} "${name}"; it has ${JSON.stringify(names)}`);
  return index;
}

/**
 * The entities of one type that the client sees. It iterates as a Map from IDs to objects does.
 * @template [T=any]
 * @template {Game} [G=any]
 */
export class Entities {
  #hooks;
  #simulated;
  #inputs;

  /** @param {Hooks} hooks @param {import("./welcome.js").Type} type @param {string[]} inputs */
  constructor(hooks, type, inputs) {
    this.name = type.layout.name;
    this.#hooks = hooks;
    hooks.wanted = true;
    this.#simulated = type.simulated;
    this.#inputs = inputs;
  }

  get size() {
    return this.#hooks.shown.size;
  }

  /** @param {number} id @returns {T | undefined} */
  get(id) {
    return this.#hooks.shown.get(id)?.value;
  }

  /** The ID of one that the client owns, or 0. */
  get myID() {
    for (const ghost of this.#hooks.shown.values()) if (ghost.mine) return ghost.id;
    return 0;
  }

  /** One that the client owns. */
  get mine() {
    return this.get(this.myID);
  }

  /** @returns {Generator<[id: number, value: T]>} */
  *[Symbol.iterator]() {
    for (const [id, ghost] of this.#hooks.shown) yield [id, ghost.value];
  }

  /** @returns {Generator<T>} */
  *values() {
    for (const ghost of this.#hooks.shown.values()) yield ghost.value;
  }

  /**
   * Calls f when one appears. The object stays the same until it exits, so the game can add
   * properties of its own. Like every on method, it returns a function that removes f.
   * @param {(id: number, value: T) => void} f
   */
  onEnter(f) {
    return this.#hooks.enter.add(f);
  }

  /** Calls f when a field other than the position, or whether the client owns it, has changed. @param {(id: number, old: T, value: T) => void} f */
  onChange(f) {
    return this.#hooks.change.add(f);
  }

  /** Calls f when one has gone. @param {(id: number, last: T, why: import("./ghost.js").Exit) => void} f */
  onExit(f) {
    return this.#hooks.exit.add(f);
  }

  /**
   * Makes an input move the entities that the client owns at once. step must do what the server's does in
   * replica.Predict, and nothing else, since it runs again for replayed inputs. dt is in seconds.
   * @template {Name<G["inputs"]>} N
   * @param {N} input @param {(value: T, input: G["inputs"][N], dt: number) => void} step
   */
  predict(input, step) {
    this.#checkPredictable(input, this.#hooks.tickSteps);
    this.#hooks.steps.set(input, step);
  }

  /**
   * Is predict for the step of replica.PredictTicks, which runs once in every tick, and can touch and spawn.
   * @template {Name<G["inputs"]>} N
   * @param {N} input @param {(value: T, input: G["inputs"][N], step: import("./scene.js").Step<G>) => void} step
   */
  predictTicks(input, step) {
    this.#checkPredictable(input, this.#hooks.steps);
    this.#hooks.tickSteps.set(input, step);
  }

  /** @param {string} input @param {Map<string, unknown>} others the steps of the other sort */
  #checkPredictable(input, others) {
    lookUp(this.#inputs, input, "input");
    if (this.#simulated) throw new ReckonError("schema", `"${this.name}" is simulated, and cannot also be predicted`);
    if (others.size > 0) throw new ReckonError("schema", `"${this.name}" has both predict and predictTicks: use one of them`);
  }

  /** Gives the step function of a type that the server defined with entity.Simulate. @param {(value: T, dt: number) => void} step */
  simulate(step) {
    if (!this.#simulated) throw new ReckonError("schema", `"${this.name}" has no entity.Simulate on the server`);
    this.#hooks.simulate = step;
  }
}
