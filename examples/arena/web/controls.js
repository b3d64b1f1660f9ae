import { Keys } from "/shared/keys.js";
import { toward } from "/shared/stage.js";

const [leftButton, rightButton] = [1, 2];

/** Turns the keyboard and the pointer into a Stick. A finger both flies and fires. */
export class Controls {
  #keys = new Keys();
  #camera;
  /** @type {import("/shared/stage.js").Point | undefined} */
  #pointer;
  #buttons = 0;
  /** Remembers a click, which may start and end between two ticks. */
  #clicked = false;
  #course = 0;

  /** @param {import("./camera.js").Camera} camera @param {import("./tuning.js").Tuning} tuning */
  constructor(camera, tuning) {
    this.#camera = camera;
    const { canvas } = camera.stage;
    const track = (/** @type {PointerEvent} */ event) => {
      this.#pointer = { X: event.offsetX, Y: event.offsetY };
      const buttons = event.pointerType === "touch" && event.buttons ? leftButton | rightButton : event.buttons;
      this.#buttons = canvas.hasPointerCapture(event.pointerId) ? buttons : 0; // a press that picked is not captured
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (tuning.picking || event.shiftKey) {
        canvas.releasePointerCapture(event.pointerId); // a finger is captured without asking
        tuning.pickAt(camera.toWorld({ X: event.offsetX, Y: event.offsetY }));
        return;
      }
      canvas.setPointerCapture(event.pointerId);
      this.#clicked = event.button === 0;
      track(event);
    });
    for (const name of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) canvas.addEventListener(name, track);
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  /** The aim: at the pointer or, until that has moved, straight ahead. */
  get aim() {
    const { middle } = this.#camera;
    return this.#pointer ? Math.atan2(this.#pointer.Y - middle.Y, this.#pointer.X - middle.X) : this.#course;
  }

  /** @returns {import("./game.js").Stick} */
  stick() {
    const keys = this.#keys;
    let Thrust = {
      X: keys.held("KeyD", "ArrowRight") - keys.held("KeyA", "ArrowLeft"),
      Y: keys.held("KeyS", "ArrowDown") - keys.held("KeyW", "ArrowUp"),
    };
    if (Thrust.X || Thrust.Y) this.#course = Math.atan2(Thrust.Y, Thrust.X);
    else if (this.#buttons & rightButton) Thrust = toward(Thrust, this.aim, 1);
    const Fire = Boolean(keys.takePress("Space") || this.#clicked || this.#buttons & leftButton || keys.held("Space"));
    this.#clicked = false;
    return { Thrust, Aim: this.aim, Fire };
  }
}
