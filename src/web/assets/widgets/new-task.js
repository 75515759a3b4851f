// The dialog that submits a task.

import { go } from "../address.js";
import { post } from "../api.js";
import { el } from "../dom.js";
import { may } from "../session.js";
import { button, guarded } from "./buttons.js";
import { openDialog } from "./dialog.js";
import { choice, labelled, projectOptions } from "./fields.js";
import { icon } from "./icons.js";

/**
 * Nothing where the session cannot submit one.
 * @param {Project[]} projects
 */
export const newTaskButton = (projects) =>
  may("write") && projects.length > 0 && button([icon("plus"), "New task"], () => ask(projects), "primary");

/** @param {Project[]} projects */
function ask(projects) {
  const workflows = projects[0].workflows.map((name) => [name, name]);
  const workflow = choice("Workflow", workflows, projects[0].default_workflow);
  const project = choice("Project", projectOptions(projects), null, (chosen) => {
    workflow.value = projects.find(({ id }) => id === chosen)?.default_workflow ?? "";
  });
  const prompt = el("textarea", { rows: 5, required: true, autofocus: true });
  const files = el("input", { type: "file", multiple: true });
  const submit = async () => {
    const parts = new FormData();
    parts.append("task", JSON.stringify({ workflowId: workflow.value, context: { prompt: prompt.value } }));
    for (const file of files.files ?? []) parts.append("file", file);
    go(["tasks", (await post(["projects", project.value, "tasks"], parts)).task_id]);
  };
  const form = el(
    "form",
    { class: "stack", onsubmit: guarded(submit) },
    el("div", "pair", labelled("Project", project), labelled("Workflow", workflow)),
    labelled("What should be done?", prompt),
    labelled("Files", files),
    el("footer", "actions", el("button", "button primary", "Start the task")),
  );
  openDialog("New task", form);
}
