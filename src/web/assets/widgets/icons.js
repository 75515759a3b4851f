// Line icons on a 24-unit grid.

import { svg } from "../dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHEET = "M6 3h8l5 5v13H6zM14 3v5h5";

const PATHS = {
  overview: "M3 12h4l3-7 4 14 3-7h4",
  projects: "M3 6h6l2 2.5h10V19H3z",
  tasks: "M4 6.5l1.5 1.5L8 5M4 13l1.5 1.5L8 11.5M12 6.5h8M12 13h8M12 19h8M5.5 19h1",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  memory: "M5 19V5a2 2 0 0 1 2-2h12v14H7a2 2 0 0 0 0 4h12M9 8h6",
  audit: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4",
  spend: "M5 20v-7M12 20V4M19 20V9",
  agent: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20a7.5 6 0 0 1 15 0",
  file: SHEET,
  text: `${SHEET}M9.5 13h6M9.5 17h4`,
  image: "M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9h.01",
  audio: "M4 10v4M8 7v10M12 4v16M16 8v8M20 11v2",
  video: "M3 6h13v12H3zM16 10l5-3v10l-5-3",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  attach: "M16 8v8a4 4 0 0 1-8 0V6a2.5 2.5 0 0 1 5 0v10a1 1 0 0 1-2 0V8",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  good: `${RING}M8 12.5l3 3 5-6`,
  warn: "M12 4l9 16H3zM12 10v4M12 17h.01",
  bad: `${RING}M12 7.5v5M12 16h.01`,
  busy: `${RING}M12 7v5l3 2`,
  plain: `${RING}M12 11v5M12 8h.01`,
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  keyboard: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14.5h8",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
