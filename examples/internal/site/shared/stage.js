/** @typedef {{X: number, Y: number}} Point */

export const turn = 2 * Math.PI;
export const colors = { red: "#ff5d7d", blue: "#4cc9ff", green: "#5dffb0", gold: "#ffd166", violet: "#a08cff", white: "#ffffff" };

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A canvas that keeps one of its pixels to each of the screen's. Its size is in CSS pixels. */
export class Stage {
  width = 0;
  height = 0;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    new ResizeObserver(([{ contentRect }]) => ([this.width, this.height] = [contentRect.width, contentRect.height])).observe(canvas);
  }

  /** Begins a frame, on a clear canvas. */
  begin() {
    const { canvas, pen } = this;
    const [width, height] = [Math.round(this.width * devicePixelRatio), Math.round(this.height * devicePixelRatio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineCap = pen.lineJoin = "round";
    return pen;
  }
}

/** @type {Map<string, HTMLCanvasElement>} */
const halos = new Map();

/**
 * Draws a soft light, from a picture made once: shadowBlur is too slow for hundreds.
 * @param {CanvasRenderingContext2D} pen @param {Point} at @param {number} radius @param {string} color as #rrggbb @param {number} alpha
 */
export function glow(pen, at, radius, color, alpha) {
  let halo = halos.get(color);
  if (!halo) {
    halos.set(color, (halo = Object.assign(document.createElement("canvas"), { width: 128, height: 128 })));
    const brush = /** @type {CanvasRenderingContext2D} */ (halo.getContext("2d"));
    const fade = (brush.fillStyle = brush.createRadialGradient(64, 64, 0, 64, 64, 64));
    ["ff", "90", "48", "20", "0a", "00"].forEach((opacity, i) => fade.addColorStop(i / 5, color + opacity));
    brush.fillRect(0, 0, 128, 128);
  }
  pen.globalAlpha = alpha;
  pen.drawImage(halo, at.X - radius, at.Y - radius, 2 * radius, 2 * radius);
}

/** @param {CanvasRenderingContext2D} pen @param {Point} from @param {Point} to */
export function line(pen, from, to) {
  pen.beginPath();
  pen.moveTo(from.X, from.Y);
  pen.lineTo(to.X, to.Y);
  pen.stroke();
}

/** @param {CanvasRenderingContext2D} pen @param {Point} at @param {number} radius */
export function ring(pen, at, radius) {
  pen.beginPath();
  pen.arc(at.X, at.Y, radius, 0, turn);
  pen.stroke();
}

/** Returns the point at a distance and an angle from another. @param {Point} from @param {number} angle @param {number} length */
export const toward = (from, angle, length) => ({ X: from.X + Math.cos(angle) * length, Y: from.Y + Math.sin(angle) * length });

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a.X - b.X, a.Y - b.Y);
