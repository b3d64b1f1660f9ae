// Carries a Socket's packets and datagrams over a WebTransport session: see docs/protocol-webtransport.md.

import { concat, fromUTF8 } from "./bytes.js";
import { maxDatagram } from "./datagram.js";
import { must, ReckonError } from "./errors.js";

const offerVersion = 1;
const hashSize = 32;
const maxHashes = 4;
export const maxPacket = 16384;
/** Closing with code 0 would say that the player has left. The reason, if there is one, has gone on the stream. */
const closeCode = 1;
/** Milliseconds for which the server may take to read the last packets and hang up. */
const closeTimeout = 6000;
/** The most datagrams that wait to be sent, in the browser and again here, and the milliseconds after which one is too stale to send. */
const maxUnsentDatagrams = 64;
const maxDatagramAge = 500;
/** The datagrams that the browser keeps while the page is busy. */
const maxUnreadDatagrams = 256;

/**
 * @typedef {import("./socket.js").Carrier} Carrier
 * @typedef {new (url: string, options: WebTransportOptions) => WebTransport} SessionClass
 * @typedef {{url: string, hashes: Uint8Array[]}} Offer
 */

/** Reads the body of an offer frame. It returns undefined for one of another version. @param {Uint8Array} body @returns {Offer | undefined} */
export function readOffer(body) {
  must(body.length > 0, "malformed offer");
  if (body[0] !== offerVersion) return undefined;
  const end = 2 + body[1] * hashSize;
  must(body[1] <= maxHashes && end <= body.length, "malformed offer");
  const url = fromUTF8(body.subarray(end));
  must(/^https:\/\/[^/?#]/i.test(url), "an offer has no https URL");
  return { url, hashes: Array.from({ length: body[1] }, (_, i) => body.slice(2 + i * hashSize, 2 + (i + 1) * hashSize)) };
}

/** Cuts the stream into packets, each of which follows its length. */
export class PacketSplitter {
  #rest = new Uint8Array();

  /** Yields the packets that a chunk of the stream completes. @param {Uint8Array} chunk */
  *add(chunk) {
    this.#rest = concat([this.#rest, chunk]);
    while (this.#rest.length >= 2) {
      const end = 2 + this.#rest[0] * 256 + this.#rest[1];
      must(end > 2 && end <= 2 + maxPacket, "malformed packet");
      if (end > this.#rest.length) return;
      const packet = this.#rest.subarray(2, end);
      this.#rest = this.#rest.subarray(end);
      yield packet;
    }
  }
}

/** @implements {Carrier} */
export class WebTransportCarrier {
  name = /** @type {const} */ ("webtransport");
  open = false;
  unsent = 0;

  #on;
  #closed = false;
  /** @type {WebTransport | undefined} */
  #session;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #stream;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #datagrams;
  #unsentDatagrams = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #linger;

  /** @param {Offer} offer @param {SessionClass} Class @param {import("./socket.js").CarrierHandlers} on */
  constructor(offer, Class, on) {
    this.#on = on;
    const failure = new ReckonError("timeout", "the WebTransport session failed");
    this.#run(offer, Class).then(() => this.#fail(failure), (error) => this.#fail(error instanceof ReckonError ? error : failure));
  }

  get maxDatagram() {
    return Math.min(this.#session?.datagrams.maxDatagramSize ?? 0, maxDatagram);
  }

  /** @param {Uint8Array} packet */
  send(packet) {
    this.unsent += packet.length;
    const done = () => void (this.unsent -= packet.length); // a failure also ends the reading
    this.#stream?.write(concat([[packet.length >> 8, packet.length & 255], packet])).then(done, done);
  }

  /** @param {Uint8Array} datagram */
  sendDatagram(datagram) {
    if (!this.open || this.#unsentDatagrams >= maxUnsentDatagrams) return false;
    this.#unsentDatagrams++;
    const done = () => void this.#unsentDatagrams--;
    this.#datagrams?.write(datagram).then(done, done);
    return true;
  }

  /** Closing a session drops what it has not sent. So after a close frame, it is the server that hangs up. @param {boolean} [saidWhy] */
  close(saidWhy) {
    if (this.#closed) return;
    const lingers = saidWhy && this.open;
    [this.#closed, this.open] = [true, false];
    if (lingers) this.#linger = setTimeout(() => this.#hangUp(), closeTimeout);
    else this.#hangUp();
  }

  /** Opens the session, and reads it until it ends. @param {Offer} offer @param {SessionClass} Class */
  async #run({ url, hashes }, Class) {
    const serverCertificateHashes = hashes.map((value) => ({ algorithm: "sha-256", value: value.slice().buffer }));
    const session = new Class(url, { requireUnreliable: true, congestionControl: "low-latency", ...(hashes.length > 0 && { serverCertificateHashes }) });
    this.#session = session;
    session.closed.catch(() => {}); // the streams fail with it
    await session.ready;
    const { readable, writable } = await session.createBidirectionalStream();
    // The standard has renamed some of these, and browsers have either name.
    const datagrams = /** @type {any} */ (session.datagrams);
    datagrams["incomingMaxBufferedDatagrams" in datagrams ? "incomingMaxBufferedDatagrams" : "incomingHighWaterMark"] = maxUnreadDatagrams;
    // By default the browser takes one datagram at a time, and so about one a frame from a busy page. The acks
    // would queue, and the server would take that for a slow link.
    datagrams["outgoingMaxBufferedDatagrams" in datagrams ? "outgoingMaxBufferedDatagrams" : "outgoingHighWaterMark"] = maxUnsentDatagrams;
    datagrams.outgoingMaxAge = maxDatagramAge;
    this.#datagrams = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    this.#stream = writable.getWriter();
    if (this.#closed) return;
    this.open = true;
    this.#on.open();
    // The stream reports the end, so that a close frame on it is read first.
    this.#read(datagrams.readable, this.#on.datagram).catch(() => {});
    const packets = new PacketSplitter();
    await this.#read(readable, (chunk) => {
      for (const packet of packets.add(chunk)) this.#on.packet(packet);
    });
  }

  /** @param {ReadableStream<Uint8Array>} readable @param {(data: Uint8Array) => void} use */
  async #read(readable, use) {
    const reader = readable.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) if (!this.#closed) use(next.value);
  }

  /** @param {ReckonError} reason */
  #fail(reason) {
    const expected = this.#closed;
    [this.#closed, this.open] = [true, false];
    this.#hangUp();
    if (!expected) this.#on.close(reason);
  }

  #hangUp() {
    clearTimeout(this.#linger);
    this.#session?.close({ closeCode });
    this.#session = undefined;
  }
}
