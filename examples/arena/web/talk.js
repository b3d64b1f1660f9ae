import { Voice } from "/reckon/voice.js";
import { Keys } from "/shared/keys.js";
import { element, make, reasonOf, write } from "/shared/page.js";
import { colors, distance } from "/shared/stage.js";

// As in game/voice.go.
const earshot = 40;
const [aloud, teamRadio] = [0, 1];

/** Push-to-talk, and the marks on who is speaking. The microphone is off until the player asks for it. */
export class Talk {
  /** There is none on a page that is neither on https nor on localhost. */
  voice;

  #game;
  #camera;
  #keys = new Keys();
  /** Whether the button that stands in for the key is held, as on a touch screen. */
  #pressed = false;
  #problem = "";
  /** @type {Set<string>} */
  #muted = new Set();
  /** What the list of speakers shows. */
  #listed = "";

  /** @param {import("./game.js").Game} game @param {import("./camera.js").Camera} camera */
  constructor(game, camera) {
    this.#game = game;
    this.#camera = camera;
    const voice = Voice.supported ? new Voice(game.client) : undefined;
    const [microphone, push] = [element("microphone", HTMLButtonElement), element("push", HTMLButtonElement)];
    this.voice = voice;
    microphone.disabled = !voice;
    if (!voice) {
      write("talk-problem", "Voice needs https or localhost, and a browser with WebCodecs.");
      return;
    }
    microphone.onclick = () => {
      this.#problem = "";
      if (voice.microphoneOpen) voice.closeMicrophone();
      else voice.openMicrophone().catch((error) => (this.#problem = `No microphone: ${reasonOf(error)}`));
    };
    push.onpointerdown = (event) => {
      event.preventDefault();
      this.#pressed = true;
    };
    push.onkeydown = ({ code }) => void (this.#pressed ||= code === "Space" || code === "Enter");
    push.onpointerup = push.onpointerleave = push.onpointercancel = push.onkeyup = push.onblur = () => (this.#pressed = false);
    // A hidden page draws no frames, so this cannot be left to draw.
    for (const name of ["keydown", "keyup", "pointerdown", "pointerup"]) addEventListener(name, () => this.#readKeys(voice));
    addEventListener("blur", () => {
      this.#pressed = false;
      this.#readKeys(voice);
    });
    element("unmute", HTMLButtonElement).onclick = () => {
      for (const player of this.#muted) voice.setMuted(player, false);
      this.#muted.clear();
    };
  }

  /** @param {CanvasRenderingContext2D} pen @param {import("./game.js").Ship} me @param {number} now */
  draw(pen, me, now) {
    const { voice } = this;
    if (!voice) return;
    this.#readKeys(voice);
    const { speakers } = voice;
    for (const speaker of speakers) {
      const at = this.#game.ships.get(speaker.entity)?.Pos;
      if (speaker.radio || !at) speaker.place(1);
      else speaker.place(Math.max(1 - distance(at, me.Pos) / earshot, 0.1), (at.X - me.Pos.X) / (earshot / 2));
      if (at) this.#mark(pen, at, speaker.radio, now);
    }
    const speaking = voice.talking && voice.microphoneOpen && voice.available;
    if (speaking) this.#mark(pen, me.Pos, voice.channel === teamRadio, now);

    write("microphone", voice.microphoneOpen ? "Microphone on" : "Microphone off");
    write("talk-problem", this.#problem);
    element("talk-keys", HTMLElement).hidden = !voice.microphoneOpen;
    write("unmute", `Unmute ${this.#muted.size}`);
    element("microphone", HTMLElement).ariaPressed = String(voice.microphoneOpen);
    element("push", HTMLElement).hidden = !voice.microphoneOpen;
    element("push", HTMLElement).ariaPressed = String(speaking);
    element("unmute", HTMLElement).hidden = this.#muted.size === 0;
    this.#list(voice, speakers);
  }

  /** @param {Voice} voice */
  #readKeys(voice) {
    voice.channel = this.#keys.held("KeyB") ? teamRadio : aloud;
    voice.talking = this.#pressed || this.#keys.held("KeyV", "KeyB") > 0;
  }

  /** Draws sound waves on both sides of a ship. @param {CanvasRenderingContext2D} pen @param {import("./game.js").Point} at @param {boolean} radio @param {number} now */
  #mark(pen, at, radio, now) {
    const { X, Y } = this.#camera.toScreen(at);
    pen.save();
    Object.assign(pen, { strokeStyle: radio ? colors.gold : colors.green, lineWidth: 2, lineCap: "round" });
    for (let wave = 0; wave < 3; wave++) {
      pen.globalAlpha = 0.65 + 0.35 * Math.sin(now / 120 - wave);
      for (const side of [0, Math.PI]) {
        pen.beginPath();
        pen.arc(X, Y, 2.8 * this.#camera.scale + 6 * wave, side - 0.45, side + 0.45);
        pen.stroke();
      }
    }
    pen.restore();
  }

  /** Lists the speakers, each as a button that mutes it. @param {Voice} voice @param {Voice["speakers"]} speakers */
  #list(voice, speakers) {
    // A teammate on the radio who is out of sight has no entity here, and so no name.
    const rows = speakers.map(({ player, entity, radio }) => ({ player, radio, name: this.#game.ships.get(entity)?.Name ?? "a teammate" }));
    const listed = JSON.stringify(rows.sort((a, b) => a.player.localeCompare(b.player)));
    if (listed === this.#listed) return;
    this.#listed = listed;
    element("speakers", HTMLElement).replaceChildren(...rows.map(({ player, radio, name }) => {
      const button = make("button", radio ? "radio" : "", name, make("span", "dim", "mute"));
      button.onclick = () => {
        voice.setMuted(player, true);
        this.#muted.add(player);
      };
      return button;
    }));
  }
}
