// Every tree that has been live.

import { href } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { when } from "../format.js";
import { refreshOnChange } from "../live.js";
import { card } from "../widgets/layout.js";
import { listing, table } from "../widgets/listing.js";
import { badge, empty } from "../widgets/states.js";
import { overviewHeading } from "./overview.js";

/** @param {Generation} generation */
function summary({ number, rollback_of, changes }) {
  const keys = changes.map(({ kind, key }) => `${kind} ${key}`).join(", ");
  return [
    el(
      "a",
      { class: "row-link", href: href(["overview", "history", String(number)]) },
      `Generation ${number}`,
    ),
    el(
      "small",
      "detail one-line",
      rollback_of ? `A rollback to generation ${rollback_of}` : keys || "No setting changed",
    ),
  ];
}

/** @param {View} view */
export async function generations({ signal }) {
  /** @type {import("../widgets/listing.js").Column<Generation>[]} */
  const columns = [
    { title: "Generation", cell: summary, style: "main" },
    {
      title: "",
      cell: ({ changes }) => changes.some(({ widens }) => widens) && badge("warning", "Widens permissions"),
      style: "wide-only",
    },
    {
      title: "Commit or content",
      cell: ({ commit, hash }) => el("code", {}, (commit ?? hash).slice(0, 10)),
      style: "wide-only",
    },
    { title: "Applied", cell: ({ created_at }) => when(created_at), style: "muted" },
  ];
  const list = await listing(
    table(columns, ({ number }) => number),
    (query) => get(["config", "generations"], query),
    () => empty("overview", "No tree has been accepted yet", "The status tab says what is wrong with it."),
  );
  refreshOnChange(signal, list.refresh);
  return [overviewHeading(), card(null, list.element)];
}
