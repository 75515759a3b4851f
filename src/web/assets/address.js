// The console's own addresses. They live in the fragment: `#/tasks?status=FAILED`.

import { queryString } from "./api.js";

/**
 * @param {string[]} path
 * @param {Fields} [query]
 */
export const href = (path, query = {}) => `#/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;

export function current() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query) };
}

/** @type {(path: string[], query?: Fields) => void} */
export const go = (path, query) => location.assign(href(path, query));

/**
 * Keeps a page's state in its address, without drawing the page again.
 * @param {Fields} fields
 */
export function remember(fields) {
  const { path, query } = current();
  history.replaceState(null, "", `#/${path}${queryString({ ...Object.fromEntries(query), ...fields })}`);
}

/** Draws the current page again. */
export const redraw = () => dispatchEvent(new Event("hashchange"));
