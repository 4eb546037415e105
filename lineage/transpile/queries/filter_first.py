"""PostgreSQL computes an aggregate's operands only for the rows that pass its FILTER.

DuckDB computes them for all rows, and so would fail on `sum(60 / v) FILTER (WHERE v <> 0)`.
In the same way, the engines compute a function's subqueries in a branch that is not taken.
"""

from collections.abc import Iterator

from sqlglot import exp

from lineage.model import Project
from lineage.sql import trees
from lineage.sql.annotations import set_type, type_of
from lineage.sql.calls import Volatility, volatility
from lineage.sql.trees import when
from lineage.transpile.prepare import is_lowered
from lineage.transpile.user_functions import body_of, called_function

_LONGEST_TEST = 2000


def filter_first(tree: exp.Expr) -> None:
    for node in reversed(list(tree.find_all(exp.Filter))):
        test, call = node.expression.this, node.this
        if is_lowered(node) or Volatility.EACH_CALL in map(volatility, test.walk()):
            continue  # a second try of the test could pass other rows
        for value in list(
            _computed(call.expression if isinstance(call, exp.WithinGroup) else call)
        ):
            value.replace(set_type(when(test.copy(), value.copy()), type_of(value)))


def branch_first(tree: exp.Expr, project: Project) -> None:
    """`CASE WHEN n <> 0 THEN f(n) END` calls a procedural function only where n is not 0."""
    for call in list(tree.find_all(exp.Anonymous, bfs=False)):
        function = None if is_lowered(call) else called_function(call)
        whole = call.parent if isinstance(call.parent, exp.Dot) else call
        test = _is_reached(whole) if function and function.lowering else None
        if not (function and test and body_of(function, project, call).args.get("from_")):
            continue
        is_tied = any(one.find(exp.Window, exp.Star) for one in (test, call))  # to their query
        if not (is_tied or any(map(volatility, test.walk())) or trees.size(test) > _LONGEST_TEST):
            rows = trees.aliased(trees.select({"reached": test}), "lineage_branch")
            holder = whole.replace(set_type(exp.Subquery(), type_of(call)))
            holder.set(
                "this",
                trees.select({"value": whole}, rows, trees.column("reached", "lineage_branch")),
            )


def _is_reached(node: exp.Expr) -> exp.Expr | None:
    """A test for the rows in which CASE and COALESCE come to this node, unless all do."""
    test = None
    while (parent := node.parent) and not isinstance(parent, (exp.Query, exp.AggFunc, exp.Window)):
        if isinstance(parent, exp.Coalesce):
            operands = list(parent.iter_expressions())
            for earlier in operands[: [*map(id, operands)].index(id(node))][::-1]:
                test = when(trees.is_null(exp.Paren(this=earlier.copy())), test or exp.true())
        elif isinstance(parent, exp.If) or (
            isinstance(parent, exp.Case) and node.arg_key == "default"
        ):
            case = parent if isinstance(parent, exp.Case) else parent.parent or parent
            earlier_tests = [
                one.this for one in case.args["ifs"][: None if case is parent else parent.index]
            ]
            branches = [(one.copy(), exp.false()) for one in earlier_tests]
            if node.arg_key == "true":
                test = trees.case(*branches, (parent.this.copy(), test or exp.true()))
            elif branches:
                test = trees.case(*branches, otherwise=test or exp.true())
            if test and case.this and (branches or node.arg_key == "true"):
                test.set("this", case.this.copy())
        node = parent
    return test


def _computed(call: exp.Expr) -> Iterator[exp.Expr]:
    """The operands and sort keys that are computed from each row."""
    for part in call.iter_expressions():
        if isinstance(part, (exp.Distinct, exp.Order, exp.Ordered, exp.Paren, exp.Tuple)):
            yield from _computed(part)
        elif type_of(part) and part.find(exp.Column) and not isinstance(part, exp.Column):
            yield part
