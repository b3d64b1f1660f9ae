import { element, write } from "/shared/page.js";
import { clamp } from "/shared/stage.js";

/** The pixels that a finger must move sideways before it drags. Until then it may be about to scroll. */
const dragDistance = 10;

/** A range input that moves through a list of values. It can also show a value that lies between them. */
export class Slider {
  #id;
  #values;
  #format;
  #value = 0;

  /**
   * @param {string} id @param {number[]} values @param {(value: number) => string} format
   * @param {string} lesson shown when it moves @param {(value: number) => void} moved
   */
  constructor(id, values, format, lesson, moved) {
    this.#id = id;
    this.#values = [...new Set(values)].sort((a, b) => a - b);
    this.#format = format;
    this.input = Object.assign(element(id, HTMLInputElement), { max: String(this.#values.length - 1) });
    this.input.addEventListener("input", () => {
      this.value = this.#values[this.input.valueAsNumber];
      write("lesson", lesson);
      moved(this.value);
    });
    this.#followPointers(/** @type {HTMLElement} */ (this.input.parentElement));
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    const { input } = this;
    this.#value = value;
    input.valueAsNumber = Math.max(this.#values.findLastIndex((step) => step <= value), 0);
    input.ariaValueText = this.#format(value);
    input.style.setProperty("--part", `${(100 * input.valueAsNumber) / Number(input.max)}%`);
    write(`${this.#id}-value`, input.ariaValueText);
  }

  /** The input itself gets no pointer events, since it would jump to any finger that lands on it. @param {HTMLElement} track */
  #followPointers(track) {
    const { input } = this;
    const moveTo = (/** @type {MouseEvent} */ { clientX }) => {
      const { left, width } = input.getBoundingClientRect();
      const step = Math.round(clamp((clientX - left) / width, 0, 1) * Number(input.max));
      if (input.matches(":disabled") || this.#values[step] === this.#value) return;
      input.valueAsNumber = step;
      input.dispatchEvent(new Event("input"));
    };
    let [startX, dragging] = [0, false];
    track.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      track.setPointerCapture(event.pointerId);
      [startX, dragging] = [event.clientX, event.pointerType === "mouse"];
      if (dragging) moveTo(event);
    });
    track.addEventListener("pointermove", (event) => {
      if (!track.hasPointerCapture(event.pointerId)) return;
      dragging ||= Math.abs(event.clientX - startX) > dragDistance;
      if (dragging) moveTo(event);
    });
    track.addEventListener("click", (event) => event.target === track && !dragging && moveTo(event)); // a tap
  }
}
