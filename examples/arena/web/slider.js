import { element, write } from "/shared/page.js";

/** A range input that moves through a list of values. */
export class Slider {
  #id;
  #values;
  #format;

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
      this.#show();
      write("lesson", lesson);
      moved(this.value);
    });
  }

  get value() {
    return this.#values[this.input.valueAsNumber];
  }

  set value(value) {
    this.input.valueAsNumber = this.#values.indexOf(value);
    this.#show();
  }

  #show() {
    write(`${this.#id}-value`, (this.input.ariaValueText = this.#format(this.value)));
    this.input.style.setProperty("--part", `${(100 * this.input.valueAsNumber) / Number(this.input.max)}%`);
  }
}
