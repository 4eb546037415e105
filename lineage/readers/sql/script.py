"""The tables, writes, types and routines that the statements have made so far."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Column, DataType, Diagnostics, Function, Gap, Index, Location, TableKind
from lineage.model.table import Constraint
from lineage.model.versions import Effect
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.run_order import Place, RunOrder
from lineage.readers.sql.variables import Variables
from lineage.sql.dialects import Traits, traits_of
from lineage.sql.names import table_key, table_references
from lineage.sql.parse.depth_limits import is_shallow, too_deep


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
    """The column that a new one follows; empty for none, and None for the last."""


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
    """Those that `run` can follow."""
    changes: list[Write] = field(default_factory=list)
    """All its other writes."""
    place: Place = field(default_factory=Place)
    """Where it was created."""
    label: str = ""
    """Set for a variable, or another step that no statement names: what pages call it."""
    named: int = 0
    """When it got its name."""
    added_by_routines: tuple[str, ...] = ()
    """Columns that only routines add which nothing calls. `run` builds it without them."""
    is_kept_current: bool = False
    """Its engine runs its query again by itself."""
    may_be_dropped: bool = False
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
    """Those under which it was created or altered."""
    dropped_in: str = ""
    """The file that dropped it."""
    replaced: bool = False
    broken: bool = False
    declared: bool = True
    """False when only an INSERT names it."""

    @property
    def writes(self) -> list[Write]:
        """Those of which `run` fills it."""
        return [self.definition, *self.inserts] if self.definition else self.inserts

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
        for write in self.writes if in_run else (*self.writes, *self.changes):
            yield from write.references


@dataclass(eq=False)
class Code:
    """What a statement or a routine names, and where it looks for those names."""

    mentions: Mentions
    search_path: tuple[str, ...]
    checksum: str
    routine: str = ""
    """The name by which other code runs it."""


@dataclass(eq=False)
class Unfollowed:
    """A gap, before all tables and routines are known."""

    gap: Gap
    codes: list[Code] = field(default_factory=list)
    tables: dict[Name, list[Reference]] = field(default_factory=dict)
    """What each name meant when the statement ran."""
    earlier_routines: list[Code] = field(default_factory=list)
    """Those that it called, as they were then."""
    fired_by: Name | None = None
    """For a trigger or a rule, its table."""
    is_followed: bool = False
    """It has lineage, and is a gap only to `run` and `trace`."""
    needs_writes: bool = False
    """It is no gap unless it turns out to write."""
    unless: Callable[[ScriptTable], object] | None = None
    """It is no gap if its tables turn out to be those of SQL files, and this holds for them."""


@dataclass
class Script:
    dialect: str
    definitions: Definitions
    diagnostics: Diagnostics
    tables: list[ScriptTable] = field(default_factory=list)
    functions: dict[tuple[str, ...], Function] = field(default_factory=dict)
    """By name and parameter types."""
    retired_functions: set[Function] = field(default_factory=set)
    """Those that were renamed, and that earlier statements still call by their old names."""
    waiting: list[tuple[Reference, Callable[[ScriptTable], None], str]] = field(
        default_factory=list
    )
    """Changes to tables that a later statement or another file may create."""
    inserts: list[tuple[Reference, ScriptTable, Callable[[ScriptTable], None]]] = field(
        default_factory=list
    )
    """The same for inserts, each with the table to add if none is created."""
    unfollowed: list[Unfollowed] = field(default_factory=list)
    """Statements and routines that become gaps once every table is known."""
    routines: dict[str, dict[object, Function | Code]] = field(default_factory=dict)
    """Functions, procedures and prepared statements, by their last name in lower case."""
    named_by_gaps: list[Reference] = field(default_factory=list)
    """Their tables are kept, even if they are dropped later."""
    caseless_schemas: set[str] = field(default_factory=set)
    """BigQuery's datasets with `is_case_insensitive`, in lower case."""
    type_rules: dict[str, TypeRules] = field(default_factory=dict)
    write_count: int = 0
    writes_before: dict[Location, int] = field(default_factory=dict)
    """For the place of each constraint that is NOT VALID, how many writes came before it."""
    database: str = ""
    search_path: tuple[str, ...] = ()
    own_schema: str = ""
    """That of the running routine, where it is only searched."""
    time_settings: tuple[TimeSetting, ...] = ()
    """Those of the session that differ from a run's."""
    variables: Variables = field(default_factory=Variables)
    order: RunOrder = field(default_factory=RunOrder)
    last_steps: list[Callable[[], None]] = field(default_factory=list)
    """What is left to read after all files."""
    after_write: list[Callable[[str, Reference, Callable[[str], ScriptTable]], None]] = field(
        default_factory=list
    )
    """Each is told a write's event and table, and can ask for its "new" or its "old" rows."""
    filled_early: set[str] = field(default_factory=set)
    """The last names of the tables that got rows before they were made."""
    uses: list[tuple[int, Reference, bool]] = field(default_factory=list)
    """Each table that a write names, with the write's number and whether it is the one written."""
    _by_relation: dict[str, list[ScriptTable]] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        return traits_of(self.dialect)

    @cached_property
    def made_before(self) -> set[str]:
        """The tables of the files in other dialects."""
        return {table.name for table in self.definitions.tables}

    def key(self, name: str) -> str:
        return table_key(name, self.dialect)

    def schema_key(self, schema: str) -> str:
        key = self.key(schema)
        return "public" if key == self.traits.default_schema else key

    def placed(self, name: Name) -> Name:
        """Where a new object of this name goes."""
        path = (s for s in self.search_path if s not in ("pg_catalog", self.own_schema))
        schema = name.schema or next(path, "public")
        return Name(name.database or self.database, schema, name.relation)

    def find(self, name: Name, search_path: tuple[str, ...] = ()) -> ScriptTable | None:
        """The latest table of this name."""
        namesakes = self._by_relation.get(name.relation.lower(), [])
        namesakes[:] = [table for table in namesakes if not table.replaced]
        if namesakes and namesakes[0].label:
            return namesakes[0]
        scheduled = self.order.here.scheduled
        for schema in name.schemas(search_path):
            key = str.lower if schema.lower() in self.caseless_schemas else self.key
            found = [
                table
                for table in namesakes
                if key(table.name.relation) == key(name.relation)
                and key(self.schema_key(table.name.schema)) == key(self.schema_key(schema))
                and not (table.is_step and table.place.scheduled not in (0, scheduled))
                and self.key(table.name.database or name.database)
                == self.key(name.database or table.name.database)
            ]
            if found:
                exact = [table for table in found if table.name.database == name.database]
                return (exact or found)[-1] if exact or len(found) == 1 else None
        return None

    def add(self, table: ScriptTable) -> None:
        if not table.place.file and not table.place.scheduled:
            table.place = self.order.here
        table.named = self.order.next_count()
        self.tables.append(table)
        self._by_relation.setdefault(table.name.relation.lower(), []).append(table)
        for parent in table.parents:
            self.adopt(parent, table)

    def adopt(self, parent: Reference, child: ScriptTable) -> None:
        if parent.table:
            parent.table.children.append(child)
        else:
            self.waiting.append((parent, lambda found: found.children.append(child), ""))

    def rename(self, table: ScriptTable, name: Name) -> None:
        self._by_relation[table.name.relation.lower()].remove(table)
        if (old := self.find(name)) and old.dropped_in:
            old.replaced = True
        table.name, table.named = name, self.order.next_count()
        self._by_relation.setdefault(name.relation.lower(), []).append(table)

    def refer(self, name: Name, at: Location, node: exp.Table | None = None) -> Reference:
        name = name._replace(database=name.database or self.database)
        table = self.find(name, self.search_path)
        if not table or table.dropped_in:
            return Reference(name, at, self.search_path, None, node)
        if table.temporary and not table.label and table.place.file != self.order.here.file:
            return Reference(name, at, self.search_path, None, node, leftover=table)
        return Reference(name, at, self.search_path, table, node, len(table.edits))

    def target(self, reference: Reference) -> ScriptTable | None:
        """The table that a reference means, once every statement has been read."""
        table = reference.table or self.find(reference.name, reference.search_path)
        return reference.leftover or table if not table or table.temporary else table

    def tables_between(self, first: int, last: int) -> tuple[list[Reference], list[Reference]]:
        """The permanent tables that the writes between two moments read, and those they wrote."""
        start, end = (bisect(self.uses, at, key=lambda use: use[0]) for at in (first, last))
        found: tuple[list[Reference], list[Reference]] = [], []
        for _, reference, is_written in self.uses[start:end]:
            if not ((table := self.target(reference)) and table.is_step):
                found[is_written].append(reference)
        return found

    def new_write(self, query: exp.Query, at: Location, columns: tuple[str, ...] = ()) -> Write:
        written, query = query, self.variables.around(query)
        if query is not written and not is_shallow(list(query.dfs())):
            raise too_deep(at)
        references = [
            self.refer(Name.of_node(node), at, node)
            for node in table_references(query, self.dialect)
        ]
        for reference in references:
            if reference.table:
                reference.heirs = {
                    heir: bool(heir.writes) for heir in reference.table.descendants()
                }
        number, self.write_count = self.write_count, self.write_count + 1
        write = Write(query, at, references, columns, number=number, place=self.order.next_place())
        write.time_settings = self.time_settings
        self.uses += ((write.place.number, reference, False) for reference in references)
        return write

    def change(
        self, name: Name, at: Location, change: Callable[[ScriptTable], None], statement: str = ""
    ) -> None:
        """Change a table now, or at the end if it is not made yet.

        A named `statement` is reported if the table is never made.
        """
        reference = self.refer(name, at)
        if self.order.here.scheduled and not (reference.table and reference.table.place.scheduled):
            return  # `run` builds the table as the files declare it
        if reference.table:
            change(reference.table)
        else:
            self.waiting.append((reference, change, statement))
