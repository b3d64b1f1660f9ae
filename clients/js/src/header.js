// The header of a state packet, and the gaps between its entries: see "State packets" in docs/protocol-state.md.

import { must } from "./errors.js";
import { maxTick } from "./welcome.js";

export const slotBits = 20;
const longestRun = 15;
const maxParts = 1 << 16;
const maxSkipped = 255;

/**
 * @typedef {import("./bits.js").Reader} Reader
 *
 * @typedef {object} Header
 * @property {number} tick
 * @property {number} acked the tick up to which the server knows whether each packet was delivered
 * @property {number} shift how many low bits of each gap are written plainly
 * @property {number} part how many packets of this tick were sent before this one
 * @property {boolean} more another packet of this tick follows
 * @property {boolean} holds the tick may have hold entries
 * @property {boolean} partial the tick leaves out keyframes that are due, with no hold in their place
 * @property {boolean} resent it is a second copy of some keyframes of a lost packet, and says nothing else
 * @property {number} skipped how many ticks just before this one had no packet
 * @property {boolean} withheld the client may have lacked a keyframe on those ticks
 */

/** @param {Reader} r @param {number} before the tick of the nearest packet with a lower number @returns {Header} */
export function readHeader(r, before) {
  let short = r.flag();
  let tick = readTick(r, short, before);
  // No packet is of tick 0, so the long form of that marks an extended header.
  const extended = !short && tick === 0;
  if (extended) {
    short = r.flag();
    tick = readTick(r, short, before);
  }
  must(tick <= maxTick, "a tick is out of range");
  const acked = tick - r.gamma(tick - 1) - 1;
  const header = { tick, acked, shift: r.gamma(slotBits), part: 0, more: false, holds: false, partial: false, resent: false, skipped: 0, withheld: false };
  if (!extended) return header;
  header.part = r.gamma(maxParts - 1);
  if (header.part === 0) [header.skipped, header.withheld] = [r.gamma(maxSkipped), r.flag()];
  [header.more, header.holds, header.partial, header.resent] = [r.flag(), r.flag(), r.flag(), r.flag()];
  return header;
}

/** @param {Reader} r @param {boolean} short @param {number} before */
const readTick = (r, short, before) => (short ? before + ((r.bits(5) - (before % 32) + 32) % 32) : r.uint());

/** Returns how many slots are skipped before the next entry. @param {Reader} r @param {number} shift */
export function readGap(r, shift) {
  let run = 0;
  for (; !r.flag(); run++) must(run < longestRun, "malformed gap");
  return run === longestRun ? r.bits(slotBits) : run * 2 ** shift + r.bits(shift);
}
