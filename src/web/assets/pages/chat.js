// Talking to a project's lead agent.

import { go, href, remember } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { firstLine, when } from "../format.js";
import { button } from "../widgets/buttons.js";
import { conversation } from "../widgets/conversation.js";
import { choice, loadProjects, projectInUse, projectOptions } from "../widgets/fields.js";
import { icon } from "../widgets/icons.js";
import { card, heading } from "../widgets/layout.js";
import { listing, rows } from "../widgets/listing.js";
import { noProjects } from "../widgets/states.js";

/** Other clients' chats are left alone, since showing one collects its deliveries. */
const PREFIX = "console-";

const newName = () =>
  PREFIX + [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

/** @param {View} view */
export async function chat({ query, signal }) {
  const projects = await loadProjects();
  if (projects.length === 0) return [heading("Chat"), card(null, noProjects())];
  const project = projectInUse(projects, query);
  const name = query.get("chat")?.startsWith(PREFIX) ? String(query.get("chat")) : newName();
  const link = (/** @type {Chat} */ chat) =>
    el(
      "a",
      { href: href(["chat"], { project, chat: chat.name }), "aria-current": chat.name === name && "page" },
      el("span", "one-line", firstLine(chat.opening) || "Files"),
      el("small", {}, when(chat.active_at)),
    );
  const chats = await listing(
    rows(link, (chat) => chat.name),
    ({ before, limit }) => get(["projects", project, "chats"], { prefix: PREFIX, before, limit }),
    () => el("small", "wide-only", "Earlier chats are listed here."),
  );
  const spoke = () => {
    if (!signal.aborted) remember({ project, chat: name });
    chats.refresh();
  };
  const actions = [
    projects.length > 1 &&
      choice("Project", projectOptions(projects), project, (project) => go(["chat"], { project })),
    button([icon("plus"), "New chat"], () => go(["chat"], { project, chat: newName() })),
  ];
  const list = el("nav", { class: "chats", "aria-label": "Chats" }, chats.element);
  return [
    heading("Chat", { actions }),
    el("div", "chat", list, await conversation({ project, name, signal, spoke })),
  ];
}
