// Tasks, newest first, as they change.

import { href } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { duration, firstLine, when } from "../format.js";
import { refreshOnChange } from "../live.js";
import { anyOr, choice, loadProjects, projectFilter } from "../widgets/fields.js";
import { card, heading } from "../widgets/layout.js";
import { listing, table } from "../widgets/listing.js";
import { newTaskButton } from "../widgets/new-task.js";
import { badge, empty } from "../widgets/states.js";

const STATUSES = [
  "AWAITING_APPROVAL",
  "QUEUED",
  "RUNNING",
  "WAITING_FOR_CHILDREN",
  "WAITING_TO_RETRY",
  "COMPLETED",
  "FAILED",
  "CANCELLED",
];

/** @type {import("../widgets/listing.js").Column<Task>[]} */
const COLUMNS = [
  {
    title: "Task",
    cell: ({ task_id, prompt, project, workflow, origin }) => [
      el("a", { class: "row-link one-line", href: href(["tasks", task_id]) }, firstLine(prompt) || task_id),
      el(
        "small",
        "detail one-line",
        `${project} · ${workflow} · from ${origin === "api" ? "the API" : origin}`,
      ),
    ],
    style: "main",
  },
  { title: "Status", cell: ({ status }) => badge(status) },
  { title: "Took", cell: duration, style: "muted number wide-only" },
  { title: "Created", cell: ({ created_at }) => when(created_at), style: "muted wide-only" },
];

/** @param {View} view */
export async function tasks({ query, signal }) {
  const [projects, list] = await Promise.all([
    loadProjects(),
    listing(
      table(COLUMNS, ({ task_id }) => task_id),
      (query) => get(["tasks"], query),
      ({ status }) =>
        status
          ? empty("search", "No task has this status", "Choose another, or any.")
          : empty(
              "tasks",
              "No tasks yet",
              "A task starts from a chat, a schedule, this page or `vornikctl task submit`.",
            ),
    ),
  ]);
  refreshOnChange(signal, list.refresh);
  return [
    heading("Tasks", { actions: newTaskButton(projects) }),
    el(
      "div",
      "filters",
      projectFilter(projects, query.get("project"), (project) => list.filter({ project })),
      choice("Status", anyOr("Any status", STATUSES), query.get("status"), (status) =>
        list.filter({ status }),
      ),
    ),
    card(null, list.element),
  ];
}
