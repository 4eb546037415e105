"""What was not followed, so that it is never reported as known."""

import csv
import re
from dataclasses import dataclass, field
from typing import Any, Self

from lineage.model.diagnostics import Diagnostic, Location
from lineage.model.masking import masked_text

_QUOTED_SQL = re.compile(r' near ".*', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Gap:
    """A statement, function body or model whose effect on the data is not known.

    It may name tables that the project lacks, since nothing else reads or defines them.
    """

    location: Location
    reason: str
    """A sentence that holds no value from the statement."""
    fix: str = ""
    reads: tuple[str, ...] = ()
    """The tables that it names, any column of which may reach the tables that it writes."""
    writes: tuple[str, ...] = ()
    """The tables whose rows or values it could decide."""
    is_error: bool = False
    """The model is at fault; otherwise it is valid, and beyond what we follow."""
    changes_rows: bool = True
    """False if a run still gives the right rows, as beside a procedure that nothing calls."""
    reads_any: bool = False
    writes_any: bool = False
    """It builds a table's name as it runs. Linking then lists each table that this could be."""
    columns: tuple[tuple[str, str], ...] = ()
    """Tables and columns. Of a table that is named here, it decides only these columns."""
    function: str = ""
    """The function whose body this is. Linking adds the tables that call it to `writes`."""
    checksum: str = field(default="", repr=False)
    """Changes with its code, and not with its place or layout. To compare, never to show."""
    error: Diagnostic | None = field(default=None, repr=False)
    """The whole message, which may quote the statement."""

    @classmethod
    def of_error(cls, error: Diagnostic, at: Location, **known: Any) -> Self:
        """`at` stands in where the error has no place."""
        reason = masked_text(_QUOTED_SQL.sub("", error.message))
        return cls(error.location or at, reason, error.fix, is_error=True, error=error, **known)

    def __str__(self) -> str:
        return f"{self.location}: {self.reason}"

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.writes, *self.reads)))

    @property
    def diagnostic(self) -> Diagnostic:
        return self.error or Diagnostic(
            self.reason, self.location, self.fix, "error" if self.is_error else "warning"
        )

    @property
    def document(self) -> dict[str, Any]:
        """As JSON lists it."""
        return {
            "location": str(self.location),
            "reason": self.reason,
            "tables": self.tables,
            "reads": self.reads,
            "writes": self.writes,
            "error": self.is_error,
        }

    def decides(self, table: str, column: str | None) -> bool:
        """Whether it could decide this column of a table that it writes; with None, its rows."""
        return (table, column) in self.columns or all(table != name for name, _ in self.columns)


def name_parts(name: str) -> tuple[str | None, str]:
    """The schema and the relation of a table of which only the name is known."""
    *schema, relation = next(csv.reader([name], delimiter="."))
    return ".".join(schema) or None, relation
