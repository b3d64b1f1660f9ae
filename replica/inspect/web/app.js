// The frame of the page: the tabs, the choice of room and client, the totals and the plots.

import { Refusal, choose, chosen, get, poll } from "./api.js";
import { showClients, startClients } from "./clients.js";
import { startConsole } from "./console.js";
import { byId, count, facts, inputById, list, make, nameOf, setText } from "./dom.js";
import { showTypes, startEntities } from "./entities.js";
import { showLegend, startMap } from "./map.js";
import { Plot, roomFigures } from "./plot.js";
import { showTraffic, startTraffic } from "./traffic.js";

const plots = roomFigures.map((figure) => new Plot(byId("plots"), figure));

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.getAttribute("href") === location.hash) ?? links[0];
  const tab = String(current.getAttribute("href")).slice(1);
  for (const link of links) link.setAttribute("aria-current", String(link === current));
  for (const part of document.querySelectorAll("[data-for]")) part.classList.toggle("elsewhere", !part.matches(`[data-for~=${tab}]`));
  choose({ tab });
}

/**
 * @param {string} id of a select
 * @param {string[][]} options values and labels
 * @param {string} value
 */
function showOptions(id, options, value) {
  if (document.activeElement === byId(id)) return; // its list may be open
  list(byId(id), options, () => make("option"), (option, [value, label]) => {
    if (option.getAttribute("value") !== value) option.value = value;
    setText(option, label);
  });
  if (inputById(id).value !== value) inputById(id).value = value;
}

/** @type {(text: string, good: boolean) => void} */
function showStatus(text, good) {
  setText(byId("status"), text);
  document.body.classList.toggle("stale", !good);
}

async function refresh() {
  const { peer, room, tab, search, order } = chosen;
  /** @type {import("./api.js").Overview} */
  const overview = await get("overview", tab === "clients" ? { search, order } : { order: tab === "traffic" ? "sent" : "" });
  if (room !== chosen.room || peer !== chosen.peer || tab !== chosen.tab) return;
  chosen.room = overview.room;
  // Without history the server has not yet listed its clients.
  if (peer && overview.history.length && !overview.peers.some((p) => p.id === peer)) choose({ peer: "" });

  showStatus("Live", true);
  setText(byId("game"), overview.game || "Reckon");
  document.title = `${overview.game} · Reckon inspector`;
  byId("room-choice").hidden = overview.rooms.length === 1 && !overview.room;
  showOptions("room", overview.rooms.map((name) => [name, name || "(unnamed)"]), overview.room);
  showOptions("viewer", [["", "the server"], ...overview.peers.map((p) => [p.id, nameOf(p)])], chosen.peer);
  facts(byId("totals"), [
    ["Clients", count(overview.peerCount)],
    ["Entities", count(overview.types.reduce((sum, type) => sum + type.count, 0))],
    [`Tick, at ${overview.tickRate} Hz`, count(overview.tick)],
  ]);
  for (const plot of plots) plot.draw(overview.history);
  for (const show of [showLegend, showTypes, showClients, showTraffic]) show(overview);
}

/** @param {unknown} problem */
function failed(problem) {
  console.warn(problem);
  showStatus(problem instanceof TypeError ? "No connection" : /** @type {Error} */ (problem).message, false);
  if (problem instanceof Refusal && chosen.room) choose({ room: "", peer: "", entity: 0 });
}

addEventListener("hashchange", showTab);
for (const select of document.querySelectorAll("select")) select.addEventListener("change", () => select.blur());
byId("room").addEventListener("change", () => choose({ room: inputById("room").value, peer: "", entity: 0 }));
byId("viewer").addEventListener("change", () => choose({ peer: inputById("viewer").value }));
showTab();
poll(400, refresh, failed);
for (const start of [startMap, startEntities, startClients, startTraffic, startConsole]) start();
