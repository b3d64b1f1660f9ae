// The API that a game uses. session.js holds the state behind it, and frame.js does the work of update.

import { worldPosition } from "./attach.js";
import { Entities, lookUp } from "./entities.js";
import { ReckonError } from "./errors.js";
import { Kind } from "./message.js";
import { pack } from "./msgpack.js";
import { heldUntil } from "./path.js";
import { relayOf } from "./relay.js";
import { Session } from "./session.js";
import { Mode } from "./socket.js";

/** @import { Game, Name, NoMore, Reply, Requests, Sent, Valueless } from "./types.js" */

/**
 * @typedef {object} JoinOptions
 * @property {string} [schema] The game's name, to refuse a server of any other.
 * @property {string} [room] The room to join, on a server that has Rooms.
 * @property {boolean} [loads] Holds back the state of each room until the game calls finishLoading.
 * @property {number} [delay] The least milliseconds by which interpolated entities are drawn behind.
 *
 * @typedef {JoinOptions & import("./socket.js").SocketOptions} Options
 * @typedef {import("./rpc.js").From} From
 * @typedef {{about?: number, unreliable?: boolean}} SendOptions
 * @typedef {{about?: number, timeout?: number}} CallOptions
 */

/**
 * Joins a server. It rejects with a ReckonError if it cannot.
 * @template {Game} [G=any] the game's types, from "reckon gen ts"
 * @param {string | URL} url of the server's ws.Listener or webtransport.Listener; in a page it may be relative
 * @param {Options & {schema?: G["name"]}} [options]
 * @returns {Promise<Client<G>>}
 */
export function connect(url, options = {}) {
  return new Promise((resolve, reject) => new Client(url, options, resolve).onClose(reject));
}

/**
 * A player's copy of what it may see of a server's world.
 * @template {Game} [G=any]
 */
export class Client {
  #session;

