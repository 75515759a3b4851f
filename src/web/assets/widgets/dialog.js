// Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back.

import { el } from "../dom.js";
import { button, iconButton } from "./buttons.js";

/**
 * @param {Content} title
 * @param {Content} body
 * @param {{actions?: Content, style?: string}} [options]
 */
export function openDialog(title, body, { actions, style } = {}) {
  const heading = el("h2", {}, title);
  /** @type {HTMLDialogElement} */
  const dialog = el(
    "dialog",
    { class: style, closedby: "any", "aria-label": heading.textContent, onclose: () => dialog.remove() },
    el(
      "header",
      {},
      heading,
      actions,
      iconButton("close", "Close", () => dialog.close()),
    ),
    el("div", { class: "dialog-body", tabindex: -1 }, body),
  );
  document.body.append(dialog);
  dialog.showModal();
  const first = dialog.querySelector("[autofocus]") ?? dialog.lastElementChild;
  if (first instanceof HTMLElement) first.focus();
  return dialog;
}

/**
 * Asks before something that cannot be undone.
 * @param {string} question
 * @param {Content} consequence
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, verb) {
  const keep = button("Keep it", () => dialog.close());
  keep.autofocus = true;
  const proceed = button(verb, () => dialog.close("yes"), "primary danger");
  const dialog = openDialog(question, [el("p", {}, consequence), el("footer", "actions", keep, proceed)]);
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}
