// What one generation changed: key by key, then line by line.

import { get } from "../api.js";
import { el } from "../dom.js";
import { capital, when } from "../format.js";
import { card, heading } from "../widgets/layout.js";
import { fixedTable } from "../widgets/listing.js";
import { badge } from "../widgets/states.js";

/** @type {Record<string, string>} */
const LINE_STYLES = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {View} view */
export async function generation({ parts: [number] }) {
  /** @type {[FileDiff[], Page<Generation>]} */
  const [diffs, { items }] = await Promise.all([
    get(["config", "generations", number, "diff"]),
    get(["config", "generations"], { before: Number(number) + 1, limit: 1 }),
  ]);
  const { created_at, commit, rollback_of, changes } = items[0];
  const origin = rollback_of
    ? `, as a rollback to generation ${rollback_of}`
    : commit && `, from commit ${commit.slice(0, 10)}`;
  /** @type {import("../widgets/listing.js").Column<Change>[]} */
  const columns = [
    {
      title: "Key",
      cell: ({ key, applied }) => [
        el("strong", {}, key),
        el("small", "detail", capital(applied.replaceAll("_", " "))),
      ],
      style: "main",
    },
    {
      title: "Change",
      cell: ({ kind, widens }) =>
        el("span", "tags end", widens && badge("warning", "Widens permissions"), badge(kind)),
      style: "number",
    },
  ];
  return [
    heading(`Generation ${number}`, {
      above: [["History", ["overview", "history"]]],
      below: ["Applied ", when(created_at), origin],
    }),
    changes.length > 0 && card("Changes", fixedTable(columns, changes)),
    diffs.map(({ path, kind, diff }) => card(path, lines(diff), badge(kind))),
  ];
}

/** @param {string} diff */
function lines(diff) {
  const line = (/** @type {string} */ text) => el("span", LINE_STYLES[text[0]], `${text}\n`);
  return el("pre", { class: "diff", tabindex: 0 }, diff.trimEnd().split(/\r?\n/).map(line));
}
