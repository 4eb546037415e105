// The model's graph. A table's columns and edges are loaded when a walk or a panel needs them.
(() => {
  const { load, root } = Lineage;
  const WORDS = {
    identity: "copied",
    transformation: "computed",
    aggregation: "aggregated",
    rows: "gives rows",
    use: "used",
    "table use": "its table is used",
  };
  const LOOKAHEAD = 24;
  const far = (edge, side) => (side === "inputs" ? edge.source : edge.target);

  function connect(source, target, parts) {
    const edge = { source, target, ...parts };
    source.outputs.push(edge);
    target.inputs.push(edge);
  }

  function build({ marks, kinds, roles, ...listed }) {
    const tables = new Map();
    const add = (fields) => {
      const empty = { label: "", names: [], folder: [], tags: [], reads: [], uses: [] };
      const table = { ...empty, ...fields, inputs: [], outputs: [], nodes: new Map() };
      table.slug ??= table.name;
      table.order = tables.size;
      table.href = `${root}${table.page ?? `tables/${table.slug}/`}index.html`;
      tables.set(table.name, table);
      return table;
    };
    const meaning = (number) => ({
      value: Boolean(number & marks.value),
      flows: Boolean(number & marks.flows),
      uncertain: Boolean(number & marks.uncertain),
      steers: Object.keys(roles).some((kind) => number & kinds[kind]),
      kinds: Object.keys(kinds).filter((kind) => number & kinds[kind]),
    });

    // There is one object for each column, and for each table's rows, whose column is null.
    function node(table, column) {
      if (!table.nodes.has(column))
        table.nodes.set(column, {
          table,
          column,
          href: table.href,
          isRaw: column === null,
          inputs: [],
          outputs: [],
        });
      return table.nodes.get(column);
    }

    const own = listed.tables.map(add);
    // Where several schemas have a table of one name, each is shown with its schema.
    const namesakes = Map.groupBy(own, (table) => table.label);
    for (const table of own) if (namesakes.get(table.label).length > 1) table.label = table.name;
    for (const table of own)
      for (const [place, number] of table.reads) connect(own[place], table, meaning(number));

    const consumers = listed.consumers.map(({ columns = [], ...fields }) =>
      add({
        ...fields,
        used: columns,
        layer: "consumer",
        isConsumer: true,
        columns: [],
        tests: [],
      }),
    );
    const use = (kind) => ({
      ...meaning(kind === "rows" ? 0 : marks.value),
      flows: kind === "use",
      kinds: [kind],
    });
    for (const consumer of consumers) {
      const end = node(consumer, null);
      // Between tables, a metric hangs from its semantic model alone.
      const behind = consumer.uses.flatMap((name) => tables.get(name).used.map(([table]) => table));
      const direct = consumer.used
        .map(([table]) => table)
        .filter((name) => consumer.kind !== "metric" || !behind.includes(name));
      for (const name of new Set([...direct, ...consumer.uses]))
        connect(tables.get(name), consumer, use("use"));
      for (const [name, column, isWhole] of consumer.used) {
        const table = tables.get(name);
        if (column === null && isWhole) (table.wholeUsers ??= []).push(end);
        else if (column !== null) connect(node(table, column), end, use("use"));
      }
      for (const name of new Set(consumer.used.map(([table]) => table)))
        connect(node(tables.get(name), null), end, use("rows"));
      // A metric reads only some columns of its semantic model, and lists those itself.
      for (const used of consumer.uses.map((name) => tables.get(name)))
        if (used.kind !== "semantic model" || !consumer.used.length)
          connect(node(used, null), end, use("use"));
      consumer.loading = Promise.resolve();
    }

    function fill(table, { about, columns, slugs, key, tests, ...arcs }) {
      const slugOf = new Map(slugs);
      table.about = about;
      table.tests = tests.map(([name, detail, on, status]) => ({ name, detail, on, status }));
      table.columns = columns.map(([name, type, about, tags, extra, formula, raw], order) =>
        Object.assign(node(table, name), {
          ...{ type, about, extra, formula, order },
          isRaw: Boolean(raw),
          tags: tags ? tags.split("\0") : [],
          isKey: key.includes(name),
          href: `${root}tables/${table.slug}/${slugOf.get(name) ?? name}/index.html`,
        }),
      );
      for (const side of ["inputs", "outputs"])
        for (const [other, list] of arcs[side])
          for (const [column, theirs, number] of list) {
            const [near, away] = [node(table, column), node(tables.get(other), theirs)];
            const [source, target] = side === "inputs" ? [away, near] : [near, away];
            near[side].push({ source, target, ...meaning(number) });
          }
      for (const target of table.wholeUsers ?? [])
        for (const source of table.columns)
          source.outputs.push({ source, target, ...use("table use") });
    }

    const detail = (table) =>
      (table.loading ??= load(`tables/${table.slug}`).then(
        (content) => fill(table, content),
        (error) => {
          table.loading = null;
          throw error;
        },
      ));

    // A long chain would otherwise wait for the server once for each hop.
    function lookAhead(front, side) {
      const near = new Set(front.map((item) => item.table));
      for (const table of near)
        for (const link of table[side]) if (near.size < LOOKAHEAD) near.add(far(link, side));
      for (const table of near) detail(table).catch(() => {}); // a walk that needs it reports it
    }

    // Breadth first, from tables or from columns. `ended` says that no further hop has an edge.
    async function walk(starts, side, follows = () => true, most = Infinity) {
      const hops = new Map(starts.map((start) => [start, 0]));
      const edges = [];
      for (let hop = 1, front = starts; ; hop += 1) {
        if (front[0]?.table) {
          if (hop > 8) lookAhead(front, side);
          await Promise.all(front.map((item) => detail(item.table)));
        }
        const next = front.flatMap((item) => item[side]).filter(follows);
        if (!next.length || hop > most) return { hops, edges, ended: !next.length };
        next.forEach((edge) => edges.push(edge));
        front = [...new Set(next.map((edge) => far(edge, side)))].filter((item) => !hops.has(item));
        front.forEach((item) => hops.set(item, hop));
      }
    }

    const words = ({ kinds, uncertain }) =>
      kinds.map((kind) => roles[kind] ?? WORDS[kind]).join(", ") +
      (uncertain ? " (uncertain)" : "");
    for (const table of tables.values())
      table.depth = table.inputs.reduce(
        (most, { source }) => Math.max(most, source.depth + 1 || 0),
        0,
      );
    const named = (name) =>
      tables.get(name) ?? [...tables.values()].find((table) => table.names.includes(name));
    return { tables, named, node, detail, walk, far, words, roles };
  }

  let model;
  Lineage.openModel = () => load("tables").then((listed) => (model ??= build(listed)));
})();
