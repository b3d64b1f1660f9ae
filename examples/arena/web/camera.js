import { isForGame } from "/shared/keys.js";
import { clamp } from "/shared/stage.js";

/** @typedef {import("/shared/stage.js").Point} Point */

/** @type {Record<string, number>} */
const zoomKeys = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };

/** Maps metres to CSS pixels, with the player's ship in the middle. */
export class Camera {
  at = { X: 0, Y: 0 };
  /** Where on the screen the player's ship is. */
  middle = { X: 0, Y: 0 };
  /** Pixels in a metre. */
  scale = 0;
  #zoom = 1;
  #setup;

  /** @param {import("/shared/stage.js").Stage} stage @param {import("./game.js").Setup} setup */
  constructor(stage, setup) {
    this.stage = stage;
    this.#setup = setup;
    const zoom = (/** @type {number} */ by) => (this.#zoom = clamp(this.#zoom * by, 0.4, 4));
    stage.canvas.addEventListener("wheel", ({ deltaY }) => zoom(Math.exp(-deltaY / 800)), { passive: true });
    addEventListener("keydown", (event) => isForGame(event) && zoom(zoomKeys[event.key] ?? 1));
  }

  /** @param {Point} at @param {number} dt @param {boolean} wide fits the whole scope in @param {number} covered pixels on the right */
  follow(at, dt, wide, covered) {
    const { width, height } = this.stage;
    const reach = wide ? this.#setup.LeaveRadius * 1.06 : this.#setup.GunRange * 1.15;
    const wanted = (this.#zoom * Math.max(Math.min(width, height), 1)) / (2 * reach);
    const ease = this.scale ? 1 - Math.exp(-8 * dt) : 1;
    this.scale += (wanted - this.scale) * ease;
    this.middle = { X: this.middle.X + ((width - covered) / 2 - this.middle.X) * ease, Y: height / 2 };
    this.at = { ...at };
  }

  /** Makes the pen draw in metres. @param {CanvasRenderingContext2D} pen */
  enter(pen) {
    const origin = this.toScreen({ X: 0, Y: 0 });
    pen.transform(this.scale, 0, 0, this.scale, origin.X, origin.Y);
  }

  /** @param {Point} p */
  toScreen(p) {
    return { X: this.middle.X + (p.X - this.at.X) * this.scale, Y: this.middle.Y + (p.Y - this.at.Y) * this.scale };
  }

  /** @param {Point} p */
  toWorld(p) {
    return { X: this.at.X + (p.X - this.middle.X) / this.scale, Y: this.at.Y + (p.Y - this.middle.Y) / this.scale };
  }

  /** Whether something at a point could be on the screen, trail and all. @param {Point} p */
  shows(p) {
    const [{ X, Y }, margin] = [this.toScreen(p), 8 * this.scale];
    return X > -margin && Y > -margin && X < this.stage.width + margin && Y < this.stage.height + margin;
  }
}
