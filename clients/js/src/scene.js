// The entities that are stepped together, tick by tick: see "The scene" in docs/protocol-tick-steps.md. They are the client's own
// that have tick steps, what those touch, and stand-ins for what they spawn. Each has two models. The confirmed ones are
// at the latest tick of which the server has told. The live ones are drawn, and are ahead by the frames that the
// server has yet to run.

import { guarded } from "./errors.js";
import { newSim, restartFields, steppedSample } from "./predict.js";
import { hasNews, rollBack } from "./rollback.js";
import { drawFields } from "./smooth.js";
import { pairArrivals, retireStandIn, spawn } from "./spawn.js";
import { compareIDs } from "./standins.js";
import { cutTrail, extendTrail, fallBack, release, touch } from "./touch.js";
import { same } from "./values.js";

/** @import { Game, Name, Sparse } from "./types.js" */

/**
 * @typedef {import("./ghost.js").Ghost} Ghost
 * @typedef {import("./mirror.js").Mirror} Mirror
 * @typedef {{tick: number, frame: number}} Moment a tick, and the latest frame that had been run by its end
 */

/**
 * @template {Game} [G=any]
 * @typedef {object} Step tells a function of predictTicks where it is. It is good only until that returns.
 * @property {number} id the entity's
 * @property {number} tick the server's tick that the step is part of
 * @property {number} dt its length in seconds
 * @property {boolean} replay whether this input has been run before
 * @property {boolean} missing whether there is no input for this tick, so that it is all zero
 * @property {<N extends Name<G["types"]>>(type: N, radius: number) => [id: number, value: G["types"][N]][]} touch as replica.Touch
 * @property {<N extends Name<G["types"]>>(type: N, value: Sparse<G["types"][N]>) => number} spawn as replica.Spawn; it returns 0 for no ID
 */

/** What the scene keeps of one entity. */
export class Member {
  own = false;
  /** The ticks at which its models are, or 0 for one that takes no part. */
  at = { confirmed: 0, model: 0 };
  /** The server has told of it since the last rollback. */
  pending = false;
  /** The newest tick at that rollback. */
  newestSeen = 0;
  /** The game is told of a change in this frame. */
  changed = false;

  // During a rollback: whether it is new to the scene, and where its live model was.
  fresh = true;
  reached = [0, 0, 0];
  wasRounded = false;

  touchedAt = 0;
  /** The first tick in which a step changed it, since the server last told of it. */
  movedAt = 0;
  /** By how many ticks it is drawn behind the scene. */
  lag = 0;
  /** @type {number[][]} its live model's places, by tick */
  trail = [];
  trailFrom = 0;
  /** @type {import("./spawn.js").StandIn | undefined} */
  standIn;

  /** @param {Ghost} ghost */
  constructor(ghost) {
    this.ghost = ghost;
    this.sim = newSim(ghost.type.layout, 0);
    // During a rollback: whether it is not to be blended, and where it was drawn.
    this.jump = ghost.drawnAt === 0 && !ghost.offPath;
    this.before = ghost.raw;
    /** The ID of the parent from which the positions of its models are offsets, or 0. */
    this.frame = ghost.frame;
  }

  /** Has the live model, which has just been set, start at a tick. @param {number} tick */
  startLive(tick) {
    const { model } = this.sim;
    model.read();
    [this.sim.previous, this.at.model] = [model.place, tick];
    cutTrail(this, tick);
    extendTrail(this, model.place);
    restartFields(this.ghost, model, false);
  }

  /** Notes where a tick has left the live model. */
  readStep() {
    const { ghost, sim } = this;
    const { place, fields } = sim.model;
    sim.previous = place;
    sim.model.read();
    const moved = place.some((x, i) => Math.floor(x + 0.5) !== Math.floor(sim.model.place[i] + 0.5)) || fields.some((x, i) => !same(x, sim.model.fields[i]));
    if (moved) this.movedAt ||= this.at.model;
    for (const [i, f] of ghost.smooth.entries()) f.samples = [f.samples[1], steppedSample(sim.model, i, ghost)];
    extendTrail(this, sim.model.place);
  }
}

export class Scene {
  /** @type {Member[]} the client's own and then the rest, each by rising ID, as the server steps them */
  members = [];
  confirmed = { tick: 0, frame: 0 };
  live = { tick: 0, frame: 0 };
  /** The tick of the latest pose that said which frame it had. */
  mappedAt = 0;
  /** The latest frame that has been run. */
  seen = 0;
  /** How much of the live tick is drawn. */
  passed = 0;
  /** @type {{ghost: Ghost, origin: import("./pose.js").Origin}[]} enters of entities that the server's steps spawned */
  arrivals = [];
  replaying = false;

  // While a tick is being stepped.
  /** @type {"model" | "confirmed"} which models are */
  side = "model";
  /** One entity catches up, and can neither touch nor spawn. */
  alone = false;
  now = { tick: 0, frame: 0 };
  spawns = 0;
  /** @type {Member | undefined} */
  stepping;

  #sorted = true;

  /** @param {Mirror} mirror */
  constructor(mirror) {
    this.mirror = mirror;
  }

  get drawnTick() {
    return this.live.tick - 1 + this.passed;
  }

  /** Whether the client has tick steps for an entity. One that samples nothing has no frames to run ahead by. @param {Ghost} ghost */
  ticks(ghost) {
    return !ghost.type.simulated && this.mirror.hooks(ghost).tickSteps.size > 0 && this.mirror.inputs.readers.size > 0;
  }

