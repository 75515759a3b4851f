// One agent: the files that it has saved, and what it is.

import { current } from "../address.js";
import { ApiError, get, remove, url } from "../api.js";
import { el } from "../dom.js";
import { size, when } from "../format.js";
import { choice, searchField } from "../widgets/fields.js";
import { fileActions, fileName } from "../widgets/files.js";
import { card, facts, heading, padded, tabs } from "../widgets/layout.js";
import { listing, table } from "../widgets/listing.js";
import { markdown } from "../widgets/markdown.js";
import { empty, tag } from "../widgets/states.js";

const ORDERS = [
  ["modified desc", "Newest first"],
  ["modified asc", "Oldest first"],
  ["name asc", "Name, A to Z"],
  ["name desc", "Name, Z to A"],
  ["size desc", "Largest first"],
  ["size asc", "Smallest first"],
];

/** @param {View} view */
export async function agent({ parts: [project, name, tab] }) {
  /** @type {Agent[]} */
  const agents = await get(["projects", project, "agents"]);
  const found = agents.find((agent) => agent.name === name);
  if (!found) throw new ApiError(404, `the project has no agent \`${name}\``);
  const path = ["projects", project, "agents", name];
  return [
    heading(name, {
      above: [
        ["Projects", ["projects"]],
        [project, ["projects", project]],
      ],
      below: found.description,
    }),
    tabs([
      ["Artifacts", path],
      ["Details", [...path, "details"]],
    ]),
    tab === "details" ? details(found) : await artifacts([...path, "artifacts"]),
  ];
}

/** @param {Agent} agent */
function details({ is_lead, model, tools, tools_needing_approval, prompt }) {
  const tags = (/** @type {string[]} */ names) => names.length > 0 && el("span", "tags", names.map(tag));
  const about = facts({
    Role: is_lead
      ? "The lead: it chats, and runs the steps that name no role"
      : "Runs the steps that name it",
    Model: model ?? "None is configured",
    Tools: tags(tools),
    "Needs approval for": tags(tools_needing_approval),
  });
  return [card(null, padded(about)), prompt && card("Prompt", padded(markdown(prompt)))];
}

/** @param {string[]} path */
async function artifacts(path) {
  const content = [...path, "content"];
  const sibling = (/** @type {string} */ name) => url(content, { name });
  /** @type {(file: SavedFile) => Viewable} */
  const viewable = ({ name, size, mime_type }) => ({
    name,
    size,
    type: mime_type,
    url: sibling(name),
    sibling,
  });
  const erase =
    (/** @type {SavedFile} */ { name }) =>
    () =>
      remove(content, { name }).then(list.refresh);
  /** @type {import("../widgets/listing.js").Column<SavedFile>[]} */
  const columns = [
    { title: "Name", cell: (file) => fileName(viewable(file)), style: "main" },
    { title: "Size", cell: (file) => size(file.size), style: "muted number" },
    { title: "Saved", cell: ({ modified_at }) => when(modified_at), style: "muted wide-only" },
    { title: "", cell: (file) => fileActions(viewable(file), erase(file)) },
  ];
  const usual = { sort: "modified", order: "desc" };
  const list = await listing(
    table(columns, ({ name }) => name),
    (query) => get(path, { ...usual, ...query }),
    ({ q }) =>
      q
        ? empty("search", "No file has that in its name", "Try fewer letters.")
        : empty(
            "file",
            "Nothing saved yet",
            "What this agent keeps with `save_artifact`, or in `/_self/artifacts/`, appears here.",
          ),
  );
  const { query } = current();
  const search = searchField("Search by name", query.get("q"), (q) => list.filter({ q }));
  const sorting = choice("Sort", ORDERS, `${query.get("sort")} ${query.get("order")}`, (chosen) => {
    const [sort, order] = chosen.split(" ");
    list.filter({ sort, order });
  });
  return [el("div", "filters", search, sorting), card(null, list.element)];
}
