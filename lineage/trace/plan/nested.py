"""Queries inside expressions, which have plans of their own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sqlglot import exp

from lineage.trace.plan.operators import Source
from lineage.trace.plan.rows import Rows
from lineage.trace.plan.variables import Variable


@dataclass(frozen=True, eq=False)
class Nested:
    """A subquery, or a SQL function's body, inside an expression."""

    rows: Rows
    outputs: tuple[Variable, ...]
    matched: Rows
    """For ORDER BY ... LIMIT 1, the rows among which it chose. Otherwise `rows`."""
    is_coarse: bool = False
    """It makes several rows of one, and we cannot tell which of its own gave which."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def reads_tables(self) -> bool:
        waiting = [self.rows]
        for rows in waiting:
            values = [*rows.computed.values(), *rows.deciding]
            if isinstance(rows, Source) or any(nested.reads_tables for nested in nested_in(values)):
                return True
            waiting += rows.inputs
        return False


def nested_at(node: exp.Expr) -> Nested | None:
    found: Nested | None = node.meta_get("nested")
    return found


def nested_in(expressions: Iterable[exp.Expr]) -> Iterator[Nested]:
    for expression in expressions:
        nodes = expression.dfs(prune=lambda node: isinstance(node, exp.Query))
        yield from filter(None, map(nested_at, nodes))
