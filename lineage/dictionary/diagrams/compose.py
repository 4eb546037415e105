"""From a part of the graph, or a workflow, to boxes and arrows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple, TypeVar

from lineage.dictionary.diagrams.boxes import HAS_GAP, HEADER, Arrow, Box, Diagram, Port, Row
from lineage.graph import Edge, Graph, Node
from lineage.model import Layer, Table, TableKind
from lineage.model.workflow import Step, Workflow

LANES = {layer: lane for lane, layer in enumerate(Layer)}
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:_?\d\d){0,2}(?!\d)")


class TableIndex(NamedTuple):
    """What every diagram needs to know of the tables, worked out once for a graph."""

    tables: Mapping[str, Table]
    layers: Mapping[str, Layer]
    order: Mapping[str, tuple[int, int]]
    """By layer, then after the tables that it reads."""
    positions: Mapping[Node, int]
    """By table name, then as in the table, with its rows last."""
    series: Mapping[str, str]
    """For tables whose names differ only in a year or a date, the pattern that they share."""
    inputs: Mapping[str, Mapping[str, bool]]
    """The other tables that each reads, with whether values or rows flow from there."""
    with_gaps: frozenset[str]
    """The tables that a gap may change."""


@lru_cache(maxsize=1)
def index_tables(graph: Graph) -> TableIndex:
    tables, layer_of = graph.project.tables, graph.layers
    patterns = {name: _DATE.sub("*", name) for name in tables}
    sizes = Counter(patterns.values())
    nodes = (Node(name, c) for name in sorted(tables) for c in (*tables[name].by_name, None))
    return TableIndex(
        tables,
        layer_of,
        {name: (LANES[layer_of[name]], place) for place, name in enumerate(tables)},
        {node: place for place, node in enumerate(nodes)},
        {name: pattern for name, pattern in patterns.items() if sizes[pattern] > 1},
        {name: _inputs(graph, table) for name, table in tables.items()},
        frozenset(name for gap in graph.project.gaps for name in gap.writes),
    )


def _inputs(graph: Graph, table: Table) -> dict[str, bool]:
    flowing = {read.table for column in table.columns for read in column.reads if read.kind.flows}
    flowing.update(graph.row_sources[table.name])
    return {name: name in flowing for name in graph.sources[table.name]}


_REACH = 12
"""A folded diagram keeps this many ranks on each side of its focus."""


class Group(NamedTuple):
    """The tables of one box."""

    tables: tuple[str, ...]
    rank: int
    title: str
    members: tuple[str, ...]
    """Each table's name, without what the title already says."""


def group_tables(
    index: TableIndex,
    tables: Collection[str],
    links: Iterable[tuple[str, str]],
    focus: str | None,
    most_in_rank: int | None,
) -> list[Group]:
    """The boxes of a diagram, left to right. Without `most_in_rank`, one for each table."""
    ranks = _ranks(index, tables, links)
    if most_in_rank is not None:
        ranks = _within_reach(index, ranks, focus)
    by_rank = defaultdict(list)
    for name in sorted(tables):
        by_rank[ranks[name]].append(name)
    return [
        _group(index, names, place)
        for place, rank in enumerate(sorted(by_rank))
        for names in _fold(index, by_rank[rank], focus, most_in_rank)
    ]


def _ranks(
    index: TableIndex, tables: Collection[str], links: Iterable[tuple[str, str]]
) -> dict[str, int]:
    """Each table stands to the right of the earlier layers, and of its inputs in its own."""
    inputs = defaultdict(list)
    for source, target in links:
        inputs[target].append(source)
    ranks: dict[str, int] = {}
    lane, first, last = None, 0, -1
    for name in sorted(tables, key=index.order.__getitem__):
        if index.layers[name] != lane:
            lane, first = index.layers[name], last + 1
        ranks[name] = max([first, *(ranks[read] + 1 for read in inputs[name] if read in ranks)])
        last = max(last, ranks[name])
    return ranks


