// One project: its agents, and the files of its tasks and chats.

import { href } from "../address.js";
import { ApiError, get, remove } from "../api.js";
import { el } from "../dom.js";
import { capital, size, when, words } from "../format.js";
import { may } from "../session.js";
import { anyOr, choice, loadProjects, titleOf } from "../widgets/fields.js";
import { fileActions, fileName, ofArtifact } from "../widgets/files.js";
import { icon } from "../widgets/icons.js";
import { card, facts, heading, padded, tabs } from "../widgets/layout.js";
import { listing, table } from "../widgets/listing.js";
import { empty, tag } from "../widgets/states.js";

const CLASSES = ["output", "input", "delivered", "intermediate", "transcript"];

/** @param {string} id */
async function load(id) {
  const project = (await loadProjects()).find((project) => project.id === id);
  if (!project) throw new ApiError(404, `there is no project \`${id}\` that this session reaches`);
  const link = (/** @type {"tasks" | "chat"} */ page) =>
    el("a", { class: "button", href: href([page], { project: id }) }, icon(page), capital(page));
  const top = [
    heading(titleOf(project), {
      above: [["Projects", ["projects"]]],
      actions: [link("tasks"), may("write") && link("chat")],
    }),
    tabs([
      ["Agents", ["projects", id]],
      ["Files", ["projects", id, "files"]],
    ]),
  ];
  return { project, top };
}

/** @param {View} view */
export async function project({ parts: [id] }) {
  const { project, top } = await load(id);
  /** @type {Agent[]} */
  const agents = await get(["projects", id, "agents"]);
  const agentCard = (/** @type {Agent} */ { name, is_lead, description, model }) =>
    el(
      "a",
      { class: "card padded stack tight", href: href(["projects", id, "agents", name]) },
      el("h2", "with-icon", icon("agent"), name, is_lead && el("span", "badge busy", "Lead")),
      el("p", "muted", description ?? "No description."),
      el("p", "tags", model && tag(model)),
    );
  const declared = facts({
    File: el("code", {}, `projects/${id}.yaml`),
    Swarm: project.swarm,
    "Default workflow": project.default_workflow,
    Channels: project.channels.map(capital).join(", ") || "None but the API",
    "Time zone": project.timezone,
  });
  return [top, el("div", "cards", agents.map(agentCard)), card("As declared", padded(declared))];
}

/** @param {View} view */
export async function projectFiles({ parts: [id], query }) {
  const { top } = await load(id);
  const path = ["projects", id, "artifacts"];
  const erase = (/** @type {Artifact} */ file) => () => remove([...path, file.id]).then(list.refresh);
  /** @type {import("../widgets/listing.js").Column<Artifact>[]} */
  const columns = [
    { title: "Name", cell: (file) => fileName(ofArtifact(id, file)), style: "main" },
    { title: "Class", cell: (file) => words(file.class), style: "muted wide-only" },
    {
      title: "Task",
      cell: ({ task_id }) => task_id && el("a", { href: href(["tasks", task_id]) }, task_id.slice(5, 13)),
      style: "wide-only",
    },
    { title: "Size", cell: (file) => size(file.size), style: "muted number wide-only" },
    { title: "Stored", cell: ({ created_at }) => when(created_at), style: "muted wide-only" },
    { title: "", cell: (file) => fileActions(ofArtifact(id, file), erase(file)) },
  ];
  const list = await listing(
    table(columns, (file) => file.id),
    (query) => get(path, query),
    () =>
      empty(
        "file",
        "No files here",
        "What people attach and what tasks produce is kept here. Each agent has its own files too.",
      ),
  );
  const classes = choice("Class", anyOr("All classes", CLASSES), query.get("class"), (chosen) =>
    list.filter({ class: chosen }),
  );
  return [top, el("div", "filters", classes), card(null, list.element)];
}
