import { Effects } from "/shared/effects.js";
import { clamp, colors, glow, line, ring, Stage, turn } from "/shared/stage.js";
import { angleOf, halfDeck, halfRiver, height, plate, riverX, stairs, width } from "./rules.js";

/** @typedef {import("./rules.js").Point} Point @typedef {CanvasRenderingContext2D} Pen */

/** The metres within which the server sends things, as in room.go. */
const sight = 20;

const origin = { X: 0, Y: 0 };
const camp = { floor: "#1c2b24", tile: "#20322a", river: "#123a5c", ripple: "#2f6d9c" };
const crypt = { floor: "#211d2e", tile: "#272236", river: "#4a1420", ripple: "#b8432f" };

/** Draws the room around the hero, and a map of all of it. */
export class View {
  #client;
  #stage;
  #map;
  #effects = new Effects();
  #centre = { X: 0, Y: height / 2 };

  /** @param {import("/reckon/index.js").Client} client @param {HTMLCanvasElement} canvas @param {HTMLCanvasElement} map */
  constructor(client, canvas, map) {
    this.#client = client;
    this.#stage = new Stage(canvas);
    this.#map = new Stage(map);
    const skeletons = client.type("skeleton");
    skeletons.onChange((_, old, { Pos, HP }) => HP < old.HP && this.#effects.burst(Pos, colors.gold, 1));
    skeletons.onExit((_, { Pos }, why) => why === "destroyed" && this.#effects.burst(Pos, colors.violet, 2.5));
    client.type("hero").onChange((_, old, { HP }) => HP < old.HP && this.#effects.burst(old.Pos, colors.red, 1.5));
  }

  /** The pixels to a metre. The view is 14 to 36 m wide. */
  get #scale() {
    const stage = this.#stage;
    return Math.max(stage.width / 36, Math.min(stage.height / (height + 1), stage.width / 14)) || 1;
  }

  /** Returns the place in the world that a pointer is over. @param {PointerEvent} event */
  placeAt({ offsetX, offsetY }) {
    const [stage, centre] = [this.#stage, this.#centre];
    return { X: centre.X + (offsetX - stage.width / 2) / this.#scale, Y: centre.Y + (offsetY - stage.height / 2) / this.#scale };
  }

  /** @param {number} now @param {Point} [hero] */
  draw(now, hero = this.#centre) {
    const [client, stage, scale] = [this.#client, this.#stage, this.#scale];
    // The view follows the hero as far as the walls.
    const follow = (/** @type {number} */ at, /** @type {number} */ pixels, /** @type {number} */ size) => {
      const half = Math.min(pixels / scale / 2 - 0.5, size / 2);
      return clamp(at, half, size - half);
    };
    this.#centre = { X: follow(hero.X, stage.width, width), Y: follow(hero.Y, stage.height, height) };
    const theme = client.room === "crypt" ? crypt : camp;
    const pen = stage.begin();
    pen.transform(scale, 0, 0, scale, stage.width / 2 - this.#centre.X * scale, stage.height / 2 - this.#centre.Y * scale);
    drawFloor(pen, theme, now);

    const target = client.type("hero").mine?.Target;
    for (const [type, paint] of Object.entries(painters)) {
      for (const [id, value] of client.type(type)) {
        const at = client.worldPosition(id); // Pos is only an offset, for whatever is attached
        if (!at || client.isMarker(id)) continue;
        pen.save();
        pen.translate(at.X, at.Y);
        if (id === target) ring(stroke(pen, colors.red, 0.07), origin, 0.85);
        paint(pen, value, client.owns(id));
        pen.restore();
      }
    }
    this.#effects.draw(pen, now);
    drawDarkness(pen, hero);
    this.#drawMap(theme);
  }

  /** The party is on the map at any distance, since those out of sight come as markers. @param {typeof camp} theme */
  #drawMap(theme) {
    const [client, pen] = [this.#client, this.#map.begin()];
    pen.scale(this.#map.width / width, this.#map.height / height);
    box(pen, theme.tile, 0, 0, width, height);
    box(pen, theme.river, riverX - halfRiver, 0, 2 * halfRiver, height);
    box(pen, colors.violet, stairs.X - 1, stairs.Y - 1, 2, 2);
    for (const { Pos } of client.type("raft").values()) box(pen, "#a57b4b", Pos.X - 2, Pos.Y - 2, 4, 4);
    for (const [id] of client.type("hero")) {
      const at = client.worldPosition(id);
      if (at) oval(pen, client.owns(id) ? colors.blue : colors.green, at.X, at.Y, 1.3);
    }
  }
}

/** @param {Pen} pen @param {typeof camp} theme @param {number} now */
function drawFloor(pen, theme, now) {
  box(pen, "#4a5068", -0.4, -0.4, width + 0.8, height + 0.8, 0.4);
  box(pen, theme.floor, 0, 0, width, height);
  for (let y = 0; y < height; y += 2) for (let x = y % 4; x < width; x += 4) box(pen, theme.tile, x, y, 2, 2);
  box(pen, theme.river, riverX - halfRiver, 0, 2 * halfRiver, height);
  for (let i = 0; i < 30; i++) {
    box(pen, theme.ripple, riverX - halfRiver + 0.5 + ((i * 0.37) % 11), (i * i * 3.1 + now / 900) % (height - 0.8), 0.07, 0.8);
  }
  ring(stroke(pen, colors.gold, 0.1), plate, 1);
  for (let i = 0; i < 5; i++) box(pen, `hsl(255 35% ${62 - 11 * i}%)`, stairs.X - 1.25 + i / 2, stairs.Y - 1.2, 0.45, 2.4);
}

/** Shades what is out of sight. @param {Pen} pen @param {Point} hero */
function drawDarkness(pen, { X, Y }) {
  const shade = pen.createRadialGradient(X, Y, sight - 5, X, Y, sight);
  shade.addColorStop(0, "#06091300");
  shade.addColorStop(1, "#060913b8");
  Object.assign(pen, { fillStyle: shade, globalAlpha: 1 }).fillRect(-1, -1, width + 2, height + 2);
}

/** How each type is drawn, about the origin, from the lowest to the highest. @type {Record<string, (pen: Pen, value: any, mine: boolean) => void>} */
const painters = {
  raft(pen) {
    const half = halfDeck + 0.5;
    for (let y = -half; y < half; y += 0.5) box(pen, "#a57b4b", -half, y + 0.02, 2 * half, 0.46, 0.2);
  },
  crate(pen) {
    box(pen, "#b98a4e", -0.5, -0.5, 1, 1, 0.1);
    stroke(pen, "#6b4a22", 0.08).strokeRect(-0.4, -0.4, 0.8, 0.8);
    line(pen, { X: -0.4, Y: 0.4 }, { X: 0.4, Y: -0.4 });
  },
  chest(pen, { Locked }) {
    box(pen, "#7a4524", -0.75, -0.5, 1.5, 1, 0.2);
    box(pen, Locked ? "#8f9bc0" : colors.gold, -0.75, -0.15, 1.5, 0.1);
    box(pen, Locked ? "#8f9bc0" : colors.gold, -0.13, -0.25, 0.26, 0.4, 0.06);
    if (!Locked) glow(pen, origin, 2, colors.gold, 0.4);
  },
  horse(pen, { Heading }) {
    pen.rotate(Heading);
    oval(pen, "#3d2616", -1.25, 0, 0.4, 0.12);
    oval(pen, "#96603a", 0, 0, 1.1, 0.5);
    oval(pen, "#a96f45", 1.2, 0, 0.5, 0.24);
    oval(pen, "#3d2616", 0.8, 0, 0.4, 0.08);
    box(pen, "#b23a48", -0.5, -0.48, 0.6, 0.96, 0.15);
  },
  skeleton(pen, { HP }) {
    oval(pen, "#e4e0d0", 0, -0.05, 0.45, 0.4);
    box(pen, "#e4e0d0", -0.24, 0.2, 0.48, 0.3, 0.08);
    for (const x of [-0.17, 0.17]) oval(pen, "#14101c", x, 0, 0.11);
    box(pen, colors.red, -0.45, -0.7, 0.3 * HP, 0.1);
  },
  hero(pen, { Name, Aim }, mine) {
    oval(pen, mine ? colors.blue : colors.green, 0, 0, 0.42);
    stroke(pen, colors.gold, 0.09).beginPath();
    pen.arc(0, 0, 0.62, Aim - 0.8, Aim + 0.8);
    pen.stroke();
    pen.scale(1 / 32, 1 / 32); // browsers set tiny fonts badly
    Object.assign(pen, { font: "13px system-ui, sans-serif", textAlign: "center", fillStyle: colors.white }).fillText(Name, 0, -28);
  },
  arrow(pen, { Vel, Life }) {
    if (Life === 0) return; // spent, and about to be despawned
    pen.rotate(angleOf(Vel));
    line(stroke(pen, colors.gold, 0.08), { X: -0.7, Y: 0 }, origin);
    oval(pen, colors.white, 0, 0, 0.16, 0.09);
  },
};

/** @param {Pen} pen @param {string} strokeStyle @param {number} lineWidth */
const stroke = (pen, strokeStyle, lineWidth) => Object.assign(pen, { strokeStyle, lineWidth });

/** @param {Pen} pen @param {string} fillStyle @param {number} x @param {number} y @param {number} w @param {number} h */
function box(pen, fillStyle, x, y, w, h, corner = 0) {
  pen.fillStyle = fillStyle;
  if (corner === 0) return pen.fillRect(x, y, w, h);
  pen.beginPath();
  pen.roundRect(x, y, w, h, corner);
  pen.fill();
}

/** @param {Pen} pen @param {string} fillStyle @param {number} x @param {number} y @param {number} radiusX */
function oval(pen, fillStyle, x, y, radiusX, radiusY = radiusX) {
  Object.assign(pen, { fillStyle }).beginPath();
  pen.ellipse(x, y, radiusX, radiusY, 0, 0, turn);
  pen.fill();
}
