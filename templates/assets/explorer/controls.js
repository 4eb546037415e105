// The explorer's state, which lives in the address, and the controls that change it.
// The page's own picture stays until the first change; only then do code and data load.
(() => {
  const { html, load, page, readAddress, script, svg, writeAddress } = Lineage;
  const PARTS = ["vendor/dagre.min", "explorer/walk", "explorer/scene", "explorer/draw"];
  const UNFOLDED_AT_ONCE = 12;
  // `up` and `down` count hops from the page's table; `before` and `after`, from the column.
  const START = {
    open: [],
    whole: [],
    show: [],
    table: "",
    column: "",
    up: 1,
    down: 1,
    before: Infinity,
    after: Infinity,
    dashed: 1,
  };

  const figure = document.querySelector(".lineage-diagram[data-explorer]");
  const frame = figure.querySelector(".viewport");
  const details = figure.querySelector(".details");
  const control = (action) => figure.querySelector(`.toolbar [data-action=${action}]`);
  const original = frame.querySelector("svg");
  const tablesOf = (box) => JSON.parse(box.dataset.tables);
  const folds = new Map(
    [...original.querySelectorAll(".box")].flatMap((box) =>
      tablesOf(box).map((name) => [name, box]),
    ),
  );
  const tops = new Map([...folds].map(([name, box]) => [name, box.transform.baseVal[0].matrix.f]));
  let [state, scene, graph, newest, moved] = [START, null, null, 0, false];
  const view = Lineage.viewport(frame, () => moved && share());

  function changes() {
    const changed = Object.entries(state).filter(([key, value]) => `${value}` !== `${START[key]}`);
    return new URLSearchParams(
      changed.flatMap(([key, value]) => [value].flat().map((v) => [key, v])),
    );
  }

  function share() {
    const values = changes();
    if (view.save().some(Boolean)) values.set("view", view.save().join("_"));
    writeAddress(values);
  }

  async function restore() {
    const values = readAddress();
    const read = (key, usual) => {
      if (Array.isArray(usual)) return values.getAll(key);
      if (typeof usual === "string") return values.get(key) ?? usual;
      return /^\d+$/.test(values.get(key)) ? Number(values.get(key)) : usual;
    };
    state = Object.fromEntries(
      Object.entries(START).map(([key, usual]) => [key, read(key, usual)]),
    );
    await render();
    if (values.has("view")) view.restore(values.get("view").split("_").map(Number));
    else if (scene) Lineage.centre(frame);
    if (scene || values.has("view")) figure.scrollIntoView();
  }

  function addToggles(picture) {
    for (const box of picture.querySelectorAll(".box:not(:has(.toggle))")) {
      const [table, ...others] = tablesOf(box);
      const isOpen = box.classList.contains("open");
      const title = others.length
        ? `Unfold ${box.querySelector(".name").textContent}`
        : `Columns of ${table}`;
      const x = box.querySelector(".body").getAttribute("width") - 24;
      const toggle = svg(
        "g",
        {
          class: "toggle",
          role: "button",
          tabindex: 0,
          transform: `translate(${x} 8)`,
          "aria-expanded": isOpen,
          "data-action": "toggle",
          "data-table": table,
        },
        svg("title", {}, title),
        svg("rect", { width: 22, height: 24, rx: 5 }),
        svg("path", { d: isOpen ? "M7 12h8" : "M7 12h8M11 8v8" }),
      );
      box.querySelector(".head").after(toggle);
    }
    return picture;
  }

  function showControls() {
    control("dashed").checked = state.dashed;
    ["up", "down"].forEach((side, number) => {
      // Before the data has loaded, a table page shows one hop, and the overview shows all.
      const walk = scene?.walks[number] ?? (figure.dataset.explorer ? { hops: 1 } : null);
      control(`more-${side}`).setAttribute("aria-disabled", !walk || Boolean(walk.ended));
      control(`less-${side}`).setAttribute("aria-disabled", !walk?.hops);
      figure.querySelector(`output.${side}`).value = walk ? walk.hops : "all";
    });
  }

  function neighbours(title, ends) {
    const button = ({ table, column }) =>
      html(
        "button",
        {
          class: `chip ${table.layer}`,
          "data-action": "select",
          "data-table": table.name,
          "data-column": column,
        },
        `${table.name}.${column}`,
      );
    const columns = ends.filter(({ column }) => column !== null);
    return columns.length > 0 && html("p", {}, html("span", {}, title), columns.map(button));
  }

  function showDetails(node) {
    if (!node) return details.replaceChildren();
    const ends = (edges, end) => edges.filter((e) => state.dashed || !e.dashed).map((e) => e[end]);
    const name = `${node.table.name}.${node.column}`;
    const parts = [
      html(
        "p",
        {},
        html("a", { class: "name", href: page(node.table.slug, node.slug) }, name),
        html("i", { class: "type" }, node.type),
      ),
      neighbours("One hop up", ends(node.inputs, "source")),
      neighbours("One hop down", ends(node.outputs, "target")),
    ];
    details.replaceChildren(...parts.filter(Boolean));
  }

  async function render() {
    const turn = (newest += 1);
    let next = null;
    figure.setAttribute("aria-busy", true);
    if (changes().size) {
      await Promise.all([load("tables"), ...PARTS.map((part) => script(`assets/${part}.js`))]);
      next = await Lineage.scene(
        await (graph ??= Lineage.openGraph()),
        state,
        folds,
        figure.dataset.explorer,
      );
    }
    if (turn !== newest) return;
    scene = next;
    const picture = addToggles(scene ? Lineage.draw(scene, tops) : original);
    if (!picture.isConnected) view.show(picture);
    showControls();
    showDetails(scene?.selected);
    figure.removeAttribute("aria-busy");
  }

  // The picture is drawn anew, so the control's successor takes its focus and its place on screen.
  async function change(values, source) {
    const before = frame.contains(source) && source.getBoundingClientRect();
    const { action, table, column } = source?.dataset ?? {};
    state = { ...state, ...values };
    share();
    await render();
    if (table !== undefined) {
      const own = [...frame.querySelectorAll("[data-action]")].filter(
        (e) => e.dataset.table === table,
      );
      const successor =
        own.find((e) => e.dataset.action === action && e.dataset.column === column) ?? own[0];
      const after = successor?.getBoundingClientRect();
      if (before && after) frame.scrollBy(after.x - before.x, after.y - before.y);
      (successor ?? frame).focus({ preventScroll: Boolean(before) });
    }
    share();
  }

  function step(number, by) {
    const key = (scene?.selected ? ["before", "after"] : ["up", "down"])[number];
    return { [key]: (scene?.walks[number].hops ?? 1) + by };
  }

  function toggle(source) {
    const tables = tablesOf(source.closest(".box"));
    if (tables.length > 1) return { show: [...state.show, ...tables.slice(0, UNFOLDED_AT_ONCE)] };
    const without = (names) => names.filter((name) => name !== tables[0]);
    return state.open.includes(tables[0])
      ? { open: without(state.open), whole: without(state.whole) }
      : { open: [...state.open, tables[0]] };
  }

  function select({ dataset: { table, column } }) {
    const isAgain = table === state.table && column === state.column;
    return isAgain ? ACTIONS.clear() : { ...ACTIONS.clear(), table, column };
  }

  // Each gives the changes to the state, or nothing if it only moves the view.
  const ACTIONS = {
    toggle,
    select,
    whole: ({ dataset }) => ({ whole: [...state.whole, dataset.table] }),
    clear: () => ({ table: "", column: "", before: Infinity, after: Infinity }),
    dashed: (box) => ({ dashed: Number(box.checked) }),
    "more-up": () => step(0, 1),
    "less-up": () => step(0, -1),
    "more-down": () => step(1, 1),
    "less-down": () => step(1, -1),
    "zoom-in": () => view.zoomBy(1.25),
    "zoom-out": () => view.zoomBy(0.8),
    fit: () => view.fit(),
    reset: () => (view.restore([]), START),
  };
  const KEYS = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit", Escape: "clear" };

  function act(action, source) {
    if (!action || source?.getAttribute("aria-disabled") === "true") return;
    const values = ACTIONS[action](source);
    if (values) change(values, source).catch(explain);
  }

  function explain(error) {
    details.replaceChildren(html("p", {}, error.message));
    figure.removeAttribute("aria-busy");
    throw error;
  }

  for (const type of ["pointerdown", "keydown", "wheel", "click"]) {
    figure.addEventListener(type, () => (moved = true), { capture: true, passive: true });
  }
  figure.addEventListener("click", ({ target }) => {
    const source = target.closest("[data-action]");
    act(source?.dataset.action, source);
  });
  figure.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const presses = (key === "Enter" || key === " ") && target.matches("g[data-action]");
    if (presses || KEYS[key]) event.preventDefault();
    if (presses) act(target.dataset.action, target);
    else act(KEYS[key], target.matches("g[data-action]") ? target : undefined);
  });
  // A jump to a heading of the page leaves the diagram as it is.
  const isView = () => location.hash === "" || location.hash.includes("=");
  addEventListener("hashchange", () => figure.isConnected && isView() && restore().catch(explain));
  restore().catch(explain);
})();
