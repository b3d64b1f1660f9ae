// Decodes state packets, and queues their entries by entity and tick: see "State packets" in docs/protocol-state.md.

import { Arrivals } from "./arrivals.js";
import { maxHeld, Reader, width } from "./bits.js";
import { tooMuchState, must } from "./errors.js";
import { Ghost, ghostCost, keyCost, sampleCost, smoothCost } from "./ghost.js";
import { readGap, readHeader, slotBits } from "./header.js";
import { readDelta } from "./keyframe.js";
import { readPose } from "./pose.js";
import { extendPath } from "./position.js";
import { readShortVector } from "./vector.js";
import { Smoothing } from "./welcome.js";

// Limits on what a server can make a client hold. An honest one stays far below each.
const maxOrphans = 1 << 18;
const maxSlotOrphans = 1024; // no server has more ticks in flight
const maxUpdates = 1 << 16; // of one entity
const maxQueued = 64 << 20; // bytes of field updates that are not yet applied
/** The memory of all entities is added up again after this many bytes have come in, rather than tracked at every change. */
const weighEvery = maxHeld / 16;
const updateCost = 128;
const missingBase = "state refers to something that never arrived";

/**
 * @typedef {import("./header.js").Header} Header
 * @typedef {import("./keyframe.js").Delta} Delta
 * @typedef {{header: Header, delta: Delta}} Orphan a keyframe that overtook the enter or the anchor that it follows
 *
 * @typedef {Header & {intact: boolean, bulk: boolean}} Packet intact if it follows no gap and repairs none,
 * and bulk if it came as a message
 *
 * @typedef {object} Slot
 * @property {Ghost} [ghost] its latest occupant
 * @property {number} leftAt the tick of its latest leave
 * @property {number} heldAt the tick of its latest hold, which may have overtaken its entity's enter
 * @property {Orphan[]} [orphans] by tick
 */

export class Packets {
  /** @type {Set<Ghost>} in order of arrival */
  ghosts = new Set();
  /** @type {Map<number, Ghost>} the latest visit of each entity */
  #byID = new Map();
  arrivals = new Arrivals();
  /** Since the last frame, a packet has come that is not of a new tick. */
  reordered = false;
  /** @type {((ghost: Ghost, origin: import("./pose.js").Origin) => void) | undefined} hears of each enter that has one */
  onOrigin;

  #welcome;
  #clock;
  /** The latest tick whose arrival the clock has been given. */
  #timed = 0;
  /** The latest tick that came with a packet missing before it. */
  #gapAt = -Infinity;
  #queued = 0;
  #unweighed = 0;
  /** @type {import("./values.js").Strings} */
  #strings = new Map();
  /** @type {Map<number, Slot>} */
  #slots = new Map();
  /** The number of orphans in all slots. */
  #orphans = 0;

  /** @param {import("./welcome.js").Welcome} welcome @param {import("./clock.js").Clock} clock */
  constructor(welcome, clock) {
    this.#welcome = welcome;
    this.#clock = clock;
    /** The latest tick of any packet received. */
    this.newest = welcome.tick;
  }

