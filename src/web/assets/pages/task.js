// One task as it works: its graph, steps, tool calls and files, and what it waits for.

import { href, redraw } from "../address.js";
import { get, post, url } from "../api.js";
import { el, slot } from "../dom.js";
import { duration, firstLine, when, withCode, words } from "../format.js";
import { coalesced, follow } from "../live.js";
import { may } from "../session.js";
import { button } from "../widgets/buttons.js";
import { callRow, decision, indented } from "../widgets/calls.js";
import { confirmed } from "../widgets/dialog.js";
import { fileRow, ofArtifact } from "../widgets/files.js";
import { drawGraph } from "../widgets/graph.js";
import { card, code, disclosure, facts, heading, padded } from "../widgets/layout.js";
import { listing, rows } from "../widgets/listing.js";
import { markdown } from "../widgets/markdown.js";
import { badge, notice } from "../widgets/states.js";

/** @typedef {TaskReport & {outputs: Artifact[]}} Watched */

const none = (/** @type {string} */ text) => el("p", "padded muted", text);
const taskLink = (/** @type {string} */ id) => el("a", { class: "one-line", href: href(["tasks", id]) }, id);

/** @param {View} view */
export async function task({ parts: [id], signal }) {
  /** @type {Watched} */
  const first = await get(["tasks", id]);
  const { project } = first;
  const [graph, calls, inputs] = await Promise.all([
    get(["tasks", id, "workflow"]).catch(() => null),
    listing(
      rows(
        (/** @type {Call} */ call) => callRow(call),
        ({ seq }) => seq,
      ),
      (query) => get(["audit"], { ...query, task: id }),
      () => none("No tool has been called."),
    ),
    get(["projects", project, "artifacts"], { task: id, class: "input", limit: 100 }).catch(() => null),
  ]);
  const room = (document.querySelector("main")?.clientWidth ?? 0) - 120;
  const picture = slot((/** @type {Parameters<typeof drawGraph>[1]} */ progress) =>
    drawGraph(graph, progress, room),
  );
  const steps = rows(stepRow, ({ seq }) => seq);
  const [top, waits, ending, about] = [slot(title), slot(requests), slot(outcome), slot(details)];
  const outputs = slot((/** @type {Artifact[]} */ files) => fileCard("Outputs", project, files));
  const noSteps = none("No step has started.");

  /** @param {Watched} report */
  function show(report) {
    const { task_id, status, prompt, result, error, awaiting_calls, awaiting_approval } = report;
    top.show({ task_id, status, prompt });
    const question = report.steps.find((run) => run.status === "AWAITING_APPROVAL");
    waits.show({ task_id, status, question, awaiting_calls, awaiting_approval });
    ending.show({ status, result, error });
    // A step that was under way when the task ended is not any more.
    const runs = report.steps.map((run) =>
      report.finished_at && !run.finished_at ? { ...run, status: "CANCELLED" } : run,
    );
    if (graph) picture.show({ status, steps: runs });
    steps.show(runs);
    noSteps.hidden = runs.length > 0;
    const { origin, parent_id, children, created_at, started_at, finished_at } = report;
    about.show({ task_id, project, origin, parent_id, children, created_at, started_at, finished_at });
    outputs.show(report.outputs);
  }

  show(first);
  if (!first.finished_at) watch(id, signal, show, calls);
  const isLong = first.prompt.trim() !== firstLine(first.prompt) || first.prompt.length > 80;
  return [
    top.element,
    waits.element,
    graph && card("Workflow", picture.element, el("small", {}, first.workflow)),
    el(
      "div",
      "columns",
      el(
        "div",
        "stack",
        ending.element,
        isLong && card("Prompt", padded(el("p", "plain-text", first.prompt))),
        card("Steps", [steps.element, noSteps]),
        card("Tool calls", calls.element),
      ),
      el("div", "stack", outputs.element, fileCard("Inputs", project, inputs?.items ?? []), about.element),
    ),
  ];
}

/**
 * Follows a task to its end. Of its calls, only those that have begun or changed are loaded.
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {(report: Watched) => void} show
 * @param {{update: (keys: number[]) => Promise<void>, refresh: () => Promise<void>}} calls
 */
