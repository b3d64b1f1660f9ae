// The parsers of docs/protocol-webtransport.md, against the vectors that Go runs too, and against mutations of those.

import assert from "node:assert/strict";
import { test } from "node:test";
import { toHex } from "../src/bytes.js";
import { decodeDatagram, encodeAck, encodeUnreliable, Receipts } from "../src/datagram.js";
import { ReckonError } from "../src/errors.js";
import { PacketSplitter, readOffer } from "../src/webtransport.js";
import { fromHex, mutations, vectors } from "./support.js";

const { offers, badOffers, streams, datagrams, malformed, acks, sequenced } = vectors("webtransport");

test("offers", () => {
  for (const { data, url, hashes } of offers) assert.deepEqual(readOffer(fromHex(data)), { url, hashes: hashes.map(fromHex) });
  for (const { about, data, error } of badOffers) {
    if (error === "version") assert.equal(readOffer(fromHex(data)), undefined, about);
    else assert.throws(() => readOffer(fromHex(data)), { code: error }, about);
  }
});

/** Returns what a stream gives when it arrives in chunks of a size. */
function split(data, size) {
  const [splitter, packets] = [new PacketSplitter(), []];
  try {
    for (let at = 0; at < data.length; at += size) for (const packet of splitter.add(data.subarray(at, at + size))) packets.push(toHex(packet));
  } catch (error) {
    assert.equal(error.code, "protocol");
    return { packets, malformed: true };
  }
  return { packets, malformed: false };
}

test("a stream gives the same packets however it is cut", () => {
  for (const { about, data, ...want } of streams) {
    for (const size of [1, 2, 3, 100]) assert.deepEqual(split(fromHex(data), size), want, about);
  }
});

test("datagrams", () => {
  for (const { about, data, ack, number = 0, state, messages = [] } of datagrams) {
    const got = decodeDatagram(fromHex(data));
    assert.deepEqual([got.ack, got.number, got.state && toHex(got.state)], [ack, number, state], about);
    assert.deepEqual(got.messages.map((message) => ({ ...message, data: toHex(message.data) })), messages, about);
    if (number === 0 && ack) assert.equal(toHex(encodeAck(ack)), data, about);
    if (number === 0 && messages.length > 0) assert.equal(toHex(encodeUnreliable(fromHex(messages[0].data))), data, about);
  }
  for (const { about, data } of malformed) assert.throws(() => decodeDatagram(fromHex(data)), { code: "protocol" }, about);
});

test("acks", () => {
  for (const { about, steps } of acks) {
    const receipts = new Receipts();
    for (const { number, taken, ...want } of steps) {
      assert.equal(receipts.take(number, 0), taken, `${about}: ${number}`);
      assert.deepEqual(receipts.ack(2.05), { ...want, held: 20 }, `${about}: ${number}`);
    }
  }
});

test("sequenced messages", () => {
  const receipts = new Receipts();
  for (const [i, { channel, onStream, after, number, delivered }] of sequenced.entries()) {
    assert.equal(onStream ? receipts.inSequenceOnStream(channel) : receipts.inSequence(channel, after, number), delivered, `step ${i}`);
  }
});

test("mutated input is read, or refused as a protocol error", () => {
  for (const [parse, seeds] of [[decodeDatagram, datagrams], [readOffer, offers]]) {
    const outcomes = new Set();
    for (const data of mutations(seeds.map(({ data }) => fromHex(data)), 5000)) {
      try {
        parse(data);
        outcomes.add("read");
      } catch (error) {
        assert.ok(error instanceof ReckonError, toHex(data));
        outcomes.add(error.code);
      }
    }
    assert.deepEqual(outcomes, new Set(["read", "protocol"]));
  }
  for (const data of mutations(streams.map(({ data }) => fromHex(data)), 2000)) assert.deepEqual(split(data, 1), split(data, 100));
});
