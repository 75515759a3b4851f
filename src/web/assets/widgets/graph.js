// A task's workflow, drawn with how far the task has come.

import { el, svg } from "../dom.js";
import { words } from "../format.js";
import { arrange } from "./graph-layout.js";
import { toneOf } from "./states.js";

/** @typedef {import("./graph-layout.js").Spot} Spot */
/** @typedef {import("./graph-layout.js").Route} Route */
/** @typedef {{status: string, steps: {step: string, visit: number, status: string}[]}} Progress */

const [WIDTH, HEIGHT, MARGIN] = [132, 50, 6];
const [LANE, SIDE_GAP, PORT_GAP] = [8, 18, 12];
const LONGEST_LABEL = 15;

/**
 * @param {Graph} graph
 * @param {Progress} progress
 * @param {number} room The width that there is. A graph that does not fit runs downward.
 */
export function drawGraph(graph, progress, room) {
  const { layers, routes } = arrange(graph);
  const isAcross = layers.length * (WIDTH + 44) * 0.78 <= room;
  const [length, breadth, gap] = isAcross ? [WIDTH, HEIGHT, 44] : [HEIGHT, WIDTH, 34];
  const breadthOf = (/** @type {Spot} */ spot) => (spot.isStep ? breadth : LANE);
  const span = (/** @type {Spot[]} */ spots) =>
    spots.reduce((sum, spot) => sum + breadthOf(spot) + SIDE_GAP, -SIDE_GAP);
  const widest = Math.max(...layers.map(span));
  const along = (/** @type {Spot} */ spot) => MARGIN + spot.layer * (length + gap);
  /** The middle of a spot, across the flow. */
  const across = (/** @type {Spot} */ spot) => {
    const layer = layers[spot.layer];
    const upToIt = layer.slice(0, layer.indexOf(spot) + 1);
    return MARGIN + (widest - span(layer)) / 2 + span(upToIt) - breadthOf(spot) / 2;
  };
  /** @type {(a: number, b: number) => number[]} */
  const point = (a, b) => (isAcross ? [a, b] : [b, a]);

  /**
   * Where a route meets a spot. Routes on one side of a step are spread along it.
   * @type {(route: Route, spot: Spot, side: 1 | -1) => number}
   */
  const port = (route, spot, side) => {
    const neighbour = (/** @type {Route} */ { spots }) =>
      spots.includes(spot) && spots[spots.indexOf(spot) + side];
    const reach = (/** @type {Route} */ other) => across(neighbour(other) || spot);
    const sharing = spot.isStep ? routes.filter(neighbour).sort((a, b) => reach(a) - reach(b)) : [route];
    const pitch = Math.min(PORT_GAP, (breadth - 16) / sharing.length);
    return across(spot) + (sharing.indexOf(route) - (sharing.length - 1) / 2) * pitch;
  };

  const states = statesOf(graph, progress);
  const edges = routes.map((route) => {
    const curves = route.spots.slice(1).map((to, index) => {
      const from = route.spots[index];
      const [start, end] = [along(from) + length, along(to)];
      const [out, into, middle] = [port(route, from, 1), port(route, to, -1), (start + end) / 2];
      return `${index ? "L" : "M"}${point(start, out)}C${point(middle, out)} ${point(middle, into)} ${point(end, into)}`;
    });
    const { kind, condition, from, to } = route.edge;
    const state = wasTaken(route.edge, states, graph.edges) ? "taken" : "untaken";
    const arrow = { [route.isBackward ? "marker-start" : "marker-end"]: `url(#${state})` };
    const label = svg("title", {}, `${from} to ${to}: ${condition ?? kind}`);
    return svg("path", { class: `edge ${kind} ${state}`, d: curves.join(""), ...arrow }, label);
  });
  const boxes = layers.flat().flatMap((spot) => {
    const node = graph.nodes.find(({ id }) => spot.isStep && id === spot.id);
    return node ? [box(node, states.get(node.id) ?? [], point(along(spot), across(spot) - breadth / 2))] : [];
  });
  const [width, height] = point(layers.length * (length + gap) - gap + 2 * MARGIN, widest + 2 * MARGIN);
  const size = {
    viewBox: `0 0 ${width} ${height}`,
    width,
    role: "group",
    "aria-label": "The workflow's steps",
  };
  return el("div", "graph", svg("svg", size, ["taken", "untaken"].map(arrowhead), edges, boxes));
}

