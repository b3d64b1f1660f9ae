// The table of clients, and the panel of the chosen one.

import { askToBan } from "./bans.js";
import { choose, chosen } from "./choices.js";
import { byId, child, facts, inputById, make, onClick, onPick, setText } from "./dom.js";
import { count, millis, nameOf, percent, rate } from "./format.js";
import { act } from "./notices.js";
import { Plot, clientFigures } from "./plot.js";
import { Rows, markChosen } from "./rows.js";
import { BudgetBox } from "./settings.js";

const table = byId("client-table");
/** @type {Rows<import("./api.js").Peer>} */
const rows = new Rows(child(table, 1), (p) => p.id);
const budget = new BudgetBox(byId("budget"), "Budget, bytes a second");
const plots = clientFigures.map((figure) => new Plot(byId("client-plots"), figure));
/** The chosen client's samples, since it was chosen. @type {import("./api.js").Sample[]} */
let samples = [];
/** The ID of the client in the panel. Its buttons act on this one, even if another has just been chosen. */
let shown = "";

/** @param {import("./api.js").Overview} overview */
export function showClients(overview) {
  if (chosen.tab === "clients") showTable(overview);
  showPanel(overview);
}

function createRow() {
  const figures = (/** @type {number} */ length) => Array.from({ length }, () => make("td", "n"));
  return make("tr", "", make("td", "", make("button", "plain")), make("td", "dim"), ...figures(3), make("td", "wide", make("span", "meter", make("i"))), ...figures(6));
}

/** @param {import("./api.js").Overview} overview */
function showTable({ peers, peerCount }) {
  const most = Math.max(1, ...peers.map((p) => p.sent));
  rows.show(peers, createRow, (row, p) => {
    row.dataset.peer = p.id;
    markChosen(row, p.id === chosen.peer);
    setText(child(child(row, 0), 0), nameOf(p));
    [undefined, p.connected ? p.addr : "away", millis(p.rtt), percent(p.loss), rate(p.sent), undefined, rate(p.received),
      p.budget ? rate(p.budget) : "–", p.pressure.toFixed(1), p.queued ? `${count(p.queued)} B` : "–", count(p.visible), count(p.owned),
    ].forEach((text, i) => text !== undefined && setText(child(row, i), text));
    child(row, 2).classList.toggle("warn", p.rtt > 200);
    child(row, 3).classList.toggle("warn", p.loss > 0.05);
    child(row, 8).classList.toggle("warn", p.pressure > 0);
    child(child(child(row, 5), 0), 0).style.width = `${Math.min((100 * p.sent) / most, 100)}%`;
  }, JSON.stringify([chosen.room, chosen.search, chosen.order]));
  for (const head of table.querySelectorAll("th")) head.ariaSort = chosen.order && head.dataset.order === chosen.order ? "descending" : null;
  setText(byId("client-note"), peers.length < peerCount ? `${peers.length} of ${count(peerCount)}` : peerCount ? "" : "Nobody is connected");
}

/** @param {import("./api.js").Overview} overview */
function showPanel({ peers, history }) {
  const peer = peers.find((p) => p.id === chosen.peer);
  byId("client").hidden = !peer;
  byId("no-client").hidden = !!peer;
  if (!peer) return;
  setText(byId("client-name"), nameOf(peer));
  facts(byId("client-facts"), [
    ["ID", peer.id], ["Address", peer.addr], ["In scope", count(peer.visible)], ["Sent", rate(peer.sent)], ["Round trip", millis(peer.rtt)],
    ["Pressure", peer.pressure.toFixed(1)],
  ]);
  budget.showBudget(peer.id, peer.budget);

  const time = history.at(-1)?.time;
  if (shown !== peer.id) [samples, shown, inputById("reason").value] = [[], peer.id, ""];
  if (time !== undefined && time !== samples.at(-1)?.time) {
    const { sent, received, rtt, jitter, loss } = peer;
    samples = [...samples.slice(-239), { time, sent, received, rtt, jitter, loss }];
  }
  for (const plot of plots) plot.draw(samples);
}

export function startClients() {
  const search = inputById("search");
  search.value = chosen.search;
  search.addEventListener("input", () => choose({ search: search.value }));
  onPick(table, "peer", (peer) => choose({ peer }));
  onPick(table, "order", (order) => choose({ order }));
  onClick("client-close", () => choose({ peer: "" }));
  onClick("kick", () => act("kick", shown, inputById("reason").value));
  onClick("ban", () => askToBan(shown, inputById("reason").value));
}
