"""Giving a query a shape that Spark and Trino can plan. Each pass keeps PostgreSQL's meaning.

The passes run on the typed tree, before `rewriting` turns its expressions into the engine's text.
"""

from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage.compiler.dialects.marks import is_lowered
from lineage.compiler.dialects.reshaping import clauses, sources, subqueries
from lineage.compiler.dialects.reshaping.correlation import decorrelate
from lineage.compiler.dialects.reshaping.functions import inline_functions
from lineage.compiler.dialects.reshaping.grouping import (
    group_before_reading,
    refuse_outer_aggregates,
)
from lineage.compiler.dialects.reshaping.jsonb import compare_by_value
from lineage.compiler.dialects.reshaping.rounding import mark_rounded
from lineage.model import Project

Pass = Callable[[exp.Select], None]

_BEFORE_FUNCTIONS = (
    clauses.order_by_outputs,
    subqueries.unwrap,
    group_before_reading,
    refuse_outer_aggregates,
)
_AFTER_FUNCTIONS = (
    clauses.first_of_each,
    clauses.interval_frames,
    sources.open_first_item,
    sources.rows_to_from,
    sources.cross_joins,
    sources.operands_first,
)


def reshape(tree: exp.Expr, project: Project, own_passes: Sequence[Pass]) -> None:
    """Apply the shared passes and then one engine's own, in place. Raises Unsupported."""
    mark_rounded(tree)
    _apply(_BEFORE_FUNCTIONS, tree)
    inline_functions(tree, project)
    mark_rounded(tree)
    compare_by_value(tree)
    subqueries.simplify(tree)
    _apply(_AFTER_FUNCTIONS, tree)
    decorrelate(tree)
    _apply(own_passes, tree)


def _apply(passes: Sequence[Pass], tree: exp.Expr) -> None:
    for step in passes:
        for select in list(tree.find_all(exp.Select)):
            if not is_lowered(select):
                step(select)
