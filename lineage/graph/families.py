"""The family of transformation that a column belongs to."""

import re
from enum import StrEnum

from sqlglot import exp

from lineage.graph.column_graph import Graph, Node
from lineage.graph.shown_sql import computation, unwrapped
from lineage.model import Column, EdgeKind, Table, TableKind
from lineage.model.loading import ColumnPerValue, Computed, EachValue, FileColumns
from lineage.sql.names import call_name
from lineage.sql.trees import nodes_of


class Family(StrEnum):
    LOADED = "loaded"
    EXTERNAL = "external"
    CONSTANT = "constant"
    COPY = "copy"
    CONVERSION = "conversion"
    LOOKUP = "lookup"
    AGGREGATION = "aggregation"
    WINDOW = "window"
    FEDERATION = "federation"
    ARRAY = "array"
    VALIDATION = "validation"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return _LABELS.get(self, self.value)


_LABELS = {
    Family.COPY: "copy or cast",
    Family.LOOKUP: "lookup or rollup",
    Family.ARRAY: "array collapse or unnest",
    Family.VALIDATION: "filled by validation",
}
_FILE_SOURCES: dict[type, Family] = {
    FileColumns: Family.ARRAY,
    EachValue: Family.ARRAY,
    ColumnPerValue: Family.ARRAY,
    Computed: Family.CONVERSION,
}
_ARRAY_NODES = (exp.Array, exp.Explode, exp.Unnest)
_ROLLUP_NAME = re.compile(r"\w_to_\w|lookup|rollup")


def family(graph: Graph, node: Node) -> Family:
    table = graph.project.tables[node.table]
    column = table.by_name[node.column or ""]
    if table.kind is TableKind.EXTERNAL:
        return Family.EXTERNAL
    if not (table.query or table.loading) and graph.project.gaps_into(table.name):
        return Family.UNKNOWN
    if column.decided_by or column.name == table.validation.duplicate_flag:
        return Family.VALIDATION
    if column.source or (table.query is None and column.generated is None):
        return _FILE_SOURCES.get(type(column.source), Family.LOADED)
    branches = {frozenset(read.table for read in way.reads) for way in column.derivations}
    if len(branches) > 1 and isinstance(table.query and table.query.unnest(), exp.Union):
        return Family.FEDERATION
    return _by_expression(graph, table, column)


def _by_expression(graph: Graph, table: Table, column: Column) -> Family:
    own = {table.name, *graph.row_sources[table.name]}
    kinds = {read.kind for read in column.reads if read.table in own}
    trees = [
        tree
        for way in column.derivations
        for tree in (way.expression, *(step for _, step in way.steps))
    ]
    nodes = [node for tree in trees for node in nodes_of(tree, exp.Expr)]
    if any(isinstance(node, exp.Window) for node in nodes):
        return Family.WINDOW
    if any(read.table not in own for read in column.reads) or _names_rollup(graph, column):
        return Family.LOOKUP
    if EdgeKind.AGGREGATION in kinds:
        return Family.AGGREGATION
    if not kinds:
        return Family.VALIDATION if table.journal_of else Family.CONSTANT
    if any(map(_reshapes, nodes)):
        return Family.ARRAY
    copies = all(isinstance(unwrapped(tree), (exp.Column, exp.Star, exp.Null)) for tree in trees)
    if kinds == {EdgeKind.IDENTITY} or (copies and all(kind.flows for kind in kinds)):
        return Family.COPY
    if any(isinstance(computation(way), exp.Subquery) for way in column.derivations):
        return Family.LOOKUP
    return Family.CONVERSION


def _names_rollup(graph: Graph, column: Column) -> bool:
    """A function that we cannot see into counts as a rollup if it is named like `zip_to_state`."""
    return any(
        _ROLLUP_NAME.search(name)
        and not any(f.name == name and f.body for f in graph.project.functions)
        for name in column.functions
    )


def _reshapes(node: exp.Expr) -> bool:
    if isinstance(node, _ARRAY_NODES):
        return node.find(exp.Column) is not None
    return call_name(node) == "unnest"
