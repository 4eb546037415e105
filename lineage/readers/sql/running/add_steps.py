"""Handing a step to linking, which lowers it once those that it needs are linked."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, Gap, LineageError, Location, Table, TableKind
from lineage.model.edges import Statement
from lineage.model.quality import FOREIGN_KEY
from lineage.model.versions import STEP_MARK, Forbidden, ScriptStep
from lineage.readers.definitions import Deferred
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.finish_tables import TableBuilder
from lineage.readers.sql.running.step_queries import Numbering, StepQueries
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import (
    CopiedColumns,
    Counter,
    ScriptForeignKey,
    ScriptTable,
    Write,
)
from lineage.sql import trees
from lineage.sql.fingerprints import checksum
from lineage.sql.resolve.relation import unused_name
from lineage.transpile.dialect import HELPER_SCHEMA

Lowered = tuple[Table, ScriptStep | None]


def stand_in(name: str, table: ScriptTable) -> ScriptTable:
    """What a reference to a step points at."""
    return ScriptTable(Name("", "", name), table.location, table.file, (), temporary=True)


def stem_of(table: str) -> str:
    whole = "_".join(re.findall(r"[a-z0-9]+", STEP_MARK.sub("", table).lower()))
    return whole if 0 < len(whole) <= 40 else f"{whole[:31]}_{checksum(table)[:8]}"


def is_raw_of(name: str, table: str) -> bool:
    """Whether it is what we call the table's raw rows, or those of one COPY into it."""
    return bool(re.fullmatch(rf"{HELPER_SCHEMA}\.raw_{stem_of(table)}(_[0-9a-f]{{8}})?", name))


def step_of(table: ScriptTable, write: Write, of: str = "") -> ScriptStep:
    place, target = write.place, table.label or table.name.without_database
    statement = Statement(place.number, write.verb, target, write.location, place.routine)
    return ScriptStep(of, statement, place.calls)


class RunSteps:
    """The steps of all tables, with their names, their guards and the sequences that they use."""

    def __init__(self, script: Script, counters: Mapping[str, Counter | None]) -> None:
        self.script, self.definitions = script, script.definitions
        self.numbering = Numbering(counters)
        self.names: dict[ScriptTable, str] = {}
        """The names of the steps that hold a statement's new or changed rows."""
        self.guards: dict[str, str] = {}
        self.read_again = {write for step in script.tables for write in step.changed_by}
        self._taken = {table.name.lower() for table in self.definitions.tables}
        self._failed: dict[str, LineageError] = {}

    def new_name(self, stem: str) -> str:
        return unused_name(stem, self._taken)

    def name_of(self, rows: ScriptTable) -> str:
        if rows not in self.names:
            self.names[rows] = self.new_name(f"{STEP_MARK.sub('', rows.name.relation)}__v1")
        return self.names[rows]

    def refuse(self, name: str, at: Location, reason: str, fix: str) -> None:
        self.definitions.gaps.append(Gap(at, reason, fix, writes=(name,)))

    def needs(self, builder: TableBuilder, writes: Sequence[Write]) -> list[str]:
        copied = (e.source for e in builder.scripted.columns if isinstance(e, CopiedColumns))
        references = (*copied, *(one for write in writes for one in write.references))
        guards = (self.guards[write.place.guard] for write in writes if write.place.guard)
        return [*map(builder.final_names.of_reference, references), *guards]

    def add(
        self,
        name: str,
        builder: TableBuilder,
        at: Location,
        needs: Sequence[str],
        lower: Callable[[], Lowered],
    ) -> None:
        def lowered(tables: Mapping[str, Table]) -> Table:
            builder.tables = tables
            try:
                for error in filter(None, map(self._failed.get, needs)):
                    raise error
                table, step = lower()
            except LineageError as error:
                self._failed[name] = error
                raise
            self.definitions.script_steps |= {name: step} if step else {}
            return table

        if name != builder.name and not name.startswith(f"{HELPER_SCHEMA}."):
            unlowered = ScriptStep("", Statement(0, "", builder.name, at))
            self.definitions.script_steps[name] = unlowered
        own = Deferred(name, at, lambda known: [n for n in needs if n in known], lowered)
        self.definitions.tables.append(own)

    def table(
        self,
        name: str,
        builder: TableBuilder,
        at: Location,
        query: exp.Query,
        columns: Sequence[Column] = (),
    ) -> Table:
        plain = (
            Column(c.name, at, c.declared_type, not_null=c.not_null, hidden=c.hidden)
            for c in columns
        )
        return Table(
            None,
            name,
            at,
            TableKind.EPHEMERAL,
            tuple(plain),
            query,
            self.script.dialect,
            builder.scripted.search_path,
            fixed_columns=bool(columns),
            is_step=True,
        )

    def add_query(self, builder: TableBuilder, write: Write, name: str = "") -> str:
        """A step that has the rows of a CREATE's query."""
        of, name = builder.name * bool(name), name or self.new_name(f"{stem_of(builder.name)}__v1")

        def lower() -> Lowered:
            query = StepQueries(builder, self.numbering, self.guards).defined(write)
            table = replace(
                self.table(name, builder, write.location, query), output_names=write.columns
            )
            step = step_of(builder.scripted, write, of)
            if problem := builder.scripted.problem:
                forbidden = Forbidden(query.copy(), problem)
                step = replace(step, forbidden=(forbidden,), is_check=True)
            return table, step

        self.add(name, builder, write.location, self.needs(builder, [write]), lower)
        return name

    def check_references(
        self, builder: TableBuilder, key: ScriptForeignKey, child: str, parent: str, write: Write
    ) -> None:
        """Add a step that checks a foreign key between two steps or tables, after a statement."""

        def lower() -> Lowered:
            tables, other = builder.tables, key.table.table
            assert other
            pairs = zip(key.columns, key.referenced or other.primary_key, strict=False)
            same = (trees.column(a, "child").eq(trees.column(b, "parent")) for a, b in pairs)
            found = trees.exists(
                trees.aliased(trees.stored(tables[parent]), "parent"), trees.all_of(same)
            )
            own = trees.columns(key.columns, "child")
            is_orphan = trees.all_of(
                [*(trees.is_set(c.copy()) for c in own.values()), exp.not_(found)]
            )
            rows = trees.select(own, trees.aliased(trees.stored(tables[child]), "child"), is_orphan)
            problem = (
                f"{FOREIGN_KEY}: a row of {builder.name} has none in {other.name.without_database}"
            )
            step = step_of(write.table_then or other, write)
            step = replace(step, forbidden=(Forbidden(rows.copy(), problem),), is_check=True)
            return self.table(name, builder, write.location, rows), step

        name = self.new_name(f"{stem_of(builder.name)}__key")
        self.add(name, builder, write.location, [child, parent], lower)

    def make_step(self, builder: TableBuilder) -> None:
        """Make a step of a table that one query fills, and that is gone in the end."""
        table, name = builder.scripted, builder.name
        self.definitions.script_steps[name] = step_of(table, table.writes[-1], name)
