// How things stand: badges, notices, and what shows in place of content that is missing.

import { redraw } from "../address.js";
import { ApiError } from "../api.js";
import { el } from "../dom.js";
import { capital, withCode, words } from "../format.js";
import { icon } from "./icons.js";

const TOAST_MS = 6000;

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["ready", "completed", "succeeded", "ok", "added", "approved", "up"]],
  ["busy", ["running", "reconciling", "started", "waiting_for_children", "changed"]],
  ["warn", ["awaiting_approval", "awaiting", "waiting_to_retry", "warning", "uncertain", "high"]],
  ["bad", ["failed", "stalled", "error", "denied", "rejected", "critical", "removed", "lost"]],
];

/** @param {string} state */
export const toneOf = (state) =>
  TONES.find(([, states]) => states.includes(state.toLowerCase()))?.[0] ?? "plain";

/** @param {string} state */
export const badge = (state, label = words(state)) => el("span", `badge ${toneOf(state)}`, label);

/** @param {string} label */
export const tag = (label) => el("span", "tag", label);

/** @type {(tone: Tone, title: Content, ...body: Content[]) => HTMLElement} */
export const notice = (tone, title, ...body) =>
  el("section", `notice ${tone}`, icon(tone), el("div", "stack tight", el("h2", {}, title), ...body));

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {string} advice Backticks mark names and commands.
 * @param {Content} [action]
 */
export const empty = (picture, title, advice, action) =>
  el("div", "empty", icon(picture), el("h2", {}, title), el("p", {}, withCode(advice)), action);

export const noProjects = () =>
  empty(
    "projects",
    "No projects yet",
    "Add a file such as `projects/assistant.yaml` to the tree. It may hold only `{}`.",
  );

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return capital(text).replace(/([^.?!])$/, "$1.");
}

/** @param {unknown} error */
export function failure(error) {
  const status = error instanceof ApiError ? error.status : 500;
  if (status === 403 || status === 404) {
    const title = status === 403 ? "This session cannot see that" : "Not found";
    return empty(
      "search",
      title,
      messageOf(error),
      el("a", { class: "button", href: "#/" }, "Go to the start"),
    );
  }
  const retry = el("button", { class: "button", onclick: redraw }, "Try again");
  return empty("bad", "That did not load", messageOf(error), retry);
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export function toast(text, tone = "plain") {
  const element = el("p", { class: `toast ${tone}`, role: tone === "bad" && "alert" }, withCode(text));
  // An open dialog covers everything outside it.
  (document.querySelector("dialog[open]") ?? document.querySelector(".toasts"))?.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}
