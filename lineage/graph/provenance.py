"""Which files a row or a cell comes from, and how far their FILE and RECORD are kept."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from lineage.graph.column_graph import Graph, Node, columns_in_order
from lineage.model import Column, EdgeKind, Table
from lineage.model.loading import FileName, RecordNumber

State = Literal["carried", "aggregated", "no longer kept"]


class Origin(NamedTuple):
    """A table without a query, and the columns that hold its FILE and RECORD if it is loaded."""

    table: str
    file: str | None
    record: str | None


class Step(NamedTuple):
    table: str
    state: State
    columns: tuple[str, ...]
    """Those that hold FILE or RECORD here."""
    lost: tuple[str, ...]
    """The origins whose RECORD arrives at this table and goes no further."""


class Provenance(NamedTuple):
    origins: tuple[Origin, ...]
    steps: tuple[Step, ...]
    """The derived tables on the way, in the order of building."""


class _Mark(NamedTuple):
    """The origins whose FILE, and those whose RECORD, a column holds."""

    files: int
    records: int
    aggregated: bool


class RowProvenance:
    """Answers for any node after one pass. A set of tables is an integer with a bit for each.

    A cell comes from its table's rows, and from the tables that its own subqueries read.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tables = list(graph.project.tables.values())
        self._bits = {table.name: 1 << position for position, table in enumerate(self._tables)}
        self._behind: dict[Node, int] = {}
        self._marks: dict[str, dict[str, _Mark]] = {table.name: {} for table in self._tables}
        self._answers: dict[int, Provenance] = {}
        for table in self._tables:
            behind = self._bits[table.name]
            for source in graph.row_sources[table.name]:
                behind |= self._behind.get(Node(source, None), 0)
            self._behind[Node(table.name, None)] = behind
        for node, column in columns_in_order(graph.project):
            behind = self._behind[Node(node.table, None)]
            for read in column.reads:
                behind |= self._behind.get(Node(read.table, read.column), 0)
            self._behind[node] = behind
            if mark := self._mark(node, column):
                self._marks[node.table][column.name] = mark

    def of(self, node: Node) -> Provenance:
        behind = self._behind[node]
        if behind not in self._answers:
            tables = list(self._members(behind))
            self._answers[behind] = Provenance(
                tuple(_origin(table) for table in tables if table.query is None),
                tuple(self._step(table, behind) for table in tables if table.query is not None),
            )
        return self._answers[behind]

    def _mark(self, node: Node, column: Column) -> _Mark | None:
        if isinstance(column.source, FileName):
            return _Mark(self._bits[node.table], 0, False)
        if isinstance(column.source, RecordNumber):
            return _Mark(0, self._bits[node.table], False)
        files, records, aggregated = 0, 0, False
        for read in column.reads:
            if read.kind.flows and (mark := self._marks[read.table].get(read.column or "")):
                files, records = files | mark.files, records | mark.records
                aggregated |= mark.aggregated or read.kind is EdgeKind.AGGREGATION
        return _Mark(files, records, aggregated) if files or records else None

    def _step(self, table: Table, behind: int) -> Step:
        marks = {
            name: mark
            for name, mark in self._marks[table.name].items()
            if (mark.files | mark.records) & behind
        }
        arriving = 0
        for source in self._graph.tables.pred[table.name]:
            arriving |= self._records_in(source)
        lost = self._members(arriving & behind & ~self._records_in(table.name))
        records = [mark for mark in marks.values() if mark.records]
        state: State = "no longer kept"
        if records:
            state = "aggregated" if all(mark.aggregated for mark in records) else "carried"
        return Step(table.name, state, tuple(marks), tuple(origin.name for origin in lost))

    def _records_in(self, table: str) -> int:
        records = 0
        for mark in self._marks[table].values():
            records |= mark.records
        return records

    def _members(self, tables: int) -> Iterator[Table]:
        while tables:
            lowest = tables & -tables
            yield self._tables[lowest.bit_length() - 1]
            tables ^= lowest


def _origin(table: Table) -> Origin:
    file, record = table.file_column, table.record_column
    return Origin(table.name, file.name if file else None, record.name if record else None)
