// The tables as a tree of folders, of schemas or of layers, and that tree as a list to browse.
(() => {
  const { html, naturally, wrapped } = Lineage;
  const PATHS = {
    folder: (table) => table.folder,
    schema: (table) => [table.schema],
    layer: (table) => [table.layer],
  };
  const LAYERS = ["bronze", "silver", "gold"];

  function grouped(model, by) {
    const [byKey, byTable] = [new Map(), new Map()];
    const make = (key, title, parent) => {
      const group = { key, title, parent, children: [], own: [], tables: [] };
      byKey.set(key, group);
      return group;
    };
    const top = make("", "All tables", null);
    for (const table of model.tables.values()) {
      let group = top;
      top.tables.push(table);
      for (const part of table.isConsumer
        ? [`${table.kind}s`.replace(/ys$/, "ies")]
        : PATHS[by](table)) {
        const key = `${group.key}${part}/`;
        if (!byKey.has(key)) group.children.push(make(key, part, group));
        group = byKey.get(key);
        group.tables.push(table);
      }
      group.own.push(table);
    }
    const last = (group) => group.tables.every((table) => table.isConsumer);
    const place = (group) => (by === "layer" ? LAYERS.indexOf(group.title) : 0);
    (function tidy(group) {
      // A folder that holds only one other is shown as one with it.
      while (group.children.length === 1 && !group.own.length) {
        const [{ key, title, children, own }] = group.children;
        Object.assign(
          group,
          { children, own },
          group.parent && { title: `${group.title}/${title}` },
        );
        byKey.set(key, group);
      }
      group.children.sort(
        (a, b) => last(a) - last(b) || place(a) - place(b) || naturally(a.title, b.title),
      );
      group.own.sort((a, b) => naturally(a.label, b.label));
      for (const table of group.own) byTable.set(table, group);
      for (const child of group.children) tidy(Object.assign(child, { parent: group }));
      // The tables beside its subgroups need a card of their own on the map.
      if (group.children.length && group.own.length) {
        const title = group.parent ? `directly in ${group.title}` : "other tables";
        group.rest = Object.assign(make(`${group.key}.`, title, group), {
          own: group.own,
          tables: group.own,
        });
      }
    })(top);
    return { by, top, byKey, byTable };
  }

  // Without a choice: dbt's folders, or else the first way that tells the tables apart.
  const trees = new Map();
  function groups(model, by) {
    if (Object.hasOwn(PATHS, by)) return trees.get(by) ?? trees.set(by, grouped(model, by)).get(by);
    const isDbt = [...model.tables.values()].some((table) => table.names.length);
    const ways = isDbt ? ["folder", "schema", "layer"] : ["schema", "folder", "layer"];
    return groups(model, ways.find((way) => groups(model, way).top.children.length > 1) ?? ways[0]);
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
        // The largest groups start open, as far as a screen has room.
        for (const group of tree.top.children.toSorted((a, b) => b.tables.length - a.tables.length))
          if (element.querySelectorAll("a").length + group.children.length + group.own.length <= 28)
            openers.get(group)(true);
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
