// Building elements. A string always becomes a text node, so no name or message is ever markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * An attribute that is a function is a listener: `onclick`.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {...Content} content
 */
export function el(tag, attributes, ...content) {
  return furnish(document.createElement(tag), attributes, content);
}

/**
 * @param {string} tag
 * @param {Attributes | string} [attributes]
 * @param {...Content} content
 */
export function svg(tag, attributes, ...content) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | string | undefined} attributes
 * @param {Content[]} content
 */
function furnish(element, attributes, content) {
  const all = typeof attributes === "string" ? { class: attributes } : (attributes ?? {});
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...content);
  return element;
}

/** @param {unknown} value */
const isPresent = (value) => value !== null && value !== undefined && value !== false;

/**
 * @param {Element} element
 * @param {...Content} content
 */
export function fill(element, ...content) {
  const leaves = content.flat(2).filter((leaf) => leaf !== "" && isPresent(leaf));
  element.replaceChildren(...leaves.map((leaf) => (leaf instanceof Node ? leaf : String(leaf))));
}

/**
 * Keeps a container equal to a list that changes. An unchanged item keeps its element, and with it
 * the focus, the selection and what was typed. An item that changes must be a new object.
 * @template T
 * @param {Element} container
 * @param {(item: T) => string | number} keyOf
 * @param {(item: T) => HTMLElement} draw
 * @returns {(items: T[]) => void}
 */
export function keyed(container, keyOf, draw) {
  /** @type {Map<string | number, {item: T, print: string, element: HTMLElement}>} */
  let drawn = new Map();
  return (items) => {
    const before = drawn;
    drawn = new Map();
    const focused = document.activeElement;
    let successor;
    for (const item of items) {
      const old = before.get(keyOf(item));
      const print = old?.item === item ? old.print : JSON.stringify(item);
      const element = old?.print === print ? old.element : draw(item);
      if (old && old.element !== element) {
        element.toggleAttribute("open", old.element.hasAttribute("open"));
        if (old.element.contains(focused)) successor = element;
      }
      drawn.set(keyOf(item), { item, print, element });
    }
    const wanted = new Set([...drawn.values()].map(({ element }) => element));
    for (const { element } of before.values()) if (!wanted.has(element)) element.remove();
    let place = container.firstChild;
    for (const element of wanted) {
      if (element === place) place = place.nextSibling;
      else container.insertBefore(element, place);
    }
    const control = successor?.querySelector("a, summary, button");
    if (control instanceof HTMLElement) control.focus({ preventScroll: true });
  };
}

/**
 * A part of a page that is drawn again only when its data differs.
 * @template T
 * @param {(data: T) => Content} draw
 */
export function slot(draw) {
  const element = el("div", "slot");
  const update = keyed(
    element,
    () => 0,
    (/** @type {T} */ data) => el("div", "slot", draw(data)),
  );
  return { element, show: (/** @type {T} */ data) => update([data]) };
}
