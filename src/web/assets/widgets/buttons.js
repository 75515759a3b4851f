// Buttons whose action may take a while, or fail.

import { el } from "../dom.js";
import { icon } from "./icons.js";
import { messageOf, toast } from "./states.js";

/**
 * A listener that ignores a second press while the first is at work, and reports a failure.
 * @param {() => unknown} action
 */
export function guarded(action) {
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    const control = /** @type {HTMLElement} */ (event.currentTarget);
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), "bad");
    } finally {
      control.ariaBusy = null;
    }
  };
}

/**
 * @param {Content} label
 * @param {() => unknown} action
 * @param {string} [style] `primary` or `danger`.
 */
export const button = (label, action, style = "") =>
  el("button", { type: "button", class: `button ${style}`, onclick: guarded(action) }, label);

/**
 * @param {import("./icons.js").IconName} name
 * @param {string} label
 * @param {() => unknown} action
 */
export const iconButton = (name, label, action, style = "") =>
  el(
    "button",
    {
      type: "button",
      class: `icon-button ${style}`,
      title: label,
      "aria-label": label,
      onclick: guarded(action),
    },
    icon(name),
  );
