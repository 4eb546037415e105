"""The column graph, and the questions that it answers."""

from lineage.graph.change_impact import Impact
from lineage.graph.column_graph import Edge, Graph, Node, build_graph
from lineage.graph.coverage import Description, descriptions
from lineage.graph.disambiguation import Partners, partners
from lineage.graph.families import Family, family
from lineage.graph.find_by_name import find_column, find_table
from lineage.graph.grain import Grain, grains
from lineage.graph.infer_layers import layers
from lineage.graph.provenance import Origin, Provenance, RowProvenance, Step
from lineage.graph.shown_sql import Way, expressions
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
