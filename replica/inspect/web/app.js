// The frame of the page: the tabs, the choice of room and client, the totals and the plots.

import { Refusal, get, poll } from "./api.js";
import { showBans, startBans } from "./bans.js";
import { choose, chosen } from "./choices.js";
import { showClients, startClients } from "./clients.js";
import { startConsole } from "./console.js";
import { byId, facts, inputById, setText } from "./dom.js";
import { showTypes, startEntities } from "./entities.js";
import { count, nameOf } from "./format.js";
import { showLegend, startMap } from "./map.js";
import { sentenceOf, showStatus, toast } from "./notices.js";
import { Plot, roomFigures } from "./plot.js";
import { showTraffic, startTraffic } from "./traffic.js";

/** How many milliseconds an answer may take before the page says that it is waiting. */
let patience = 2000;
const plots = roomFigures.map((figure) => new Plot(byId("plots"), figure));

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.getAttribute("href") === location.hash) ?? links[0];
  const tab = String(current.getAttribute("href")).slice(1);
  for (const link of links) link.setAttribute("aria-current", String(link === current));
  for (const part of document.querySelectorAll("[data-for]")) part.classList.toggle("elsewhere", !part.matches(`[data-for~=${tab}]`));
  scrollTo(0, 0);
  choose({ tab });
}

/**
 * Adds and removes options, but never reorders or relabels them, since the list may be open.
 * @param {string} id of a select
 * @param {[string, string][]} options values and labels
 * @param {string} value
 */
function showOptions(id, options, value) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  const missing = new Map(options);
  for (const option of [...select.options]) if (!missing.delete(option.value)) option.remove();
  for (const [value, label] of missing) select.add(new Option(label, value));
  if (select.value !== value) select.value = value;
}

/** @type {(peer: import("./api.js").Peer) => [string, string]} */
const optionOf = (peer) => [peer.id, nameOf(peer)];

/**
 * Asks for the overview. The server answers during a tick, so a late answer means that the game has stopped.
 * @returns {Promise<import("./api.js").Overview>}
 */
async function getOverview() {
  const { tab, search, order } = chosen;
  const late = setTimeout(() => {
    if (!document.body.classList.contains("stale")) showStatus("Frozen", "The game does not answer. Check whether it is paused, stuck or overloaded.");
  }, patience);
  try {
    return await get("overview", tab === "clients" ? { search, order } : { order: tab === "traffic" ? "meanSent" : "" });
  } finally {
    clearTimeout(late);
  }
}

async function refresh() {
  const { peer, room, tab, search, order } = chosen;
  const overview = await getOverview();
  if (room !== chosen.room || peer !== chosen.peer || tab !== chosen.tab || search !== chosen.search || order !== chosen.order) return;
  if (room !== overview.room) choose({ room: overview.room });
  patience = Math.max(2000, 4000 / overview.tickRate);
  // Without history the server has not yet listed its clients.
  if (peer && overview.history.length && !overview.peers.some((p) => p.id === peer)) choose({ peer: "" });

  showStatus("Live");
  setText(byId("game"), overview.game || "Reckon");
  document.title = `${overview.game} · Reckon inspector`;
  byId("room-choice").hidden = overview.rooms.length === 1 && !overview.room;
  showOptions("room", overview.rooms.map((name) => [name, name || "(unnamed)"]), overview.room);
  showOptions("viewer", [["", "the server"], ...overview.peers.map(optionOf)], chosen.peer);
  facts(byId("totals"), [
    ["Clients", count(overview.peerCount)],
    ["Entities", count(overview.types.reduce((sum, type) => sum + type.count, 0))],
    [`Tick, at ${overview.tickRate} Hz`, count(overview.tick)],
  ]);
  for (const plot of plots) plot.draw(overview.history);
  for (const show of [showLegend, showTypes, showClients, showTraffic, showBans]) show(overview);
}

/** @param {unknown} problem */
function failed(problem) {
  if (problem instanceof Refusal && chosen.room) {
    toast(`The room “${chosen.room}” has closed, so the page shows another.`, true);
    choose({ room: "", peer: "", entity: 0 });
    return;
  }
  console.warn(problem);
  showStatus("Not live", sentenceOf(problem));
}

addEventListener("hashchange", showTab);
byId("room").addEventListener("change", () => choose({ room: inputById("room").value, peer: "", entity: 0 }));
byId("viewer").addEventListener("change", () => choose({ peer: inputById("viewer").value }));
showTab();
poll(400, refresh, failed);
for (const start of [startMap, startEntities, startClients, startTraffic, startBans, startConsole]) start();
