// How figures, names and types are shown.

const palette = ["#4cc9f0", "#ffb454", "#7ee0a3", "#f78fb3", "#a994ff", "#f2e063", "#ff7a6b", "#5fd7cf", "#b9c6d8", "#c3e26b"];

/** @param {number} type its index */
export const colourOf = (type) => palette[type % palette.length];

/**
 * Rounds to about three digits.
 * @param {number} value
 */
export const short = (value) => (value === 0 ? "0" : value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2));
/** @param {number} value */
export const count = (value) => value.toLocaleString("en");
/** @param {number} ms */
export const millis = (ms) => `${short(ms)} ms`;
/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
/** @param {number} bytes a second */
export const rate = (bytes) => (bytes >= 1e6 ? `${short(bytes / 1e6)} MB/s` : bytes >= 1e3 ? `${short(bytes / 1e3)} kB/s` : `${Math.round(bytes)} B/s`);
/** @param {{id: string, identity: string}} peer */
export const nameOf = (peer) => peer.identity || peer.id.slice(0, 8);
/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
