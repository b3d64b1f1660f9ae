// What can be wrong with a value that the game sends. Each text says what is sent in its place, in the words of
// the Go client: see "Values that do not fit" in docs/tags.md.

export const Problem = Object.freeze({
  nan: "the value is not a number; it is sent as zero, or as the nearest to zero in range",
  infinite: "the value is infinite; it is sent as the nearest value in range",
  range: "the value is out of range; it is sent as the nearest value in range",
  turn: "the angle or quaternion is not finite; it is sent as zero",
  ref: "the value is not an entity's ID; it is sent as 0",
  long: "the value is longer than maxlen; only its start is sent",
  crowded: "the map has more entries than maxlen; only those with the lowest keys are sent",
  key: "a key is too long or not finite; its entry is not sent",
  tooBig: "the encoded value is longer than maxlen; it is sent as the zero value",
});

/** @typedef {(problem: string) => void} Report is told when a value has to be clamped or cut */
