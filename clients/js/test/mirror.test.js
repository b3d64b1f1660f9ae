// Rare turns of an entity's life, with its path and its updates put in by hand.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Clock } from "../src/clock.js";
import { Hooks } from "../src/entities.js";
import { Ghost } from "../src/ghost.js";
import { Inputs } from "../src/inputs.js";
import { Mirror } from "../src/mirror.js";
import { everyTick, paceOf } from "../src/pace.js";
import { follow } from "../src/position.js";
import { drawFields, startSmoothing } from "../src/smooth.js";
import { Mode } from "../src/socket.js";
import { readWelcome } from "../src/welcome.js";
import { encodeWrite, Writes } from "../src/writes.js";
import { welcomeWith } from "./support.js";

const tickRate = 30;

/** Returns a mirror that shows one entity, which has one field. */
function showOne(field) {
  const welcome = readWelcome(welcomeWith({ types: [{ layout: { name: "ship", fields: [{ name: "Fuel", type: { kind: 6 }, ...field }] } }] }));
  const hooks = new Hooks();
  const mirror = new Mirror(welcome, new Inputs(), () => hooks, 0, 0);
  const ghost = new Ghost(1, welcome.types[0], 1);
  mirror.show(ghost);
  return { mirror, ghost };
}

test("a slow smooth field is drawn as if no keyframe were ever forgotten", () => {
  const draw = (forgets) => {
    const { mirror, ghost } = showOne({ smooth: true, rate: 3 });
    if (!forgets) ghost.path.forget = () => {};
    // The entity is sent at 2 Hz, and on every tick from a teleport on. Its field is drawn nine ticks behind it.
    let base = 0;
    for (const tick of [1, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62]) {
      const style = { grid: 1, pace: tick < 53 ? paceOf(2, tickRate) : everyTick };
      ghost.path.add({ tick, base, implied: false, pos: [0, 0, 0], vel: [1, 0, 0], jumpTick: tick === 53 ? tick : 0, style }, { tick, acked: base });
      base = tick;
    }
    mirror.packets.arrivals.checkedBefore = (tick) => tick - 1;
    startSmoothing(ghost, 40);
    Object.assign(ghost.smooth[0], { moving: true, samples: [{ tick: 50, value: 1, period: 0 }] });
    Object.assign(mirror.frame, { elapsed: 100 });
    mirror.clock.ownTick = () => 57;
    mirror.clock.drawn = 70;
    follow(mirror, ghost);
    drawFields(mirror, ghost);
    return ghost.value.Fuel;
  };
  assert.equal(draw(false), (48 - 45) / (50 - 45));
  assert.equal(draw(true), draw(false));
});

test("what the game wrote just before an entity exited is sent, and then sent reliably", () => {
  const { mirror, ghost } = showOne({ client: true });
  const [writes, sent] = [new Writes(), []];
  const bodyOf = (Fuel) => encodeWrite(ghost.type.layout, { Fuel });
  ghost.mine = true;
  writes.handleOverride({ entity: 1, number: 1, body: bodyOf(1) });
  writes.applyGrants(mirror);

  ghost.value.Fuel = 2;
  ghost.leave(1, "outOfScope");
  writes.applyGrants(mirror);
  mirror.retire(true);
  mirror.packets.arrivals.acked = 1;
  mirror.packets.release(ghost);
  for (const tick of [1, 2, 3]) writes.send(tick, ({ body }, mode) => sent.push([body, mode]));
  assert.deepEqual(sent, [[bodyOf(2), Mode.unreliable], [bodyOf(2), Mode.reliable]]);
});

test("a drawn tick that waits for the server stays exactly where it is", () => {
  const clock = new Clock({ tickRate, tick: 0 }, 0, 0);
  clock.drawn = 31;
  for (let now = 0; now < 700; now += 41.3) {
    clock.advance(now, 0, Infinity);
    assert.equal(clock.drawn, 31);
  }
});
