// Where boxes go, from left to right. Each has a width and a height, and gets an x and a y.
(() => {
  const [RANK_GAP, BOX_GAP, MARGIN] = [54, 14, 36];
  // dagre routes lines around boxes, at a cost that grows with each rank that a line crosses.
  const MOST_FOR_DAGRE = 600;

  function ranks(boxes, links) {
    const sources = new Map(boxes.map((box) => [box, []]));
    for (const { from, to } of links) sources.get(to).push(from);
    const rank = new Map();
    for (const box of boxes.toSorted((a, b) => a.tables[0].order - b.tables[0].order))
      (function place(one) {
        if (rank.has(one)) return rank.get(one);
        rank.set(one, 0); // which ends a cycle
        return rank
          .set(one, Math.max(0, ...sources.get(one).map((from) => place(from) + 1)))
          .get(one);
      })(box);
    return { rank, sources };
  }

  // Plain columns, for a scene that is too large to route, or has no lines.
  function inColumns(boxes, { rank, sources }, tallest) {
    const columns = [];
    for (const box of boxes) (columns[rank.get(box)] ??= []).push(box);
    let x = MARGIN;
    for (const column of columns.filter(Boolean)) {
      const middle = (box) =>
        sources.get(box).reduce((sum, from, _, all) => sum + (from.y ?? 0) / all.length, 0);
      column.sort((a, b) => middle(a) - middle(b));
      const width = Math.max(...column.map((box) => box.width));
      let y = MARGIN;
      for (const box of column) {
        if (y > MARGIN && y + box.height > tallest) [x, y] = [x + width + RANK_GAP, MARGIN];
        Object.assign(box, { x, y });
        y += box.height + BOX_GAP;
      }
      x += width + 2 * RANK_GAP;
    }
  }

  // Each link also gets the `points` by which it passes other ranks.
  function routed(boxes, links) {
    const graph = new dagre.graphlib.Graph();
    graph.setGraph({
      rankdir: "LR",
      ranksep: RANK_GAP,
      nodesep: BOX_GAP,
      edgesep: 8,
      marginx: MARGIN,
      marginy: MARGIN,
    });
    const names = new Map(boxes.map((box, place) => [box, `n${place}`]));
    for (const box of boxes)
      graph.setNode(names.get(box), { width: box.width, height: box.height });
    for (const { from, to } of links) graph.setEdge(names.get(from), names.get(to), {});
    dagre.layout(graph);
    const widths = new Map();
    for (const box of boxes) {
      const { x, y } = graph.node(names.get(box));
      Object.assign(box, { x, y: y - box.height / 2 });
      widths.set(x, Math.max(widths.get(x) ?? 0, box.width));
    }
    for (const box of boxes) {
      box.width = widths.get(box.x);
      box.x -= box.width / 2;
    }
    for (const link of links) {
      const { points } = graph.edge(names.get(link.from), names.get(link.to));
      const passed = points.slice(1, -1).filter(({ x }) => widths.has(x));
      link.points = passed.flatMap(({ x, y }) =>
        [-1, 1].map((end) => [x + (end * widths.get(x)) / 2, y]),
      );
    }
  }

  Lineage.layOut = (boxes, allLinks, room) => {
    const links = allLinks.filter(({ from, to }) => from !== to);
    const ranked = ranks(boxes, links);
    const span = ({ from, to }) => Math.abs(ranked.rank.get(to) - ranked.rank.get(from));
    const isCrowded = links.reduce((sum, link) => sum + span(link), boxes.length) > MOST_FOR_DAGRE;
    if (!links.length) inColumns(boxes, ranked, room);
    else if (isCrowded) inColumns(boxes, ranked, Infinity);
    else routed(boxes, links);
    const ends = [
      ...boxes.map((box) => [box.x + box.width, box.y + box.height]),
      ...links.flatMap((link) => link.points ?? []),
    ];
    const [width, height] = [0, 1].map(
      (axis) => Math.max(0, ...ends.map((end) => end[axis])) + MARGIN,
    );
    return { width, height, isCrowded };
  };
})();
