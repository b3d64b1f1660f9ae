// Events and calls, in both directions: see "Events and calls" in docs/protocol-events.md.

import { cutUTF8, fromUTF8, toUTF8 } from "./bytes.js";
import { ReckonError } from "./errors.js";
import { Listeners } from "./listeners.js";
import { Kind } from "./message.js";
import { pack, unpack } from "./msgpack.js";
import { Waiting } from "./waiting.js";

const maxPendingCalls = 1024;
const maxErrorText = 1024;
/** How many seconds' worth of an event's MaxRate may be sent at once. */
const burstSeconds = 10;

/**
 * @typedef {import("./message.js").Message} Message
 *
 * @typedef {object} From
 * @property {number} entity The ID of the entity that it is about, or 0.
 * @property {number} tick The tick at which the server sent it.
 */

export class RPC {
  /** @type {Map<string, (request: any, from: From) => unknown>} */
  handlers = new Map();
  waiting = new Waiting();
  /** @type {Listeners<[reason: ReckonError]>} */
  onEventsLost = new Listeners();

  #stream;
  /** @type {Map<string, Listeners<[value: any, from: From]>>} */
  #listeners = new Map();
  /** @type {Map<number, (outcome: Message | ReckonError) => void>} */
  #pending = new Map();
  #serial = 0;
  /** @type {Map<string, {tokens: number, at: number}>} how many of each event may be sent now */
  #allowances = new Map();

  /** @param {import("./stream.js").Stream} stream */
  constructor(stream) {
    this.#stream = stream;
  }

  /** @param {string} name @param {(value: any, from: From) => void} f */
  on(name, f) {
    const listeners = this.#listeners.get(name) ?? new Listeners();
    this.#listeners.set(name, listeners);
    return listeners.add(f);
  }

  /** Sends a reliable event, or throws. @param {string} name @param {Partial<Message>} message @param {number} [maxRate] */
  send(name, message, maxRate = 100) {
    const [now, burst] = [performance.now(), Math.max(Math.floor(maxRate * burstSeconds), 1)];
    const last = this.#allowances.get(name) ?? { tokens: burst, at: now };
    const tokens = Math.min(last.tokens + ((now - last.at) / 1000) * maxRate, burst);
    if (tokens < 1) throw new ReckonError("queueFull", `"${name}" is over its MaxRate of ${maxRate} a second`);
    this.#stream.send(message);
    this.#allowances.set(name, { tokens: tokens - 1, at: now });
  }

  /** @param {string} name @param {Partial<Message>} message @param {number} timeout @returns {Promise<any>} */
  async call(name, message, timeout) {
    if (this.#pending.size >= maxPendingCalls) throw new ReckonError("queueFull", `${maxPendingCalls} calls await their reply`);
    const number = ++this.#serial;
    const position = this.#stream.send({ ...message, kind: Kind.call, number });
    /** @type {Message | ReckonError} */
    const outcome = await new Promise((resolve) => {
      const settle = (/** @type {Message | ReckonError} */ outcome) => {
        clearTimeout(timer);
        this.#pending.delete(number);
        this.#stream.withdraw(position); // a call that has failed is not sent on a later socket
        resolve(outcome);
      };
      const timer = setTimeout(() => settle(new ReckonError("timeout", `${timeout} ms have passed`)), timeout);
      this.#pending.set(number, settle);
    });
    if (outcome instanceof ReckonError) throw new ReckonError("noReply", `call "${name}" had no reply: ${outcome.message}`);
    if (outcome.failed) throw new ReckonError("refused", textOf(outcome));
    return unpack(outcome.body);
  }

  /** Fails the calls that await their reply. @param {ReckonError} reason */
  failCalls(reason) {
    for (const settle of this.#pending.values()) settle(reason);
  }

  /** @param {Message} message an event, a call or a reply @param {string[]} names @param {number} arrived */
  handleMessage(message, names, arrived) {
    if (message.kind !== Kind.reply) {
      this.waiting.add({ name: names[message.index], message, since: arrived, restarts: this.#stream.restarts, leftAt: 0 });
    } else if (message.number === 0 && message.failed) {
      this.onEventsLost.call(new ReckonError("refused", `an event was refused: ${textOf(message)}`));
    } else {
      this.#pending.get(message.number)?.(message);
    }
  }

  /**
   * Passes the waiting calls, and the events that are due, to the game.
   * @param {import("./waiting.js").Epoch} epoch @param {number} now @param {number} until one of Until
   */
  deliver(epoch, now, until) {
    for (const { name, message, restarts } of this.waiting.takeDue(epoch, now, until)) {
      const { kind, entity, tick, body } = message;
      if (kind === Kind.call) void this.#answer(name, unpack(body), message, restarts);
      else this.#listeners.get(name)?.call(unpack(body), { entity, tick });
    }
  }

  /** @param {string} name @param {unknown} request @param {Message} call @param {number} restarts */
  async #answer(name, request, { entity, tick, number }, restarts) {
    /** @param {Uint8Array} body @param {boolean} failed */
    const reply = (body, failed) => {
      if (restarts === this.#stream.restarts) this.#stream.send({ kind: Kind.reply, number, body, failed });
    };
    try {
      const answer = this.handlers.get(name);
      if (!answer) throw new Error("nothing handles it");
      reply(pack(await answer(request, { entity, tick })), false);
    } catch (error) {
      try {
        reply(cutUTF8(toUTF8(error instanceof Error ? error.message : String(error)), maxErrorText), true);
      } catch {
        // The send queue is full. The caller learns of it by its timeout.
      }
    }
  }
}

/** Returns the text of a failed reply. @param {Message} reply */
function textOf(reply) {
  return fromUTF8(reply.body.subarray(0, maxErrorText));
}
