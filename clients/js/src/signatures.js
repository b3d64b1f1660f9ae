// The types of the server's events, against which a value is checked before it is sent. The server would
// end the connection over one that it cannot read.

import { must, ReckonError, warnOfUnknownField } from "./errors.js";
import { entriesOf } from "./msgpack.js";

/**
 * @typedef {object} Shape see "Events and calls" in docs/protocol-events.md
 * @property {string} kind
 * @property {number} [bits]
 * @property {number} [len]
 * @property {number} [key]
 * @property {number} [elem]
 * @property {{name: string, alias?: string, shape: number}[]} [fields]
 */

export class Signatures {
  #signatures;
  /** @type {Shape[]} */
  #shapes;
  /** @type {Set<string>} the events and calls about whose unknown fields the game has been warned */
  #reported = new Set();

  /** Checks what came from the server. @param {any[]} signatures @param {any} shapes */
  constructor(signatures, shapes) {
    const names = (/** @type {any} */ index) => Number.isInteger(index) && index >= 0 && index < shapes.length;
    const isShape = (/** @type {any} */ shape) => {
      const { kind, bits = 0, len = 0, key = 0, elem = 0, fields = [] } = shape ?? {};
      return typeof kind === "string" && [0, 8, 16, 32, 64].includes(bits) && Number.isInteger(len) && names(key) && names(elem) &&
        Array.isArray(fields) && fields.every((field) => typeof field?.name === "string" && names(field.shape));
    };
    must(
      Array.isArray(shapes) && shapes.every(isShape) && signatures.every((signature) => Array.isArray(signature) && signature.every(names)),
      "the description of an event's type is malformed",
    );
    this.#signatures = signatures;
    this.#shapes = shapes;
  }

  /**
   * Throws unless the server can read a value as the event at an index.
   * @param {number} index @param {string} name @param {unknown} value which pack has accepted
   */
  checkEvent(index, name, value) {
    const signature = this.#signatures[index];
    if (!signature?.length) return;
    const problem = signature.length > 1 ? "it is a call" : this.#misfit(name, signature[0], value);
    if (problem) throw new ReckonError("schema", `cannot send "${name}": ${problem}`);
  }

  /**
   * Warns of unknown fields in a call's request. One that does not fit is left for the server to refuse.
   * @param {number} index @param {string} name @param {unknown} request which pack has accepted
   */
  checkRequest(index, name, request) {
    const signature = this.#signatures[index];
    if (signature?.length) this.#misfit(name, signature[0], request);
  }

  /**
   * Returns why a value does not fit a shape, if it does not. It warns of the first unknown field in each event or call.
   * @param {string} message its name @param {number} index @param {any} value @returns {string | undefined}
   */
  #misfit(message, index, value) {
    const shape = this.#shapes[index];
    if (value == null || shape.kind === "any") return undefined;
    if (!isOfKind(shape, value)) return `the server has ${shape.kind}${shape.bits ?? ""}${shape.len ? ` of ${shape.len}` : ""}`;
    const { kind, key = 0, elem = 0, fields = [] } = shape;
    if (kind === "list") return firstOf(value, (item) => this.#misfit(message, elem, item));
    if (kind === "map") {
      const keyKind = this.#shapes[key].kind;
      return firstOf(entriesOf(value), ([k, item]) => this.#misfit(message, key, parseKey(keyKind, k)) ?? this.#misfit(message, elem, item));
    }
    if (kind !== "struct" && kind !== "tuple") return undefined;
    return firstOf(Array.isArray(value) ? [...value.entries()] : entriesOf(value), ([k, item]) => {
      const field = Array.isArray(value) ? fields[Number(k)] : fields.find(({ name, alias }) => k === name || k === alias);
      if (!field && !this.#reported.has(message)) {
        this.#reported.add(message);
        warnOfUnknownField(message, String(k), fields);
      }
      const problem = field && this.#misfit(message, field.shape, item);
      return problem && `field ${field.name}: ${problem}`;
    });
  }
}

/** @template T @param {Iterable<T>} items @param {(item: T) => string | undefined} problemOf */
function firstOf(items, problemOf) {
  for (const item of items) {
    const problem = problemOf(item);
    if (problem) return problem;
  }
  return undefined;
}

/** The server reads a key that is a number or a boolean from its text too. @param {string} kind @param {unknown} key */
function parseKey(kind, key) {
  if (typeof key !== "string") return key;
  if (kind === "bool") return ["true", "false"].includes(key) || key;
  if (kind === "int" || kind === "uint") return /^-?\d+$/.test(key) ? BigInt(key) : key;
  return kind === "float" && key !== "" && String(Number(key)) === key ? Number(key) : key;
}

/** Looks at the value itself, and not at what it holds. @param {Shape} shape @param {any} value */
function isOfKind({ kind, bits = 0, len = Infinity, fields = [] }, value) {
  const isBytes = value instanceof ArrayBuffer || ArrayBuffer.isView(value);
  const isText = isBytes || typeof value === "string";
  const isMap = typeof value === "object" && !isBytes && !Array.isArray(value) && !(value instanceof Date);
  const isInteger = typeof value === "bigint" || Number.isSafeInteger(value);
  switch (kind) {
    case "bool": return typeof value === "boolean";
    case "int": return isInteger && value >= -(2 ** (bits - 1)) && value < 2 ** (bits - 1);
    case "uint": return isInteger && value >= 0 && value < 2 ** bits;
    case "float": return isInteger || typeof value === "number";
    case "time": return isText || value instanceof Date;
    case "bytes": return (isText || Array.isArray(value)) && (isBytes ? value.byteLength : value.length) <= len;
    case "list": return Array.isArray(value) && value.length <= len;
    case "map": return isMap;
    case "struct": case "tuple": return isMap || (Array.isArray(value) && [0, fields.length].includes(value.length));
    default: return isText;
  }
}
