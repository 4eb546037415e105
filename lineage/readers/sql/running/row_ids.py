"""`ctid` and `rowid`, by which scripts tell equal rows apart, as a hidden column of each version.

So they order the rows alike on every engine, and the tracer can compute them again.
"""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import Column, Location
from lineage.model.datatype import BIGINT, TEXT
from lineage.readers.sql.script_table import Write
from lineage.sql import trees
from lineage.sql.traits import Traits

ROW_ID = "lineage_row_id"
_MOST_ROWS = 10**12


def named_in(write: Write, traits: Traits) -> list[exp.Identifier]:
    return [one for one in write.query.find_all(exp.Identifier) if one.name == traits.row_id]


class RowIds:
    """The row ids of a table with these writes."""

    def __init__(self, writes: Sequence[Write], traits: Traits, at: Location) -> None:
        self._moves = traits.native
        """PostgreSQL puts an updated row after all others."""
        self._turns = {write: turn for turn, write in enumerate(writes)}
        self._turns |= {w.conflict.update: self._turns[w] for w in writes if w.conflict}
        self.column = Column(ROW_ID, at, TEXT if self._moves else BIGINT, hidden=True)

    def of_new(self, write: Write, position: exp.Expr) -> exp.Expr:
        if self._moves:
            return self._after(write, trees.cast(position + _MOST_ROWS, TEXT))
        return position + (self._turns[write] * _MOST_ROWS - 1)

    def of_updated(self, write: Write, alias: str) -> dict[str, exp.Expr]:
        return {ROW_ID: self._after(write, trees.column(ROW_ID, alias))} if self._moves else {}

    def _after(self, write: Write, rest: exp.Expr) -> exp.Expr:
        return exp.DPipe(this=trees.literal(f"{self._turns[write]:06}"), expression=rest)
