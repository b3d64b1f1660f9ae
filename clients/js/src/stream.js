// The session's reliable events, calls and replies, which outlive any socket: see "The stream" in docs/protocol-events.md.

import { ReckonError } from "./errors.js";
import { encodeMessage, Kind, maxMessage } from "./message.js";
import { Mode } from "./socket.js";

/** How many bytes of messages may await their acknowledgement, each counted as messageCost more than its body. */
const maxUnconfirmed = (16 << 20) + (512 << 10);
const messageCost = 128;
/** The largest body, which leaves room for a header. */
const maxBody = maxMessage - 64;
/** An acknowledgement only frees the server's memory, so it waits for this many milliseconds or bytes. */
const ackDelay = 1000;
const ackBytes = 64 << 10;

/** @typedef {Partial<import("./message.js").Message>} Message */

/** Takes the place of a message that has been withdrawn. No call has its number, so the server only counts it. */
export const filler = Object.freeze({ kind: Kind.reply });

const costOf = (/** @type {Message} */ message) => (message.body?.length ?? 0) + messageCost;

export class Stream {
  /** How many of the server's messages have been taken. */
  received = 0;
  /** How often the numbering has begun afresh. A call that came before that is not answered. */
  restarts = 0;

  /** @type {import("./socket.js").Socket | undefined} */
  #socket;
  /** @type {Message[]} sent or waiting, and not yet acknowledged */
  #queue = [];
  #cost = 0;
  /** How many of the queue the present socket has been given, and how many any socket has. */
  #written = 0;
  #exposed = 0;
  /** How many came before the queue: since the numbering began, and in all. */
  #confirmed = 0;
  #removed = 0;
  #unackedBytes = 0;
  #ackAt = Infinity;

  /** How many of the events sent have not been acknowledged. */
  get unconfirmed() {
    return this.#queue.filter((message) => message.kind === Kind.event).length;
  }

  /** Adds a message, and returns its position for withdraw. It throws if there is no room. @param {Message} message */
  send(message) {
    if ((message.body?.length ?? 0) > maxBody) throw new ReckonError("tooLarge", `a value may have ${maxBody} bytes at most`);
    if (this.#cost + costOf(message) > maxUnconfirmed) {
      throw new ReckonError("queueFull", "the events and calls that the server has yet to confirm take 16.5 MiB");
    }
    if (this.#written === this.#queue.length) this.#writeNext(message);
    this.#queue.push(message);
    this.#cost += costOf(message);
    return this.#removed + this.#queue.length - 1;
  }

  /** Keeps a message from being sent from now on. It may have arrived already. @param {number} position */
  withdraw(position) {
    if (position >= this.#removed) this.#replace(position - this.#removed, filler);
  }

  /** Replaces each message that may yet be sent with what f makes of it. @param {(message: Message) => Message} f */
  rewrite(f) {
    this.#queue.forEach((message, i) => this.#replace(i, f(message)));
  }

  /** Notes that the next of the server's messages has been taken. @param {Message} message @param {number} now */
  count(message, now) {
    this.received++;
    this.#unackedBytes += costOf(message);
    this.#ackAt = Math.min(this.#ackAt, now + ackDelay);
  }

  /** @param {number} received how many messages the server says that it has taken in all */
  handleAck(received) {
    if (received > this.#confirmed) this.#remove(Math.min(received - this.#confirmed, this.#written));
  }

  /** Sends what waits, as far as the socket has room, and an acknowledgement if one is due. @param {number} now */
  flush(now) {
    if (!this.#socket) return;
    try {
      if (this.#unackedBytes > 0 && (now >= this.#ackAt || this.#unackedBytes >= ackBytes)) {
        this.#socket.send(encodeMessage({ kind: Kind.ack, number: this.received }), Mode.ordered);
        [this.#unackedBytes, this.#ackAt] = [0, Infinity];
      }
      while (this.#written < this.#queue.length) this.#writeNext(this.#queue[this.#written]);
    } catch (error) {
      if (!(error instanceof ReckonError && error.code === "queueFull")) throw error;
    }
  }

  /** Takes the socket away. Whatever it had been given and did not deliver is sent on the next. */
  detach() {
    [this.#socket, this.#written] = [undefined, 0];
  }

  /** Prepares to go on after the messages that the server has received. It returns false if that cannot be. @param {number} received */
  align(received) {
    if (received < this.#confirmed || received - this.#confirmed > this.#exposed) return false;
    this.#remove(received - this.#confirmed);
    [this.#unackedBytes, this.#ackAt] = [0, Infinity];
    return true;
  }

  /**
   * Numbers both directions afresh, because the server has lost count. Messages that may have arrived are dropped,
   * so that none is handled twice. So are the others, unless keepUnsent is set.
   * @param {boolean} keepUnsent
   */
  restart(keepUnsent) {
    this.#remove(keepUnsent ? this.#exposed : this.#queue.length);
    this.rewrite((message) => (message.kind === Kind.reply ? filler : message));
    [this.#confirmed, this.received, this.#unackedBytes, this.#ackAt] = [0, 0, 0, Infinity];
    this.restarts++;
  }

  /** @param {import("./socket.js").Socket} socket on which what waits goes, at the next flush */
  attach(socket) {
    this.#socket = socket;
  }

  /** @param {Message} message the first that the socket has not had */
  #writeNext(message) {
    if (!this.#socket) return;
    this.#socket.send(encodeMessage(message), Mode.ordered);
    this.#written++;
    this.#exposed = Math.max(this.#exposed, this.#written);
  }

  /** @param {number} i @param {Message} message */
  #replace(i, message) {
    this.#cost += costOf(message) - costOf(this.#queue[i]);
    this.#queue[i] = message;
  }

  /** Forgets the oldest n messages. @param {number} n */
  #remove(n) {
    for (const message of this.#queue.splice(0, n)) this.#cost -= costOf(message);
    [this.#written, this.#exposed] = [Math.max(this.#written - n, 0), Math.max(this.#exposed - n, 0)];
    this.#confirmed += n;
    this.#removed += n;
  }
}
