// How far each budget is spent.

import { el } from "../dom.js";
import { compact, money, when } from "../format.js";
import { card, padded } from "./layout.js";

/** @param {Standing[]} standings */
export const budgets = (standings) => standings.length > 0 && card("Budgets", padded(standings.map(meter)));

/** @param {Standing} standing */
function meter({ project, term, level, unit, amount, spent, reached, renews_at }) {
  const shown = unit === "cost" ? money : compact;
  const name = `${term} ${level} limit on ${unit}`;
  const tone = reached ? (level === "hard" ? "bad" : "warn") : "";
  return el(
    "div",
    "budget",
    el("span", {}, el("strong", {}, project), el("span", "muted", ` ${name}`)),
    el(
      "small",
      {},
      `${shown(spent)} of ${shown(amount)}${reached ? ", reached" : ""} · renews `,
      when(renews_at),
    ),
    el("progress", { class: tone, max: amount, value: spent, "aria-label": `${project}: ${name}` }),
  );
}
