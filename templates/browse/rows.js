// A table's rows, on its page. A click only changes the address; story.js answers it.
(() => {
  const frame = document.querySelector(".lineage .rows");
  if (!frame) return;
  const { html } = Lineage;
  const { view, go, onView, load, stop, value } = Lineage.browse;
  const { table } = document.querySelector(".lineage").dataset;
  const [FILTER, QUICK] = ["filter.", 700];
  const isMine = (name) =>
    ["sort", "desc", "page", "rule", "only"].includes(name) || name.startsWith(FILTER);
  const without = (test) =>
    Object.fromEntries(
      Object.keys(view())
        .filter(test)
        .map((name) => [name, null]),
    );
  const number = (one) => one.toLocaleString("en");

  const [head, body, status, counting] = ["thead", "tbody", "div", "span"].map((tag) => html(tag));
  const [summary, pager] = [html("p", { class: "summary" }), html("div", { class: "pager" })];
  const grid = html(
    "table",
    { class: "grid", role: "grid", "aria-label": `Rows of ${table}`, click, keydown },
    head,
    body,
  );
  const hint = html(
    "small",
    { hidden: true },
    "Filter by a part of the text, or by ",
    ["=exact", ">=10", "<2024-01-01", "NULL", "!NULL"].map((one) => [html("code", {}, one), " "]),
    "and press Enter.",
  );
  const advice = html("span");
  const sheet = html("div", { class: "sheet" }, grid);
  frame.append(summary, status, sheet, pager, hint);
  let [shown, asked, totals] = [null, "", new Map()];

  // What is typed under a masked column is personal too, so it stays out of the address.
  function filter({ name, isMasked }, text) {
    const state = {
      ...history.state,
      filters: { ...history.state?.filters, [name]: text || undefined },
    };
    go({ page: null, [FILTER + name]: (!isMasked && text) || null }, isMasked ? { state } : {});
  }
  function request(now) {
    const named = Object.keys(now).filter((name) => name.startsWith(FILTER));
    const filters = {
      ...Object.fromEntries(named.map((name) => [name.slice(FILTER.length), now[name]])),
      ...history.state?.filters,
    };
    const page = Math.min(Math.max(parseInt(now.page) || 1, 1), 1e12);
    return JSON.parse(
      JSON.stringify({
        which: { table, filters, rule: now.rule, only: now.only },
        sort: now.sort,
        desc: "desc" in now,
        page,
      }),
    );
  }

  function header(column) {
    function click() {
      const [isSorted, desc] = [view().sort === column.name, "desc" in view()];
      go({
        sort: isSorted && desc ? null : column.name,
        desc: isSorted && !desc ? 1 : null,
        page: null,
      });
    }
    const change = ({ target }) => filter(column, target.value);
    const field = {
      type: "search",
      size: 1,
      placeholder: "Filter",
      autocomplete: "off",
      "aria-label": `Filter ${column.name}`,
      search: change,
      change,
    };
    const title = html("button", { click, title: `Sort by ${column.name}` }, column.name);
    return html(
      "th",
      { scope: "col", "data-column": column.name, class: [column.isNumber && "figure"] },
      title,
      html("small", {}, column.type),
      html("input", field),
    );
  }

  function draw(answer, { which, sort, desc, page }, isQuick) {
    if (answer.unbuilt)
      return frame.replaceChildren(
        html(
          "p",
          { class: "unbuilt" },
          "This table is not built yet. ",
          html("small", {}, `${answer.unbuilt}: ${answer.fix}.`),
        ),
      );
    const { columns, rows, start } = answer;
    if (JSON.stringify(columns) !== JSON.stringify(shown?.columns))
      head.replaceChildren(
        html("tr", {}, html("th", { "aria-label": "Row" }), columns.map(header)),
      );
    for (const cell of head.querySelectorAll("[data-column]")) {
      cell.ariaSort = cell.dataset.column !== sort ? null : desc ? "descending" : "ascending";
      if (cell.lastChild !== document.activeElement || !cell.lastChild.value)
        cell.lastChild.value = which.filters[cell.dataset.column] ?? "";
    }
    const line = ({ cells }, at) =>
      html(
        "tr",
        {},
        html(
          "th",
          { scope: "row", tabindex: -1, title: "What became of this row?" },
          number(start + at + 1),
        ),
        columns.map(({ name, isNumber }, place) =>
          html(
            "td",
            { tabindex: -1, "data-column": name, class: [isNumber && "figure"] },
            value(cells[place]),
          ),
        ),
      );
    body.replaceChildren(...rows.map(line));
    for (const mask of body.querySelectorAll("button")) mask.tabIndex = -1;
    advice.textContent = rows[0]?.opens.file
      ? "Click a reject to see its line, and what stopped it."
      : "Click a value to see where it came from, or a row's number to see what became of it.";
    const isFirst = !shown;
    [shown, hint.hidden] = [answer, false];
    if (!answer.more && (rows.length || !start))
      totals.set(JSON.stringify(which), start + rows.length);
    drawPager(which, page, isQuick);
    const named = isFirst && (view().column ?? sort);
    bringIn(
      mark() ?? [...head.rows[0].cells].find((cell) => named && cell.dataset.column === named),
    );
  }
  // Only sideways. The grid also narrows when a story opens beside it.
  function bringIn(cell) {
    if (!cell || cell.cellIndex === 0) return;
    const least = cell.offsetLeft + cell.offsetWidth - sheet.clientWidth;
    sheet.scrollLeft = Math.min(Math.max(sheet.scrollLeft, least), cell.offsetLeft - 72);
  }
  new ResizeObserver(() => bringIn(body.querySelector("[aria-selected]"))).observe(sheet);

  // The count comes after the page, and by itself only if it is likely to be quick.
  function drawPager(which, page, isQuick) {
    const { rows, start, size, more } = shown;
    const total = totals.get(JSON.stringify(which));
    const count = () =>
      load(
        counting,
        "Counting",
        "count",
        which,
        (found) => (totals.set(JSON.stringify(which), found.total), drawPager(which, page)),
      );
    const turn = (to) => go({ page: to > 1 ? to : null });
    const step = (label, to, isOpen) =>
      html("button", { "aria-disabled": !isOpen, click: () => isOpen && turn(to) }, label);
    const jump = html("input", {
      type: "number",
      min: 1,
      value: page,
      "aria-label": "Page",
      change: () => turn(parseInt(jump.value)),
    });
    const range = rows.length
      ? `Rows ${number(start + 1)}–${number(start + rows.length)}`
      : start
        ? "No rows on this page"
        : "No rows";
    const focused = [...pager.children].indexOf(document.activeElement);
    const pages = total && html("span", {}, `of ${number(Math.ceil(total / size))}`);
    pager.replaceChildren(
      html("output", {}, range, total && ` of ${number(total)}`),
      counting,
      step("Previous", page - 1, page > 1),
      jump,
      pages || html("span"),
      step("Next", page + 1, more),
    );
    for (const control of [...pager.children].slice(2)) control.hidden = page === 1 && !more;
    pager.children[focused]?.focus();
    if (total === undefined)
      isQuick ? count() : counting.append(html("button", { click: count }, "Count them"));
  }

  function drawSummary({ filters, rule, only }) {
    const clear = () => go(without(isMine), { state: { ...history.state, filters: {} } });
    const parts = [
      rule && `failing ${rule}`,
      only && "chosen from a story",
      ...Object.keys(filters).map((name) => `filtered by ${name}`),
    ].filter(Boolean);
    const narrowed = [
      parts.map((part) => html("span", { class: "state aggregated" }, part)),
      html("button", { click: clear }, "Show all rows"),
    ];
    summary.replaceChildren(advice, ...(parts.length ? narrowed.flat() : []));
  }

  // The cell whose story is open. It is also where the keyboard enters the grid.
  function mark() {
    const now = view();
    const isOpen = ({ name, opens }) =>
      now.why
        ? now.table === table && now.row === name
        : Object.keys(opens).every((key) => now[key] === opens[key]);
    const last = grid.querySelector("tbody [aria-selected]");
    const matching = [...body.rows].filter((_, at) => isOpen(shown.rows[at]));
    const row = matching.find((one) => one.contains(document.activeElement)) ?? matching[0];
    const cell = row && [...row.cells].find((one) => one.dataset.column === now.why);
    last?.removeAttribute("aria-selected");
    cell?.setAttribute("aria-selected", true);
    if (last && !now.row && !now.file) last.focus({ preventScroll: true });
    enterAt(cell ?? last ?? body.querySelector("[tabindex='0']") ?? body.querySelector("td"));
    return cell;
  }
  function enterAt(cell) {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    cell?.setAttribute("tabindex", 0);
  }

  function click({ target }) {
    const cell = target.closest("tbody :is(td, th)");
    if (!cell || (cell.contains(getSelection().anchorNode) && getSelection().toString())) return;
    const { name, opens } = shown.rows[cell.parentElement.sectionRowIndex];
    const why = cell.dataset.column;
    go({
      ...without((member) => !isMine(member)),
      ...(why && opens.row ? { table, row: name, why } : opens),
    });
  }
  function keydown(event) {
    const cell = event.target.closest("tbody :is(td, th)");
    if (!cell || event.altKey || event.metaKey) return;
    const [y, x] = [cell.parentElement.sectionRowIndex, cell.cellIndex];
    const moves = {
      ArrowUp: [y - 1, x],
      ArrowDown: [y + 1, x],
      ArrowLeft: [y, x - 1],
      ArrowRight: [y, x + 1],
      Home: [y, 0],
      End: [y, shown.columns.length],
    };
    const to = moves[event.key];
    const next = to && body.rows[to[0]]?.cells[to[1]];
    if (next) (enterAt(next), next.focus());
    else if (event.key === "Enter") cell.click();
    else if (event.key === " ") cell.querySelector(".masked")?.click();
    else if (!to) return;
    event.preventDefault();
  }

  onView((now) => {
    const wanted = request(now);
    if (JSON.stringify(wanted) === asked) return shown && mark();
    const [{ which, ...order }, started] = [wanted, Date.now()];
    asked = JSON.stringify(wanted);
    stop(counting);
    drawSummary(which);
    grid.ariaBusy = true;
    load(status, "Reading rows", "rows", { ...which, ...order }, (answer) => {
      grid.ariaBusy = null;
      draw(answer, wanted, answer.isSmall || Date.now() - started < QUICK);
    });
  });
})();
