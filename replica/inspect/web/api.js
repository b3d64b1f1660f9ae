// What the server answers, and how to ask it.

import { choices, chosen } from "./choices.js";

/** @typedef {{rate: number, tolerance: number, priority: number, maxtolerance: number | null}} Tuning */
/** @typedef {Tuning & {inherited: Tuning, own: string[]}} Settings */
/** @typedef {{name: string, audience: string, bytes: number}} Field */
/** @typedef {{step: number, tier: number, share: number, rate: number, tolerance: number}} Level */
/** @typedef {{inScope: number, allowed: number, levels: Level[] | null, waiting: number, error: {mean: number, p99: number} | null}} Picture */
/** @typedef {Settings & Picture & {name: string, count: number, placed: boolean, bytes: number, updates: number, fields: Field[]}} Type */
/** @typedef {{time: number} & Record<string, number>} Sample */
/**
 * @typedef {{id: string, identity: string, addr: string, connected: boolean, rtt: number, jitter: number, loss: number,
 *   sent: number, meanSent: number, received: number, queued: number, visible: number, owned: number, budget: number, pressure: number}} Peer
 */
/** @typedef {{target: string, until: string, reason: string}} Ban */
/** @typedef {{target: string, count: number, clients: {id: string, identity: string, room: string}[], silentRooms: number}} BanPreview */
/**
 * @typedef {{game: string, room: string, rooms: string[], tick: number, tickRate: number, types: Type[], history: Sample[],
 *   peers: Peer[], peerCount: number, budget: number | null, meanSent: number, meanSeconds: number, bans: Ban[] | null, banCount: number}} Overview
 */
/** @typedef {{x: number, y: number, enter: number, leave: number, square: boolean}} Outline */
/** @typedef {{stride: number, ids: number[], types: number[], x: number[], y: number[], marks: number[], outlines: Outline[]}} Dots */
/** @typedef {{id: number, type: number, owner: string, zone: string, team: string, values: string[], withheld: boolean[]}} Row */
/** @typedef {{picks: boolean, text: string, parts?: Reason[]}} Reason */
/** @typedef {Row & Settings & {parent: number, children: number, always: boolean, dormant: boolean, scope: Reason | null}} Entity */

/** The server's answer that something cannot be done, as opposed to a failure to reach it. */
export class Refusal extends Error {}

/** A request is given up after this many milliseconds. The server itself waits 10 s for a tick. */
const timeout = 15_000;

/**
 * Returns the result of a request, or throws an error that says what happened and what to do.
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function request(url, options) {
  let response, text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeout) });
    text = await response.text();
  } catch (cause) {
    throw new Error("The server cannot be reached, or does not answer. Check that it is running.", { cause });
  }
  if (response.status === 401) {
    throw new Error("The server no longer accepts this page's token, perhaps because it has restarted. Open its link again, with ?token=TOKEN at the end.");
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    const said = response.headers.get("Content-Type")?.startsWith("text/plain") ? ` (${text.trim().slice(0, 200)})` : "";
    throw new Error(`The answer has status ${response.status}${said}. Check the server, and any proxy in front of it.`);
  }
  const { result, error } = JSON.parse(text);
  if (error !== undefined) throw response.ok ? new Refusal(error) : new Error(error);
  return result;
}

/**
 * Asks about the chosen room, as the chosen client sees it.
 * @param {string} view
 * @param {Record<string, string | number>} [parameters]
 */
export function get(view, parameters = {}) {
  const query = new URLSearchParams({ room: chosen.room, peer: chosen.peer });
  for (const [name, value] of Object.entries(parameters)) query.set(name, String(value));
  return request(`${view}?${query}`);
}

/**
 * Runs a console command.
 * @param {{line: string} | {words: string[]}} command
 * @returns {Promise<string>}
 */
export function post(command) {
  const body = JSON.stringify({ room: chosen.room, ...command });
  return request("command", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

/**
 * Calls refresh over and over while the page is in view, with a pause that a new choice cuts short.
 * @param {number} pause in milliseconds
 * @param {() => Promise<void>} refresh
 * @param {(problem: unknown) => void} [failed]
 */
export async function poll(pause, refresh, failed) {
  let changed = false;
  let wake = () => {};
  choices.addEventListener("change", () => {
    changed = true;
    wake();
  });
  for (;;) {
    let wait = pause;
    changed = false;
    try {
      if (!document.hidden) await refresh();
    } catch (problem) {
      if (failed) failed(problem);
      else if (!(problem instanceof Refusal)) console.warn(problem);
      wait = 2000;
    }
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(wake, changed ? 0 : wait);
    });
  }
}