  /** @param {string | URL} url @param {Options} options @param {(client: Client<G>) => void} joined */
  constructor(url, options, joined) {
    this.#session = new Session(url, options, () => joined(this));
    relayOf.set(this, this.#session.relay);
  }

  /**
   * Sends the input, moves the entities to where they are drawn, and calls the callbacks. Call it
   * once a frame. Once the connection has ended, the entities stay as they were.
   * @param {number} [now] as from performance.now or requestAnimationFrame
   */
  update(now = performance.now()) {
    this.#session.frames.update(now);
  }

  /**
   * Returns the entities of a type.
   * @template {Name<G["types"]>} N
   * @param {N} name
   * @returns {Entities<G["types"][N], G>}
   */
  type(name) {
    const { types, inputs } = this.schema;
    return new Entities(this.#session.hooksOf(name), this.#session.epoch.welcome.types[lookUp(types, name, "type")], inputs);
  }

  /**
   * Sets the function that reads an input, once for each tick that passes.
   * @template {Name<G["inputs"]>} N
   * @template {Sent<G["inputs"][N]>} V
   * @param {N} name @param {() => V & NoMore<V, G["inputs"][N]>} read
   */
  input(name, read) {
    lookUp(this.schema.inputs, name, "input");
    this.#session.inputs.readers.set(name, read);
  }

  /**
   * Calls f with each event of a name, when its tick is drawn.
   * @template {Name<G["events"]>} N
   * @param {N} name @param {(value: G["events"][N], from: From) => void} f
   */
  on(name, f) {
    lookUp(this.#session.epoch.welcome.messages, name, "event");
    return this.#session.rpc.on(name, f);
  }

  /**
   * Sends an event. Unless it is unreliable or this throws, it is handled once and in order, through any resume, move or
   * handoff. It throws "queueFull" past the event's MaxRate, and "notJoined" once the client has closed.
   * @template {Name<G["events"]>} N
   * @overload
   * @param {N} name @param {Sent<G["events"][N]>} value
   * @param {SendOptions} [options] about is an entity that the client owns
   * @returns {void}
   */
  /**
   * Sends an event that needs no value.
   * @overload
   * @param {Valueless<G["events"]>} name
   * @returns {void}
   */
  /** @param {string} name @param {unknown} [value] @param {SendOptions} [options] */
  send(name, value, { about, unreliable } = {}) {
    const message = { ...this.#buildMessage(name, value, about), kind: Kind.event };
    this.#session.epoch.welcome.signatures.checkEvent(message.index, name, value);
    if (!unreliable) return this.#session.rpc.send(name, message, this.#session.epoch.welcome.maxRates[message.index]);
    if (!this.connected) throw new ReckonError("notJoined", `cannot send "${name}": the client is not connected`);
    this.#session.connection.send({ ...message, unreliable: true }, Mode.unreliable);
  }

  /**
   * Calls the server, and resolves to its reply.
   * @template {Name<G["calls"]>} N
   * @overload
   * @param {N} name @param {Sent<G["calls"][N]["request"]>} request
   * @param {CallOptions} [options] timeout is in milliseconds: 10,000
   * @returns {Promise<G["calls"][N]["reply"]>}
   */
  /**
   * Makes a call that needs no request.
   * @template {Valueless<Requests<G>>} M
   * @overload
   * @param {M} name
   * @returns {Promise<G["calls"][M]["reply"]>}
   */
  /** @param {string} name @param {unknown} [request] @param {CallOptions} [options] */
  async call(name, request, { about, timeout = 10_000 } = {}) {
    return this.#session.rpc.call(name, this.#buildRequest(name, request, about), timeout);
  }

  /**
   * Asks the server for an entity, through a call that answers with its ID, and shows standIn
   * meanwhile under an ID below zero. It resolves to the real ID.
   * @template {Name<G["types"]>} T
   * @template {Name<G["calls"]>} N
   * @param {T} type @param {G["types"][T]} standIn @param {N} name of the call @param {Sent<G["calls"][N]["request"]>} [request]
   * @param {{timeout?: number}} [options] as for call
   * @returns {Promise<number>}
   */
  async requestSpawn(type, standIn, name, request, { timeout = 10_000 } = {}) {
    this.type(type); // throws if the server has none
    if (typeof standIn !== "object" || standIn === null) throw new TypeError("a stand-in must be an object");
    const reply = this.#session.rpc.call(name, this.#buildRequest(name, request), timeout);
    this.#session.standIns.add(this.#session.hooksOf(type), standIn, reply);
    return reply;
  }

  /**
   * Sets the function that answers the server's calls of a name. It may return a promise, and the
   * server gets the message of what it throws.
   * @template {Name<G["calls"]>} N
   * @param {N} name
   * @param {(request: G["calls"][N]["request"], from: From) => Reply<G["calls"][N]["reply"]> | Promise<Reply<G["calls"][N]["reply"]>>} answer
   */
  handle(name, answer) {
    lookUp(this.#session.epoch.welcome.messages, name, "call");
    this.#session.rpc.handlers.set(name, answer);
  }

  /** Calls f on joining a room, moving to another or resuming, after all entities have exited. @param {(room: string) => void} f */
  onRoom(f) {
    return this.#session.onRoom.add(f);
  }

  /** Calls f when all that was in scope on joining a room has entered. @param {() => void} f */
  onSynced(f) {
    return this.#session.onSynced.add(f);
  }

  /**
   * Calls f when reliable events may have been lost, though the client plays on: see replica.Client.OnEventsLost.
   * @param {(reason: ReckonError) => void} f
   */
  onEventsLost(f) {
    return this.#session.rpc.onEventsLost.add(f);
  }

  /** Calls f when the connection has ended for good. @param {(reason: ReckonError) => void} f */
  onClose(f) {
    return this.#session.onClose.add(f);
  }

  /** Tells the server that the game is ready for this room's state: see the option loads. */
  finishLoading() {
    this.#session.finishLoading();
  }

  /** Leaves the game. Events already sent are still delivered. */
  close() {
    this.#session.connection.close(new ReckonError("closed"));
  }

  /** Whether the client owns an entity that it sees. @param {number} id */
  owns(id) {
    const { shown, scene } = this.#session.epoch.mirror;
    return shown.get(id)?.mine ?? (this.#session.standIns.shown.has(id) || scene.members.some(({ ghost }) => ghost.id === id));
  }

  /** Whether the client has an entity only as a marker, which stays so until it exits. @param {number} id */
  isMarker(id) {
    return this.#session.epoch.mirror.shown.get(id)?.marker ?? false;
  }

  /**
   * Returns where to draw an entity, attached or not, as X, Y and Z. Z is 0 for a position with two axes. There is no
   * result if the client has no such entity, or that has no position.
   * @param {number} id
   */
  worldPosition(id) {
    const { mirror } = this.#session.epoch;
    const ghost = id > 0 ? mirror.shown.get(id) : mirror.scene.members.find((member) => member.ghost.id === id)?.ghost;
    const standIn = this.#session.standIns.shown.get(id); // that of requestSpawn has only its object
    const type = ghost?.type ?? (standIn && this.#session.epoch.welcome.types.find((type) => mirror.hooks({ type }) === standIn.hooks));
    if (!type?.layout.position) return undefined;
    const position = ghost ? worldPosition(mirror, ghost) : type.layout.getAxes(standIn?.value).map((x) => x || 0);
    return position && type.layout.toPoint(position);
  }

  /** Returns where the server last put an entity in its own frame, with no delay, smoothing or prediction. @param {number} id */
  newestPosition(id) {
    const { shown, packets } = this.#session.epoch.mirror;
    const ghost = shown.get(id);
    const position = ghost?.type.tracked && ghost.type.layout.position;
    if (!position) return undefined;
    const { place } = ghost.path.at(heldUntil(ghost.path.latest, packets.newest), packets.arrivals);
    return Object.fromEntries(position.axes.map((axis, i) => [axis, place[i] * position.step]));
  }

  /** The player's UUID. */
  get id() {
    return this.#session.epoch.welcome.player;
  }

  get room() {
    return this.#session.epoch.welcome.room;
  }

  /** The URL of the present server, which in a cluster can change. */
  get server() {
    return this.#session.connection.url;
  }

  /** What carries the connection. That can change when the client resumes, or follows its room to another server. */
  get transport() {
    return this.#session.connection.socket.transport;
  }

  /** The room's shared seed. */
  get seed() {
    return this.#session.epoch.welcome.seed;
  }

  /** The server's tick that is drawn. An entity with a low rate is drawn further behind, by its period. */
  get tick() {
    return this.#session.epoch.mirror.clock.drawn;
  }

  /** The server's tick at which the entities of predictTicks are drawn, or 0 while there are none. */
  get predictedTick() {
    const { scene } = this.#session.epoch.mirror;
    return scene.members.length > 0 ? scene.drawnTick : 0;
  }

  get tickRate() {
    return this.#session.epoch.welcome.tickRate;
  }

  /** Whether the present room's first whole view has entered. */
  get synced() {
    return this.#session.epoch.synced;
  }

  /** False while the client is resuming, and once it has closed. */
  get connected() {
    return this.#session.connection.joined;
  }

  /** How many of the reliable events sent the server has yet to confirm. After a close, they may never have been handled. */
  get unconfirmed() {
    return this.#session.connection.stream.unconfirmed;
  }

  /** Why the connection ended for good, if it has. */
  get error() {
    return this.#session.connection.error;
  }

  /** The server's clock, in milliseconds since 1970. */
  get serverTime() {
    return this.#session.connection.socket.time.at(performance.now());
  }

  /** The names that the server defines. */
  get schema() {
    const { types, inputs, messages } = this.#session.epoch.welcome;
    return { types: types.map((type) => type.layout.name), inputs: inputs.map((input) => input.name), messages: [...messages] };
  }

  /** The present figures. Times are in milliseconds, bytes count for this socket, and corrections since the last welcome. */
  get stats() {
    const { bytesSent, bytesReceived, time } = this.#session.connection.socket;
    const { clock, corrections } = this.#session.epoch.mirror;
    return { bytesSent, bytesReceived, rtt: time.rtt, delay: (clock.delay / clock.tickRate) * 1000, corrections };
  }

  /** @param {string} name @param {unknown} value @param {number} [entity] */
  #buildMessage(name, value, entity = 0) {
    const index = lookUp(this.#session.epoch.welcome.messages, name, "event or call");
    if (!Number.isSafeInteger(entity) || entity < 0) throw new TypeError("about must be an entity's ID");
    if (this.error) throw new ReckonError("notJoined", `cannot send "${name}": the client is not connected`);
    return { index, entity, body: pack(value) };
  }

  /** @param {string} name @param {unknown} request @param {number} [entity] */
  #buildRequest(name, request, entity) {
    const message = this.#buildMessage(name, request, entity);
    this.#session.epoch.welcome.signatures.checkRequest(message.index, name, request);
    return message;
  }
}
