// Messages and state packets over one WebSocket, as docs/protocol-ws.md gives them.

import { concat, cutUTF8, fromUTF8, toUTF8, viewOf } from "./bytes.js";
import { closeCodes, must, ReckonError } from "./errors.js";
import { maxMessage } from "./message.js";
import { ServerTime } from "./servertime.js";

export const Mode = Object.freeze({ ordered: 0, reliable: 1, unreliable: 3 });

const Frame = Object.freeze({ hello: 1, welcome: 2, close: 3, ping: 4, pong: 5, ack: 6, state: 7, message: 8, part: 9, unload: 10 });
const version = 1;
const normalPriority = 1;
const maxPacket = 16384;
const maxPart = maxPacket - 5;
const maxState = 1120;
const maxCloseText = 255;
const maxCredential = 8192;
const maxQueue = maxMessage + (1 << 20);
/** What each part of an unfinished message costs to keep, beyond its bytes. */
const partCost = 64;
/** An unreliable message is dropped if more bytes than this are unsent, because it would be stale when it left. */
const backlog = 16384;

/**
 * @typedef {object} Handlers
 * @property {() => void} open the server has admitted the client
 * @property {(data: Uint8Array) => void} message
 * @property {(seq: number, data: Uint8Array) => void} state
 * @property {() => void} activity follows every packet, and so comes at least once a second
 * @property {(reason: ReckonError) => void} close
 */

/**
 * @typedef {object} SocketOptions
 * @property {string | Uint8Array} [credential] The password or token that the server's admission wants.
 * @property {boolean} [allowInsecure] Lets a credential go to another machine over plain ws, on a network that you trust.
 * @property {number} [timeout] Milliseconds of silence after which the connection is lost: 10,000.
 * @property {new (url: string) => any} [WebSocket] The constructor, where there is no global one.
 */

/** Reports whether a URL is plain ws to another machine. @param {string} url */
export function isExposed(url) {
  const { protocol, hostname } = new URL(url);
  return protocol !== "wss:" && !/^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(hostname);
}

export class Socket {
  time = new ServerTime();
  bytesSent = 0;
  bytesReceived = 0;

  /** @type {WebSocket} */
  #ws;
  #on;
  #timer;
  #admitted = false;
  #closed = false;
  #packets = 0;
  #seq = 0;
  #receivedAt = performance.now();
  #pingedAt = this.#receivedAt;
  #awaitsPong = false;
  /** @type {Map<number, Uint8Array[]>} */
  #parts = new Map();
  #partBytes = 0;

