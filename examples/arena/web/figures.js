// The lab's table: for each type, what this player is sent and how true it is drawn.

import { element, make, write } from "/shared/page.js";
import { distance } from "/shared/stage.js";

/**
 * @typedef {import("./game.js").Point} Point
 * @typedef {{Step: number, Tier: number, Entities: number, Rate: number, Tolerance: number}} Level
 * @typedef {{Type: string, Bytes: number, Updates: number, Levels: Level[] | null, Waiting: number}} Traffic
 * @typedef {{Tick: number, Pressure: number, Traffic: Traffic[], Truth: number[][], Budget: number, Tunings: import("./tuning.js").Tunings}} Reading as in lab/figures.go
 * @typedef {Reading & {errors?: Record<string, number[]>}} Measured with the errors by type, once its tick has been drawn
 */

/** Milliseconds between readings, and the most that one may take. */
const [pause, timeout] = [250, 10_000];
/** For how many seconds readings are averaged, and frames are kept. */
const span = 2;
/** Metres: a longer move between two frames is a teleport, along which nothing was drawn. */
const longestMove = 10;

const labels = /** @type {Record<string, string>} */ ({ ship: "Ships", npc: "Drones", pickup: "Crates", scoreboard: "Score" });

export class Figures {
  #game;
  #picked;
  #panel = element("lab", HTMLDetailsElement);
  #card = element("figures", HTMLElement);
  /** Oldest first. @type {Measured[]} */
  #readings = [];
  /** Where ships and drones were drawn, oldest first. @type {{tick: number, drawn: Map<number, Point>}[]} */
  #frames = [];
  /** The text of each row's cells. @type {string[][]} */
  #shown = [];
  /** The same, from before the latest change. @type {string[][]} */
  #before = [];
  #changedAt = -Infinity;

  /** @param {import("./game.js").Game} game @param {() => number} picked @param {(reading: Reading, askedAt: number) => void} onReading */
  constructor(game, picked, onReading) {
    this.#game = game;
    this.#picked = picked;
    if (game.setup.Token) void this.#poll(onReading);
  }

  /** Keeps the present figures to compare with, unless they are of a slider that is still moving. */
  noteChange() {
    const now = performance.now();
    if (now - this.#changedAt > span * 1000) this.#before = this.#shown;
    this.#changedAt = now;
    this.#readings = this.#readings.slice(-1);
  }

  /** Call it in every frame. */
  noteFrame() {
    if (this.#card.hidden) return;
    const { client, ships, npcs } = this.#game;
    const drawn = new Map([...ships, ...npcs].map(([id, { Pos }]) => [id, { ...Pos }]));
    drawn.delete(ships.myID); // it is predicted, and so is not drawn at the client's tick
    this.#frames = [...this.#frames.filter(({ tick }) => tick > client.tick - span * client.tickRate), { tick: client.tick, drawn }];
    for (const reading of this.#readings) reading.errors ??= this.#errorsAt(reading);
  }

  /** @param {(reading: Reading, askedAt: number) => void} onReading */
  async #poll(onReading) {
    const { client, ships } = this.#game;
    while (!client.error) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      const wanted = this.#panel.open && !document.hidden && ships.mine;
      const askedAt = performance.now();
      const reading = wanted && client.connected ? await this.#fetch() : null;
      if (reading) onReading(reading, askedAt);
      const oldest = (reading?.Tick ?? Infinity) - span * client.tickRate;
      this.#readings = reading ? [...this.#readings.filter(({ Tick }) => Tick >= oldest), reading] : [];
      this.#card.hidden = !reading;
      if (this.#readings.length > 1) this.#show();
    }
  }

  /** Returns null if the request fails, since the next may not. @returns {Promise<Reading | null>} */
  #fetch() {
    const { ships, setup } = this.#game;
    const request = { headers: { Authorization: `Bearer ${setup.Token}` }, signal: AbortSignal.timeout(timeout) };
    return fetch(`/figures?ship=${ships.myID}&picked=${this.#picked()}`, request).then((response) => response.json()).catch(() => null);
  }

  /**
   * Returns how far from the truth each entity was drawn at a reading's tick, once there are frames around it.
   * @param {Reading} reading
   */
  #errorsAt({ Tick, Truth }) {
    const next = this.#frames.findIndex(({ tick }) => tick >= Tick);
    if (next < 1) return undefined;
    const [from, to] = this.#frames.slice(next - 1);
    const part = (Tick - from.tick) / (to.tick - from.tick);
    /** @type {Record<string, number[]>} */
    const errors = { ship: [], npc: [] };
    for (const [id, X, Y] of Truth) {
      const [a, b] = [from.drawn.get(id), to.drawn.get(id)];
      if (!a || !b || distance(a, b) > longestMove) continue;
      const type = this.#game.ships.get(id) ? "ship" : this.#game.npcs.get(id) && "npc";
      if (type) errors[type].push(distance({ X: a.X + (b.X - a.X) * part, Y: a.Y + (b.Y - a.Y) * part }, { X, Y }));
    }
    return errors;
  }

  #show() {
    const [first, last] = [this.#readings[0], this.#readings[this.#readings.length - 1]];
    const seconds = (last.Tick - first.Tick) / this.#game.client.tickRate;
    this.#shown = last.Traffic.map((traffic, i) => {
      const errors = this.#readings.flatMap((reading) => reading.errors?.[traffic.Type] ?? []);
      return cellsOf(traffic, first.Traffic[i], seconds, errors);
    });
    write("pressure", last.Pressure.toFixed(1));
    element("figure-rows", HTMLElement).replaceChildren(...this.#shown.map((cells, i) => {
      const { Type } = last.Traffic[i];
      const moves = Type === "ship" || Type === "npc";
      const before = (/** @type {number} */ column) => (moves && this.#before[i] ? [make("small", "dim", this.#before[i][column])] : []);
      const head = make("th", "", labels[Type] ?? Type, ...(before(0).length > 0 ? [make("small", "dim", "before")] : []));
      return Object.assign(make("tr", "", head, ...cells.map((text, column) => make("td", "", text, ...before(column)))), { id: `figures-${Type}` });
    }));
  }
}

/**
 * Returns the text of one type's row.
 * @param {Traffic} now @param {Traffic} earlier @param {number} seconds between the two @param {number[]} errors
 */
function cellsOf(now, earlier, seconds, errors) {
  const levels = now.Levels ?? [];
  const sum = (/** @type {(level: Level) => number} */ of) => levels.reduce((total, level) => total + level.Entities * of(level), 0);
  const share = (/** @type {number} */ entities) => `${Math.round((100 * entities) / Math.max(sum(() => 1), 1))}%`;
  const [commonest] = [...levels].sort((a, b) => b.Entities - a.Entities);
  const p99 = errors.sort((a, b) => a - b).at(Math.ceil(errors.length * 0.99) - 1);
  return [
    String(Math.round((now.Bytes - earlier.Bytes) / seconds)),
    `${Math.round((now.Updates - earlier.Updates) / seconds)} of ${Math.round(sum((level) => level.Rate))}`,
    commonest ? describe(commonest) : "–",
    share(sum((level) => (level.Step || level.Tier ? 1 : 0))),
    share(now.Waiting),
    p99 === undefined ? "–" : `${p99.toFixed(2)} m`,
  ];
}

/** @param {Level} level */
function describe({ Step, Tier, Rate, Tolerance }) {
  const name = Step ? `step ${Step}` : Tier ? `tier ${Tier}` : "declared";
  return `${name}: ${Number(Rate.toPrecision(2))} Hz${Tolerance ? `, ${Math.round(Tolerance * 100)} cm` : ""}`;
}
