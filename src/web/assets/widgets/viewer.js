// Shows a stored file. An agent made it, so it is never a document of the console's origin: SVG is
// an image, and HTML is its source.

import { send } from "../api.js";
import { el, fill } from "../dom.js";
import { size, undisguised } from "../format.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { code } from "./layout.js";
import { LARGEST_TEXT, markdown } from "./markdown.js";
import { empty, failure } from "./states.js";

/**
 * Each kind, with the MIME types and the names that have it.
 * @type {[string, RegExp, RegExp][]}
 */
const KINDS = [
  ["markdown", /^text\/(x-)?markdown/, /\.(md|markdown)$/i],
  ["html", /^text\/html/, /\.html?$/i],
  ["pdf", /^application\/pdf/, /\.pdf$/i],
  ["image", /^image\//, /\.(png|jpe?g|gif|webp|avif|bmp|svg)$/i],
  ["audio", /^audio\//, /\.(mp3|wav|og[ga]|opus|m4a|flac|aac)$/i],
  ["video", /^video\//, /\.(mp4|webm|mov|m4v|ogv)$/i],
  ["text", /^text\/|json|yaml|[/+]xml/, /\.(txt|csv|tsv|json|ya?ml|log|xml)$/i],
];

/** @param {Viewable} file */
export function kindOf({ name, type = "" }) {
  const byType = KINDS.find(([, types]) => types.test(type))?.[0];
  const byName = KINDS.find(([, , names]) => names.test(name))?.[0];
  return (byType === "text" && byName === "markdown" ? byName : byType) ?? byName ?? "file";
}

/** @param {string} address */
export function inline(address) {
  const url = new URL(address);
  url.searchParams.set("inline", "true");
  return url.href;
}

/** @param {Viewable} file */
export function view(file) {
  const body = el("div", `preview ${kindOf(file)}`);
  preview(file, body)
    .catch(failure)
    .then((content) => fill(body, content));
  const download = el(
    "a",
    { class: "button", href: file.url, download: file.name },
    icon("download"),
    "Download",
  );
  const title = [undisguised(file.name), el("small", {}, size(file.size))];
  openDialog(title, body, { actions: download, style: "viewer" });
}

/**
 * @param {Viewable} file
 * @param {HTMLElement} body
 * @returns {Promise<Content>}
 */
async function preview(file, body) {
  if (file.size === 0) return empty("file", "This file is empty", "It holds no bytes.");
  const [kind, src, title] = [kindOf(file), inline(file.url), undisguised(file.name)];
  const onerror = () => fill(body, noPreview());
  switch (kind) {
    case "image":
      return el("img", { src, alt: title, onerror });
    case "audio":
    case "video":
      return el(kind, { src, controls: true, preload: "metadata", onerror });
    case "pdf":
      return navigator.pdfViewerEnabled ? el("iframe", { src, title }) : noPreview();
  }
  const { text, note } = await start(file);
  if (text.includes("\0")) return noPreview();
  if (kind === "html") return [note || el("p", "preview-note", "HTML is shown as its source."), code(text)];
  const { sibling } = file;
  return [
    note,
    kind === "markdown" ? markdown(text, sibling && ((name) => inline(sibling(name)))) : code(text),
  ];
}

/**
 * Reads no more than the page can show, however large the file is.
 * @param {Viewable} file
 */
async function start(file) {
  const response = await send(file.url, { headers: { range: `bytes=0-${LARGEST_TEXT - 1}` } });
  const isCut = file.size > LARGEST_TEXT;
  // As a stream, a character that the range cuts in two is left out.
  const text = new TextDecoder().decode(await response.arrayBuffer(), { stream: isCut });
  return {
    text,
    note:
      isCut && el("p", "preview-note", `This is the first ${size(LARGEST_TEXT)}. Download it for the rest.`),
  };
}

const noPreview = () =>
  empty("file", "No preview", "The browser cannot show this file. Download it to open it.");
