// Where a chat message is written. Files are picked, dropped or pasted.

import { el, fill } from "../dom.js";
import { size, undisguised } from "../format.js";
import { guarded, iconButton } from "./buttons.js";
import { icon } from "./icons.js";

/**
 * What was written stays until it has been sent.
 * @param {(text: string, files: File[]) => Promise<unknown>} send
 * @param {HTMLElement} stop Shown beside the button that sends.
 */
export function composer(send, stop) {
  /** @type {File[]} */
  let files = [];
  const attached = el("div", "attached");
  const setFiles = (/** @type {File[]} */ chosen) => {
    files = chosen;
    const chip = (/** @type {File} */ file) =>
      el(
        "span",
        "tag",
        `${undisguised(file.name)} · ${size(file.size)}`,
        iconButton("close", `Remove ${file.name}`, () => setFiles(files.filter((other) => other !== file))),
      );
    fill(attached, files.map(chip));
  };
  /** @type {(event: Event, added: FileList | null | undefined) => void} */
  const add = (event, added) => {
    if (!added?.length) return;
    event.preventDefault();
    setFiles([...files, ...added]);
  };

  const picker = el("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", (event) => {
    add(event, picker.files);
    picker.value = "";
  });
  const text = el("textarea", {
    rows: 1,
    placeholder: "Write a message",
    "aria-label": "Message",
    autofocus: true,
  });
  text.addEventListener("paste", (event) => add(event, event.clipboardData?.files));
  text.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift to make a new line with.
    const sends = !event.shiftKey && !event.isComposing && !matchMedia("(pointer: coarse)").matches;
    if (event.key === "Escape") text.blur();
    if (event.key !== "Enter" || !sends) return;
    event.preventDefault();
    form.requestSubmit();
  });

  const submit = async () => {
    const [said, sent] = [text.value, files];
    if (!said.trim() && sent.length === 0) return;
    await send(said.trim(), sent);
    if (text.value.startsWith(said)) text.value = text.value.slice(said.length);
    setFiles(files.filter((file) => !sent.includes(file)));
  };
  const form = el(
    "form",
    { class: "composer", onsubmit: guarded(submit) },
    attached,
    picker,
    iconButton("attach", "Attach files", () => picker.click()),
    text,
    stop,
    el("button", { class: "icon-button primary", title: "Send", "aria-label": "Send" }, icon("send")),
  );
  form.addEventListener("dragover", (event) => event.preventDefault());
  form.addEventListener("drop", (event) => add(event, event.dataTransfer?.files));
  return form;
}
