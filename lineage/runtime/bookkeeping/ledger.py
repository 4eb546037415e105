"""The bookkeeping tables: what was built, from which files, and with what account."""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeVar

from lineage.db import Engine
from lineage.model import fault

SCHEMA = "lineage"
FORMAT_VERSION = 2
_READABLE_FORMATS = range(1, FORMAT_VERSION + 1)

_TYPES: dict[object, str] = {
    str: "TEXT",
    str | None: "TEXT",
    int: "BIGINT",
    bool: "BOOLEAN",
    datetime: "TIMESTAMP",
}


@dataclass(frozen=True)
class _Entry:
    """One row of the bookkeeping table TABLE, whose first KEY columns identify it."""

    TABLE: ClassVar[str]
    KEY: ClassVar[int] = 1


@dataclass(frozen=True)
class RunEntry(_Entry):
    TABLE = "runs"
    run: int
    started_at: datetime


@dataclass(frozen=True)
class TableEntry(_Entry):
    TABLE = "tables"
    name: str
    is_loaded: bool
    definition: str
    """The table's fingerprint, which starts with its version."""
    inputs: str
    """The names of the tables that it needs, as JSON."""
    input_state: str
    """A checksum of their state when it was last filled or checked."""
    shape: str
    """Checksums of how the database described it, by which we know it as ours."""
    row_count: int
    """The rows that we put in."""
    run: int
    """The last run that changed its rows."""
    rows_hash: str = ""
    """The sum of the hashes of the rows that we put in, as outside_edits.py writes it."""


@dataclass(frozen=True)
class ObjectEntry(_Entry):
    TABLE, KEY = "objects", 3
    kind: str
    name: str
    owner: str
    """The table that it is or belongs to. For a function, its signature."""
    target: str
    """The table that a foreign key refers to."""
    checksum: str
    sql_name: str
    """For a table, view or index: its name in SQL, by which it is dropped."""
    removal: str
    """For any other object: the SQL that drops it."""
    position: int
    """Objects were created in this order, so they can be dropped in the reverse."""


@dataclass(frozen=True)
class FileEntry(_Entry):
    TABLE, KEY = "files", 2
    table_name: str
    file: str
    content_hash: str
    records_hash: str | None
    kept: int
    run: int


@dataclass(frozen=True)
class AccountEntry(_Entry):
    TABLE, KEY = "accounts", 5
    run: int
    table_name: str
    file: str
    """Empty for a table that is not loaded from files."""
    outcome: str
    """in, kept, journaled or dropped; under rules, also flagged, fired and purged."""
    reason: str
    row_count: int


@dataclass(frozen=True)
class LoadEntry(_Entry):
    TABLE, KEY = "loads", 3
    table_name: str
    file: str
    content_hash: str
    load: int
    revision: int
    loaded_at: datetime


@dataclass(frozen=True)
class ErasureEntry(_Entry):
    TABLE, KEY = "erasures", 2
    journal: str
    redacted: str
    """A column of the source. Empty for a purge."""
    is_done: bool


_ENTRIES = (RunEntry, TableEntry, ObjectEntry, FileEntry, AccountEntry, LoadEntry, ErasureEntry)
TABLES = ("format", *(entry.TABLE for entry in _ENTRIES))
E = TypeVar("E", bound=_Entry)


def utc_now() -> datetime:
    """Without a zone, as every time is stored."""
    return datetime.now(UTC).replace(tzinfo=None)


