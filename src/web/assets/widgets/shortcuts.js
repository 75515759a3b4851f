// Keyboard shortcuts, and the dialog that lists them.

import { go } from "../address.js";
import { el } from "../dom.js";
import { session } from "../session.js";
import { openDialog } from "./dialog.js";
import { sections } from "./frame.js";
import { facts } from "./layout.js";

export function listenForShortcuts() {
  let previous = "";
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
    const isModified = event.ctrlKey || event.metaKey || event.altKey;
    if (!session || isTyping || isModified || document.querySelector("dialog")) return;
    const section = previous === "g" && sections().find(({ path }) => path[0] === event.key);
    previous = event.key;
    const field = document.querySelector("main input[type=search], main textarea");
    if (section) go([section.path]);
    else if (event.key === "?") explain();
    else if (event.key === "/" && field instanceof HTMLElement) field.focus();
    else return;
    event.preventDefault();
  });
}

function explain() {
  const keys = (/** @type {string[]} */ ...names) => names.map((name) => el("kbd", {}, name));
  const jumps = sections().map(({ path, label }) => [label, keys("g", path[0])]);
  const rest = { "Search or write": keys("/"), Close: keys("Esc"), "This list": keys("?") };
  openDialog("Keyboard shortcuts", facts({ ...Object.fromEntries(jumps), ...rest }));
}
