// Runs on the audio thread, and posts what the microphone hears in frames.

const { AudioWorkletProcessor, registerProcessor } = /** @type {any} */ (globalThis);

registerProcessor("reckon-microphone", class extends AudioWorkletProcessor {
  #frame = new Float32Array(960);
  #filled = 0;
  #open = true;

  constructor() {
    super();
    this.port.onmessage = () => (this.#open = false);
  }

  /** @param {Float32Array[][]} inputs */
  process([[samples = new Float32Array()]]) {
    for (const sample of samples) {
      this.#frame[this.#filled++] = sample;
      if (this.#filled < this.#frame.length) continue;
      this.port.postMessage(this.#frame);
      this.#filled = 0;
    }
    return this.#open;
  }
});

export {};
