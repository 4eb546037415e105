"""The operator for a table's key checks, which stand outside its query."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.incoming import Incoming
from lineage.trace.plan.rows import Rows
from lineage.trace.plan.variables import Variable


@dataclass(frozen=True, eq=False)
class Judged(Rows):
    """A table's incoming rows with the verdict of its key checks."""

    input: Rows
    incoming: Incoming
    names: Mapping[str, Variable]
    """The input's column for each of the table's."""
    verdict: Mapping[str, Variable]
    """By the names in `compiler.keys`."""

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return (self.input,)

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        return (*self.names.values(), *self.verdict.values())

    def sql(self) -> exp.Select:
        named = {name: variable.node() for name, variable in self.names.items()}
        rows = trees.select(named, trees.aliased(self.input.sql(), "lineage_rows"))
        values = {
            variable.name: trees.column(name, "lineage_judged", variable.type)
            for name, variable in (*self.names.items(), *self.verdict.items())
        }
        judged = keys.judged_rows(self.incoming, rows)
        return trees.select(values, trees.aliased(judged, "lineage_judged"))
