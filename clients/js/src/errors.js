/** The reasons for a close, by their code on the wire. */
export const closeCodes = /** @type {const} */ ([
  "closed", "shutdown", "timeout", "kicked", "full", "banned",
  "denied", "wrongKey", "version", "protocol", "queueFull", "tooLarge",
]);

/** @typedef {typeof closeCodes[number] | "refused" | "noReply" | "notJoined" | "schema" | "insecure" | "unsupported" | "restarted" | "newSession"} Code */

/** Why a server turned a hello away, by their code on the wire, from 1. */
export const refusals = /** @type {const} */ (["noRoom", "schema", "sessionEnded"]);

/** Every failure that the client reports. Its message may be the server's: show it as text. */
export class ReckonError extends Error {
  /** @type {typeof refusals[number] | undefined} why the server turned the client away, if it sent a code */
  refusal;

  /** @param {Code} code @param {string} [message] */
  constructor(code, message) {
    super(message || code);
    this.name = "ReckonError";
    this.code = code;
  }
}

export const tooMuchState = "the server sent more state than a client holds";

/**
 * Throws a protocol error unless a condition holds. It checks what the server has sent.
 * @param {unknown} holds
 * @param {string} otherwise
 * @returns {asserts holds}
 */
export function must(holds, otherwise) {
  if (!holds) throw new ReckonError("protocol", otherwise);
}

/**
 * Runs the game's code. What it throws is reported as uncaught, as an event listener's error is,
 * so that it neither leaves the client half updated nor is taken for a protocol error.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} f
 * @param {A} args
 */
export function guarded(f, ...args) {
  try {
    return f(...args);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
    return undefined;
  }
}

/**
 * Says that the server will ignore a property, which is usually misspelt. That is no error, since the server may be older.
 * @param {string} name of the input, event or call @param {string} property @param {{name: string}[]} fields
 */
export function warnOfUnknownField(name, property, fields) {
  const known = JSON.stringify(fields.map((field) => field.name));
  console.warn("%s", `reckon: the server ignores ${JSON.stringify(property)} in ${JSON.stringify(name)}; the fields that it has are ${known}`);
}
