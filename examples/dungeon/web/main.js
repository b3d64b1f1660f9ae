// The dungeon's client. view.js draws it.

import { Keys } from "/shared/keys.js";
import { describeLink, element, everyFrame, join, notify, reasonOf, write } from "/shared/page.js";
import { distance } from "/shared/stage.js";
import * as rules from "./rules.js";
import { View } from "./view.js";

export const client = await join("dungeon", "camp");
/** @type {import("/reckon/index.js").Entities<rules.Hero>} */
const heroes = client.type("hero");
heroes.predictTicks("controls", rules.stepHero);
client.type("horse").predictTicks("controls", rules.stepHorse);
client.type("arrow").predictTicks("controls", rules.stepArrow);

// The hero's name is in the address, so a reload brings the same one back.
const name = location.hash.slice(1) || `hero-${Math.random().toString(36).slice(2, 6)}`;
history.replaceState(null, "", `#${name}`);
addEventListener("hashchange", () => location.reload());

/** It keeps trying, since after a reload the hero may be in play until the server has noticed that the old page is gone. */
function enter() {
  client.call("enter", name).then(() => notify(""), (error) => {
    if (!client.connected) return;
    notify(`Could not enter: ${reasonOf(error)}. The name is after the # in the address.`, { label: "Play a new hero", run: () => (location.hash = "") });
    setTimeout(enter, 1000);
  });
}
enter();

const canvas = element("view", HTMLCanvasElement);
const view = new View(client, canvas, element("map", HTMLCanvasElement));

// A press is kept until an input has taken it, however brief it is.
const pressed = { use: false, shoot: false };
const keys = new Keys();
for (const action of /** @type {const} */ (["use", "shoot"])) {
  const button = element(action, HTMLButtonElement);
  button.addEventListener("pointerdown", () => (pressed[action] = true)); // a second finger makes no click
  button.addEventListener("click", ({ detail }) => (pressed[action] ||= detail === 0)); // by keyboard
}

/** @type {PointerEvent | undefined} */
let pointer;
canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture((pointer = event).pointerId));
canvas.addEventListener("pointermove", (event) => (pointer &&= event));
canvas.addEventListener("lostpointercapture", () => (pointer = undefined));

let aim = 0;
client.input("controls", () => {
  const here = client.worldPosition(heroes.myID);
  let move = {
    X: keys.held("KeyD", "ArrowRight") - keys.held("KeyA", "ArrowLeft"),
    Y: keys.held("KeyS", "ArrowDown") - keys.held("KeyW", "ArrowUp"),
  };
  if (pointer && here) move = rules.direction(rules.subtract(view.placeAt(pointer), here));

  // The bow points at the target as it is drawn, or else ahead.
  const target = client.worldPosition(heroes.mine?.Target ?? 0);
  if (target && here) aim = rules.angleOf(rules.subtract(target, here));
  else if (move.X || move.Y) aim = rules.angleOf(move);

  const controls = { ...move, Aim: aim, Fire: keys.takePress("Space") || keys.held("Space") > 0 || pressed.shoot, Use: keys.takePress("KeyE") || pressed.use };
  pressed.use = pressed.shoot = false;
  return controls;
});

/** Says what Use would do, or else what to try next. @param {rules.Hero} hero @param {rules.Point} here */
function hint(hero, here) {
  const near = (/** @type {string} */ type, radius = rules.reach) => [...client.type(type).values()].find(({ Pos }) => distance(Pos, here) <= radius);
  if (hero.Footing === rules.onHorse) return "Use: dismount";
  if (hero.Footing === rules.onRaft) return distance(rules.onLand(here, rules.bodyRadius), here) <= rules.reach ? "Use: go ashore" : "";
  if (distance(rules.stairs, here) <= rules.reach) return "Use: take the stairs";
  const chest = near("chest");
  if (chest?.Locked) return "Locked. Push the crate onto the plate.";
  if (chest?.Loot?.length) return `The chest holds: ${chest.Loot.join(", ")}. ${hero.Bag?.length === rules.bagSize ? "Your bag is full." : "Use: take one"}`;
  if (chest) return chest.Open ? "The chest is empty." : "Use: look in the chest";
  if (near("raft", rules.halfDeck + rules.reach)) return "Use: board the raft";
  if (near("horse")) return "Use: mount";
  return here.X < rules.riverX ? "Loot the chest, then cross the river to the stairs." : "The stairs are to the east.";
}

everyFrame((now) => {
  client.update(now);
  const [hero, here] = [heroes.mine, client.worldPosition(heroes.myID)];
  view.draw(now, here);
  write("link-figures", describeLink(client));
  element("hero", HTMLElement).style.visibility = hero ? "visible" : "hidden";
  write("room", client.room);
  if (!hero || !here) return;
  write("name", hero.Name);
  write("health", `${hero.HP} of 5 health`);
  write("kills", `${hero.Kills} slain`);
  write("bag", hero.Bag?.map((id) => client.type("item").get(id)?.Name).join(", ") || "empty");
  write("hint", hint(hero, here));
});
