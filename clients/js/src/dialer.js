// Chooses between WebTransport and WebSocket: see "Joining" in docs/protocol-webtransport.md.
//
// Every connection begins on the WebSocket, and only an offer that comes over that can lead anywhere else. So
// whoever gets the credential is whoever would have got it there, or a server that they have named.

import { ReckonError } from "./errors.js";
import { clamp } from "./numbers.js";
import { WebSocketCarrier } from "./websocket.js";
import { readOffer, WebTransportCarrier } from "./webtransport.js";

/** WebTransport may take so many times as long to open as the offer took to come, within these bounds in milliseconds. */
const patience = { factor: 3, least: 1000, most: 3000 };
/** A page that was busy finds its timer due before it hears that the session has opened. This lets it hear. */
const lastChance = 100;
/** Milliseconds after a failure during which later connections keep to the WebSocket. */
const avoidFor = 60_000;

/**
 * @typedef {import("./socket.js").Carrier} Carrier
 * @typedef {{avoidUntil: number}} History what one client's connections remember of WebTransport
 */

export class Dialer {
  /** @type {Carrier} the one on which the client speaks, or is about to */
  carrier;

  /** @type {WebSocketCarrier} */
  #webSocket;
  #WebTransport;
  #insists;
  #expectsOffer;
  #history;
  #on;
  #startedAt = performance.now();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #deadline;

  /**
   * @param {string} url @param {import("./socket.js").SocketOptions} options @param {History} history
   * @param {import("./socket.js").CarrierHandlers} on its open is called for each carrier that needs a hello
   */
  constructor(url, { transport, WebSocket = globalThis.WebSocket, WebTransport = globalThis.WebTransport }, history, on) {
    if (!WebSocket) throw new TypeError("there is no global WebSocket: pass one as the option WebSocket");
    if (![undefined, "webtransport", "websocket"].includes(transport)) throw new TypeError('the option transport must be "webtransport" or "websocket"');
    this.#WebTransport = WebTransport;
    this.#insists = transport === "webtransport";
    this.#history = history;
    this.#on = on;
    if (this.#insists && !WebTransport) throw new ReckonError("unsupported", "there is no WebTransport here: a page needs https, or to be on localhost");
    this.#expectsOffer = this.#insists || (!transport && Boolean(WebTransport) && this.#startedAt >= history.avoidUntil);
    const asking = new URL(url);
    asking.search += asking.search ? "&webtransport" : "webtransport";
    // While WebTransport is being tried, nothing that happens to the WebSocket matters.
    const inUse = () => this.carrier === this.#webSocket;
    this.#webSocket = new WebSocketCarrier(this.#expectsOffer ? asking.href : url, WebSocket, {
      ...on,
      packet: (packet) => inUse() && on.packet(packet),
      close: (reason) => inUse() && on.close(reason),
    });
    this.carrier = this.#webSocket;
  }

  /** Takes up an offer. It returns false if none was expected. @param {Uint8Array} body */
  handleOffer(body) {
    if (!this.#expectsOffer) return false;
    this.#expectsOffer = false;
    const offer = readOffer(body);
    const now = performance.now();
    this.#history.avoidUntil = now + avoidFor; // unless the server is heard
    if (!offer) {
      this.#fallBack(new ReckonError("version", "the server speaks another version of WebTransport's protocol"));
      return true;
    }
    let heard = false;
    this.carrier = new WebTransportCarrier(offer, this.#WebTransport, {
      ...this.#on,
      open: () => {
        clearTimeout(this.#deadline);
        this.#on.open();
      },
      packet: (packet) => {
        if (!heard) this.#webSocket.close();
        [heard, this.#history.avoidUntil] = [true, 0];
        this.#on.packet(packet);
      },
      close: (reason) => (heard ? this.#on.close(reason) : this.#fallBack(reason)),
    });
    if (this.#insists) return true;
    const giveUp = () => this.#fallBack(new ReckonError("timeout", "WebTransport did not open, and the WebSocket has closed"));
    const wait = clamp(patience.factor * (now - this.#startedAt), patience.least, patience.most);
    this.#deadline = setTimeout(() => (this.#deadline = setTimeout(giveUp, lastChance)), wait - lastChance);
    return true;
  }

  /** Notes the server's welcome. It throws if that has come over a transport that the game ruled out. */
  handleWelcome() {
    if (this.#insists && this.carrier === this.#webSocket) throw new ReckonError("unsupported", "the server does not offer WebTransport");
  }

  /** @param {boolean} saidWhy whether a close frame has been sent */
  close(saidWhy) {
    clearTimeout(this.#deadline);
    if (this.carrier !== this.#webSocket) this.#webSocket.close();
    this.carrier.close(saidWhy);
  }

  /** @param {ReckonError} reason why the client gives up, if it cannot use the WebSocket */
  #fallBack(reason) {
    if (this.#insists || !this.#webSocket.open) return this.#on.close(reason);
    clearTimeout(this.#deadline);
    if (this.carrier !== this.#webSocket) this.carrier.close();
    this.carrier = this.#webSocket;
    this.#on.open();
  }
}
