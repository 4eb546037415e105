// Drawing a scene, in the look and measures of lineage/dictionary/diagrams/svg.py.
(() => {
  const { page, svg } = Lineage;
  const [HEADER, ROW, FOOT, PADDING, BUTTON] = [40, 20, 4, 10, 18];
  const [RANK_GAP, BOX_GAP, LANE_HEAD, LANE_FOOT, TIP, LOOP_RISE] = [44, 16, 38, 16, 6, 5];
  const [LETTER, SMALL_LETTER, LONGEST_LABEL] = [7.25, 6.05, 40];
  const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/gu;

  const short = (text) =>
    text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;
  const letters = (text) => short(text).replace(WIDE, "..").length;
  const label = (text, attributes) =>
    svg("text", attributes, short(text), short(text) !== text && svg("title", {}, text));
  const offset = (row) => (row < 0 ? HEADER / 2 : HEADER + FOOT / 2 + row * ROW + ROW / 2);
  const portY = ({ box, row }) => box.top + offset(row);
  const classes = (...names) => names.filter(Boolean).join(" ");

  function widthOf({ title, caption, rows }) {
    const ofRows = rows.map(
      ({ label, aside }) =>
        letters(label) * LETTER + (aside ? letters(aside) * SMALL_LETTER + PADDING : 0),
    );
    const widest = Math.max(letters(title) * LETTER, letters(caption) * SMALL_LETTER, ...ofRows);
    return Math.max(Math.round(widest) + 2 * PADDING, 72) + BUTTON;
  }

  // Boxes that were on screen stay in their order, so that the reader does not lose them.
  function keptOrder(boxes, earlierTops) {
    const topOf = (box) => earlierTops.get(box.tables[0].name);
    const seen = boxes
      .filter((box) => topOf(box) !== undefined)
      .sort((a, b) => a.rank - b.rank || topOf(a) - topOf(b));
    return seen.flatMap((box, at) =>
      seen[at + 1]?.rank === box.rank ? [{ left: box.id, right: seen[at + 1].id }] : [],
    );
  }

  // dagre orders and aligns the boxes, and a track for each pair of them that skips a rank.
  function place(boxes, arrows, earlierTops) {
    const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: BOX_GAP });
    const items = [];
    const add = (item, id) => {
      items.push(Object.assign(item, { id }));
      graph.setNode(id, { width: 1, height: item.height });
      return item;
    };
    boxes.forEach((box, number) => {
      box.height = HEADER + box.rows.length * ROW + (box.rows.length ? FOOT : 0);
      add(box, `${number}`).tracks = [];
    });
    for (const { source, target, lit } of arrows) {
      const { tracks, id } = source.box;
      let last = source.box;
      for (let rank = last.rank + 1; rank <= target.box.rank; rank += 1) {
        const isEnd = rank === target.box.rank;
        const next = isEnd
          ? target.box
          : (tracks[rank] ??= add({ rank, height: 2 }, `${id} ${rank}`));
        if (lit || !graph.hasEdge(last.id, next.id))
          graph.setEdge(last.id, next.id, { weight: lit ? 8 : 1 });
        last = next;
      }
    }
    dagre.layout(graph, { constraints: keptOrder(boxes, earlierTops), useDynamic: false });
    const free = [];
    for (const item of items.sort((a, b) => graph.node(a.id).y - graph.node(b.id).y)) {
      const wanted = LANE_HEAD + Math.round(graph.node(item.id).y - item.height / 2);
      item.top = Math.max(wanted, free[item.rank] ?? 0);
      free[item.rank] = item.top + item.height + BOX_GAP;
    }
    return Math.max(...free.filter(Boolean)) - BOX_GAP + LANE_FOOT;
  }

  function ranksOf(boxes, arrows) {
    const ranks = [];
    for (const box of boxes) {
      const rank = (ranks[box.rank] ??= { width: 0, climb: 0, layer: box.tables[0].layer });
      rank.width = Math.max(rank.width, widthOf(box));
    }
    for (const { source, target } of arrows) {
      const rank = ranks[source.box.rank];
      rank.climb = Math.max(rank.climb, Math.abs(portY(source) - portY(target)));
    }
    let [left, start] = [RANK_GAP / 2, 0];
    for (const rank of ranks) {
      const gap = RANK_GAP + Math.min(RANK_GAP, Math.round(rank.climb / 6));
      const right = left + rank.width;
      Object.assign(rank, { start, left, right, end: right + gap / 2 });
      [left, start] = [right + gap, rank.end];
    }
    return ranks;
  }

  function drawLane(layer, ranks, height) {
    const own = ranks.filter((rank) => rank.layer === layer);
    if (!own.length) return null;
    const x = own[0].start + 2;
    return svg(
      "g",
      { class: `lane ${layer}` },
      svg("rect", { x, width: own.at(-1).end - 2 - x, height, rx: 8 }),
      svg("text", { x: own[0].left, y: 23 }, layer),
    );
  }

  function drawArrow({ source, target, label, dashed, lit }, ranks) {
    const [first, last] = [source.box.rank, target.box.rank];
    const endY = portY(target) - (first < last ? 0 : LOOP_RISE);
    const [end, tip] = first < last ? [ranks[last].left, -TIP] : [ranks[last].right, TIP];
    let [x, y] = [ranks[first].right, portY(source)];
    const curve = (toX, toY) => `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
    let d = `M${x} ${y}`;
    for (let rank = first + 1; rank < last; rank += 1) {
      const { top } = source.box.tracks[rank];
      d += `${curve(ranks[rank].left, top)}H${ranks[rank].right}`;
      [x, y] = [ranks[rank].right, top];
    }
    d +=
      first < last
        ? curve(end + tip, endY)
        : `C${x + 24} ${y - 4} ${end + 26} ${endY + 2} ${end + tip} ${endY}`;
    return svg(
      "g",
      {
        class: classes(
          "edge",
          dashed && "dashed",
          lit && "lit",
          label.includes("uncertain") && "uncertain",
        ),
      },
      label && svg("title", {}, label),
      svg("path", { d }),
      svg("path", { class: "tip", d: `M${end} ${endY}l${tip} -3v6z` }),
    );
  }

  function drawRow(row, place, box, width, { lit, selected }) {
    const y = offset(place);
    const { node, table, rest } = row;
    const isLit = (rest ?? [row]).some(({ node }) => lit.has(node));
    const isNote = rest || node?.column === null;
    const style = classes(
      "field",
      isNote && "note",
      isLit && "lit",
      node && node === selected && "focus",
    );
    const button = {
      role: "button",
      tabindex: 0,
      "data-table": (node?.table ?? box.tables[0]).name,
    };
    let attributes = {};
    if (table) attributes = { "xlink:href": page(table.slug) };
    else if (rest) attributes = { ...button, "data-action": box.open ? "whole" : "toggle" };
    else if (!isNote) {
      const pressed = node === selected;
      attributes = {
        ...button,
        "data-action": "select",
        "data-column": node.column,
        "aria-pressed": pressed,
      };
    }
    return svg(
      table ? "a" : "g",
      { class: style, ...attributes },
      svg("rect", { y: y - ROW / 2, width, height: ROW }),
      label(row.label, { x: PADDING, y: y + 4 }),
      row.aside && label(row.aside, { class: "aside", x: width - PADDING, y: y + 4 }),
    );
  }

  function drawBox(box, { left, width }, scene) {
    const [table] = box.tables;
    const whole = { width, height: box.height, rx: 6 };
    const cap = `M0 ${HEADER}V6q0-6 6-6H${width - 6}q6 0 6 6V${HEADER}z`;
    const isOne = box.tables.length === 1;
    return svg(
      "g",
      {
        class: classes(
          "box",
          table.layer,
          table === scene.focus && "focus",
          box.lit && "lit",
          box.open && "open",
        ),
        transform: `translate(${left} ${box.top})`,
        "data-tables": JSON.stringify(box.tables.map(({ name }) => name)),
      },
      svg("rect", { class: "body", ...whole }),
      svg(
        isOne ? "a" : "g",
        { class: "head", "xlink:href": isOne ? page(table.slug) : undefined },
        box.rows.length
          ? svg("path", { class: "cap", d: cap })
          : svg("rect", { class: "cap", ...whole }),
        label(box.caption, { class: "caption", x: PADDING, y: 15 }),
        label(box.title, { class: "name", x: PADDING, y: 31 }),
      ),
      box.rows.map((row, place) => drawRow(row, place, box, width, scene)),
      svg("rect", { class: "outline", ...whole }),
    );
  }

  Lineage.draw = (scene, earlierTops) => {
    const { boxes, arrows, selected } = scene;
    const height = place(boxes, arrows, earlierTops);
    const ranks = ranksOf(boxes, arrows);
    const width = ranks.at(-1).end;
    return svg(
      "svg",
      {
        class: classes("lineage-svg", selected && "dimmed"),
        viewBox: `0 0 ${width} ${height}`,
        style: `--width:${width}px`,
        role: "group",
        "aria-label": "Lineage diagram",
      },
      Lineage.LAYERS.map((layer) => drawLane(layer, ranks, height)),
      svg(
        "g",
        { class: "rest" },
        arrows.filter(({ lit }) => !lit).map((a) => drawArrow(a, ranks)),
      ),
      arrows.filter(({ lit }) => lit).map((arrow) => drawArrow(arrow, ranks)),
      boxes.map((box) => drawBox(box, ranks[box.rank], scene)),
    );
  };
})();
