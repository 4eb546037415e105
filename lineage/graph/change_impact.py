"""What may hold other values after a change.

This is more than lies downstream: when a table's rows change, so do all of its columns, and a key
decides the rows of a table that drops or journals those that fail its checks. A gap may carry any
change in a table that it reads into those that it writes.
"""

from collections.abc import Iterable, Iterator

from lineage.graph.column_graph import Edge, Graph, Node, edges_out_of
from lineage.graph.shown_sql import is_plain_copy
from lineage.graph.value_paths import key_reads
from lineage.graph_search import reachable
from lineage.model import Gap, Table
from lineage.model.loading import EachValue, FileName, RecordNumber

_REMOVE_DUPLICATES = ("DISTINCT", "UNION")


class Impact:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._checked: dict[Node, list[Node]] = {}
        for key, rows in _key_checks(graph):
            self._checked.setdefault(key, []).append(rows)
        self._idle = idle_edges(graph)

    def of(self, changed: Iterable[Node]) -> set[Node]:
        """The changed nodes, and all that they affect."""
        tables = self._graph.project.tables
        starts = [Node(table, own) for table, name in changed for own in tables[table].parts(name)]
        return set(reachable(starts, self._next))

    def _next(self, node: Node) -> Iterator[Node]:
        yield from (e.target for e in edges_out_of(self._graph, node) if e not in self._idle)
        yield from self._checked.get(node, ())
        for gap in self._graph.project.gaps_reading(node.table):
            written = (name for name in gap.writes if name in self._graph.project.tables)
            yield from (decided for name in written for decided in decided_by(gap, name))
        if node.column is None:
            names = self._graph.project.tables[node.table].by_name
            yield from (Node(node.table, name) for name in names)


def decided_by(gap: Gap, table: str) -> list[Node]:
    """What it could decide of a table that it writes: some columns, or else the rows."""
    return [Node(*named) for named in gap.columns if named[0] == table] or [Node(table, None)]


def _key_checks(graph: Graph) -> Iterator[tuple[Node, Node]]:
    """Each column that a key check reads, with the rows that the check decides."""
    for table in graph.project.tables.values():
        keys = [Node(read.table, read.column) for read in key_reads(table)]
        for decided in filter(None, (table.name, table.validation.journal)):
            if decided in graph.project.tables:
                yield from ((key, Node(decided, None)) for key in keys)


def idle_edges(graph: Graph) -> set[Edge]:
    """The row edges of each DISTINCT and UNION that can merge no rows, and so decides nothing."""
    tables = (table for table in graph.project.tables.values() if not may_merge_rows(graph, table))
    return {edge for table in tables for edge in _duplicate_edges(table)}


def _duplicate_edges(table: Table) -> set[Edge]:
    """The row edges that exist only because whole rows are compared."""
    rules = (rule for rule in table.row_rules if rule.keyword not in _REMOVE_DUPLICATES)
    others = {read for rule in rules for read in rule.reads}
    return {
        Edge(Node(read.table, read.column), Node(table.name, None), read.kind, read.uncertain)
        for read in table.row_reads
        if read not in others
    }


def may_merge_rows(graph: Graph, table: Table) -> bool:
    """False if no whole rows are compared, or if FILE and RECORD keep them all apart."""
    keywords = {rule.keyword for rule in table.row_rules}
    if keywords.isdisjoint(_REMOVE_DUPLICATES):
        return False
    if keywords - {*_REMOVE_DUPLICATES, "WHERE"}:
        return True
    sources = [graph.project.tables[name] for name in graph.row_sources[table.name]]
    if any(_shares_records(source) for source in sources):
        return True
    return not all(_copies_from_each(table, sources, kind) for kind in (FileName, RecordNumber))


def _shares_records(table: Table) -> bool:
    spreads = any(isinstance(column.source, EachValue) for column in table.columns)
    return table.loading is None or bool(table.loading.files_of) or spreads


def _copies_from_each(table: Table, sources: list[Table], kind: type) -> bool:
    wanted = {(s.name, c.name) for s in sources for c in s.columns if isinstance(c.source, kind)}
    return any(
        is_plain_copy(column)
        and len(column.derivations) == len(sources)
        and {(read.table, read.column) for read in column.reads} == wanted
        for column in table.columns
    )
