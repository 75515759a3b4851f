// The live generation's files, to read.

import { get } from "../api.js";
import { el } from "../dom.js";
import { card, code, disclosure } from "../widgets/layout.js";
import { empty } from "../widgets/states.js";
import { overviewHeading } from "./overview.js";

export async function tree() {
  /** @type {[string, string][]} */
  const files = Object.entries(await get(["config", "files"]));
  const rows = files.map(([path, text]) =>
    disclosure(el("code", "tool", path), () => code(text), path === "vornik.yaml"),
  );
  return [
    overviewHeading(),
    el(
      "p",
      "muted",
      "The tree is the only source of settings, so nothing is edited here. Change its files, and the daemon follows.",
    ),
    card(
      null,
      files.length
        ? el("div", "rows", rows)
        : empty("file", "No files are live", "`vornikctl init DIR` writes a small tree."),
    ),
  ];
}
