import { colors, line } from "/shared/stage.js";

/** The side, in pixels, of the patch of sky that repeats. */
const patch = 900;
const gridStep = 10;

const stars = Array.from({ length: 170 }, () => ({
  X: Math.random() * patch,
  Y: Math.random() * patch,
  near: Math.random() ** 2,
  color: ["#ffffff", "#b9d4ff", "#ffe3c2"][Math.floor(Math.random() * 3)],
}));

/** Draws the stars, in pixels. Nearer ones slide faster. @param {CanvasRenderingContext2D} pen @param {import("./camera.js").Camera} camera */
export function drawSky(pen, { at, stage }) {
  const wrap = (/** @type {number} */ v) => ((v % patch) + patch) % patch;
  for (const { X, Y, near, color } of stars) {
    const [slide, size] = [0.6 + 5 * near, 1 + 1.1 * near];
    pen.fillStyle = color;
    pen.globalAlpha = 0.25 + 0.55 * near;
    for (let x = wrap(X - at.X * slide); x < stage.width; x += patch) {
      for (let y = wrap(Y - at.Y * slide); y < stage.height; y += patch) pen.fillRect(x, y, size, size);
    }
  }
}

/** Draws the floor and its wall, in metres. @param {CanvasRenderingContext2D} pen @param {import("./camera.js").Camera} camera @param {number} edge */
export function drawField(pen, camera, edge) {
  const from = camera.toWorld({ X: 0, Y: 0 });
  const to = camera.toWorld({ X: camera.stage.width, Y: camera.stage.height });
  const first = (/** @type {number} */ v) => Math.max(Math.ceil(v / gridStep), 1) * gridStep;
  Object.assign(pen, { strokeStyle: "#7d9bff", globalAlpha: 0.07, lineWidth: 1 / camera.scale });
  for (let X = first(from.X); X < Math.min(to.X, edge); X += gridStep) line(pen, { X, Y: 0 }, { X, Y: edge });
  for (let Y = first(from.Y); Y < Math.min(to.Y, edge); Y += gridStep) line(pen, { X: 0, Y }, { X: edge, Y });

  // Ships stop with their centres on the edge, so the wall is a hull further out.
  pen.strokeStyle = colors.violet;
  for (const [lineWidth, globalAlpha] of [[1.6, 0.06], [0.6, 0.14], [0.14, 0.9]]) {
    Object.assign(pen, { lineWidth, globalAlpha }).strokeRect(-1.3, -1.3, edge + 2.6, edge + 2.6);
  }
}
