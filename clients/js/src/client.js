import { worldPosition } from "./attach.js";
import { Connection } from "./connection.js";
import { Entities, Hooks, lookUp } from "./entities.js";
import { must, ReckonError } from "./errors.js";
import { Inputs } from "./inputs.js";
import { Listeners } from "./listeners.js";
import { Kind } from "./message.js";
import { Mirror } from "./mirror.js";
import { pack } from "./msgpack.js";
import { heldUntil } from "./path.js";
import { Mode } from "./socket.js";
import { StandIns } from "./standins.js";
import { SteadyClock } from "./steady.js";
import { Relay, relayOf } from "./relay.js";
import { RPC } from "./rpc.js";
import { Until } from "./waiting.js";
import { Writes } from "./writes.js";

/** If the game does not call update for this many milliseconds, as in a hidden tab, the client updates itself. */
const idleAfter = 500;
/** Before the game's first update, the client updates itself only when this many bytes of events are waiting. */
const maxEarlyBytes = 1 << 20;

/**
 * @typedef {object} JoinOptions
 * @property {string} [schema] The game's name, to refuse a server of any other.
 * @property {string} [room] The room to join, on a server that has Rooms.
 * @property {boolean} [loads] Holds back the state of each room until the game calls finishLoading.
 * @property {number} [delay] The least milliseconds by which interpolated entities are drawn behind.
 *
 * @typedef {JoinOptions & import("./socket.js").SocketOptions} Options
 * @typedef {import("./rpc.js").From} From
 */

/**
 * Joins a server. It rejects with a ReckonError if it cannot.
 * @param {string | URL} url of the server's ws.Listener; in a page it may be relative
 * @param {Options} [options]
 * @returns {Promise<Client>}
 */
export function connect(url, options = {}) {
  return new Promise((resolve, reject) => new Client(url, options, resolve).onClose(reject));
}

/** An epoch is the part of a session from one welcome to the next. A resume or a move to another room begins a new one. */
class Epoch {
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

/** A player's copy of what it may see of a server's world. */
export class Client {
  #options;
  #connection;
  #rpc;
  #relay;
  #inputs = new Inputs();
  #standIns = new StandIns();
  #clock = new SteadyClock();
  /** The first welcome sets this, before connect resolves. */
  #epoch = /** @type {Epoch} */ (/** @type {unknown} */ (undefined));
  /** @type {Map<string, Hooks>} */
  #hooks = new Map();
  /** @type {number | undefined} */
  #updatedAt;
  #updating = false;
  /** @type {Listeners<[room: string]>} */
  #onRoom = new Listeners();
  /** @type {Listeners<[]>} */
  #onSynced = new Listeners();
  /** @type {Listeners<[reason: ReckonError]>} */
  #onClose = new Listeners();

  /** @param {string | URL} url @param {Options} options @param {(client: Client) => void} joined */
  constructor(url, options, joined) {
    this.#options = options;
    this.#connection = new Connection(url, options, {
      welcome: (welcome) => {
        this.#beginEpoch(welcome);
        joined(this);
      },
      message: (message, arrived) => this.#handleMessage(message, arrived),
      state: (seq, data, arrived) => this.#epoch.mirror.packets.apply(seq, data, arrived),
      activity: () => this.#updateIfIdle(),
      loss: (reason) => {
        this.#rpc.failCalls(reason);
        this.#rpc.onEventsLost.call(reason);
      },
      close: (reason) => {
        this.#rpc.failCalls(reason);
        queueMicrotask(() => this.#end(reason));
      },
    });
    this.#rpc = new RPC(this.#connection.stream);
    this.#relay = new Relay(this.#connection);
    relayOf.set(this, this.#relay);
  }

  /**
   * Sends the input, moves the entities to where they are drawn, and calls the callbacks. Call it
   * once a frame. Once the connection has ended, the entities stay as they were.
   * @param {number} [now] as from performance.now or requestAnimationFrame
   */
  update(now = performance.now()) {
    this.#updatedAt = performance.now();
    this.#advance(this.#clock.steady(now), true);
  }

