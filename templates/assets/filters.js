// The index of columns, a page at a time. Its filters, order and page are kept in the address.
(async () => {
  const { count, html, naturally, readAddress, script, wrapped } = Lineage;
  const PAGE = 100;
  const index = document.querySelector(".lineage .column-index");
  const [form, rows, status] = ["form", "tbody", "[role=status]"].map((s) =>
    index.querySelector(s),
  );
  const fail = (error) => status.replaceChildren(error.message);
  const loading = script("assets/search.js").then(() => Lineage.search.catalog());
  loading.catch(fail);
  const { entries, texts, shown } = await loading;
  const columns = entries.filter((entry) => !entry.place);

  // A column passes a filter if it has any of the chosen values.
  const unsized = new Map();
  for (const { type } of columns)
    unsized.set(type, unsized.get(type) ?? texts[type].replace(/\(.*?\)/g, ""));
  const FILTERS = {
    layer: ({ table }) => [table.layer],
    schema: ({ table }) => [table.schema],
    table: ({ table }) => [table.name],
    type: ({ type }) => [unsized.get(type)],
    tag: ({ tagText }) => texts[tagText].split("\0"),
  };
  const ORDERS = {
    column: ({ name }) => texts[name],
    table: ({ table }) => table.name,
    type: ({ type }) => texts[type],
  };

  // Comparing naturally is slow, so each distinct value is ranked once.
  function sorted(found, order) {
    const [key, sign] = [ORDERS[order.replace("-", "")], order.startsWith("-") ? -1 : 1];
    const ranks = (of) => {
      const values = [...new Set(found.map(of))].sort(naturally);
      const places = new Map(values.map((value, place) => [value, place]));
      return found.map((entry) => places.get(of(entry)));
    };
    const [first, second] = [
      ranks(key),
      ranks(key === ORDERS.column ? ORDERS.table : ORDERS.column),
    ];
    const compare = (a, b) => sign * (first[a] - first[b]) || second[a] - second[b];
    return [...found.keys()].sort(compare).map((place) => found[place]);
  }

  function row(entry) {
    const { name, href, table, type, tags, about } = shown(entry);
    const chip = { class: `chip ${table.layer}`, href: table.href };
    const summary = about.length > 200 ? `${about.slice(0, 200)}…` : about;
    const cells = [
      html("a", { class: "name", href }, wrapped(name)),
      html("a", chip, wrapped(table.name)),
      html("span", { class: "type" }, type),
      [tags.map((tag) => html("span", { class: "tag" }, tag)), summary],
    ];
    return html(
      "tr",
      {},
      cells.map((cell) => html("td", {}, cell)),
    );
  }

  function change(edit, isTyping) {
    const values = readAddress();
    values.delete("page");
    edit(values);
    history[isTyping ? "replaceState" : "pushState"](history.state, "", `#${values}`);
    update().catch(fail);
  }

  function chosenValue([name, value]) {
    const click = () => (
      change((values) => values.delete(name, value)),
      form.elements[name].focus()
    );
    const label = `Remove ${name} ${value}`;
    return html("button", { type: "button", "aria-label": label, click }, `${name}: ${value} ×`);
  }

  async function update() {
    const [values, address] = [readAddress(), location.hash];
    const text = values.get("text") ?? "";
    const filters = Object.entries(FILTERS)
      .filter(([name]) => values.has(name))
      .map(([name, of]) => [of, new Set(values.getAll(name))]);
    let found = columns.filter((entry) =>
      filters.every(([of, wanted]) => of(entry).some((value) => wanted.has(value))),
    );
    if (text.trim()) found = await Lineage.search.find(text, found);
    if (address !== location.hash) return;
    const asked = values.get("sort") ?? "";
    const order = Object.hasOwn(ORDERS, asked.replace("-", ""))
      ? asked
      : text.trim()
        ? ""
        : "column";
    if (order) found = sorted(found, order);

    const last = Math.max(1, Math.ceil(found.length / PAGE));
    const page = Math.min(last, Math.max(1, Math.floor(values.get("page")) || 1));
    rows.replaceChildren(...found.slice((page - 1) * PAGE, page * PAGE).map(row));
    const fields = found.filter((entry) => entry.isField).length;
    status.textContent = count(found.length - fields, "column");
    if (fields) status.append(`, and ${count(fields, "field")} of structs`);
    if (form.elements.text.value !== text) form.elements.text.value = text;
    const chosen = [...values].filter(([name]) => Object.hasOwn(FILTERS, name));
    index.querySelector(".chosen").replaceChildren(...chosen.map(chosenValue));
    for (const head of index.querySelectorAll("[data-sort]")) {
      const direction = {
        [head.dataset.sort]: "ascending",
        [`-${head.dataset.sort}`]: "descending",
      };
      head.setAttribute("aria-sort", direction[order] ?? "none");
    }
    const starts = (number) =>
      order ? ` · ${ORDERS[order.replace("-", "")](found[number * PAGE])}` : "";
    for (const pager of index.querySelectorAll(".pager")) {
      const [previous, select, next] = pager.children;
      pager.hidden = last === 1;
      if (pager.hidden) continue;
      const label = (number) => `${number + 1} of ${last}${starts(number)}`;
      select.replaceChildren(
        ...Array.from({ length: last }, (_, n) => new Option(label(n), n + 1)),
      );
      select.value = page;
      Object.assign(previous, { value: page - 1, disabled: page === 1 });
      Object.assign(next, { value: page + 1, disabled: page === last });
    }
  }

  for (const [name, of] of Object.entries(FILTERS)) {
    const select = form.elements[name];
    const offered = new Set();
    for (const entry of columns) for (const value of of(entry)) if (value) offered.add(value);
    select.append(...[...offered].sort(naturally).map((value) => new Option(value, value)));
    select.hidden = !offered.size;
    select.addEventListener("change", () => {
      const { value } = select;
      select.value = "";
      change((values) => values.has(name, value) || values.append(name, value));
    });
  }
  const onText = () => change((values) => values.set("text", form.elements.text.value), true);
  form.elements.text.addEventListener("input", onText);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const head of index.querySelectorAll("[data-sort]"))
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? "-" : "";
      change((values) => values.set("sort", sign + head.dataset.sort));
    });
  for (const control of index.querySelectorAll(".pager > *"))
    control.addEventListener(control.matches("select") ? "change" : "click", () => {
      change((values) => values.set("page", control.value));
      if (index.getBoundingClientRect().top < 0) index.scrollIntoView();
    });
  addEventListener("hashchange", () => index.isConnected && update().catch(fail));
  if (form.elements.text.value && !readAddress().has("text")) onText();
  else update().catch(fail);
})();
