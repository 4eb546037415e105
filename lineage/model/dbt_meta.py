"""What the dbt target writes into a project beside its SQL, and the dbt reader takes back."""

from dataclasses import dataclass
from hashlib import sha256

from lineage.model.loading import FileName, FileSource, RecordNumber

IMPLIED_CAST = "lineage: implied cast"
"""A comment after a cast that the model did not write. The value is still a copy."""
HELD: dict[str, FileSource] = {"file": FileName(), "record": RecordNumber()}


@dataclass(frozen=True, slots=True)
class TableMeta:
    """`meta.lineage` of a model or a source."""

    default_schema: bool = False
    """The table's name has no schema, though dbt gives it the profile's."""
    keeps_case: bool = False
    """Its name or a column's has capitals, which count even if the warehouse ignores case."""
    columns: tuple[tuple[str, str], ...] = ()
    """All those of a source, with their PostgreSQL types. They serve where there is no catalog."""
    query: str = ""
    """The CTE that holds the table's own query, if more SQL follows it."""
    checksum: str = ""
    """Of the model's file, below its first line."""
    borrowed: tuple[str, ...] = ()
    """Outputs of that CTE that only the key checks read."""
    outputs: tuple[str, ...] = ()
    """The names of its other outputs, if some differ only in case: the CTE numbers those."""
    rows: str = ""
    """Which rows the key checks leave, in words."""


@dataclass(frozen=True, slots=True)
class ColumnMeta:
    """`meta.lineage` of a column."""

    generated: str = ""
    decided_by: tuple[str, ...] = ()
    holds: str = ""
    """A key of HELD."""
    computed: str = ""
    parameters: tuple[str, ...] = ()


def checksum_of(code: str) -> str:
    return sha256(" ".join(code.split()).encode(errors="replace")).hexdigest()[:16]
