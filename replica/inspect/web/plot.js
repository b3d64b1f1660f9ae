// Plots of the last two minutes.

import { roundUp, surface } from "./canvas.js";
import { make, setText } from "./dom.js";
import { millis, percent, rate } from "./format.js";

/** @typedef {{key: string, label: string, colour: string}} Series */
/** @typedef {{title: string, format: (value: number) => string, least: number, series: Series[]}} Figure */

const shortestSpan = 15_000;
const [main, second] = ["#4cc9f0", "#ffb454"];

/** @type {(first: string[], other?: string[]) => Series[]} */
const series = (...all) => all.flatMap((s, i) => (s ? [{ key: s[0], label: s[1], colour: i ? second : main }] : []));

/** @type {Figure[]} */
export const roomFigures = [
  { title: "Tick time", format: millis, least: 0.1, series: series(["tick", "mean"], ["tickMax", "max"]) },
  { title: "Traffic", format: rate, least: 100, series: series(["sent", "out"], ["received", "in"]) },
  { title: "Round trip", format: millis, least: 1, series: series(["rtt", "mean"], ["rttMax", "max"]) },
  { title: "Loss", format: percent, least: 0.01, series: series(["loss", "mean"], ["lossMax", "max"]) },
];

/** @type {Figure[]} */
export const clientFigures = [
  roomFigures[1],
  { ...roomFigures[2], series: series(["rtt", ""], ["jitter", "jitter"]) },
  { ...roomFigures[3], series: series(["loss", ""]) },
];

export class Plot {
  /**
   * @param {Element} parent
   * @param {Figure} figure
   */
  constructor(parent, figure) {
    this.figure = figure;
    this.canvas = make("canvas");
    this.readouts = figure.series.map(({ colour }) => {
      const readout = make("span", "n");
      readout.style.color = colour;
      return readout;
    });
    parent.append(make("figure", "", make("figcaption", "", make("b", "", figure.title), ...this.readouts), this.canvas));
  }

  /** @param {import("./api.js").Sample[]} samples */
  draw(samples) {
    const { format, least, series } = this.figure;
    const { g, width, height } = surface(this.canvas);
    const last = samples.at(-1);
    series.forEach(({ key, label }, i) => setText(this.readouts[i], last ? `${label} ${format(last[key])}` : ""));

    const top = roundUp(Math.max(least, ...samples.flatMap((sample) => series.map(({ key }) => sample[key]))));
    const now = last?.time ?? 0;
    const span = Math.max(now - (samples[0]?.time ?? 0), shortestSpan);
    const x = (/** @type {number} */ time) => width * (1 - (now - time) / span);
    const y = (/** @type {number} */ value) => height - 1 - ((height - 14) * value) / top;

    g.fillStyle = "#222b39";
    for (const share of [0, 0.5, 1]) g.fillRect(0, Math.round(y(top * share)), width, 1);
    g.fillStyle = "#7d8ba1";
    g.fillText(format(top), 0, 9);
    g.textAlign = "right";
    g.fillText(`last ${Math.round(span / 1000)} s`, width, 9);
    g.textAlign = "left";
    if (!last) return;

    for (const { key, colour } of [...series].reverse()) {
      g.beginPath();
      for (const sample of samples) g.lineTo(x(sample.time), y(sample[key]));
      Object.assign(g, { strokeStyle: colour, fillStyle: `${colour}1c`, lineWidth: colour === main ? 1.5 : 1, lineJoin: "round" });
      g.stroke();
      g.lineTo(width, y(0));
      g.lineTo(x(samples[0].time), y(0));
      if (colour === main) g.fill();
    }
  }
}
