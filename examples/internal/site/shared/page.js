// What the examples' pages do alike: join, draw frames and write text.

import { connect, ReckonError } from "/reckon/index.js";

/**
 * Returns the element of an ID.
 * @template {HTMLElement} T @param {string} id @param {new () => T} kind
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new TypeError(`#${id} is no ${kind.name}`);
  return found;
}

/** Shows text in an element, never as markup. @param {string} id @param {string | number} text */
export function write(id, text) {
  const found = element(id, HTMLElement);
  if (found.textContent !== String(text)) found.textContent = String(text);
}

/** Makes an element that holds text and other elements. @param {string} tag @param {string} className @param {(string | Node)[]} children */
export function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Shows a message over the game, or with "" takes it away.
 * @param {string} text @param {{label: string, run: () => void}} [action] a button to go with it
 */
export function notify(text, action) {
  write("notice-text", text);
  write("notice-action", action?.label ?? "");
  Object.assign(element("notice-action", HTMLButtonElement), { hidden: !action, onclick: action?.run ?? null });
}

/** Milliseconds between attempts to reach the server. */
const retryPause = 3000;

/**
 * Repeats an attempt to reach the server until it succeeds, and tells the player of each failure.
 * If the server has said no, only the player starts the next attempt.
 * @template T @param {() => Promise<T>} attempt
 */
export async function keepTrying(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const refused = error instanceof ReckonError && !["timeout", "closed", "shutdown", "full"].includes(error.code);
      await new Promise((resolve) => {
        const run = () => resolve(undefined);
        if (refused) return notify(`Could not join: ${reasonOf(error)}.`, { label: "Try again", run });
        notify(`Could not join: ${reasonOf(error)}. Is the server running? This page keeps trying.`, { label: "Try now", run });
        setTimeout(run, retryPause);
      });
      notify("Joining…");
    }
  }
}

/** What to say of the commonest ends of a connection, by the error's code. @type {Record<string, string>} */
const endings = {
  shutdown: "The server has stopped. Start it again, and then play.",
  timeout: "The connection to the server was lost.",
};

/** Joins the page's own server, and tells the player if that fails or ends. @param {string} schema @param {string} [room] */
export async function join(schema, room = "") {
  const client = await keepTrying(() => connect("/play", { schema, room }));
  notify("");
  client.onClose(({ code, message }) => notify(endings[code] ?? `Disconnected: ${message}.`, { label: "Play again", run: () => location.reload() }));
  return client;
}

/** Names what carries a client's packets. @param {import("/reckon/index.js").Client} client */
export const transportOf = (client) => (client.transport === "webtransport" ? "WebTransport" : "WebSocket");

/** Describes a client's connection in one line. @param {import("/reckon/index.js").Client} client */
export function describeLink(client) {
  const { rtt, corrections } = client.stats;
  return client.connected ? `${transportOf(client)} · ${Math.round(rtt)} ms round trip · ${corrections} corrections` : "Not connected";
}

/** Calls draw once a frame, with the seconds since the last. @param {(now: number, dt: number) => void} draw */
export function everyFrame(draw) {
  let last = performance.now();
  requestAnimationFrame(function frame(now) {
    draw(now, Math.min(Math.max(now - last, 0) / 1000, 0.1));
    last = now;
    requestAnimationFrame(frame);
  });
}
