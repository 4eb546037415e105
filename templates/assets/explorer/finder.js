// The search box, in the bar of every page. It loads nothing until it has the focus.
(() => {
  const { count, html, root, script, wrapped } = Lineage;
  const BATCH = 30;
  const engine = () => script("assets/search.js").then(() => Lineage.search);

  const input = html("input", {
    ...{ type: "search", role: "combobox", autocomplete: "off", spellcheck: false },
    ...{ autocapitalize: "none", placeholder: "Search", "aria-label": "Search" },
    ...{ "aria-expanded": false, "aria-controls": "lineage-results" },
  });
  const list = html("div", { id: "lineage-results", role: "listbox", "aria-label": "Results" });
  const status = html("p", { role: "status" });
  const panel = html("div", { class: "results", hidden: "" }, list, status);
  const hint = html("kbd", { "aria-hidden": true }, "/");
  const box = html("div", { class: "finder", role: "search" }, input, hint, panel);
  const bar = document.querySelector(".lineage .bar");
  bar.insertBefore(box, bar.querySelector(".scheme"));

  // On the overview, a result is shown on the canvas.
  function address({ table, isColumn, name, href }) {
    if (!table || !document.querySelector(".lineage .explorer")) return href;
    return `#${new URLSearchParams({ table: table.name, ...(isColumn && { column: name }) })}`;
  }

  function option(result, place) {
    const { table, isColumn, name, type, about } = result;
    const where = table && (isColumn ? table.label : table.schema);
    return html(
      "a",
      { href: address(result), role: "option", id: `lineage-result-${place}`, tabindex: -1 },
      html("b", { class: `${table?.layer ?? ""} ${isColumn ? "" : "dot"}` }, wrapped(name)),
      where && html("span", { class: "where", title: table.name }, "in ", wrapped(where)),
      html("span", { class: "type" }, type.toLowerCase()),
      about && html("small", {}, about.slice(0, 200)),
    );
  }

  function show(open) {
    panel.hidden = !open;
    input.setAttribute("aria-expanded", open);
  }

  const chosen = () => list.querySelector("[aria-selected=true]");
  function choose(next) {
    chosen()?.setAttribute("aria-selected", false);
    next?.setAttribute("aria-selected", true);
    input.setAttribute("aria-activedescendant", next?.id ?? "");
    next?.scrollIntoView({ block: "nearest" });
  }

  let showMore = () => {};
  async function update() {
    const query = input.value.trim();
    show(Boolean(query) && box.contains(document.activeElement));
    if (!list.firstChild) status.textContent = "Searching…";
    const { catalog, prepare, find } = await engine();
    await prepare();
    const { shown } = await catalog();
    if (query !== input.value.trim()) return;
    const found = query ? await find(query, null, 3) : [];
    showMore = () => {
      const done = list.children.length;
      list.append(
        ...found.slice(done, done + BATCH).map((one, at) => option(shown(one), done + at)),
      );
    };
    list.replaceChildren();
    showMore();
    choose(list.firstChild);
    status.replaceChildren(found.length ? count(found.length, "result") : "Nothing matches.");
    const index = `${root}columns/index.html#${new URLSearchParams({ text: query })}`;
    if (found.length > BATCH) status.append(html("a", { href: index }, "Filter the columns"));
  }

  let updating;
  const refresh = () =>
    (updating = update().catch((error) => status.replaceChildren(error.message)));
  const KEYS = {
    ArrowDown: () => (show(true), choose(chosen()?.nextSibling ?? list.firstChild)),
    ArrowUp: () => choose(chosen()?.previousSibling ?? list.lastChild),
    Enter: () => updating.then(() => chosen()?.click()),
    Escape: () => (panel.hidden ? input.blur() : show(false)),
  };
  input.addEventListener("focus", () => (input.select(), refresh()));
  input.addEventListener("input", refresh);
  input.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.isComposing) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  list.addEventListener("scroll", () => {
    if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) showMore();
  });
  // Safari gives no focus to a clicked link, which would close the list under the pointer.
  panel.addEventListener("mousedown", (event) => event.preventDefault());
  panel.addEventListener("click", (event) => event.target.closest("a") && input.blur());
  box.addEventListener("focusout", (event) => box.contains(event.relatedTarget) || show(false));
  const onKey = (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
    const wanted =
      event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !isTyping;
    if (!wanted || !box.isConnected) return;
    event.preventDefault();
    event.stopPropagation();
    input.focus();
  };
  addEventListener("keydown", onKey, { capture: true });
})();
