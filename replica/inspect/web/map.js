// The live map. Drag or use the arrow keys to pan, scroll or use + and - to zoom, and click or press Enter to choose an entity.

import { get, poll } from "./api.js";
import { roundUp, surface } from "./canvas.js";
import { choices, choose, chosen } from "./choices.js";
import { byId, child, list, make, onClick, onPick, setText } from "./dom.js";
import { colourOf, count } from "./format.js";

const [owned, seen, mine] = [1, 2, 4]; // the bits of a dot's marks
const canvas = /** @type {HTMLCanvasElement} */ (byId("map"));
const { camera } = chosen;
/** How near a click must be to a dot, and how far a key pans, in pixels. */
const [clickReach, keyStep] = [16, 40];
const zoomStep = 1.5;

/** @type {import("./api.js").Dots} */
let dots = { stride: 1, ids: [], types: [], x: [], y: [], marks: [], outlines: [] };
// Each dot glides from where it was drawn when these came, over the time that they took to come.
let from = { x: [0], y: [0], outlines: dots.outlines };
let [cameAt, period] = [0, 100];
let room = chosen.room;
/** The client whose scope the dots are marked with. */
let viewer = "";

const progress = () => Math.min((performance.now() - cameAt) / period, 1);
/** @type {(a: number, b: number, share: number) => number} */
const mix = (a, b, share) => a + (b - a) * share;

async function refresh() {
  const { tab, peer } = chosen;
  if (tab !== "world") return;
  /** @type {import("./api.js").Dots} */
  const next = await get("map");
  const was = new Map(dots.ids.map((id, i) => [id, i]));
  const share = progress();
  const leap = 80 / camera.scale; // anything further is a teleport
  const starts = { x: [...next.x], y: [...next.y], outlines: next.outlines.map((o, i) => outlineAt(i, share) ?? o) };
  next.ids.forEach((id, i) => {
    const j = was.get(id);
    if (j === undefined || Math.hypot(next.x[i] - dots.x[j], next.y[i] - dots.y[j]) > leap) return;
    starts.x[i] = mix(from.x[j], dots.x[j], share);
    starts.y[i] = mix(from.y[j], dots.y[j], share);
  });
  [dots, from, period, cameAt] = [next, starts, Math.min(performance.now() - cameAt, 1000), performance.now()];
  viewer = peer;
  if (camera.fits) fit();
  setText(byId("map-note"), dots.stride > 1 ? `Showing 1 entity in ${dots.stride}` : dots.ids.length ? "" : "No entity has a position");
  redraw();
}

/** @type {(index: number, share: number) => import("./api.js").Outline | undefined} */
function outlineAt(index, share) {
  const [start, end] = [from.outlines[index], dots.outlines[index]];
  return end && (end.square ? end : { ...end, x: mix(start.x, end.x, share), y: mix(start.y, end.y, share) });
}

/** Frames all the dots, but keeps still while they fill the picture well enough. */
function fit(exactly = false) {
  if (!dots.ids.length || !canvas.clientWidth) return;
  const range = (/** @type {number[]} */ values) => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const [[left, right], [low, high]] = [range(dots.x), range(dots.y)];
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.min((width * 0.88) / Math.max(right - left, 10), (height * 0.84) / Math.max(high - low, 10));
  const [[x0, y0], [x1, y1]] = [toScreen(left, low), toScreen(right, high)];
  if (exactly || x0 < 0 || y0 < 0 || x1 > width || y1 > height || scale > camera.scale * 1.4 || camera.scale === 1) {
    Object.assign(camera, { x: (left + right) / 2, y: (low + high) / 2, scale });
  }
}

/** @type {(x: number, y: number) => number[]} */
const toScreen = (x, y) => [(x - camera.x) * camera.scale + canvas.clientWidth / 2, (y - camera.y) * camera.scale + canvas.clientHeight / 2];
/** @type {(x: number, y: number) => number[]} */
const toWorld = (x, y) => [(x - canvas.clientWidth / 2) / camera.scale + camera.x, (y - canvas.clientHeight / 2) / camera.scale + camera.y];

