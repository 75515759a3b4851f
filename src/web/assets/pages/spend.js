// What the models have cost, by day and by model.

import { go } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { compact, money } from "../format.js";
import { budgets } from "../widgets/budgets.js";
import { barChart, dayName } from "../widgets/chart.js";
import { choice, loadProjects, projectFilter } from "../widgets/fields.js";
import { card, disclosure, heading, padded, tiles } from "../widgets/layout.js";
import { fixedTable } from "../widgets/listing.js";
import { empty } from "../widgets/states.js";

const SPANS = ["7", "30", "90"];
const DAY_MS = 86_400_000;

/** @type {import("../widgets/listing.js").Column<UsageTotal>[]} */
const BY_MODEL = [
  {
    title: "Model",
    cell: (it) => [el("strong", {}, it.model), el("small", "detail", `${it.project} · ${it.purpose}`)],
    style: "main",
  },
  { title: "Calls", cell: (it) => it.calls.toLocaleString("en"), style: "number wide-only" },
  { title: "Tokens in", cell: (it) => compact(it.input_tokens), style: "number" },
  { title: "Tokens out", cell: (it) => compact(it.output_tokens), style: "number wide-only" },
  {
    title: "Cost",
    cell: (it) => (it.cost === null ? el("span", "muted", "No price") : money(it.cost)),
    style: "number",
  },
];

/** @type {import("../widgets/listing.js").Column<UsageDay>[]} */
const BY_DAY = [
  { title: "Day", cell: (it) => `${dayName(it.day)} · ${it.project}`, style: "main" },
  { title: "Tokens", cell: (it) => compact(it.tokens), style: "number" },
  { title: "Cost", cell: (it) => money(it.cost), style: "number" },
];

/** @param {View} view */
export async function spend({ query }) {
  const projects = await loadProjects();
  const [project, span] = [query.get("project"), SPANS.find((days) => days === query.get("days")) ?? "30"];
  const timeZone = projects.find(({ id }) => id === project)?.timezone ?? "UTC";
  const days = lastDays(Number(span), timeZone);
  /** @type {[{totals: UsageTotal[], budgets: Standing[]}, UsageDay[]]} */
  const [report, byDay] = await Promise.all([
    get(["usage"], { project, since: days[0] }),
    get(["usage", "days"], { project, since: days[0] }),
  ]);
  const change = (/** @type {Fields} */ fields) => go(["spend"], { ...Object.fromEntries(query), ...fields });
  const total = (/** @type {"cost" | "tokens" | "calls"} */ key) =>
    byDay.reduce((sum, day) => sum + day[key], 0);
  const measure =
    (query.get("measure") ?? (total("cost") ? "cost" : "tokens")) === "cost" ? "cost" : "tokens";
  const top = heading("Spend", {
    actions: [
      projectFilter(projects, project, (project) => change({ project })),
      choice(
        "Period",
        SPANS.map((days) => [days, `Last ${days} days`]),
        span,
        (days) => change({ days }),
      ),
    ],
  });
  if (byDay.length === 0) {
    const advice =
      "Each call's tokens are counted. Give a model a price in `models.catalog` to see its cost too.";
    return [
      top,
      card(null, empty("spend", "No model was called in these days", advice)),
      budgets(report.budgets),
    ];
  }
  const values = byDay.map((it) => ({ day: it.day, series: it.project, amount: it[measure] }));
  const measures = [
    ["cost", "Cost"],
    ["tokens", "Tokens"],
  ];
  return [
    top,
    tiles([
      ["Cost", money(total("cost")), "In the currency of the tree's prices"],
      ["Tokens", compact(total("tokens")), "In and out"],
      ["Model calls", total("calls").toLocaleString("en"), `In ${span} days`],
    ]),
    card(
      `By day, in ${timeZone}`,
      [
        padded(barChart(days, values, measure === "cost" ? money : compact)),
        disclosure("As a table", () => fixedTable(BY_DAY, byDay)),
      ],
      choice("Measure", measures, measure, (measure) => change({ measure })),
    ),
    budgets(report.budgets),
    card("By model", fixedTable(BY_MODEL, report.totals)),
  ];
}

/**
 * @param {number} amount
 * @param {string} timeZone
 */
function lastDays(amount, timeZone) {
  // Swedish writes dates as ISO 8601 does.
  const today = Date.parse(new Date().toLocaleDateString("sv", { timeZone }));
  return Array.from({ length: amount }, (_, index) =>
    new Date(today - (amount - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}