class Ledger:
    """Reads and writes the bookkeeping, within the engine's transaction."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._books = engine, engine.bookkeeping(SCHEMA, TABLES)
        self._format = _stored_format(self._books)
        self.exists = self._format is not None
        self.is_new = not self.exists
        self.tables = {entry.name: entry for entry in self.read(TableEntry)}
        self.objects = {(e.kind, e.name, e.owner): e for e in self.read(ObjectEntry)}
        self.erasures = {(e.journal, e.redacted): e for e in self.read(ErasureEntry)}
        self.files: dict[str, dict[str, FileEntry]] = {}
        for entry in self.read(FileEntry):
            self.files.setdefault(entry.table_name, {})[entry.file] = entry
        self._run: int | None = None
        self._position = max((entry.position for entry in self.objects.values()), default=0)

    def read(self, kind: type[E]) -> list[E]:
        columns = ", ".join(field.name for field in fields(kind))
        order = ", ".join(field.name for field in fields(kind)[: kind.KEY])
        query = f"SELECT {columns} FROM {SCHEMA}.{kind.TABLE} ORDER BY {order}"
        return [kind(*row) for row in self._books.rows(query)] if self.exists else []

    def create(self) -> None:
        if self.exists:
            return
        self._books.ensure_schema(SCHEMA)
        self._books.execute(f"CREATE TABLE {SCHEMA}.format AS SELECT {FORMAT_VERSION} AS version")
        for kind in _ENTRIES:
            columns = ", ".join(f"{field.name} {_TYPES[field.type]}" for field in fields(kind))
            self._books.execute(f"CREATE TABLE {SCHEMA}.{kind.TABLE} ({columns})")
        self.exists, self._format = True, FORMAT_VERSION

    def raise_format(self) -> None:
        """Before an entry is written that an earlier version would misread."""
        if self._format != FORMAT_VERSION:
            self._books.execute(f"UPDATE {SCHEMA}.format SET version = {FORMAT_VERSION}")
            self._format = FORMAT_VERSION

    def last_run(self) -> int:
        return int(self._books.value(f"SELECT COALESCE(MAX(run), 0) FROM {SCHEMA}.runs"))

    @property
    def run(self) -> int:
        """This run's number. It is entered on first use, so an idle run leaves no trace."""
        if self._run is None:
            self._run = 1 + self.last_run()
            self.add([RunEntry(self._run, utc_now())])
        return self._run

    def add(self, entries: Iterable[E]) -> None:
        """All of one kind. DuckDB takes a list for each column much faster than many rows."""
        if not (listed := list(entries)):
            return
        columns, table = fields(listed[0]), f"{SCHEMA}.{listed[0].TABLE}"
        lists = (f"UNNEST(${n}::{_TYPES[field.type]}[])" for n, field in enumerate(columns, 1))
        values = [[getattr(entry, field.name) for entry in listed] for field in columns]
        self._books.execute(f"INSERT INTO {table} SELECT {', '.join(lists)}", values)
        for entry in listed:
            if place := self._place(entry):
                place[0][place[1]] = entry

    def remove(self, entry: _Entry) -> None:
        key = [field.name for field in fields(entry)[: entry.KEY]]
        same = " AND ".join(f"{name} = ${number}" for number, name in enumerate(key, 1))
        statement = f"DELETE FROM {SCHEMA}.{entry.TABLE} WHERE {same}"
        self._books.execute(statement, astuple(entry)[: entry.KEY])
        if place := self._place(entry):
            del place[0][place[1]]

    def put(self, entry: TableEntry | ObjectEntry | ErasureEntry) -> None:
        """Add an entry, in the place of one with its key."""
        place = self._place(entry)
        before = place and place[0].get(place[1])
        if before != entry:
            if before:
                self.remove(before)
            self.add([entry])

    def enter(
        self,
        kind: str,
        name: str,
        owner: str,
        checksum: str,
        *,
        sql_name: str = "",
        removal: str = "",
        target: str = "",
    ) -> None:
        """Add the entry of an object that has just been created."""
        self._position += 1
        self.put(
            ObjectEntry(str(kind), name, owner, target, checksum, sql_name, removal, self._position)
        )

    def note(self, kind: str, name: str) -> str:
        """A short text about a table or function, kept among the objects; or else empty."""
        entry = self.objects.get((kind, name, ""))
        return entry.checksum if entry else ""

    def set_note(self, kind: str, name: str, text: str) -> None:
        if text != self.note(kind, name):
            self.enter(kind, name, "", text)

    def newest_first(self, matches: Callable[[ObjectEntry], bool]) -> list[ObjectEntry]:
        """An order to drop these objects in."""
        return sorted(filter(matches, self.objects.values()), key=lambda entry: -entry.position)

    def _place(self, entry: _Entry) -> tuple[dict[Any, Any], object] | None:
        """The mapping that holds such entries in memory, and this one's key in it."""
        match entry:
            case TableEntry():
                return self.tables, entry.name
            case ObjectEntry():
                return self.objects, (entry.kind, entry.name, entry.owner)
            case ErasureEntry():
                return self.erasures, (entry.journal, entry.redacted)
            case FileEntry():
                return self.files.setdefault(entry.table_name, {}), entry.file
        return None


def _stored_format(engine: Engine) -> int | None:
    """None for a database without bookkeeping. Raises LineageError for one that we cannot read."""
    found = engine.rows(
        "SELECT table_name FROM information_schema.tables "
        f"WHERE table_schema = '{SCHEMA}' AND table_catalog = current_database()"
    )
    present = {name for (name,) in found} & set(TABLES)
    if not present:
        return None
    versions = engine.rows(f"SELECT * FROM {SCHEMA}.format") if "format" in present else []
    number = versions[0][0] if len(versions) == 1 and isinstance(versions[0][0], int) else None
    if number in _READABLE_FORMATS and len(present) == len(TABLES):
        return number
    if number is not None and number not in _READABLE_FORMATS:
        raise fault(
            f"{engine.label} keeps its bookkeeping in format {number}, "
            f"and this version of lineage reads format {FORMAT_VERSION}",
            fix="use the version of lineage that built it, or build a new database",
        )
    if number is not None:
        raise fault(
            f"the bookkeeping of {engine.label} lacks {SCHEMA}.{min(set(TABLES) - present)}: "
            "another version of lineage built it, or that table was dropped",
            fix="use the version of lineage that built it, or build a new database",
        )
    raise fault(
        f'the schema "{SCHEMA}" of {engine.label} has a table "{min(present)}", '
        "but is not our bookkeeping, or not all of it",
        fix="rename that schema, or use another database",
    )
