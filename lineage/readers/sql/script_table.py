"""A table as the statements so far describe it, with its writes and its changes of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Column, DataType, Index, Location, TableKind
from lineage.model.loading import Copy
from lineage.model.table import Constraint
from lineage.model.versions import Effect
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.run_order import Place


@dataclass(eq=False)
class Reference:
    """A table's name where a statement uses it."""

    name: Name
    location: Location
    search_path: tuple[str, ...]
    table: "ScriptTable | None"
    """The table that had this name by then."""
    node: exp.Table | None = None
    edits_seen: int = 0
    """How many of that table's edits came before."""
    heirs: "dict[ScriptTable, bool] | None" = None
    """In a write: the tables that inherited from it by then, and whether each had been filled."""
    leftover: "ScriptTable | None" = None
    """A temporary table of this name that an earlier file has left."""


class TimeSetting(NamedTuple):
    name: str
    value: str
    """Empty if it is the one that a run has."""
    location: Location


@dataclass(eq=False)
class Counter:
    """A sequence, also that of a serial or an identity column."""

    name: str
    start: int = 1
    increment: int = 1

    def __deepcopy__(self, memo: object) -> "Counter":
        return self  # it stands in the `meta` of its calls


class Conflict(NamedTuple):
    """What an INSERT does with a row whose key is taken."""

    columns: frozenset[str]
    constraint: str
    """With neither, any key counts."""
    replaces: bool
    update: "Write"
    """Its new values, from `excluded` and the table. For DO NOTHING, it sets no column."""


@dataclass(eq=False)
class Write:
    """A query that gives a table's new rows, or those of its rows that change or go."""

    query: exp.Query
    location: Location
    references: list[Reference]
    columns: tuple[str, ...] = ()
    by_name: bool = False
    is_empty: bool = False
    constants: dict[str, exp.Expr] = field(default_factory=dict)
    """Columns that the statement sets itself, as in PARTITION (year = 2020)."""
    edits_seen: int | None = None
    """How many of the table's edits came before. None if the table itself came later."""
    number: int | None = None
    """How many writes of any table came before."""
    time_settings: tuple[TimeSetting, ...] = ()
    bounds: Constraint | None = None
    """For a write that named a partition, what each of its rows must meet."""
    place: Place = field(default_factory=Place)
    verb: str = "INSERT"
    effect: Effect = Effect.INSERT
    partial: bool = False
    ends: tuple[int, ...] = ()
    """As in `Version`."""
    is_idle: bool = False
    """It changes nothing in a run, which fills the table once and stops at a repeated key."""
    copy: Copy | None = None
    """For a LOAD that `run` can follow: its file and options."""
    table_then: "ScriptTable | None" = None
    """For a run: a copy of its table, with the keys and constraints that it had."""
    conflict: Conflict | None = None
    new_rows: "ScriptTable | None" = None
    """For a run: the step of its complete rows, if they are read more than once."""
    refusal: str = ""
    """What it depends on that cannot be run."""


@dataclass(frozen=True, eq=False)
class CopiedColumns:
    """The columns of another table, through LIKE, INHERITS, PARTITION OF or OF."""

    source: Reference
    keeps: frozenset[str] = frozenset()
    """What comes with them, as LIKE's INCLUDING names it."""


@dataclass(frozen=True, eq=False)
class ColumnEdit:
    """A change to one column. Without changes, the column is dropped."""

    column: str
    location: Location
    changes: dict[str, Any] | None
    adds: bool = False
    after: str | None = None
    """The column that it now follows; empty for none. With None it stays, or is added last."""


class Partition(NamedTuple):
    parent: Reference
    kind: Literal["default", "hash", "list", "range"]
    values: Sequence[exp.Expr] = ()
    """The list, the range's lower limits, or the modulus and the remainder."""
    upper: Sequence[exp.Expr] = ()


class ScriptForeignKey(NamedTuple):
    name: str
    columns: tuple[str, ...]
    table: Reference
    referenced: tuple[str, ...]
    holds: bool = True
    """False once it is dropped, and while it is NOT ENFORCED."""
    on_delete: str = ""
    on_update: str = ""
    """Each is CASCADE, SET NULL or SET DEFAULT."""
    since: int | None = None
    """The moment from which each statement must meet it. None if it may be deferred."""


@dataclass(eq=False)
class TypeRules:
    """What an enum or a domain asks of a value."""

    name: str
    location: Location
    base: DataType | None = None
    """None for an enum."""
    labels: list[str] = field(default_factory=list)
    constraints: tuple[Constraint, ...] = ()
    default: exp.Expr | None = None


