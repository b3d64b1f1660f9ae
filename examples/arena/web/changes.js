import { reasonOf, write } from "/shared/page.js";

/** Milliseconds between calls, which keeps them within the MaxRate of lab/lab.go. */
const pause = 50;

/** Sends the lab's changes in order, one at a time. A slider that is dragged makes more than the server takes, so the latest wins. */
export class Changes {
  /** When the server last had all of them. It is Infinity while some are on their way. */
  doneAt = 0;
  #client;
  #onChange;
  /** @type {Map<string, {call: string, request: object}>} */
  #waiting = new Map();

  /** @param {import("/reckon/index.js").Client} client @param {() => void} onChange */
  constructor(client, onChange) {
    this.#client = client;
    this.#onChange = onChange;
  }

  /** @param {string} call @param {object} request @param {string} setting what it sets: an unsent change of the same is dropped */
  send(call, request, setting = call) {
    this.#onChange();
    this.#waiting.delete(setting);
    this.#waiting.set(setting, { call, request });
    if (this.doneAt < Infinity) void this.#sendAll();
  }

  async #sendAll() {
    this.doneAt = Infinity;
    for (const [setting, { call, request }] of this.#waiting) { // the loop also visits what is added meanwhile
      this.#waiting.delete(setting);
      await this.#client.call(call, request).catch((error) => write("lesson", `That change was not made: ${reasonOf(error)}.`));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    this.doneAt = performance.now();
  }
}
