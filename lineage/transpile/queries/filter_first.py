"""PostgreSQL computes an aggregate's operands only for the rows that pass its FILTER.

DuckDB computes them for all rows, and so would fail on `sum(60 / v) FILTER (WHERE v <> 0)`.
"""

from collections.abc import Iterator

from sqlglot import exp

from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import Volatility, volatility
from lineage.sql.trees import when
from lineage.transpile.prepare import is_lowered


def filter_first(tree: exp.Expr) -> None:
    for node in reversed(list(tree.find_all(exp.Filter))):
        test, call = node.expression.this, node.this
        if is_lowered(node) or Volatility.EACH_CALL in map(volatility, test.walk()):
            continue  # a second try of the test could pass other rows
        for value in list(
            _computed(call.expression if isinstance(call, exp.WithinGroup) else call)
        ):
            value.replace(set_type(when(test.copy(), value.copy()), type_of(value)))


def _computed(call: exp.Expr) -> Iterator[exp.Expr]:
    """The operands and sort keys that are computed from each row."""
    for part in call.iter_expressions():
        if isinstance(part, (exp.Distinct, exp.Order, exp.Ordered, exp.Paren, exp.Tuple)):
            yield from _computed(part)
        elif type_of(part) and part.find(exp.Column) and not isinstance(part, exp.Column):
            yield part