function watch(id, signal, show, calls) {
  const ended = new AbortController();
  /** @type {Set<number>} */
  const changed = new Set();
  const loadCalls = coalesced(async () => {
    const keys = [...changed];
    changed.clear();
    // A second opinion comes unannounced, so the end brings all that is on show once more.
    if (ended.signal.aborted) await calls.refresh();
    else if (keys.length > 0) await calls.update(keys);
  });
  follow(url(["tasks", id, "events"]), AbortSignal.any([signal, ended.signal]), (progress) => {
    show(progress);
    for (const { seq } of progress.activity[0].calls) changed.add(seq);
    if (progress.finished_at) ended.abort();
    loadCalls();
  });
}

/** @param {Pick<Task, "task_id" | "status" | "prompt">} task */
function title({ task_id, status, prompt }) {
  const cancel = async () => {
    const consequence = "Its step is cut off, and the tasks that it started are cancelled too.";
    if (await confirmed("Cancel this task?", consequence, "Cancel the task"))
      await post(["tasks", task_id, "cancel"]);
  };
  const retry = button("Run again", () => post(["tasks", task_id, "retry"]).then(redraw));
  const action =
    status === "FAILED" || status === "CANCELLED"
      ? retry
      : status !== "COMPLETED" && button("Cancel", cancel, "danger");
  return heading(firstLine(prompt) || task_id, {
    above: [["Tasks", ["tasks"]]],
    actions: [el("span", { role: "status" }, badge(status)), may("write") && action],
  });
}

/** @param {Pick<TaskReport, "task_id" | "status" | "awaiting_calls" | "awaiting_approval"> & {question?: StepRun}} waits */
function requests({ task_id, status, question, awaiting_calls, awaiting_approval }) {
  const below = awaiting_approval.filter((id) => id !== task_id);
  const ofCall = (/** @type {Call} */ call) =>
    notice(
      "warn",
      withCode(`${call.role} asks to call \`${call.tool}\``),
      el("p", {}, withCode(`${words(call.risk)} risk: ${call.reason}`)),
      code(indented(call.arguments)),
      decision(["approvals", call.approval_id ?? ""]),
    );
  return [
    status === "AWAITING_APPROVAL" &&
      question &&
      notice("warn", "Waiting for approval", markdown(question.text), decision(["tasks", task_id])),
    awaiting_calls.map(ofCall),
    below.length > 0 && notice("warn", "A task below this one waits for approval", below.map(taskLink)),
  ];
}

/** @param {Pick<Task, "status" | "result" | "error">} task */
function outcome({ status, result, error }) {
  return [
    error &&
      notice(status === "FAILED" ? "bad" : "plain", words(status), el("p", "plain-text", withCode(error))),
    result && card("Result", padded(answer(result))),
  ];
}

/** @param {string} text */
const answer = (text) => (text.startsWith("{") ? code(indented(text)) : markdown(text));

/** @param {StepRun} run */
function stepRow(run) {
  const summary = [
    el(
      "span",
      "grow",
      el("strong", {}, run.step),
      run.attempt > 1 && el("span", "muted", ` attempt ${run.attempt}`),
    ),
    el("small", {}, duration(run)),
    badge(run.status),
  ];
  return disclosure(summary, () => (run.text ? answer(run.text) : el("p", "muted", "It has said nothing.")));
}

/** @type {(title: string, project: string, files: Artifact[]) => Leaf} */
const fileCard = (title, project, files) =>
  files.length > 0 &&
  card(
    title,
    el(
      "div",
      "rows",
      files.map((file) => fileRow(ofArtifact(project, file))),
    ),
  );

/** @param {Pick<TaskReport, "task_id" | "project" | "origin" | "parent_id" | "children" | "created_at" | "started_at" | "finished_at">} task */
function details(task) {
  const about = facts({
    Project: el("a", { href: href(["projects", task.project]) }, task.project),
    "Asked from": task.origin === "api" ? "The API" : words(task.origin),
    Created: when(task.created_at),
    Took: duration(task),
    Parent: task.parent_id && taskLink(task.parent_id),
    Children: task.children.length > 0 && task.children.map(taskLink),
    Id: el("small", {}, task.task_id),
  });
  return card("Details", padded(about));
}