/**
 * The latest attempt of each visit to each node.
 * @param {Graph} graph
 * @param {Progress} progress
 */
function statesOf({ nodes, edges }, { status, steps }) {
  /** @type {Map<string, {visit: number, status: string}[]>} */
  const states = new Map();
  for (const run of steps) {
    const earlier = (states.get(run.step) ?? []).filter(({ visit }) => visit !== run.visit);
    states.set(run.step, [...earlier, run]);
  }
  // A terminal leaves no record, but only one that follows the last step has the task's status.
  const visit = steps.at(-1)?.visit ?? 0;
  const leavesLast = (/** @type {GraphEdge} */ edge) =>
    states.get(edge.from)?.some((run) => run.visit === visit && fits(edge, run.status, edges));
  const ends = nodes.filter(
    ({ id, kind }) =>
      kind === status.toLowerCase() && edges.some((edge) => edge.to === id && leavesLast(edge)),
  );
  if (ends.length === 1) states.set(ends[0].id, [{ visit: visit + 1, status }]);
  return states;
}

/**
 * A step with gates also fails when it has succeeded and none of them holds.
 * @type {(edge: GraphEdge, status: string, edges: GraphEdge[]) => boolean}
 */
function fits({ from, kind }, status, edges) {
  const hasGates = edges.some((edge) => edge.from === from && edge.kind === "gate");
  return kind === "failure" ? hasGates || status === "FAILED" : status === "SUCCEEDED";
}

/** @type {(edge: GraphEdge, states: ReturnType<typeof statesOf>, edges: GraphEdge[]) => boolean} */
function wasTaken(edge, states, edges) {
  const [from, to] = [states.get(edge.from) ?? [], states.get(edge.to) ?? []];
  if (edge.kind === "branch") return to.length > 0;
  return from.some(
    (left) => fits(edge, left.status, edges) && to.some(({ visit }) => visit === left.visit + 1),
  );
}

/**
 * @param {GraphNode} node
 * @param {{status: string}[]} visits
 * @param {number[]} corner
 */
function box({ id, kind, role }, visits, corner) {
  const status = visits.at(-1)?.status;
  const isTerminal = kind === "completed" || kind === "failed";
  const detail = `${isTerminal ? "end" : (role ?? kind)}${visits.length > 1 ? ` ×${visits.length}` : ""}`;
  const clipped = (/** @type {string} */ text) =>
    text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
  const tone = status ? toneOf(status) : "unreached";
  const mark = { good: "M14 25.5l3 3 5-7", bad: "M14.5 21.5l7 7m0-7l-7 7", warn: "M15.5 21v8m5-8v8" }[
    String(tone)
  ];
  return svg(
    "g",
    { class: `node ${tone}`, "data-step": id, role: "img", transform: `translate(${corner})` },
    svg("title", {}, `${id} (${detail}): ${status ? words(status) : "Not reached"}`),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: isTerminal ? HEIGHT / 2 : 10 }),
    mark ? svg("path", { class: "mark", d: mark }) : svg("circle", { class: "mark", cx: 18, cy: 25, r: 4.5 }),
    svg("text", { x: 31, y: 22 }, clipped(id)),
    svg("text", { x: 31, y: 37, class: "detail" }, clipped(detail)),
  );
}

/** @param {string} id */
function arrowhead(id) {
  const shape = {
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 7,
    markerHeight: 7,
    markerUnits: "userSpaceOnUse",
  };
  return svg("marker", { id, orient: "auto-start-reverse", ...shape }, svg("path", { d: "M0 0l8 4-8 4z" }));
}
