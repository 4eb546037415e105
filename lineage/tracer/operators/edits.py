"""A version's new values, apart for the rows that its statement hit and for those that it left."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sqlglot import exp

from lineage.model.versions import HIT
from lineage.sql import trees
from lineage.tracer.operators.rows_and_columns import Stability, Variable, stability


class Way(NamedTuple):
    """In the rows where `test` holds, each variable takes one of the branches of its CASE."""

    test: exp.Expr
    values: Mapping[Variable, exp.Expr]
    hit: exp.Expr | None

    def read(self, values: Mapping[Variable, exp.Expr]) -> dict[Variable, exp.Expr]:
        """For each of the values that gave this way, all that it depends on in these rows."""
        parts = {one: (*hits(values[one]), taken) for one, taken in self.values.items()}
        read = {one: exp.Tuple(expressions=[part.copy() for part in parts[one]]) for one in parts}
        return {**values, **read}


def hits(value: exp.Expr) -> list[exp.Expr]:
    """The tests of a value that an UPDATE may set: one, or one for each WHEN of a MERGE."""
    tests = [one.this for one in value.args["ifs"]] if isinstance(value, exp.Case) else []
    is_edit = all(test.meta_get(HIT) and stability(test) < Stability.VOLATILE for test in tests)
    return tests if is_edit else []


def ways(values: Mapping[Variable, exp.Expr]) -> Iterator[Way]:
    """Nothing, if no statement sets any of them in only some rows. No row has two hits."""
    edited = {variable: value for variable, value in values.items() if hits(value)}
    tests = list(dict.fromkeys(test for value in edited.values() for test in hits(value)))
    for hit in (*tests, None) if tests else ():
        taken = {
            variable: next(
                (one.args["true"] for one in value.args["ifs"] if one.this == hit),
                value.args["default"],
            )
            for variable, value in edited.items()
        }
        yield Way(
            hit.copy() if hit else is_not_true(trees.any_of(t.copy() for t in tests)), taken, hit
        )


def is_not_true(test: exp.Expr) -> exp.Expr:
    return exp.Not(this=exp.Coalesce(this=test.copy(), expressions=[exp.false()]))
