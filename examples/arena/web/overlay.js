import { isForGame } from "/shared/keys.js";
import { element, reasonOf, write } from "/shared/page.js";
import { colors, line, ring, toward, turn } from "/shared/stage.js";
import { hullOf, sectorAt } from "./game.js";

/** @typedef {import("./game.js").Point} Point */

const lessons = {
  scope: "You are sent only what is inside the circle. It leaves at the outer ring, so that nothing flickers on the edge.",
  zones: "Each sector is a zone. You are sent the crates of your own, however far off they are: see the map.",
  truth: "Rings mark where the server has things now. Others are drawn a little behind that, and your ship, which is predicted, ahead.",
};

/** Shows what is otherwise invisible: the scope, the zones, and the server's own positions. */
export class Overlay {
  /** Each ID, X and Y, from lab/truth.go. @type {number[][]} */
  truth = [];
  #game;
  #camera;
  #tuning;
  #scope = toggle("scope", "Digit1");
  #zones = toggle("zones", "Digit2");
  #watching = new AbortController();

  /** @param {import("./game.js").Game} game @param {import("./camera.js").Camera} camera @param {import("./tuning.js").Tuning} tuning */
  constructor(game, camera, tuning) {
    this.#game = game;
    this.#camera = camera;
    this.#tuning = tuning;
    const box = toggle("truth", "Digit3");
    box.disabled = !game.setup.Token;
    box.addEventListener("change", async () => {
      this.#watching.abort();
      if (!box.checked) return;
      const { signal } = (this.#watching = new AbortController());
      await this.#watchTruth(signal).catch((error) => signal.aborted || write("lesson", reasonOf(error)));
      this.truth = [];
      if (!signal.aborted) box.checked = false;
    });
  }

  get showsScope() {
    return this.#scope.checked;
  }

  /** @param {AbortSignal} signal */
  async #watchTruth(signal) {
    const { ships, setup } = this.#game;
    const response = await fetch(`/truth?ship=${ships.myID}`, { signal, headers: { Authorization: `Bearer ${setup.Token}` } });
    if (!response.ok || !response.body) throw new Error(await response.text());
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop() ?? "";
      if (lines.length > 0) this.truth = JSON.parse(lines[lines.length - 1]);
    }
  }

  /** Draws in pixels. @param {CanvasRenderingContext2D} pen @param {import("./game.js").Ship} me */
  draw(pen, me) {
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", lineWidth: 1 });
    if (this.#zones.checked) this.#drawZones(pen, me.Pos);
    if (this.#scope.checked) this.#drawScope(pen);

    const camera = this.#camera;
    for (const [id, X, Y] of this.truth) {
      const [drawn, real] = [hullOf(this.#game, id), camera.toScreen({ X, Y })];
      pen.strokeStyle = this.#game.ships.get(id) ? "#ffffffe0" : "#ffffff58";
      ring(pen, real, camera.scale * (this.#game.ships.get(id) ? 1 : 0.45));
      if (drawn) line(pen, camera.toScreen(drawn.Pos), real);
    }

    const picked = hullOf(this.#game, this.#tuning.picked);
    if (!picked) return;
    const radius = 2 * camera.scale + 6;
    Object.assign(pen, { strokeStyle: colors.gold, lineWidth: 2 }).setLineDash([(radius * turn) / 8]);
    ring(pen, camera.toScreen(picked.Pos), radius);
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawScope(pen) {
    const { ViewRadius, LeaveRadius, GunRange } = this.#game.setup;
    const { middle, scale } = this.#camera;
    /** @type {[radius: number, dashes: number[], angle: number, text: string][]} */
    const rings = [
      [GunRange, [2, 6], 0.75, `10 Hz at most beyond ${GunRange} m`],
      [ViewRadius, [], 0.6, `enters at ${ViewRadius} m`],
      [LeaveRadius, [7, 7], 0.4, `leaves at ${LeaveRadius} m`],
    ];
    for (const [radius, dashes, angle, text] of rings) {
      Object.assign(pen, { strokeStyle: colors.blue + "b0", lineWidth: 1.4 }).setLineDash(dashes);
      ring(pen, middle, radius * scale);
      tag(pen, toward(middle, angle * turn, radius * scale), text, colors.blue);
    }
    Object.assign(pen, { lineWidth: 1 }).setLineDash([]);
  }

  /** @param {CanvasRenderingContext2D} pen @param {Point} me */
  #drawZones(pen, me) {
    const { setup } = this.#game;
    const camera = this.#camera;
    const { side, ...home } = sectorAt(setup, me);
    const first = sectorAt(setup, camera.toWorld({ X: 0, Y: 0 }));
    const last = sectorAt(setup, camera.toWorld({ X: camera.stage.width, Y: camera.stage.height }));
    const size = side * camera.scale;
    for (let X = first.X; X < last.X + 1; X += side) {
      for (let Y = first.Y; Y < last.Y + 1; Y += side) {
        const corner = camera.toScreen({ X, Y });
        const mine = Math.abs(X - home.X) + Math.abs(Y - home.Y) < 1;
        Object.assign(pen, { strokeStyle: colors.green + (mine ? "a0" : "30"), fillStyle: colors.green + "0a" });
        pen.strokeRect(corner.X, corner.Y, size, size);
        if (mine) pen.fillRect(corner.X, corner.Y, size, size);
        if (!mine) continue;
        // The name stays below the player, as far as the sector allows.
        const near = (/** @type {number} */ start, /** @type {number} */ v, /** @type {number} */ inset) =>
          Math.min(Math.max(v, start + inset), start + size - inset);
        const at = { X: near(corner.X, camera.middle.X, 90), Y: near(corner.Y, camera.middle.Y + 120, 22) };
        tag(pen, at, `your zone: sector ${Math.round(X / side)},${Math.round(Y / side)}`, colors.green);
      }
    }
  }
}

/** Returns the checkbox of a layer, which a key also works. @param {keyof lessons} name @param {string} code */
function toggle(name, code) {
  const box = element(`show-${name}`, HTMLInputElement);
  box.checked = false; // some browsers restore it on a reload
  box.addEventListener("change", () => box.checked && write("lesson", lessons[name]));
  addEventListener("keydown", (event) => event.code === code && !event.repeat && isForGame(event) && box.click());
  return box;
}

/** @param {CanvasRenderingContext2D} pen @param {Point} at @param {string} text @param {string} color */
function tag(pen, at, text, color) {
  const width = pen.measureText(text).width + 16;
  pen.fillStyle = "#0b1124e8";
  pen.beginPath();
  pen.roundRect(at.X - width / 2, at.Y - 10, width, 20, 10);
  pen.fill();
  pen.fillStyle = color;
  pen.fillText(text, at.X, at.Y + 1);
}
