// Voice chat for Reckon's client, in browsers. docs/voice.md is its manual.

import { ReckonError } from "./errors.js";
import { relayOf } from "./relay.js";
import { Mode } from "./socket.js";
import { Capture, openMicrophone } from "./voice-capture.js";
import { firstMargin, sampleRate } from "./voice-jitter.js";
import { Playback } from "./voice-playback.js";
import { decodeVoice, encodeListen, encodeSpeak, eventName, maxMuted, VoiceKind } from "./voice-wire.js";

/** Milliseconds after its latest frame for which a player counts as speaking, and for which its decoder is kept. */
const [speakingFor, streamLife] = [250, 30_000];
const maxStreams = 64;
/** The status until the server has told it. */
const noStatus = { muted: false, bitrate: 0, lowBitrate: 0 };
/** Milliseconds between looks for frames that are overdue. */
const pumpInterval = 5;
/** Seconds in which a change of gain or pan is mostly made. A step would click. */
const glide = 0.02;
/** A browser lets a page make sound only after one of these. */
const gestures = ["pointerup", "keydown"];

/** A player who is being heard, as the server describes it. */
class Speaker {
  /** Its client's id. */
  player = "";
  /** The ID of the entity that it speaks from, or 0 if the listener may not see that. The client may have yet to draw it. */
  entity = 0;
  channel = 0;
  /** Whether it is heard by a rule that needs no sight. Play it at the same volume wherever it is. */
  radio = false;
  /** Its sound, in mono. To place it in three dimensions, disconnect this and connect it to a PannerNode. */
  output;

  #panner;

  /** @param {AudioNode} destination */
  constructor(destination) {
    this.output = new GainNode(destination.context);
    this.#panner = new StereoPannerNode(destination.context);
    this.output.connect(this.#panner).connect(destination);
  }

  /** Sets how loud it is, where 1 is as spoken, and where from: -1 is the left, and 1 the right. @param {number} gain */
  place(gain, pan = 0) {
    const { currentTime } = this.output.context;
    this.output.gain.setTargetAtTime(gain, currentTime, glide);
    this.#panner.pan.setTargetAtTime(Math.min(Math.max(pan, -1), 1), currentTime, glide);
  }
}

/** @typedef {{speaker: Speaker, playback: Playback, heardAt: number}} Stream */

/** A player's end of voice. It hears from the start, and the microphone stays off until openMicrophone. */
export class Voice {
  /** Whether this page can have voice. It needs WebCodecs, which browsers give only to https and localhost. */
  static get supported() {
    return ["AudioDecoder", "AudioEncoder", "AudioWorkletNode"].every((name) => name in globalThis);
  }

  /** All speakers pass through this on their way to the context's destination. Its gain is the volume of voice. */
  output;

  #client;
  #relay;
  #context;
  #ownsContext;
  #capture;
  #closing = new AbortController();
  /** @type {Promise<() => void> | undefined} resolves to what closes the microphone */
  #microphone;
  #microphoneOpen = false;
  #talking = false;
  #channel = 0;
  #status = noStatus;
  #deaf = false;
  /** @type {Set<string>} */
  #mutes = new Set();
  #listenDue = false;
  /** @type {Map<number, Stream>} by the server's number for the speaker, the one heard last at the end */
  #streams = new Map();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #counts = { frames: 0, concealed: 0 };
  #margin = firstMargin;

