// Hands each of the server's messages to the part of the client that it is for. Those that concern the
// connection itself, such as a welcome or a redirect, never get here: see connection.js.

import { must } from "./errors.js";
import { Kind } from "./message.js";

/** @param {import("./session.js").Session} session @param {import("./message.js").Message} message @param {number} arrived */
export function handleMessage({ connection, epoch, inputs, relay, rpc }, message, arrived) {
  if (relay.take(message)) return;
  switch (message.kind) {
    case Kind.synced:
      epoch.syncedAt = message.tick;
      return;
    case Kind.bulk:
      if (message.number !== epoch.welcome.epoch) return;
      connection.send({ kind: Kind.gotBulk, number: message.number });
      return epoch.mirror.packets.applyBulk(message.body);
    case Kind.hold:
      return inputs.hold(message.number);
    case Kind.shift:
      return inputs.shift(message, epoch.welcome.tickRate);
    case Kind.override:
      return epoch.writes.handleOverride(message);
    case Kind.missed:
      return rpc.waiting.stopWaitingFor(message.entity, message.tick, arrived);
    default:
      must(message.kind >= Kind.event && message.kind <= Kind.reply, `message of unknown kind ${message.kind}`);
      return rpc.handleMessage(message, epoch.welcome.messages, arrived);
  }
}
