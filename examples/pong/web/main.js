// Pong's client. court.js draws it.

import { isForGame, Keys } from "/shared/keys.js";
import { describeLink, element, everyFrame, join, make, reasonOf, write } from "/shared/page.js";
import { clamp } from "/shared/stage.js";
import { Court } from "./court.js";
import { paddleMaxY, ShownBall, sideOf, stepPaddle } from "./rules.js";

export const client = await join("pong");
/** @type {import("/reckon/index.js").Entities<import("./rules.js").Ball>} */
const balls = client.type("ball");
/** @type {import("/reckon/index.js").Entities<import("./rules.js").Paddle>} */
const paddles = client.type("paddle");
/** @type {import("/reckon/index.js").Entities<import("./rules.js").Board>} */
const boards = client.type("board");

const canvas = element("court", HTMLCanvasElement);
const court = new Court(canvas, balls, paddles, boards);

// The paddle goes to the pointer, until a key is pressed.
const keys = new Keys();
/** @type {number | undefined} */
let pointed;
const point = (/** @type {PointerEvent} */ event) => (pointed = court.heightAt(event.offsetY));
canvas.addEventListener("pointermove", point);
canvas.addEventListener("pointerdown", point);

let aim = 0;
client.input("aim", () => {
  const push = keys.held("KeyS", "ArrowDown") - keys.held("KeyW", "ArrowUp");
  if (push) pointed = undefined;
  aim = clamp(pointed ?? aim + push, -paddleMaxY, paddleMaxY); // one unit a tick is the paddle's top speed
  return { Y: aim };
});
paddles.predict("aim", stepPaddle);

const chatLines = 100;
const lines = element("lines", HTMLElement);
const draft = element("draft", HTMLInputElement);

/** @param {import("./rules.js").Line} line */
function hear({ From, Text }) {
  lines.append(From ? make("li", "", make("b", "", From), make("bdi", "", Text)) : make("li", "dim", Text));
  if (lines.children.length > chatLines) lines.children[0].remove();
  lines.scrollTop = lines.scrollHeight;
}
client.on("chat", hear);

element("chat", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  try {
    if (draft.value.trim()) client.send("chat", { Text: draft.value.trim() });
    draft.value = "";
  } catch (error) {
    hear({ From: "", Text: `not sent: ${reasonOf(error)}` });
  }
  draft.blur();
});
addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !isForGame(event)) return;
  event.preventDefault();
  draft.focus();
});

/** @param {import("./rules.js").Board} board */
function showBoard({ Names, Points, Spectators }) {
  const mine = paddles.mine && sideOf(paddles.mine.Pos);
  for (const side of [0, 1]) {
    write(`name-${side}`, Names[side] + (side === mine ? " (you)" : ""));
    write(`points-${side}`, Points[side]);
  }
  if (mine === undefined) write("role", `You are watching, and will play when a paddle is free. ${Spectators} in line.`);
  else if (Names[1 - mine] === "bot") write("role", "Open this page in another window to take the bot's place.");
  else write("role", Spectators > 0 ? `${Spectators} watching.` : "Whoever comes next will watch.");
}

const shown = new ShownBall();
everyFrame((now, dt) => {
  client.update(now);
  for (const ball of balls.values()) shown.update(ball, paddles.mine, dt);
  court.draw(now, shown);
  for (const board of boards.values()) showBoard(board);
  write("link-figures", describeLink(client));
});
