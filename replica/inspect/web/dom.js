// Building the page. Text only ever goes in through textContent, so what players write stays text.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(id: string, act: () => void) => void} */
export const onClick = (id, act) => byId(id).addEventListener("click", act);

/**
 * Calls act in place of sending a form.
 * @param {HTMLElement} form
 * @param {() => void} act
 */
export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} [className]
 * @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves unchanged text alone, so that a selection in it lasts.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives parent one child for each item. Children are reused, so that clicks and focus survive.
 * @template T
 * @template {HTMLElement} E
 * @param {Element} parent
 * @param {T[]} items
 * @param {() => E} create
 * @param {(element: E, item: T, index: number) => void} update
 */
export function list(parent, items, create, update) {
  while (parent.children.length > items.length) parent.lastElementChild?.remove();
  while (parent.children.length < items.length) parent.append(create());
  items.forEach((item, i) => update(/** @type {E} */ (parent.children[i]), item, i));
}

/**
 * @param {Element} parent
 * @param {number} index
 */
export const child = (parent, index) => /** @type {HTMLElement} */ (parent.children[index]);

/**
 * Calls act with the data attribute of the element in parent that is clicked.
 * @param {Element} parent
 * @param {string} key
 * @param {(value: string) => void} act
 */
export function onPick(parent, key, act) {
  parent.addEventListener("click", ({ target }) => {
    const value = /** @type {Element} */ (target).closest(`[data-${key}]`)?.getAttribute(`data-${key}`);
    if (typeof value === "string") act(value);
  });
}

/**
 * Fills a description list with terms, values and perhaps a class for each pair.
 * @param {Element} parent
 * @param {string[][]} pairs
 */
export function facts(parent, pairs) {
  list(parent, pairs, () => make("div", "", make("dt"), make("dd")), (row, [term, value, className = ""]) => {
    row.className = className;
    setText(child(row, 0), term);
    setText(child(row, 1), value);
  });
}
