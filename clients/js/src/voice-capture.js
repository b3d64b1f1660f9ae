// Records the microphone with Web Audio, and encodes it with WebCodecs.

import { frameSamples, sampleRate } from "./voice-jitter.js";
import { maxFrame, silence } from "./voice-wire.js";

/** After hangover frames that are quieter than gateLevel, in decibels below full scale, none is sent until there is sound again. */
const [gateLevel, hangover] = [60, 15];
const frameMicroseconds = (frameSamples * 1e6) / sampleRate;

/**
 * Asks for the microphone, and calls f with each frame that it hears. It resolves to the function that closes it.
 * @param {AudioContext} context @param {MediaTrackConstraints} constraints @param {(pcm: Float32Array<ArrayBuffer>) => void} f
 * @param {() => void} ended is called if the device goes, or the player takes the permission back
 */
export async function openMicrophone(context, constraints, f, ended) {
  await context.audioWorklet.addModule(new URL("./voice-worklet.js", import.meta.url));
  const audio = { echoCancellation: true, noiseSuppression: true, autoGainControl: true, ...constraints };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const release = () => stream.getTracks().forEach((track) => track.stop());
  try {
    const source = new MediaStreamAudioSourceNode(context, { mediaStream: stream });
    const node = new AudioWorkletNode(context, "reckon-microphone", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    node.port.onmessage = ({ data }) => f(data);
    source.connect(node);
    stream.getAudioTracks()[0].onended = ended;
    return () => {
      release();
      source.disconnect();
      node.port.onmessage = null;
      node.port.postMessage("close");
    };
  } catch (error) {
    release();
    throw error;
  }
}

/**
 * @typedef {{epoch: number, channel: number, bitrates: number[]}} Route where a frame is to go, and the bitrates of it and of any copy
 * @typedef {Route & {level: number, seq: number}} Head
 */

/** Turns frames of samples into frames of Opus, and leaves out silence. */
export class Capture {
  #send;
  #fail;
  #seq = 0;
  /** For how many more quiet frames the speech goes on. */
  #open = 0;
  /**
   * Each stretch of speech has encoders of its own, so that nothing said on one route can leave on another.
   * @type {{encoders: AudioEncoder[], route: Route, heads: Head[]} | undefined}
   */
  #speech;

  /** @param {(head: Head, encoded: Uint8Array[]) => void} send @param {(error: Error) => void} fail */
  constructor(send, fail) {
    this.#send = send;
    this.#fail = fail;
  }

  /** @param {Float32Array<ArrayBuffer>} pcm @param {Route} route */
  add(pcm, route) {
    const power = pcm.reduce((sum, x) => sum + x * x, 0) / pcm.length;
    const level = Math.floor(Math.min(Math.max(-10 * Math.log10(power), 0), silence));
    this.#open = level < gateLevel ? hangover + 1 : Math.max(this.#open - 1, 0);
    const last = this.#speech?.route;
    if (this.#open === 0 || last?.epoch !== route.epoch || last.channel !== route.channel) this.#finish();
    if (this.#open === 0) return;
    this.#speech ??= this.#begin(route);
    this.#seq++;
    this.#speech.heads.push({ ...route, level, seq: this.#seq });
    const timestamp = this.#seq * frameMicroseconds;
    const audio = new AudioData({ format: "f32", sampleRate, numberOfChannels: 1, numberOfFrames: frameSamples, timestamp, data: pcm });
    for (const encoder of this.#speech.encoders) if (encoder.state === "configured") encoder.encode(audio);
    audio.close();
  }

  /** Tells the listeners that no more follows. */
  stop() {
    this.#open = 0;
    this.#finish();
  }

  /** @param {Route} route */
  #begin(route) {
    /** @type {Head[]} */
    const heads = [];
    /** @type {Uint8Array[][]} what each encoder has made, and is waiting for the other's */
    const made = route.bitrates.map(() => []);
    const encoders = route.bitrates.map((bitrate, i) => {
      const output = (/** @type {EncodedAudioChunk} */ chunk) => {
        const data = new Uint8Array(chunk.byteLength);
        chunk.copyTo(data);
        made[i].push(data);
        if (made.some((queue) => queue.length === 0)) return;
        const [head, encoded] = [heads.shift(), made.flatMap((queue) => queue.splice(0, 1))];
        if (head && encoded.every(({ length }) => length <= maxFrame)) this.#send(head, encoded);
      };
      const encoder = new AudioEncoder({ output, error: this.#fail });
      const opus = { frameDuration: frameMicroseconds, application: "voip", useinbandfec: true, packetlossperc: 10 };
      encoder.configure({ codec: "opus", sampleRate, numberOfChannels: 1, bitrate, bitrateMode: "constant", opus });
      return encoder;
    });
    return { encoders, route, heads };
  }

  /** Ends the speech, and closes its encoders, once their frames have left. */
  #finish() {
    if (!this.#speech) return;
    const { encoders, route } = this.#speech;
    this.#speech = undefined;
    this.#seq++;
    const end = { ...route, level: silence, seq: this.#seq };
    void Promise.allSettled(encoders.map((encoder) => encoder.flush())).then(() => {
      for (const encoder of encoders) if (encoder.state !== "closed") encoder.close();
      this.#send(end, []);
    });
  }
}
