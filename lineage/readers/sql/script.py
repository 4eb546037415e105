"""The tables, writes, types and routines that the statements have made so far."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from lineage.model import Diagnostics, Function, Gap, Location
from lineage.model.versions import Purpose
from lineage.readers.definitions import Definitions
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.run_order import Place, RunOrder
from lineage.readers.sql.script_table import Reference, ScriptTable, TimeSetting, TypeRules, Write
from lineage.readers.sql.variables import Variables
from lineage.sql.dialects import Traits, traits_of
from lineage.sql.names import table_key, table_references
from lineage.sql.parse.depth_limits import is_shallow, too_deep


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
    """The routines that it called, as they were then."""
    fired_by: Name | None = None
    """For a trigger or a rule, its table."""
    events: frozenset[str] = frozenset()
    place: Place = Place()  # noqa: RUF009 (it is a tuple)
    """For a trigger or a rule: the words that name what fires it, and where it was created."""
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
    """Functions that were renamed, and that earlier statements still call by their old names."""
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
    """The running routine's schema, which is searched but gets no new tables."""
    time_settings: tuple[TimeSetting, ...] = ()
    """The session's settings that differ from a run's."""
    variables: Variables = field(default_factory=Variables)
    order: RunOrder = field(default_factory=RunOrder)
    last_steps: list[Callable[[], None]] = field(default_factory=list)
    """What is left to read after all files."""
    after_write: list[Callable[[str, Reference, Callable[[str], ScriptTable]], None]] = field(
        default_factory=list
    )
    """Each is told a write's event and table, and can ask for its "new" or its "old" rows."""
    with_cascades: dict[ScriptTable, None] = field(default_factory=dict)
    """The tables with a foreign key that acts ON DELETE or ON UPDATE."""
    filled_early: set[str] = field(default_factory=set)
    """The last names of the tables that got rows before they were made."""
    uses: list[tuple[int, Reference, bool]] = field(default_factory=list)
    """Each table that a write names, with the write's number and whether it is the one written."""
    purpose: Purpose = Purpose.GRAPH
    written: list[tuple[Reference, Write]] = field(default_factory=list)
    """For a run: each write, after its table."""
    _by_relation: dict[str, list[ScriptTable]] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        return traits_of(self.dialect)

    @cached_property
    def made_before(self) -> set[str]:
        """The tables of the files in other dialects."""
        return {table.name for table in self.definitions.tables}

    def start_file(self, name: str) -> None:
        """Each file has a session of its own."""
        self.database, self.search_path, self.time_settings = "", (), ()
        self.order.start_file(name)

    def key(self, name: str) -> str:
        return table_key(name, self.dialect)

    def schema_key(self, schema: str) -> str:
        key = self.key(schema)
        return "public" if key == self.traits.default_schema else key

    def _plain(self, name: Name) -> Name:
        is_of_session = name.schema and name.schema.lower() == self.traits.session_schema
        return name._replace(schema="") if is_of_session else name

    def placed(self, name: Name) -> Name:
        """Where a new object of this name goes."""
        name = self._plain(name)
        path = (s for s in self.search_path if s not in ("pg_catalog", self.own_schema))
        schema = name.schema or next(path, "public")
        return Name(name.database or self.database, schema, name.relation)

    def find(self, name: Name, search_path: tuple[str, ...] = ()) -> ScriptTable | None:
        """The latest table of this name."""
        namesakes = self._by_relation.get(name.relation.lower(), [])
        namesakes[:] = [table for table in namesakes if not table.replaced]
        if namesakes and namesakes[0].label:
            return namesakes[0]
        here = self.order.here
        for schema in name.schemas(search_path):
            key = str.lower if schema.lower() in self.caseless_schemas else self.key
            found = [
                table
                for table in namesakes
                if key(table.name.relation) == key(name.relation)
                and key(self.schema_key(table.name.schema)) == key(self.schema_key(schema))
                and not (table.hides_another and (name.schema or table.place.file != here.file))
                and not (table.is_step and table.place.scheduled not in (0, here.scheduled))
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
        if any(key.on_delete or key.on_update for key in table.foreign_keys):
            self.with_cascades[table] = None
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
        name = self._plain(name)._replace(database=name.database or self.database)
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

    def uses_between(self, first: int, last: int) -> list[tuple[int, Reference, bool]]:
        start, end = (bisect(self.uses, at, key=lambda use: use[0]) for at in (first, last))
        return self.uses[start:end]

    def tables_between(self, first: int, last: int) -> tuple[list[Reference], list[Reference]]:
        """The permanent tables that the writes between two moments read, and those they wrote."""
        found: tuple[list[Reference], list[Reference]] = [], []
        for _, reference, is_written in self.uses_between(first, last):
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