/** Returns the screen's coordinates of every dot. */
function places() {
  const [share, [left, top]] = [progress(), toScreen(0, 0)];
  return {
    xs: dots.x.map((x, i) => left + mix(from.x[i], x, share) * camera.scale),
    ys: dots.y.map((y, i) => top + mix(from.y[i], y, share) * camera.scale),
  };
}

let frame = 0;

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    const { g, width, height } = surface(canvas);
    drawGrid(g, width, height);
    drawOutlines(g);
    drawDots(g);
    if (canvas.matches(":focus-visible")) drawCrosshair(g, width / 2, height / 2);
    if (progress() < 1) redraw();
  });
}

/** @type {(g: CanvasRenderingContext2D, width: number, height: number) => void} */
function drawGrid(g, width, height) {
  const step = roundUp(80 / camera.scale);
  const [[left, top], [right, bottom]] = [toWorld(0, 0), toWorld(width, height)];
  /** @type {(start: number, end: number, line: (value: number, label: string) => void) => void} */
  const lines = (start, end, line) => {
    for (let n = 0, first = Math.ceil(start / step); n < 200 && (first + n) * step < end; n++) {
      const value = (first + n) * step;
      g.fillStyle = value === 0 ? "#2a3547" : "#161d29";
      line(value, String(Number(value.toPrecision(12))));
    }
  };
  lines(left, right, (value, label) => {
    const x = Math.round(toScreen(value, 0)[0]);
    g.fillRect(x, 0, 1, height);
    g.fillStyle = "#66758c";
    g.fillText(label, x + 4, height - 6);
  });
  lines(top, bottom, (value, label) => {
    const y = Math.round(toScreen(0, value)[1]);
    if (y < height - 20) g.fillRect(0, y, width, 1);
    g.fillStyle = "#66758c";
    if (y > 56 && y < height - 20) g.fillText(label, 6, y - 4);
  });
}

/** @param {CanvasRenderingContext2D} g */
function drawOutlines(g) {
  dots.outlines.forEach((_, i) => {
    const outline = /** @type {import("./api.js").Outline} */ (outlineAt(i, progress()));
    const [x, y] = toScreen(outline.x, outline.y);
    for (const reach of [outline.enter, outline.leave]) {
      const radius = Math.min(reach * camera.scale, 1e6);
      g.beginPath();
      if (outline.square) g.rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else g.arc(x, y, radius, 0, 2 * Math.PI);
      Object.assign(g, { fillStyle: "#4cc9f00c", strokeStyle: reach === outline.enter ? "#4cc9f0aa" : "#4cc9f055", lineWidth: 1 });
      g.setLineDash(reach === outline.enter || radius > 1e4 ? [] : [4, 4]);
      g.fill();
      g.stroke();
    }
  });
  g.setLineDash([]);
}

/** @param {CanvasRenderingContext2D} g */
function drawDots(g) {
  const { xs, ys } = places();
  const size = dots.ids.length > 4000 ? 1.3 : dots.ids.length > 400 ? 2 : 3;
  /** @type {(i: number, radius: number) => void} */
  const circle = (i, radius) => {
    g.beginPath();
    g.arc(xs[i], ys[i], radius, 0, 2 * Math.PI);
  };
  dots.marks.forEach((marks, i) => {
    if (chosen.hiddenTypes.includes(dots.types[i])) return;
    g.globalAlpha = viewer && !(marks & seen) ? 0.3 : 1;
    g.fillStyle = g.strokeStyle = colourOf(dots.types[i]);
    circle(i, marks & owned ? size + 1 : size);
    g.fill();
    if (!(marks & owned)) return;
    if (marks & mine) g.strokeStyle = "#fff";
    circle(i, size + 4);
    g.stroke();
  });
  g.globalAlpha = 1;
  const i = dots.ids.indexOf(chosen.entity);
  if (i < 0) return;
  g.fillStyle = g.strokeStyle = "#fff";
  g.strokeRect(xs[i] - 9, ys[i] - 9, 18, 18);
  g.fillText(`#${chosen.entity}`, xs[i] + 14, ys[i] + 3);
}