def _within_reach(index: TableIndex, ranks: Mapping[str, int], focus: str | None) -> dict[str, int]:
    """Put the far tables of each side and layer in one rank."""
    centre = ranks.get(focus or "", _REACH)
    far: dict[tuple[bool, Layer], int] = {}
    return {
        name: rank
        if abs(rank - centre) <= _REACH
        else far.setdefault((rank > centre, index.layers[name]), rank)
        for name, rank in ranks.items()
    }


def _fold(
    index: TableIndex, names: list[str], focus: str | None, most: int | None
) -> list[list[str]]:
    """Fold one rank's yearly tables and then, while it is too full, ever wider sets."""
    if most is None or len(names) == 1:
        return [[name] for name in names]
    keys: tuple[Callable[[str], object], ...] = (
        lambda name: index.series.get(name, name),
        lambda name: (index.tables[name].schema, index.tables[name].relation.split("_")[0]),
        lambda name: index.tables[name].schema,
        lambda name: None,
    )
    for key in keys:
        groups = defaultdict(list)
        for name in names:
            groups[name == focus or key(name)].append(name)
        if len(groups) <= most:
            break
    return list(groups.values())


def _group(index: TableIndex, names: list[str], rank: int) -> Group:
    tables = [index.tables[name] for name in names]
    if len(tables) == 1:
        return Group((names[0],), rank, tables[0].relation, ("",))
    if len({table.schema for table in tables}) > 1:
        return Group(tuple(names), rank, "*", tuple(names))
    relations = [table.relation for table in tables]
    stem = commonprefix(relations).rstrip("0123456789")  # noqa: RUF071 (these are not paths)
    return Group(tuple(names), rank, f"{stem}*", tuple(r[len(stem) :] or r for r in relations))


_Item = TypeVar("_Item")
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
    return _with_columns(index_tables(graph), dict.fromkeys(nodes, ""), links, focus, fold)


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
    return _with_columns(index_tables(graph), roles, links, None, fold=True)


def table_diagram(graph: Graph) -> Diagram:
    """All tables, in lanes. A folded box lists its tables."""
    index = index_tables(graph)
    links = [
        _Link(Node(source, None), Node(target, None), "", not flows)
        for target, inputs in index.inputs.items()
        for source, flows in inputs.items()
    ]
    groups = group_tables(index, index.tables, _between_tables(links), None, _MOST_TABLE_BOXES)
    boxes = tuple(_box(index, group, _member_rows(index, group), None) for group in groups)
    ports = {
        Node(name, None): Port(number, HEADER)
        for number, group in enumerate(groups)
        for name in group.tables
    }
    return Diagram(boxes, tuple(_arrows(links, ports)))


def _with_columns(
    index: TableIndex,
    asides: Mapping[Node, str],
    links: list[_Link],
    focus: Node | None,
    fold: bool,
) -> Diagram:
    by_table = defaultdict(list)
    for node in asides:
        by_table[node.table].append(node)
    centre = focus.table if focus else None
    most = _MOST_COLUMN_BOXES if fold else None
    priority = {node: number for number, node in enumerate(asides)}
    boxes: list[Box] = []
    ports: dict[Node, Port] = {}
    for group in group_tables(index, by_table, _between_tables(links), centre, most):
        nodes = [node for name in group.tables for node in by_table[name]]
        nodes.sort(key=priority.__getitem__)
        kept, left_out = _cut(nodes, _MOST_ROWS) if fold else (nodes, [])
        kept = sorted(kept, key=index.positions.__getitem__)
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
        boxes.append(_box(index, group, (*rows, *_more(len(left_out))), centre))
    return Diagram(tuple(boxes), tuple(_arrows(links, ports)))


def _cut(items: Sequence[_Item], most: int) -> tuple[Sequence[_Item], Sequence[_Item]]:
    """Those to show, and the rest, for which one of the `most` rows is kept."""
    count = len(items) if len(items) <= most else most - 1
    return items[:count], items[count:]