  /** @param {import("./client.js").Client} client @param {{context?: AudioContext}} [options] context must run at 48,000 Hz */
  constructor(client, { context } = {}) {
    const relay = relayOf.get(client);
    if (!relay || relay.receiver) throw new TypeError("voice needs a client from connect that has no voice yet");
    if (!Voice.supported) throw new TypeError("voice needs WebCodecs, which browsers give only to pages on https or localhost");
    if (context && context.sampleRate !== sampleRate) throw new TypeError(`voice needs an AudioContext with a sampleRate of ${sampleRate}`);
    this.#client = client;
    this.#relay = relay;
    this.#context = context ?? new AudioContext({ sampleRate, latencyHint: "interactive" });
    this.#ownsContext = !context;
    this.output = new GainNode(this.#context);
    this.output.connect(this.#context.destination);
    this.#capture = new Capture(
      (head, encoded) => relay.send(encodeSpeak(head, ...encoded), Mode.unreliable),
      (error) => {
        this.closeMicrophone();
        reportError(error);
      },
    );
    const { signal } = this.#closing;
    if (!context) for (const name of gestures) addEventListener(name, () => void this.#context.resume(), { signal, capture: true });
    signal.addEventListener("abort", client.onClose(() => this.close()));
    relay.receiver = { event: eventName, beginEpoch: () => this.#beginEpoch(), handle: (body) => this.#handle(body) };
    this.#listen();
  }

  /**
   * Asks the player for the microphone, and rejects as getUserMedia does. Nothing is sent unless talking is set.
   * @param {MediaTrackConstraints} [constraints] such as a deviceId. Echo cancellation and the like are on unless they say otherwise.
   */
  async openMicrophone(constraints = {}) {
    if (this.#closing.signal.aborted) throw new ReckonError("closed", "voice has been closed");
    this.closeMicrophone();
    const record = (/** @type {Float32Array<ArrayBuffer>} */ pcm) => opening === this.#microphone && this.#record(pcm);
    /** @type {Promise<() => void>} */
    const opening = openMicrophone(this.#context, constraints, record, () => this.closeMicrophone());
    this.#microphone = opening;
    await opening;
    if (opening === this.#microphone) this.#microphoneOpen = true;
  }

  /** Gives the microphone back, even if the player has yet to grant it. */
  closeMicrophone() {
    this.#microphone?.then((close) => close(), () => {}); // openMicrophone has reported a failure
    [this.#microphone, this.#microphoneOpen] = [undefined, false];
    this.#capture.stop();
  }

  get microphoneOpen() {
    return this.#microphoneOpen;
  }

  /** Whether what the microphone hears is sent: set it while the key is held. Silence is never sent. */
  get talking() {
    return this.#talking;
  }

  set talking(talking) {
    this.#talking = Boolean(talking);
    if (!talking) this.#capture.stop();
  }

  /** The channel of what is spoken, from 0 to 255, for the server's Channel rule. */
  get channel() {
    return this.#channel;
  }

  set channel(channel) {
    if (channel !== (channel & 255)) throw new RangeError("a channel is a whole number from 0 to 255");
    this.#channel = channel;
  }

  /** Whether the client is in a room that has voice. After joining, moving or resuming, it takes a round trip to learn that. */
  get available() {
    return this.#status.bitrate > 0 && this.#client.connected;
  }

  /** Whether the server has muted this player. */
  get muted() {
    return this.#status.muted;
  }

  /** The players who are speaking. */
  get speakers() {
    const since = performance.now() - speakingFor;
    return [...this.#streams.values()].filter(({ speaker, heardAt }) => speaker.player && heardAt > since).map(({ speaker }) => speaker);
  }

  /**
   * Stops a player's voice, or lets it be heard again. The server then sends none of it. That holds through every resume,
   * move and handoff. It throws "tooLarge" if 1,024 others are muted already.
   * @param {string} player @param {boolean} muted
   */
  setMuted(player, muted) {
    if (!/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(player)) throw new TypeError("a player is named by its client's id, which is a UUID");
    player = player.toLowerCase();
    if (this.#mutes.has(player) === Boolean(muted)) return;
    if (muted && this.#mutes.size === maxMuted) throw new ReckonError("tooLarge", `${maxMuted} players are muted already`);
    if (muted) this.#mutes.add(player);
    else this.#mutes.delete(player);
    this.#listen();
  }

  /** Whether everyone is muted. The player can still speak. */
  get deaf() {
    return this.#deaf;
  }

  set deaf(deaf) {
    if (this.#deaf === Boolean(deaf)) return;
    this.#deaf = !this.#deaf;
    this.#listen();
  }

  /** The frames played so far, those of them that were concealed, and by how many milliseconds one may be later than the average. */
  get stats() {
    return { ...this.#counts, margin: (this.#margin * 1000) / sampleRate };
  }

  /** Ends voice, and leaves the client connected. Closing the client does it too. */
  close() {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.closeMicrophone();
    this.#relay.send(encodeListen(this.#relay.epoch, true, []), Mode.ordered);
    this.#relay.receiver = undefined;
    this.#status = noStatus;
    this.#forget(() => true);
    this.output.disconnect();
    if (this.#ownsContext) void this.#context.close();
  }

  #beginEpoch() {
    this.#status = noStatus;
    this.#forget(() => true);
    this.#listen();
  }

  /** Tells the server whom the player hears, once for any number of changes in a row. */
  #listen() {
    this.#forget(({ speaker }) => this.#silences(speaker.player));
    if (this.#listenDue) return;
    this.#listenDue = true;
    queueMicrotask(() => {
      this.#listenDue = false;
      if (!this.#closing.signal.aborted) this.#relay.send(encodeListen(this.#relay.epoch, this.#deaf, this.#mutes), Mode.ordered);
    });
  }

  /** @param {string} player */
  #silences(player) {
    return this.#deaf || this.#mutes.has(player);
  }

  /** @param {Float32Array<ArrayBuffer>} pcm */
  #record(pcm) {
    if (!this.#talking || !this.available || this.muted) return this.#capture.stop();
    const { bitrate, lowBitrate } = this.#status;
    this.#capture.add(pcm, { epoch: this.#relay.epoch, channel: this.#channel, bitrates: lowBitrate < bitrate ? [bitrate, lowBitrate] : [bitrate] });
  }

  /** @param {Uint8Array} body */
  #handle(body) {
    const { kind, epoch, muted = false, bitrate = 0, lowBitrate = 0, frames = [] } = decodeVoice(body);
    if (epoch !== this.#relay.epoch) return;
    if (kind === VoiceKind.status) this.#status = { muted, bitrate, lowBitrate };
    if (kind === VoiceKind.ask) this.#listen();
    for (const { speaker, description, seq, data } of frames) {
      const stream = this.#streamOf(speaker);
      if (description && !this.#silences(description.player)) Object.assign(stream.speaker, description);
      stream.playback.add(seq, data);
      this.#margin = stream.playback.buffer.margin;
    }
    this.#pump();
  }

  /** @param {number} number */
  #streamOf(number) {
    let stream = this.#streams.get(number);
    if (!stream) {
      const [stalest] = this.#streams.values();
      if (this.#streams.size === maxStreams) this.#forget((other) => other === stalest);
      const speaker = new Speaker(this.output);
      stream = { speaker, playback: new Playback(speaker.output, this.#margin, this.#counts), heardAt: 0 };
    }
    stream.heardAt = performance.now();
    this.#streams.delete(number);
    this.#streams.set(number, stream);
    return stream;
  }

  /** Plays what is due, and sets the timer while more will be. A speaker who has yet to be described is not played. */
  #pump() {
    clearTimeout(this.#timer);
    const now = performance.now();
    this.#forget(({ heardAt }) => now - heardAt > streamLife);
    const playing = [...this.#streams.values()].filter(({ speaker, playback }) => speaker.player && playback.buffer.state !== "silent");
    for (const { playback } of playing) playback.pump();
    if (playing.length > 0) this.#timer = setTimeout(() => this.#pump(), pumpInterval);
  }

  /** @param {(stream: Stream) => boolean} unwanted */
  #forget(unwanted) {
    for (const [number, stream] of this.#streams) {
      if (!unwanted(stream)) continue;
      stream.playback.close();
      stream.speaker.output.disconnect();
      this.#streams.delete(number);
    }
  }
}
