// One chat: its messages, the reply as it is written, and the composer.

import { get, post, url } from "../api.js";
import { el, fill, keyed } from "../dom.js";
import { undisguised, when } from "../format.js";
import { coalesced, follow } from "../live.js";
import { button, iconButton } from "./buttons.js";
import { composer } from "./composer.js";
import { fileRow, ofArtifact } from "./files.js";
import { rendered } from "./markdown.js";
import { empty } from "./states.js";
import { inline, kindOf } from "./viewer.js";

/** Enough for a turn or two, so that a new message does not bring a whole page again. */
const LATEST = 6;

/**
 * @param {{project: string, name: string, signal: AbortSignal, spoke: () => unknown}} chat
 */
export async function conversation({ project, name, signal, spoke }) {
  const path = ["projects", project, "chats", name];
  /** @type {(text: string, attachments?: string[]) => Promise<unknown>} */
  const say = (text, attachments = []) => post([...path, "messages"], { text, attachments });

  /** @type {Map<string, ChatMessage>} */
  const known = new Map();
  /** @type {number | null} */
  let earlier = null;
  const log = el("div", { class: "messages", role: "log" });
  const showMessages = keyed(
    log,
    ({ id }) => id,
    (/** @type {ChatMessage} */ message) => bubble(project, message, say),
  );
  const welcome = empty(
    "chat",
    "Start a conversation",
    "The project's lead agent answers. Attach files, or write `/help` for the commands.",
  );
  const showEarlier = button("Show earlier messages", () => load({ before: earlier }));

  /**
   * @param {{before?: number | null, limit?: number}} [paging]
   * @returns {Promise<void>}
   */
  async function load({ before, limit } = {}) {
    /** @type {Page<ChatMessage>} */
    const { items, next } = await get([...path, "messages"], { before, limit });
    // After a long absence, what was on show no longer adjoins what is new.
    if (!before && !items.some(({ id }) => known.has(id))) {
      if (limit && next !== null) return load();
      known.clear();
    }
    if (before || known.size === 0) earlier = next;
    const oldestFirst = items.reverse();
    const all = before ? [...oldestFirst, ...known.values()] : [...known.values(), ...oldestFirst];
    known.clear();
    for (const message of all) known.set(message.id, message);
    showMessages([...known.values()]);
    welcome.hidden = known.size > 0;
    showEarlier.hidden = earlier === null;
  }

  const draft = el("div", { class: "message reply draft", hidden: true });
  const stop = iconButton("stop", "Stop the answer and its tasks", () => say("/cancel"));
  stop.hidden = true;
  /** @type {ChatState} */
  let state;
  let loadedUpTo = "";
  const catchUp = coalesced(async () => {
    const { has_deliveries, newest, is_working, draft_html } = state;
    if (has_deliveries) await post([...path, "collect"]);
    if (has_deliveries || newest !== loadedUpTo) await load({ limit: LATEST });
    loadedUpTo = newest;
    draft.hidden = stop.hidden = !is_working;
    const dots = el(
      "span",
      { class: "dots", role: "status", "aria-label": "Working" },
      el("i"),
      el("i"),
      el("i"),
    );
    fill(draft, draft_html ? rendered(draft_html) : dots);
  }, 0);

  /** @type {(text: string, files: File[]) => Promise<void>} */
  async function send(text, files) {
    const ids = [];
    for (const file of files)
      ids.push((await post(["projects", project, "artifacts"], file, { name: file.name })).id);
    await say(text, ids);
    scroller.scrollTop = 0;
    spoke();
  }

  await load();
  // A file that came while nobody was looking can be shown only once it is collected.
  if ([...known.values()].some(({ files }) => files.some((file) => !file.artifact_id))) {
    await post([...path, "collect"]);
    await load();
  }
  follow(url([...path, "events"]), signal, (latest) => {
    state = latest;
    catchUp();
  });
  // Laid out from the bottom, so the newest message stays in view as it grows.
  const scroller = el(
    "div",
    { class: "scroller", tabindex: 0 },
    el("div", "thread", showEarlier, welcome, log, draft),
  );
  return el("section", "conversation", scroller, composer(send, stop));
}

/**
 * @param {string} project
 * @param {ChatMessage} message
 * @param {(text: string) => Promise<unknown>} say
 */
function bubble(project, { kind, text, html, files, approval_id, created_at }, say) {
  const file = (/** @type {ChatFile} */ { name, artifact_id: id, size }) => {
    if (id === null) return el("p", "file muted", `${undisguised(name)} is not stored here.`);
    const stored = ofArtifact(project, { id, name, size: size ?? 0 });
    const picture =
      kindOf(stored) === "image" && el("img", { src: inline(stored.url), alt: "", loading: "lazy" });
    return [picture, fileRow(stored)];
  };
  const answers =
    approval_id &&
    el(
      "div",
      "actions",
      button("Reject", () => say(`/reject ${approval_id}`)),
      button("Approve", () => say(`/approve ${approval_id}`), "primary"),
    );
  return el(
    "article",
    { class: `message ${kind}`, "aria-label": kind === "said" ? "You" : "The agent" },
    html ? rendered(html) : text && el("p", "plain-text", text),
    files.map(file),
    answers,
    el("small", {}, when(created_at)),
  );
}
