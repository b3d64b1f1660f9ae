// Where the bytes go, by type, field and client, and what they buy, beside the settings that change it.

import { choose } from "./choices.js";
import { byId, child, facts, list, make, onPick, setText } from "./dom.js";
import { colourOf, count, nameOf, rate } from "./format.js";
import { Baseline, pictureTable, showPicture } from "./picture.js";
import { Rows } from "./rows.js";
import { BudgetBox, TuningBoxes } from "./settings.js";

/** @typedef {{name: string, value: number, colour: string}} Bar */

const restColour = "#56657c";
const baseline = new Baseline();
const budget = new BudgetBox(byId("budget-all"), "Budget of every client, bytes a second");
/** @type {Rows<import("./api.js").Peer>} */
const busiest = new Rows(byId("client-shares"), (p) => p.id);

/** @param {HTMLElement} label */
const createBar = (label) => make("div", "", label, make("span", "meter", make("i")), make("span", "n"));

/** @type {(row: HTMLElement, bar: Bar, most: number) => void} */
function showBar(row, { name, value, colour }, most) {
  setText(child(row, 0), name);
  Object.assign(child(child(row, 1), 0).style, { width: `${Math.min((100 * value) / most, 100)}%`, background: colour });
  setText(child(row, 2), rate(value));
}

/**
 * Fills a list of bars, whose lengths are shares of the largest.
 * @param {Element} parent
 * @param {Bar[]} bars
 */
function showBars(parent, bars) {
  const most = Math.max(1, ...bars.map((bar) => bar.value));
  list(parent, bars, () => createBar(make("span")), (row, bar) => showBar(row, bar, most));
}

function createCard() {
  const head = make("h3", "", make("i", "dot"), make("span"), make("span", "dim"), make("span", "n total"));
  const card = make("article", "", head, make("div", "settings"), pictureTable(), make("div", "bars"));
  return Object.assign(card, { tuning: new TuningBoxes(child(card, 1), "the declared value", "changed") });
}

/** @param {import("./api.js").Overview} overview */
function showCards(overview) {
  const before = baseline.follow(overview);
  list(byId("type-cards"), overview.types, createCard, (card, type, i) => {
    const [head, colour] = [child(card, 0), colourOf(i)];
    card.ariaLabel = type.name;
    child(head, 0).style.background = colour;
    [type.name, count(type.count), rate(type.bytes)].forEach((text, at) => setText(child(head, at + 1), text));
    card.tuning.show(type.name, type, type.placed);
    const rest = type.fields.reduce((rest, field) => rest - field.bytes, type.bytes);
    showPicture(child(card, 2), type, before?.[i]);
    showBars(child(card, 3), [
      ...type.fields.map((field) => ({ name: field.name, value: field.bytes, colour })),
      { name: "IDs and masks", value: Math.max(rest, 0), colour: restColour },
    ]);
  });
}

/** @param {import("./api.js").Overview} overview */
export function showTraffic(overview) {
  const { types, peers, meanSent, meanSeconds } = overview;
  showCards(overview);
  setText(byId("traffic-note"), meanSeconds ? `Each figure is the mean of the last ${Math.ceil(meanSeconds - 0.1)} s.` : "Measuring…");
  const rest = types.reduce((rest, type) => rest - type.bytes, meanSent);
  showBars(byId("type-shares"), [
    ...types.map((type, i) => ({ name: type.name, value: type.bytes, colour: colourOf(i) })),
    { name: "Events, headers", value: Math.max(rest, 0), colour: restColour },
  ]);
  const pressed = peers.filter((p) => p.pressure > 0);
  facts(byId("pressures"), [
    ["Clients under pressure", `${pressed.length} of ${peers.length}`],
    ["Highest", Math.max(0, ...pressed.map((p) => p.pressure)).toFixed(1)],
  ]);
  budget.showBudget("all", overview.budget);
  const most = Math.max(1, ...peers.map((p) => p.meanSent));
  busiest.show(peers.slice(0, 12), () => createBar(make("button", "plain")), (row, p) => {
    row.dataset.peer = p.id;
    showBar(row, { name: nameOf(p), value: p.meanSent, colour: colourOf(0) }, most);
  });
}

export function startTraffic() {
  onPick(byId("client-shares"), "peer", (peer) => {
    location.hash = "clients";
    choose({ peer });
  });
}
