// The overview. Its address holds the selection, and every control is a link to another address.
// Zoom and scroll are kept with the entry in the browser's history, so Back restores them.
(async () => {
  const { html, readAddress, script } = Lineage;
  const explorer = document.querySelector(".lineage .explorer");
  const part = (selector) => explorer.querySelector(selector);
  const [frame, notice] = [part(".frame"), part(".notice")];
  const SIDES = { inputs: ["up", "Upstream"], outputs: ["down", "Downstream"] };
  const isNarrow = () => matchMedia("(max-width: 900px)").matches;
  const fail = (error) => notice.replaceChildren(error.message);

  // It fills the window below whatever the theme puts above it.
  const fill = () =>
    explorer.style.setProperty("--top", `${explorer.getBoundingClientRect().top + scrollY}px`);
  fill();
  addEventListener("resize", fill);

  const parts = ["groups", "scene", "layout", "draw", "viewport", "panel"].map(
    (name) => `explorer/${name}`,
  );
  const loading = Promise.all([
    Lineage.model(),
    ...[...parts, "vendor/dagre.min"].map((name) => script(`assets/${name}.js`)),
  ]);
  loading.catch(fail);
  const [model] = await loading;

  // A new selection keeps only the way of grouping; a change keeps all the rest.
  function address(values, kept = ["by"]) {
    const next = new URLSearchParams(
      [...readAddress()].filter(([name]) => kept?.includes(name) ?? true),
    );
    for (const [name, value] of Object.entries(values)) {
      next.delete(name);
      for (const one of [value].flat()) if (one || one === 0) next.append(name, one);
    }
    return `#${next}`;
  }
  const changed = (values) => address(values, null);
  const including = (name, values) =>
    changed({ [name]: [...new Set([...readAddress().getAll(name), ...values])] });
  const links = {
    select: (table, column) => address({ table: table.name, column }),
    group: (group, from) => address({ group: group.key, from: from?.key }),
    open: (side, names) => including(`${SIDES[side][0]}-of`, names),
    placeOf: (table) => (shown.tree.by === "folder" && table.folder.at(-1)) || table.schema,
    whole: (key) => including("whole", [key]),
    isWhole: (key) => readAddress().getAll("whole").includes(key),
  };

  // What an address names but the model no longer has is left out, and listed in `lost`.
  async function readState() {
    const values = readAddress();
    const tree = Lineage.groups(model, values.get("by"));
    const table = model.named(values.get("table"));
    if (table) await model.detail(table);
    const column = table?.columns.find((node) => node.column === values.get("column"));
    const [group, from] = ["group", "from"].map((name) => tree.byKey.get(values.get(name)));
    const lost = Object.entries({ table, column, group }).find(
      ([name, found]) => values.get(name) && !found,
    )?.[0];
    const bySide = (read) =>
      Object.fromEntries(Object.entries(SIDES).map(([side, [name]]) => [side, read(name)]));
    const hops = (text) => (text === "all" ? Infinity : /^\d+$/.test(text) ? Number(text) : null);
    return {
      ...{ tree, table, from, focus: column ?? table, group: group ?? tree.top },
      lost: lost && `${table?.label ?? "This dictionary"} has no ${lost} ${values.get(lost)}.`,
      view: values.get("view"),
      steer: Boolean(column) && values.get("steer") === "1",
      hops: bySide((name) => hops(values.get(name))),
      opened: bySide((name) => values.getAll(`${name}-of`)),
    };
  }

  function trail({ tree, table, group, from, focus }) {
    const line = Lineage.lineOf(table ? tree.byTable.get(table) : group);
    const steps = line.map((one) => html("a", { href: links.group(one) }, one.title));
    if (table) steps.push(html("a", { href: links.select(table) }, table.label));
    if (focus?.table) steps.push(html("a", { href: location.hash }, focus.column));
    else if (from && !table)
      steps.push(html("a", { href: location.hash }, `what it reads from ${from.title}`));
    return steps;
  }

  // A link that leads nowhere has no address, and so is disabled.
  const control = (key, label, text, href, current) =>
    html(
      "a",
      {
        href: href || undefined,
        "data-key": key,
        "aria-label": label,
        title: label,
        "aria-current": current || undefined,
      },
      text,
    );

  function stepper(side, { depth, deepest, all, shown }) {
    const [name, word] = SIDES[side];
    const to = (hops) => changed({ [name]: hops, [`${name}-of`]: null });
    const size = all.length.toLocaleString("en");
    return html(
      "span",
      { class: `stepper ${side}` },
      html(
        "span",
        {},
        `${word} `,
        html("b", {}, shown < all.length ? `${shown} of ${size}` : size),
      ),
      deepest && [
        control(`less ${side}`, `One hop fewer ${word.toLowerCase()}`, "−", depth && to(depth - 1)),
        control(
          `more ${side}`,
          `One more hop ${word.toLowerCase()}`,
          "+",
          depth < deepest && to(depth + 1),
        ),
        depth < deepest && control(`all ${side}`, `All ${word.toLowerCase()}`, "All", to("all")),
      ],
    );
  }

  function controls(scene, state) {
    const views = { map: "Groups", tables: "Tables" };
    const view = ([name, text]) =>
      control(
        name,
        `Show as ${text.toLowerCase()}`,
        text,
        changed({ view: name }),
        Boolean(scene.cards) === (name === "map"),
      );
    if (!scene.reach)
      return scene.hasMap
        ? [html("span", { class: "stepper" }, Object.entries(views).map(view))]
        : [];
    const steering = control(
      "steer",
      "What steers it",
      "What steers it",
      changed({ steer: state.steer ? null : 1 }),
      state.steer,
    );
    const steppers = Object.keys(SIDES).map((side) => stepper(side, scene.reach[side]));
    return scene.focus.table
      ? [html("span", { class: "stepper" }, steering), ...steppers]
      : steppers;
  }

  const viewport = Lineage.viewport(frame);
  const browse = Lineage.browser(part(".tree"), address);
  const describe = Lineage.panel(part(".panel"), model, links);
  const toggle = (button, isOpen) => {
    button.setAttribute("aria-expanded", isOpen);
    part(button.dataset.toggle).hidden = !isOpen;
  };
  const [treeToggle, panelToggle] = explorer.querySelectorAll("[data-toggle]");
  const boxNamed = (key) =>
    [...frame.querySelectorAll("[data-box]")].find((box) => box.dataset.box === key);
  let [turn, shown, drawn] = [0, {}, null];

  // If the selection stays, the box that was clicked stays in its place.
  async function render(clicked) {
    const mine = (turn += 1);
    drawn = location.hash;
    explorer.setAttribute("aria-busy", true);
    try {
      const state = await readState();
      const scene = await Lineage.scene(model, state);
      if (mine !== turn) return;
      const active = explorer.contains(document.activeElement) ? document.activeElement : null;
      const anchor = clicked?.closest("[data-box]");
      const stays = ["focus", "group", "from"].every((name) => state[name] === shown[name]);
      const before = stays && anchor && [viewport.save(), viewport.middle(anchor.firstChild)];
      shown = state;

      explorer.dataset.scene = scene.cards ? "map" : state.focus ? "path" : "tables";
      explorer.classList.toggle("at-top", !state.focus && state.group === state.tree.top);
      notice.replaceChildren(state.lost || "");
      part(".trail").replaceChildren(...trail(state));
      part(".trail").scrollBy(1e4, 0);
      part(".controls").replaceChildren(...controls(scene, state));
      const way = (by) =>
        control(
          by,
          `Group by ${by}`,
          `${by}s`,
          address({ by }, ["table", "column"]),
          by === state.tree.by,
        );
      part(".ways").replaceChildren(...["folder", "schema", "layer"].map(way));
      browse(state.tree, state.table ?? state.group);
      if (state.focus) describe(scene);
      Lineage.draw(viewport.blank(Boolean(scene.cards)), scene, links, model, frame.clientHeight);
      const marks = { flows: ".line:not(.steers, .maybe)", formula: ".entry em" };
      for (const key of part(".key-list").children)
        key.hidden = !frame.querySelector(marks[key.dataset.mark] ?? `.${key.dataset.mark}`);

      const focus = frame.querySelector(".entry.focus") ?? frame.querySelector(".tile.focus");
      const again = before && boxNamed(anchor.dataset.box);
      if (history.state?.view) viewport.restore(history.state.view);
      else if (!again) viewport.open(focus);
      else {
        viewport.restore(before[0]);
        viewport.bring(again.firstChild, before[1]);
      }
      if (active && !active.isConnected) {
        const same = [...explorer.querySelectorAll("a[href][data-key]")].find(
          (one) => one.dataset.key === active.dataset.key,
        );
        (same ?? (again || focus)?.querySelector("a") ?? frame).focus({ preventScroll: true });
      }
    } catch (error) {
      if (mine === turn) fail(error);
      console.error(error);
    } finally {
      if (mine === turn) explorer.removeAttribute("aria-busy");
    }
  }

  const remember = () =>
    explorer.hasAttribute("aria-busy") ||
    history.replaceState({ ...history.state, view: viewport.save() }, "");
  function go(hash, clicked) {
    remember();
    if (hash !== (location.hash || "#")) history.pushState(null, "", hash);
    render(clicked);
  }
  // Material's instant navigation would take these clicks, and fire no event for them.
  explorer.closest(".lineage").addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const target = link.getAttribute("href");
    if (!target.startsWith("#")) return remember();
    event.preventDefault();
    event.stopPropagation();
    // The panel and the results outlive a change of grouping, so their links are completed here.
    const values = Object.fromEntries(new URLSearchParams(target.slice(1)));
    if (isNarrow() && link.closest(".tree")) toggle(treeToggle, false);
    go(
      link.closest(".panel, .finder")
        ? address({ table: values.table, column: values.column })
        : target,
      link,
    );
  });
  frame.addEventListener("scrollend", remember);
  addEventListener("popstate", () => explorer.isConnected && drawn !== location.hash && render());

  const ZOOMS = {
    "-": () => viewport.zoomBy(0.8),
    0: viewport.fit,
    "+": () => viewport.zoomBy(1.25),
  };
  for (const button of explorer.querySelectorAll("[data-zoom]"))
    button.addEventListener("click", () => (ZOOMS[button.dataset.zoom](), remember()));
  explorer.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
    if (ctrlKey || metaKey || target.matches("input")) return;
    ZOOMS[key === "=" ? "+" : key]?.();
    if (key === "Escape") part(".trail a:nth-last-child(2)")?.click();
  });
  for (const button of [treeToggle, panelToggle])
    button.addEventListener("click", () => toggle(button, part(button.dataset.toggle).hidden));
  // A link to a selection gives its path the room of the tree, unless the window is wide.
  toggle(treeToggle, !isNarrow() && (!readAddress().has("table") || innerWidth > 1600));
  render();
})();
