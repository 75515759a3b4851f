// What surrounds every page: the sections, and who is signed in.

import { href } from "../address.js";
import { el } from "../dom.js";
import { capital } from "../format.js";
import { may, reachesAll, session, signOut } from "../session.js";
import { iconButton } from "./buttons.js";
import { icon } from "./icons.js";
import { switchTheme } from "./theme.js";

/** Those that the session can use. Each one's first letter is its shortcut. */
export function sections() {
  /** @type {[import("./icons.js").IconName, boolean][]} */
  const all = [
    ["overview", reachesAll()],
    ["projects", true],
    ["tasks", true],
    ["chat", may("write")],
    ["memory", true],
    ["audit", true],
    ["spend", true],
  ];
  return all.filter(([, isOpen]) => isOpen).map(([path]) => ({ path, label: capital(path) }));
}

/** @param {string} path */
export function markSection(path) {
  for (const link of document.querySelectorAll(".sections a")) {
    link.ariaCurrent = link.getAttribute("href") === href([path]) ? "page" : null;
  }
}

export const brand = () => el("span", "brand", el("img", { src: "icon.svg", alt: "" }), "vornik");

/** @param {HTMLElement} main */
export function frame(main) {
  const links = sections().map(({ path, label }) => el("a", { href: href([path]) }, icon(path), label));
  const reach = session?.projects.join(", ") || "all projects";
  const account = el(
    "div",
    "account",
    el(
      "p",
      {},
      el("strong", {}, capital(session?.name ?? "")),
      el("small", {}, `${capital(session?.access ?? "")} · ${reach}`),
    ),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton(
      "keyboard",
      "Keyboard shortcuts",
      () => dispatchEvent(new KeyboardEvent("keydown", { key: "?" })),
      "wide-only",
    ),
    iconButton("leave", "Sign out", signOut),
  );
  return [
    el("button", { class: "button skip", onclick: () => main.focus() }, "Skip to the page"),
    el(
      "header",
      "sidebar",
      el("a", { href: "#/", title: `Version ${session?.version}` }, brand()),
      el("nav", { class: "sections", "aria-label": "Sections" }, links),
      account,
    ),
    main,
    el("p", { class: "toast offline-only", role: "status" }, "The daemon does not answer. Trying again…"),
    el("div", { class: "toasts", "aria-live": "polite" }),
  ];
}
