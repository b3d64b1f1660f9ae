// Bytes, and "raw" strings that hold one byte in each character. Those are immutable, and
// compare as their bytes do.

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** @param {string} text */
export const toUTF8 = (text) => encoder.encode(text);

/** @param {Uint8Array} bytes */
export const fromUTF8 = (bytes) => decoder.decode(bytes);

/** Returns at most size bytes of UTF-8, cut between characters. @param {Uint8Array} bytes @param {number} size */
export function cutUTF8(bytes, size) {
  let end = Math.min(bytes.length, size);
  while ((bytes[end] & 0xc0) === 0x80) end--;
  return bytes.subarray(0, end);
}

/** @param {Uint8Array} bytes */
export function toRaw(bytes) {
  let raw = "";
  for (let at = 0; at < bytes.length; at += 4096) raw += String.fromCharCode(...bytes.subarray(at, at + 4096));
  return raw;
}

/** @param {string} raw @param {number} [size] to pad to */
export function fromRaw(raw, size = raw.length) {
  const bytes = new Uint8Array(size);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array} bytes */
export const toHex = (bytes) => Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");

/** @param {ArrayLike<number>[]} parts */
export function concat(parts) {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

/** @param {Uint8Array} bytes */
export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
