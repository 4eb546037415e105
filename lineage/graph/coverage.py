"""Descriptions, which a plain copy inherits; how much is described, and what nothing reads."""

from collections.abc import Iterator
from typing import NamedTuple

from lineage.graph.column_graph import Graph, Node, columns_in_order, edges_out_of
from lineage.graph.shown_sql import is_plain_copy
from lineage.model import Diagnostic, Layer, Table
from lineage.model.loading import FileName, RecordNumber


class Coverage(NamedTuple):
    tables: int
    described_tables: int
    columns: int
    described_columns: int
    """A description that a plain copy inherits counts."""

    @property
    def percent(self) -> float:
        """Of the columns."""
        return 100 * self.described_columns / self.columns if self.columns else 100.0


def _shown_columns(table: Table) -> list[Node]:
    return [Node(table.name, column.name) for column in table.columns if not column.hidden]


def undescribed_columns(graph: Graph) -> list[Node]:
    described = descriptions(graph)
    nodes = (node for table in graph.own_tables for node in _shown_columns(table))
    return [node for node in nodes if node not in described]


def coverage(graph: Graph) -> dict[str, Coverage]:
    """For each layer that has tables, and then for `all`. External tables do not count."""
    missing = set(undescribed_columns(graph))

    def count(tables: list[Table]) -> Coverage:
        columns = [node for table in tables for node in _shown_columns(table)]
        described = sum(bool(table.description.strip()) for table in tables)
        return Coverage(len(tables), described, len(columns), len(set(columns) - missing))

    own = graph.own_tables
    groups = {layer.value: [t for t in own if graph.layers[t.name] is layer] for layer in Layer}
    return {name: count(tables) for name, tables in groups.items() if tables} | {"all": count(own)}


def unread_columns(graph: Graph) -> list[Node]:
    """The Bronze columns that no column is computed from and that decide no rows.

    A gap may read any column of the tables that it names.
    """
    bronze = (table for table in graph.own_tables if graph.layers[table.name] is Layer.BRONZE)
    nodes = (
        Node(table.name, column.name)
        for table in bronze
        for column in table.columns
        if not (column.hidden or isinstance(column.source, (FileName, RecordNumber)))
    )
    return [
        node
        for node in nodes
        if not (edges_out_of(graph, node) or graph.project.gaps_reading(node.table))
    ]


def coverage_below(found: Coverage, threshold: float) -> Iterator[Diagnostic]:
    if not found.percent >= threshold:
        yield Diagnostic(
            f"{found.described_columns:,} of {found.columns:,} columns have a description, "
            f"which is below {threshold:g}%",
            fix="describe more of them; `lineage check --undescribed` lists the rest",
        )


class Description(NamedTuple):
    text: str
    origin: Node
    """The column on which it is written."""


def descriptions(graph: Graph) -> dict[Node, Description]:
    """Each column that has one. A copy of several columns inherits only what they agree on."""
    found: dict[Node, Description] = {}
    for node, column in columns_in_order(graph.project):
        if column.description.strip():
            found[node] = Description(column.description, node)
        elif is_plain_copy(column):
            sources = (Node(read.table, read.column) for read in column.reads)
            offered = [found[source] for source in sources if source in found]
            if len({tuple(description.text.split()) for description in offered}) == 1:
                found[node] = offered[0]
    return found
