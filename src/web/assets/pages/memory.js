// A project's memory: search it, or see what it holds.

import { go, remember } from "../address.js";
import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { count, undisguised, when, withCode, words } from "../format.js";
import { choice, loadProjects, projectInUse, projectOptions, searchField } from "../widgets/fields.js";
import { card, disclosure, heading, padded } from "../widgets/layout.js";
import { listing, rows } from "../widgets/listing.js";
import { empty, failure, noProjects, tag } from "../widgets/states.js";

/** @type {Record<string, string>} */
const TIERS = { semantic: "by meaning", full_text: "by words", substring: "by exact text" };

/** @param {View} view */
export async function memory({ query }) {
  const projects = await loadProjects();
  if (projects.length === 0) return [heading("Memory"), card(null, noProjects())];
  const project = projectInUse(projects, query);
  const path = ["projects", project, "memory"];
  const documents = await listing(
    rows(
      (/** @type {Remembered} */ document) => documentRow(path, document),
      ({ id }) => id,
    ),
    ({ before, limit }) => get([...path, "documents"], { before, limit }),
    () =>
      empty(
        "memory",
        "Nothing is remembered yet",
        "Attached documents, and the notes that agents keep with `memory_save`, appear here.",
      ),
  );
  const body = el("div", "slot");
  let asked = "";
  /** @param {string} text */
  async function search(text) {
    asked = text;
    const content = text
      ? await get([...path, "search"], { query: text, limit: 20 }).then(passages, failure)
      : card("Documents and notes", documents.element);
    if (asked === text) fill(body, content);
  }
  await search(query.get("q") ?? "");
  const field = searchField("Search this project's memory", asked, (q) => {
    remember({ q });
    search(q);
  });
  const picker = choice("Project", projectOptions(projects), project, (project) =>
    go(["memory"], { project, q: asked }),
  );
  return [heading("Memory"), el("div", "filters", field, projects.length > 1 && picker), body];
}

/** @param {{tier: string, notice?: string, results: Passage[]}} found */
function passages({ tier, notice, results }) {
  if (results.length === 0)
    return card(null, empty("search", "Nothing matches", notice ?? "Try other words."));
  const passage = (/** @type {Passage} */ { source, page, text }) =>
    card(undisguised(source), padded(el("p", "plain-text", text)), el("small", {}, `Page ${page}`));
  const found = `${count(results.length, "passage")}, found ${TIERS[tier] ?? tier}. `;
  return [el("p", { class: "muted", role: "status" }, found, withCode(notice ?? "")), results.map(passage)];
}

/**
 * @param {string[]} path
 * @param {Remembered} document
 */
function documentRow(path, { id, name, kind, page_count, created_at }) {
  const summary = [
    el("span", "grow", undisguised(name)),
    tag(words(kind)),
    el("small", "when wide-only", when(created_at)),
  ];
  return disclosure(summary, () => {
    const text = el("p", "plain-text");
    get([...path, "documents", id, "pages", "1"]).then(
      (page) => fill(text, page.text),
      () => fill(text, "It holds no text."),
    );
    return [
      text,
      page_count > 1 && el("small", {}, `The first of ${page_count} pages. A search covers them all.`),
    ];
  });
}
