"""The column graph, and the questions that it answers.

Start at `column_graph.build_graph`. Each other module answers one question, and exports/ has a
module for each format of `lineage graph`.
"""

# ruff: noqa: F401
# mypy: implicit-reexport
from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineage.graph.column_graph import (
    Edge,
    Graph,
    Node,
    Tag,
    Walk,
    build_graph,
    downstream,
    layers,
    upstream,
)
from lineage.graph.find_by_name import find_column, find_table

if TYPE_CHECKING:
    from lineage.graph.change_impact import Impact
    from lineage.graph.column_roles import Family, Partners, family, partners
    from lineage.graph.coverage import Description, descriptions
    from lineage.graph.row_origins import Grain, Origin, Provenance, RowProvenance, Step, grains
    from lineage.graph.shown_sql import expressions
    from lineage.graph.tags import flowing_tags

# These import sqlglot, which a stored graph does without.
_MODULES = {
    "change_impact": "Impact",
    "column_roles": "Family Partners family partners",
    "coverage": "Description descriptions",
    "row_origins": "Grain Origin Provenance RowProvenance Step grains",
    "shown_sql": "expressions",
    "tags": "flowing_tags",
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
