// Stacked bars, one for each day.

import { el } from "../dom.js";

const COLOURS = 6;

/**
 * @param {string[]} days
 * @param {{day: string, series: string, amount: number}[]} values
 * @param {(amount: number) => string} shown
 */
export function barChart(days, values, shown) {
  const sum = (/** @type {typeof values} */ some) => some.reduce((total, { amount }) => total + amount, 0);
  const totalOf = (/** @type {string} */ name) => sum(values.filter(({ series }) => series === name));
  const names = [...new Set(values.map(({ series }) => series))].sort((a, b) => totalOf(b) - totalOf(a));
  const colour = (/** @type {string} */ name) => `series-${Math.min(names.indexOf(name), COLOURS - 1)}`;
  const byDay = days.map((day) =>
    values
      .filter((value) => value.day === day)
      .sort((a, b) => names.indexOf(a.series) - names.indexOf(b.series)),
  );
  const top = roundUp(Math.max(...byDay.map(sum)));
  const bars = byDay.map((parts, index) => {
    const pieces = parts.map(({ series, amount }) => {
      const piece = el("span", colour(series));
      piece.style.height = `${(100 * amount) / top}%`;
      return piece;
    });
    const lines = parts.map(({ series, amount }) => `\n${series}: ${shown(amount)}`);
    return el(
      "div",
      { class: "bar", title: `${dayName(days[index])}: ${shown(sum(parts))}${lines.join("")}` },
      pieces,
    );
  });
  const marked = [0, Math.floor((days.length - 1) / 2), days.length - 1];
  const label = `Bars for ${days.length} days, ${shown(sum(values))} in all. The table of days has the figures.`;
  return el(
    "figure",
    "chart",
    el(
      "div",
      "scale",
      [top, top / 2, 0].map((amount) => el("small", {}, shown(amount))),
    ),
    el("div", { class: "bars", role: "img", "aria-label": label }, bars),
    el(
      "div",
      "days",
      marked.map((index) => el("small", {}, dayName(days[index]))),
    ),
    el(
      "figcaption",
      {},
      names.map((name) => el("span", {}, el("i", colour(name)), name)),
    ),
  );
}

/** @param {string} day */
export const dayName = (day) =>
  new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {number} amount */
function roundUp(amount) {
  const unit = 10 ** Math.floor(Math.log10(amount || 1));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= amount) ?? 10);
}
