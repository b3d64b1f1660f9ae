// Messages and state packets over one connection, as docs/protocol-ws.md gives them. Over WebTransport, state
// and unreliable messages travel in datagrams instead.

import { concat, cutUTF8, fromUTF8, toUTF8, viewOf } from "./bytes.js";
import { decodeDatagram, encodeAck, encodeUnreliable, maxPayload, Receipts } from "./datagram.js";
import { Dialer } from "./dialer.js";
import { closeCodes, must, ReckonError } from "./errors.js";
import { maxMessage } from "./message.js";
import { ServerTime } from "./servertime.js";
import { maxPacket } from "./webtransport.js";

export const Mode = Object.freeze({ ordered: 0, reliable: 1, unreliable: 3, unreliableSequenced: 4 });

const Frame = Object.freeze({ hello: 1, welcome: 2, close: 3, ping: 4, pong: 5, ack: 6, state: 7, message: 8, part: 9, unload: 10, offer: 11 });
const version = 1;
const normalPriority = 1;
const maxPart = maxPacket - 5;
const maxCloseText = 255;
const maxCredential = 8192;
const maxQueue = maxMessage + (1 << 20);
/** The most bytes that a datagram adds to its one message. */
const datagramHead = 4;
/** What each part of an unfinished message costs to keep, beyond its bytes. */
const partCost = 64;
/** An unreliable message is dropped if more bytes than this are unsent, because it would be stale when it left. */
const backlog = 16384;

/**
 * @typedef {object} Handlers
 * @property {() => void} offer the server has offered WebTransport, so the handshake begins again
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
 * @property {new (url: string, options?: any) => any} [WebTransport] Likewise.
 * @property {"webtransport" | "websocket"} [transport] Uses only this one. By default the client prefers WebTransport, and falls back.
 */

/**
 * What carries the bytes: a WebSocket, or a WebTransport session.
 * @typedef {object} Carrier
 * @property {"webtransport" | "websocket"} name
 * @property {boolean} open
 * @property {number} unsent the bytes of packets that wait in the browser
 * @property {number} maxDatagram 0 if it has no datagrams
 * @property {(packet: Uint8Array) => void} send
 * @property {(datagram: Uint8Array) => boolean} sendDatagram returns false if it drops it
 * @property {(saidWhy?: boolean) => void} close
 */

