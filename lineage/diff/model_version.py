"""One version of a model, with the fingerprints that comparisons need."""

from collections.abc import Collection, Iterator
from functools import cached_property

from lineage.diff.query_fingerprints import Fingerprint, combine, fingerprint_of, shape_of
from lineage.graph.change_impact import Impact, may_merge_rows
from lineage.graph.column_graph import Node, build_graph
from lineage.model import Column, Project, Table
from lineage.sql.explicit import explicit_expression, explicit_query


class Version:
    def __init__(self, project: Project, declared: Collection[str] = ()) -> None:
        """The `declared` tables follow from other definitions, which are compared instead."""
        self.project = project
        self.tables = {name: one for name, one in project.tables.items() if name not in declared}
        self.faulty = {name for gap in project.gaps if gap.is_error for name in gap.writes}
        self.graph = build_graph(project)

    @cached_property
    def impact(self) -> Impact:
        return Impact(self.graph)

    @cached_property
    def fingerprints(self) -> dict[Node, Fingerprint]:
        """For every column, and for every table's rows."""
        tables = self.tables.values()
        return {node: found for table in tables for node, found in self._of_table(table)}

    @cached_property
    def shown_columns(self) -> dict[Node, int]:
        """Those that are not hidden, numbered in the order of building."""
        tables = self.project.tables.values()
        nodes = (Node(t.name, c.name) for t in tables for c in t.columns if not c.hidden)
        return {node: number for number, node in enumerate(nodes)}

    def recomputed(self, node: Node) -> tuple[Node, ...]:
        """Where a new formula takes effect: under DISTINCT or UNION, in the rows too."""
        table = self.project.tables[node.table]
        decides_rows = node.column in table.outputs and may_merge_rows(self.graph, table)
        return (node, Node(table.name, None)) if decides_rows else (node,)

    def _of_table(self, table: Table) -> Iterator[tuple[Node, Fingerprint]]:
        rows, outputs = combine("no query"), {}
        if table.query and table.name not in self.faulty:
            shape = shape_of(explicit_query(table, self.project))
            rows, found = shape.rows, [output for _, output in shape.outputs]
            if len(found) != len(table.outputs):  # one expression with several outputs
                found = [shape.whole()] * len(table.outputs)
            outputs = dict(zip(table.outputs, found, strict=True))
        yield Node(table.name, None), rows
        for column in table.columns:
            own = self._of_column(table, column)
            yield Node(table.name, column.name), combine(outputs.get(column.name, ""), *own)

    def _of_column(self, table: Table, column: Column) -> Iterator[Fingerprint | str]:
        yield repr(column.source)
        yield from column.decided_by
        for expression in (column.generated, column.default):
            explicit = expression and explicit_expression(expression, table, self.project)
            yield fingerprint_of(explicit) if explicit else ""


def kept_tables(old: Version, new: Version) -> Iterator[tuple[Table, Table]]:
    """The old and the new form of each table that is in both versions, and without an error."""
    for name, table in new.tables.items():
        if name in old.tables and name not in old.faulty and name not in new.faulty:
            yield old.tables[name], table
