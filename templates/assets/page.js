// The pages of tables and columns: their filter, SQL's colours, and the lists that load on demand.
(() => {
  const { html, count } = Lineage;
  const page = document.querySelector(".lineage");

  const KEYWORDS = `all and any as asc between by case cast create cross default delete desc
    distinct else end except exists false filter first from full group having ilike in inner insert
    intersect interval into is join last lateral left like limit merge not null nulls on or order
    outer over partition qualify recursive right select set then true union update using values
    when where window with within`.split(/\s+/);
  const TOKEN =
    /--[^\n]*|\/\*[^]*?\*\/|'[^']*'|"[^"\n]*"|`[^`\n]*`|[\p{L}_][\p{L}\d_]*|\d[\d.]*|[^]/gu;
  const LONGEST_LINE = 90;

  function styleOf(token, before, after) {
    if (/^(--|\/\*)/.test(token)) return "comment";
    if (/^'[^]/.test(token)) return "string";
    if (/^\d/.test(token)) return "number";
    if (before !== "." && KEYWORDS.includes(token.toLowerCase())) return "keyword";
    return after === "(" && /^\w/.test(token) ? "call" : "";
  }

  // A long CASE, which comes on one line, also gets a line for each branch.
  function colour(pre) {
    const text = pre.textContent;
    const mayBreak = text.length > LONGEST_LINE && !pre.classList.contains("whole");
    const tokens = text.match(TOKEN) ?? [];
    const parts = new DocumentFragment();
    let [plain, depth] = ["", 0];
    tokens.forEach((token, at) => {
      const style = styleOf(token, tokens[at - 1], tokens[at + 1]);
      depth += (token === "CASE") - (token === "END" && depth > 0);
      if (mayBreak && /^(WHEN|ELSE|END)$/.test(token)) plain += `\n${"  ".repeat(depth)}`;
      if (style) parts.append(plain, html("span", { class: style }, token));
      plain = style ? "" : plain + token;
    });
    pre.replaceChildren(parts, plain);
    return pre;
  }
  page.querySelectorAll("pre.sql").forEach(colour);

  // Long names break after their dots and underscores.
  for (const part of page.querySelectorAll(".card, .card i"))
    for (const text of [...part.childNodes].filter((child) => child instanceof Text))
      text.replaceWith(...Lineage.wrapped(text.data).flat());

  function filtering(input, rows) {
    const status = html("output", { class: "kind" });
    input.after(status);
    input.addEventListener("input", () => {
      const words = input.value.toLowerCase().split(/\s+/);
      for (const row of rows) {
        const text = row.textContent.toLowerCase();
        row.hidden = !words.every((word) => text.includes(word));
      }
      const shown = rows.filter((row) => !row.hidden).length;
      status.value = input.value ? `${shown} of ${rows.length}` : "";
    });
  }
  for (const input of page.querySelectorAll("[data-filter]"))
    filtering(input, [...page.querySelectorAll(".filterable tr:has(td)")]);

  const chip = (table) => html("a", { class: `chip ${table.layer}`, href: table.href }, table.name);
  const name = (node) => html("a", { class: "name", href: node.href }, node.column ?? "(rows)");
  const MOST_UNFILTERED = 15;

  function listing(rows, total) {
    if (!rows.length) return [html("p", { class: "quiet" }, "There are none.")];
    const cells = rows.map((row) => html("tr", {}, row.map((cell) => html("td", {}, cell))));
    const top = html("p", { class: "quiet" }, total);
    if (rows.length > MOST_UNFILTERED) {
      const input = html("input", { type: "search", placeholder: "Filter", "data-filter": "" });
      top.append(html("br"), input);
      filtering(input, cells);
    }
    return [top, html("table", { class: "listing loaded" }, html("tbody", {}, cells))];
  }

  const grouped = (items, key) => [...Map.groupBy(items, key)];

  // Nearest table first. A note says what part a column plays.
  function byTable(nodes, note = () => "") {
    const groups = grouped(new Set(nodes), (node) => node.table);
    const line = ([role, own]) =>
      html("div", { class: "links" }, role && html("span", { class: "kind" }, role), own.map(name));
    const rows = groups.map(([table, own]) => [chip(table), grouped(own, note).map(line)]);
    const columns = groups.flatMap(([, own]) => own).filter((node) => node.column !== null).length;
    const total = count(groups.length, "table");
    return listing(rows, columns ? `${count(columns, "column")} in ${total}` : total);
  }

  function withRoles(m, edges, end) {
    const groups = Map.groupBy(edges, (edge) => edge[end]);
    const roles = (node) => {
      const kinds = groups.get(node).flatMap((edge) => edge.kinds.filter((kind) => m.roles[kind]));
      const doubt = groups.get(node).every((edge) => edge.uncertain) ? ", uncertain" : "";
      return `${[...new Set(kinds)].map((kind) => m.roles[kind]).join(", ")}${doubt}:`;
    };
    return byTable(groups.keys(), roles);
  }

  const isValue = (edge) => edge.value;
  const isColumn = (node) => node.column !== null && !node.table.isConsumer;
  const reached = async (m, starts, side, follows) => [
    ...(await m.walk(starts, side, follows)).hops.keys(),
  ];
  const path = (m, start, side = "inputs") => reached(m, [start], side, isValue);

  async function tables(m, { table }, side) {
    const { hops } = await m.walk([table], side, () => true);
    const found = [...hops.keys()].filter((one) => one !== table && !one.isConsumer);
    const nearest = hops.get(found[0]); // a metric's semantic model is no table in between
    const rows = grouped(found, (one) => hops.get(one) - nearest + 1).map(([distance, own]) => [
      html("span", { class: "kind" }, distance === 1 ? "directly" : `${distance} tables away`),
      html("div", { class: "links" }, own.map(chip)),
    ]);
    return listing(rows, count(found.length, "table"));
  }

  // What each <details data-more> lists, given the model, the page's node, and the links above it.
  const LISTS = {
    async sources(m, start, shown) {
      const flowing = await reached(m, [start], "inputs", (edge) => edge.value && edge.flows);
      const raw = (nodes) => nodes.filter((node) => node.isRaw || node.column === null);
      const found = raw(flowing).length ? raw(flowing) : raw(await path(m, start));
      return byTable(found.filter((node) => node !== start && !shown.has(node.href)));
    },
    async steps(m, start, shown) {
      const rest = (await path(m, start)).filter(
        (node) => node !== start && node.formula && !node.isRaw && !shown.has(node.href),
      );
      const step = ({ table, column, href, formula }) => {
        const label = [`${table.name}.`, html("b", {}, column)];
        const link = html("a", { class: `node ${table.layer}`, href }, label);
        return html("li", {}, link, colour(html("pre", { class: "sql" }, formula)));
      };
      return [html("ol", { class: "steps" }, rest.map(step))];
    },
    async copies(m, start) {
      const nodes = (await path(m, start)).slice(1);
      return byTable(nodes.filter((node) => isColumn(node) && !node.formula && !node.isRaw));
    },
    async steering(m, start) {
      const nodes = await path(m, start);
      const own = new Set(nodes.map((node) => m.node(node.table, null)));
      const rows = await reached(m, [...own], "inputs", (edge) => edge.kinds.includes("rows"));
      const edges = [...nodes, ...rows].flatMap((node) => node.inputs);
      return withRoles(m, edges.filter((edge) => edge.steers), "source");
    },
    async readers(m, start) {
      return byTable((await path(m, start, "outputs")).slice(1).filter(isColumn));
    },
    async steered(m, start) {
      const edges = (await path(m, start, "outputs")).flatMap((node) => node.outputs);
      return withRoles(m, edges.filter((edge) => edge.steers), "target");
    },
    async consumers(m, start) {
      const starts = start.column === null ? [start, ...start.table.columns] : [start];
      const nodes = await reached(m, starts, "outputs", () => true);
      const found = nodes.map((node) => node.table).filter((table) => table.isConsumer);
      const link = (one) => html("a", { href: one.href }, one.label);
      return listing(found.map((one) => [link(one), one.kind]), `${found.length} in all`);
    },
    upstream: (m, start) => tables(m, start, "inputs"),
    downstream: (m, start) => tables(m, start, "outputs"),
  };

  async function fill(details) {
    const summary = details.firstElementChild;
    const above = details.previousElementSibling?.querySelectorAll("a") ?? [];
    details.replaceChildren(summary, html("p", { class: "quiet" }, "Loading…"));
    try {
      const m = await Lineage.model();
      const table = m.tables.get(page.dataset.table);
      await m.detail(table);
      const start = m.node(table, page.dataset.column ?? null);
      const shown = new Set([...above].map((link) => link.href));
      details.replaceChildren(summary, ...(await LISTS[details.dataset.more](m, start, shown)));
      details.ontoggle = null;
    } catch (error) {
      details.replaceChildren(summary, html("p", { class: "doubt", role: "alert" }, error.message));
    }
  }

  for (const details of page.querySelectorAll("[data-more]")) {
    details.ontoggle = () => details.open && fill(details);
    if (details.open) fill(details);
  }
  // In the diagram, "and 5 more" leads to the heading above the list.
  for (const link of page.querySelectorAll('.flow [href^="#"]'))
    link.onclick = () => void (page.querySelector(`${link.hash} + details`).open = true);
})();
