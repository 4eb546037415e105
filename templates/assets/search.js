// Search over names and descriptions.
(() => {
  const { LAYERS, count, html, load, page, root } = Lineage;
  const SHOWN = 30;

  let loading;
  // Tables, then columns; Gold first, since that is what most readers look for.
  function entries() {
    return (loading ??= load("search").then(({ texts, slugs, tables }) => {
      const lower = texts.map((text) => text.toLowerCase());
      const slugOf = new Map(slugs);
      const ofTables = [];
      const ofColumns = [];
      for (const [table, slug, relation, lane, about, columns] of tables) {
        const layer = LAYERS[lane];
        const owner = table.toLowerCase();
        ofTables.push({
          table,
          slug,
          layer,
          owner,
          name: relation,
          key: relation.toLowerCase(),
          column: "",
          type: "table",
          about: texts[about],
          words: lower[about],
          tags: "",
        });
        for (let at = 0; at < columns.length; at += 4) {
          const name = texts[columns[at]];
          const key = lower[columns[at]];
          ofColumns.push({
            table,
            slug,
            layer,
            owner,
            name,
            key,
            column: slugOf.get(name) ?? name,
            type: texts[columns[at + 1]],
            about: texts[columns[at + 2]],
            words: lower[columns[at + 2]],
            tags: texts[columns[at + 3]],
          });
        }
      }
      return ofTables.concat(ofColumns);
    }));
  }

  // The matches, best first: the exact name, its start, a part of it, then other words.
  function find(all, typed) {
    const query = typed.trim().toLowerCase();
    const terms = query.split(/\s+/);
    const isDotted = query.includes(".");
    const tiers = [[], [], [], [], [], []];
    // The first search runs before the browser has optimized this loop, so it uses no iterator.
    for (let place = 0; place < all.length; place += 1) {
      const entry = all[place];
      const { key, owner, words } = entry;
      // Joining 45,000 names takes longer than the search, so only a dotted query has it done.
      const path = isDotted && entry.column ? `${owner}.${key}` : owner;
      let matches = true;
      let needsTable = false;
      for (let at = 0; matches && at < terms.length; at += 1) {
        if (key.includes(terms[at]) || words.includes(terms[at])) continue;
        needsTable = true;
        matches = path.includes(terms[at]);
      }
      if (!matches) continue;
      const at = key.indexOf(query);
      let tier = needsTable ? 5 : 4;
      if (entry.name === typed) tier = 0;
      else if (key === query || (isDotted && `.${path}`.endsWith(`.${query}`))) tier = 1;
      else if (at >= 0) tier = at === 0 ? 2 : 3;
      tiers[tier].push(entry);
    }
    return [].concat(...tiers);
  }

  const address = (entry) => (entry.column ? page(entry.slug, entry.column) : page(entry.slug));
  Object.assign(Lineage, { entries, find, address });

  const box = document.querySelector(".lineage .finder");
  const input = box.querySelector("input");
  const panel = box.querySelector(".results");
  const list = box.querySelector("[role=listbox]");
  const status = box.querySelector("[role=status]");

  const result = (entry, place) =>
    html(
      "a",
      { href: address(entry), role: "option", id: `lineage-result-${place}`, tabindex: -1 },
      html("b", {}, entry.name),
      html("span", { class: `chip ${entry.layer}` }, entry.table),
      html("span", { class: "type" }, entry.type),
      entry.about && html("small", {}, entry.about),
    );

  function show(open) {
    panel.hidden = !open;
    input.setAttribute("aria-expanded", open);
  }

  function choose(option) {
    for (const other of list.children) other.setAttribute("aria-selected", other === option);
    input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  async function update() {
    const all = await entries();
    const query = input.value.trim();
    const found = query ? find(all, query) : [];
    const index = `${root}columns/index.html#${new URLSearchParams({ text: query })}`;
    list.replaceChildren(...found.slice(0, SHOWN).map(result));
    status.replaceChildren(found.length ? count(found.length, "result") : "Nothing matches.");
    if (found.length > SHOWN) status.append(" · ", html("a", { href: index }, "See all columns"));
    show(Boolean(query) && box.contains(document.activeElement));
    choose(list.firstChild);
  }

  const chosen = () => list.querySelector("[aria-selected=true]");
  const KEYS = {
    ArrowDown: () => choose(chosen()?.nextSibling ?? list.firstChild),
    ArrowUp: () => choose(chosen()?.previousSibling ?? list.lastChild),
    Enter: () => entries().then(() => chosen()?.click()),
    Escape: () => show(false),
  };
  input.addEventListener("focus", update);
  input.addEventListener("input", update);
  input.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.isComposing) return;
    event.preventDefault();
    KEYS[event.key]();
  });
  // Safari gives no focus to a clicked link, which would close the list under the pointer.
  panel.addEventListener("mousedown", (event) => event.preventDefault());
  list.addEventListener("click", () => show(false));
  box.addEventListener("focusout", (event) => box.contains(event.relatedTarget) || show(false));
  const onSlash = (event) => {
    if (event.key !== "/" || !box.isConnected || event.target.matches("input, textarea")) return;
    event.preventDefault();
    event.stopPropagation();
    input.focus();
  };
  addEventListener("keydown", onSlash, { capture: true });
})();
