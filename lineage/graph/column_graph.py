"""The graph of a project's columns, and walks up and down it.

A table's rows are a node of their own. A filter, a join key or a group key leads to them, and they
lead to whole-table reads such as COUNT(*) and to the rows of each table that selects from them.
"""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from lineage.model import Column, EdgeKind, Layer, Project, Table, TableKind
from lineage.model.masking import masked_text
from lineage.process_settings import our_settings

if TYPE_CHECKING:
    import networkx as nx


_Subject = TypeVar("_Subject", Table, Column)

RAW, COPY = "raw", "copy"
"""What a column may be to its value: where that enters the model, or where it is only passed on."""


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

    @property
    def links_rows(self) -> bool:
        """One table takes its rows from another. Walks add these links; the graph has none."""
        between_rows = self.source.column is None and self.target.column is None
        return between_rows and self.kind is EdgeKind.IDENTITY


class Tag(NamedTuple):
    name: str
    origin: Node
    """The column on which it is written; with no column, the whole table."""
    flows: bool
    """False if the origin only steers: its value decides something here, but does not arrive."""


Arcs = tuple[Mapping[Node, list[Edge]], Mapping[Node, list[Edge]]]


@dataclass(eq=False)
class Graph:
    project: Project
    row_sources: Mapping[str, tuple[str, ...]]
    """For each table, those that it takes its rows from: the ones in its FROM clauses."""

    @cached_property
    def sources(self) -> Mapping[str, tuple[str, ...]]:
        """For each table, the others that it has edges or rows from.

        `Table.inputs` is the order of building instead: it has a foreign key's parent, from which
        no value comes, and lacks the tables behind a journal.
        """
        return {name: _sources(table, self) for name, table in self.project.tables.items()}

    @cached_property
    def tables(self) -> "nx.DiGraph[str]":
        # Importing networkx takes longer than importing sqlglot, and an export needs none of it.
        import networkx as nx

        tables: nx.DiGraph[str] = nx.DiGraph()
        tables.add_nodes_from(self.sources)
        tables.add_edges_from((s, name) for name, sources in self.sources.items() for s in sources)
        return tables

    @cached_property
    def columns(self) -> "nx.DiGraph[Node]":
        """Each arc holds its `edges`: one for each part that the source plays."""
        import networkx as nx

        columns: nx.DiGraph[Node] = nx.DiGraph()
        tables = self.project.tables.values()
        columns.add_nodes_from(Node(t.name, name) for t in tables for name in (None, *t.by_name))
        arcs = parallel_edges(edge for table in tables for edge in _edges_into(table))
        columns.add_edges_from((*arc, {"edges": edges}) for arc, edges in arcs.items())
        return columns

    @cached_property
    def adjacent(self) -> Arcs:
        return arcs_of(self, self.project.tables.values())

    @cached_property
    def own_tables(self) -> list[Table]:
        """All but the external ones."""
        return [t for t in self.project.tables.values() if t.kind is not TableKind.EXTERNAL]

    @cached_property
    @our_settings()
    def layers(self) -> Mapping[str, Layer]:
        from lineage.graph.infer_layers import infer_layers

        return infer_layers(self.project.tables, self.sources, self.row_sources)

    def __contains__(self, node: Node) -> bool:
        table = self.project.tables.get(node.table)
        return table is not None and (node.column is None or node.column in table.by_name)

    def edges(self) -> Iterator[Edge]:
        """Every edge, by the name of its target table and then in that table's order."""
        for name in sorted(self.project.tables):
            yield from _edges_into(self.project.tables[name])


@our_settings(allocations=100_000)
def build_graph(project: Project) -> Graph:
    """The graph of a loaded project. It is for showing, so its descriptions hold no secrets."""
    # These import sqlglot, which a stored graph does without.
    from lineage.graph.fold_steps import fold_steps
    from lineage.graph.struct_fields import with_field_columns

    if project.row_sources is None:
        project = fold_steps(with_field_columns(project))
    tables = {name: _with_masked_prose(table) for name, table in project.tables.items()}
    if tables != project.tables:
        project = replace(project, tables=tables)
    return Graph(project, {name: _row_sources(t, project) for name, t in project.tables.items()})


def layers(graph: Graph) -> dict[str, Layer]:
    """The layer of each table."""
    return dict(graph.layers)


def _with_masked_prose(table: Table) -> Table:
    columns = tuple(map(_described, table.columns))
    return _described(table if columns == table.columns else replace(table, columns=columns))


