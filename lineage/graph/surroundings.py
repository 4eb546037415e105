"""The gaps above and below each column, and the consumers that it reaches, by any kind of edge."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from lineage.graph.column_graph import Graph, Node
from lineage.graph.reached_consumers import reached_consumers
from lineage.graph_search import Gathered
from lineage.model import Gap

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


class Surroundings:
    """Each answer takes one pass for all columns, and none if the model has no such thing."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._project = graph, graph.project

    @cached_property
    def gaps_above(self) -> Gathered[Node, Gap]:
        """The gaps that may change the column, or anything that it depends on."""
        written = self._nodes(name for gap in self._project.gaps for name in gap.writes)
        found = [(node, gap) for node in written for gap in self._project.gaps_deciding(*node)]
        return Gathered(self._inputs if found else {}, found)

    @cached_property
    def gaps_below(self) -> Gathered[Node, Gap]:
        """The gaps that may read the column, or anything that depends on it."""
        read = self._nodes(name for gap in self._project.gaps for name in gap.reads)
        found = [(node, gap) for node in read for gap in self._project.gaps_reading(node.table)]
        return Gathered(self._outputs if found else {}, found)

    @cached_property
    def consumers(self) -> Gathered[Node, "Consumer"]:
        """The consumers that depend on the column, or on the rows."""
        consumers = self._project.consumers.values()
        read = self._nodes(read.table for consumer in consumers for read in consumer.reads)
        found = [(node, one) for node in read for one in reached_consumers(self._project, [node])]
        return Gathered(self._outputs if found else {}, found[::-1])

    @cached_property
    def steering(self) -> set[Node]:
        """The columns that something tests, filters, joins, groups or sorts by."""
        reads = set().union(*(table.all_reads for table in self._project.tables.values()))
        return {Node(*read[:2]) for read in reads if not read.kind.flows}

    def _nodes(self, tables: Iterable[str]) -> Iterator[Node]:
        for name in dict.fromkeys(tables):
            if table := self._project.tables.get(name):
                yield from (Node(name, column) for column in (None, *table.by_name))

    @cached_property
    def _inputs(self) -> Mapping[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for name, table in self._project.tables.items():
            for column, reads in (
                (None, table.row_reads),
                *((c.name, c.reads) for c in table.columns),
            ):
                found[Node(name, column)] = [Node(read.table, read.column) for read in reads]
            found[Node(name, None)] += (Node(one, None) for one in self._graph.row_sources[name])
        return found

    @cached_property
    def _outputs(self) -> Mapping[Node, list[Node]]:
        found: dict[Node, list[Node]] = {node: [] for node in reversed([*self._inputs])}
        for node, inputs in self._inputs.items():
            for one in inputs:
                found.setdefault(one, []).append(node)
        return found
