import { Effects, Trail } from "/shared/effects.js";
import { colors, glow, line, ring, Stage, turn } from "/shared/stage.js";
import { ballMaxY, ballSize, faceX, fieldHeight, fieldWidth, paddleHeight, sideOf } from "./rules.js";

/** @template T @typedef {import("/reckon/index.js").Entities<T>} Entities */

const sideColors = [colors.red, colors.blue];
const [right, bottom] = [fieldWidth / 2, fieldHeight / 2];
/** The margin around the field, in its units. */
const margin = 1.2;

/** Draws the field as large as it fits. */
export class Court {
  #stage;
  #paddles;
  #effects = new Effects();
  #trail = new Trail(420, 12);
  /** Where the ball was last drawn near a goal. It is back in the middle when the new score arrives. */
  #shot = { X: 0, Y: 0 };

  /**
   * @param {HTMLCanvasElement} canvas @param {Entities<import("./rules.js").Ball>} balls
   * @param {Entities<import("./rules.js").Paddle>} paddles @param {Entities<import("./rules.js").Board>} boards
   */
  constructor(canvas, balls, paddles, boards) {
    this.#stage = new Stage(canvas);
    this.#paddles = paddles;
    balls.onChange((_, old, { Pos, Vel }) => {
      if (Pos.X === 0) return; // a serve
      // The update comes a little after the bounce, so go back along the ball's path.
      const after = (/** @type {number} */ seconds) => ({ X: Pos.X + Vel.X * seconds, Y: Pos.Y + Vel.Y * seconds });
      if (old.Vel.X * Vel.X < 0) this.#effects.burst(after((Math.sign(Pos.X) * faceX - Pos.X) / Vel.X), sideColors[sideOf(Pos)], 4);
      else if (old.Vel.Y * Vel.Y < 0) this.#effects.burst(after((Math.sign(Pos.Y) * ballMaxY - Pos.Y) / Vel.Y), colors.violet, 2);
    });
    boards.onChange((_, old, { Points }) => {
      for (const side of [0, 1]) if (Points[side] > old.Points[side]) this.#celebrate(side);
    });
  }

  get #scale() {
    const { width, height } = this.#stage;
    return Math.min(width / (fieldWidth + 2 * margin), height / (fieldHeight + 2 * margin)) || 1;
  }

  /** Returns the field's Y at a pixel of the canvas. @param {number} y */
  heightAt(y) {
    return (y - this.#stage.height / 2) / this.#scale;
  }

  /** @param {number} now @param {import("./rules.js").Ball} ball */
  draw(now, { Pos, Vel }) {
    const pen = this.#stage.begin();
    pen.transform(this.#scale, 0, 0, this.#scale, this.#stage.width / 2, this.#stage.height / 2);
    drawField(pen);
    this.#effects.draw(pen, now);

    for (const paddle of this.#paddles.values()) {
      const { X, Y } = paddle.Pos;
      const color = sideColors[sideOf(paddle.Pos)];
      const half = (paddleHeight - ballSize) / 2;
      for (const along of [-half, 0, half]) glow(pen, { X, Y: Y + along }, 5, color, 0.4);
      const core = paddle === this.#paddles.mine ? 1 : 0.35;
      for (const [strokeStyle, lineWidth, globalAlpha] of [[color, ballSize, 1], [colors.white, ballSize / 3, core]]) {
        line(Object.assign(pen, { strokeStyle, lineWidth, globalAlpha }), { X, Y: Y - half }, { X, Y: Y + half });
      }
    }

    const color = sideColors[Vel.X > 0 ? 0 : 1];
    if (Math.abs(Pos.X) > right / 2 && Math.abs(Pos.X) < right) this.#shot = { ...Pos };
    pen.globalAlpha = 1;
    this.#trail.draw(pen, Pos, now, color, ballSize);
    glow(pen, Pos, 4.5, color, 0.7);
    glow(pen, Pos, 1.6, colors.white, 1);
    pen.fillStyle = colors.white;
    pen.beginPath();
    pen.arc(Pos.X, Pos.Y, ballSize / 2, 0, turn);
    pen.fill();
  }

  /** @param {number} side that has scored */
  #celebrate(side) {
    const X = side === 0 ? right : -right;
    this.#effects.burst({ X, Y: this.#shot.Y }, sideColors[side], 10);
    this.#effects.add(700, (pen, done) => {
      Object.assign(pen, { strokeStyle: sideColors[side], lineWidth: 0.6, globalAlpha: 1 - done });
      line(pen, { X, Y: 1 - bottom }, { X, Y: bottom - 1 });
    });
  }
}

/** Draws the field, and keeps all that follows inside it. @param {CanvasRenderingContext2D} pen */
function drawField(pen) {
  const outline = new Path2D();
  outline.roundRect(-right, -bottom, fieldWidth, fieldHeight, 1);
  const across = pen.createLinearGradient(-right, 0, right, 0);
  [colors.red, colors.violet, colors.blue].forEach((color, i) => across.addColorStop(i / 2, color));
  pen.strokeStyle = across;
  for (const [lineWidth, globalAlpha] of [[1.4, 0.04], [0.9, 0.06], [0.45, 0.14], [0.2, 1]]) {
    Object.assign(pen, { lineWidth, globalAlpha }).stroke(outline);
  }
  pen.fillStyle = "#070b1ae8";
  pen.fill(outline);
  pen.clip(outline);

  Object.assign(pen, { strokeStyle: "#7d9bff", globalAlpha: 0.06, lineWidth: 0.05 });
  for (let X = -22.5; X < right; X += 2.5) line(pen, { X, Y: -bottom }, { X, Y: bottom });
  for (let Y = -15; Y < bottom; Y += 2.5) line(pen, { X: -right, Y }, { X: right, Y });
  Object.assign(pen, { strokeStyle: colors.violet, globalAlpha: 0.35, lineWidth: 0.12 });
  ring(pen, { X: 0, Y: 0 }, 5);
  pen.setLineDash([0.6, 0.9]);
  line(pen, { X: 0, Y: -bottom }, { X: 0, Y: bottom });
  pen.setLineDash([]);
}