  /** Takes a state packet, in whatever order it arrives. @param {number} seq @param {Uint8Array} data @param {number} arrived */
  apply(seq, data, arrived) {
    const before = this.arrivals.tickBefore(seq);
    if (seq <= this.#welcome.after || before === undefined) return;
    const r = new Reader(data);
    const header = readHeader(r, before);
    if (header.tick <= this.arrivals.acked) return; // the server counts it as lost, and may have reused its slots
    this.reordered ||= header.tick <= this.newest;
    if (header.resent) {
      this.reordered = true;
      this.#applyEntries(r, { ...header, intact: true, bulk: false });
      return;
    }
    if (!this.arrivals.add(seq, header)) this.#gapAt = Math.max(this.#gapAt, header.tick);
    // The packet after the last one with a gap before it brings the repairs.
    const intact = this.#gapAt < header.tick - 1 - header.skipped;
    if (header.tick > this.#timed && !header.more) {
      this.#timed = header.tick;
      this.#clock.addArrival(header.tick, arrived);
    }
    this.#applyEntries(r, { ...header, intact, bulk: false });
  }

  /** Takes a state packet that came as a message. @param {Uint8Array} data */
  applyBulk(data) {
    const r = new Reader(data);
    this.#applyEntries(r, { ...readHeader(r, 0), intact: true, bulk: true });
  }

  /** Removes and returns the field updates of an entity up to a tick. @param {Ghost} ghost @param {number} tick */
  take(ghost, tick) {
    const due = ghost.updates.splice(0, ghost.updates.findLastIndex((queued) => queued.tick <= tick) + 1);
    for (const { size } of due) this.#queued -= size;
    this.#unweighed += sampleCost * ghost.type.smooth.length * due.length; // each may leave a sample in every smooth field
    return due;
  }

  /** Forgets an entity that has exited, once no older enter of it can turn up. @param {Ghost} ghost */
  release(ghost) {
    if (ghost.leftAt > this.arrivals.acked) return;
    this.ghosts.delete(ghost);
    if (this.#byID.get(ghost.id) === ghost) this.#byID.delete(ghost.id);
    [ghost.value, ghost.state, ghost.model, ghost.smooth] = [undefined, [], undefined, []]; // its slot still refers to it
  }

  /** @param {Reader} r @param {Packet} header */
  #applyEntries(r, header) {
    this.newest = Math.max(this.newest, header.tick);
    for (let index = 0; !r.done; index++) {
      index += readGap(r, header.shift);
      must(index < 2 ** slotBits, "a slot is out of range");
      const slot = this.#slots.get(index) ?? { leftAt: 0, heldAt: 0 };
      this.#slots.set(index, slot);
      this.#applyEntry(r, header, slot);
      must(this.#orphans <= maxOrphans && this.#queued <= maxQueued && (this.#unweighed < weighEvery || this.#weigh() <= maxHeld), tooMuchState);
    }
    this.arrivals.acknowledge(header.acked);
  }

  /** Returns roughly the bytes that all entities take. */
  #weigh() {
    this.#unweighed = 0;
    let weight = 0;
    for (const ghost of this.ghosts) weight += ghost.weight;
    for (const { ghost } of this.#slots.values()) if (ghost && !this.ghosts.has(ghost)) weight += ghost.weight;
    return weight;
  }

  /** @param {Reader} r @param {Packet} header @param {Slot} slot */
  #applyEntry(r, header, slot) {
    const pos = readShortVector(r);
    if (pos) {
      this.#addKeyframe(slot, header, { tick: header.tick, base: header.acked, implied: true, pos });
    } else if (r.flag()) {
      must(slot.ghost, missingBase);
      if (r.flag()) this.#addKeyframe(slot, header, readDelta(r, header));
      this.#addFields(r, slot.ghost, header.tick, undefined);
    } else if (r.flag()) {
      this.#addKeyframe(slot, header, readDelta(r, header));
    } else if (r.flag()) {
      this.#enter(r, header, slot);
    } else if (header.holds && r.flag()) {
      slot.heldAt = Math.max(slot.heldAt, header.tick);
      if (slot.ghost?.covers(header.tick)) this.#hold(slot.ghost, header.tick);
    } else {
      const why = r.flag() ? "destroyed" : "outOfScope";
      slot.leftAt = Math.max(slot.leftAt, header.tick);
      if (slot.ghost?.covers(header.tick) && slot.ghost.type.tracked) this.#hold(slot.ghost, header.tick);
      slot.ghost?.leave(header.tick, why);
      this.#dropOrphans(slot, (orphan) => orphan.header.tick <= header.acked);
    }
  }

  /** Stops a path at the last tick, before the given one, for which silence spoke for it. @param {Ghost} ghost @param {number} tick */
  #hold(ghost, tick) {
    const checked = this.arrivals.checkedBefore(tick);
    // A hold can take the place of a repair, so that silence was never certain.
    ghost.path.hold(tick, ghost.type.smoothing === Smoothing.snap ? Math.min(checked, Math.floor(ghost.drawnAt)) : checked);
    ghost.amended = true;
  }

