// What the canvas shows for a selection: boxes and lines, or a map of cards. It draws nothing.
//
// An item is a table, or on a column's path a column. Every line stands for an edge between items.
// Tables share a box in two cases only. In a stack, each has the very same lines, so a line holds
// for all of them. In a chain, each has one line, to the next.
(() => {
  const { naturally } = Lineage;
  const SIDES = ["inputs", "outputs"];
  const [FEWEST_STACKED, MOST_UNCHAINED_HOPS] = [3, 4];
  const MOST_TABLES = { table: 24, whole: 45, column: 40, steering: 8, group: 45 };
  const [FEWEST_CARDS, MOST_CARDS] = [8, 24];
  const tableOf = (item) => item.table ?? item;
  const isValue = (edge) => edge.value;
  const tablesOf = (items) => new Set([...items].map(tableOf));
  const add = (map, key, value) => (map.get(key) ?? map.set(key, []).get(key)).push(value);

  function boxed(items, edges, focus) {
    const numbers = new Map([...items].map((item, number) => [item, number]));
    const [lines, ends] = [new Map(), new Map()];
    for (const edge of edges)
      if (edge.source !== edge.target)
        lines.set(`${numbers.get(edge.source)} ${numbers.get(edge.target)}`, edge);
    for (const { source, target, flows, uncertain } of lines.values()) {
      add(ends, source, `to ${numbers.get(target)} ${flows} ${uncertain}`);
      add(ends, target, `from ${numbers.get(source)} ${flows} ${uncertain}`);
    }
    const [byTable, alike] = [Map.groupBy(items, tableOf), new Map()];
    for (const [table, own] of byTable) {
      const isApart = !lines.size || own.length > 1 || table === tableOf(focus ?? {});
      const traits = [table.layer, table.isConsumer && table.kind, ends.get(own[0])?.sort()];
      add(alike, isApart ? table : String(traits), table);
    }
    const boxes = [...alike.values()]
      .flatMap((tables) => (tables.length < FEWEST_STACKED ? tables.map((one) => [one]) : [tables]))
      .map((tables) => {
        tables.sort((a, b) => naturally(a.label, b.label));
        return {
          tables,
          items: tables.flatMap((table) => byTable.get(table)),
          key: tables[0].name,
        };
      });
    return { boxes, edges: [...lines.values()], focus };
  }

  // A long path is mostly runs of single steps. Listed downwards, they leave room for the rest.
  function chained({ boxes, edges, focus }) {
    const isSingle = ({ items }) =>
      items.length === 1 && items[0] !== focus && !tableOf(items[0]).isConsumer;
    const singles = new Map(boxes.filter(isSingle).map((box) => [box.items[0], box]));
    const leaving = Map.groupBy(edges, (edge) => edge.source);
    const entering = Map.groupBy(edges, (edge) => edge.target);
    const isStep = ({ source, target, flows, uncertain }) =>
      flows &&
      !uncertain &&
      singles.has(source) &&
      singles.has(target) &&
      leaving.get(source).length === 1 &&
      entering.get(target).length === 1;
    const [chains, inner] = [[], new Set()];
    for (const [first, { key }] of singles) {
      if (entering.get(first)?.some(isStep)) continue;
      const steps = [];
      for (let at = first; leaving.get(at)?.some(isStep); at = steps.at(-1).target)
        steps.push(leaving.get(at)[0]);
      const items = [first, ...steps.map((step) => step.target)];
      if (steps.length) chains.push({ key, items, tables: items.map(tableOf), isChain: true });
      steps.forEach((step) => inner.add(step));
    }
    const taken = new Set(chains.flatMap((chain) => chain.items));
    const rest = boxes.filter((box) => !taken.has(box.items[0]));
    return { boxes: [...rest, ...chains], edges: edges.filter((edge) => !inner.has(edge)), focus };
  }

  // Add the neighbours that the reader has opened. Gives the edges among them all.
  async function widen(model, items, side, opened, follows) {
    const loaded = (some) =>
      Promise.all(some.map((item) => item.table && model.detail(item.table)));
    await loaded([...items]);
    for (const item of items)
      if (opened.includes(tableOf(item).name)) {
        const next = item[side].filter(follows).map((edge) => model.far(edge, side));
        await loaded(next);
        next.forEach((one) => items.add(one));
      }
    const edges = [...items].flatMap((item) => item[side].filter(follows));
    return edges.filter((edge) => items.has(model.far(edge, side)));
  }

  // For each box and side: its tables that have more neighbours than are shown, and how many.
  function countHidden(model, scene, sides, follows) {
    for (const box of scene.boxes)
      for (const side of SIDES) {
        const [tables, hidden] = [new Set(), new Set()];
        for (const item of box.items.filter((one) => sides[side].has(one)))
          for (const edge of item[side].filter(follows))
            if (!sides[side].has(model.far(edge, side))) {
              tables.add(tableOf(item).name);
              hidden.add(model.far(edge, side));
            }
        box[side] = { tables: [...tables], size: hidden.size };
      }
    return scene;
  }

  // As many whole hops as stay readable, and at least one.
  function readableHops({ hops, edges }, most) {
    const links = new Set(
      edges.map(({ source, target }) => `${tableOf(source).order} ${tableOf(target).order}`),
    );
    if (tablesOf(hops.keys()).size <= MOST_TABLES.whole && links.size <= 2 * MOST_TABLES.whole)
      return Infinity;
    const tables = new Set();
    for (const [item, hop] of hops)
      if (tables.add(tableOf(item)).size > most) return Math.max(1, hop - 1);
    return 2;
  }

  // What steers the path, nearest first, for as long as that stays readable.
  function addSteering(model, items, side) {
    const most = tablesOf(items).size + MOST_TABLES.steering;
    for (const [place, item] of [...items].entries()) {
      if (place && tablesOf(items).size > most) break;
      const rows = model.node(item.table, null);
      for (const steered of side === "inputs" && rows.inputs.length ? [item, rows] : [item]) {
        items.add(steered);
        for (const edge of steered[side]) if (!edge.value) items.add(model.far(edge, side));
      }
    }
  }

  async function pathScene(model, focus, state) {
    const walks = focus.table ? isValue : () => true;
    const follows = state.steer ? () => true : walks;
    const [sides, reach, edges] = [{}, {}, []];
    const walked = await Promise.all(SIDES.map((side) => model.walk([focus], side, walks)));
    for (const [place, side] of SIDES.entries()) {
      const { hops } = walked[place];
      const deepest = [...hops.values()].at(-1);
      const most = MOST_TABLES[focus.table ? "column" : "table"];
      const depth = Math.min(deepest, state.hops[side] ?? readableHops(walked[place], most));
      const items = (sides[side] = new Set(
        [...hops.keys()].filter((one) => hops.get(one) <= depth),
      ));
      if (focus.table && state.steer) addSteering(model, items, side);
      edges.push(await widen(model, items, side, state.opened[side], follows));
      const all = [...hops.keys()].slice(1);
      reach[side] = { depth, deepest, all, shown: all.filter((item) => items.has(item)).length };
    }
    const scene = boxed(new Set([...sides.inputs, ...sides.outputs]), edges.flat(), focus);
    const isLong = reach.inputs.depth + reach.outputs.depth > MOST_UNCHAINED_HOPS;
    const path = new Set(walked.flatMap(({ hops }) => [...hops.keys()]));
    return countHidden(
      model,
      { ...(isLong ? chained(scene) : scene), reach, path, steer: state.steer },
      sides,
      follows,
    );
  }

  async function tablesScene(model, tables, state) {
    const [sides, edges] = [{}, []];
    for (const side of SIDES)
      edges.push(
        await widen(model, (sides[side] = new Set(tables)), side, state.opened[side], () => true),
      );
    const scene = boxed(new Set([...sides.inputs, ...sides.outputs]), edges.flat());
    return countHidden(model, { ...scene, members: new Set(tables) }, sides, () => true);
  }

  // Just the tables of two groups that are linked.
  function linksScene(from, to) {
    const sources = new Set(from.tables);
    const edges = to.tables.flatMap((table) =>
      table.inputs.filter((link) => sources.has(link.source)),
    );
    return boxed(new Set(edges.flatMap(({ source, target }) => [source, target])), edges);
  }

  // The largest group gives way to its parts while the map has room.
  function mapScene(model, group) {
    const parts = (one) => (one.rest ? [...one.children, one.rest] : one.children);
    let shown = parts(group);
    for (;;) {
      const fits = (one) => one.children.length && shown.length + parts(one).length <= MOST_CARDS;
      const [largest] = shown.filter(fits).sort((a, b) => b.tables.length - a.tables.length);
      if (shown.length >= FEWEST_CARDS || !(largest?.tables.length > MOST_TABLES.group)) break;
      shown = shown.flatMap((one) => (one === largest ? parts(one) : [one]));
    }
    const cards = shown.map((one) => ({ group: one, reads: new Map() }));
    const cardOf = new Map(
      cards.flatMap((card) => card.group.tables.map((table) => [table, card])),
    );
    for (const card of cards) {
      const { tables } = card.group;
      for (const { source } of tables.flatMap((table) => table.inputs)) {
        const other = cardOf.get(source);
        if (other && other !== card) card.reads.set(other, (card.reads.get(other) ?? 0) + 1);
      }
      // First come the tables that other groups use, and then the finished ones.
      const uses = (table) =>
        table.outputs.filter(({ target }) => cardOf.get(target) !== card).length;
      card.tables = tables.toSorted(
        (a, b) =>
          uses(b) - uses(a) ||
          (b.layer === "gold") - (a.layer === "gold") ||
          a.label.length - b.label.length ||
          naturally(a.label, b.label),
      );
      card.depth = tables.reduce((sum, table) => sum + table.depth, 0) / tables.length;
    }
    return { cards: inOrderOfFlow(cards), group };
  }

  // Groups may read each other. Next is always the one that needs least from those still left.
  function inOrderOfFlow(cards) {
    const isLinked = (card) => card.reads.size || cards.some(({ reads }) => reads.has(card));
    const left = new Set(cards.filter(isLinked).sort((a, b) => a.depth - b.depth));
    const needs = (card) =>
      [...card.reads].reduce((sum, [other, size]) => sum + left.has(other) * size, 0);
    const ordered = [];
    while (left.size) {
      ordered.push([...left].reduce((best, card) => (needs(card) < needs(best) ? card : best)));
      left.delete(ordered.at(-1));
    }
    return [...new Set([...ordered, ...cards])];
  }

  Lineage.scene = async (model, state) => {
    if (state.focus) return pathScene(model, state.focus, state);
    if (state.from) return linksScene(state.from, state.group);
    const scene = await tablesScene(
      model,
      state.group.tables.toSorted((a, b) => naturally(a.label, b.label)),
      state,
    );
    const hasMap = state.group.children.length > 0;
    const isMap = state.view ? state.view === "map" : scene.boxes.length > MOST_TABLES.group;
    return { ...(hasMap && isMap ? mapScene(model, state.group) : scene), hasMap };
  };
})();