/** @type {(g: CanvasRenderingContext2D, x: number, y: number) => void} */
function drawCrosshair(g, x, y) {
  g.fillStyle = "#fff";
  g.fillRect(x - 8, y, 17, 1);
  g.fillRect(x, y - 8, 1, 17);
}

/**
 * Returns the ID of the dot that is nearest to a point on the screen and within reach, or 0.
 * @type {(x: number, y: number, reach: number) => number}
 */
function entityAt(x, y, reach) {
  const { xs, ys } = places();
  let [nearest, least] = [0, reach];
  dots.ids.forEach((id, i) => {
    const distance = Math.hypot(xs[i] - x, ys[i] - y);
    if (distance < least && !chosen.hiddenTypes.includes(dots.types[i])) [nearest, least] = [id, distance];
  });
  return nearest;
}

/**
 * Moves the camera by so many pixels.
 * @type {(right: number, down: number) => void}
 */
function pan(right, down) {
  Object.assign(camera, { x: camera.x + right / camera.scale, y: camera.y + down / camera.scale, fits: false });
  redraw();
}

/**
 * Zooms about a point on the screen, which stays where it is.
 * @param {number} factor
 */
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const [worldX, worldY] = toWorld(x, y);
  camera.scale = Math.min(Math.max(camera.scale * factor, 1e-9), 1e6);
  const [movedX, movedY] = toScreen(worldX, worldY);
  pan(movedX - x, movedY - y);
}

function listenToPointer() {
  let [dragged, lastX, lastY] = [0, 0, 0];
  canvas.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary) return;
    [dragged, lastX, lastY] = [0, event.clientX, event.clientY];
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ buttons, isPrimary, clientX, clientY }) => {
    if (!buttons || !isPrimary) return;
    dragged += Math.hypot(lastX - clientX, lastY - clientY);
    if (dragged >= 4) pan(lastX - clientX, lastY - clientY);
    [lastX, lastY] = [clientX, clientY];
  });
  canvas.addEventListener("click", (event) => dragged < 4 && choose({ entity: entityAt(event.offsetX, event.offsetY, clickReach) }));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 600), event.offsetX, event.offsetY);
  }, { passive: false });
}

/** @type {Record<string, () => void>} */
const keys = {
  ArrowLeft: () => pan(-keyStep, 0),
  ArrowRight: () => pan(keyStep, 0),
  ArrowUp: () => pan(0, -keyStep),
  ArrowDown: () => pan(0, keyStep),
  "+": () => zoom(zoomStep),
  "=": () => zoom(zoomStep),
  "-": () => zoom(1 / zoomStep),
  Enter: () => choose({ entity: entityAt(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity) }),
};

function listenToControls() {
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  onClick("zoom-in", () => zoom(zoomStep));
  onClick("zoom-out", () => zoom(1 / zoomStep));
  onClick("fit", () => {
    camera.fits = true;
    fit(true);
  });
  onPick(byId("legend"), "type", (index) => {
    const [type, hidden] = [Number(index), chosen.hiddenTypes];
    choose({ hiddenTypes: hidden.includes(type) ? hidden.filter((other) => other !== type) : [...hidden, type] });
  });
  choices.addEventListener("change", () => {
    if (room !== chosen.room) camera.fits = true;
    room = chosen.room;
  });
}

/**
 * Shows the types as chips, of which those that pass a test are lit.
 * @param {Element} parent
 * @param {import("./api.js").Type[]} types
 * @param {(index: number) => boolean} lit
 */
export function typeChips(parent, types, lit) {
  list(parent, types, () => make("button", "", make("i", "dot"), make("span"), make("span", "dim n")), (chip, type, i) => {
    chip.dataset.type = String(i);
    chip.setAttribute("aria-pressed", String(lit(i)));
    child(chip, 0).style.background = colourOf(i);
    setText(child(chip, 1), type.name);
    setText(child(chip, 2), count(type.count));
  });
}

/** @param {import("./api.js").Overview} overview */
export function showLegend({ types }) {
  typeChips(byId("legend"), types, (i) => !chosen.hiddenTypes.includes(i));
}

export function startMap() {
  listenToPointer();
  listenToControls();
  new ResizeObserver(redraw).observe(canvas);
  poll(80, refresh);
}
