// A scene as elements. Boxes are HTML, so the browser wraps and measures their text; lines are SVG.
(() => {
  const { count, html, svg, wrapped } = Lineage;
  const MOST_ROWS = { columns: 12, stack: 6, chain: 9, card: 6, subgroups: 7 };
  const SIDE_WORDS = { inputs: "upstream", outputs: "downstream" };

  // Level stretches, joined by curves.
  function curve([start, ...points]) {
    let [x, y] = start;
    const parts = points.map(([toX, toY]) => {
      const bend = (toX - x) / 2;
      const part = `C${x + bend},${y} ${toX - bend},${toY} ${toX},${toY}`;
      [x, y] = [toX, toY];
      return part;
    });
    return `M${start}${parts.join("")}`;
  }

  // Cut a list, with a last row that opens it.
  function cut(rows, most, key, links) {
    if (rows.length <= most + 1 || links.isWhole(key)) return rows;
    const attributes = {
      class: "entry more",
      href: links.whole(key),
      "data-key": `row ${key} ${most}`,
    };
    return [
      ...rows.slice(0, most),
      html("a", attributes, `and ${(rows.length - most).toLocaleString("en")} more`),
    ];
  }

  const gapMark = (table) =>
    table.hasGap &&
    html("span", { class: "gap-mark", title: "Code that was not followed may change it" }, "gap");

  function rowsOf(box, scene, links) {
    const isShared = box.tables.length > 1;
    if (!isShared && (!box.items[0].table || box.tables[0].isConsumer)) return [];
    const rows = box.items.map((item, place) => {
      const { table = item, column, formula } = item;
      const name =
        column === null && !table.isConsumer
          ? html("i", {}, "its rows")
          : column && wrapped(column);
      // A chain names a column only where its name changes.
      const isNews = !box.isChain || column !== box.items[place - 1]?.column;
      const attributes = {
        class: [
          "entry",
          item === scene.focus && "focus",
          scene.steer && scene.path.has(item) && "main",
          box.isChain && `dot ${table.layer}`,
        ],
        href: links.select(table, column),
        title: formula || table.name,
        "data-key": `row ${box.key} ${place}`,
      };
      const text = isShared ? [wrapped(table.label), name && isNews && html("b", {}, name)] : name;
      return html(
        "a",
        attributes,
        html("span", {}, text),
        isShared && gapMark(table),
        formula && html("em", {}, "ƒ"),
      );
    });
    if (box.isChain)
      return [...cut(rows.slice(0, -1), MOST_ROWS.chain, box.key, links), rows.at(-1)];
    return cut(rows, MOST_ROWS[isShared ? "stack" : "columns"], box.key, links);
  }

  function boxElement(box, scene, links) {
    const { tables, items, isChain } = box;
    const [table, isShared] = [tables[0], tables.length > 1];
    const rows = rowsOf(box, scene, links);
    box.ports = new Map(
      isShared && !isChain ? [] : items.map((item, place) => [item, rows[place] ?? rows.at(-1)]),
    );
    const places = new Set(tables.map(links.placeOf));
    const caption = [places.size === 1 && links.placeOf(table), !isShared && table.kind]
      .filter(Boolean)
      .join(" · ");
    const several = count(tables.length, table.isConsumer ? table.kind : "table");
    const title = isChain ? `chain of ${several}` : isShared ? several : table.label;
    const target = isShared
      ? {}
      : { href: links.select(table), title: table.name, "data-key": `box ${box.key}` };
    const head = html(
      isShared ? "div" : "a",
      { class: "head", ...target },
      !isShared && gapMark(table),
      html("small", {}, caption),
      html("b", {}, wrapped(title)),
    );
    const openers = Object.entries(SIDE_WORDS).map(([side, word]) => {
      if (!box[side]?.size) return null;
      const label = `Show ${box[side].size} more ${word} of ${title}`;
      const attributes = {
        href: links.open(side, box[side].tables),
        title: label,
        "aria-label": label,
      };
      return html("a", { ...attributes, class: `opener ${side}` }, `+${box[side].size}`);
    });
    const style = [
      "tile",
      isChain ? "chain" : table.layer,
      isShared && !isChain && "stack",
      box.items.includes(scene.focus) && "focus",
      scene.members?.has(table) === false && "outside",
    ];
    return html("div", { class: style, "data-box": box.key }, head, rows, openers);
  }

  // Pointing at a box, or at a column, leaves just its own lines lit.
  function lightOnPointing(sheet, linesOf) {
    const linesAt = (target) =>
      linesOf.get(target.closest(".entry")) ?? linesOf.get(target.closest(".tile")) ?? [];
    let [lit, tapped] = [[], null];
    function light(lines) {
      lit.forEach((line) => line.classList.remove("lit"));
      (lit = lines).forEach((line) => line.classList.add("lit"));
      sheet.querySelector("svg").classList.toggle("pointed", lit.length > 0);
    }
    for (const type of ["pointerover", "focusin"])
      sheet.addEventListener(type, ({ target, pointerType }) => {
        if (pointerType !== "touch") light(linesAt(target));
      });
    for (const type of ["pointerleave", "focusout"])
      sheet.addEventListener(type, ({ pointerType }) => pointerType === "touch" || light([]));
    // A finger cannot point, so its first tap shows a box's hidden lines, and the second opens it.
    sheet.addEventListener("click", (event) => {
      if (event.pointerType !== "touch") return;
      light(linesAt(event.target));
      if (lit !== tapped && lit.some((line) => line.matches(".far"))) {
        event.preventDefault();
        event.stopPropagation();
      }
      tapped = lit;
    });
  }

  function drawBoxes(sheet, scene, links, model, room) {
    const { boxes } = scene;
    for (const box of boxes) sheet.append((box.element = boxElement(box, scene, links)));
    const boxOf = new Map(boxes.flatMap((box) => box.items.map((item) => [item, box])));
    for (const box of boxes)
      Object.assign(box, { width: box.element.offsetWidth + 1, height: box.element.offsetHeight });
    const end = (item) => {
      const box = boxOf.get(item);
      const port = box.ports.get(item) ?? (box.tables[1] ? box.element.firstChild : box.element);
      return { box, port, place: [...box.element.children].indexOf(port) };
    };
    const [pairs, lines] = [new Map(), new Map()];
    for (const edge of scene.edges) {
      const [from, to] = [end(edge.source), end(edge.target)];
      const pair = JSON.stringify([from.box.key, to.box.key]);
      if (!pairs.has(pair)) pairs.set(pair, { from: from.box, to: to.box });
      lines.set(`${pair} ${from.place} ${to.place} ${edge.flows}`, {
        edge,
        from,
        to,
        link: pairs.get(pair),
      });
    }
    const { width, height } = Lineage.layOut(
      boxes,
      [...pairs.values()],
      boxOf.get(scene.focus),
      room,
    );
    for (const { element, x, y, width } of boxes)
      element.style.cssText = `left:${x}px;top:${y}px;width:${width}px;max-width:none`;
    const level = ({ box, port }) =>
      box.y + (port === box.element ? 0 : port.offsetTop + 1) + port.offsetHeight / 2;

    const picture = svg("svg", {
      width,
      height,
      "aria-hidden": true,
    });
    const linesOf = new Map();
    for (const { edge, from, to, link } of lines.values()) {
      // A line of a cycle runs leftwards. Within one column, it loops out of the left side.
      const way = to.box.x < from.box.x ? -1 : 1;
      const isLoop = to.box.x === from.box.x;
      const start = [from.box.x + (way < 0 || isLoop ? 0 : from.box.width), level(from)];
      const [x, y] = [to.box.x + (way < 0 ? to.box.width : 0), level(to)];
      const loop = `M${start}C${x - 28},${start[1]} ${x - 28},${y} ${x - 6},${y}`;
      const path = isLoop ? loop : curve([start, ...(link.points ?? []), [x - 6 * way, y]]);
      const style = [
        "line",
        !edge.flows && (edge.kinds[0] === "table use" ? "maybe" : "steers"),
        edge.uncertain && "uncertain",
        link.isFar && "far",
        scene.steer &&
          edge.value &&
          (scene.path.has(edge.source) && scene.path.has(edge.target) ? "main" : "minor"),
      ];
      const line = svg(
        "g",
        { class: style },
        svg("title", {}, model.words(edge)),
        svg("path", { d: path }),
        svg("path", { class: "tip", d: `M${x},${y}l${-7 * way},-3.5v7z` }),
      );
      picture.append(line);
      for (const part of new Set([from.port, to.port, from.box.element, to.box.element]))
        (linesOf.get(part) ?? linesOf.set(part, []).get(part)).push(line);
    }
    sheet.prepend(picture);
    sheet.style.cssText = `width:${width}px;height:${height}px`;
    lightOnPointing(sheet, linesOf);
  }

  // No line joins two groups, since most of their tables are not linked. A card counts the links
  // instead, and each count opens to just those.
  function drawMap(sheet, { cards, group: whole }, links) {
    const elements = new Map();
    const most = cards.length > 8 ? MOST_ROWS.card : cards.length > 4 ? 9 : 20;
    function cardElement(card) {
      const { group, tables } = card;
      const layers = ["bronze", "silver", "gold", "consumer"].map((layer) => {
        const size = tables.filter((table) => table.layer === layer).length;
        return (
          size && html("i", { class: layer, style: `flex:${size}`, title: `${size} ${layer}` })
        );
      });
      const above = Lineage.lineOf(group.parent).slice(Lineage.lineOf(whole).length);
      const head = html(
        "a",
        { class: "head", href: links.group(group) },
        html("b", {}, wrapped(group.title)),
        html("span", { class: "size" }, tables.length.toLocaleString("en")),
        html("small", {}, above.map(({ title }) => title).join("/")),
      );
      const rows = tables.map((table, place) => {
        const attributes = {
          class: `entry dot ${table.layer}`,
          href: links.select(table),
          title: table.name,
          "data-key": `row ${group.key} ${place}`,
        };
        return html("a", attributes, html("span", {}, wrapped(table.label)), gapMark(table));
      });
      const reads = [...card.reads]
        .sort((a, b) => b[1] - a[1])
        .map(([other, size]) => {
          const title = `${count(size, "link")} from tables of ${other.group.title} to tables of ${group.title}`;
          return html(
            "a",
            { href: links.group(group, other.group), title },
            other.group.title,
            html("b", {}, ` ${size}`),
          );
        });
      const point = (isOn) => () => {
        for (const [other, element] of elements) {
          const role = [card.reads.has(other) && "upstream", other.reads.has(card) && "downstream"];
          element.dataset.role =
            !isOn || other === card ? "" : role.filter(Boolean).join(" and ") || "none";
        }
      };
      const events = {
        pointerenter: point(true),
        pointerleave: point(false),
        focusin: point(true),
        focusout: point(false),
      };
      const foot =
        reads.length && html("div", { class: "reads" }, html("span", {}, "reads"), reads);
      const parts = group.children.map((child) =>
        html("a", { href: links.group(child) }, child.title),
      );
      const inner =
        parts.length &&
        html(
          "div",
          { class: "subgroups" },
          cut(parts, MOST_ROWS.subgroups, `${group.key}/`, links),
        );
      const shown = cut(rows, most - (parts.length && 2), group.key, links);
      return html(
        "section",
        { class: "tile", "data-box": group.key, ...events },
        html("div", { class: "layers" }, layers),
        head,
        inner,
        html("div", { class: "members" }, shown),
        foot,
      );
    }
    for (const card of cards) sheet.append(elements.set(card, cardElement(card)).get(card));
  }

  Lineage.draw = (sheet, scene, ...rest) =>
    (scene.cards ? drawMap : drawBoxes)(sheet, scene, ...rest);
})();
