"""Descriptions, which a plain copy inherits."""

from typing import NamedTuple

from lineage.graph.core import Graph, Node, columns_in_order
from lineage.graph.formulas import is_plain_copy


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
