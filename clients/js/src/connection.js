// The connection to a server. It joins, resumes after a timeout, and follows a room between a cluster's servers.

import { Cluster } from "./cluster.js";
import { must, ReckonError, refusals } from "./errors.js";
import { JobQueue } from "./jobqueue.js";
import { decodeMessage, encodeMessage, inflate, inStream, Kind } from "./message.js";
import { pack } from "./msgpack.js";
import { isExposed, Mode, Socket } from "./socket.js";
import { filler, Stream } from "./stream.js";
import { readWelcome } from "./welcome.js";

const version = 2;
/** Milliseconds between attempts to resume. */
const redialPause = 250;
/** Milliseconds to wait for a welcome. A cluster needs time to place a room, and the game to set it up. */
const welcomeTimeout = 60_000;

/**
 * @typedef {object} Handlers
 * @property {(welcome: import("./welcome.js").Welcome) => void} welcome
 * @property {(message: import("./message.js").Message, arrived: number) => void} message
 * @property {(seq: number, data: Uint8Array, arrived: number) => void} state
 * @property {() => void} activity follows every packet
 * @property {(reason: ReckonError) => void} loss follows a welcome, if messages of the stream may have been lost
 * @property {(reason: ReckonError) => void} close
 */

export class Connection {
  /** Whether the present socket has been welcomed. */
  joined = false;
  /** @type {ReckonError | undefined} why it ended for good */
  error;

  /** The URL of the present server. */
  url;
  stream = new Stream();

  #cluster;
  /** @type {import("./dialer.js").History} */
  #history = { avoidUntil: 0 };
  /** @type {Socket[]} earlier sockets, kept open until the next welcome because closing one could end the session */
  #oldSockets = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #watchdog;
  #options;
  #on;
  #jobs = new JobQueue((error) => this.close(error));
  /** @type {import("./welcome.js").Welcome | undefined} the latest */
  #welcome;
  /** @type {Socket | undefined} the socket that brought it */
  #welcomedOn;
  /** The code with which the server answered the present hello, or 0. */
  #refusal = 0;
  #giveUpAt = 0;
  #welcomeDue = Infinity;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #redial;

  /** @param {string | URL} url @param {import("./client.js").Options} options @param {Handlers} on */
  constructor(url, options, on) {
    this.url = new URL(url, globalThis.location?.href).href.replace(/^http/, "ws");
    // Such a connection carries a cluster's passes unencrypted anyway, so presenting them gives nothing more away.
    const hasNoSecret = isExposed(this.url) && !options.credential?.length;
    this.#options = hasNoSecret ? { ...options, allowInsecure: true } : options;
    this.#on = on;
    this.#cluster = new Cluster(this.url, options.room);
    this.socket = this.#dial();
  }

  /** Sends a message that is no part of the stream, or drops it while no socket is joined. @type {import("./message.js").Send} */
  send = (message, mode = Mode.ordered) => this.joined && this.socket.send(encodeMessage(message), mode);

