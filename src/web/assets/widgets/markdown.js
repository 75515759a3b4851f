// Markdown, which the daemon renders and cleans. This is the only place where text becomes markup:
// the content security policy allows no other.

import { post } from "../api.js";
import { el, fill } from "../dom.js";

/** The daemon renders no more. */
export const LARGEST_TEXT = 512 * 1024;

const asIs = { createHTML: (/** @type {string} */ html) => html };
const policy = Reflect.get(window, "trustedTypes")?.createPolicy("markdown", asIs) ?? asIs;

/**
 * @param {string} html From the daemon's renderer, and nowhere else.
 * @param {(name: string) => string} [sibling] The address of a picture that is stored beside the text.
 */
export function rendered(html, sibling) {
  const element = el("div", "prose");
  element.innerHTML = policy.createHTML(html);
  for (const image of element.querySelectorAll("img")) {
    if (sibling) image.src = sibling(image.title.replace(/^.*\//, ""));
    else image.replaceWith(image.alt);
  }
  return element;
}

/**
 * Shows the text as it is until it has been rendered, and for good if it is too large for that.
 * @param {string} text
 * @param {(name: string) => string} [sibling]
 */
export function markdown(text, sibling) {
  const element = el("div", {}, el("p", "plain-text", text));
  if (text.length > LARGEST_TEXT) return element;
  post(["markdown"], { text }).then(({ html }) => fill(element, rendered(html, sibling)), console.warn);
  return element;
}
