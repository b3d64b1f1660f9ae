// The arena's client. All that it takes to play is in this file and game.js; the rest draws.

import { element, everyFrame, join, keepTrying } from "/shared/page.js";
import { Stage } from "/shared/stage.js";
import { Camera } from "./camera.js";
import { Controls } from "./controls.js";
import { fly } from "./game.js";
import { Hud } from "./hud.js";
import { Lab } from "./lab.js";
import { Overlay } from "./overlay.js";
import { Scene } from "./scene.js";
import { fetchSetup } from "./setup.js";
import { Talk } from "./talk.js";

const setup = await keepTrying(fetchSetup);
const client = await join("arena");

/** @type {import("./game.js").Game} */
export const game = {
  client,
  setup,
  ships: client.type("ship"),
  npcs: client.type("npc"),
  pickups: client.type("pickup"),
  scoreboards: client.type("scoreboard"),
};

const stage = new Stage(element("world", HTMLCanvasElement));
export const camera = new Camera(stage, setup);
export const lab = new Lab(game);
export const controls = new Controls(camera, lab.tuning);
export const overlay = new Overlay(game, camera, lab.tuning);
const scene = new Scene(game, camera, controls);
const hud = new Hud(game);
export const talk = new Talk(game, camera);

client.input("steer", () => controls.stick());
game.ships.predict("steer", fly);

everyFrame((now, dt) => {
  client.update(now);
  const me = game.ships.mine;
  if (!me) return;

  const pen = stage.begin();
  camera.follow(me.Pos, dt, overlay.showsScope, lab.covers);
  scene.draw(pen, me, now);
  overlay.draw(pen, me);
  talk.draw(pen, me, now);
  hud.draw(me, now);
  lab.draw(now);
});
