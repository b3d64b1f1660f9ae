// Decodes one speaker's frames with WebCodecs, and plays them with Web Audio.

import { frameSamples, JitterBuffer, sampleRate, stretch } from "./voice-jitter.js";

/** How many samples before it plays a missing frame is given up, so that there is time to conceal it. */
const lead = 20 * 48;
/** How many samples ahead of the context's clock a sound can still be started on time. */
const minLead = 256;
/** If more frames than this are in the decoder, it has stalled. */
const maxDecoding = 64;
/** An Opus packet for 20 ms with no data, which the decoder takes for a loss and conceals. */
const lostFrame = Uint8Array.of(0x48);

/** Whether an Opus packet lasts 20 ms, by its first bytes: see RFC 6716, section 3.1. @param {Uint8Array} packet */
export function lastsOneFrame([toc, count = 0]) {
  const config = toc >> 3;
  const each = config < 12 ? [10, 20, 40, 60][config % 4] : config < 16 ? [10, 20][config % 2] : [2.5, 5, 10, 20][config % 4];
  return each * [1, 2, 2, count & 63][toc & 3] === 20;
}

export class Playback {
  buffer;

  #context;
  #destination;
  #counts;
  /** @type {AudioDecoder | undefined} */
  #decoder;
  /** @type {number[]} the excess of each frame that is in the decoder */
  #decoding = [];
  #timestamp = 0;
  /** When all that has been decoded will have played. */
  #end = 0;

  /** @param {AudioNode} destination @param {number} margin @param {{frames: number, concealed: number}} counts which it adds to */
  constructor(destination, margin, counts) {
    this.buffer = new JitterBuffer(margin);
    this.#context = destination.context;
    this.#destination = destination;
    this.#counts = counts;
  }

  /** @param {number} seq @param {Uint8Array} data */
  add(seq, data) {
    if (this.#context.state === "running") this.buffer.add(seq, data, this.#now + lead);
  }

  /**
   * Decodes the frames that are next in order, however early, so that a page that is busy for a while leaves no gap.
   * A frame that is missing is waited for as long as can be.
   */
  pump() {
    const { buffer } = this;
    while (buffer.state !== "silent") {
      const now = this.#now;
      let at = Math.max(this.#end, now + minLead) + this.#decoding.length * frameSamples;
      const starts = buffer.state === "waiting";
      if (starts) at = Math.max(at, buffer.due);
      if ((starts && this.#decoding.length > 0) || (at > now + lead && (starts || !buffer.upcoming))) return;
      if (starts) this.#end = at;
      const step = buffer.next(at);
      if (step) this.#decode(step);
    }
  }

  close() {
    if (this.#decoder?.state === "configured") this.#decoder.close();
    [this.#decoder, this.#decoding] = [undefined, []];
  }

  get #now() {
    return Math.round(this.#context.currentTime * sampleRate);
  }

  /** @param {import("./voice-jitter.js").Step} step */
  #decode({ data, excess }) {
    if (this.#decoder?.state !== "configured" || this.#decoding.length === maxDecoding) this.#restart();
    const usable = data && lastsOneFrame(data);
    this.#counts.frames++;
    if (!usable) this.#counts.concealed++;
    // The excess does not yet allow for a change that is still in the decoder.
    this.#decoding.push(this.#decoding.some(Boolean) ? 0 : excess);
    this.#decoder?.decode(new EncodedAudioChunk({ type: "key", timestamp: this.#timestamp, data: usable ? data : lostFrame }));
    this.#timestamp += (frameSamples * 1e6) / sampleRate;
  }

  /** Makes a new decoder. A damaged frame closes one for good, and its frames are then played as silence. */
  #restart() {
    const skipped = this.#decoding.length;
    this.#end = Math.max(this.#end, this.#now + minLead) + skipped * frameSamples;
    this.#counts.concealed += skipped;
    this.close();
    this.#decoder = new AudioDecoder({ output: (audio) => this.#play(audio), error: () => {} });
    this.#decoder.configure({ codec: "opus", sampleRate, numberOfChannels: 1 });
  }

  /** @param {AudioData} audio */
  #play(audio) {
    const decoded = new Float32Array(frameSamples);
    audio.copyTo(decoded, { planeIndex: 0, format: "f32-planar", frameCount: Math.min(audio.numberOfFrames, frameSamples) });
    audio.close();
    const pcm = stretch(decoded.map((x) => Math.min(Math.max(x, -1), 1)), this.#decoding.shift() ?? 0);
    const buffer = new AudioBuffer({ length: pcm.length, sampleRate });
    buffer.copyToChannel(pcm, 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    const at = Math.max(this.#end, this.#now + minLead);
    source.connect(this.#destination);
    source.start(at / sampleRate);
    this.#end = at + pcm.length;
    this.pump();
  }
}
