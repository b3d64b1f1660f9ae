import { element, write } from "/shared/page.js";
import { distance } from "/shared/stage.js";
import { hullOf } from "./game.js";
import { Slider } from "./slider.js";

/** @typedef {Record<string, {Rate: number, Tolerance: number}>} Tunings by the name of a type, or by the ID of an entity */

/** How many metres a click may miss by. */
const pickReach = 5;

const lessons = {
  rate: "A rate is the most updates a second. Drones seldom need more than 2, so go below that and watch their row in the table.",
  tolerance: "The server speaks only when your copy strays this far. Flying straight costs nothing.",
};

/** The sliders that tune a type, or one entity, for every player. lab/tuning.go is the other end. */
export class Tuning {
  /** The ID of the entity that the sliders tune, or 0. */
  picked = 0;
  /** Whether the next click chooses an entity. */
  picking = false;
  #game;
  #changes;
  #one = element("tune-one", HTMLInputElement);
  #rate;
  #tolerance;
  /** What the server has, once it has said. @type {Tunings} */
  #tunings = {};

  /** @param {import("./game.js").Game} game @param {import("./changes.js").Changes} changes */
  constructor(game, changes) {
    this.#game = game;
    this.#changes = changes;
    const { tickRate } = game.client;
    const rates = [0.5, 1, 2, 3, 5, 10, 15, 20, tickRate, ...Object.values(game.setup.Rates ?? {})].filter((hz) => hz <= tickRate);
    this.#rate = new Slider("rate", rates, (hz) => `${hz} Hz`, lessons.rate, (Rate) => this.#tune({ Rate }));
    this.#tolerance = new Slider("tolerance", [0, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5],
      (metres) => (metres ? `${Math.round(metres * 100)} cm` : "exact"), lessons.tolerance, (Tolerance) => this.#tune({ Tolerance }));

    element("tuning", HTMLFieldSetElement).hidden = !game.setup.Token;
    for (const id of ["tune-npc", "tune-ship"]) element(id, HTMLInputElement).addEventListener("click", () => this.#choose(0));
    this.#one.addEventListener("click", ({ detail }) => {
      const me = game.ships.mine;
      const byKeyboard = detail === 0;
      this.#choose(byKeyboard && me ? nearest([...game.npcs], me.Pos, Infinity) : 0);
    });
    this.#show();
  }

  /** Chooses the ship or the drone at a point. @param {import("./game.js").Point} at */
  pickAt(at) {
    const { ships, npcs, setup } = this.#game;
    const id = nearest([...ships, ...npcs], at, pickReach);
    if (!setup.Token || !id) return;
    this.#one.checked = true;
    this.#choose(id);
  }

  /** Shows what the server has. @param {Tunings} tunings */
  follow(tunings) {
    this.#tunings = tunings;
    this.#show();
  }

  /** Lets go of a picked entity that has gone. The sliders then tune nothing, since one of them may be in mid-drag. */
  update() {
    if (!this.picked || hullOf(this.#game, this.picked)) return;
    this.#choose(0);
    this.picking = false;
    write("lesson", "The one that you picked has gone. Pick another, or choose a type.");
  }

  /** Undoes the changes of every page. */
  reset() {
    const { Token } = this.#game.setup;
    if (Token) this.#changes.send("tune", { Token, Reset: true });
  }

  /** The type's name or the entity's ID. */
  get #target() {
    if (this.#one.checked) return this.picked;
    return element("tune-ship", HTMLInputElement).checked ? "ship" : "npc";
  }

  /** @param {number} id */
  #choose(id) {
    this.picked = id;
    this.picking = this.#one.checked && !id;
    write("one-name", id ? (this.#game.ships.get(id)?.Name ?? `drone ${id}`) : "Pick one");
    if (!this.#one.checked) write("lesson", "The sliders now tune every one of that type.");
    else write("lesson", id ? "The sliders now tune this one alone, over the settings of its type." : "Click or tap a ship or a drone.");
    this.#show();
  }

  #show() {
    const tuning = this.#tunings[this.#target];
    this.#rate.input.disabled = this.#tolerance.input.disabled = !tuning;
    if (!tuning) return;
    this.#rate.value = Math.min(tuning.Rate || Infinity, this.#game.client.tickRate);
    this.#tolerance.value = tuning.Tolerance;
  }

  /** @param {{Rate: number} | {Tolerance: number}} change */
  #tune(change) {
    const target = this.#target;
    Object.assign(this.#tunings[target], change);
    const request = { Token: this.#game.setup.Token, [this.picked ? "Entity" : "Type"]: target, ...change };
    this.#changes.send("tune", request, `${Object.keys(change)} of ${target}`);
  }
}

/** Returns the ID of the nearest within reach, or 0. @param {[number, import("./game.js").Hull][]} hulls @param {import("./game.js").Point} at @param {number} reach */
function nearest(hulls, at, reach) {
  const [first] = hulls.sort(([, a], [, b]) => distance(a.Pos, at) - distance(b.Pos, at));
  return first && distance(first[1].Pos, at) <= reach ? first[0] : 0;
}
