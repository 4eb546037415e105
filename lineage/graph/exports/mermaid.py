"""A Mermaid flowchart: columns grouped in their tables, with dotted arrows for steering edges."""

import re

from lineage.graph.column_graph import Graph, Node, Walk, parallel_edges
from lineage.graph.exports import exported_consumers, exported_edges, kinds_label
from lineage.model import Layer

_COLOURS = {Layer.BRONZE: "#b0703c", Layer.SILVER: "#8b95a1", Layer.GOLD: "#c9a100"}
# Labels are read as Markdown and HTML, so all but plain words is written as character codes.
_SPECIAL = re.compile(r"[^\w.]|(?<![^\W_])_|_(?![^\W_])")


def render(graph: Graph, walk: Walk | None = None) -> str:
    arcs = parallel_edges(walk.edges if walk else exported_edges(graph, None))
    nodes = dict.fromkeys([*(walk.nodes if walk else ()), *(node for arc in arcs for node in arc)])
    consumers = {one.unique_id: one for one in exported_consumers(graph, walk)}
    read = (Node(r.table, r.column) for one in consumers.values() for r in one.reads if r.column)
    nodes |= {} if walk else dict.fromkeys(n for n in read if n.table in graph.project.tables)
    ids = {node: f"c{number}" for number, node in enumerate(nodes)}
    tables: dict[str, list[Node]] = {} if walk else {n: [] for n in sorted(graph.project.tables)}
    for node in nodes:
        tables.setdefault(node.table, []).append(node)

    lines = ["flowchart LR"]
    for number, (table, members) in enumerate(tables.items()):
        mark = " (has a gap)" if graph.project.gaps_into(table) else ""
        lines.append(f'  subgraph t{number}["{_label(table)}{mark}"]')
        lines += (f"    {ids[node]}{_shape(node)}" for node in members)
        lines += ("  end", f"  class t{number} {graph.layers[table]}")
    for (source, target), edges in arcs.items():
        arrow = "-->" if any(edge.kind.flows for edge in edges) else "-.->"
        lines.append(f'  {ids[source]} {arrow}|"{kinds_label(edges)}"| {ids[target]}')
    ends = {key: f"e{number}" for number, key in enumerate(consumers)}
    boxes = {table: f"t{number}" for number, table in enumerate(tables)}
    for key, one in consumers.items():
        lines.append(f'  {ends[key]}{{{{"{one.kind}: {_label(one.name)}"}}}}')
        starts = [
            ids.get(Node(r.table, r.column)) if r.column else boxes.get(r.table) for r in one.reads
        ]
        arrows = ["-->" if r.kind.flows else "-.->" for r in one.reads] + ["-->"] * len(one.uses)
        pairs = dict.fromkeys(zip([*starts, *map(ends.get, one.uses)], arrows, strict=True))
        lines += (f"  {start} {arrow} {ends[key]}" for start, arrow in pairs if start)
    lines += (f"  classDef {layer} fill:none,stroke:{hue}" for layer, hue in _COLOURS.items())
    if walk:
        lines.append(f"  style {ids[walk.start]} stroke-width:3px")
    return "\n".join(lines) + "\n"


def _shape(node: Node) -> str:
    return '(["rows"])' if node.column is None else f'["{_label(node.column)}"]'


def _label(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"#{ord(match[0])};", text)
