// How the API uses the types that "reckon gen ts" writes for a game: see docs/typescript.md. This module has no code.

/**
 * The form of a generated Game. Where none is given it is any, which checks nothing.
 * @typedef {object} Game
 * @property {string} name
 * @property {Record<string, any>} types
 * @property {Record<string, any>} inputs
 * @property {Record<string, any>} events
 * @property {Record<string, {request: any, reply: any}>} calls
 */

/**
 * The names in one part of a Game.
 * @template Part
 * @typedef {keyof Part & string} Name
 */

/**
 * What may be sent as a T: a T, which may be read-only, with the text of a UUID for its bytes.
 * @template T
 * @typedef {unknown extends T ? unknown
 *   : T extends Uint8Array ? ("ownCodec" extends keyof T ? T | string : T)
 *   : T extends Date ? T
 *   : T extends Map<infer K, infer V> ? ReadonlyMap<Sent<K>, Sent<V>>
 *   : T extends Set<infer K> ? ReadonlySet<Sent<K>>
 *   : T extends (infer E)[] ? (E[] extends T ? readonly Sent<E>[] : {readonly [I in keyof T]: Sent<T[I]>})
 *   : T extends object ? {readonly [K in keyof T]: Sent<T[K]>}
 *   : T} Sent
 */

/**
 * Refuses the properties of V that T lacks. TypeScript does so by itself for an argument, but not for what a function returns.
 * @template V, T
 * @typedef {unknown extends T ? unknown : [V] extends [object] ? Record<Exclude<keyof V, keyof NonNullable<T>>, never> : unknown} NoMore
 */

/**
 * A T from which any field may be left out, at any depth.
 * @template T
 * @typedef {unknown extends T ? object : {[K in keyof T]?: T[K] extends Record<string, unknown> ? Sparse<T[K]> : T[K]}} Sparse
 */

/**
 * The names of the messages that need no value, because theirs is an empty struct or may be nil.
 * @template Values by name
 * @typedef {{[N in Name<Values>]: null extends Values[N] ? N : Values[N] extends Record<string, never> ? N : never}[Name<Values>]} Valueless
 */

/**
 * What may answer a call whose reply is a T. Nothing will do for an empty struct.
 * @template T
 * @typedef {Sent<T> | ([T] extends [Record<string, never>] ? void : never)} Reply
 */

/**
 * The request of each call.
 * @template {Game} G
 * @typedef {{[N in keyof G["calls"]]: G["calls"][N]["request"]}} Requests
 */

export {};
