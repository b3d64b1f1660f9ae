// The table of one type's entities, and the panel of the chosen one.

import { Refusal, get, poll } from "./api.js";
import { choose, chosen } from "./choices.js";
import { byId, child, facts, inputById, list, make, onClick, onPick, onSubmit, setText } from "./dom.js";
import { colourOf, nameOf } from "./format.js";
import { typeChips } from "./map.js";
import { Rows, markChosen } from "./rows.js";
import { TuningBoxes } from "./settings.js";

/** @type {import("./api.js").Overview | undefined} */
let overview;
/** Where each page so far starts; the last is the one shown. */
let pages = [0];
let pagesOf = "";
let nextPage = 0;
let owner = "";
const table = byId("entity-table");
/** @type {Rows<import("./api.js").Row>} */
const tableRows = new Rows(child(table, 1), (entity) => entity.id);
const tuning = new TuningBoxes(byId("entity-tuning"), "its type's value", "its own");

/** @param {string} id */
function peerName(id) {
  const peer = overview?.peers.find((p) => p.id === id);
  return peer ? nameOf(peer) : id.slice(0, 8);
}

async function refreshTable() {
  const asked = chosen.type;
  const fields = overview?.types[asked]?.fields;
  if (chosen.tab !== "entities" || !fields) return;
  const subject = [chosen.room, chosen.peer, asked].join();
  if (pagesOf !== subject) [pages, pagesOf] = [[0], subject];
  const from = pages[pages.length - 1];
  /** @type {{rows: import("./api.js").Row[], next: number}} */
  const { rows, next } = await get("entities", { type: asked, from });

  const heads = ["ID", ...fields.map((f) => (f.audience ? `${f.name} (${f.audience})` : f.name)), "Owner", "Zone", "Team"];
  list(child(table, 0), [heads], () => make("tr"), (row) => list(row, heads, () => make("th"), (cell, text) => setText(cell, text)));
  tableRows.show(rows, () => make("tr", "", make("td", "dim", make("button", "plain"))), (row, entity) => {
    row.dataset.entity = String(entity.id);
    markChosen(row, entity.id === chosen.entity);
    list(row, [`#${entity.id}`, ...entity.values, peerName(entity.owner), entity.zone, entity.team], () => make("td"), (cell, text, i) => {
      cell.className = entity.withheld[i - 1] ? "withheld" : i === 0 || i > entity.values.length ? "dim" : "";
      setText(i === 0 ? child(cell, 0) : cell, text);
    });
  }, `${subject},${from}`);
  nextPage = next;
  byId("next").ariaDisabled = String(!next);
  byId("previous").ariaDisabled = String(pages.length === 1);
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
    byId("entity-tuning").inert = true;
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
  byId("entity-tuning").inert = false;
  tuning.show(`#${id}`, entity, placed);
  byId("view-as-owner").hidden = !owner || owner === chosen.peer;
}

/** @param {import("./api.js").Overview} latest */
export function showTypes(latest) {
  overview = latest;
  if (chosen.type >= latest.types.length) chosen.type = 0; // it was chosen in another game, before a reload
  typeChips(byId("type-choice"), latest.types, (i) => i === chosen.type);
}

export function startEntities() {
  /** @param {number[]} starts */
  const turnTo = (starts) => {
    [pages, nextPage] = [starts, 0];
    choose({});
  };
  onPick(byId("type-choice"), "type", (index) => choose({ type: Number(index) }));
  onPick(table, "entity", (id) => choose({ entity: Number(id) }));
  onClick("next", () => nextPage && turnTo([...pages, nextPage]));
  onClick("previous", () => pages.length > 1 && turnTo(pages.slice(0, -1)));
  onClick("entity-close", () => choose({ entity: 0 }));
  onClick("view-as-owner", () => choose({ peer: owner }));
  onSubmit(byId("find"), () => choose({ entity: Number(inputById("find-id").value.replace("#", "")) }));
  poll(300, refreshTable);
  poll(200, refreshPanel);
}
