// Declared against live: whether the daemon is what its tree says.

import { href } from "../address.js";
import { get } from "../api.js";
import { el, slot } from "../dom.js";
import { count, when, withCode } from "../format.js";
import { refreshOnChange } from "../live.js";
import { may } from "../session.js";
import { budgets } from "../widgets/budgets.js";
import { card, code, heading, tabs, tiles } from "../widgets/layout.js";
import { fixedTable } from "../widgets/listing.js";
import { badge, notice } from "../widgets/states.js";

const WORST_FIRST = ["Stalled", "Reconciling", "Ready"];

export function overviewHeading() {
  /** @type {[string, string[]][]} */
  const pages = [
    ["Status", ["overview"]],
    ["History", ["overview", "history"]],
    ["Tree", ["overview", "tree"]],
  ];
  if (may("admin")) pages.push(["Doctor", ["overview", "doctor"]]);
  return [heading("Overview"), tabs(pages)];
}

/** @param {View} view */
export async function overview({ signal }) {
  const body = slot(drawStatus);
  const refresh = async () => body.show(await get(["status"]));
  await refresh();
  refreshOnChange(signal, refresh);
  return [overviewHeading(), body.element];
}

/** @param {Status} status */
function drawStatus(status) {
  const { generation, hash, commit, source, warnings, rollback_of, failed_deliveries, nodes = [] } = status;
  const resources = Object.entries(status.resources).map(([name, resource]) => ({ name, ...resource }));
  resources.sort((a, b) => WORST_FIRST.indexOf(a.condition) - WORST_FIRST.indexOf(b.condition));
  const ready = resources.filter(({ condition }) => condition === "Ready").length;
  const live = el("a", { href: href(["overview", "history", String(generation)]) }, generation);
  return [
    verdict(status),
    status.model_outages.map(({ model, cause, started_at }) =>
      notice(
        "bad",
        `The model ${model} is unavailable`,
        el("p", {}, cause),
        el("p", {}, "The outage began ", when(started_at), ". Work that has no fallback waits for it."),
      ),
    ),
    rollback_of &&
      notice(
        "warn",
        `Rolled back to generation ${rollback_of}`,
        el("p", {}, "This holds until the source changes."),
      ),
    warnings.length > 0 &&
      notice("warn", `The tree has ${count(warnings.length, "warning")}`, warnings.map(diagnostic)),
    failed_deliveries > 0 &&
      notice(
        "warn",
        `${count(failed_deliveries, "message")} could not be sent`,
        el("p", {}, withCode("See `vornikctl delivery list`.")),
      ),
    tiles([
      ["Live generation", generation ? live : "None", generation > 0 && `Content ${hash.slice(0, 12)}`],
      commit ? ["Commit", commit.slice(0, 10), source.location] : ["Source", "Folder", source.location],
      ["Ready", `${ready} of ${resources.length}`, "Resources that the tree declares"],
    ]),
    card(
      "Resources",
      fixedTable(
        [
          {
            title: "Resource",
            cell: ({ name, message }) => [el("strong", {}, name), el("small", "detail", withCode(message))],
            style: "main",
          },
          {
            title: "Generation",
            cell: ({ observed_generation }) => observed_generation,
            style: "number wide-only",
          },
          { title: "Live", cell: ({ condition }) => badge(condition) },
        ],
        resources,
      ),
    ),
    nodes.length > 0 && card("Nodes", nodeTable(nodes)),
    budgets(status.budgets),
  ];
}

/** @param {Status} status */
function verdict({ source, resources, generation, behind }) {
  const amount = (/** @type {string} */ wanted) =>
    Object.values(resources).filter(({ condition }) => condition === wanted).length;
  const say = (/** @type {string} */ text) => el("p", {}, withCode(text));
  const meanwhile = generation ? `Generation ${generation} stays live.` : "Nothing is live yet.";
  if (source.refused.length > 0) {
    const what = source.commit ? `Commit ${source.commit.slice(0, 10)}` : "The tree";
    return notice(
      "bad",
      `${what} was refused`,
      say(`${meanwhile} Mend the tree, and it applies by itself.`),
      source.refused.map(diagnostic),
    );
  }
  if (source.error) return notice("bad", "The source cannot be followed", say(source.error), say(meanwhile));
  if (behind) return notice("bad", "This node cannot run the newest generation", say(behind));
  if (amount("Stalled"))
    return notice(
      "bad",
      `${count(amount("Stalled"), "resource")} stalled`,
      say("The causes are below. The daemon keeps trying."),
    );
  if (amount("Reconciling"))
    return notice(
      "busy",
      "Applying the tree",
      say(`Waiting for ${count(amount("Reconciling"), "resource")}.`),
    );
  return notice("good", "Live is as declared", say("Every resource in the tree is ready."));
}

/** @param {Diagnostic} finding */
function diagnostic({ file, line, message, source_line, hint }) {
  return el(
    "div",
    "diagnostic stack tight",
    el("p", {}, el("strong", {}, line ? `${file}:${line}` : file), " ", withCode(message)),
    source_line && code(source_line),
    hint && el("p", "muted", "Hint: ", withCode(hint)),
  );
}

/** @param {ClusterNode[]} nodes */
function nodeTable(nodes) {
  const duties = (/** @type {ClusterNode} */ { roles, owns }) =>
    el("small", "detail", [...roles, ...owns].join(", "));
  return fixedTable(
    [
      { title: "Node", cell: (node) => [el("strong", {}, node.name), duties(node)], style: "main" },
      { title: "Version", cell: ({ version }) => version, style: "wide-only" },
      {
        title: "Last seen",
        cell: ({ state, last_seen }) => (state === "up" ? "now" : when(last_seen)),
        style: "wide-only",
      },
      {
        title: "State",
        cell: ({ state, ready }) => (state === "up" && !ready ? badge("warning", "Not ready") : badge(state)),
      },
    ],
    nodes,
  );
}
