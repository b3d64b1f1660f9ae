// Carries a Socket's packets over a WebSocket.

import { ReckonError } from "./errors.js";

/** @typedef {import("./socket.js").Carrier} Carrier */

/** @implements {Carrier} */
export class WebSocketCarrier {
  name = /** @type {const} */ ("websocket");
  maxDatagram = 0;

  #ws;

  /** @param {string} url @param {new (url: string) => any} Class @param {import("./socket.js").CarrierHandlers} on */
  constructor(url, Class, on) {
    /** @type {WebSocket} */
    const ws = new Class(url);
    this.#ws = ws;
    ws.binaryType = "arraybuffer";
    ws.onopen = () => on.open();
    // A text message is as malformed as an empty one.
    ws.onmessage = ({ data }) => on.packet(new Uint8Array(typeof data === "string" ? 0 : data));
    const broke = () => on.close(new ReckonError("timeout", `the connection to ${url} failed`));
    ws.onerror = broke;
    // Any other code is a broken socket, or a proxy with trouble of its own.
    ws.onclose = ({ code }) => (code === 1000 || code === 1005 ? on.close(new ReckonError("closed")) : broke());
  }

  get open() {
    return this.#ws.readyState === 1;
  }

  get unsent() {
    return this.#ws.bufferedAmount;
  }

  /** @param {Uint8Array} packet */
  send(packet) {
    this.#ws.send(packet);
  }

  sendDatagram() {
    return false;
  }

  close() {
    this.#ws.close();
  }
}
