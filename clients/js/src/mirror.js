// The client's copy of the entities in one epoch. It applies what Packets has queued when its tick is drawn.

import { awaitsParent, followFrame, leaveBehind, maxDepth, takeUpFrame } from "./attach.js";
import { Clock } from "./clock.js";
import { lookUp } from "./entities.js";
import { noteOwner, stopWriting } from "./handover.js";
import { moves } from "./keyframe.js";
import { nextSampled } from "./pace.js";
import { Packets } from "./packets.js";
import { fadeOffset, follow, setBack } from "./position.js";
import { catchUp, restart, StepBudget, stopPredicting } from "./predict.js";
import { Scene } from "./scene.js";
import { addSamples, drawFields, startSmoothing } from "./smooth.js";
import { arrive } from "./spawn.js";
import { placeOf, timeline } from "./touch.js";
import { maxTick, Smoothing } from "./welcome.js";

/** @typedef {import("./ghost.js").Ghost} Ghost */

/** The seconds in which a correction shrinks to about a third. */
const blendTime = 0.08;
/** The seconds in which an entity that had to wait makes up for most of it. */
const catchUpTime = 0.3;
/** The seconds for which an exit is remembered, and how many are. */
const remembered = 30;
const maxDeparted = 1 << 16;

export class Mirror {
  /** @type {Map<number, Ghost>} */
  shown = new Map();
  /** How often the server moved an entity from where a step function had put it. */
  corrections = 0;
  steps = new StepBudget(0);
  /** The ticks that passed in this frame, and what it leaves of a correction and of the time by which an entity is late. */
  frame = { elapsed: 0, fade: 0, catchUp: 0, roundTrip: 0 };
  scene = new Scene(this);
  /** Returns a new ID for a stand-in. */
  standInID = () => 0;
  /** @type {Ghost[]} */
  exiting = [];
  /** @type {Ghost[]} those drawn in this frame that have a parent, or are changing frame */
  attached = [];

  /** The fastest pace among the entities that move, or 0. */
  #fastest = 0;
  /** @type {Ghost[]} */
  #entered = [];
  /** @type {Map<number, number>} the tick of each recent exit, oldest first: a leave can overtake an event */
  #departed = new Map();

  /**
   * @param {import("./welcome.js").Welcome} welcome
   * @param {import("./inputs.js").Inputs} inputs
   * @param {(name: string) => import("./entities.js").Hooks} hooksOf
   * @param {number} minDelay
   * @param {number} now
   */
  constructor(welcome, inputs, hooksOf, minDelay, now) {
    this.clock = new Clock(welcome, minDelay, now);
    this.packets = new Packets(welcome, this.clock);
    this.inputs = inputs;
    this.dt = welcome.dt;
    this.hooks = (/** @type {Pick<Ghost, "type">} */ ghost) => hooksOf(ghost.type.layout.name);
    const names = welcome.types.map((type) => type.layout.name);
    this.typeOf = (/** @type {string} */ name) => welcome.types[lookUp(names, name, "type")];
    this.packets.onOrigin = (ghost, origin) => arrive(this.scene, ghost, origin);
  }

  /** Moves the clock. Inputs sampled after it are stamped with what advance will draw. @param {number} now @param {number} rtt */
  tick(now, rtt) {
    const expected = this.#fastest === 0 ? Infinity : nextSampled(this.#fastest, this.packets.newest);
    const before = this.clock.drawn;
    const elapsed = this.clock.advance(now, rtt, expected);
    if (this.clock.drawn < before) for (const ghost of this.shown.values()) setBack(ghost, this.clock.drawn);
    this.clock.snapped = this.packets.arrivals.certain;
    this.clock.received = this.packets.newest;
    const seconds = elapsed / this.clock.tickRate;
    this.frame = { elapsed, fade: Math.exp(-seconds / blendTime), catchUp: Math.exp(-seconds / catchUpTime), roundTrip: rtt / 1000 };
    this.steps = new StepBudget(elapsed);
  }

