"""What one row of a table stands for, which files it comes from, and how far RECORD is kept."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from sqlglot import exp

from lineage.graph.column_graph import Graph, Node, columns_in_order
from lineage.graph.infer_layers import aggregates
from lineage.graph.shown_sql import is_plain_copy, sql_text
from lineage.model import Column, EdgeKind, Table
from lineage.model.loading import EachValue, FileName, RecordNumber
from lineage.sql.explicit import explicit_query
from lineage.sql.names import name_of
from lineage.sql.trees import conjuncts


class Grain(NamedTuple):
    text: str
    columns: tuple[str, ...] = ()
    """The columns that tell its rows apart, if they are known."""


def grains(graph: Graph) -> dict[str, Grain]:
    """The grain of each table for which it is declared or certain."""
    found: dict[str, Grain] = {}
    for name, table in graph.project.tables.items():
        grain = _declared(table) or _of_files(table) or _of_query(graph, table, found)
        if grain:
            found[name] = grain
    return found


def _per(columns: tuple[str, ...]) -> Grain:
    return Grain(f"one row per {', '.join(columns)}", columns)


def _declared(table: Table) -> Grain | None:
    if table.grain:
        return Grain(table.grain, table.primary_key)
    if table.journal_of:
        return Grain(f"one row per rejected row of {table.journal_of}")
    return _per(table.primary_key) if table.primary_key else None


def _of_files(table: Table) -> Grain | None:
    if table.loading is None:
        return None
    spread = [f" and {c.name}" for c in table.columns if isinstance(c.source, EachValue)]
    return Grain(f"one row per record of its files{''.join(spread)}")


def _of_query(graph: Graph, table: Table, known: dict[str, Grain]) -> Grain | None:
    if table.name in graph.project.versions:  # its query is only the first of a script's writes
        return None
    query = table.query and table.query.unnest()
    if isinstance(query, exp.Union):
        row = "distinct row" if query.args.get("distinct") else "row"
        return Grain(f"one row per {row} of the queries that it unites")
    if not isinstance(query, exp.Select) or any(
        rule.keyword == "SELECT" for rule in table.row_rules
    ):
        return None
    distinct, group = query.args.get("distinct"), query.args.get("group")
    if distinct:
        on = distinct.args.get("on")
        return _of_keys(table, query, on.expressions) if on else _per(table.outputs)
    if group:
        plain = not group.args.get("all") and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
        return _of_keys(table, query, group.expressions) if plain else None
    source = query.args.get("from_")
    if query.args.get("with_") or not source or not isinstance(source.this, exp.Table):
        return None
    if aggregates(table, graph.row_sources[table.name]):
        return Grain("a single row")
    first = name_of(source.this)
    if query.args.get("laterals") or first not in graph.row_sources[table.name]:
        return None
    if query.args.get("joins"):
        joins = explicit_query(table, graph.project).unnest().args["joins"]
        if not all(_finds_one_row(join, first, known) for join in joins):
            return None
    return _of_source(table, first, known)


def _finds_one_row(join: exp.Join, first: str, known: dict[str, Grain]) -> bool:
    """Whether an inner or left join fixes the whole key of another table."""
    joined, test = join.this, join.args.get("on")
    if not isinstance(joined, exp.Table) or not test or join.side not in ("", "LEFT"):
        return False
    name = name_of(joined)
    fixed = {
        side.name
        for part in (conjunct.unnest() for conjunct in conjuncts(test))
        if isinstance(part, exp.EQ)
        for side, other in ((part.left, part.right), (part.right, part.left))
        if isinstance(side, exp.Column) and side.table == joined.alias
        if all(column.table != joined.alias for column in other.find_all(exp.Column))
    }
    key = known[name].columns if name in known and name != first else ()
    return bool(key) and fixed.issuperset(key)


def _of_keys(table: Table, query: exp.Select, keys: list[exp.Expr]) -> Grain:
    """Each key goes by the name of the output that shows it, or else by its SQL."""
    names = {}
    if not query.is_star:
        for position, (output, name) in enumerate(zip(query.selects, table.outputs, strict=False)):
            names[sql_text(output, table)] = names[str(position + 1)] = name
    shown = tuple(names.get(text, text) for text in (sql_text(key, table) for key in keys))
    grain = _per(shown)
    return grain if all(name in table.by_name for name in shown) else Grain(grain.text)


def _of_source(table: Table, source: str, known: dict[str, Grain]) -> Grain:
    copies = {
        column.reads[0].column: column.name
        for column in reversed(table.columns)
        if is_plain_copy(column) and column.reads[0].table == source
    }
    key = known[source].columns if source in known else ()
    if key and all(name in copies for name in key):
        return _per(tuple(copies[name] for name in key))
    selects = any(not rule.keyword.endswith("LEFT JOIN") for rule in table.row_rules)
    return Grain(f"one row per {'selected ' * selects}row of {source}")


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
        self._answers: dict[tuple[int, int | None], Provenance] = {}
        self._origins = {t.name: _origin(t) for t in self._tables if t.query is None}
        self._raw = sum(self._bits[name] for name in self._origins)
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

    def of(self, node: Node, most_steps: int | None = None) -> Provenance:
        """With `most_steps`, only the last of them."""
        behind = self._behind[node]
        if (behind, most_steps) not in self._answers:
            last = list(islice(self._members(behind & ~self._raw), most_steps))
            self._answers[behind, most_steps] = Provenance(
                tuple(self._origins[t.name] for t in self._members(behind & self._raw))[::-1],
                tuple(self._step(table, behind) for table in reversed(last)),
            )
        return self._answers[behind, most_steps]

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
        for source in self._graph.sources[table.name]:
            arriving |= self._records_in(source)
        lost = self._members(arriving & behind & ~self._records_in(table.name))
        records = [mark for mark in marks.values() if mark.records]
        state: State = "no longer kept"
        if records:
            state = "aggregated" if all(mark.aggregated for mark in records) else "carried"
        return Step(table.name, state, tuple(marks), tuple(origin.name for origin in lost)[::-1])

    def _records_in(self, table: str) -> int:
        records = 0
        for mark in self._marks[table].values():
            records |= mark.records
        return records

    def _members(self, tables: int) -> Iterator[Table]:
        """From the last that is built to the first."""
        while tables:
            place = tables.bit_length() - 1
            yield self._tables[place]
            tables ^= 1 << place


def _origin(table: Table) -> Origin:
    file, record = table.file_column, table.record_column
    return Origin(table.name, file.name if file else None, record.name if record else None)
