// Connecting, and resuming after a timeout.

import { must, ReckonError } from "./errors.js";
import { Inbox } from "./inbox.js";
import { decodeMessage, encodeMessage, inflate, Kind } from "./message.js";
import { pack } from "./pack.js";
import { Mode, Socket } from "./socket.js";
import { readWelcome } from "./welcome.js";

const version = 1;
/** Milliseconds between attempts to resume. */
const redialPause = 250;

/**
 * @typedef {object} Handlers
 * @property {(welcome: import("./welcome.js").Welcome) => void} welcome
 * @property {(message: import("./message.js").Message, arrived: number) => void} message
 * @property {(seq: number, data: Uint8Array, arrived: number) => void} state
 * @property {() => void} pulse
 * @property {(reason: ReckonError) => void} interrupt a socket has ended; a welcome or a close follows
 * @property {(reason: ReckonError) => void} close
 */

export class Connection {
  /** Whether the present socket has been welcomed. */
  joined = false;
  /** @type {ReckonError | undefined} why it ended for good */
  error;

  #url;
  #options;
  #on;
  #inbox = new Inbox((error) => this.close(error));
  #secret = "";
  #grace = 0;
  #giveUpAt = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #redial;

  /** @param {string | URL} url @param {import("./client.js").Options} options @param {Handlers} on */
  constructor(url, options, on) {
    this.#url = new URL(url, globalThis.location?.href).href.replace(/^http/, "ws");
    this.#options = options;
    this.#on = on;
    this.socket = this.#dial();
  }

  /** Does nothing between sockets. @type {import("./message.js").Send} */
  send = (message, mode = Mode.ordered) => {
    if (this.joined) this.socket.send(encodeMessage(message), mode);
  };

  /** Ends it for good. Anything but a ReckonError is the server's fault. @param {unknown} reason */
  close(reason) {
    if (this.error) return;
    this.error = reason instanceof ReckonError ? reason : new ReckonError("protocol", String(reason));
    this.joined = false;
    clearTimeout(this.#redial);
    this.socket.close(this.error);
    this.#on.interrupt(this.error);
    this.#on.close(this.error);
  }

  /** @returns {Socket} */
  #dial() {
    const { schema, room } = this.#options;
    const hello = pack({ version, schema, room, resume: this.#secret || undefined });
    /** @param {number} size @param {(arrived: number) => void | Promise<void>} job */
    const inOrder = (size, job) => {
      const arrived = performance.now();
      this.#inbox.add(size, () => (this.error || socket !== this.socket ? undefined : job(arrived)));
    };
    const socket = new Socket(this.#url, this.#options, {
      open: () => socket.send(encodeMessage({ kind: Kind.hello, body: hello }), Mode.ordered),
      message: (data) => inOrder(data.length + 1, (arrived) => this.#hear(decodeMessage(data), arrived)),
      state: (seq, data) => inOrder(data.buffer.byteLength, (at) => void (this.joined && this.#on.state(seq, data, at))),
      pulse: this.#on.pulse,
      close: (reason) => inOrder(0, () => this.#lost(reason)),
    });
    return socket;
  }

  /** @param {import("./message.js").Message} message @param {number} arrived @returns {void | Promise<void>} */
  #hear(message, arrived) {
    if (message.compressed) {
      must(message.kind >= Kind.event && message.kind <= Kind.reply, "only events, calls and replies are compressed");
      return inflate(message.body).then((body) => this.#hear({ ...message, body, compressed: false }, arrived));
    }
    if (message.kind === Kind.welcome) {
      const welcome = readWelcome(message.body);
      [this.joined, this.#secret, this.#grace, this.#giveUpAt] = [true, welcome.secret, welcome.grace, 0];
      this.#on.welcome(welcome);
    } else if (this.joined) {
      this.#on.message(message, arrived);
    }
  }

  /** @param {ReckonError} reason */
  #lost(reason) {
    const now = performance.now();
    this.#giveUpAt ||= now + this.#grace * 1000;
    if (reason.code !== "timeout" || now >= this.#giveUpAt) return this.close(reason);
    this.joined = false;
    this.#redial = setTimeout(() => (this.socket = this.#dial()), redialPause);
    this.#on.interrupt(reason);
  }
}
