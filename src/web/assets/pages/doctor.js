// The doctor's checks. They call models and start containers, so they run only when asked.

import { post } from "../api.js";
import { el, fill } from "../dom.js";
import { count, withCode } from "../format.js";
import { button } from "../widgets/buttons.js";
import { card } from "../widgets/layout.js";
import { fixedTable } from "../widgets/listing.js";
import { badge, empty, failure, notice } from "../widgets/states.js";
import { overviewHeading } from "./overview.js";

const WORST_FIRST = ["failed", "warning", "skipped", "ok"];

export async function doctor() {
  const body = el("div", "slot");
  async function examine() {
    fill(body, notice("busy", "Checking each part", el("p", {}, "This can take a minute.")));
    fill(body, await post(["doctor"]).then(({ checks }) => report(checks, examine), failure));
  }
  const advice =
    "The doctor tries the models, channels, containers and storage for real, and names the fix for each that fails.";
  fill(
    body,
    card(
      null,
      empty("overview", "Prove that each part works", advice, button("Run the checks", examine, "primary")),
    ),
  );
  return [overviewHeading(), body];
}

/**
 * @param {Check[]} checks
 * @param {() => unknown} again
 */
function report(checks, again) {
  checks.sort((a, b) => WORST_FIRST.indexOf(a.outcome) - WORST_FIRST.indexOf(b.outcome));
  const failed = checks.filter(({ outcome }) => outcome === "failed").length;
  const described = (/** @type {Check} */ { name, message, fix }) => [
    el("strong", {}, name),
    el("small", "detail", withCode(message)),
    fix && el("small", "detail fix", "Fix: ", withCode(fix)),
  ];
  const columns = [
    { title: "Check", cell: described, style: "main" },
    { title: "Outcome", cell: (/** @type {Check} */ { outcome }) => badge(outcome) },
  ];
  return [
    failed ? notice("bad", `${count(failed, "check")} failed`) : notice("good", "No check failed"),
    card("Checks", fixedTable(columns, checks), button("Run again", again)),
  ];
}