  /** Returns the entities of a type. @template [T=any] @param {string} name @returns {Entities<T>} */
  type(name) {
    const { types, inputs } = this.schema;
    return new Entities(this.#hooksOf(name), this.#epoch.welcome.types[lookUp(types, name, "type")], inputs);
  }

  /** Sets the function that reads an input, once for each tick that passes. @param {string} name @param {() => unknown} read */
  input(name, read) {
    lookUp(this.schema.inputs, name, "input");
    this.#inputs.readers.set(name, read);
  }

  /** Calls f with each event of a name, when its tick is drawn. @param {string} name @param {(value: any, from: From) => void} f */
  on(name, f) {
    lookUp(this.#epoch.welcome.messages, name, "event");
    return this.#rpc.on(name, f);
  }

  /**
   * Sends an event. Unless it is unreliable or this throws, it is handled once and in order, through any resume, move or
   * handoff. It throws "queueFull" past the event's MaxRate, and "notJoined" once the client has closed.
   * @param {string} name @param {unknown} [value]
   * @param {{about?: number, unreliable?: boolean}} [options] about is an entity that the client owns
   */
  send(name, value, { about, unreliable } = {}) {
    const message = { ...this.#buildMessage(name, value, about), kind: Kind.event };
    this.#epoch.welcome.signatures.checkEvent(message.index, name, value);
    if (!unreliable) return this.#rpc.send(name, message, this.#epoch.welcome.maxRates[message.index]);
    if (!this.connected) throw new ReckonError("notJoined", `cannot send "${name}": the client is not connected`);
    this.#connection.send({ ...message, unreliable: true }, Mode.unreliable);
  }

  /**
   * Calls the server, and resolves to its reply.
   * @param {string} name @param {unknown} [request]
   * @param {{about?: number, timeout?: number}} [options] timeout is in milliseconds: 10,000
   */
  async call(name, request, { about, timeout = 10_000 } = {}) {
    return this.#rpc.call(name, this.#buildMessage(name, request, about), timeout);
  }

  /**
   * Asks the server for an entity, through a call that answers with its ID, and shows standIn
   * meanwhile under an ID below zero. It resolves to the real ID.
   * @param {string} type @param {object} standIn @param {string} name of the call @param {unknown} [request]
   * @param {{timeout?: number}} [options] as for call
   * @returns {Promise<number>}
   */
  async requestSpawn(type, standIn, name, request, { timeout = 10_000 } = {}) {
    this.type(type); // throws if the server has none
    if (typeof standIn !== "object" || standIn === null) throw new TypeError("a stand-in must be an object");
    const reply = this.#rpc.call(name, this.#buildMessage(name, request), timeout);
    this.#standIns.add(this.#hooksOf(type), standIn, reply);
    return reply;
  }

  /**
   * Sets the function that answers the server's calls of a name. It may return a promise, and the
   * server gets the message of what it throws.
   * @param {string} name @param {(request: any, from: From) => unknown} answer
   */
  handle(name, answer) {
    lookUp(this.#epoch.welcome.messages, name, "call");
    this.#rpc.handlers.set(name, answer);
  }

  /** Calls f on joining a room, moving to another or resuming, after all entities have exited. @param {(room: string) => void} f */
  onRoom(f) {
    return this.#onRoom.add(f);
  }

  /** Calls f when all that was in scope on joining a room has entered. @param {() => void} f */
  onSynced(f) {
    return this.#onSynced.add(f);
  }

  /**
   * Calls f when reliable events may have been lost, though the client plays on: see replica.Client.OnEventsLost.
   * @param {(reason: ReckonError) => void} f
   */
  onEventsLost(f) {
    return this.#rpc.onEventsLost.add(f);
  }

  /** Calls f when the connection has ended for good. @param {(reason: ReckonError) => void} f */
  onClose(f) {
    return this.#onClose.add(f);
  }

  /** Tells the server that the game is ready for this room's state: see the option loads. */
  finishLoading() {
    const epoch = this.#epoch;
    if (!epoch.loaded && epoch.announced) this.#connection.send({ kind: Kind.loaded, number: epoch.welcome.epoch });
    epoch.loaded = true;
  }

  /** Leaves the game. Events already sent are still delivered. */
  close() {
    this.#connection.close(new ReckonError("closed"));
  }

  /** Whether the client owns an entity that it sees. @param {number} id */
  owns(id) {
    const { shown, scene } = this.#epoch.mirror;
    return shown.get(id)?.mine ?? (this.#standIns.shown.has(id) || scene.members.some(({ ghost }) => ghost.id === id));
  }

  /** Whether the client has an entity only as a marker, which stays so until it exits. @param {number} id */
  isMarker(id) {
    return this.#epoch.mirror.shown.get(id)?.marker ?? false;
  }

  /**
   * Returns where to draw an entity, attached or not, as X, Y and Z. Z is 0 for a position with two axes. There is no
   * result if the client has no such entity, or that has no position.
   * @param {number} id
   */
  worldPosition(id) {
    const { mirror } = this.#epoch;
    const ghost = id > 0 ? mirror.shown.get(id) : mirror.scene.members.find((member) => member.ghost.id === id)?.ghost;
    const standIn = this.#standIns.shown.get(id); // that of requestSpawn has only its object
    const type = ghost?.type ?? (standIn && this.#epoch.welcome.types.find((type) => mirror.hooks({ type }) === standIn.hooks));
    if (!type?.layout.position) return undefined;
    const position = ghost ? worldPosition(mirror, ghost) : type.layout.getAxes(standIn?.value).map((x) => x || 0);
    return position && type.layout.toPoint(position);
  }

  /** Returns where the server last put an entity in its own frame, with no delay, smoothing or prediction. @param {number} id */
  newestPosition(id) {
    const { shown, packets } = this.#epoch.mirror;
    const ghost = shown.get(id);
    const position = ghost?.type.tracked && ghost.type.layout.position;
    if (!position) return undefined;
    const { place } = ghost.path.at(heldUntil(ghost.path.latest, packets.newest), packets.arrivals);
    return Object.fromEntries(position.axes.map((axis, i) => [axis, place[i] * position.step]));
  }

  /** The player's UUID. */
  get id() {
    return this.#epoch.welcome.player;
  }

  get room() {
    return this.#epoch.welcome.room;
  }

  /** The URL of the present server, which in a cluster can change. */
  get server() {
    return this.#connection.url;
  }

  /** The room's shared seed. */
  get seed() {
    return this.#epoch.welcome.seed;
  }

  /** The server's tick that is drawn. An entity with a low rate is drawn further behind, by its period. */
  get tick() {
    return this.#epoch.mirror.clock.drawn;
  }

  /** The server's tick at which the entities of predictTicks are drawn, or 0 while there are none. */
  get predictedTick() {
    const { scene } = this.#epoch.mirror;
    return scene.members.length > 0 ? scene.drawnTick : 0;
  }

  get tickRate() {
    return this.#epoch.welcome.tickRate;
  }

  /** Whether the present room's first whole view has entered. */
  get synced() {
    return this.#epoch.synced;
  }

  /** False while the client is resuming, and once it has closed. */
  get connected() {
    return this.#connection.joined;
  }

  /** How many of the reliable events sent the server has yet to confirm. After a close, they may never have been handled. */
  get unconfirmed() {
    return this.#connection.stream.unconfirmed;
  }

  /** Why the connection ended for good, if it has. */
  get error() {
    return this.#connection.error;
  }

  /** The server's clock, in milliseconds since 1970. */
  get serverTime() {
    return this.#connection.socket.time.at(performance.now());
  }

  /** The names that the server defines. */
  get schema() {
    const { types, inputs, messages } = this.#epoch.welcome;
    return { types: types.map((type) => type.layout.name), inputs: inputs.map((input) => input.name), messages: [...messages] };
  }

  /** The present figures. Times are in milliseconds, bytes count for this socket, and corrections since the last welcome. */
  get stats() {
    const { bytesSent, bytesReceived, time } = this.#connection.socket;
    const { clock, corrections } = this.#epoch.mirror;
    return { bytesSent, bytesReceived, rtt: time.rtt, delay: (clock.delay / clock.tickRate) * 1000, corrections };
  }

  #hooksOf = (/** @type {string} */ name) => {
    let hooks = this.#hooks.get(name);
    if (!hooks) {
      hooks = new Hooks();
      this.#hooks.set(name, hooks);
    }
    return hooks;
  };

  /** @param {string} name @param {unknown} value @param {number} [entity] */
  #buildMessage(name, value, entity = 0) {
    const index = lookUp(this.#epoch.welcome.messages, name, "event or call");
    if (!Number.isSafeInteger(entity) || entity < 0) throw new TypeError("about must be an entity's ID");
    if (this.error) throw new ReckonError("notJoined", `cannot send "${name}": the client is not connected`);
    return { index, entity, body: pack(value) };
  }

  /** @param {import("./welcome.js").Welcome} welcome */
  #beginEpoch(welcome) {
    const now = performance.now();
    if (this.#epoch) this.#standIns.retire(this.#epoch.mirror, now, "outOfScope");
    if (this.#epoch?.announced) {
      this.#rpc.deliver(this.#epoch, now, Until.entity);
      this.#epoch.mirror.retire(true);
    }
    this.#rpc.waiting.carryOver(welcome.tick);
    for (const [name, hooks] of this.#hooks) if (!hooks.wanted) this.#hooks.delete(name);
    this.#inputs.restart(welcome);
    this.#epoch = new Epoch(welcome, new Mirror(welcome, this.#inputs, this.#hooksOf, this.#options.delay ?? 0, now));
    this.#epoch.mirror.standInID = this.#standIns.newID;
    this.#relay.beginEpoch(welcome);
  }

  /** @param {ReckonError} reason */
  #end(reason) {
    try {
      if (this.#epoch) this.#rpc.deliver(this.#epoch, performance.now(), Until.nothing);
    } catch {
      // The connection has already ended, so a malformed last event needs no report.
    }
    if (this.#epoch) this.#standIns.retire(this.#epoch.mirror, performance.now(), "destroyed");
    this.#onClose.call(reason);
  }

  /** @param {import("./message.js").Message} message @param {number} arrived */
  #handleMessage(message, arrived) {
    const epoch = this.#epoch;
    if (this.#relay.take(message)) return;
    switch (message.kind) {
      case Kind.synced:
        epoch.syncedAt = message.tick;
        return;
      case Kind.bulk:
        if (message.number !== epoch.welcome.epoch) return;
        this.#connection.send({ kind: Kind.gotBulk, number: message.number });
        return epoch.mirror.packets.applyBulk(message.body);
      case Kind.hold:
        return this.#inputs.hold(message.number);
      case Kind.shift:
        return this.#inputs.shift(message, epoch.welcome.tickRate);
      case Kind.override:
        return epoch.writes.handleOverride(message);
      case Kind.missed:
        return this.#rpc.waiting.stopWaitingFor(message.entity, message.tick, arrived);
      default:
        must(message.kind >= Kind.event && message.kind <= Kind.reply, `message of unknown kind ${message.kind}`);
        return this.#rpc.handleMessage(message, epoch.welcome.messages, arrived);
    }
  }

  /** Updates the client if the game has stopped doing so, so that received state does not pile up. It reads no input. */
  #updateIfIdle() {
    const now = performance.now();
    const idle = this.#updatedAt === undefined ? this.#rpc.waiting.bytes > maxEarlyBytes : now - this.#updatedAt > idleAfter;
    if (idle) this.#advance(now, false);
  }

  /** @param {number} now @param {boolean} playing */
  #advance(now, playing) {
    if (!this.connected || this.#updating) return;
    const { send, socket, stream } = this.#connection;
    const epoch = this.#epoch;
    const { mirror, writes } = epoch;
    this.#updating = true;
    try {
      this.#announce(epoch);
      // Inputs are sent before the clock moves, so that they are stamped with the frame that the player has seen.
      if (epoch.loaded) writes.send(mirror.clock.now, send);
      if (epoch.loaded && playing) this.#inputs.update(now, mirror.clock, send);
      if (epoch.synced) this.#reportPrediction(epoch);
      mirror.tick(now, socket.time.rtt);
      mirror.advance();
      writes.applyGrants(mirror);
      this.#standIns.retire(mirror, now);
      this.#rpc.deliver(epoch, now, Until.tick);
      stream.flush(performance.now());
      mirror.retire();
      if (!epoch.synced && mirror.reached(0, epoch.syncedAt)) {
        epoch.synced = true;
        this.#onSynced.call();
      }
    } catch (error) {
      this.#connection.close(error);
    } finally {
      this.#updating = false;
    }
  }

  /** Tells the server which types each input steps here, so that it can name a step that only one end has. @param {Epoch} epoch */
  #reportPrediction(epoch) {
    let count = this.#inputs.readers.size;
    for (const hooks of this.#hooks.values()) count += hooks.steps.size + hooks.tickSteps.size;
    if (count === epoch.reported) return;
    epoch.reported = count;
    const { types, inputs } = epoch.welcome;
    const report = inputs.flatMap(({ name }, input) => {
      const stepped = [...types.keys()].filter((i) => {
        const hooks = this.#hooks.get(types[i].layout.name);
        return hooks?.steps.has(name) || hooks?.tickSteps.has(name);
      });
      return stepped.length > 0 || this.#inputs.readers.has(name) ? [{ input, types: stepped }] : [];
    });
    const anyPredicted = types.some((type) => type.predicted) || report.some((input) => input.types.length > 0);
    if (anyPredicted) this.#connection.send({ kind: Kind.predicts, body: pack(report) });
  }

  /**
   * Calls the onRoom callbacks and asks the server for state. This waits for the first update of an epoch, so
   * that the game has had time to add its callbacks and step functions.
   * @param {Epoch} epoch
   */
  #announce(epoch) {
    if (epoch.announced) return;
    const ready = epoch.loaded || !this.#options.loads;
    [epoch.announced, epoch.loaded] = [true, false];
    this.#onRoom.call(epoch.welcome.room);
    if (ready) this.finishLoading();
  }
}
