// The log and the console.

import { get, poll, post } from "./api.js";
import { chosen } from "./choices.js";
import { byId, inputById, make, onSubmit } from "./dom.js";

const maxLines = 1000;
let logged = 0;

/**
 * Adds lines, and follows them unless the operator has scrolled up.
 * @param {HTMLElement} box
 * @param {HTMLElement[]} lines
 */
function append(box, lines) {
  const follows = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  box.append(...lines);
  while (box.children.length > maxLines) box.firstElementChild?.remove();
  if (follows) box.scrollTop = box.scrollHeight;
}

/** @param {HTMLElement} line */
function filter(line) {
  line.hidden = !line.textContent?.toLowerCase().includes(inputById("log-filter").value.toLowerCase());
  return line;
}

/**
 * Shortens the time and colours the level of a line from slog's text handler. Others stay as they are.
 * @param {string} text
 */
function logLine(text) {
  const [, time, level, rest] = /^time=\S+T(\d\d:\d\d:\d\d)\S* level=([A-Z]+)\S* (?:msg=)?(.*)$/s.exec(text) ?? [];
  if (!time) return make("div", "", text);
  return make("div", "", make("span", "dim", `${time} `), make("span", `level-${level.toLowerCase()}`, level.padEnd(6)), rest);
}

async function refreshLog() {
  if (chosen.tab !== "console") return;
  /** @type {{lines: string[], next: number}} */
  const { lines, next } = await get("log", { from: logged });
  logged = next;
  append(byId("log"), lines.map(logLine).map(filter));
}

/** @param {string} line */
async function run(line) {
  const output = make("div");
  append(byId("transcript"), [make("div", "typed", `› ${line}`), output]);
  try {
    output.textContent = await post({ line });
  } catch (problem) {
    Object.assign(output, { className: "level-error", textContent: /** @type {Error} */ (problem).message });
  }
  byId("transcript").scrollTop = byId("transcript").scrollHeight;
}

export function startConsole() {
  const input = inputById("line");
  /** @type {string[]} */
  const typed = [];
  let recalled = 0;
  onSubmit(byId("prompt"), () => {
    if (!input.value.trim()) return;
    recalled = typed.push(input.value);
    run(input.value);
    input.value = "";
  });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    recalled = Math.min(Math.max(recalled + (event.key === "ArrowUp" ? -1 : 1), 0), typed.length);
    input.value = typed[recalled] ?? "";
  });
  byId("log-filter").addEventListener("input", () => byId("log").querySelectorAll("div").forEach(filter));
  run("help");
  poll(500, refreshLog);
}
