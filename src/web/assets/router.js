// Draws the page that the address names.

import { current, href } from "./address.js";
import { ApiError } from "./api.js";
import { fill } from "./dom.js";
import { agent } from "./pages/agent.js";
import { audit } from "./pages/audit.js";
import { chat } from "./pages/chat.js";
import { doctor } from "./pages/doctor.js";
import { generation } from "./pages/generation.js";
import { generations } from "./pages/generations.js";
import { memory } from "./pages/memory.js";
import { overview } from "./pages/overview.js";
import { project, projectFiles } from "./pages/project.js";
import { projects } from "./pages/projects.js";
import { spend } from "./pages/spend.js";
import { task } from "./pages/task.js";
import { tasks } from "./pages/tasks.js";
import { tree } from "./pages/tree.js";
import { markSection, sections } from "./widgets/frame.js";
import { failure } from "./widgets/states.js";

/** @type {[string, (view: View) => Promise<Content>][]} */
const PAGES = [
  ["overview", overview],
  ["overview/history", generations],
  ["overview/history/*", generation],
  ["overview/tree", tree],
  ["overview/doctor", doctor],
  ["projects", projects],
  ["projects/*", project],
  ["projects/*/files", projectFiles],
  ["projects/*/agents/*", agent],
  ["projects/*/agents/*/*", agent],
  ["tasks", tasks],
  ["tasks/*", task],
  ["chat", chat],
  ["memory", memory],
  ["audit", audit],
  ["spend", spend],
];

let leaving = new AbortController();

/** Stops whatever the page on show is doing. */
export function leave() {
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {HTMLElement} main */
export async function show(main) {
  if (!current().path) history.replaceState(null, "", href([sections()[0].path]));
  leave();
  const { signal } = leaving;
  const { path, query } = current();
  markSection(path.split("/")[0]);
  main.setAttribute("aria-busy", "true");
  const content = await draw(path, query, signal).catch(failure);
  if (signal.aborted) return;
  fill(main, content);
  main.removeAttribute("aria-busy");
  document.title = `${main.querySelector("h1, h2")?.textContent} · vornik`;
  scrollTo(0, 0);
  const first = matchMedia("(pointer: fine)").matches && main.querySelector("[autofocus]");
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
}

/**
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
async function draw(path, query, signal) {
  for (const [pattern, page] of PAGES) {
    const match = path.match(`^${pattern.replaceAll("*", "([^/]+)")}/?$`);
    if (match) return page({ parts: match.slice(1).map(decodeURIComponent), query, signal });
  }
  throw new ApiError(404, "the console has no page at this address");
}
