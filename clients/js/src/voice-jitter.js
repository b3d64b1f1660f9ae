// An adaptive jitter buffer for one speaker. It is the same as voice/internal/jitter, which explains its states
// and its numbers. Times are in samples.

export const [sampleRate, frameSamples] = [48_000, 960];

const millisecond = 48;
const capacity = 64;
const maxConcealed = 5;
const [inTime, nearlyAll, mostlyInTime] = [0.95, 0.995, 0.9];
const [history, minHistory, meanOver] = [250, 25, 50];
const [minMargin, freeMargin, maxMargin] = [5 * millisecond, 28 * millisecond, 400 * millisecond];
const [band, maxExcess] = [12 * millisecond, 300 * millisecond];

export const firstMargin = 40 * millisecond;

const clamp = (/** @type {number} */ value, /** @type {number} */ limit) => Math.min(Math.max(value, -limit), limit);

/**
 * What to play for the next 20 ms.
 * @typedef {object} Step
 * @property {Uint8Array} [data] the frame, unless it was lost
 * @property {number} excess by how many samples the delay is too long, or if negative too short
 */

export class JitterBuffer {
  /** @type {"silent" | "waiting" | "playing"} */
  state = "silent";
  /** By how many samples a frame may be later than the average, and still be played. */
  margin;

  /** @type {({number: number, data: Uint8Array} | undefined)[]} */
  #frames = [];
  #next = 0;
  #newest = 0;
  #played = 0;
  #started = false;
  #concealed = 0;
  #transit = 0;
  #arrivals = 0;
  #leeway = 0;
  /** @type {number[]} */
  #lateness = [];

  constructor(margin = firstMargin) {
    this.margin = margin;
  }

  /** Takes a frame that arrived at now. An empty one ends a stretch of speech. @param {number} seq @param {Uint8Array} data @param {number} now */
  add(seq, data, now) {
    const number = this.#newest + (((seq - this.#newest) << 16) >> 16);
    if (!this.#started || number >= this.#next + capacity || number <= this.#newest - capacity) {
      [this.#started, this.#played, this.#newest, this.#frames] = [true, number - capacity, number, []];
      this.#wait(number);
    } else if (this.state !== "playing" && number <= this.#played) {
      return;
    } else if (this.state === "silent") {
      this.#wait(number);
    } else if (this.state === "waiting") {
      this.#next = Math.min(this.#next, number);
    }
    this.#newest = Math.max(this.#newest, number);
    this.#measure(now - number * frameSamples);
    if (number >= this.#next) this.#frames[number & (capacity - 1)] = { number, data };
  }

  /** When the next frame should begin to play. */
  get due() {
    return Math.round(this.#transit) + this.margin + this.#next * frameSamples;
  }

  /** The next frame, if it has arrived. */
  get upcoming() {
    const held = this.#frames[this.#next & (capacity - 1)];
    return held?.number === this.#next ? held.data : undefined;
  }

  /** Returns what to play from a time, or nothing for silence. @param {number} at @returns {Step | undefined} */
  next(at) {
    if (this.state === "silent" || (this.state === "waiting" && at < this.due)) return undefined;
    this.state = "playing";
    if (at - this.due > maxExcess) this.#next += Math.max(Math.min(Math.floor((at - this.due) / frameSamples), this.#newest - this.#next), 0);
    const [data, excess] = [this.upcoming, at - this.due];
    if (data?.length === 0) return this.#end(this.#next, at);
    if (data) {
      this.#concealed = 0;
    } else if (this.#next > this.#newest) {
      if (this.#concealed === maxConcealed) return this.#end(this.#newest, at);
      this.#concealed++;
    }
    if (!data && excess < -frameSamples / 2 && this.#concealed > 0) return { excess: 0 }; // not yet due, so it gets another chance
    this.#next++;
    const above = excess + this.#leeway;
    return { data, excess: above < 0 || above > band ? clamp(above, maxExcess) : 0 };
  }

  /** @param {number} first */
  #wait(first) {
    [this.state, this.#next, this.#arrivals, this.#concealed] = ["waiting", first, 0, 0];
  }

  /** @param {number} last @param {number} now @returns {undefined} */
  #end(last, now) {
    [this.state, this.#played, this.#next] = ["silent", last, last + 1];
    if (this.#newest <= last) return;
    this.#wait(last + 1);
    this.#measure(now - this.#newest * frameSamples);
  }

  /** @param {number} transit */
  #measure(transit) {
    this.#arrivals++;
    this.#transit += (transit - this.#transit) / Math.min(this.#arrivals, meanOver);
    this.#lateness.push(Math.trunc(clamp(transit - this.#transit, maxMargin)));
    if (this.#lateness.length > history) this.#lateness.shift();
    if (this.#lateness.length < minHistory) return;
    const sorted = Int32Array.from(this.#lateness).sort();
    const quantile = (/** @type {number} */ share) => sorted[Math.floor(share * sorted.length)];
    this.margin = Math.max(quantile(inTime), Math.min(quantile(nearlyAll), freeMargin), minMargin);
    this.#leeway = Math.min(this.margin - quantile(mostlyInTime) - millisecond, band / 2);
  }
}

const [minPeriod, maxPeriod, stride] = [120, frameSamples / 2, 4];
const [minLikeness, quiet, urgent] = [0.8, 3e-5, 2 * frameSamples];

/**
 * Shortens a decoded frame by one period of its pitch if excess is above 0, and lengthens it by one if that is below.
 * It leaves a frame alone in which the change would be heard.
 * @param {Float32Array<ArrayBuffer>} pcm @param {number} excess
 */
export function stretch(pcm, excess) {
  if (excess === 0) return pcm;
  const { period, likeness, power } = findPeriod(pcm);
  if (likeness < minLikeness && power > quiet && Math.abs(excess) < urgent) return pcm;
  const [from, to] = excess > 0 ? [0, period] : [period, 0];
  const result = new Float32Array(pcm.length + from - to);
  result.set(pcm.subarray(0, from));
  for (let i = 0; i < period; i++) result[from + i] = pcm[from + i] + ((pcm[to + i] - pcm[from + i]) * i) / period;
  result.set(pcm.subarray(to + period), from + period);
  return result;
}

/** Returns the length at which a frame's start best repeats itself, how well, and its power there. @param {Float32Array} pcm */
function findPeriod(pcm) {
  let best = { period: maxPeriod, likeness: -Infinity, power: 0 };
  for (let period = maxPeriod; period >= minPeriod; period -= stride) {
    let [aa, ab, bb] = [0, 0, 0];
    for (let i = 0; i < period; i += stride) {
      aa += pcm[i] ** 2;
      ab += pcm[i] * pcm[period + i];
      bb += pcm[period + i] ** 2;
    }
    const likeness = ab / Math.sqrt(aa * bb + 1e-12);
    if (likeness > best.likeness) best = { period, likeness, power: ((aa + bb) * stride) / (2 * period) };
  }
  return best;
}