def _more(count: int) -> tuple[Row, ...]:
    return (Row(f"and {count:,} more", None, style="note"),) if count else ()


def _member_rows(index: TableIndex, group: Group) -> tuple[Row, ...]:
    if len(group.tables) == 1:
        return ()
    shown, left_out = _cut(group.tables, _MOST_ROWS)
    rows = (
        Row(name if group.title == "*" else index.tables[name].relation, Node(name, None))
        for name in shown
    )
    return (*rows, *_more(len(left_out)))


def caption(index: TableIndex, tables: Sequence[Table]) -> str:
    """The small line above a box's title."""
    schemas = {table.schema for table in tables}
    parts = (
        tables[0].schema if len(schemas) == 1 else f"{len(schemas)} schemas",
        len(tables) > 1 and f"{len(tables):,} tables",
        _are_external(tables) and "external",
        any(table.name in index.with_gaps for table in tables) and HAS_GAP,
    )
    return " · ".join(part for part in parts if part) or tables[0].kind.value


def _are_external(tables: Sequence[Table]) -> bool:
    return all(table.kind is TableKind.EXTERNAL for table in tables)


def _box(index: TableIndex, group: Group, rows: tuple[Row, ...], focus: str | None) -> Box:
    tables = [index.tables[name] for name in group.tables]
    style = "focus" if focus in group.tables else "external" if _are_external(tables) else ""
    layer = index.layers[group.tables[0]]
    return Box(group.title, caption(index, tables), group.tables, layer, group.rank, rows, style)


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


_MOST_STEP_TABLES = 6
_MOST_TAKERS = 2
"""An input that more steps take gets no arrows, which would hide the order of the steps."""


def workflow_diagram(
    workflow: Workflow, layers: Mapping[str, Layer], href: Callable[[Step], str]
) -> Diagram:
    """A workflow's steps from left to right, each with the tables that it works on."""
    first = int(bool(workflow.inputs))
    ranks: dict[str, int] = {}
    for step in workflow.steps:
        ranks[step.name] = max((ranks[name] + 1 for name in step.after), default=first)
    heads = {name: Port(number, HEADER) for number, name in enumerate(ranks, first)}
    boxes = [_step_box(step, ranks[step.name], layers, href(step)) for step in workflow.steps]
    arrows = [
        Arrow(heads[name], heads[step.name], "", dashed=False)
        for step in workflow.steps
        for name in step.after
    ]
    rows = []
    for row, socket in enumerate(workflow.inputs):
        takers = [s for s in workflow.steps if any(socket.name in i.sources for i in s.inputs)]
        if len(takers) > _MOST_TAKERS:
            rows.append(Row(socket.name, None, f"to {len(takers)} steps"))
        else:
            rows.append(Row(socket.name, None, socket.type))
            arrows += (Arrow(Port(0, row), heads[step.name], "", dashed=True) for step in takers)
    inputs = [Box("Inputs", "workflow", (), None, 0, tuple(rows), "external", "#inputs")]
    return Diagram((*inputs[:first], *boxes), tuple(arrows), has_lanes=False)


def _step_box(step: Step, rank: int, layers: Mapping[str, Layer], href: str) -> Box:
    marks = (step.is_remote and "remote", step.workflow and "workflow")
    runs = "" if step.runs == "Workflow" else step.runs.rstrip("/").rpartition("/")[2]
    own = {layers[name] for name in step.tables}
    layer = own.pop() if len(own) == 1 else None
    caption = " · ".join(mark for mark in (*marks, runs) if mark)
    return Box(step.name, caption, (), layer, rank, tuple(_step_rows(step)), href=href)


def _step_rows(step: Step) -> Iterator[Row]:
    shown, left_out = _cut(step.tables, _MOST_STEP_TABLES)
    yield from (Row(name, Node(name, None)) for name in shown)
    yield from _more(len(left_out))
    if step.scatter:
        yield Row(f"for each {', '.join(step.scatter)}", None, style="note")
    if step.condition:
        yield Row("on a condition", None, style="note")