def _described(subject: _Subject) -> _Subject:
    text = subject.description and masked_text(subject.description)
    return subject if text == subject.description else replace(subject, description=text)


def parallel_edges(edges: Iterable[Edge]) -> dict[tuple[Node, Node], list[Edge]]:
    """The edges between each source and target."""
    arcs: dict[tuple[Node, Node], list[Edge]] = {}
    for edge in edges:
        arcs.setdefault((edge.source, edge.target), []).append(edge)
    return arcs


def arcs_of(graph: Graph, tables: Collection[Table]) -> Arcs:
    """The edges into these tables, with the links of rows: by target, and by source."""
    into: dict[Node, list[Edge]] = {}
    out_of: dict[Node, list[Edge]] = {}
    arcs = parallel_edges(edge for table in tables for edge in _edges_into(table))
    links = (_row_link(one, t.name) for t in tables for one in graph.row_sources[t.name])
    for edge in chain(*arcs.values(), links):
        into.setdefault(edge.target, []).append(edge)
        out_of.setdefault(edge.source, []).append(edge)
    return into, out_of


def _sources(table: Table, graph: Graph) -> tuple[str, ...]:
    reads = (*(read for column in table.columns for read in column.reads), *table.row_reads)
    names = dict.fromkeys((*graph.row_sources[table.name], *(read.table for read in reads)))
    return tuple(name for name in names if name != table.name)


def columns_in_order(
    project: Project, only: Container[str] | None = None
) -> Iterator[tuple[Node, Column]]:
    """Every column, or those of `only` some tables, after the columns that it reads."""
    for table in (project.tables[n] for n in project.tables if only is None or n in only):
        for column in _generated_last(table):
            yield Node(table.name, column.name), column


def _generated_last(table: Table) -> list[Column]:
    own_inputs = {
        column.name: [r.column for r in column.reads if r.table == table.name and r.column]
        for column in table.columns
    }
    if not any(own_inputs.values()):
        return list(table.columns)
    try:
        return [table.by_name[name] for name in TopologicalSorter(own_inputs).static_order()]
    except CycleError:  # a column that validation fills may be steered by one computed from it
        return list(table.columns)


def _edges_into(table: Table) -> Iterator[Edge]:
    for name, reads in (*((c.name, c.reads) for c in table.columns), (None, table.row_reads)):
        target = Node(table.name, name)
        for read in reads:
            yield Edge(Node(read.table, read.column), target, read.kind, read.uncertain)


def _row_sources(table: Table, project: Project) -> tuple[str, ...]:
    from lineage.graph.script_steps import tables_in_from

    folded = (project.row_sources or {}).get(table.name) if table.query else None
    names = tables_in_from(table) if folded is None else folded
    return tuple(name for name in names if name in project.tables and name != table.name)


class Walk(NamedTuple):
    start: Node
    downstream: bool
    nodes: dict[Node, int]
    """Each with its fewest hops from the start, nearest first."""
    edges: list[Edge]


def upstream(graph: Graph, start: Node, depth: int | None = None) -> Walk:
    """All that `start` is computed from or steered by, within `depth` hops."""
    return extended(Walk(start, False, {start: 0}, []), partial(edges_into, graph), depth)


def downstream(graph: Graph, start: Node, depth: int | None = None) -> Walk:
    """All that `start` feeds or steers, and the tables whose rows it decides."""
    names = graph.project.tables[start.table].parts(start.column)  # a struct, with its fields
    walk = Walk(start, True, {Node(start.table, name): 0 for name in names}, [])
    return extended(walk, partial(edges_out_of, graph), depth)


def extended(walk: Walk, edges_at: Callable[[Node], Iterable[Edge]], depth: int | None) -> Walk:
    """Adds to the walk all that its nodes lead to within `depth` hops."""
    queue = list(walk.nodes)
    for node in queue:
        if walk.nodes[node] == depth:
            break
        for edge in edges_at(node):
            walk.edges.append(edge)
            far = edge.target if walk.downstream else edge.source
            if far not in walk.nodes:
                walk.nodes[far] = walk.nodes[node] + 1
                queue.append(far)
    return walk


def edges_into(graph: Graph, node: Node) -> list[Edge]:
    return graph.adjacent[0].get(node, [])


def edges_out_of(graph: Graph, node: Node) -> list[Edge]:
    return graph.adjacent[1].get(node, [])


def _row_link(source: str, target: str) -> Edge:
    return Edge(Node(source, None), Node(target, None), EdgeKind.IDENTITY)