  /** Brings every entity to the tick being drawn, then calls the game's callbacks. Those that exit remain until retire. */
  advance() {
    /** @type {[Ghost, unknown][]} */
    const changed = [];
    this.#fastest = 0;
    let awaiting = [];
    for (const ghost of this.packets.ghosts) {
      if (ghost.stage === "gone") this.packets.release(ghost);
      else if (this.#advanceOne(ghost, changed)) awaiting.push(ghost);
    }
    // Some wait for parents that have entered later in this frame.
    for (let round = 0, before = 0; round < maxDepth && this.#entered.length > before; round++) {
      before = this.#entered.length;
      awaiting = awaiting.filter((ghost) => this.#advanceOne(ghost, changed));
    }
    if (this.scene.members.length > 0) this.scene.advance();
    for (const ghost of this.attached) takeUpFrame(this, ghost, true);
    for (const ghost of this.#entered.splice(0)) this.hooks(ghost).enter.call(ghost.id, ghost.value);
    for (const [ghost, old] of changed) {
      this.hooks(ghost).change.call(ghost.id, old, ghost.value);
      drawFields(this, ghost);
    }
    // The others follow their new parents only now, when every orientation has been drawn.
    for (const ghost of this.attached.splice(0)) takeUpFrame(this, ghost);
    this.packets.reordered = false;
  }

  /** Brings one entity to the tick being drawn, and returns whether it waits for its parent. @param {Ghost} ghost @param {[Ghost, unknown][]} changed */
  #advanceOne(ghost, changed) {
    let horizon = this.#horizon(ghost);
    const fresh = ghost.stage === "waiting";
    if (fresh) {
      if (ghost.updates[0]?.owned && ghost.updates[0].pose && this.scene.ticks(ghost)) horizon = maxTick;
      // An earlier visit of the same entity must exit first.
      if (ghost.enteredAt > horizon || this.shown.has(ghost.id)) return false;
      if (awaitsParent(this, ghost, horizon)) return true;
      this.show(ghost);
    }
    const due = ghost.updates[0]?.tick <= horizon;
    const old = due && this.#applyUpdates(ghost, horizon, fresh);
    // The callbacks see the new values of smooth fields, which are drawn only afterwards.
    if (old) changed.push([ghost, old]);
    if (ghost.member) {
      ghost.member.changed = Boolean(old); // the scene draws it
    } else {
      this.draw(ghost);
      if (!old) drawFields(this, ghost);
    }
    if (ghost.leftAt <= horizon) this.exiting.push(ghost);
    return false;
  }

  /** Removes the entities whose leave has been reached or, at the end of an epoch, all. */
  retire(all = false) {
    const exiting = all ? [...this.shown.values(), ...this.scene.members.flatMap(({ ghost, standIn }) => (standIn ? [ghost] : []))] : this.exiting;
    this.exiting = [];
    for (const ghost of exiting) {
      const hooks = this.hooks(ghost);
      leaveBehind(this, ghost);
      ghost.stage = "gone";
      this.packets.take(ghost, Infinity);
      this.shown.delete(ghost.id);
      hooks.shown.delete(ghost.id);
      this.#departed.delete(ghost.id);
      if (ghost.id > 0) this.#departed.set(ghost.id, ghost.leftAt);
      hooks.exit.call(ghost.id, ghost.value, ghost.why);
    }
    for (const [id, tick] of this.#departed) {
      if (this.#departed.size <= maxDeparted && tick >= this.clock.drawn - remembered * this.clock.tickRate) break;
      this.#departed.delete(id);
    }
  }

  /**
   * Whether what the server sent at a tick is due now. id is the entity that it is about, or 0 for none.
   * @param {number} id @param {number} tick
   */
  reached(id, tick) {
    if (id === 0) return tick <= this.clock.drawn;
    const ghost = this.shown.get(id);
    return ghost && tick <= ghost.leftAt ? tick <= this.#horizon(ghost) : tick <= (this.#departed.get(id) ?? -1);
  }

  /** Returns the tick up to which an entity's updates are due. @param {Ghost} ghost */
  #horizon(ghost) {
    return ghost.type.smoothing !== Smoothing.interpolate || ghost.predicted ? maxTick : this.clock.drawn;
  }

  /** @param {Ghost} ghost */
  show(ghost) {
    ghost.stage = "shown";
    ghost.state = ghost.type.layout.zero();
    ghost.value = ghost.type.layout.show(ghost.state);
    if (ghost.id > 0) this.shown.set(ghost.id, ghost); // a stand-in is only the game's
    this.#entered.push(ghost);
    this.hooks(ghost).shown.set(ghost.id, ghost);
  }

  /** Undoes show for a stand-in of which the game has yet to be told, and returns whether it did. @param {Ghost} ghost */
  withdraw(ghost) {
    const at = this.#entered.indexOf(ghost);
    if (at < 0) return false;
    this.#entered.splice(at, 1);
    this.hooks(ghost).shown.delete(ghost.id);
    return true;
  }

  /**
   * Applies the updates that are due. If the game is to be told of a change, it returns the entity as it was.
   * @param {Ghost} ghost @param {number} horizon @param {boolean} fresh whether it is entering
   */
  #applyUpdates(ghost, horizon, fresh) {
    const { layout, simulated } = ghost.type;
    const wantsOld = !fresh && !this.hooks(ghost).change.empty;
    const before = wantsOld && { state: [...ghost.state], mine: ghost.mine, place: ghost.place };
    /** @type {Set<import("./layout.js").Field>} */
    const changed = new Set();
    let pose;
    let teleported = false;
    const heardAt = ghost.appliedAt;
    for (const queued of this.packets.take(ghost, horizon)) {
      layout.apply(ghost.state, queued.update, changed);
      if (ghost.smooth.length < ghost.type.smooth.length) startSmoothing(ghost, queued.tick);
      else if (!ghost.model) addSamples(this, ghost, queued);
      if (!fresh && queued.owned !== undefined) noteOwner(this.clock, ghost, queued.owned);
      ghost.mine = queued.owned ?? ghost.mine;
      ghost.appliedAt = queued.tick;
      pose = queued.pose;
      teleported ||= pose?.teleported ?? false;
    }
    if (!ghost.mine) stopWriting(ghost);
    layout.store(ghost.value, ghost.state, [...changed, ...layout.smooth].filter((field) => !ghost.written || !field.client));
    pose &&= { ...pose, teleported };
    if (!this.scene.takeUpdate(ghost, pose)) {
      if (pose && (ghost.mine || simulated)) restart(this, ghost, pose);
      else if (ghost.predicted) {
        stopPredicting(ghost);
        ghost.jumpedAt = Math.min(ghost.jumpedAt, heardAt); // No pose has shown a teleport since.
      }
    }
    if (!before || (changed.size === 0 && ghost.mine === before.mine)) return undefined;
    const old = layout.show(before.state);
    layout.setPosition(old, before.place);
    return old;
  }

  /** Writes an entity's smoothed position to the game's object. @param {Ghost} ghost */
  draw(ghost) {
    const { offPath: handedBack, path, type: { layout, tracked } } = ghost;
    let before = ghost.raw;
    if (ghost.member) {
      ghost.raw = placeOf(this.scene, ghost.member);
      if (path.latest) path.forget(Math.min(timeline(this.scene, ghost), this.clock.drawn));
    } else if (ghost.model) {
      ghost.raw = catchUp(this, ghost, ghost.model);
      path.forget(this.clock.drawn);
    } else if (tracked && !ghost.resting) {
      before = follow(this, ghost);
    }
    if (tracked && !ghost.resting && ghost.leftAt === Infinity && moves(path.latest) && path.latest.until === Infinity) {
      this.#fastest = Math.max(this.#fastest, path.latest.style.pace);
    }
    if (!layout.position) return;
    if (!handedBack) fadeOffset(this, ghost, before);
    followFrame(this, ghost);
    const { place } = ghost;
    const { step } = layout.position;
    [ghost.position, ghost.positioned] = [place.map((x) => x * step), true];
    if (!ghost.writesPosition) layout.setPosition(ghost.value, place);
  }
}
