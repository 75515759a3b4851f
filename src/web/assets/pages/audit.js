// Every tool call, with its verdict.

import { get } from "../api.js";
import { el } from "../dom.js";
import { refreshOnChange } from "../live.js";
import { callRow } from "../widgets/calls.js";
import { anyOr, choice, loadProjects, projectFilter, searchField } from "../widgets/fields.js";
import { card, heading } from "../widgets/layout.js";
import { listing, rows } from "../widgets/listing.js";
import { empty } from "../widgets/states.js";

const RISKS = ["low", "medium", "high", "critical"];
const OUTCOMES = ["awaiting", "approved", "rejected", "started", "ok", "error", "denied", "uncertain"];

/** @param {View} view */
export async function audit({ query, signal }) {
  const projects = await loadProjects();
  /** @type {(call: Call) => HTMLElement} */
  const row = (call) => callRow(call, () => list.refresh());
  const list = await listing(
    rows(row, ({ seq }) => seq),
    (query) => get(["audit"], query),
    ({ tool, risk, outcome }) =>
      tool || risk || outcome
        ? empty("search", "No call matches", "A tool is found by its whole name, such as `run_shell`.")
        : empty(
            "audit",
            "No tool has been called yet",
            "Each call that an agent makes is judged, and recorded here.",
          ),
  );
  refreshOnChange(signal, list.refresh);
  return [
    heading("Audit"),
    el(
      "div",
      "filters",
      searchField("A tool's name", query.get("tool"), (tool) => list.filter({ tool })),
      projectFilter(projects, query.get("project"), (project) => list.filter({ project })),
      choice("Risk", anyOr("Any risk", RISKS), query.get("risk"), (risk) => list.filter({ risk })),
      choice("Outcome", anyOr("Any outcome", OUTCOMES), query.get("outcome"), (outcome) =>
        list.filter({ outcome }),
      ),
    ),
    card(null, list.element),
  ];
}