  /** @param {string} url @param {SocketOptions} options @param {Handlers} on */
  constructor(url, { credential = "", allowInsecure = false, timeout = 10_000, WebSocket = globalThis.WebSocket }, on) {
    if (!WebSocket) throw new TypeError("there is no global WebSocket: pass one as the option WebSocket");
    if (credential.length > 0 && isExposed(url) && !allowInsecure) {
      const advice = "Use wss, or on a network that you trust set the option allowInsecure";
      throw new ReckonError("insecure", `anyone on the path to ${new URL(url).host} could read the credential. ${advice}`);
    }
    const secret = typeof credential === "string" ? toUTF8(credential) : credential;
    if (secret.length > maxCredential) throw new ReckonError("tooLarge", `the credential has ${secret.length} bytes, and the limit is ${maxCredential}`);
    const ws = new WebSocket(url);
    this.#ws = ws;
    this.#on = on;
    ws.binaryType = "arraybuffer";
    ws.onopen = () => {
      this.#pingedAt = performance.now();
      this.#write(Frame.hello, [version], secret);
    };
    ws.onmessage = (/** @type {MessageEvent} */ event) => this.#receive(event.data);
    const broke = () => this.#end(new ReckonError("timeout", `the connection to ${url} failed`));
    ws.onerror = broke;
    // Any other code is a broken socket, or a proxy with trouble of its own.
    ws.onclose = (/** @type {CloseEvent} */ { code }) => (code === 1000 || code === 1005 ? this.#end(new ReckonError("closed")) : broke());
    this.#timer = setInterval(() => this.#keepAlive(timeout), 100);
    globalThis.addEventListener?.("pagehide", this.#announceUnload);
  }

  /**
   * Tells the server that the page is being unloaded. The browser then closes the socket with status 1001, which
   * would pass for a proxy's reload. It stays open until then, since the game's own listeners may still send.
   * A page that is kept for the back button can resume instead.
   * @param {PageTransitionEvent} event
   */
  #announceUnload = (event) => {
    if (this.#admitted && !event.persisted) this.#write(Frame.unload);
  };

  get closed() {
    return this.#closed;
  }

  /** Returns false if it drops an unreliable message. @param {Uint8Array} data @param {number} mode */
  send(data, mode) {
    if (data.length > maxMessage) throw new ReckonError("tooLarge", `a message may have ${maxMessage} bytes at most`);
    if (mode === Mode.unreliable && this.#ws.bufferedAmount > backlog) return false;
    if (this.#ws.bufferedAmount + data.length > maxQueue) throw new ReckonError("queueFull", "the send queue is full");
    const key = [mode * 32, normalPriority];
    for (; data.length > maxPart; data = data.subarray(maxPart)) this.#write(Frame.part, key, data.subarray(0, maxPart));
    this.#write(Frame.message, key, data);
    return true;
  }

  /** Closes the socket. The reason reaches the server after everything that was sent before. @param {ReckonError} reason */
  close(reason) {
    const code = Math.max(closeCodes.findIndex((name) => name === reason.code), 0);
    const text = reason.message === reason.code ? "" : reason.message;
    if (this.#admitted) this.#write(Frame.close, [code], cutUTF8(toUTF8(text), maxCloseText));
    this.#end(reason);
  }

  /** @param {ReckonError} reason */
  #end(reason) {
    if (this.#closed) return;
    this.#closed = true;
    clearInterval(this.#timer);
    globalThis.removeEventListener?.("pagehide", this.#announceUnload);
    this.#parts.clear();
    this.#ws.close();
    this.#on.close(reason);
  }

  /** @param {number} type @param {ArrayLike<number>[]} body */
  #write(type, ...body) {
    if (this.#closed || this.#ws.readyState !== 1) return;
    const packet = concat([[type, 0, 0], ...body]);
    viewOf(packet).setUint16(1, packet.length - 3);
    this.bytesSent += packet.length;
    this.#ws.send(packet);
  }

  /** @param {number} timeout */
  #keepAlive(timeout) {
    const now = performance.now();
    if (now - this.#receivedAt > timeout) {
      this.close(new ReckonError("timeout", "the server is silent"));
    } else if (this.#admitted && !this.#awaitsPong && (this.time.pongs < 16 || now - this.#pingedAt >= 1000)) {
      [this.#pingedAt, this.#awaitsPong] = [now, true];
      this.#write(Frame.ping);
    }
  }

  // Acks and pongs are sent from here, not from a timer, because a hidden tab's timers are throttled and its socket is not.
  /** @param {ArrayBuffer | string} data */
  #receive(data) {
    if (this.#closed) return;
    this.#receivedAt = performance.now();
    try {
      must(typeof data !== "string" && data.byteLength > 0 && data.byteLength <= maxPacket, "malformed packet");
      this.bytesReceived += data.byteLength;
      if (this.#admitted) this.#packets++;
      let needsAck = false;
      for (let rest = new Uint8Array(data); rest.length > 0 && !this.#closed; ) {
        const end = 3 + rest[1] * 256 + rest[2];
        must(end <= rest.length, "malformed frame");
        needsAck ||= rest[0] >= Frame.state;
        this.#handleFrame(rest[0], rest.subarray(3, end));
        rest = rest.subarray(end);
      }
      if (needsAck) {
        const ack = new Uint8Array(9);
        viewOf(ack).setUint32(0, this.#packets);
        this.#write(Frame.ack, ack);
      }
    } catch (error) {
      this.close(error instanceof ReckonError ? error : new ReckonError("protocol", String(error)));
    }
    if (!this.#closed) this.#on.activity();
  }

  /** @param {number} type @param {Uint8Array} body */
  #handleFrame(type, body) {
    if (type === Frame.close) {
      must(body.length >= 1 && body.length <= 1 + maxCloseText, "malformed close");
      const text = fromUTF8(body.subarray(1)).replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, " ");
      return this.#end(new ReckonError(closeCodes[body[0]] ?? "closed", text));
    }
    if (!this.#admitted) {
      must(type === Frame.welcome, "the server did not begin with a welcome");
      this.#handlePong(body);
      this.#admitted = true;
      return this.#on.open();
    }
    switch (type) {
      case Frame.ping:
        must(body.length === 0, "malformed ping");
        return this.#write(Frame.pong, new Uint8Array(12));
      case Frame.pong:
        must(this.#awaitsPong, "a pong without a ping");
        return this.#handlePong(body);
      case Frame.ack: // acks matter only to the end that sends state
        return must(body.length === 9, "malformed ack");
      case Frame.state:
        must(body.length >= 4 && body.length <= 4 + maxState && viewOf(body).getUint32(0) > 0, "malformed state frame");
        this.#seq += viewOf(body).getUint32(0);
        return this.#on.state(this.#seq, body.subarray(4));
      default:
        must(type === Frame.message || type === Frame.part, `frame of unknown type ${type}`);
        return this.#handlePart(body, type === Frame.message);
    }
  }

  /** @param {Uint8Array} body */
  #handlePong(body) {
    must(body.length === 12, "malformed pong");
    const view = viewOf(body);
    this.#awaitsPong = false;
    this.time.addSample(this.#pingedAt, this.#receivedAt, Number(view.getBigUint64(0)) / 1000, view.getUint32(8) / 1000);
  }

  /** @param {Uint8Array} body @param {boolean} last */
  #handlePart(body, last) {
    must(body.length >= (last ? 2 : 3) && body[0] < 5 * 32 && body[1] <= 2, "malformed message frame");
    const key = body[0] * 256 + body[1];
    const parts = this.#parts.get(key) ?? [];
    parts.push(body.slice(2)); // a copy, since a view would keep its whole packet in memory
    this.#partBytes += body.length - 2 + partCost;
    must(this.#partBytes <= 2 * maxQueue, "unfinished messages are too large");
    if (!last) return void this.#parts.set(key, parts);
    const data = parts.length === 1 ? parts[0] : concat(parts);
    this.#parts.delete(key);
    this.#partBytes -= data.length + parts.length * partCost;
    must(data.length <= maxMessage, "a message is too large");
    this.#on.message(data);
  }
}
