"""What every diagram of a graph needs to know about its tables, worked out once."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from lineage.graph import Graph, Node
from lineage.model import Layer, Table

LANES = {layer: lane for lane, layer in enumerate(Layer)}
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:_?\d\d){0,2}(?!\d)")


class Atlas(NamedTuple):
    tables: Mapping[str, Table]
    layers: Mapping[str, Layer]
    order: Mapping[str, tuple[int, int]]
    """By layer, then after the tables that it reads."""
    positions: Mapping[Node, int]
    """By table name, then as in the table, with its rows last."""
    series: Mapping[str, str]
    """For tables whose names differ only in a year or a date, the pattern that they share."""
    inputs: Mapping[str, Mapping[str, bool]]
    """The other tables that each reads, with whether values or rows flow from there."""
    with_gaps: frozenset[str]
    """The tables that a gap may change."""


@lru_cache(maxsize=1)
def atlas_of(graph: Graph) -> Atlas:
    tables, layer_of = graph.project.tables, graph.layers
    patterns = {name: _DATE.sub("*", name) for name in tables}
    sizes = Counter(patterns.values())
    nodes = (Node(name, c) for name in sorted(tables) for c in (*tables[name].by_name, None))
    return Atlas(
        tables,
        layer_of,
        {name: (LANES[layer_of[name]], place) for place, name in enumerate(tables)},
        {node: place for place, node in enumerate(nodes)},
        {name: pattern for name, pattern in patterns.items() if sizes[pattern] > 1},
        {name: _inputs(graph, table) for name, table in tables.items()},
        frozenset(name for gap in graph.project.gaps for name in gap.writes),
    )


def _inputs(graph: Graph, table: Table) -> dict[str, bool]:
    flowing = {read.table for column in table.columns for read in column.reads if read.kind.flows}
    flowing.update(graph.row_sources[table.name])
    return {name: name in flowing for name in graph.tables.pred[table.name]}
