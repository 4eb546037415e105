"""A run's schedule: one step for each table, which says what goes and what is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lineage.compiler.indexes_and_triggers import Attachment
from lineage.compiler.statements import Statements
from lineage.compiler.working_tables import StepStatements
from lineage.ingest import DataFile
from lineage.model import Table
from lineage.runtime.bookkeeping.ledger import FileEntry, TableEntry
from lineage.runtime.stream_files import Content
from lineage.transpile import Support


@dataclass(frozen=True, slots=True)
class Options:
    """Those of `lineage run`."""

    tables: Sequence[str] = ()
    incremental: bool = False
    replace: bool = False
    reset: bool = False


@dataclass(slots=True)
class Step:
    """One table, with its journal."""

    sql: Statements
    attachments: Mapping[Table, list[Attachment]]
    creates: bool = False
    moves_rows: bool = False
    """A loaded table is created again in a new layout, and takes its rows along."""
    starts_over: bool = False
    """The table stays, and all its rows go."""
    replaced: list[str] = field(default_factory=list)
    """The files whose rows go."""
    files: dict[DataFile, Content] = field(default_factory=dict)
    """Those to load."""
    present: Sequence[DataFile] = ()
    """All that the data folders have for the table."""
    in_place_of: Mapping[str, str] = field(default_factory=dict)
    """For a new file, the vanished one whose place it takes."""
    moved_entries: list[TableEntry | FileEntry] = field(default_factory=list)
    """While its rows are set aside: what the bookkeeping said of them."""

    @property
    def table(self) -> Table:
        return self.sql.table

    @property
    def is_dropped(self) -> bool:
        return self.creates or self.moves_rows

    @property
    def loses_rows(self) -> bool:
        return self.creates or self.starts_over or bool(self.replaced)


@dataclass(frozen=True, slots=True)
class Schedule:
    steps: Mapping[str, Step]
    """In the order of building."""
    supports: list[Support]
    abandoned: set[str]
    """The tables of an earlier model that are to be dropped."""
    options: Options
    script_steps: Sequence[StepStatements] = ()
