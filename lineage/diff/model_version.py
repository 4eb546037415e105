"""One version of a model, with the fingerprints that comparisons need."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from lineage.compiler.table_fingerprints import table_parts
from lineage.graph.change_impact import Impact, may_merge_rows
from lineage.graph.column_graph import Node, build_graph
from lineage.model import Project, Table
from lineage.sql.fingerprints import Fingerprint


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
        readable = replace(table, query=None) if table.name in self.faulty else table
        parts = table_parts(readable, self.project)
        yield Node(table.name, None), parts.rows
        yield from ((Node(table.name, name), found) for name, found in parts.columns.items())


def kept_tables(old: Version, new: Version) -> Iterator[tuple[Table, Table]]:
    """The old and the new form of each table that is in both versions, and without an error."""
    for name, table in new.tables.items():
        if name in old.tables and name not in old.faulty and name not in new.faulty:
            yield old.tables[name], table
