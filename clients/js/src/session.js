// What a client keeps from connect until it closes, through any number of sockets and rooms.

import { Connection } from "./connection.js";
import { Hooks } from "./entities.js";
import { FrameLoop } from "./frame.js";
import { Inputs } from "./inputs.js";
import { Listeners } from "./listeners.js";
import { Kind } from "./message.js";
import { Mirror } from "./mirror.js";
import { handleMessage } from "./receive.js";
import { Relay } from "./relay.js";
import { RPC } from "./rpc.js";
import { StandIns } from "./standins.js";
import { Until } from "./waiting.js";
import { Writes } from "./writes.js";

/** @typedef {import("./errors.js").ReckonError} ReckonError */

/** An epoch is the part of a session from one welcome to the next. A resume or a move to another room begins a new one. */
export class Epoch {
  writes = new Writes();
  /** Whether the onRoom callbacks have been called. */
  announced = false;
  loaded = false;
  syncedAt = Infinity;
  synced = false;
  /** How many inputs and step functions the game had set when the server was last told. */
  reported = 0;

  /** @param {import("./welcome.js").Welcome} welcome @param {Mirror} mirror */
  constructor(welcome, mirror) {
    this.welcome = welcome;
    this.mirror = mirror;
  }
}

export class Session {
  inputs = new Inputs();
  standIns = new StandIns();
  /** @type {FrameLoop} */
  frames = new FrameLoop(this);
  /** The first welcome sets this, before connect resolves. */
  epoch = /** @type {Epoch} */ (/** @type {unknown} */ (undefined));
  /** @type {Map<string, Hooks>} the game's callbacks and step functions, by type */
  hooks = new Map();
  /** @type {Listeners<[room: string]>} */
  onRoom = new Listeners();
  /** @type {Listeners<[]>} */
  onSynced = new Listeners();
  /** @type {Listeners<[reason: ReckonError]>} */
  onClose = new Listeners();

  /** @param {string | URL} url @param {import("./client.js").Options} options @param {() => void} welcomed */
  constructor(url, options, welcomed) {
    this.options = options;
    /** @type {Connection} */
    this.connection = new Connection(url, options, {
      welcome: (welcome) => {
        this.#beginEpoch(welcome);
        welcomed();
      },
      message: (message, arrived) => handleMessage(this, message, arrived),
      state: (seq, data, arrived) => this.epoch.mirror.packets.apply(seq, data, arrived),
      activity: () => this.frames.updateIfIdle(),
      loss: (reason) => {
        this.rpc.failCalls(reason);
        this.rpc.onEventsLost.call(reason);
      },
      close: (reason) => {
        this.rpc.failCalls(reason);
        queueMicrotask(() => this.#end(reason));
      },
    });
    this.rpc = new RPC(this.connection.stream);
    this.relay = new Relay(this.connection);
  }

  hooksOf = (/** @type {string} */ name) => {
    let hooks = this.hooks.get(name);
    if (!hooks) {
      hooks = new Hooks();
      this.hooks.set(name, hooks);
    }
    return hooks;
  };

  /** Asks the server for this room's state, once the game has been told of the room. */
  finishLoading() {
    const { epoch } = this;
    if (!epoch.loaded && epoch.announced) this.connection.send({ kind: Kind.loaded, number: epoch.welcome.epoch });
    epoch.loaded = true;
  }

  /** @param {import("./welcome.js").Welcome} welcome */
  #beginEpoch(welcome) {
    const now = performance.now();
    if (this.epoch) this.standIns.retire(this.epoch.mirror, now, "outOfScope");
    if (this.epoch?.announced) {
      this.rpc.deliver(this.epoch, now, Until.entity);
      this.epoch.mirror.retire(true);
    }
    this.rpc.waiting.carryOver(welcome.tick);
    for (const [name, hooks] of this.hooks) if (!hooks.wanted) this.hooks.delete(name);
    this.inputs.restart(welcome);
    this.epoch = new Epoch(welcome, new Mirror(welcome, this.inputs, this.hooksOf, this.options.delay ?? 0, now));
    this.epoch.mirror.standInID = this.standIns.newID;
    this.relay.beginEpoch(welcome);
  }

  /** @param {ReckonError} reason */
  #end(reason) {
    try {
      if (this.epoch) this.rpc.deliver(this.epoch, performance.now(), Until.nothing);
    } catch {
      // The connection has already ended, so a malformed last event needs no report.
    }
    if (this.epoch) this.standIns.retire(this.epoch.mirror, performance.now(), "destroyed");
    this.onClose.call(reason);
  }
}
