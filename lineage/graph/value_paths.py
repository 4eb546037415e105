"""The path of a column's value: its raw columns, the columns that change it, and its plain copies.

The dictionary's pages and `lineage column` both tell a column's story from here.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from lineage.graph.column_graph import (
    COPY,
    RAW,
    Edge,
    Graph,
    Node,
    Walk,
    columns_in_order,
    extended,
)
from lineage.graph_search import Gathered
from lineage.model import Column, EdgeKind, Gap, Read, Table

ROLES = {
    EdgeKind.CONDITIONAL: "tested",
    EdgeKind.WINDOW: "window",
    EdgeKind.SORT: "sort key",
    EdgeKind.FILTER: "filter",
    EdgeKind.JOIN: "join key",
    EdgeKind.GROUP_BY: "group key",
}
"""What a column that only steers does, in a reader's words."""


class Run(NamedTuple):
    """A number of plain copies, and the one column that they all pass on."""

    copies: int
    origin: Node


def value_reads(column: Column) -> list[Read]:
    """The reads whose value flows into it. For a CASE of constants, those of its tests."""
    flowing = [read for read in column.reads if read.kind.flows]
    return flowing or [read for read in column.reads if read.kind is EdgeKind.CONDITIONAL]


def key_reads(table: Table) -> list[Read]:
    """The columns by which its key checks turn rows away. One that stops the run decides none."""
    if table.validation.action == "stop":
        return []
    reads = [Read(table.name, name, EdgeKind.FILTER) for name in table.primary_key]
    for key in table.foreign_keys:
        reads += (Read(table.name, name, EdgeKind.FILTER) for name in key.columns)
        reads += (Read(key.table, name, EdgeKind.FILTER) for name in key.referenced)
    return list(dict.fromkeys(reads))


class ValuePaths:
    """Answers for any column after one pass over all, so that no page needs a walk of its own."""

    def __init__(self, graph: Graph, roles: Mapping[Node, str] | None = None) -> None:
        """With `roles`, it knows only those columns, whose trees it then does not need."""
        self.inputs: dict[Node, tuple[Node, ...]] = {}
        """For each column, the others that its value comes from directly."""
        self.chosen: set[Node] = set()
        """The columns whose inputs are only tested."""
        self.copies: set[Node] = set()
        """The columns that pass on their inputs unchanged: one, or one for each UNION branch."""
        self.raw: set[Node] = set()
        """The columns at which values enter, and the rows of each table that is read as a whole."""
        self._project = project = graph.project
        self.uncertain: set[tuple[Node, Node]] = set()
        """The inputs that a column only may read, each with that column."""
        self._origins: dict[Node, Node] = {}
        if roles is None:
            from lineage.graph.column_roles import value_roles

            roles = value_roles(project)
        for node, column in columns_in_order(project, {node.table for node in roles}):
            if node not in roles:
                continue
            reads = value_reads(column)
            inputs = dict.fromkeys(Node(read.table, read.column) for read in reads)
            inputs.pop(node, None)
            self.inputs[node] = tuple(inputs)
            self.raw.update(one for one in inputs if one.column is None)
            if reads and not reads[0].kind.flows:
                self.chosen.add(node)
            if doubted := {read[:2] for read in reads if read.uncertain}:
                doubted -= {read[:2] for read in reads if not read.uncertain}
                self.uncertain.update((Node(*one), node) for one in doubted)
            if roles[node] == RAW:
                self.raw.add(node)
            elif inputs and roles[node] == COPY:
                self.copies.add(node)
                origins = {self._origins.get(one, one) for one in inputs}
                if len(origins) == 1 and node not in origins and not project.gaps_deciding(*node):
                    self._origins[node] = origins.pop()

    def run(self, node: Node) -> Run:
        """The copies from this column on, if it is one. No copy that a gap may change is folded."""
        return self._runs.get(node) or Run(0, node)

    @cached_property
    def _runs(self) -> Mapping[Node, Run]:
        count = self.passes.count  # which is the same all round a cycle
        return {n: Run(max(count(n) - count(o), 1), o) for n, o in self._origins.items()}

    @cached_property
    def outputs(self) -> Mapping[Node, list[Node]]:
        """For each column that has any, those whose input it is."""
        found: dict[Node, list[Node]] = {}
        for node, inputs in self.inputs.items():
            for one in inputs:
                found.setdefault(one, []).append(node)
        return found

    def sources(self, node: Node) -> Gathered[Node, Node]:
        """What holds its raw columns, by name: those whose values arrive, or else those tested."""
        return self._flowing if self.flows_from_raw(node) else self._tested

    def flows_from_raw(self, node: Node) -> bool:
        return self._flowing.count(node) > 0

    @cached_property
    def changes(self) -> Gathered[Node, Node]:
        """The columns at which each value is made or changed, in order. Pages call them steps."""
        passing = self.copies | self.raw
        return Gathered(self.inputs, ((one, one) for one in self.inputs if one not in passing))

    @cached_property
    def passes(self) -> Gathered[Node, Node]:
        """The copies on the way."""
        return Gathered(self.inputs, ((one, one) for one in self.inputs if one in self.copies))

    @cached_property
    def doubts(self) -> Gathered[Node, Node]:
        """The columns on the way that have an uncertain input."""
        return Gathered(self.inputs, ((one, one) for _, one in self.uncertain))

    @cached_property
    def gaps(self) -> Gathered[Node, Gap]:
        """The gaps that may change a column on the way."""
        deciding = self._project.gaps_deciding
        written = {name for gap in self._project.gaps for name in gap.writes}
        nodes = (node for node in self.inputs if node.table in written)
        return Gathered(self.inputs, ((one, gap) for one in nodes for gap in deciding(*one)))

    @cached_property
    def _flowing(self) -> Gathered[Node, Node]:
        links = {node: inputs for node, inputs in self.inputs.items() if node not in self.chosen}
        return Gathered(links, self._raw_by_name())

    @cached_property
    def _tested(self) -> Gathered[Node, Node]:
        return Gathered(self.inputs, self._raw_by_name())

    def _raw_by_name(self) -> Iterator[tuple[Node, Node]]:
        return ((node, node) for node in sorted(self.raw, key=str, reverse=True))

    def within(self, walk: Walk, depth: int | None, folds: bool) -> Walk:
        """The part of a walk that is the path of its column's value.

        If it `folds`, the first of a run of copies reads the run's origin directly.
        """
        edges: dict[Node, list[Edge]] = {}
        for edge in walk.edges:
            is_loop = edge.source == edge.target and edge.kind.flows
            if is_loop or edge.source in self.inputs.get(edge.target, ()):
                edges.setdefault(edge.source if walk.downstream else edge.target, []).append(edge)

        def edges_at(node: Node) -> list[Edge]:
            if folds and node != walk.start and (run := self.run(node)).copies > 1:
                return [Edge(run.origin, node, EdgeKind.IDENTITY)]
            return edges.get(node, [])

        return extended(walk._replace(nodes={walk.start: 0}, edges=[]), edges_at, depth)
