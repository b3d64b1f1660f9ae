import { element } from "/shared/page.js";
import { colors, line, Stage } from "/shared/stage.js";

// In milliseconds.
const span = 20_000;
const averagedOver = 1000;

/** The bytes a second that the game's socket has received. */
export class Plot {
  #stage = new Stage(element("plot", HTMLCanvasElement));
  /** @type {{time: number, total: number, rate: number}[]} */
  #samples = [];

  /** Notes the bytes so far, and returns their rate. @param {number} time @param {number} total */
  add(time, total) {
    if (total < (this.#samples.at(-1)?.total ?? 0)) this.#samples = []; // a new connection counts from zero
    const samples = (this.#samples = this.#samples.filter((sample) => time - sample.time <= span));
    const before = samples.findLast((sample) => time - sample.time >= averagedOver) ?? samples[0];
    const rate = before ? ((total - before.total) * 1000) / (time - before.time) : 0;
    samples.push({ time, total, rate });
    return rate;
  }

  /** @param {number} now @param {number} budget */
  draw(now, budget) {
    const pen = this.#stage.begin();
    const { width, height } = this.#stage;
    const samples = this.#samples.slice(1);
    if (samples.length === 0) return;
    const top = Math.ceil((1.25 * Math.max(...samples.map(({ rate }) => rate), 1)) / 2000) * 2000;
    const yOf = (/** @type {number} */ rate) => 1 + (height - 2) * (1 - rate / top);
    const xOf = (/** @type {number} */ time) => (width - 1) * (1 - (now - time) / span);
    const level = (/** @type {number} */ rate) => line(pen, { X: 0, Y: yOf(rate) }, { X: width, Y: yOf(rate) });

    Object.assign(pen, { strokeStyle: "#ffffff1c", fillStyle: "#8f9bc0", font: "10px system-ui, sans-serif" });
    [0, top / 2, top].forEach(level);
    pen.fillText(`${top / 1000} kB/s`, 0, yOf(top) + 12);

    pen.beginPath();
    for (const { time, rate } of samples) pen.lineTo(xOf(time), yOf(rate));
    Object.assign(pen, { strokeStyle: colors.green, fillStyle: colors.green + "22", lineWidth: 1.5 }).stroke();
    pen.lineTo(xOf(now), height);
    pen.lineTo(xOf(samples[0].time), height);
    pen.fill();

    Object.assign(pen, { strokeStyle: colors.gold, lineWidth: 1 }).setLineDash([3, 4]);
    if (budget < top) level(budget);
  }
}
