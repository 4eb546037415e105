"""The steps of one table: its raw rows, its versions, and the rows that its statements return."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, Location, Table
from lineage.model.edges import Statement
from lineage.model.versions import Effect, RowEdit, ScriptStep
from lineage.readers.sql.copy_options import loading_of
from lineage.readers.sql.create_table import COUNTER
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.finish_tables import TableBuilder
from lineage.readers.sql.run_order import Place
from lineage.readers.sql.running import row_edits
from lineage.readers.sql.running.add_steps import Lowered, RunSteps, stand_in, stem_of, step_of
from lineage.readers.sql.running.new_rows import numbered_calls
from lineage.readers.sql.running.row_ids import ROW_ID, RowIds, named_in
from lineage.readers.sql.running.step_queries import StepQueries, refusal
from lineage.readers.sql.running.timelines import CONVERTS, Planned, Timeline
from lineage.readers.sql.script_table import Counter, Reference, ScriptTable, Write
from lineage.readers.sql.time_settings import setting_gaps
from lineage.readers.sql.variables import VALUE
from lineage.sql import trees
from lineage.sql.calls import Volatility, volatility
from lineage.sql.fingerprints import checksum
from lineage.transpile.dialect import HELPER_SCHEMA


class TableSteps:
    """The versions of one table, and what they need."""

    def __init__(
        self, steps: RunSteps, builder: TableBuilder, line: Timeline, is_gone: bool
    ) -> None:
        self.steps, self.builder, self.line, self.is_gone = steps, builder, line, is_gone
        self.table, self._stem = line.table, stem_of(builder.name)
        self._queries = StepQueries(builder, steps.numbering, steps.guards)
        self._queries.has_origin = any(write.effect is Effect.LOAD for write in line.writes)
        traits, declared = steps.script.traits, (getattr(c, "name", "") for c in self.table.columns)
        is_named = any(named_in(write, traits) for write in self.table.changes)
        self.has_row_ids = is_named and traits.row_id not in declared and not self.table.label
        if self.has_row_ids:
            self._queries.row_ids = RowIds(line.writes, traits, self.table.location)
        self._shapes: dict[int, str] = {}
        self.version_of = {w: at for at, one in enumerate(line.versions) for w in one.writes}
        builder.is_plain_query = False
        for number, version in enumerate(line.versions, 1):
            version.name = steps.new_name(f"{self._stem}__v{number}")
        steps.guards[str(self.table.name)] = self.name_at(Place()) if self.table.label else ""
        for write in line.writes:
            if write.new_rows or (write.effect is Effect.INSERT and write in steps.read_again):
                self._keep_new_rows(write)

    def _keep_new_rows(self, write: Write) -> str:
        if not write.new_rows or write.new_rows.label:
            name = self.steps.new_name(f"{self.line.versions[self.version_of[write]].name}_new")
            self.steps.names |= {write.new_rows: name} if write.new_rows else {}
            write.new_rows = stand_in(name, self.table)
        return write.new_rows.name.relation

    def name_at(self, place: Place, edits_seen: int | None = None) -> str:
        """The name of the step that a statement reads. Empty if it reads the table itself."""
        count, versions = self.line.seen_at(place, edits_seen), self.line.versions
        if count == len(versions) and not self.is_gone:
            return ""
        first = versions[0].edits if versions else len(self.table.edits)
        return (
            versions[count - 1].name
            if count
            else self.shape(first if edits_seen is None else edits_seen)
        )

    def _add(
        self, name: str, at: Location, needs: Iterable[str], lower: Callable[[], Lowered]
    ) -> None:
        """Add a step. If a query made the table, the step first takes the columns from that."""
        made = [self.line.versions[0].name] if self.table.definition else []

        def with_columns() -> Lowered:
            if made and "first_columns" not in vars(self.builder):
                self.builder.first_columns = [
                    Column(c.name, c.location, None if self.table.label else c.stored_type)
                    for c in self.builder.tables[made[0]].columns
                    if c.name != ROW_ID
                ]
            return lower()

        needs = [*needs, *made, *self.steps.needs(self.builder, ())]
        self.steps.add(name, self.builder, at, needs, with_columns)

    def _step(
        self, name: str, at: Location, query: exp.Query, columns: Sequence[Column] = ()
    ) -> Table:
        return self.steps.table(name, self.builder, at, query, columns)

    def shape(self, edits: int) -> str:
        """A step without rows, which has all that LIKE may copy."""

        def lower() -> Lowered:
            table = self.builder.declared(self.table, self._queries.columns(edits))
            nulls = {
                c.name: row_edits.stored_as(exp.null(), c) for c in table.columns if not c.generated
            }
            own = self._step(
                name, table.location, trees.select(nulls, where=exp.false()), table.columns
            )
            own = replace(own, columns=table.columns)
            if edits == len(self.table.edits):
                own = replace(
                    own,
                    primary_key=table.primary_key,
                    indexes=table.indexes,
                    constraints=table.constraints,
                )
            statement = Statement(
                0, "CREATE TABLE", self.table.name.without_database, table.location
            )
            return own, ScriptStep(self.builder.name, statement)

        if edits not in self._shapes:
            name = self._shapes[edits] = self.steps.new_name(f"{self._stem}__v0")
            self._add(name, self.table.location, (), lower)
        return self._shapes[edits]

    def count_numbers(self, write: Write, counter: Counter) -> str:
        """A step that says how many numbers of the sequence are taken, once this write is done."""
        is_definition = write is self.table.definition
        rows = self.line.versions[0].name if is_definition else self._keep_new_rows(write)
        self.steps.numbering.rows[write] = rows
        name = self.steps.new_name(f"{rows}_count")

        def lower() -> Lowered:
            before = self._queries.taken_before(write, counter)
            taken = self.steps.numbering.taken.get((write, counter), trees.literal(0))
            is_constant = before.unnest().is_int and taken.is_int
            total = (
                trees.literal(before.unnest().to_py() + taken.to_py())
                if is_constant
                else before + taken
            )
            step = step_of(self.table, write)
            return self._step(name, write.location, trees.select({VALUE: total})), step

        self._add(name, write.location, [rows], lower)
        return name

    def count_added_numbers(self) -> Iterator[tuple[Counter, int, str]]:
        """For each serial column that ALTER adds: from which write on, and its count's step."""
        moment = 0
        for version in self.line.versions:
            moment = max([moment, *(write.place.number for write in version.writes)])
            edit = version.alters
            default = edit and edit.adds and (edit.changes or {}).get("default")
            if default and (counter := default.meta_get(COUNTER)):
                yield counter, moment + 1, self._count_rows(version.name)

    def _count_rows(self, rows: str) -> str:
        name, at = self.steps.new_name(f"{rows}_count"), self.table.location
        query = trees.select({VALUE: trees.count_rows()}, rows)

        def lower() -> Lowered:
            statement = self.steps.definitions.script_steps[rows].statement
            return self._step(name, at, query), ScriptStep("", statement)

        self._add(name, at, [rows], lower)
        return name

    def _define_first(self, write: Write, name: str) -> None:
        """The version that a CREATE's query makes."""

        def lower() -> Lowered:
            table = self._step(name, write.location, *self._queries.numbered(write))
            return table, step_of(self.table, write, self.builder.name)

        counts = self.steps.numbering.before.get(write, {}).values()
        if counts or self.has_row_ids:
            needs = [*self.steps.needs(self.builder, [write]), *counts]
            self.steps.add(name, self.builder, write.location, needs, lower)
        else:
            self.steps.add_query(self.builder, write, name)

    def define(self) -> None:
        for at, version in enumerate(self.line.versions):
            for write in version.writes:
                if write.effect is Effect.LOAD:
                    self._define_raw(write, version)
                if write.new_rows:
                    self._define_new_rows(write, write.new_rows.name.relation, version)
            if version.writes and version.writes[0] is self.table.definition:
                self._define_first(version.writes[0], version.name)
            else:
                self._define_version(at, version)
            self._note_settings(version)
        if not self.is_gone:
            self._define_last()

    def _note_settings(self, version: Planned) -> None:
        def finish(table: Table) -> Table:
            self.steps.definitions.gaps += setting_gaps(table, settings, self.builder.tables)
            return table

        if settings := [one for write in version.writes for one in write.time_settings]:
            self.steps.definitions.finishers[version.name] = finish

    def _define_raw(self, write: Write, version: Planned) -> None:
        """The rows of its files stay as they were loaded, in our own schema."""
        source = f"_{checksum(write.copy.path)[:8]}" if write.copy else ""
        relation = self.steps.new_name(f"raw_{self._stem}{source}")
        raw = replace(stand_in(relation, self.table), name=Name("", HELPER_SCHEMA, relation))
        write.references = [Reference(raw.name, write.location, (), raw)]

        def lower() -> Lowered:
            columns = self.builder.columns_after(version.edits)
            listed = write.copy.columns if write.copy else ()
            kept = tuple(
                c
                for c in columns
                if not c.generated
                and not (
                    listed and c.name not in listed and c.default and numbered_calls(c.default)
                )
            )
            table = Table(
                *raw.name[1:], self.table.location, columns=kept, dialect=self.steps.script.dialect
            )
            copies = [(write.copy, columns)] if write.copy else []
            loading = loading_of(kept, copies, self.table.file.data_folder)
            added = tuple(edit.column for edit in self.table.edits[: version.edits] if edit.adds)
            loading = replace(
                loading, raw_of=self.builder.name, optional=(*loading.optional, *added)
            )
            return replace(table, loading=loading), None

        self._add(raw.name.without_database, write.location, (), lower)

    def _define_new_rows(self, write: Write, name: str, version: Planned) -> None:
        def lower() -> Lowered:
            columns = self._queries.columns(version.edits)
            query = self._queries.new_rows(write, columns)
            table = self._step(name, write.location, query, columns)
            table = (
                self._with_rules(table, write, None, has_keys=False) if write.conflict else table
            )
            return table, step_of(self.table, write)

        counts = self.steps.numbering.before.get(write, {}).values()
        needs = [n for n in self.steps.needs(self.builder, [write]) if n != name]
        self._add(name, write.location, [*needs, *counts], lower)

    def _earlier(self, at: int) -> str:
        """The step that a version starts from: none for a first insert or a variable's value."""
        version = self.line.versions[at]
        is_anew = all(w.effect is Effect.REPLACE and not w.place.guard for w in version.writes)
        if at and not (self.table.label and is_anew):
            return self.line.versions[at - 1].name
        fills = (Effect.INSERT, Effect.LOAD, Effect.REPLACE)
        is_filled = all(
            w.effect in fills and w.verb != "TRUNCATE" and w.verb != "DELETE" and not w.conflict
            for w in version.writes
        )
        return (
            "" if is_filled and version.writes else self.shape(version.edits - bool(version.alters))
        )

    def _needs_of(self, writes: Sequence[Write], earlier: str) -> list[str]:
        new_rows = (write.new_rows.name.relation for write in writes if write.new_rows)
        return [*self.steps.needs(self.builder, writes), *new_rows, earlier]

    def _define_version(self, at: int, version: Planned) -> None:
        name, before = version.name, self._earlier(at)
        if version.writes:
            first = min(version.writes, key=lambda write: write.location)
        else:
            assert version.alters
            last = next(v.writes[-1] for v in reversed(self.line.versions[:at]) if v.writes)
            first = replace(last, verb=CONVERTS, location=version.alters.location)

        def lower() -> Lowered:
            earlier, columns = self.builder.tables.get(before), self._queries.columns(version.edits)
            step = replace(step_of(self.table, first, self.builder.name), earlier=before)
            if version.alters and earlier:
                query = self._queries.altered(version, earlier)
                return self._step(name, first.location, query, columns), step
            found, edits, forbidden = self._queries.applied(version, version.writes, earlier)
            table = self._step(name, first.location, row_edits.version_query(found, edits), columns)
            if found and not self.table.label:
                step = replace(step, edits=tuple(edits), alias=found.alias)
            return self._with_rules(table, first, edits), replace(step, forbidden=tuple(forbidden))

        self._add(name, first.location, self._needs_of(version.writes, before), lower)

    def _with_rules(
        self, step: Table, write: Write, edits: Sequence[RowEdit] | None, has_keys: bool = True
    ) -> Table:
        """The step with the keys and constraints that held then, and that the edits may break."""
        columns = self.builder.columns_after(self.line.versions[self.version_of[write]].edits)
        then = self.builder.declared(write.table_then or self.table, columns)
        is_whole = edits is None or any(edit.effect is Effect.INSERT for edit in edits)
        changed = {*step.by_name} if is_whole else {n for edit in edits or () for n in edit.values}
        required = (
            replace(c, not_null=c.not_null or c.name in then.primary_key) for c in step.columns
        )
        return replace(
            step,
            columns=tuple(required),
            primary_key=then.primary_key if has_keys and changed & {*then.primary_key} else (),
            indexes=tuple(
                i for i in then.indexes if has_keys and i.unique and changed & {*i.columns}
            ),
            constraints=tuple(
                one
                for one in then.constraints
                if changed & {*one.columns} and (has_keys or not one.keys)
            ),
        )

    def define_changed(self, rows: ScriptTable) -> None:
        """The rows that RETURNING sees."""
        name, writes = self.steps.name_of(rows), rows.changed_by
        at = self.version_of[writes[0]]
        version, before = self.line.versions[at], self._earlier(at)

        def lower() -> Lowered:
            found, edits, _ = self._queries.applied(
                version, writes, self.builder.tables.get(before)
            )
            if rows.matched and edits[1:]:
                raise refusal("a RETURNING of the source's columns", writes[0])
            query = row_edits.changed_query(found, edits, rows.matched)
            if Volatility.EACH_CALL in map(volatility, query.walk()):
                raise refusal("random values that would be computed twice", writes[0])
            columns = [replace(c, not_null=False) for c in self._queries.columns(version.edits)]
            columns += (Column(other, rows.location, hidden=True) for other in rows.matched)
            step = step_of(self.table, writes[0])
            return self._step(name, rows.location, query, columns), step

        self._add(name, rows.location, self._needs_of(writes, before), lower)

    def _define_last(self) -> None:
        """The table itself, which has the rows of its last version."""
        last = (
            self.line.versions[-1].name if self.line.versions else self.shape(len(self.table.edits))
        )
        is_filled = any(write.effect is Effect.INSERT for write in self.line.writes)
        is_loaded = not is_filled or any(write.copy for write in self.line.writes)

        def lower() -> Lowered:
            columns = self._queries.columns(len(self.table.edits))
            columns = [c for c in columns if not c.hidden or (is_loaded and c.name != ROW_ID)]
            query = trees.select(trees.columns(c.name for c in columns if not c.generated), last)
            table = self.builder.declared(self.table, columns)
            return replace(table, query=query, fixed_columns=True), None

        self._add(self.builder.name, self.table.location, [last], lower)
