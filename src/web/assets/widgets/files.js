// A file in a list: its name, which opens it, and what can be done with it.

import { url } from "../api.js";
import { el } from "../dom.js";
import { size, undisguised } from "../format.js";
import { may } from "../session.js";
import { iconButton } from "./buttons.js";
import { confirmed } from "./dialog.js";
import { icon } from "./icons.js";
import { toast } from "./states.js";
import { kindOf, view } from "./viewer.js";

/**
 * @param {string} project
 * @param {{id: string, name: string, size: number}} artifact
 * @returns {Viewable}
 */
export const ofArtifact = (project, { id, name, size }) => ({
  name,
  size,
  url: url(["projects", project, "artifacts", id, "content"]),
});

/** @param {Viewable} file */
export function fileName(file) {
  const kind = kindOf(file);
  const isMedia = kind === "image" || kind === "audio" || kind === "video";
  const picture = icon(isMedia || kind === "file" ? kind : "text");
  return el(
    "button",
    { type: "button", class: "file-name", onclick: () => view(file) },
    picture,
    el("span", {}, undisguised(file.name)),
  );
}

/**
 * @param {Viewable} file
 * @param {() => Promise<unknown>} [erase]
 */
export function fileActions(file, erase) {
  const name = undisguised(file.name);
  const askAndErase = async () => {
    if (!(await confirmed("Delete this file?", [el("strong", {}, name), " is deleted for good."], "Delete")))
      return;
    await erase?.();
    toast("The file is deleted.");
  };
  const download = {
    class: "icon-button",
    href: file.url,
    download: file.name,
    title: "Download",
    "aria-label": `Download ${name}`,
  };
  return el(
    "span",
    "file-actions",
    el("a", download, icon("download")),
    erase && may("admin") && iconButton("trash", `Delete ${name}`, askAndErase),
  );
}

/** @param {Viewable} file */
export const fileRow = (file) =>
  el("div", "file", fileName(file), el("small", {}, size(file.size)), fileActions(file));
