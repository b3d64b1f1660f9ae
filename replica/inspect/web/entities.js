// The table of one type's entities, and the panel of the chosen one.

import { Refusal, choose, chosen, get, poll } from "./api.js";
import { byId, child, colourOf, facts, list, make, nameOf, onPick, setText, showTuning, tuningInputs } from "./dom.js";
import { typeChips } from "./map.js";

/** @type {import("./api.js").Overview | undefined} */
let overview;
let type = 0;
/** Where each page so far starts; the last is the one shown. */
let pages = [0];
let pagesOf = "";
let nextPage = 0;
let owner = "";
const tuning = tuningInputs();

/** @param {string} id */
function peerName(id) {
  const peer = overview?.peers.find((p) => p.id === id);
  return peer ? nameOf(peer) : id.slice(0, 8);
}

async function refreshTable() {
  const asked = type;
  const fields = overview?.types[asked]?.fields;
  if (chosen.tab !== "entities" || !fields) return;
  const subject = [chosen.room, chosen.peer, asked].join();
  if (pagesOf !== subject) [pages, pagesOf] = [[0], subject];
  /** @type {{rows: import("./api.js").Row[], next: number}} */
  const { rows, next } = await get("entities", { type: asked, from: pages[pages.length - 1] });

  const table = byId("entity-table");
  const heads = ["ID", ...fields.map((f) => (f.audience ? `${f.name} (${f.audience})` : f.name)), "Owner", "Zone", "Team"];
  list(child(table, 0), [heads], () => make("tr"), (row) => list(row, heads, () => make("th"), (cell, text) => setText(cell, text)));
  list(child(table, 1), rows, () => make("tr"), (row, entity) => {
    row.dataset.entity = String(entity.id);
    row.classList.toggle("chosen", entity.id === chosen.entity);
    list(row, [`#${entity.id}`, ...entity.values, peerName(entity.owner), entity.zone, entity.team], () => make("td"), (cell, text, i) => {
      cell.className = entity.withheld[i - 1] ? "withheld" : i === 0 || i > entity.values.length ? "dim" : "";
      setText(cell, text);
    });
  });
  nextPage = next;
  byId("next").toggleAttribute("disabled", !next);
  byId("previous").toggleAttribute("disabled", pages.length === 1);
  const whose = chosen.peer ? ` in the scope of ${peerName(chosen.peer)}` : "";
  setText(byId("entity-note"), rows.length ? `Page ${pages.length}${whose}` : `None${whose}`);
}

/**
 * @param {import("./api.js").Reason} reason
 * @returns {{reason: import("./api.js").Reason, depth: number}[]}
 */
const flatten = (reason, depth = 0) => [{ reason, depth }, ...(reason.parts ?? []).flatMap((part) => flatten(part, depth + 1))];

let shown = 0;

async function refreshPanel() {
  const id = chosen.entity;
  const panel = byId("entity");
  panel.hidden = !id;
  byId("no-entity").hidden = !!id;
  if (!id || !overview || !["world", "entities"].includes(chosen.tab)) return;
  /** @type {import("./api.js").Entity} */
  let entity;
  try {
    entity = await get("entity", { id });
  } catch (problem) {
    if (!(problem instanceof Refusal)) throw problem;
    // What it last was is worth keeping in view.
    panel.className = shown === id ? "gone" : "gone unknown";
    setText(byId("entity-name"), shown === id ? `#${id} has gone` : `There is no #${id}`);
    return;
  }
  const { name, fields, placed } = overview.types[entity.type];
  [shown, owner, panel.className] = [id, entity.owner, ""];
  setText(byId("entity-name"), `${name} #${id}`);
  child(child(panel, 0), 0).style.background = colourOf(entity.type);
  list(byId("scope"), entity.scope ? flatten(entity.scope) : [], () => make("p"), (line, { reason, depth }) => {
    line.className = reason.picks ? "yes" : "no";
    line.style.marginLeft = `${Math.max(depth - 1, 0) * 14}px`;
    setText(line, reason.text);
  });
  facts(byId("fields"), fields.map((field, i) => [field.name, entity.values[i], entity.withheld[i] ? "withheld" : ""]));
  facts(byId("entity-facts"), [
    ["Owner", peerName(entity.owner)], ["Zone", entity.zone], ["Team", entity.team],
    ["Parent", entity.parent ? `#${entity.parent}` : ""], ["Children", entity.children ? String(entity.children) : ""],
    ["Always visible", entity.always ? "yes" : ""], ["Dormant", entity.dormant ? "yes" : ""],
  ].filter(([, value]) => value));
  showTuning(tuning, `#${id}`, entity, placed);
  byId("view-as-owner").hidden = !owner || owner === chosen.peer;
}

/** @param {import("./api.js").Overview} latest */
export function showTypes(latest) {
  overview = latest;
  typeChips(byId("type-choice"), latest.types, (i) => i === type);
}

export function startEntities() {
  /** @type {(id: string, act: () => void) => void} */
  const onClick = (id, act) => byId(id).addEventListener("click", act);
  /** @param {number[]} starts */
  const turnTo = (starts) => {
    [pages, nextPage] = [starts, 0];
    choose({});
  };
  byId("entity-tuning").append(tuning);
  onPick(byId("type-choice"), "type", (index) => {
    type = Number(index);
    choose({});
  });
  onPick(byId("entity-table"), "entity", (id) => choose({ entity: Number(id) }));
  onClick("next", () => nextPage && turnTo([...pages, nextPage]));
  onClick("previous", () => pages.length > 1 && turnTo(pages.slice(0, -1)));
  onClick("entity-close", () => choose({ entity: 0 }));
  onClick("view-as-owner", () => choose({ peer: owner }));
  byId("find").addEventListener("submit", (event) => {
    event.preventDefault();
    choose({ entity: Number(/** @type {HTMLInputElement} */ (child(byId("find"), 0)).value.replace(/\D/g, "")) });
  });
  poll(300, refreshTable);
  poll(200, refreshPanel);
}
