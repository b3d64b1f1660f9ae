import { element, make, notify, write } from "/shared/page.js";
import { colors, glow, line, ring, Stage } from "/shared/stage.js";
import { teamColors } from "./game.js";

/** @typedef {import("./game.js").Ship} Ship */

const teamNames = ["red", "blue"];
const ranked = 5;
/** Milliseconds between updates. */
const refresh = 100;

/** The scoreboard, the ship's gauges and the map. They show only what has been replicated. */
export class Hud {
  #game;
  #map = new Stage(element("minimap", HTMLCanvasElement));
  #drawnAt = -Infinity;

  /** @param {import("./game.js").Game} game */
  constructor(game) {
    this.#game = game;
  }

  /** @param {Ship} me @param {number} now */
  draw(me, now) {
    if (now - this.#drawnAt < refresh) return;
    this.#drawnAt = now;
    write("name", me.Name);
    element("name", HTMLElement).className = teamNames[me.Team];
    element("hull", HTMLProgressElement).value = me.HP;
    element("ammo", HTMLProgressElement).value = me.Ammo;
    if (this.#game.client.connected) notify(noticeFor(me));
    write("whereabouts", whereabouts(this.#game));
    this.#drawScores(me);
    this.#drawMap(me);
  }

  /** @param {Ship} me */
  #drawScores(me) {
    for (const { Points, Leader, Record } of this.#game.scoreboards.values()) {
      write("red-points", Points[0]);
      write("blue-points", Points[1]);
      write("record", Leader && `Record: ${Record}, by ${Leader}`);
      element("lead", HTMLProgressElement).value = (Points[0] + 1) / (Points[0] + Points[1] + 2);
    }
    const best = [...this.#game.ships.values()].sort((a, b) => b.Score - a.Score).slice(0, ranked);
    if (!best.includes(me)) best[ranked - 1] = me;
    const row = (/** @type {Ship} */ ship) =>
      make("li", ship === me ? "mine" : "", make("span", teamNames[ship.Team], ship.Name), String(ship.Score));
    element("ranking", HTMLElement).replaceChildren(...best.map(row));
  }

  /** @param {Ship} me */
  #drawMap(me) {
    const { ships, npcs, pickups, setup } = this.#game;
    const { Edge, Sectors, ViewRadius } = setup;
    const pen = this.#map.begin();
    const pixel = Edge / Math.max(this.#map.width, 1);
    pen.scale(1 / pixel, 1 / pixel);
    Object.assign(pen, { strokeStyle: "#ffffff14", lineWidth: pixel });
    for (let i = 1; i < Sectors; i++) {
      const at = (i * Edge) / Sectors;
      line(pen, { X: at, Y: 0 }, { X: at, Y: Edge });
      line(pen, { X: 0, Y: at }, { X: Edge, Y: at });
    }
    pen.strokeStyle = colors.blue + "60";
    ring(pen, me.Pos, ViewRadius);

    const dot = (/** @type {import("./game.js").Point} */ at, /** @type {string} */ color, /** @type {number} */ size) => {
      pen.fillStyle = color;
      pen.fillRect(at.X - (size * pixel) / 2, at.Y - (size * pixel) / 2, size * pixel, size * pixel);
    };
    for (const npc of npcs.values()) dot(npc.Pos, colors.violet + "90", 1.5);
    for (const pickup of pickups.values()) if (pickup.Ready) dot(pickup.Pos, colors.green, 2.5);
    for (const ship of ships.values()) dot(ship.Pos, teamColors[ship.Team], 3);
    dot(me.Pos, colors.white, 4);
    glow(pen, me.Pos, 10 * pixel, colors.white, 0.7);
  }
}

/** @param {Ship} me */
function noticeFor(me) {
  if (me.Paused) return "The match is over.";
  if (me.HP === 0) return "Shot down. A new ship is on its way.";
  return me.Ammo === 0 ? "Out of ammo: fly over a green crate." : "";
}

/** Names the level and its server, if there are many. @param {import("./game.js").Game} game */
function whereabouts({ setup, client }) {
  if (!setup.Levels) return "";
  return `${client.room || "level 1"}, on server ${new URL(client.server).host}. The east and west sides are gates.`;
}
