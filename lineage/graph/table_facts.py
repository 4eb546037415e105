"""A graph as plain values, without SQL trees: all that `lineage column` and the JSON export show.

`gather_facts.py` works them out, and `stored_index.py` keeps them. Nothing here needs sqlglot.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from lineage.graph.column_formulas import Formula, ShownExpression, ShownRule
from lineage.graph.column_graph import Arcs, Edge, Graph, Node, Tag, arcs_of
from lineage.model import Gap, Layer, Location, Project, Read, Table, TableKind
from lineage.model.dbt_nodes import Consumer

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class ColumnFacts(NamedTuple):
    name: str
    location: Location
    type: str | None
    field_of: str
    reads: tuple[Read, ...]
    ways: list[ShownExpression]
    notes: list[Formula]
    family: str
    role: str
    description: tuple[str, Node] | None
    """With the column on which it is written."""
    tags: list[Tag]
    more: dict[str, Any]
    """What only JSON has."""


@dataclass(frozen=True)
class TableFacts:
    """It stands in for a `Table` in walks and diagrams, and has their names for what they read."""

    name: str
    schema: str | None
    relation: str
    location: Location
    kind: TableKind
    description: str
    primary_key: tuple[str, ...]
    duplicate_flag: str | None
    columns: list[ColumnFacts]
    row_reads: tuple[Read, ...]
    rules: list[ShownRule]
    tags: list[Tag]
    more: dict[str, Any]

    parts = Table.parts

    @cached_property
    def by_name(self) -> Mapping[str, ColumnFacts]:
        return {column.name: column for column in self.columns}


class Listing(NamedTuple):
    """What is known of a table without opening its facts."""

    dbt_names: tuple[str, ...]
    columns: list[str]
    layer: Layer
    sources: tuple[str, ...]
    row_sources: tuple[str, ...]


class Contents(NamedTuple):
    listings: dict[str, Listing]
    gaps: list[Gap]
    consumers: dict[str, Consumer]
    outside: frozenset[str]


class OnDemand(Mapping[_Key, _Value]):
    def __init__(self, make: Callable[[_Key], _Value], keys: Collection[_Key] = ()) -> None:
        self._make, self._keys, self._made = make, keys, dict[_Key, _Value]()

    def __getitem__(self, key: _Key) -> _Value:
        if key not in self._made:
            self._made[key] = self._make(key)
        return self._made[key]

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class FactGraph(Graph):
    """It opens only the tables that a walk reaches."""

    def __init__(self, contents: Contents, facts_of: Callable[[str], TableFacts]) -> None:
        self.contents, self.facts = contents, OnDemand(facts_of, listings := contents.listings)
        project = Project(cast("Mapping[str, Table]", self.facts), gaps=tuple(contents.gaps))
        project = replace(project, consumers=contents.consumers, outside=contents.outside)
        super().__init__(project, {name: one.row_sources for name, one in listings.items()})
        self.sources = {name: one.sources for name, one in listings.items()}
        self.layers = {name: one.layer for name, one in listings.items()}
        self.adjacent = OnDemand(self._into), OnDemand(self._out_of)
        self._arcs = OnDemand[str, Arcs](lambda name: arcs_of(self, [project.tables[name]]))
        self._readers: dict[str, list[str]] = {}
        for name, sources in self.sources.items():
            for source in (name, *sources):
                self._readers.setdefault(source, []).append(name)

    def _into(self, node: Node) -> list[Edge]:
        return self._arcs[node.table][0].get(node, [])

    def _out_of(self, node: Node) -> list[Edge]:
        found = (self._arcs[name][1].get(node, ()) for name in self._readers[node.table])
        return sorted((edge for edges in found for edge in edges), key=lambda edge: edge.links_rows)

    def only(self, tables: Collection[str]) -> "FactGraph":
        kept = {name: one for name, one in self.contents.listings.items() if name in tables}
        return FactGraph(self.contents._replace(listings=kept), self.facts.__getitem__)
