// The parts that pages are laid out from.

import { current, href } from "../address.js";
import { el } from "../dom.js";

/**
 * @param {Content} title
 * @param {{above?: [string, string[]][], below?: Content, actions?: Content}} [parts]
 */
export function heading(title, { above = [], below, actions } = {}) {
  const trail = above.map(([label, path]) => el("a", { href: href(path) }, label));
  return el(
    "header",
    "heading",
    el(
      "div",
      {},
      trail.length > 0 && el("nav", { class: "trail", "aria-label": "Breadcrumb" }, trail),
      el("h1", {}, title),
      below && el("p", "muted", below),
    ),
    actions && el("div", "actions", actions),
  );
}

/** @param {[string, string[]][]} pages */
export function tabs(pages) {
  const here = `#/${current().path}`;
  const link = (/** @type {[string, string[]]} */ [label, path]) =>
    el("a", { href: href(path), "aria-current": href(path) === here && "page" }, label);
  return el("nav", { class: "tabs", "aria-label": "Tabs" }, pages.map(link));
}

/** @type {(title: Content, body: Content, aside?: Content) => HTMLElement} */
export const card = (title, body, aside) =>
  el("section", "card", title && el("header", {}, el("h2", {}, title), aside), body);

/** @param {...Content} content */
export const padded = (...content) => el("div", "padded stack", ...content);

/**
 * Leaves out the names that have no value.
 * @param {Record<string, Content>} values
 */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return el(
    "dl",
    "facts",
    given.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}

/** @param {[string, Content, Content?][]} figures A label, a value, and a note below it. */
export const tiles = (figures) =>
  el(
    "div",
    "tiles",
    figures.map(([label, value, note]) =>
      el("div", "card tile", el("small", {}, label), el("strong", {}, value), el("small", {}, note)),
    ),
  );

/**
 * A row that opens. Its body is made when it first does.
 * @param {Content} summary
 * @param {() => Content} body
 */
export function disclosure(summary, body, isOpen = false) {
  const details = el("details", { class: "row", open: isOpen }, el("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(padded(body())), { once: true });
  return details;
}

/** @param {string} text */
export const code = (text) => el("pre", { class: "code", tabindex: 0 }, text);
