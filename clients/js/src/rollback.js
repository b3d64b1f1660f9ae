// Takes the scene back to the server's latest word, and replays the newer frames: see "Rolling back" in docs/protocol-tick-steps.md.

import { notePose } from "./attach.js";
import { correct } from "./position.js";
import { correctFields, near, reconcile, slackOf } from "./predict.js";
import { pairArrivals, takeBackSpawns } from "./spawn.js";
import { noteDeparture, placeOf, restate, serverState } from "./touch.js";

/** @typedef {import("./scene.js").Scene} Scene */

/** Whether the server has told of any member since the last rollback. Of one that has no pose, every packet tells. @param {Scene} scene */
export function hasNews(scene) {
  const { members, mirror } = scene;
  for (const member of members) member.pending ||= member.ghost.pose ? restate(scene, member) : !member.standIn && member.newestSeen !== mirror.packets.newest;
  return members.some((member) => member.pending);
}

/** Confirms, replays, and blends in whatever that has changed. @param {Scene} scene */
export function rollBack(scene) {
  for (const member of scene.members) {
    if (member.fresh) continue;
    [member.before, member.reached, member.wasRounded] = [placeOf(scene, member), member.sim.model.place, member.sim.rounded];
    for (const f of member.ghost.smooth) f.predict(scene.passed);
  }
  confirm(scene);
  for (const member of scene.members) {
    member.at.model = 0;
    if (member.at.confirmed === 0) continue;
    member.sim.model.copyFrom(member.sim.confirmed);
    member.startLive(member.at.confirmed);
    noteDeparture(member);
  }
  [scene.live, scene.replaying] = [{ ...scene.confirmed }, true];
  scene.runAhead();
  scene.replaying = false;

  let corrected = false;
  for (const member of scene.members) {
    const { ghost, sim, fresh } = member;
    const jump = notePose(ghost, member.frame, member.jump) || member.jump;
    corrected ||= !fresh && !jump && Boolean(ghost.pose ?? member.standIn) && !near(sim.model.place, member.reached, slackOf(member.wasRounded));
    sim.passed = scene.passed;
    correctFields(ghost, sim, member.jump);
    if (jump) [ghost.offset, member.lag] = [[0, 0, 0], 0];
    else correct(ghost, member.before, placeOf(scene, member));
    [member.fresh, member.jump] = [false, false];
  }
  if (corrected) scene.mirror.corrections++;
}

/** Steps the confirmed models through the ticks of which there is news, and makes each agree with its own. @param {Scene} scene */
function confirm(scene) {
  const { confirmed, mirror } = scene;
  const { newest } = mirror.packets;
  scene.sort();
  const news = scene.members.filter((member) => member.pending).map((member) => ({ member, pose: serverState(scene, member.ghost) }));
  news.sort((a, b) => a.pose.tick - b.pose.tick);

  scene.side = "confirmed";
  let latest; // of the client's own
  for (const { member, pose } of news) {
    [member.pending, member.newestSeen, member.movedAt] = [false, newest, 0];
    const mapped = member.own && pose.tick >= scene.mappedAt;
    if (pose.tick <= newest && newest < confirmed.tick) {
      scene.skip(confirmed, newest - confirmed.tick); // silence was taken to reach further than it did
      takeBackSpawns(scene, confirmed.frame, Infinity);
    }
    confirmTo(scene, pose.tick, mapped ? pose.input : Infinity);
    if (mapped) {
      const assumed = confirmed.frame;
      confirmed.frame = Math.max(pose.input + confirmed.tick - pose.tick, mirror.inputs.oldest - 1);
      if (confirmed.frame < assumed) takeBackSpawns(scene, confirmed.frame, assumed); // their frames are to be run again
      [scene.mappedAt, latest] = [pose.tick, pose];
    }
    reconcile(member.sim, member.ghost.state, pose, member.at.confirmed === 0);
    [member.at.confirmed, member.frame] = [pose.tick, pose.parent];
    scene.catchUp(member, confirmed);
  }
  scene.side = "model";
  pairArrivals(scene);
  if (latest) takeBackSpawns(scene, latest.lastSpawn, latest.input); // the server made none of these
}

/**
 * Steps the confirmed models up to a tick. Each tick is taken to have had the next frame, up to the last that the
 * server is known to have run.
 * @param {Scene} scene @param {number} tick @param {number} lastFrame
 */
function confirmTo(scene, tick, lastFrame) {
  const { confirmed: at, mirror: { inputs, steps } } = scene;
  at.tick ||= tick;
  if (at.tick >= tick) return;
  const behind = tick - at.tick;
  const forgotten = Math.min(behind, Math.max(inputs.oldest - 1 - at.frame, 0));
  scene.skip(at, behind - steps.takeForAll(behind - forgotten, scene.members.length, false));
  while (at.tick < tick) {
    const frame = at.frame < lastFrame ? ++at.frame : 0;
    at.tick++;
    scene.step(at, frame > inputs.newest ? 0 : frame);
  }
}
