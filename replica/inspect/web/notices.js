// What the page tells the operator: whether it is live, and how each action turned out.

import { post } from "./api.js";
import { byId, setText } from "./dom.js";

/**
 * Shows that the page is live or, given a problem, why it is not.
 * @param {string} status
 * @param {string} [problem]
 */
export function showStatus(status, problem = "") {
  setText(byId("status"), status);
  setText(byId("problem"), problem && `${problem} What you see is out of date, and the page keeps trying.`);
  document.body.classList.toggle("stale", !!problem);
}

/**
 * Returns an error's message as a sentence. Those of the server have no capital and no full stop.
 * @param {unknown} problem
 */
export function sentenceOf(problem) {
  const { message } = /** @type {Error} */ (problem);
  return message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

let toastTimer = 0;

/**
 * Shows a message for long enough to read it.
 * @param {string} text
 * @param {boolean} [bad]
 */
export function toast(text, bad = false) {
  Object.assign(byId("toast"), { className: bad ? "bad" : "", textContent: text });
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => setText(byId("toast"), ""), bad ? 12_000 : 4000);
}

/**
 * Runs a console command, shows its outcome, and returns whether it succeeded.
 * @param {...string} words
 */
export async function act(...words) {
  try {
    toast(await post({ words }));
    return true;
  } catch (problem) {
    toast(sentenceOf(problem), true);
    return false;
  }
}