/**
 * @typedef {object} CarrierHandlers
 * @property {() => void} open
 * @property {(packet: Uint8Array) => void} packet
 * @property {(datagram: Uint8Array) => void} datagram
 * @property {(reason: ReckonError) => void} close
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

  #dialer;
  #receipts = new Receipts();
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

  /** @param {string} url @param {SocketOptions} options @param {Handlers} on @param {import("./dialer.js").History} [history] */
  constructor(url, options, on, history = { avoidUntil: 0 }) {
    const { credential = "", allowInsecure = false, timeout = 10_000 } = options;
    if (credential.length > 0 && isExposed(url) && !allowInsecure) {
      const advice = "Use wss, or on a network that you trust set the option allowInsecure";
      throw new ReckonError("insecure", `anyone on the path to ${new URL(url).host} could read the credential. ${advice}`);
    }
    const secret = typeof credential === "string" ? toUTF8(credential) : credential;
    if (secret.length > maxCredential) throw new ReckonError("tooLarge", `the credential has ${secret.length} bytes, and the limit is ${maxCredential}`);
    this.#on = on;
    this.#dialer = new Dialer(url, options, history, {
      open: () => {
        this.#pingedAt = this.#receivedAt = performance.now();
        this.#write(Frame.hello, [version], secret);
      },
      packet: (packet) => this.#receive(packet, this.#handlePacket),
      // A datagram that has overtaken the welcome gets no ack, so the server finds it lost.
      datagram: (datagram) => this.#admitted && this.#receive(datagram, this.#handleDatagram),
      close: (reason) => this.#end(reason),
    });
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

  get transport() {
    return this.#dialer.carrier.name;
  }

  /** Whether an unreliable message can be lost after send has taken it. */
  get lossy() {
    return this.transport === "webtransport";
  }

  /** Returns false if it drops an unreliable message. @param {Uint8Array} data @param {number} mode */
  send(data, mode) {
    if (data.length > maxMessage) throw new ReckonError("tooLarge", `a message may have ${maxMessage} bytes at most`);
    const { unsent, maxDatagram } = this.#dialer.carrier;
    if (mode === Mode.unreliable && data.length <= Math.min(maxDatagram - datagramHead, maxPayload)) return this.#writeDatagram(encodeUnreliable(data));
    if (mode === Mode.unreliable && unsent > backlog) return false;
    if (unsent + data.length > maxQueue) throw new ReckonError("queueFull", "the send queue is full");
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
    this.#end(reason, this.#admitted);
  }

  /** @param {ReckonError} reason @param {boolean} saidWhy whether a close frame has been sent */
  #end(reason, saidWhy = false) {
    if (this.#closed) return;
    this.#closed = true;
    clearInterval(this.#timer);
    globalThis.removeEventListener?.("pagehide", this.#announceUnload);
    this.#parts.clear();
    this.#dialer.close(saidWhy);
    this.#on.close(reason);
  }

  /** @param {number} type @param {ArrayLike<number>[]} body */
  #write(type, ...body) {
    if (this.#closed || !this.#dialer.carrier.open) return;
    const packet = concat([[type, 0, 0], ...body]);
    viewOf(packet).setUint16(1, packet.length - 3);
    this.bytesSent += packet.length;
    this.#dialer.carrier.send(packet);
  }

  /** @param {Uint8Array} datagram */
  #writeDatagram(datagram) {
    const taken = this.#dialer.carrier.sendDatagram(datagram);
    if (taken) this.bytesSent += datagram.length;
    return taken;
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
  /** @param {Uint8Array} data @param {(this: Socket, data: Uint8Array) => void} handle */
  #receive(data, handle) {
    if (this.#closed) return;
    this.#receivedAt = performance.now();
    this.bytesReceived += data.length;
    try {
      handle.call(this, data);
    } catch (error) {
      this.close(error instanceof ReckonError ? error : new ReckonError("protocol", String(error)));
    }
    if (!this.#closed) this.#on.activity();
  }

  /** @param {Uint8Array} packet */
  #handlePacket(packet) {
    must(packet.length > 0 && packet.length <= maxPacket, "malformed packet");
    if (this.#admitted) this.#packets++;
    let needsAck = false;
    for (let rest = packet; rest.length > 0 && !this.#closed; ) {
      const end = 3 + rest[1] * 256 + rest[2];
      must(end <= rest.length, "malformed frame");
      if (rest[0] === Frame.offer && !this.#admitted) {
        must(end === packet.length && this.#dialer.handleOffer(rest.subarray(3)), "an offer is out of place");
        return this.#on.offer();
      }
      needsAck ||= rest[0] >= Frame.state;
      this.#handleFrame(rest[0], rest.subarray(3, end));
      rest = rest.subarray(end);
    }
    if (!needsAck) return;
    const ack = new Uint8Array(9);
    viewOf(ack).setUint32(0, this.#packets);
    this.#write(Frame.ack, ack);
  }

  /** @param {Uint8Array} data */
  #handleDatagram(data) {
    const { ack, number, state, messages } = decodeDatagram(data);
    must(!ack, "an ack of a datagram that had no number");
    if (number > 0) {
      if (!this.#receipts.take(number, this.#receivedAt)) return;
      this.#writeDatagram(encodeAck(this.#receipts.ack(this.#receivedAt)));
    }
    if (state) this.#on.state(number, state);
    for (const { sequenced, channel, after, data } of messages) {
      // A copy, since a view would keep its whole datagram in memory.
      if (!this.#closed && (!sequenced || this.#receipts.inSequence(channel, after, number))) this.#on.message(data.slice());
    }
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
      this.#dialer.handleWelcome();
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
        must(!this.lossy, "state on the stream of a connection that has datagrams");
        must(body.length >= 4 && body.length <= 4 + maxPayload && viewOf(body).getUint32(0) > 0, "malformed state frame");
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
    const sequenced = this.lossy && body[0] >> 5 === Mode.unreliableSequenced;
    if (!sequenced || this.#receipts.inSequenceOnStream(body[0] & 31)) this.#on.message(data);
  }
}
