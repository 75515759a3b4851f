// The projects that the session reaches.

import { href } from "../address.js";
import { el } from "../dom.js";
import { capital, count } from "../format.js";
import { loadProjects, titleOf } from "../widgets/fields.js";
import { card, heading } from "../widgets/layout.js";
import { noProjects, tag } from "../widgets/states.js";

export async function projects() {
  const all = await loadProjects();
  return [
    heading("Projects"),
    all.length ? el("div", "cards", all.map(projectCard)) : card(null, noProjects()),
  ];
}

/** @param {Project} project */
function projectCard(project) {
  return el(
    "a",
    { class: "card padded stack tight", href: href(["projects", project.id]) },
    el("h2", {}, titleOf(project)),
    el("p", "muted", `${count(project.agents.length, "agent")}: ${project.agents.join(", ")}`),
    el("p", "tags", [project.id, ...project.channels.map(capital)].map(tag)),
  );
}
