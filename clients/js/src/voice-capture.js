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
 * @typedef {{epoch: number, channel: number, bitrate: number}} Route where and how a frame is to go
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
   * Each stretch of speech has an encoder of its own, so that nothing said on one route can leave on another.
   * @type {{encoder: AudioEncoder, route: Route, heads: Head[]} | undefined}
   */
  #speech;

  /** @param {(head: Head, data: Uint8Array) => void} send @param {(error: Error) => void} fail */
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
    if (this.#open === 0 || last?.epoch !== route.epoch || last.channel !== route.channel) this.#finish(true);
    else if (last.bitrate !== route.bitrate) this.#finish(false);
    if (this.#open === 0) return;
    this.#speech ??= this.#begin(route);
    this.#seq++;
    this.#speech.heads.push({ ...route, level, seq: this.#seq });
    const timestamp = this.#seq * frameMicroseconds;
    const audio = new AudioData({ format: "f32", sampleRate, numberOfChannels: 1, numberOfFrames: frameSamples, timestamp, data: pcm });
    if (this.#speech.encoder.state === "configured") this.#speech.encoder.encode(audio);
    audio.close();
  }

  /** Tells the listeners that no more follows. */
  stop() {
    this.#open = 0;
    this.#finish(true);
  }

  /** @param {Route} route */
  #begin(route) {
    /** @type {Head[]} */
    const heads = [];
    const output = (/** @type {EncodedAudioChunk} */ chunk) => {
      const [head, data] = [heads.shift(), new Uint8Array(chunk.byteLength)];
      chunk.copyTo(data);
      if (head && data.length <= maxFrame) this.#send(head, data);
    };
    const encoder = new AudioEncoder({ output, error: this.#fail });
    const opus = { frameDuration: frameMicroseconds, application: "voip", useinbandfec: true, packetlossperc: 10 };
    encoder.configure({ codec: "opus", sampleRate, numberOfChannels: 1, bitrate: route.bitrate, bitrateMode: "constant", opus });
    return { encoder, route, heads };
  }

  /** Closes the encoder once its frames have left. @param {boolean} ends whether the speech does too */
  #finish(ends) {
    if (!this.#speech) return;
    const { encoder, route } = this.#speech;
    this.#speech = undefined;
    if (ends) this.#seq++;
    const end = { ...route, level: silence, seq: this.#seq };
    const close = () => {
      if (encoder.state !== "closed") encoder.close();
      if (ends) this.#send(end, new Uint8Array());
    };
    encoder.flush().then(close, close);
  }
}
