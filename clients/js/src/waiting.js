// The server's events and calls until the game is given them: see "When an event is handled" in docs/protocol-events.md.

import { must } from "./errors.js";
import { Kind } from "./message.js";

/** How many milliseconds an event waits for its tick to be drawn, and for an entity that is on its way. */
const maxTickWait = 1000;
const maxEntityWait = 30_000;
const maxBytes = 64 << 20;
const eventCost = 256;

/** What an event may go on waiting for: its tick and its entity, its entity alone as an epoch ends, or nothing. */
export const Until = Object.freeze({ tick: 0, entity: 1, nothing: 2 });

/**
 * @typedef {object} Item
 * @property {string} name
 * @property {import("./message.js").Message} message
 * @property {number} since when it began to wait
 * @property {number} restarts of the stream, when it came
 * @property {number} leftAt if the server has said so, the tick at which its entity left scope; or else 0
 *
 * @typedef {{mirror: import("./mirror.js").Mirror, synced: boolean}} Epoch
 */

export class Waiting {
  bytes = 0;

  /** @type {Item[]} */
  #items = [];
  /** @type {Map<number, {tick: number, at: number, items: number}>} entities whose enter may never come */
  #missed = new Map();

  /** @param {Item} item */
  add(item) {
    this.#items.push(item);
    this.bytes += item.message.body.length + eventCost;
    must(this.bytes <= maxBytes, "the server sent more events than a client holds");
  }

  /** Has the events so far about an entity wait only for the tick at which it left scope. @param {number} id @param {number} tick @param {number} now */
  stopWaitingFor(id, tick, now) {
    this.#missed.set(id, { tick, at: now, items: this.#items.length });
  }

  /** Keeps what still waits for an epoch that begins at the given tick. @param {number} tick */
  carryOver(tick) {
    for (const item of this.#items) {
      item.message = { ...item.message, tick: Math.min(item.message.tick, tick), unseen: item.message.entity !== 0 };
      item.leftAt = 0;
    }
  }

  /**
   * Removes and returns the calls, and the events that are due. A reliable event never overtakes another about the
   * same entity, or about none.
   * @param {Epoch} epoch @param {number} now @param {number} until one of Until
   */
  takeDue(epoch, now, until) {
    const [items, due, blocked] = [this.#items, /** @type {Item[]} */ ([]), new Set()];
    this.#items = [];
    items.forEach((item, i) => {
      const missed = this.#missed.get(item.message.entity);
      if (missed && i < missed.items && !item.message.unseen) [item.message.unseen, item.leftAt, item.since] = [true, missed.tick, missed.at];
      const { kind, entity, unreliable, unseen, body } = item.message;
      const overdue = until === Until.nothing || (now - item.since > maxEntityWait && (epoch.synced || !unseen));
      const ready = kind === Kind.call || (unreliable ? isDue(item, epoch, now, until) : !blocked.has(entity) && (overdue || isDue(item, epoch, now, until)));
      if (ready) {
        due.push(item);
      } else if (!unreliable || (!overdue && until === Until.tick)) {
        if (!unreliable) blocked.add(entity);
        this.#items.push(item);
        return;
      }
      this.bytes -= body.length + eventCost;
    });
    this.#missed.clear();
    return due;
  }
}

/** Whether an event has nothing more to wait for. @param {Item} item @param {Epoch} epoch @param {number} now @param {number} until */
function isDue({ message: { entity, tick, unseen }, since, leftAt }, { mirror, synced }, now, until) {
  const tickIsLate = until !== Until.tick || now - since > maxTickWait;
  if (mirror.reached(entity, tick)) return true;
  if (entity === 0 || mirror.shown.has(entity)) return tickIsLate;
  return unseen && synced && (tickIsLate || mirror.reached(0, Math.max(tick, leftAt)));
}
