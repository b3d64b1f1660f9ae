// The way in for voice.js, whose events must not wait for a tick to be drawn.

import { Kind } from "./message.js";

/** Each Client's Relay, kept apart so that games do not see it. @type {WeakMap<object, Relay>} */
export const relayOf = new WeakMap();

/**
 * @typedef {object} Receiver
 * @property {string} event the name of its event
 * @property {() => void} beginEpoch
 * @property {(body: Uint8Array) => void} handle throws if the server has broken the protocol
 */

export class Relay {
  /** @type {Receiver | undefined} */
  receiver;
  epoch = 0;

  #connection;
  /** @type {string[]} */
  #messages = [];

  /** @param {import("./connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("./welcome.js").Welcome} welcome */
  beginEpoch(welcome) {
    [this.epoch, this.#messages] = [welcome.epoch, welcome.messages];
    this.receiver?.beginEpoch();
  }

  /** Hands the receiver a message if it is one of its events, and reports whether it was. @param {import("./message.js").Message} message */
  take({ kind, unreliable, tick, index, body }) {
    if (!this.receiver || kind !== Kind.event || !unreliable || tick !== 0 || this.#messages[index] !== this.receiver.event) return false;
    this.receiver.handle(body);
    return true;
  }

  /** Sends one of the receiver's events, unless the server has none such. @param {Uint8Array} body @param {number} mode */
  send(body, mode) {
    const index = this.#messages.indexOf(this.receiver?.event ?? "");
    return index >= 0 && this.#connection.send({ kind: Kind.event, index, unreliable: true, body }, mode);
  }
}
