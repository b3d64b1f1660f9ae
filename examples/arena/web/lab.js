import { element, transportOf, write } from "/shared/page.js";
import { Changes } from "./changes.js";
import { Figures } from "./figures.js";
import { Plot } from "./plot.js";
import { Slider } from "./slider.js";
import { Tuning } from "./tuning.js";

/** Milliseconds between readings. */
const refresh = 200;

const lessons = {
  latency: "Your ship still answers at once, since it is predicted. Turn on Truth to see how far off the server is.",
  loss: "Lost state is never sent again: what is current goes in its place. Your inputs are repeated, so few are missed.",
  budget: "When the changes outrun the budget, pressure rises and entities take coarser levels: drones and far ones first.",
};

/** The panel: the sliders for the player's link, and the figures that show their effect. lab/lab.go is the other end. */
export class Lab {
  #game;
  #panel = element("lab", HTMLDetailsElement);
  /** As in style.css. */
  #small = matchMedia("(width < 1000px), (height < 600px)");
  #plot = new Plot();
  #readAt = -Infinity;
  #sliders;
  #figures;

  /** @param {import("./game.js").Game} game */
  constructor(game) {
    this.#game = game;
    this.#figures = new Figures(game, () => this.tuning.picked, (reading, askedAt) => this.#follow(reading, askedAt));
    this.changes = new Changes(game.client, () => this.#figures.noteChange());
    this.tuning = new Tuning(game, this.changes);

    const { Budget, Token, Levels } = game.setup;
    const most = Budget || Infinity;
    const budgets = [1000, 1500, 2000, 2500, 3000, 4000, 6000, 10_000, most].filter((bytes) => bytes <= most);
    const setLink = () => this.#setLink();
    this.#sliders = {
      latency: new Slider("latency", [0, 10, 25, 50, 75, 100, 150, 200, 300, 500], (ms) => `${ms} ms`, lessons.latency, setLink),
      loss: new Slider("loss", [0, 1, 2, 5, 10, 20, 30, 50], (percent) => `${percent}%`, lessons.loss, setLink),
      budget: new Slider("budget", budgets, (bytes) => (bytes < Infinity ? `${bytes / 1000} kB/s` : "no cap"), lessons.budget, setLink),
    };
    this.#showPerfectLink();

    for (const id of ["link", "reset"]) element(id, HTMLElement).hidden = Boolean(Levels);
    if (Levels) write("lesson", "With -nodes there are no sliders, since they need a single server.");
    else if (!Token) write("lesson", "To tune the server and see the truth, open the link with a token that the arena printed.");
    Object.assign(element("inspector", HTMLAnchorElement), { href: `/inspect/?token=${encodeURIComponent(Token)}`, hidden: !Token });
    element("reset", HTMLButtonElement).addEventListener("click", () => {
      this.tuning.reset();
      this.#showPerfectLink();
      this.#setLink();
      write("lesson", "The settings are back as they were at the start.");
    });

    this.#panel.open = !this.#small.matches;
  }

  /** About how many more pixels are hidden on the right of the world than on its left. */
  get covers() {
    return this.#panel.open && !this.#small.matches ? 100 : 0;
  }

  /** @param {number} now */
  draw(now) {
    this.tuning.update();
    this.#figures.noteFrame();
    if (now - this.#readAt < refresh) return;
    this.#readAt = now;
    const { client, ships, npcs, pickups } = this.#game;
    const { bytesReceived, rtt, delay, corrections } = client.stats;
    write("transport", client.connected ? transportOf(client) : "not connected");
    write("traffic", (this.#plot.add(now, bytesReceived) / 1000).toFixed(2));
    write("in-view", ships.size + npcs.size + pickups.size);
    // The transport's own pings pass below the simulated latency.
    write("rtt", `${Math.round(rtt + 2 * this.#sliders.latency.value)} ms`);
    write("delay", `${Math.round(delay)} ms`);
    write("corrections", corrections);
    this.#plot.draw(now, this.#sliders.budget.value);
  }

  /** Shows the server's settings, unless this page has changed one since it asked. @param {import("./figures.js").Reading} reading @param {number} askedAt */
  #follow(reading, askedAt) {
    if (askedAt < this.changes.doneAt) return;
    this.#sliders.budget.value = reading.Budget || Infinity;
    this.tuning.follow(reading.Tunings);
  }

  #showPerfectLink() {
    const { latency, loss, budget } = this.#sliders;
    [latency.value, loss.value, budget.value] = [0, 0, this.#game.setup.Budget || Infinity];
  }

  #setLink() {
    const { latency, loss, budget } = this.#sliders;
    this.changes.send("link", { Latency: latency.value, Loss: loss.value / 100, Budget: budget.value < Infinity ? budget.value : 0 });
  }
}
