// Fields tagged smooth: see "Smooth fields" in docs/protocol-drawing.md. Each is drawn at the same moment as its entity's
// position: between samples if that is interpolated, ahead of them if it is extrapolated, and between two steps
// if it is predicted.

import { dot, isChange, noChange, scale } from "./blend.js";
import { fadeAhead, isHandingOver } from "./handover.js";
import { everyTick, lastSampled, periodOf } from "./pace.js";
import { ownTick } from "./position.js";
import { Smoothing } from "./welcome.js";

/**
 * @typedef {import("./ghost.js").Ghost} Ghost
 * @typedef {import("./mirror.js").Mirror} Mirror
 * @typedef {{tick: number, value: any, period: number}} Sample period is the most ticks until the next, if it is extrapolated
 */

/** More samples than one field has between its entity's own tick and the common one. */
const maxSamples = 64;
/** How many samples an extrapolated field's speed is taken from. */
const trendSamples = 3;
/** The share of a correction at which what is left of it is dropped. */
const leastOffset = 1e-3;
/** The size of a change that may come of rounding alone. */
const roundingError = 1e-9;

/** One smooth field of one entity. */
export class SmoothField {
  /**
   * If the field is interpolated, those that are applied and not yet reached. If it is extrapolated, the latest.
   * If it is predicted, the values before and after the latest step.
   * @type {Sample[]}
   */
  samples = [];
  /** It hides a correction, and faded is how much of it is left. */
  offset = noChange;
  faded = 0;
  /** The offset is to be measured again, once raw is known. */
  handedBack = false;
  /** The game's object does not hold the field's exact value. */
  moving = false;

  /** @param {import("./welcome.js").SmoothType} type @param {import("./layout.js").State} state @param {number} tick */
  constructor({ field, blend, pace }, state, tick) {
    this.field = field;
    this.blend = blend;
    /** The field's own pace. */
    this.pace = pace;
    /** The value that the samples gave last frame, and the tick that it is for. */
    this.raw = this.valueIn(state);
    this.drawnAt = lastSampled(pace, tick);
  }

  get drawn() {
    return this.blend.moved(this.raw, scale(this.offset, this.faded));
  }

  /** @param {import("./layout.js").State} state */
  valueIn(state) {
    return this.field.codec.show(state[this.field.index]);
  }

  /** Returns the value that an update gives the field, if any, and when the server read it. @param {import("./ghost.js").QueuedUpdate} queued */
  sampleIn({ tick, update: { changes, cleared } }) {
    const { field } = this;
    const held = changes.get(field)?.(undefined) ?? (cleared.includes(field) ? field.codec.zero : undefined);
    return held === undefined ? undefined : { tick: lastSampled(this.pace, tick), value: field.codec.show(held), period: 0 };
  }

  /** Changes the raw value, and keeps the field as it was drawn. @param {any} raw */
  correct(raw) {
    this.offset = this.blend.between(raw, this.drawn);
    [this.raw, this.faded] = [raw, isChange(this.offset) ? 1 : 0];
  }

  /** Has the field follow its samples again, after the game or a step function has drawn it with a value. @param {any} drawn */
  handBack(drawn) {
    [this.offset, this.faded] = [this.blend.between(this.raw, drawn), 1];
    [this.moving, this.handedBack] = [true, true];
  }

  /** Puts the field between its values before and after the latest step, and returns whether those differ. @param {number} passed */
  predict(passed) {
    const [before, after] = this.samples;
    const change = this.blend.between(before.value, after.value);
    this.raw = this.blend.moved(after.value, scale(change, passed - 1));
    return isChange(change);
  }

  /** The change in a tick. That is the lesser of the last two, and none if they disagree, so that a single jump is not carried on. */
  get trend() {
    const { samples } = this;
    let speed = noChange;
    for (let i = samples.length - 1; i > 0; i--) {
      const [a, b] = [samples[i - 1], samples[i]];
      if (b.tick - a.tick > 3 * a.period) return noChange;
      const earlier = scale(this.blend.between(a.value, b.value), 1 / (b.tick - a.tick));
      if (i === samples.length - 1) speed = earlier;
      else if (dot(speed, earlier) <= 0) return noChange;
      else speed = scale(speed, Math.min(Math.sqrt(dot(earlier, earlier) / dot(speed, speed)), 1));
    }
    return speed;
  }
}

/** Has an entity's smooth fields start from its state. @param {Ghost} ghost @param {number} tick */
export function startSmoothing(ghost, tick) {
  ghost.smooth = ghost.type.smooth.map((type) => new SmoothField(type, ghost.state, tick));
  if (ghost.type.smoothing !== Smoothing.extrapolate) return;
  for (const f of ghost.smooth) f.samples.push({ tick: f.drawnAt, value: f.raw, period: periodOf(fieldPace(ghost, f, tick)) });
}

/** Takes the smooth fields of an update that has just been applied. @param {Mirror} mirror @param {Ghost} ghost @param {import("./ghost.js").QueuedUpdate} queued */
export function addSamples(mirror, ghost, queued) {
  const extrapolated = ghost.type.smoothing === Smoothing.extrapolate;
  for (const f of ghost.smooth) {
    const sample = f.sampleIn(queued);
    if (!sample) continue;
    if (extrapolated) sample.period = periodOf(fieldPace(ghost, f, queued.tick));
    if (extrapolated && jumpsAt(ghost, queued.tick)) [f.samples, f.raw, f.faded, f.handedBack] = [[], sample.value, 0, false];
    if (f.samples[f.samples.length - 1]?.tick >= sample.tick) f.samples.pop();
    else if (f.samples.length === (extrapolated ? trendSamples : maxSamples)) f.samples.shift();
    if (!f.moving && !extrapolated) f.drawnAt = Math.max(f.drawnAt, fieldTick(mirror, ghost, f) - mirror.frame.elapsed);
    f.samples.push(sample);
    f.moving = true;
  }
}

