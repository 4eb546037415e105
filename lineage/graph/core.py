"""The graph of a project's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from lineage.model import EdgeKind, Project, Table


class Node(NamedTuple):
    table: str
    column: str | None
    """None for the table's rows: what a filter decides, and what COUNT(*) reads."""

    def __str__(self) -> str:
        return self.table if self.column is None else f"{self.table}.{self.column}"


class Edge(NamedTuple):
    source: Node
    target: Node
    kind: EdgeKind
    uncertain: bool = False


@dataclass(frozen=True, eq=False)
class Graph:
    project: Project
    columns: "nx.DiGraph[Node]"
    """Each arc holds its `edges`: one for each part that the source plays."""
    tables: "nx.DiGraph[str]"

    def inputs(self, node: Node) -> list[Edge]:
        return [edge for arc in self.columns.pred[node].values() for edge in arc["edges"]]

    def outputs(self, node: Node) -> list[Edge]:
        return [edge for arc in self.columns.succ[node].values() for edge in arc["edges"]]


def build_graph(project: Project) -> Graph:
    graph = Graph(project, nx.DiGraph(), nx.DiGraph())
    for table in project.tables.values():
        graph.tables.add_node(table.name)
        graph.columns.add_nodes_from(Node(table.name, name) for name in (None, *table.by_name))
    for table in project.tables.values():
        for edge in _edges_into(table):
            graph.columns.add_edge(edge.source, edge.target)
            graph.columns[edge.source][edge.target].setdefault("edges", []).append(edge)
            if edge.source.table != table.name:
                graph.tables.add_edge(edge.source.table, table.name)
    return graph


def _edges_into(table: Table) -> Iterator[Edge]:
    for name, reads in (*((c.name, c.reads) for c in table.columns), (None, table.row_reads)):
        target = Node(table.name, name)
        for read in reads:
            yield Edge(Node(read.table, read.column), target, read.kind, read.uncertain)
