// Inputs for forms and filters.

import { get } from "../api.js";
import { el } from "../dom.js";
import { words } from "../format.js";
import { icon } from "./icons.js";

const TYPING_PAUSE_MS = 250;

/**
 * @param {string} label
 * @param {string[][]} options Each a value and its text.
 * @param {string | null} chosen
 * @param {(value: string) => unknown} [changed]
 */
export function choice(label, options, chosen, changed) {
  const all = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const select = el("select", { "aria-label": label }, all);
  select.addEventListener("change", () => changed?.(select.value));
  return select;
}

/** @type {(anything: string, names: string[]) => string[][]} */
export const anyOr = (anything, names) => [["", anything], ...names.map((name) => [name, words(name)])];

/**
 * @param {string} label
 * @param {string | null} value
 * @param {(text: string) => unknown} changed Called once the typing pauses.
 */
export function searchField(label, value, changed) {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label, value });
  let pause = 0;
  input.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(() => input.isConnected && changed(input.value.trim()), TYPING_PAUSE_MS);
  });
  return el("label", "search", icon("search"), input);
}

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const labelled = (label, control) => el("label", "field", el("span", {}, label), control);

/** @returns {Promise<Project[]>} */
export const loadProjects = () => get(["projects"]);

/** @param {Project} project */
export const titleOf = (project) => project.display_name ?? project.id;

/** @param {Project[]} projects */
export const projectOptions = (projects) => projects.map((project) => [project.id, titleOf(project)]);

/**
 * Nothing where there is no choice to make.
 * @param {Project[]} projects
 * @param {string | null} chosen
 * @param {(id: string) => unknown} changed
 */
export const projectFilter = (projects, chosen, changed) =>
  projects.length > 1 &&
  choice("Project", [["", "All projects"], ...projectOptions(projects)], chosen, changed);

/**
 * For a page that needs one project: the one in the address, or else the last one used.
 * @param {Project[]} projects
 * @param {URLSearchParams} query
 */
export function projectInUse(projects, query) {
  const last = projects.find(({ id }) => id === localStorage.getItem("project")) ?? projects[0];
  const id = query.get("project") ?? last.id;
  localStorage.setItem("project", id);
  return id;
}
