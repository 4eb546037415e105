"""Which tables take several versions, and which version each statement reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import TableKind
from lineage.model.versions import Effect, Purpose
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.finish_tables import TableBuilder
from lineage.readers.sql.run_order import Place
from lineage.readers.sql.running.add_steps import RunSteps, stand_in
from lineage.readers.sql.running.define_steps import TableSteps
from lineage.readers.sql.running.follow_exactly import ExactFollower
from lineage.readers.sql.running.new_rows import numbered_calls
from lineage.readers.sql.running.row_ids import ROW_ID, named_in
from lineage.readers.sql.running.timelines import (
    Timeline,
    effective_changes,
    effective_writes,
    empties,
    have_order,
    only_adds,
    takes_numbers,
    trigger_events,
)
from lineage.readers.sql.script_table import (
    CopiedColumns,
    Reference,
    ScriptForeignKey,
    ScriptTable,
    Write,
)
from lineage.readers.sql.unfollowed import routines_called, routines_named
from lineage.sql.names import call_name, table_references


def plan_steps(
    follower: ExactFollower, builders: Mapping[ScriptTable, TableBuilder]
) -> set[ScriptTable]:
    """Define the tables that take versions, and their steps. Says which tables those are."""
    return _Planner(follower, builders).plan()


class _Planner:
    def __init__(
        self, follower: ExactFollower, builders: Mapping[ScriptTable, TableBuilder]
    ) -> None:
        self.follower, self.script, self.builders = follower, follower.script, builders
        self.steps = RunSteps(follower.script, follower.counters)
        self.is_in_order = self.script.purpose is Purpose.RUN_IN_ORDER
        new_rows = {write.new_rows for _, write in self.script.written}
        self.own = [t for t in builders if not (t.broken or t.is_file or _is_unknown(t))]
        self.own = [table for table in self.own if not (table.changed_by or table in new_rows)]
        self.timelines = {t: Timeline(t, effective_writes(t)) for t in self.own if _stores(t)}
        self.versioned: dict[ScriptTable, TableSteps] = {}
        self._read_unwritten: set[ScriptTable] = set()
        self._read_by_function = cache(self._read_by_function)  # type: ignore[method-assign]

    def plan(self) -> set[ScriptTable]:
        self._refuse_what_is_not_ours()
        chosen = {table for table in self.timelines if self._takes_versions(table)}
        chosen |= set(self._read_early()) if self.is_in_order else set()
        chosen |= {t for t in self.timelines if self._calls_too_early(t, chosen)}
        for view in [t for t in self.timelines if t.kind is TableKind.MATERIALIZED_VIEW]:
            if view in chosen or self._is_outdated(view, chosen):
                view.kind = TableKind.TABLE
                chosen.add(view)
        held = self._held()
        for table in sorted((t for t in self.own if t in chosen), key=lambda t: t.is_step):
            is_gone = table.is_step and table not in held
            line = self._with_implied_load(self.timelines[table])
            self.versioned[table] = TableSteps(self.steps, self.builders[table], line, is_gone)
            self._refuse_unknowns(line)
        self._number_rows()
        for table in self.own:
            self._bind_table(table)
            if table.is_step and table not in held and table not in chosen and table.writes:
                self.steps.make_step(self.builders[table])
        for own in self.versioned.values():
            own.define()
        for child in self.timelines:
            for key in (key for key in child.foreign_keys if key.holds and key.since is not None):
                self._check_references(child, key)
        for step in (t for t in self.script.tables if t.changed_by and t in self.builders):
            self._define_changed(step)
        return {*chosen, *(t for t in self.builders if t.is_file or (t.label and t not in chosen))}

    # Which tables

    def _refuse_what_is_not_ours(self) -> None:
        for table, builder in self.builders.items():
            if _is_unknown(table):
                reason = f"statements change {builder.name}, whose columns no SQL file declares"
                self.steps.refuse(builder.name, table.location, reason, "add its CREATE statement")
            elif table.place.guard and not table.is_step:
                reason = f"{builder.name} is only created if a condition holds"
                self.steps.refuse(builder.name, table.location, reason, "create it outside the IF")

    def _takes_versions(self, table: ScriptTable) -> bool:
        changes = effective_changes(table)
        is_altered = any(version.alters for version in self.timelines[table].versions)
        is_only_loaded = not (table.writes or table.is_step or is_altered) and all(
            w.copy and not (w.place.guard or takes_numbers(w, table)) for w in changes
        )
        is_staging = self.is_in_order and table.is_step and not table.writes
        return bool(
            table.label
            or is_staging
            or (changes and not is_only_loaded and table.kind is TableKind.TABLE)
            or any(
                write.conflict
                or write.refusal
                or not write.place.is_plain
                or takes_numbers(write, table)
                or any(r.table and (r.table.label or r.table.is_file) for r in write.references)
                for write in table.writes
            )
        )

    def _reads(self, write: Write) -> Iterator[tuple[ScriptTable, int | None]]:
        """The stored tables that it reads, also through views, each with the edits that it saw."""

        def through(reference: Reference) -> list[Reference]:
            view = self.script.target(reference)
            return list(view.references()) if view and not _stores(view) else []

        for reference in reachable(write.references, through):
            if (table := self.script.target(reference)) in self.timelines and table:
                is_direct = reference in write.references
                if reference.table or reference.leftover or not _is_own_session(table, write):
                    yield table, reference.edits_seen if is_direct and reference.table else None

    def _called_reads(self, write: Write) -> Iterator[ScriptTable]:
        """The stored tables that the functions which it calls read."""

        def through(one: Write) -> Iterator[Write]:
            views = filter(None, map(self.script.target, one.references))
            return (v.definition for v in views if v.definition and not _stores(v))

        for one in reachable([write], through) if self.script.functions else ():
            for name in filter(None, map(call_name, one.query.find_all(exp.Anonymous))):
                yield from self._read_by_function(name)

    def _read_by_function(self, name: str) -> list[ScriptTable]:
        script = self.script
        codes = list(routines_named([Name.of(name.split("."))], script))
        references = [
            Reference(
                read,
                script.tables[0].location,
                code.search_path,
                script.find(read, code.search_path),
            )
            for code in (*codes, *routines_called(codes, script))
            for read in code.mentions.reads
        ]
        whole = Write(exp.Select(), script.tables[0].location, [r for r in references if r.table])
        return [table for table, _ in self._reads(whole)]

    def _is_early(self, table: ScriptTable, write: Write, edits_seen: int | None = None) -> bool:
        line = self.timelines[table]
        return line.seen_at(write.place, edits_seen) < len(line.versions)

    def _read_early(self) -> Iterator[ScriptTable]:
        for table, line in self.timelines.items():
            for write in line.writes:
                reads = (*self._reads(write), *((t, None) for t in self._called_reads(write)))
                early = [one for one, seen in reads if self._is_early(one, write, seen)]
                unwritten = (one for one in early if not self.timelines[one].seen_at(write.place))
                self._read_unwritten.update(one for one in unwritten if one is not table)
                yield from early
            for entry in table.columns:
                source = isinstance(entry, CopiedColumns) and self.script.target(entry.source)
                if source and source in self.timelines and source.inserts and not table.parents:
                    yield source  # it may be filled from the table that copies its columns

    def _calls_too_early(self, table: ScriptTable, chosen: set[ScriptTable]) -> bool:
        """A function names its tables, and so reads them as they are in the end."""
        for write in self.timelines[table].writes if chosen else ():
            for source in self._called_reads(write):
                if source in chosen and self._is_early(source, write):
                    write.refusal = f"a function that reads {source.name}, which changes later"
        return any(write.refusal for write in self.timelines[table].writes)

    def _is_outdated(self, view: ScriptTable, chosen: set[ScriptTable]) -> bool:
        """Whether a materialized view's tables change after it is last refreshed."""
        last = self.timelines[view].writes[-1]
        reads = (table for table, _ in self._reads(last) if table in chosen)
        return self.is_in_order and any(self._is_early(table, last) for table in reads)

    def _held(self) -> set[ScriptTable]:
        """The tables that must stay, since a view, a key or a function names them."""

        def named(table: ScriptTable) -> Iterator[ScriptTable]:
            keys = (key.table for key in table.foreign_keys if key.holds and not table.is_step)
            is_view = table.kind is not TableKind.TABLE or table.partition
            return filter(
                None, map(self.script.target, (*keys, *(table.references() if is_view else ())))
            )

        functions = (one.name for one in self.script.functions.values())
        read = (table for name in functions for table in self._read_by_function(name))
        return set(reachable([*(t for t in self.own if not t.is_step), *read], named))

    def _with_implied_load(self, line: Timeline) -> Timeline:
        """Start with a load of the table's files, if nothing fills it, or only after it is used."""
        table, writes = line.table, line.writes
        if table.label or table.definition or any(w.effect is Effect.LOAD for w in writes):
            return line
        if any(w.effect in (Effect.INSERT, Effect.REPLACE) and not empties(w) for w in writes):
            first = line.versions[0].writes
            is_changed = any(
                w.conflict or w.effect in (Effect.UPDATE, Effect.DELETE) for w in first
            )
            is_named_twice = sum(t.name.relation == table.name.relation for t in self.own) > 1
            is_used = self.is_in_order and (is_changed or table in self._read_unwritten)
            if not is_used or is_named_twice or table.is_step:
                return line
        uses = (r.edits_seen for _, r, _ in self.script.uses if r.table is table)
        next(uses, None)  # its CREATE
        own = sum(edit.location.file == table.location.file for edit in table.edits)
        load = Write(exp.Select(), table.location, [], verb="LOAD", effect=Effect.LOAD)
        load.place, load.edits_seen = Place(moment=-1, file=table.place.file), min([own, *uses])
        load.table_then = replace(table, primary_key=(), indexes=[], constraints=())
        return Timeline(table, [load, *writes])

    def _refuse_unknowns(self, line: Timeline) -> None:
        table, script = line.table, self.script
        if found := line.unordered():
            write, other = found
            write.refusal = f"whether it runs before {other}; start the files' names with numbers"
        for write in line.writes:
            if table.parents or table.children:
                write.refusal = "tables that inherit from each other"
            elif write.effect is Effect.LOAD and write.verb != "LOAD" and not write.copy:
                write.refusal = write.refusal or "a source that is not read"
            elif any(r.table and r.table.is_file for r in write.references):
                write.refusal = "a file that the script writes"
            elif write is line.writes[-1] and write.verb == "DROP TABLE" and not table.is_step:
                write.refusal = "a condition, which decides whether the table is there"
        for trigger in (one for one in script.unfollowed if one.fired_by):
            assert trigger.fired_by
            is_its = script.find(trigger.fired_by, trigger.codes[0].search_path) is table
            for write in line.writes if is_its else ():
                is_before = write.place.number <= trigger.place.number
                if trigger.events & trigger_events(write) and not (
                    is_before and have_order(write.place.file, trigger.place.file)
                ):
                    write.refusal = f"the trigger or rule at {trigger.gap.location}"
                    trigger.gap = replace(trigger.gap, changes_rows=True)

    def _number_rows(self) -> None:
        """Each insert starts where the last one that took numbers of its sequence ended."""
        numbering = self.steps.numbering
        added = (one for own in self.versioned.values() for one in own.count_added_numbers())
        last = {counter: (since, count) for counter, since, count in added}
        inserts = [
            (write, own)
            for table, own in self.versioned.items()
            for write in own.line.writes
            if only_adds(write) or write.conflict or write is table.definition
            if not table.label and takes_numbers(write, table)
        ]
        for write, own in sorted(inserts, key=lambda pair: pair[0].place.number):
            table = own.line.table
            calls = (*numbered_calls(write.query), *table.default_calls())
            for counter in dict.fromkeys(filter(None, map(numbering.counter_of, calls))):
                since, before = last.get(counter, (-1, ""))
                if write.place.number < since:  # its column is added later
                    continue
                for moment, text, is_to_start in self.follower.restarts:
                    words = set(re.findall(r"\w+", text))
                    is_named = counter.name.lower() in words
                    is_owned = counter.name.startswith(f"{table.name.relation}_")
                    if since <= moment < write.place.number and (
                        is_named or table.name.relation.lower() in words
                    ):
                        before = ""
                        if not (is_to_start and (is_named or is_owned)):
                            write.refusal = f"a statement that sets the sequence {counter.name}"
                numbering.before.setdefault(write, {})[counter] = before
                last[counter] = write.place.number, own.count_numbers(write, counter)

    # Which versions

    def _bind_table(self, table: ScriptTable) -> None:
        for entry in table.columns:
            if isinstance(entry, CopiedColumns):
                source = entry.source
                if own := self.versioned.get(self.script.target(source) or table):
                    seen = source.edits_seen if source.table else len(own.line.table.edits)
                    source.table = stand_in(own.shape(seen), table)
        is_stored = table in self.versioned or (_stores(table) and table.kind is TableKind.TABLE)
        for write in self.timelines[table].writes if is_stored else table.writes:
            self._bind(write, write.place if is_stored else Place(), self.builders[table])

    def _bind(self, write: Write, place: Place, builder: TableBuilder) -> None:
        for reference in write.references:
            table = self.script.target(reference)
            if not table:
                continue
            name = self.steps.names.get(table, "")
            if own := self.versioned.get(table):
                is_single = table.label and table.definition and not table.changes
                is_later = not (reference.table or reference.leftover) and _is_own_session(
                    table, write
                )
                seen = reference.edits_seen if reference.table else None
                name = own.name_at(Place() if is_single or is_later else place, seen)
                reference.edits_seen = reference.edits_seen if not place.file else len(table.edits)
                for named in (
                    named_in(write, self.script.traits) if name and own.has_row_ids else ()
                ):
                    named.set("this", ROW_ID)
            elif table.changed_by:
                name = self.steps.name_of(table)
            elif table.definition and not _stores(table) and place.file:
                name = self._view_at(table, replace(write, references=[reference], place=place))
            if name:
                reference.table, reference.edits_seen = stand_in(name, table), 0
                if reference.node:
                    builder.final_names.write(reference)

    def _view_at(self, view: ScriptTable, reader: Write) -> str:
        """A step with the rows that the view had, if its tables change later."""
        assert view.definition
        if not any(
            t in self.versioned and self._is_early(t, reader) for t, _ in self._reads(reader)
        ):
            return ""
        query = view.definition.query.copy()
        nodes = table_references(query, self.script.dialect)
        pairs = zip(view.definition.references, nodes, strict=False)
        references = [replace(reference, node=node) for reference, node in pairs]
        write = replace(view.definition, query=query, references=references)
        write.place = reader.place._replace(guard="")
        self._bind(write, write.place, self.builders[view])
        return self.steps.add_query(self.builders[view], write)

    def _define_changed(self, step: ScriptTable) -> None:
        owners = (own for own in self.versioned.values() if step.changed_by[0] in own.version_of)
        if own := next(owners, None):
            own.define_changed(step)
        else:
            reason = "it reads the rows that a statement changes in a table that is not run"
            self.steps.refuse(self.steps.name_of(step), step.location, reason, "")

    def _check_references(self, child: ScriptTable, key: ScriptForeignKey) -> None:
        """Check the key after each statement that could break it, once its cascades are done."""
        parent, ends = key.table.table, self.follower.statement_ends
        if parent not in self.timelines or not parent or key.since is None:
            return
        if any(version.alters for t in (child, parent) for version in self.timelines[t].versions):
            return
        last: dict[int, Write] = {}
        for table, names in ((child, key.columns), (parent, key.referenced or parent.primary_key)):
            for write in self.timelines[table].writes if table in self.versioned else ():
                sets = write.conflict.update.columns if write.conflict else write.columns
                if write.effect is Effect.UPDATE or (write.conflict and table is not child):
                    may_break = not {*names}.isdisjoint(sets)
                else:
                    may_break = child is parent or (table is child) == bool(
                        write.conflict or only_adds(write)
                    )
                if may_break and write.place.number > key.since:
                    last.setdefault(ends[bisect_left(ends, write.place.number)], write)
        for end, write in last.items():
            place = write.place._replace(moment=end)
            ours, theirs = (
                (own.name_at(place) if (own := self.versioned.get(t)) else "")
                or self.builders[t].name
                for t in (child, parent)
            )
            if child in self.versioned or not self._is_early(child, replace(write, place=place)):
                self.steps.check_references(self.builders[child], key, ours, theirs, write)


def _stores(table: ScriptTable) -> bool:
    return table.kind is not TableKind.VIEW and not table.partition


def _is_unknown(table: ScriptTable) -> bool:
    return not (table.declared or table.label) and bool(effective_changes(table))


def _is_own_session(table: ScriptTable, write: Write) -> bool:
    return have_order(table.place.file, write.place.file)
