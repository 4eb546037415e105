// Where boxes go, from left to right. Each has a width and a height, and gets an x and a y.
(() => {
  const [RANK_GAP, BOX_GAP, MARGIN] = [54, 14, 36];
  // dagre routes lines around boxes, at a cost that grows with each rank that a line crosses.
  const MOST_FOR_DAGRE = 600;

  // Each box stands to the right of all that it reads.
  function ranksByDepth(boxes, sources) {
    const rank = new Map();
    function place(box) {
      if (!rank.has(box)) {
        rank.set(box, 0); // which ends a cycle
        rank.set(box, Math.max(0, ...sources.get(box).map((from) => place(from) + 1)));
      }
      return rank.get(box);
    }
    boxes.forEach(place);
    return rank;
  }

  // Each box stands as far from the focus as its fewest hops, upstream to the left.
  function ranksByHops(focus, sources, targets) {
    const rank = new Map([[focus, 0]]);
    for (const [box, at] of rank) {
      for (const from of at <= 0 ? sources.get(box) : [])
        if (!rank.has(from)) rank.set(from, at - 1);
      for (const to of at >= 0 ? targets.get(box) : []) if (!rank.has(to)) rank.set(to, at + 1);
    }
    return rank;
  }

  // Plain columns, for a scene that is too large to route, or has no lines.
  function inColumns(boxes, rank, sources, tallest) {
    const columns = [...new Set(rank.values())]
      .sort((a, b) => a - b)
      .map((at) => boxes.filter((box) => rank.get(box) === at));
    const heightOf = (column) => column.reduce((sum, box) => sum + box.height + BOX_GAP, 0);
    const whole = Math.max(...columns.map(heightOf));
    let x = MARGIN;
    for (const column of columns) {
      const middle = (box) =>
        sources.get(box).reduce((sum, from, _, all) => sum + (from.y ?? 0) / all.length, 0);
      column.sort((a, b) => middle(a) - middle(b));
      const width = Math.max(...column.map((box) => box.width));
      let y = MARGIN + (whole - heightOf(column)) / 2;
      for (const box of column) {
        if (y > MARGIN && y + box.height > tallest) [x, y] = [x + width + RANK_GAP, MARGIN];
        Object.assign(box, { x, y, width });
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
        (link.to.x > link.from.x ? [-1, 1] : [1, -1]).map((end) => [
          x + (end * widths.get(x)) / 2,
          y,
        ]),
      );
    }
  }

  // A link that would pass behind other boxes, and so seem to end at them, is marked `isFar`.
  Lineage.layOut = (boxes, allLinks, focus, room) => {
    const links = allLinks.filter(({ from, to }) => from !== to);
    const [sources, targets] = [0, 1].map(() => new Map(boxes.map((box) => [box, []])));
    for (const { from, to } of links) [sources.get(to).push(from), targets.get(from).push(to)];
    let rank = ranksByDepth(boxes, sources);
    const span = ({ from, to }) => rank.get(to) - rank.get(from);
    const cost = links.reduce((sum, link) => sum + Math.abs(span(link)), boxes.length);
    if (links.length && cost <= MOST_FOR_DAGRE) routed(boxes, links);
    else {
      if (focus) {
        const near = ranksByHops(focus, sources, targets);
        rank = new Map(boxes.map((box) => [box, near.get(box) ?? 0]));
      }
      inColumns(boxes, rank, sources, links.length ? Infinity : room);
      for (const link of links) link.isFar = Math.abs(span(link)) !== 1;
    }
    const ends = [
      ...boxes.map((box) => [box.x + box.width, box.y + box.height]),
      ...links.flatMap((link) => link.points ?? []),
    ];
    const [width, height] = [0, 1].map(
      (axis) => Math.max(0, ...ends.map((end) => end[axis])) + MARGIN,
    );
    return { width, height };
  };
})();
