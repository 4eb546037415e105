// The side panel: the chosen table, its columns and tests, and under the chosen column its own facts.
Lineage.panel = (element, model, links) => {
  const { count, html, root, wrapped } = Lineage;
  const FEW = 5;
  const tableOf = (item) => item.table ?? item;
  const testsOf = (node) => node.table.tests.filter(({ on }) => on.includes(node.column));
  let [drawn, rows] = [null, new Map()];
  const tags = (names) => names.map((name) => html("span", { class: "tag" }, name));
  const pageLink = ({ href }, what) =>
    html("a", { class: "open", href }, `Open the ${what}'s page`);
  const test = ({ name, detail, status }) =>
    html(
      "span",
      { class: "test", "data-status": status, title: detail },
      wrapped(name),
      status && `: ${status}`,
    );

  // The rest of a long list is made when it is asked for.
  function listed(title, items, make) {
    if (!items.length) return null;
    const click = () => {
      const rest = items.slice(FEW).map((item) => make(item));
      more.replaceWith(...rest);
      rest[0].focus();
    };
    const more = html(
      "button",
      { class: "more", click },
      `and ${(items.length - FEW).toLocaleString("en")} more`,
    );
    return [
      html("h3", {}, title),
      html(
        "div",
        { class: "list" },
        items.slice(0, FEW).map((item) => make(item)),
        items.length > FEW && more,
      ),
    ];
  }

  function itemLink(item, note = tableOf(item).isConsumer && tableOf(item).kind) {
    const { table = item, column } = item;
    const end = column
      ? [html("wbr"), ".", html("b", {}, wrapped(column))]
      : column === null && !table.isConsumer && html("i", {}, " (its rows)");
    const attributes = {
      class: `dot ${table.layer}`,
      href: links.select(table, column),
      title: table.name,
    };
    return html(
      "a",
      attributes,
      html("span", {}, wrapped(table.label), end, note && html("small", {}, note)),
    );
  }

  function gapNote({ inputs, outputs }, focus) {
    const tables = (side) => [focus, ...side.all].map(tableOf);
    const touched =
      tables(inputs).some((table) => table.hasGap) ||
      tables(outputs).some((table) => table.readByGap);
    const link = html("a", { href: `${root}gaps/index.html` }, "was not followed");
    return (
      touched &&
      html("p", { class: "warning" }, "Some code on this path ", link, ", so there may be more.")
    );
  }

  const consumers = ({ outputs }) =>
    listed(
      "Used by",
      outputs.all.filter((item) => tableOf(item).isConsumer),
      itemLink,
    );

  function columnFacts({ focus: node, reach, steer }) {
    const steering = (steered, title) =>
      steer &&
      listed(
        title,
        steered.inputs.filter((edge) => edge.steers),
        (edge) => itemLink(edge.source, model.words(edge)),
      );
    return html(
      "div",
      { class: "chosen-column" },
      node.about && html("p", {}, node.about),
      node.formula && html("code", {}, node.formula),
      html("p", { class: "marks" }, tags(node.tags), testsOf(node).map(test)),
      listed(
        "Its value comes from",
        reach.inputs.all.filter((one) => one.isRaw),
        itemLink,
      ),
      steering(node, "What steers it here"),
      steering(model.node(node.table, null), "What decides the table's rows"),
      consumers(reach),
      gapNote(reach, node),
      pageLink(node, "column"),
    );
  }

  function columnRow(node) {
    const tests = testsOf(node);
    const fails = tests.some(({ status }) => status === "fail" || status === "error");
    const mark =
      tests.length &&
      html(
        "span",
        { class: "test", "data-status": fails ? "fail" : "" },
        count(tests.length, "test"),
      );
    const parts = [
      html("span", { class: "name" }, wrapped(node.column)),
      node.isKey && html("span", { class: "test" }, "key"),
      mark,
    ];
    const link = html(
      "a",
      { href: links.select(node.table, node.column) },
      parts,
      html("span", { class: "type", title: node.type }, node.type.toLowerCase()),
    );
    return rows.set(node, html("div", {}, link)).get(node);
  }

  function drawTable(table) {
    rows = new Map();
    const input = ({ target }) => {
      const words = target.value.toLowerCase().split(/\s+/);
      for (const [{ column, about }, row] of rows)
        row.hidden = !words.every((word) => `${column} ${about}`.toLowerCase().includes(word));
    };
    const filter = html("input", {
      type: "text",
      placeholder: "Filter",
      "aria-label": "Filter the columns",
      input,
    });
    element.replaceChildren(
      html(
        "div",
        {},
        html("h2", {}, wrapped(table.label)),
        table.name !== table.label && html("p", { class: "type" }, wrapped(table.name)),
        html(
          "p",
          { class: "marks" },
          html(
            "span",
            { class: `badge ${table.layer}` },
            table.isConsumer ? table.kind : `${table.layer} ${table.kind}`,
          ),
          table.rows && html("span", { class: "badge" }, table.rows),
          tags(table.tags),
        ),
        table.about && html("p", { class: "description" }, table.about),
        table.owner && html("p", {}, `Owner: ${table.owner}`),
        pageLink(table, table.isConsumer ? table.kind : "table"),
        html("div", { class: "of-table" }),
        listed(
          "Tests of the table",
          table.tests.filter(({ on }) => !on.length),
          test,
        ),
        table.columns.length &&
          html(
            "h3",
            { class: "with-filter" },
            count(table.columns.filter(({ extra }) => !extra).length, "column"),
            table.columns.length > 12 && filter,
          ),
        html("div", { class: "fields" }, table.columns.map(columnRow)),
      ),
    );
    element.scrollTop = 0;
  }

  // The list of columns stays where it is while the reader goes from one to the next.
  return (scene) => {
    const { focus, reach } = scene;
    const table = tableOf(focus);
    if (drawn !== table) drawTable((drawn = table));
    element.querySelector(".chosen-column")?.remove();
    element.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (!focus.table) {
      const used = (table.used ?? []).filter(([, column]) => column !== null);
      const columns = listed(
        "Columns that it uses",
        used.map(([name, column]) => ({ table: model.tables.get(name), column })),
        itemLink,
      );
      return element
        .querySelector(".of-table")
        .replaceChildren(html("div", {}, gapNote(reach, focus), consumers(reach), columns));
    }
    const row = rows.get(focus);
    row.hidden = false;
    row.firstChild.setAttribute("aria-current", "true");
    row.append(columnFacts(scene));
    row.scrollIntoView({ block: "nearest" });
  };
};
