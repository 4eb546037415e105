"""The column graph, and the questions that it answers.

Start at `column_graph.build_graph`. Each other module answers one question, and exports/ has a
module for each format of `lineage graph`.
"""

# ruff: noqa: F401
# mypy: implicit-reexport
from lineage.graph.change_impact import Impact
from lineage.graph.column_graph import (
    Edge,
    Graph,
    Node,
    Walk,
    build_graph,
    downstream,
    layers,
    upstream,
)
from lineage.graph.column_roles import Family, Partners, family, partners
from lineage.graph.coverage import Description, descriptions
from lineage.graph.find_by_name import find_column, find_table
from lineage.graph.row_origins import Grain, Origin, Provenance, RowProvenance, Step, grains
from lineage.graph.shown_sql import ShownExpression, expressions
from lineage.graph.tags import Tag, flowing_tags
