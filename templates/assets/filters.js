// The filters of the column index. They cover all columns, whichever page of the index is open.
(() => {
  const { address, count, entries, find, html, page, readAddress, writeAddress } = Lineage;
  const BATCH = 200;
  const form = document.querySelector(".lineage .filters");
  const whole = document.querySelector(".lineage .whole-index");
  const filtered = document.querySelector(".lineage .filtered");
  const rows = filtered.querySelector("tbody");
  const more = filtered.querySelector("button");
  const tagsOf = (entry) => (entry.tags ? entry.tags.split("\0") : []);
  const TESTS = {
    layer: (entry, value) => entry.layer === value,
    table: (entry, value) => entry.table === value,
    type: (entry, value) => entry.type.replace(/\(.*?\)/g, "") === value,
    tag: (entry, value) => tagsOf(entry).includes(value),
  };
  const byName = (a, b) => (a.key < b.key ? -1 : +(a.key > b.key));
  let found = [];

  const row = (entry) =>
    html(
      "tr",
      {},
      html("td", {}, html("a", { class: "name", href: address(entry) }, entry.name)),
      html(
        "td",
        {},
        html("a", { class: `chip ${entry.layer}`, href: page(entry.slug) }, entry.table),
      ),
      html("td", { class: "type" }, entry.type),
      html(
        "td",
        {},
        tagsOf(entry).map((tag) => html("span", { class: "tag" }, tag)),
        entry.about,
      ),
    );

  function showMore() {
    rows.append(...found.slice(rows.children.length, rows.children.length + BATCH).map(row));
    more.hidden = rows.children.length === found.length;
  }

  const wanted = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));

  async function update() {
    const all = wanted().size ? await entries() : [];
    const values = wanted();
    const tests = [...values].filter(([name]) => TESTS[name]);
    const kept = all.filter(
      (entry) => entry.column && tests.every(([name, value]) => TESTS[name](entry, value)),
    );
    found = values.has("text") ? find(kept, values.get("text")) : kept.sort(byName);
    whole.hidden = values.size > 0;
    filtered.hidden = !whole.hidden;
    filtered.querySelector("[role=status]").textContent = count(found.length, "column");
    rows.replaceChildren();
    showMore();
  }

  function restore() {
    const values = readAddress();
    for (const field of form.elements) field.value = values.get(field.name) ?? "";
    update();
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    writeAddress(wanted());
    update();
  });
  more.addEventListener("click", showMore);
  addEventListener("hashchange", () => form.isConnected && restore());
  restore();
})();
