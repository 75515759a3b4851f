// Places a workflow's steps in layers, so that edges run one way and pass between the boxes.
// Knows nothing of pixels or of the page.

/**
 * @typedef {{id: string, layer: number, isStep: boolean, before: Spot[], order: number}} Spot
 * A step, or the place where an edge crosses a layer.
 * @typedef {{edge: GraphEdge, spots: Spot[], isBackward: boolean}} Route
 * Its spots are in the order of their layers, whichever way the edge points.
 */

/**
 * Where a parallel step leads on success is drawn from its branches, which is where they join.
 * @param {Graph} graph
 */
export function joinedEdges({ edges }) {
  return edges.flatMap((edge) => {
    const branches = edges.filter(({ from, kind }) => from === edge.from && kind === "branch");
    const joins = branches.length > 0 && (edge.kind === "success" || edge.kind === "gate");
    return joins ? branches.map(({ to }) => ({ ...edge, from: to })) : [edge];
  });
}

/**
 * @param {Graph} graph
 * @returns {{layers: Spot[][], routes: Route[]}}
 */
export function arrange(graph) {
  const edges = joinedEdges(graph).filter(({ from, to }) => from !== to);
  const order = forwardOrder(graph, edges);
  /** @type {Map<string, Spot>} */
  const spots = new Map();
  /** @type {(id: string, layer?: number, isStep?: boolean) => Spot} */
  const spot = (id, layer = 0, isStep = true) => {
    const found = spots.get(id) ?? { id, layer, isStep, before: [], order: 0 };
    spots.set(id, found);
    return found;
  };
  const isBackward = (/** @type {GraphEdge} */ { from, to }) => order.indexOf(to) < order.indexOf(from);
  for (const { id } of graph.nodes) spot(id);
  for (const id of order) {
    for (const { to } of edges.filter((edge) => edge.from === id && !isBackward(edge))) {
      spot(to).layer = Math.max(spot(to).layer, spot(id).layer + 1);
    }
  }
  const routes = edges.map((edge) => {
    const [first, last] = [spot(edge.from), spot(edge.to)].sort((a, b) => a.layer - b.layer);
    const path = [first];
    for (let layer = first.layer + 1; layer <= last.layer; layer++) {
      // Edges of one kind to one step share a lane.
      const lane = JSON.stringify([edge.to, edge.kind, layer]);
      const next = layer === last.layer ? last : spot(lane, layer, false);
      next.before.push(path[path.length - 1]);
      path.push(next);
    }
    return { edge, spots: path, isBackward: isBackward(edge) };
  });
  return { layers: inLayers([...spots.values()]), routes };
}

/**
 * Every step after those that lead to it, but for the edges that close a loop.
 * @param {Graph} graph
 * @param {GraphEdge[]} edges
 */
function forwardOrder({ entrypoint, nodes }, edges) {
  const seen = new Set();
  /** @type {string[]} */
  const order = [];
  const visit = (/** @type {string} */ id) => {
    if (seen.has(id)) return;
    seen.add(id);
    for (const edge of edges) if (edge.from === id) visit(edge.to);
    order.unshift(id);
  };
  for (const id of [entrypoint, ...nodes.map((node) => node.id)]) visit(id);
  return order;
}

/**
 * Each spot goes near those that lead to it, which untangles most edges.
 * @param {Spot[]} spots
 */
function inLayers(spots) {
  const depth = Math.max(...spots.map(({ layer }) => layer)) + 1;
  const pull = (/** @type {Spot} */ { before }) =>
    before.reduce((sum, { order }) => sum + order, 0) / (before.length || 1);
  return Array.from({ length: depth }, (_, index) => {
    const layer = spots.filter(({ layer }) => layer === index).sort((a, b) => pull(a) - pull(b));
    layer.forEach((spot, place) => (spot.order = place - layer.length / 2));
    return layer;
  });
}
