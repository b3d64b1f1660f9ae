// Sends the client fields of the entities that the client owns: see "Client fields" in docs/protocol-ownership.md.

import { Reader, Writer } from "./bits.js";
import { toRaw } from "./bytes.js";
import { guarded, must } from "./errors.js";
import { startWriting, takeGrant } from "./handover.js";
import { Kind } from "./message.js";
import { Mode } from "./socket.js";
import { limit, readFramed, writeVector } from "./vector.js";

const maxBytes = 64 << 20;
const grantCost = 256;
/** A write states when it was made in this many parts of a tick. */
const stampUnits = 64;

/**
 * @typedef {import("./ghost.js").Ghost} Ghost
 *
 * @typedef {object} Grant
 * @property {number} number 0 once revoked
 * @property {Uint8Array} fields the values as last exchanged
 * @property {Ghost} [ghost] the entity, once those values have been applied to it
 * @property {{parent?: number}} [frame] of the override, which writes do not repeat
 * @property {string} [last] the body as last exchanged
 * @property {Uint8Array} [final] the body as it was when the entity exited, which may have yet to be sent
 * @property {boolean} [unconfirmed] the last write may have been dropped
 */

export class Writes {
  /** @type {Map<number, Grant>} by entity */
  #grants = new Map();
  #bytes = 0;
  #checkedAt = 0;

  /** @param {import("./message.js").Message} override */
  handleOverride({ entity, number, body }) {
    const replaced = this.#grants.get(entity);
    this.#grants.set(entity, { number, fields: body });
    this.#bytes += body.length + (replaced ? -replaced.fields.length : grantCost);
    must(this.#bytes <= maxBytes, "the server granted more than a client holds");
  }

  /** @param {number} id */
  #forget(id) {
    const grant = this.#grants.get(id);
    if (grant) this.#bytes -= grant.fields.length + grantCost;
    this.#grants.delete(id);
  }

  /** Puts the server's values into the entities that have entered and are owned. @param {import("./mirror.js").Mirror} mirror */
  applyGrants(mirror) {
    for (const [id, grant] of this.#grants) {
      const ghost = mirror.shown.get(id);
      if (grant.number === 0) {
        this.#forget(id); // the game goes on writing, unheard, until the state says that it is not the owner
      } else if (ghost?.mine && !(grant.ghost === ghost && ghost.written)) {
        const { layout } = ghost.type;
        const r = new Reader(grant.fields);
        const state = layout.zero();
        const [place, parent] = layout.position?.client ? readFramed(r) : [];
        grant.frame ??= { parent };
        layout.apply(state, layout.read(r, new Map(), layout.writable));
        must(r.implied <= maxBytes, "the server granted more than a client holds");
        takeGrant(ghost, state, place?.map(limit), grant.frame.parent);
        [grant.ghost, grant.last] = [ghost, toRaw(encodeWrite(layout, ghost.value))];
        startWriting(mirror, ghost);
      }
      if (ghost?.written && ghost.leftAt !== Infinity) grant.final = guarded(encodeWrite, ghost.type.layout, ghost.value);
    }
  }

  /**
   * Sends the fields that have changed, at most once a tick. While they keep changing, each write supersedes
   * the last and is sent unreliably. Once they stop, the final values are sent reliably.
   * @param {number} made the time of the frame that made the values, in ticks since the epoch began @param {import("./message.js").Send} send
   */
  send(made, send) {
    if (Math.floor(made) === this.#checkedAt) return;
    this.#checkedAt = Math.floor(made);
    for (const [entity, grant] of this.#grants) {
      const { ghost, number } = grant;
      const body = ghost?.written && (ghost.stage === "shown" ? guarded(encodeWrite, ghost.type.layout, ghost.value) : grant.final);
      if (!body) continue;
      const raw = toRaw(body);
      const changed = raw !== grant.last;
      if (changed || grant.unconfirmed) {
        send({ kind: Kind.write, entity, number, tick: Math.floor(made * stampUnits), body }, changed ? Mode.unreliable : Mode.reliable);
      }
      // If the entity exits or changes owner for a moment, it comes back with these values.
      this.#bytes += body.length - grant.fields.length;
      [grant.fields, grant.last, grant.unconfirmed] = [body, raw, changed];
    }
  }
}

/** @param {import("./layout.js").Layout} layout @param {unknown} value */
export function encodeWrite(layout, value) {
  const w = new Writer();
  if (layout.position?.client) writeVector(w, layout.getPosition(value));
  layout.write(w, layout.captureToSend(value, layout.writable), layout.writable);
  return w.bytes();
}
