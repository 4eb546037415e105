// The explorer's graph. A table's columns and edges are loaded when a walk or a box needs them.
Lineage.openGraph = async () => {
  const { LAYERS, load } = Lineage;
  const listed = (await load("tables")).map(
    ([name, slug, relation, schema, caption, lane, series, reads], order) => ({
      name,
      slug,
      relation,
      schema,
      caption,
      lane,
      series,
      reads,
      order,
      layer: LAYERS[lane],
      inputs: [],
      outputs: [],
    }),
  );
  for (const target of listed) {
    for (const [order, flows] of target.reads) {
      const link = { source: listed[order], target, dashed: !flows };
      target.inputs.push(link);
      link.source.outputs.push(link);
    }
  }
  const tables = new Map(listed.map((table) => [table.name, table]));

  // There is one object for each column, and for each table's rows, whose column is null.
  function node(table, column) {
    table.nodes ??= new Map();
    if (!table.nodes.has(column))
      table.nodes.set(column, { table, column, inputs: [], outputs: [] });
    return table.nodes.get(column);
  }

  function detail(table) {
    return (table.loading ??= load(`tables/${table.slug}`).then(({ columns, inputs, outputs }) => {
      table.columns = columns.map(([name, slug, type]) =>
        Object.assign(node(table, name), { slug, type }),
      );
      for (const [own, other, column, label, flows] of inputs) {
        const [source, target] = [node(tables.get(other), column), node(table, own)];
        target.inputs.push({ source, target, label, dashed: !flows });
      }
      for (const [own, other, column, label, flows] of outputs) {
        const [source, target] = [node(table, own), node(tables.get(other), column)];
        source.outputs.push({ source, target, label, dashed: !flows });
      }
    }));
  }

  // Breadth first from a table or a column. `ended` says that no further hop would add an edge.
  async function walk(start, side, most, withDashed) {
    const far = side === "inputs" ? "source" : "target";
    const reached = new Set([start]);
    const edges = [];
    for (let hops = 0, front = [start]; ; hops += 1) {
      await Promise.all(front.map((item) => item.table && detail(item.table)));
      const next = front.flatMap((item) => item[side]).filter((edge) => withDashed || !edge.dashed);
      if (!next.length || hops >= most) return { reached, edges, hops, ended: !next.length };
      next.forEach((edge) => edges.push(edge));
      front = [...new Set(next.map((edge) => edge[far]))].filter((item) => !reached.has(item));
      front.forEach((item) => reached.add(item));
    }
  }

  return { tables, detail, walk };
};
