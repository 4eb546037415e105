"""Giving a query a shape that Spark and Trino can plan. Each pass keeps PostgreSQL's meaning.

The passes run on the typed tree, before expressions/ turns its expressions into the engine's text.
`rewrite_queries` lists them in order. DuckDB takes only `compare_by_value` and
`group_before_windows` from here.
"""

from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage.model import Project
from lineage.transpile.prepare import is_lowered
from lineage.transpile.queries import flatten_joins, order_and_frames, subqueries
from lineage.transpile.queries.decorrelate import decorrelate
from lineage.transpile.queries.filter_first import branch_first
from lineage.transpile.queries.flatten_joins import inline_functions
from lineage.transpile.queries.jsonb import compare_by_value
from lineage.transpile.queries.nest_select import group_before_reading, refuse_outer_aggregates
from lineage.transpile.queries.rounding import mark_rounded

Pass = Callable[[exp.Select], None]

_BEFORE_FUNCTIONS = (
    order_and_frames.order_by_outputs,
    subqueries.unwrap,
    group_before_reading,
    refuse_outer_aggregates,
)
_AFTER_FUNCTIONS = (
    order_and_frames.first_of_each,
    order_and_frames.interval_frames,
    flatten_joins.open_first_item,
    flatten_joins.rows_to_from,
    flatten_joins.cross_joins,
    flatten_joins.operands_first,
)


def rewrite_queries(tree: exp.Expr, project: Project, own_passes: Sequence[Pass]) -> None:
    """Apply the shared passes and then one engine's own, in place. Raises Unsupported."""
    mark_rounded(tree)
    _apply(_BEFORE_FUNCTIONS, tree)
    branch_first(tree, project)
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
