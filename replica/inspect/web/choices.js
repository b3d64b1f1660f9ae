// What the operator has chosen. It lasts through a reload of the tab.

const storageKey = `reckon-inspector ${location.pathname}`;

export const chosen = {
  tab: "world", room: "", peer: "", entity: 0, search: "", order: "",
  /** The index of the type in the table of entities. */
  type: 0,
  /** The indexes of the types that the map leaves out. */
  hiddenTypes: /** @type {number[]} */ ([]),
  /** The middle of the map, its pixels per unit, and whether it follows the entities by itself. */
  camera: { x: 0, y: 0, scale: 1, fits: true },
};
Object.assign(chosen, JSON.parse(sessionStorage.getItem(storageKey) ?? "{}"));
addEventListener("pagehide", () => sessionStorage.setItem(storageKey, JSON.stringify(chosen)));

/** Has a "change" event after each call of choose. */
export const choices = new EventTarget();

/** @param {Partial<typeof chosen>} change */
export function choose(change) {
  Object.assign(chosen, change);
  choices.dispatchEvent(new Event("change"));
}
