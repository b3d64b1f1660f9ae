// Joins once by each transport, and records what both clients draw in the same frames.

import { connect } from "/reckon/index.js";

/** @param {string} url @param {"webtransport" | "websocket"} transport */
async function join(url, transport) {
  const client = await connect(url, { transport });
  client.input("clock", () => Date.now());
  return { client, runners: client.type("runner"), frames: /** @type {object[]} */ ([]) };
}

/** @param {string} url */
export async function start(url) {
  const players = [await join(url, "webtransport"), await join(url, "websocket")];
  requestAnimationFrame(function frame(now) {
    for (const { client, runners, frames } of players) {
      client.update(now);
      const Places = [...runners.values()].sort((a, b) => a.Number - b.Number).map(({ Pos }) => ({ ...Pos }));
      frames.push({ Time: performance.timeOrigin + now, Tick: client.tick, Places });
    }
    requestAnimationFrame(frame);
  });
  return players;
}
