// A tool call with its verdict, and the answer to one that waits.

import { href } from "../address.js";
import { post } from "../api.js";
import { el } from "../dom.js";
import { capital, count, duration, when, withCode } from "../format.js";
import { may } from "../session.js";
import { button } from "./buttons.js";
import { code, disclosure, facts } from "./layout.js";
import { badge, toast } from "./states.js";

/** @param {string} text */
export function indented(text) {
  try {
    // Numbers stay as they were written, however long.
    const raw = Reflect.get(JSON, "rawJSON");
    /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
    const exact = (_, value, context) => (typeof value === "number" && context ? raw(context.source) : value);
    return JSON.stringify(JSON.parse(text, exact), null, 2);
  } catch {
    return text;
  }
}

/**
 * @param {Call} call
 * @param {() => unknown} [decided] Given where a call that waits can be answered.
 */
export function callRow(call, decided) {
  const summary = [
    el(
      "span",
      "grow",
      el("code", "tool", call.tool),
      el("span", "muted wide-only", " ", call.arguments.slice(0, 200)),
    ),
    call.risk !== "low" && badge(call.risk, `${capital(call.risk)} risk`),
    badge(call.outcome),
    el("small", "when wide-only", when(call.started_at)),
  ];
  const findings = Object.entries(call.findings ?? {}).map(([kind, amount]) =>
    count(amount, `${kind} finding`),
  );
  return disclosure(summary, () => [
    facts({
      Verdict: withCode(`${capital(call.risk)} risk, ${call.recommendation}: ${call.reason}`),
      "Second opinion":
        call.second_opinion && `${capital(call.second_opinion.risk)} risk: ${call.second_opinion.reason}`,
      Decision: call.decision && capital(call.decision),
      "Output guard": findings.join(", "),
      Agent: el(
        "a",
        { href: href(["projects", call.project, "agents", call.role]) },
        `${call.project} / ${call.role}`,
      ),
      Task: call.task_id && el("a", { href: href(["tasks", call.task_id]) }, call.task_id),
      Started: new Date(call.started_at).toLocaleString(),
      Took: duration(call),
    }),
    el("h3", {}, "Arguments"),
    code(indented(call.arguments)),
    call.result ? [el("h3", {}, "Result"), code(indented(call.result))] : null,
    decided && call.outcome === "awaiting" && decision(["approvals", call.approval_id ?? ""], decided),
  ]);
}

/**
 * @param {string[]} path What is approved or rejected.
 * @param {() => unknown} [decided]
 */
export function decision(path, decided) {
  if (!may("write")) return el("p", "muted", "This session may only read, so someone else must answer.");
  const comment = el("input", { placeholder: "Comment (optional)", "aria-label": "Comment", class: "grow" });
  const answer = (/** @type {string} */ verb, /** @type {string} */ done) => async () => {
    await post([...path, verb], undefined, { comment: comment.value.trim() });
    toast(done);
    decided?.();
  };
  return el(
    "div",
    "actions",
    comment,
    button("Reject", answer("reject", "Rejected.")),
    button("Approve", answer("approve", "Approved."), "primary"),
  );
}
