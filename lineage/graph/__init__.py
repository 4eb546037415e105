"""The column graph, and the questions that it answers."""

from lineage.graph.core import Edge, Graph, Node, build_graph
from lineage.graph.describing import Description, descriptions
from lineage.graph.disambiguation import Partners, partners
from lineage.graph.families import Family, family
from lineage.graph.formulas import Way, expressions
from lineage.graph.grain import Grain, grains
from lineage.graph.impact import Impact
from lineage.graph.layering import layers
from lineage.graph.lookup import find_column, find_table
from lineage.graph.provenance import Origin, Provenance, RowProvenance, Step
from lineage.graph.tags import Tag, flowing_tags
from lineage.graph.walks import Walk, downstream, upstream

__all__ = [
    "Description",
    "Edge",
    "Family",
    "Grain",
    "Graph",
    "Impact",
    "Node",
    "Origin",
    "Partners",
    "Provenance",
    "RowProvenance",
    "Step",
    "Tag",
    "Walk",
    "Way",
    "build_graph",
    "descriptions",
    "downstream",
    "expressions",
    "family",
    "find_column",
    "find_table",
    "flowing_tags",
    "grains",
    "layers",
    "partners",
    "upstream",
]