  /** Ends the connection for good. A reason that is not a ReckonError is reported as a protocol error. @param {unknown} reason */
  close(reason) {
    if (this.error) return;
    this.error = reason instanceof ReckonError ? reason : new ReckonError("protocol", String(reason));
    this.joined = false;
    this.#closeOldSockets();
    clearTimeout(this.#watchdog);
    this.stream.flush(Infinity);
    this.socket.close(this.error);
    this.#on.close(this.error);
  }

  /** @param {string} [pass] in place of the game's credential @returns {Socket} */
  #dial(pass) {
    const { schema, credential } = this.#options;
    const { room } = this.#cluster;
    const { secret: resume, epoch } = this.#welcome ?? {};
    const hello = pack({ version, schema, room, resume, epoch, received: this.stream.received || undefined });
    this.stream.detach();
    this.#welcomeDue = performance.now() + welcomeTimeout;
    this.#refusal = 0;
    /** @param {number} size @param {(arrived: number) => void | Promise<void>} job */
    const inOrder = (size, job) => {
      const arrived = performance.now();
      this.#jobs.add(size, () => (this.error || socket !== this.socket ? undefined : job(arrived)));
    };
    const socket = new Socket(this.url, { ...this.#options, credential: pass ?? credential }, {
      offer: () => {
        if (socket === this.socket && !socket.closed) this.#resetWatchdog();
      },
      open: () => {
        if (socket === this.socket) socket.send(encodeMessage({ kind: Kind.hello, body: hello }), Mode.ordered);
      },
      message: (data) => inOrder(data.length + 1, (arrived) => this.#handleMessage(decodeMessage(data), arrived)),
      state: (seq, data) => inOrder(data.buffer.byteLength, (arrived) => {
        if (this.joined) this.#on.state(seq, data, arrived);
      }),
      activity: () => {
        if (socket === this.socket && this.joined && !this.#cluster.hold) this.#resetWatchdog();
        if (socket === this.socket && performance.now() > this.#welcomeDue) {
          socket.close(new ReckonError("timeout", "the server did not let the client join within a minute: check that the room is being run"));
        }
        this.stream.flush(performance.now());
        this.#on.activity();
      },
      close: (reason) => inOrder(0, () => this.#handleClose(reason)),
    }, this.#history);
    return socket;
  }

  /** @param {import("./message.js").Message} message @param {number} arrived @returns {void | Promise<void>} */
  #handleMessage(message, arrived) {
    if (message.compressed) {
      must(message.kind >= Kind.event && message.kind <= Kind.reply, "only events, calls and replies are compressed");
      return inflate(message.body).then((body) => this.#handleMessage({ ...message, body, compressed: false }, arrived));
    }
    if (message.kind === Kind.welcome) {
      this.#handleWelcome(readWelcome(message.body));
    } else if (message.kind === Kind.redirect) {
      const { url, pass } = this.#cluster.handleRedirect(message.body);
      this.#switchTo(url, pass);
    } else if (message.kind === Kind.servers) {
      this.#cluster.handleServers(message.body);
      this.#resetWatchdog();
    } else if (message.kind === Kind.refusal && !this.joined) {
      this.#refusal = message.number;
    } else if (this.socket !== this.#welcomedOn) {
      return; // it has overtaken the welcome
    } else if (message.kind === Kind.ack) {
      this.stream.handleAck(message.number);
    } else {
      if (inStream(message)) this.stream.count(message, arrived);
      this.#on.message(message, arrived);
    }
  }

  /** @param {import("./welcome.js").Welcome} welcome */
  #handleWelcome(welcome) {
    const loss = this.socket === this.#welcomedOn || !this.#welcome ? undefined : this.#alignStream(this.#welcome, welcome);
    [this.joined, this.#welcome, this.#welcomedOn, this.#giveUpAt, this.#welcomeDue] = [true, welcome, this.socket, 0, Infinity];
    this.stream.attach(this.socket);
    this.#cluster.handleWelcome(welcome.room);
    this.#closeOldSockets();
    this.#on.welcome(welcome);
    if (loss) this.#on.loss(loss);
    this.stream.flush(performance.now());
  }

  /**
   * Prepares the stream for a socket whose first welcome has just come, and returns why messages may have been lost.
   * @param {import("./welcome.js").Welcome} last @param {import("./welcome.js").Welcome} next
   */
  #alignStream(last, next) {
    if (next.secret !== last.secret) {
      this.stream.restart(false);
      return new ReckonError("newSession", "the session was lost with its server, and the client has joined as a new player");
    }
    let loss;
    if (next.since > last.epoch) {
      this.stream.restart(true);
      loss = new ReckonError("restarted", "the session was restored after its server failed");
    } else {
      must(this.stream.align(next.received), `the server claims to have received ${next.received} messages, which does not match what was sent`);
    }
    // Another server may number its events and calls differently.
    this.stream.rewrite((message) => {
      if (message.index === undefined) return message;
      const name = last.messages[message.index];
      const index = next.messages.indexOf(name);
      if (index >= 0) return { ...message, index };
      loss = new ReckonError("schema", `the server that the client moved to defines no event or call named "${name}"`);
      return filler;
    });
    return loss;
  }

  /** In a cluster, restarts the timer that tries another server if this one remains silent or on hold. */
  #resetWatchdog() {
    clearTimeout(this.#watchdog);
    if (!this.#cluster.known || this.error) return;
    const silent = () => this.#tryNextServer(new ReckonError("timeout", "no server of the cluster has the room"));
    // A hidden tab runs timers late. A second, short timer lets any waiting packets be handled first.
    const confirm = () => {
      this.#watchdog = setTimeout(silent, redialPause);
    };
    this.#watchdog = setTimeout(confirm, this.#cluster.timeout(this.joined));
  }

  /** @param {ReckonError} reason why the last server failed */
  #tryNextServer(reason) {
    const next = this.#cluster.next(reason, this.#welcome?.secret ?? "", this.#welcome?.grace ?? 0);
    clearTimeout(this.#watchdog);
    if (!next) return this.close(reason);
    this.joined = false;
    clearTimeout(this.#redial);
    this.#redial = setTimeout(() => this.#switchTo(next.url, next.pass), redialPause);
  }

  /** @param {string} url @param {string} [pass] */
  #switchTo(url, pass) {
    this.#oldSockets = [...this.#oldSockets, this.socket].filter((socket) => !socket.closed);
    clearTimeout(this.#redial);
    [this.url, this.joined] = [url, false];
    try {
      this.socket = this.#dial(pass);
    } catch (error) {
      return this.close(error); // the server named an address that a WebSocket refuses
    }
    this.#resetWatchdog();
  }

  /** Cancels any pending redial, and closes every socket but the present one. */
  #closeOldSockets() {
    clearTimeout(this.#redial);
    for (const socket of this.#oldSockets.splice(0)) socket.close(new ReckonError("closed"));
  }

  /** @param {ReckonError} reason */
  #handleClose(reason) {
    this.stream.detach();
    if (!this.joined) reason.refusal = refusals[this.#refusal - 1];
    const now = performance.now();
    if (this.#cluster.known) return this.#tryNextServer(reason);
    this.#giveUpAt ||= now + (this.#welcome?.grace ?? 0) * 1000;
    if (reason.code !== "timeout" || now >= this.#giveUpAt) return this.close(reason);
    this.joined = false;
    this.#redial = setTimeout(() => (this.socket = this.#dial()), redialPause);
  }
}
