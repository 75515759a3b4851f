// Tables, and lists that load a page at a time.

import { current, remember } from "../address.js";
import { el, fill, keyed } from "../dom.js";
import { button } from "./buttons.js";
import { failure } from "./states.js";

const PAGE = 50;
const LARGEST_PAGE = 1000;

/**
 * @template T
 * @typedef {object} Column
 * @property {Content} title
 * @property {(item: T) => Content} cell
 * @property {string} [style] `main` takes the spare width, `wide-only` is left out on a phone.
 */

/**
 * @template T
 * @typedef {{element: HTMLElement, keyOf: (item: T) => string | number, show: (items: T[]) => void}} Rows
 */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {(item: T) => string | number} keyOf
 * @returns {Rows<T>}
 */
export function table(columns, keyOf) {
  const body = el("tbody");
  const titles = columns.map(({ title, style }) => el("th", { class: style, scope: "col" }, title));
  const row = (/** @type {T} */ item) =>
    el(
      "tr",
      {},
      columns.map(({ cell, style }) => el("td", { class: style }, cell(item))),
    );
  return {
    element: el("table", "table", el("thead", {}, el("tr", {}, titles)), body),
    keyOf,
    show: keyed(body, keyOf, row),
  };
}

/**
 * A table whose rows do not change.
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 */
export function fixedTable(columns, items) {
  const { element, show } = table(columns, (item) => JSON.stringify(item));
  show(items);
  return element;
}

/**
 * @template T
 * @param {(item: T) => HTMLElement} draw
 * @param {(item: T) => string | number} keyOf
 * @returns {Rows<T>}
 */
export function rows(draw, keyOf) {
  const element = el("div", "rows");
  return { element, keyOf, show: keyed(element, keyOf, draw) };
}

/**
 * The filters are those in the page's address.
 * @template T
 * @param {Rows<T>} list
 * @param {(query: Fields) => Promise<Page<T>>} load
 * @param {(filters: Fields) => Content} whenEmpty
 */
export async function listing(list, load, whenEmpty) {
  /** @type {Page<T>} */
  let page = { items: [], next: null };
  let filters = Object.fromEntries(current().query);
  const note = el("div");
  const showMore = async () => {
    if (page.next !== null) show(page.items, await ask({ before: page.next }));
  };
  const more = el(
    "footer",
    "more",
    button("Show more", () => inTurn(showMore)),
  );

  /** @param {Fields} paging */
  const ask = (paging) => load({ ...filters, limit: PAGE, ...paging });

  /** @type {(kept: T[], added: Page<T>) => void} */
  function show(kept, { items, next }) {
    page = { items: [...kept, ...items], next };
    list.show(page.items);
    list.element.hidden = page.items.length === 0;
    more.hidden = next === null;
    fill(note, page.items.length === 0 && whenEmpty(filters));
  }

  let last = Promise.resolve();
  /**
   * Each load builds on what the one before it has shown.
   * @param {() => Promise<void>} work
   */
  const inTurn = (work) => (last = last.then(work, work));

  const reload = async () =>
    show([], await ask({ limit: Math.min(LARGEST_PAGE, Math.max(PAGE, page.items.length)) }));

  /** @param {number[]} keys */
  async function reloadOnly(keys) {
    if (keys.length > PAGE) return reload();
    const { items } = await ask({ before: Math.max(...keys) + 1, limit: keys.length });
    const byKey = new Map([...page.items, ...items].map((item) => [Number(list.keyOf(item)), item]));
    const newestFirst = [...byKey].sort(([a], [b]) => b - a).map(([, item]) => item);
    show([], { items: newestFirst, next: page.next });
  }

  show([], await ask({}));
  return {
    element: el("div", "listing", list.element, note, more),
    /** Loads again what is on show. */
    refresh: () => inTurn(reload),
    /**
     * Loads only a run of new or changed items, in a list whose keys are what `before` takes.
     * @param {number[]} keys
     */
    update: (keys) => inTurn(() => reloadOnly(keys)),
    /** @param {Fields} changes */
    filter(changes) {
      remember(changes);
      const wanted = Object.fromEntries(current().query);
      return inTurn(async () => {
        filters = wanted;
        show([], await ask({}));
      }).catch((error) => {
        list.element.hidden = more.hidden = true;
        fill(note, failure(error));
      });
    },
  };
}
