// From the explorer's state to boxes and arrows.
(() => {
  const MOST_COLUMNS = 30;
  const MOST_ROWS = 14;
  const MOST_IN_RANK = 24;

  const grouped = (items, keyOf) => [...Map.groupBy(items, keyOf).values()];

  // Each table stands to the right of the earlier layers, and of its inputs in its own.
  function ranked(tables) {
    const ranks = new Map();
    let [lane, first, last] = [null, 0, -1];
    for (const table of [...tables].sort((a, b) => a.lane - b.lane || a.order - b.order)) {
      if (table.lane !== lane) [lane, first] = [table.lane, last + 1];
      const after = table.inputs.map(({ source }) => (ranks.get(source) ?? -1) + 1);
      ranks.set(table, Math.max(first, ...after));
      last = Math.max(last, ranks.get(table));
    }
    return ranks;
  }

  // Tables stay folded as the page folded them; those that it did not show fold by their series.
  function boxesOf(tables, folds, pinned) {
    const ranks = ranked(tables);
    const groups = grouped(ranks.keys(), (table) =>
      pinned.has(table)
        ? table
        : (folds.get(table.name) ?? (table.series ? `${ranks.get(table)} ${table.series}` : table)),
    );
    const rankOf = (group) => Math.min(...group.map((table) => ranks.get(table)));
    const byName = (a, b) => (a.name < b.name ? -1 : 1);
    return grouped(groups, rankOf)
      .sort((a, b) => rankOf(a[0]) - rankOf(b[0]))
      .flatMap((inRank, rank) => {
        const loose = inRank.filter(([table]) => !pinned.has(table));
        const kept = inRank.filter(([table]) => pinned.has(table));
        return [...kept, ...(loose.length > MOST_IN_RANK ? [loose.flat()] : loose)]
          .map((group) => ({ tables: group.sort(byName), rank }))
          .sort((a, b) => byName(a.tables[0], b.tables[0]));
      });
  }

  // Give the box its title, and return the function that names one of its tables.
  function entitle(box) {
    const [{ relation, schema, caption }] = box.tables;
    const total = Lineage.count(box.tables.length, "table");
    if (box.tables.length === 1) {
      Object.assign(box, { title: relation, caption });
      return () => "";
    }
    if (box.tables.some((table) => table.schema !== schema)) {
      Object.assign(box, { title: "*", caption: total });
      return (table) => table.name;
    }
    let stem = relation;
    while (box.tables.some((table) => !table.relation.startsWith(stem))) stem = stem.slice(0, -1);
    stem = stem.replace(/\d+$/, "");
    Object.assign(box, { title: `${stem}*`, caption: schema ? `${schema} · ${total}` : total });
    return (table) => table.relation.slice(stem.length) || table.relation;
  }

  // Keep the rows that weigh most, in their own order, and count the others in a last row.
  function cut(rows, most, weight) {
    if (rows.length <= most) return rows;
    const kept = new Set(rows.toSorted((a, b) => weight(b) - weight(a)).slice(0, most - 1));
    const rest = rows.filter((row) => !kept.has(row));
    const label = `and ${rest.length.toLocaleString("en")} more`;
    return [...rows.filter((row) => kept.has(row)), { label, rest }];
  }

  function fill(box, state, lit, selected) {
    const nameOf = entitle(box);
    const [table] = box.tables;
    const row = (node) => ({ node, label: node.column ?? "(rows)", aside: nameOf(node.table) });
    const nodesOf = (table) => [...(table.columns ?? []), table.nodes?.get(null)];
    const onPath = box.tables.flatMap(nodesOf).filter((node) => lit.has(node));
    const weight = ({ node }) =>
      4 * (node === selected) + 2 * lit.has(node) + (node.inputs.length + node.outputs.length > 0);
    box.open = box.tables.length === 1 && state.open.includes(table.name);
    box.lit = onPath.length > 0;
    if (box.open) {
      const nodes = nodesOf(table).filter((node) => node?.slug || lit.has(node));
      box.rows = cut(
        nodes.map(row),
        state.whole.includes(table.name) ? Infinity : MOST_COLUMNS,
        weight,
      );
    } else if (box.lit) {
      box.rows = cut(onPath.map(row), MOST_ROWS, weight);
    } else {
      const member = (table) => ({ table, label: box.title === "*" ? table.name : table.relation });
      box.rows = cut(box.tables.length > 1 ? box.tables.map(member) : [], MOST_ROWS, () => 0);
    }
  }

  function arrowsOf(boxes, path, withDashed) {
    const ports = new Map();
    boxes.forEach((box, number) => {
      const port = (row) => ({ box, row, id: `${number}:${row}` });
      box.tables.forEach((table) => ports.set(table, port(-1)));
      box.rows.forEach((row, place) => {
        for (const { node } of row.rest ?? [row]) if (node) ports.set(node, port(place));
      });
    });
    const open = new Set(boxes.filter((box) => box.open).map((box) => box.tables[0]));
    const ofColumns = [...open]
      .flatMap((table) => [...(table.nodes?.values() ?? [])])
      .flatMap((node) => [...node.inputs, ...node.outputs]);
    const ofTables = boxes
      .flatMap((box) => box.tables.flatMap((table) => table.inputs))
      .filter(({ source, target }) => !open.has(source) && !open.has(target));
    const portOf = (end) => ports.get(end) ?? ports.get(end.table);
    const arrows = [...ofTables, ...ofColumns, ...path.map((edge) => ({ ...edge, lit: true }))]
      .filter((edge) => withDashed || !edge.dashed)
      .map((edge) => ({ ...edge, source: portOf(edge.source), target: portOf(edge.target) }))
      .filter(({ source, target }) => source && target && source.id !== target.id);
    return grouped(arrows, ({ source, target }) => `${source.id} ${target.id}`).map((same) => {
      const lit = same.some((arrow) => arrow.lit);
      const counted = same.filter((arrow) => arrow.lit || !lit);
      const label = [...new Set(counted.flatMap((arrow) => arrow.label?.split(", ") ?? []))];
      return { ...same[0], lit, label: label.join(", "), dashed: counted.every((a) => a.dashed) };
    });
  }

  // `folds` maps each table of the page's own diagram to its box there.
  Lineage.scene = async (graph, state, folds, focusName) => {
    const known = (names) => names.map((name) => graph.tables.get(name)).filter(Boolean);
    const both = (start, up, down) =>
      Promise.all([
        graph.walk(start, "inputs", up, state.dashed),
        graph.walk(start, "outputs", down, state.dashed),
      ]);
    const [focus] = known([focusName]);
    const [owner] = known([state.table]);
    await Promise.all(known([...state.open, state.table]).map(graph.detail));
    const selected = owner?.columns.find((node) => node.column === state.column);
    const around = focus ? await both(focus, state.up, state.down) : [];
    const along = selected ? await both(selected, state.before, state.after) : [];
    const lit = new Set(along.flatMap((walk) => [...walk.reached]));
    const pinned = new Set(known([...state.open, ...state.show, state.table, focusName]));
    const tables = new Set([
      ...(focus ? around.flatMap((walk) => [...walk.reached]) : graph.tables.values()),
      ...[...lit].map((node) => node.table),
      ...pinned,
    ]);
    const boxes = boxesOf(tables, folds, pinned);
    for (const box of boxes) fill(box, state, lit, selected);
    const arrows = arrowsOf(
      boxes,
      along.flatMap((walk) => walk.edges),
      state.dashed,
    );
    return { boxes, arrows, lit, selected, focus, walks: selected ? along : around };
  };
})();