  /**
   * Follows the updates that have been applied to an entity, and returns whether it is in the scene.
   * @param {Ghost} ghost @param {import("./pose.js").Pose} [pose] of the last of them
   */
  takeUpdate(ghost, pose) {
    const own = pose !== undefined && ghost.mine && this.ticks(ghost);
    // An entity's origin comes with a pose, even if no more will follow.
    const touched = pose && !ghost.type.simulated && !pose.origin && (this.members.length > 0 || !ghost.mine);
    ghost.pose = pose && (own || touched) ? { ...pose, tick: ghost.appliedAt } : undefined;
    // What was touched may now have steps of the other sort.
    if (ghost.member && pose && ghost.mine && this.mirror.hooks(ghost).steps.size > 0) [ghost.member, ghost.model, ghost.offPath] = [undefined, undefined, true];
    const member = ghost.member ?? (own && this.join(ghost));
    if (!member) return false;
    this.#sorted &&= member.own === own;
    [member.own, member.pending] = [own, true];
    member.jump ||= pose?.teleported ?? false;
    return true;
  }

  /** @param {Ghost} ghost */
  join(ghost) {
    const member = new Member(ghost);
    [ghost.member, ghost.model, ghost.offPath, this.#sorted] = [member, member.sim, false, false];
    this.members.push(member);
    return member;
  }

  /** Steps the scene up to the newest frame, and draws it. It follows the updates of this frame. */
  advance() {
    const { mirror } = this;
    this.members = this.members.filter(({ ghost }) => ghost.member && ghost.stage !== "gone");
    this.passed = mirror.inputs.passed;
    const before = this.live.tick;
    this.runAhead();
    const news = hasNews(this);
    if (news) rollBack(this);
    pairArrivals(this);
    for (const member of this.members) {
      const { ghost, sim } = member;
      fallBack(this, member);
      sim.passed = this.passed;
      if (member.at.model !== 0 && (news || this.live.tick !== before)) ghost.type.layout.store(ghost.value, sim.model.fields, ghost.serverFields);
      mirror.draw(ghost);
      if (!member.changed) drawFields(mirror, ghost);
    }
    this.members = this.members.filter((member) => !retireStandIn(this, member) && !release(this, member));
    if (this.members.length === 0) [this.confirmed, this.live, this.mappedAt] = [{ tick: 0, frame: 0 }, { tick: 0, frame: 0 }, 0];
  }

  /** Steps the live models through the frames that they have not had. */
  runAhead() {
    const { live, mirror: { inputs, steps } } = this;
    if (live.tick === 0) return;
    const forgotten = inputs.oldest - 1 - live.frame;
    if (forgotten > 0) this.skip(live, forgotten);
    for (let left = steps.takeForAll(Math.max(inputs.newest - live.frame, 0), this.members.length, true); left > 0; left--) {
      [live.tick, live.frame] = [live.tick + 1, live.frame + 1];
      this.step(live, live.frame);
    }
  }

  /** Moves a moment without stepping, and the models that are at it. @param {Moment} moment @param {number} ticks */
  skip(moment, ticks) {
    for (const { at } of this.members) if (at[this.side] === moment.tick) at[this.side] += ticks;
    [moment.tick, moment.frame] = [moment.tick + ticks, Math.max(moment.frame + ticks, 0)];
  }

  /** Takes the scene through one tick, with the input of a frame, or with none if that is 0. @param {Moment} to @param {number} frame */
  step(to, frame) {
    this.sort();
    [this.now, this.spawns] = [{ ...to }, 0];
    for (const member of this.members) if (member.at[this.side] === to.tick - 1) this.#stepMember(member, frame); // a step can add to them
    this.seen = Math.max(this.seen, frame);
    if (this.side === "model") for (const member of this.members) if (member.at.model === to.tick) member.readStep();
  }

  /** Takes one member up to a moment by itself. @param {Member} member @param {Moment} to */
  catchUp(member, to) {
    if (member.at[this.side] >= to.tick) return;
    let steps = this.mirror.steps.takeForAll(to.tick - member.at[this.side], 1, false);
    [member.at[this.side], this.alone] = [to.tick - steps, true];
    for (; steps > 0; steps--) {
      const frame = Math.max(to.frame - (steps - 1), 0);
      this.#stepMember(member, frame > this.seen ? 0 : frame);
    }
    this.alone = false;
  }

  sort() {
    if (!this.#sorted) this.members.sort((a, b) => Number(b.own) - Number(a.own) || compareIDs(a.ghost.id, b.ghost.id));
    this.#sorted = true;
  }

  /** Takes one member through its next tick. Only the client's own get its input. @param {Member} member @param {number} frame */
  #stepMember(member, frame) {
    const { mirror, stepping: outer } = this;
    const { ghost } = member;
    const { value } = member.sim[this.side];
    const { tickSteps, simulate } = mirror.hooks(ghost);
    const running = () => {
      if (this.stepping !== member) throw new TypeError("a step can touch and spawn only until its function returns");
      return member;
    };
    const at = {
      id: ghost.id, tick: ++member.at[this.side], dt: mirror.dt, replay: frame <= this.seen,
      touch: (/** @type {string} */ type, /** @type {number} */ radius) => touch(this, running(), mirror.typeOf(type), radius),
      spawn: (/** @type {string} */ type, /** @type {object} */ spawned) => spawn(this, running(), mirror.typeOf(type), spawned),
    };
    this.stepping = member;
    if (ghost.type.simulated) guarded(() => simulate?.(value, mirror.dt));
    for (const [name, input, missing] of mirror.inputs.valuesOrZero(member.own ? frame : 0, tickSteps)) {
      guarded(() => tickSteps.get(name)?.(value, input, { ...at, missing }));
    }
    this.stepping = outer;
  }
}
