"""From a part of the graph to boxes and arrows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lineage.dictionary.diagrams.atlas import Atlas, atlas_of
from lineage.dictionary.diagrams.grouping import Group, group_tables
from lineage.dictionary.diagrams.parts import HAS_GAP, HEADER, Arrow, Box, Diagram, Port, Row
from lineage.graph import Edge, Graph, Node
from lineage.model import Table, TableKind

_MOST_ROWS = 14
_MOST_COLUMN_BOXES = 10
_MOST_TABLE_BOXES = 24


class _Link(NamedTuple):
    source: Node
    target: Node
    label: str
    dashed: bool


def edge_label(edge: Edge) -> str:
    kind = "rows" if edge.links_rows else edge.kind.value
    return f"{kind} (uncertain)" if edge.uncertain else kind


def is_solid(edge: Edge) -> bool:
    return edge.kind.flows and not edge.links_rows


def column_diagram(
    graph: Graph, edges: Iterable[Edge], focus: Node | None = None, *, fold: bool = False
) -> Diagram:
    """Columns, grouped in their tables. A folded box keeps the columns of the first edges."""
    links = [_Link(e.source, e.target, edge_label(e), not is_solid(e)) for e in edges]
    nodes = [*([focus] if focus else ()), *(node for link in links for node in link[:2])]
    return _with_columns(atlas_of(graph), dict.fromkeys(nodes, ""), links, focus, fold)


def keys_diagram(graph: Graph, tables: Iterable[Table]) -> Diagram:
    """The key columns of these tables, with an arrow from each key to those that refer to it."""
    roles: dict[Node, str] = {}
    links = []
    for table in tables:
        roles.update((Node(table.name, name), "PK") for name in table.primary_key)
        for key in table.foreign_keys:
            label = "parent" if key.is_parent else "foreign key"
            for own, other in zip(key.columns, key.referenced, strict=False):
                source, target = Node(key.table, other), Node(table.name, own)
                is_key = other in graph.project.tables[key.table].primary_key
                roles.setdefault(source, "PK" if is_key else "")
                roles[target] = "PK FK" if own in table.primary_key else "FK"
                links.append(_Link(source, target, label, not key.is_parent))
    return _with_columns(atlas_of(graph), roles, links, None, fold=True)


def table_diagram(
    graph: Graph,
    tables: Iterable[str] | None = None,
    focus: str | None = None,
    *,
    fold: bool = False,
) -> Diagram:
    """Tables in lanes; by default all of them. A folded box lists its tables."""
    atlas = atlas_of(graph)
    shown = dict.fromkeys(atlas.tables if tables is None else tables)
    links = [
        _Link(Node(source, None), Node(target, None), "", not flows)
        for target in shown
        for source, flows in atlas.inputs[target].items()
        if source in shown
    ]
    most = _MOST_TABLE_BOXES if fold else None
    groups = group_tables(atlas, shown, _between_tables(links), focus, most)
    boxes = tuple(_box(atlas, group, _member_rows(atlas, group), focus) for group in groups)
    ports = {
        Node(name, None): Port(number, HEADER)
        for number, group in enumerate(groups)
        for name in group.tables
    }
    return Diagram(boxes, tuple(_arrows(links, ports)))


def _with_columns(
    atlas: Atlas, asides: Mapping[Node, str], links: list[_Link], focus: Node | None, fold: bool
) -> Diagram:
    by_table = defaultdict(list)
    for node in asides:
        by_table[node.table].append(node)
    centre = focus.table if focus else None
    most = _MOST_COLUMN_BOXES if fold else None
    priority = {node: number for number, node in enumerate(asides)}
    boxes: list[Box] = []
    ports: dict[Node, Port] = {}
    for group in group_tables(atlas, by_table, _between_tables(links), centre, most):
        nodes = [node for name in group.tables for node in by_table[name]]
        kept, left_out = _cut(nodes, priority.__getitem__) if fold else (nodes, [])
        kept.sort(key=atlas.positions.__getitem__)
        members = dict(zip(group.tables, group.members, strict=True))
        rows = [
            Row(
                "(rows)" if node.column is None else node.column,
                node,
                f"{members[node.table]} {asides[node]}".strip(),
                "focus" if node == focus else "note" if node.column is None else "",
            )
            for node in kept
        ]
        ports.update((node, Port(len(boxes), row)) for row, node in enumerate(kept))
        ports.update((node, Port(len(boxes), len(kept))) for node in left_out)
        boxes.append(_box(atlas, group, (*rows, *_more(len(left_out))), centre))
    return Diagram(tuple(boxes), tuple(_arrows(links, ports)))


def _cut(nodes: list[Node], priority: Callable[[Node], int]) -> tuple[list[Node], list[Node]]:
    if len(nodes) <= _MOST_ROWS:
        return nodes, []
    ordered = sorted(nodes, key=priority)
    return ordered[: _MOST_ROWS - 1], ordered[_MOST_ROWS - 1 :]


def _more(count: int) -> tuple[Row, ...]:
    return (Row(f"and {count:,} more", None, style="note"),) if count else ()


def _member_rows(atlas: Atlas, group: Group) -> tuple[Row, ...]:
    if len(group.tables) == 1:
        return ()
    count = len(group.tables) if len(group.tables) <= _MOST_ROWS else _MOST_ROWS - 1
    rows = (
        Row(name if group.title == "*" else atlas.tables[name].relation, Node(name, None))
        for name in group.tables[:count]
    )
    return (*rows, *_more(len(group.tables) - count))


def caption(atlas: Atlas, tables: Sequence[Table]) -> str:
    """The small line above a box's title."""
    schemas = {table.schema for table in tables}
    parts = (
        tables[0].schema if len(schemas) == 1 else f"{len(schemas)} schemas",
        len(tables) > 1 and f"{len(tables):,} tables",
        _are_external(tables) and "external",
        any(table.name in atlas.with_gaps for table in tables) and HAS_GAP,
    )
    return " · ".join(part for part in parts if part) or tables[0].kind.value


def _are_external(tables: Sequence[Table]) -> bool:
    return all(table.kind is TableKind.EXTERNAL for table in tables)


def _box(atlas: Atlas, group: Group, rows: tuple[Row, ...], focus: str | None) -> Box:
    tables = [atlas.tables[name] for name in group.tables]
    style = "focus" if focus in group.tables else "external" if _are_external(tables) else ""
    layer = atlas.layers[group.tables[0]]
    return Box(group.title, caption(atlas, tables), group.tables, layer, group.rank, rows, style)


def _between_tables(links: Sequence[_Link]) -> set[tuple[str, str]]:
    return {(link.source.table, link.target.table) for link in links}


def _arrows(links: Sequence[_Link], ports: Mapping[Node, Port]) -> Iterator[Arrow]:
    """One arrow for each pair of rows. It is solid if any of its links is."""
    parallel = defaultdict(list)
    for link in links:
        parallel[ports[link.source], ports[link.target]].append(link)
    for (source, target), found in sorted(parallel.items()):
        if source != target or any(link.source == link.target for link in found):
            label = ", ".join(dict.fromkeys(link.label for link in found))
            yield Arrow(source, target, label, all(link.dashed for link in found))