/** Whether an entity was teleported at a tick. @param {Ghost} ghost @param {number} tick */
const jumpsAt = ({ path }, tick) => path.around(tick)[0].teleportTick === tick;

/** Returns the pace at which the server sampled a field, around a tick. @param {Ghost} ghost @param {SmoothField} f @param {number} tick */
const fieldPace = (ghost, f, tick) => Math.min(ghost.paceAt(tick), f.pace);

/** Returns the tick at which a smooth field of an interpolated entity is drawn. @param {Mirror} mirror @param {Ghost} ghost @param {SmoothField} f */
function fieldTick({ clock }, ghost, f) {
  const tick = ghost.resting ? ownTick(clock, ghost) : ghost.drawnAt;
  return f.pace < ghost.paceAt(tick) ? tick - (periodOf(f.pace) - 1) : tick;
}

/** Writes an entity's smooth fields to the game's object. @param {Mirror} mirror @param {Ghost} ghost */
export function drawFields(mirror, ghost) {
  const { model, type } = ghost;
  for (const f of ghost.smooth) {
    let [before, moving] = [f.raw, false];
    if (model) moving = f.predict(model.passed);
    else if (type.smoothing === Smoothing.extrapolate) [before, moving] = extrapolate(mirror, f);
    else if (f.moving || ghost.updates.length > 0) moving = interpolate(mirror, ghost, f);
    if (f.faded > 0) fadeField(mirror, ghost, f, before);
    moving ||= f.faded > 0;

    if ((moving || f.moving) && !(ghost.written && f.field.client)) {
      type.layout.setField(ghost.value, f.field, moving || model ? f.drawn : f.valueIn(ghost.state));
    }
    f.moving = moving;
  }
}

/** Shrinks a field's offset. @param {Mirror} mirror @param {Ghost} ghost @param {SmoothField} f @param {any} before its raw value in the frame before */
function fadeField(mirror, ghost, f, before) {
  const offset = scale(f.offset, f.faded);
  if (f.handedBack) [f.offset, f.handedBack] = [f.blend.between(f.raw, f.blend.moved(before, offset)), false];
  else f.faded *= isHandingOver(mirror.clock, ghost) ? fadeAhead(mirror, ghost, f.blend.between(before, f.raw), offset) : mirror.frame.fade;
  if (f.faded < leastOffset) [f.offset, f.faded] = [noChange, 0];
}

/** Moves a field towards its next sample, and returns whether it differs from the entity's state. @param {Mirror} mirror @param {Ghost} ghost @param {SmoothField} f */
function interpolate(mirror, ghost, f) {
  const tick = fieldTick(mirror, ghost, f);
  if (!f.moving) f.drawnAt = Math.max(f.drawnAt, tick - mirror.frame.elapsed);
  for (const sample of f.samples.splice(0, f.samples.findLastIndex((sample) => sample.tick <= tick) + 1)) {
    if (sample.tick < f.drawnAt && !jumpsAt(ghost, sample.tick)) f.correct(sample.value); // it came too late to be moved towards
    else [f.raw, f.drawnAt] = [sample.value, sample.tick];
  }

  const next = f.samples[0] ?? (ghost.updates[0] && f.sampleIn(ghost.updates[0]));
  if (next && !jumpsAt(ghost, next.tick) && next.tick > tick) {
    const pace = fieldPace(ghost, f, next.tick - 1);
    let from = Math.max(lastSampled(pace, mirror.packets.arrivals.checkedBefore(next.tick)), f.drawnAt);
    // The keyframe that changes the pace is a sample too, though it need not be due at the new one.
    if (ghost.type.tracked && f.pace === everyTick) from = Math.max(from, ghost.path.around(next.tick - 1)[0].tick);
    if (tick > from) f.raw = f.blend.moved(f.raw, scale(f.blend.between(f.raw, next.value), (tick - from) / (next.tick - from)));
  }
  f.drawnAt = Math.max(f.drawnAt, tick);
  return Boolean(next);
}

/**
 * Carries a field on at the speed of its last samples, for as long as more are due. It returns the raw value that
 * those give for the last frame, and whether the field is moving.
 * @param {Mirror} mirror @param {SmoothField} f @returns {[then: any, moving: boolean]}
 */
function extrapolate({ clock }, f) {
  const tick = clock.drawn + clock.lead;
  if (!f.moving) {
    f.drawnAt = tick;
    return [f.raw, false];
  }
  const last = f.samples[f.samples.length - 1];
  const speed = clock.drawn + clock.spare <= last.tick + last.period ? f.trend : noChange;
  const valueAt = (/** @type {number} */ at) => f.blend.moved(last.value, scale(speed, at - last.tick));
  const then = valueAt(f.drawnAt);
  const change = f.blend.between(f.raw, then);
  if (dot(change, change) > roundingError ** 2) f.correct(then);
  [f.raw, f.drawnAt] = [valueAt(tick), tick];
  return [then, isChange(speed)];
}
