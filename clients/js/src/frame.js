// The work of one frame: send what the game has made, move the entities, and call the callbacks.

import { Kind } from "./message.js";
import { pack } from "./msgpack.js";
import { SteadyClock } from "./steady.js";
import { Until } from "./waiting.js";

/** If the game does not call update for this many milliseconds, as in a hidden tab, the client updates itself. */
const idleAfter = 500;
/** Before the game's first update, the client updates itself only when this many bytes of events are waiting. */
const maxEarlyBytes = 1 << 20;

/** @typedef {import("./session.js").Epoch} Epoch */

export class FrameLoop {
  #session;
  #clock = new SteadyClock();
  /** @type {number | undefined} */
  #updatedAt;
  #updating = false;

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.#session = session;
  }

  /** Runs a frame for the game. @param {number} now */
  update(now) {
    this.#updatedAt = performance.now();
    this.#advance(this.#clock.steady(now), true);
  }

  /** Updates the client if the game has stopped doing so, so that received state does not pile up. It reads no input. */
  updateIfIdle() {
    const now = performance.now();
    const idle = this.#updatedAt === undefined ? this.#session.rpc.waiting.bytes > maxEarlyBytes : now - this.#updatedAt > idleAfter;
    if (idle) this.#advance(now, false);
  }

  /** @param {number} now @param {boolean} playing */
  #advance(now, playing) {
    const { connection, epoch, inputs, rpc, standIns, onSynced } = this.#session;
    if (!connection.joined || this.#updating) return;
    const { send, socket, stream } = connection;
    const { mirror, writes } = epoch;
    this.#updating = true;
    try {
      this.#announce(epoch);
      // Inputs are sent before the clock moves, so that they are stamped with the frame that the player has seen.
      if (epoch.loaded) writes.send(mirror.clock.now, send);
      if (epoch.loaded && playing) inputs.update(now, mirror.clock, send, socket.lossy);
      if (epoch.synced) this.#reportPrediction(epoch);
      mirror.tick(now, socket.time.rtt);
      mirror.advance();
      writes.applyGrants(mirror);
      standIns.retire(mirror, now);
      rpc.deliver(epoch, now, Until.tick);
      stream.flush(performance.now());
      mirror.retire();
      if (!epoch.synced && mirror.reached(0, epoch.syncedAt)) {
        epoch.synced = true;
        onSynced.call();
      }
    } catch (error) {
      connection.close(error);
    } finally {
      this.#updating = false;
    }
  }

  /** Tells the server which types each input steps here, so that it can name a step that only one end has. @param {Epoch} epoch */
  #reportPrediction(epoch) {
    const { connection, hooks: hooksByType, inputs: { readers } } = this.#session;
    let count = readers.size;
    for (const hooks of hooksByType.values()) count += hooks.steps.size + hooks.tickSteps.size;
    if (count === epoch.reported) return;
    epoch.reported = count;
    const { types, inputs } = epoch.welcome;
    const report = inputs.flatMap(({ name }, input) => {
      const stepped = [...types.keys()].filter((i) => {
        const hooks = hooksByType.get(types[i].layout.name);
        return hooks?.steps.has(name) || hooks?.tickSteps.has(name);
      });
      return stepped.length > 0 || readers.has(name) ? [{ input, types: stepped }] : [];
    });
    const anyPredicted = types.some((type) => type.predicted) || report.some((input) => input.types.length > 0);
    if (anyPredicted) connection.send({ kind: Kind.predicts, body: pack(report) });
  }

  /**
   * Calls the onRoom callbacks and asks the server for state. This waits for the first update of an epoch, so
   * that the game has had time to add its callbacks and step functions.
   * @param {Epoch} epoch
   */
  #announce(epoch) {
    if (epoch.announced) return;
    const ready = epoch.loaded || !this.#session.options.loads;
    [epoch.announced, epoch.loaded] = [true, false];
    this.#session.onRoom.call(epoch.welcome.room);
    if (ready) this.#session.finishLoading();
  }
}