  /** @param {Reader} r @param {Packet} header @param {Slot} slot */
  #enter(r, header, slot) {
    const { types, origin } = this.#welcome;
    const type = types[r.bits(width(types.length - 1))];
    const id = origin + r.int();
    must(type && id > 0 && Number.isSafeInteger(id), "an enter has an impossible type or ID");
    if (!slot.ghost?.covers(header.tick)) {
      slot.ghost = new Ghost(id, type, header.tick);
      this.#unweighed += ghostCost + type.layout.cost + smoothCost * type.smooth.length;
      this.#admit(slot.ghost, slot.leftAt);
    }
    must(slot.ghost.id === id && slot.ghost.type === type, "an enter is for a slot that is taken");
    if (type.tracked) {
      const delta = readDelta(r, header);
      must(delta.base === 0 && !delta.implied, missingBase);
      this.#extendPath(slot.ghost, delta, header);
      // No keyframe follows a bulk until the server knows that it came.
      if (header.bulk) slot.ghost.path.hold(header.tick + 1, header.tick);
      this.#adopt(slot, slot.ghost);
      if (slot.heldAt > header.tick && slot.ghost.covers(slot.heldAt)) this.#hold(slot.ghost, slot.heldAt);
    }
    this.#addFields(r, slot.ghost, header.tick, false);
  }

  /** Queues a ghost to be shown, unless a later leave or enter has already arrived. @param {Ghost} ghost @param {number} slotLeftAt */
  #admit(ghost, slotLeftAt) {
    const other = this.#byID.get(ghost.id);
    if (slotLeftAt > ghost.enteredAt) {
      [ghost.leftAt, ghost.stage] = [slotLeftAt, "gone"];
    } else if (other && other.enteredAt >= ghost.enteredAt) {
      ghost.stage = "gone";
    } else {
      other?.leave(ghost.enteredAt, "outOfScope");
      this.#byID.set(ghost.id, ghost);
      this.ghosts.add(ghost);
    }
  }

  /** @param {Slot} slot @param {Packet} header @param {Delta} delta */
  #addKeyframe(slot, header, delta) {
    must(!delta.implied || delta.base > 0, missingBase);
    this.#unweighed += keyCost;
    if (slot.ghost?.covers(header.tick)) {
      if (!header.intact) slot.ghost.doubtedAt = Math.max(slot.ghost.doubtedAt, delta.tick);
      const added = this.#extendPath(slot.ghost, delta, header);
      if (added && !delta.implied && slot.orphans) this.#adopt(slot, slot.ghost);
      if (added) return;
      must(delta.base > header.acked, missingBase);
    }
    this.#dropOrphans(slot, (orphan) => orphan.header.tick <= this.arrivals.acked);
    slot.orphans ??= [];
    const { orphans } = slot;
    if (orphans.length === maxSlotOrphans) return;
    orphans.splice(orphans.findLastIndex((orphan) => orphan.header.tick <= header.tick) + 1, 0, { header, delta });
    this.#orphans++;
  }

  /** @param {Ghost} ghost @param {Delta} delta @param {Header} header */
  #extendPath(ghost, delta, header) {
    return extendPath(ghost, delta, header, this.#clock, this.arrivals);
  }

  /** Tries a slot's orphans again, after an enter or an anchor. @param {Slot} slot @param {Ghost} ghost */
  #adopt(slot, ghost) {
    const since = Math.min(ghost.enteredAt, ghost.path.keys[0].tick); // an enter may have been overtaken by its repetition
    this.#dropOrphans(slot, ({ header, delta }) =>
      header.tick <= this.arrivals.acked || (ghost.covers(header.tick) && since < header.tick && this.#extendPath(ghost, delta, header)));
  }

  /** @param {Slot} slot @param {(orphan: Orphan) => boolean} drop */
  #dropOrphans(slot, drop) {
    if (!slot.orphans) return;
    const kept = slot.orphans.filter((orphan) => !drop(orphan));
    this.#orphans -= slot.orphans.length - kept.length;
    slot.orphans = kept.length > 0 ? kept : undefined;
  }

  /** @param {Reader} r @param {Ghost} ghost @param {number} tick @param {boolean | undefined} owned the value to use if the fields header is absent */
  #addFields(r, ghost, tick, owned) {
    const before = r.at / 8 + r.implied;
    let pose;
    if (r.flag()) {
      owned = r.flag();
      if (r.flag()) pose = readPose(r);
      else if (!owned) ghost.marker = r.flag();
    }
    const update = ghost.type.layout.read(r, this.#strings);
    // A later update holds all that an earlier one did, so one that was overtaken can be dropped.
    if (ghost.stage === "gone" || tick <= ghost.appliedAt || tick < ghost.enteredAt) return;
    must(ghost.updates.length < maxUpdates, tooMuchState);
    if (pose?.origin) this.onOrigin?.(ghost, pose.origin);
    const size = r.at / 8 + r.implied - before + updateCost;
    this.#queued += size;
    this.#unweighed += size;
    const at = ghost.updates.findLastIndex((queued) => queued.tick <= tick) + 1;
    ghost.updates.splice(at, 0, { tick, size, owned, pose, update });
  }
}
