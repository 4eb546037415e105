// The tables as a tree of folders, of schemas or of layers, and that tree as a list to browse.
(() => {
  const { html, naturally, wrapped } = Lineage;
  const PATHS = {
    folder: (table) => table.folder,
    schema: (table) => [table.schema],
    layer: (table) => [table.layer],
  };
  const LAYERS = ["bronze", "silver", "gold"];

  const [MOST_UNDIVIDED, MOST_PARTS] = [80, 12];
  const pathOf = (table, by) =>
    table.isConsumer ? [`${table.kind}s`.replace(/ys$/, "ies")] : PATHS[by](table);

  // A long flat list is divided by the first word that tells its names apart, or else by how many
  // steps its tables are from the raw ones.
  function divider(tables) {
    for (const length of [1, 2, 3]) {
      const start = new RegExp(`^(?:\\P{L}*\\p{L}+){1,${length}}`, "u");
      const stem = ({ label }) => `${label.match(start)?.[0] ?? ""}…`;
      const byStem = Map.groupBy(tables, stem);
      const common = [...byStem.keys()].filter((one) => byStem.get(one).length > 2);
      if (common.length > 1) return (table) => common.includes(stem(table)) && stem(table);
    }
    const depths = tables.map(({ depth }) => depth);
    const span = Math.ceil((Math.max(...depths) - Math.min(...depths)) / MOST_PARTS);
    return ({ depth }) => {
      const first = depth - (depth % span);
      return span && (span > 1 ? `steps ${first}–${first + span - 1}` : `step ${first}`);
    };
  }

  function grouped(model, by) {
    const [byKey, byTable] = [new Map(), new Map()];
    const make = (key, title, parent, own = []) =>
      byKey.set(key, { key, title, parent, children: [], own, tables: [...own] }).get(key);
    function file(table, group, path) {
      for (const part of path) {
        const key = `${group.key}${part}/`;
        if (!byKey.has(key)) group.children.push(make(key, part, group));
        group = byKey.get(key);
        group.tables.push(table);
      }
      group.own.push(table);
    }
    const top = Object.assign(make("", "All tables", null), { tables: [...model.tables.values()] });
    for (const table of top.tables) file(table, top, pathOf(table, by));
    const isDivided = [...byKey.values()].some((one) => one.children.length > 1);
    for (const group of [...byKey.values()].filter(({ own }) => own.length > MOST_UNDIVIDED)) {
      const partOf = divider(group.own);
      for (const table of group.own.splice(0)) file(table, group, [partOf(table)].filter(Boolean));
    }

    const place = ({ tables, title }) =>
      tables.every((one) => one.isConsumer)
        ? LAYERS.length
        : by === "layer" && LAYERS.indexOf(title);
    (function tidy(group) {
      // A folder that holds only one other is shown as one with it.
      while (group.children.length === 1 && !group.own.length) {
        const [{ key, title, children, own }] = group.children;
        Object.assign(group, { children, own });
        if (group.parent) group.title += `/${title}`;
        byKey.set(key, group);
      }
      group.children.sort((a, b) => place(a) - place(b) || naturally(a.title, b.title));
      group.own.sort((a, b) => naturally(a.label, b.label));
      for (const table of group.own) byTable.set(table, group);
      for (const child of group.children) tidy(Object.assign(child, { parent: group }));
      // The tables beside its subgroups need a card of their own on the map.
      const rest = group.parent ? `rest of ${group.title}` : "other tables";
      if (group.children.length && group.own.length)
        group.rest = make(`${group.key}.`, rest, group, group.own);
    })(top);
    return { by, top, byKey, byTable, isDivided };
  }

  // Without a choice: dbt's folders, or else the first way that tells the tables apart.
  const trees = new Map();
  function groups(model, by) {
    if (Object.hasOwn(PATHS, by)) return trees.get(by) ?? trees.set(by, grouped(model, by)).get(by);
    const isDbt = [...model.tables.values()].some((table) => table.names.length);
    const ways = isDbt ? ["folder", "schema", "layer"] : ["schema", "folder", "layer"];
    return groups(model, ways.find((way) => groups(model, way).isDivided) ?? ways[0]);
  }

  const lineOf = (group) => (group ? [...lineOf(group.parent), group] : []);

  // A group's entries are made when it is first opened.
  function browser(element, address) {
    const [links, openers] = [new Map(), new Map()];
    let drawn;
    const link = (subject, attributes, ...children) =>
      links.set(subject, html("a", attributes, children)).get(subject);

    function branch(group) {
      const inner = html("div", { role: "group", hidden: "" });
      const open = (isOpen) => {
        if (!inner.firstChild) inner.append(...entries(group));
        inner.hidden = !isOpen;
        toggle.setAttribute("aria-expanded", isOpen);
      };
      const label = `Contents of ${group.title}`;
      const click = () => open(inner.hidden);
      const toggle = html("button", { "aria-label": label, "aria-expanded": false, click });
      const size = html("span", { class: "size" }, group.tables.length.toLocaleString("en"));
      const title = link(
        group,
        { href: address({ group: group.key }) },
        html("span", {}, wrapped(group.title)),
        size,
      );
      openers.set(group, open);
      return html("div", {}, html("div", { class: "branch" }, toggle, title), inner);
    }

    const leaf = (table) => {
      const attributes = { href: address({ table: table.name }), title: table.name };
      return link(
        table,
        { ...attributes, class: `dot ${table.layer}` },
        html("span", {}, wrapped(table.label)),
      );
    };
    const entries = (group) => [...group.children.map(branch), ...group.own.map(leaf)];

    element.addEventListener("keydown", (event) => {
      const visible = () => [...element.querySelectorAll("a")].filter((one) => one.offsetParent);
      const row = event.target.closest(".branch");
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const opens = { ArrowRight: "false", ArrowLeft: "true" }[event.key];
      if (step) visible()[visible().indexOf(row?.lastChild ?? event.target) + step]?.focus();
      if (opens) row?.querySelector(`[aria-expanded=${opens}]`)?.click();
      if (step || opens) event.preventDefault();
    });

    return (tree, subject) => {
      if (drawn !== tree) {
        element.replaceChildren(...entries((drawn = tree).top));
        // The largest groups start open, unless that pushes others far off the screen.
        const bySize = tree.top.children.toSorted((a, b) => b.tables.length - a.tables.length);
        for (const group of bySize) {
          const size =
            element.querySelectorAll("a").length + group.children.length + group.own.length;
          if (size <= (bySize.length > 2 ? 28 : MOST_UNDIVIDED)) openers.get(group)(true);
        }
      }
      const line = lineOf(tree.byTable.get(subject) ?? subject);
      for (const group of line) openers.get(group)?.(true);
      element.querySelector("[aria-current]")?.removeAttribute("aria-current");
      links.get(subject)?.setAttribute("aria-current", "true");
      links.get(subject)?.scrollIntoView({ block: "nearest" });
    };
  }

  Object.assign(Lineage, { groups, lineOf, browser });
})();