@dataclass(eq=False)
class ScriptTable:
    """A table as the statements so far describe it. `finish_tables` makes a Table of it."""

    name: Name
    location: Location
    file: SourceFile
    search_path: tuple[str, ...]
    kind: TableKind = TableKind.TABLE
    temporary: bool = False
    columns: list[Column | CopiedColumns] = field(default_factory=list)
    edits: list[ColumnEdit] = field(default_factory=list)
    definition: Write | None = None
    inserts: list[Write] = field(default_factory=list)
    """The inserts that `run` can follow."""
    changes: list[Write] = field(default_factory=list)
    """All its other writes."""
    place: Place = field(default_factory=Place)
    """Where it was created."""
    label: str = ""
    """Set for a variable, or another step that no statement names: what pages call it."""
    changed_by: Sequence[Write] = ()
    """For a run: it holds the rows that these add, change or delete."""
    matched: dict[str, exp.Expr] = field(default_factory=dict)
    """Its further columns, which those writes take from other tables."""
    problem: str = ""
    """For a run: the error that stops it if this step has a row."""
    named: int = 0
    """When it got its name."""
    added_by_routines: tuple[str, ...] = ()
    """Columns that only routines add which nothing calls. `run` builds it without them."""
    is_kept_current: bool = False
    """Its engine runs its query again by itself."""
    may_be_dropped: bool = False
    hides_another: bool = False
    """It is temporary, and has the name of a permanent table."""
    views: "list[ScriptTable]" = field(default_factory=list)
    """The views that read it."""
    is_read: bool = False
    """A statement has taken rows from it."""
    is_file: bool = False
    """It stands for a file to which a statement exports rows."""
    primary_key: tuple[str, ...] = ()
    primary_key_name: str = ""
    dropped_primary_key: tuple[str, ...] = ()
    foreign_keys: list[ScriptForeignKey] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    constraints: tuple[Constraint, ...] = ()
    parents: tuple[Reference, ...] = ()
    """The tables from which it inherits."""
    children: "list[ScriptTable]" = field(default_factory=list)
    inherited_edits: tuple[tuple[int, ColumnEdit], ...] = ()
    """The columns that ancestors changed later, each after this many writes of any table."""
    partition_keys: list[exp.Expr] = field(default_factory=list)
    partition: Partition | None = None
    description: str = ""
    time_settings: tuple[TimeSetting, ...] = ()
    """The settings under which it was created or altered."""
    dropped_in: str = ""
    """The file that dropped it."""
    replaced: bool = False
    broken: bool = False
    declared: bool = True
    """False when only an INSERT names it."""

    @property
    def writes(self) -> list[Write]:
        """The writes from which `run` fills it."""
        return [self.definition, *self.inserts] if self.definition else self.inserts

    @property
    def all_writes(self) -> list[Write]:
        return [*self.writes, *self.changes]

    @property
    def own_columns(self) -> list[Column]:
        """The columns that its CREATE lists, without those that it copies from other tables."""
        return [column for column in self.columns if isinstance(column, Column)]

    @property
    def stored_names(self) -> list[str]:
        """The names of its own columns that are not generated."""
        return [column.name for column in self.own_columns if not column.generated]

    def type_of(self, name: str) -> DataType | None:
        return next((one.declared_type for one in self.own_columns if one.name == name), None)

    @property
    def is_step(self) -> bool:
        """It is gone when the scripts have ended."""
        return self.temporary or not self.is_there

    @property
    def is_unknown_to_run(self) -> bool:
        return bool(self.label or self.is_file or self.place.scheduled or self.is_external)

    @property
    def is_external(self) -> bool:
        """Statements change it, but none gives its columns."""
        return not (self.declared or self.inserts or self.label)

    def default_calls(self) -> Iterator[exp.Anonymous]:
        """The calls in the defaults that it has ever had, also through LIKE."""
        for entry in self.columns:
            if isinstance(entry, Column):
                yield from entry.default.find_all(exp.Anonymous) if entry.default else ()
            elif entry.source.table and "DEFAULTS" in entry.keeps:
                yield from entry.source.table.default_calls()
        for default in filter(None, ((edit.changes or {}).get("default") for edit in self.edits)):
            yield from default.find_all(exp.Anonymous)

    def keep_from_run(self) -> None:
        """Its inserts get their lineage, but make no query that `run` could build."""
        self.changes, self.inserts = [*self.inserts, *self.changes], []

    def descendants(self) -> "list[ScriptTable]":
        """The tables that now inherit from it, directly or not, each once."""
        _, *found = reachable([self], lambda table: (c for c in table.children if c.is_there))
        return found

    @property
    def is_there(self) -> bool:
        """A DROP in another file removes nothing, because files have no order."""
        return not self.replaced and self.dropped_in != self.file.name

    def references(self, *, in_run: bool = False) -> Iterator[Reference]:
        """The tables from which it takes rows or columns; or only those that `run` reads for it."""
        yield from (entry.source for entry in self.columns if isinstance(entry, CopiedColumns))
        for write in self.writes if in_run else self.all_writes:
            yield from write.references
