"""What a run will do: the model and the files, compared with the bookkeeping table by table."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from lineage.compiler.indexes_and_triggers import attachments
from lineage.compiler.statements import Statements, clashing_tables, has_statements
from lineage.compiler.working_tables import StepStatements
from lineage.ingest import DataFile, Discovery
from lineage.model import Diagnostics, Location, Project, Table, TableKind, fault
from lineage.model.diagnostics import counted, first_names
from lineage.model.loading import FILE, Doubt
from lineage.model.quality import DUPLICATE, FOREIGN_KEY
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.accounts import current_entries
from lineage.runtime.bookkeeping.freshness import InputStates
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.runtime.context import Context
from lineage.runtime.explain_failure import blaming
from lineage.runtime.steps import Options, Schedule, Step
from lineage.runtime.stream_files import Content, contents, is_read_by_position
from lineage.runtime.vanished_files import (
    Overlap,
    as_deliveries,
    overlaps,
    repeats,
    under_loaded_names,
)
from lineage.sql.calls import Volatility, volatility
from lineage.sql.dependencies import require_followed, stored_inputs, upstream
from lineage.sql.dialects import traits_of
from lineage.transpile import get_dialect


def needs_files(table: Table, project: Project) -> bool:
    """False for the raw rows of a table that statements also fill, which may have none."""
    changed = project.tables.get(table.loading.raw_of if table.loading else "")
    return not changed or FILE in changed.by_name


def require_data(
    context: Context, discovery: Discovery, folders: Sequence[Path], names: Sequence[str]
) -> None:
    """Refuse a run that would make empty tables, since it overlooks their files."""
    tables, known = context.project.tables.values(), context.ledger.files
    discovery.refuse_missing(known, selected_tables(context, names))
    loaded = [table for table in tables if table.loading and needs_files(table, context.project)]
    for table in loaded:
        name = discovery.passed_over.get(table.name)
        if name and table.loading and not known.get(table.name):
            raise fault(
                f"{table.name} has no other file, and is not loaded from one with this ending",
                Location(name),
                table.loading.fix(
                    f"save it as {table.relation}.csv, move it out of the data folder",
                    "name it with `files` if it is delimited text",
                ),
            )
    has_externals = any(table.kind == TableKind.EXTERNAL for table in tables)
    has_files = any(discovery.files[table.name] or known.get(table.name) for table in loaded)
    if not loaded or has_files or has_externals:
        return
    first, unclaimed = loaded[0], ", ".join(discovery.unclaimed[:5])
    place = ", ".join(map(str, folders)) or (first.loading and first.loading.data_folder)
    raise fault(
        f"there is no data: no table has a file{f' in {place}' if place else ''}"
        + (unclaimed and f"; no table claims {unclaimed}"),
        fix=f"name a file after its table, as in {first.relation}.csv, or give --data the folder",
    )


def make_schedule(
    context: Context, found: Mapping[str, Sequence[DataFile]], options: Options
) -> Schedule:
    """Raises LineageError with every reason not to start."""
    project, ledger, diagnostics = context.project, context.ledger, Diagnostics()
    scheduler = _Scheduler(context, found, options)
    diagnostics.add(*clashing_tables(scheduler.dialect))
    diagnostics.settle(project.texts)
    selected = selected_tables(context, options.tables)
    require_followed(project, selected if options.tables else None)
    context.states.look_at_externals(selected)
    tables = [t for t in project.tables.values() if t.name in selected and has_statements(t)]
    steps = _script_steps(project, selected)
    scheduler.compare_with_vanished(context, [table for table in tables if table.loading])
    for table in tables:
        with diagnostics.collecting():
            scheduler.add(table)
    _rebuild_random_together(context, scheduler.steps)
    computed = []
    for table in steps:
        with diagnostics.collecting():
            computed.append(StepStatements(table, scheduler.dialect))
    diagnostics.settle(project.texts)
    abandoned = abandoned_tables(project, ledger, selected) - context.objects.taken_over
    if abandoned and project.errors:  # its definition may be the one that could not be read
        raise fault(
            f"{min(abandoned)} is made from these tables, and an error may hide its query",
            fix="correct them first; `lineage check` lists them",
        )
    abandoned |= scheduler.needless_raws
    return Schedule(scheduler.steps, scheduler.dialect.support(), abandoned, options, computed)


def _rebuild_random_together(context: Context, steps: Mapping[str, Step]) -> None:
    """Tables that share a step with random values, such as keys, are built again together."""
    project, behind = context.project, dict[str, set[str]]()
    for name, table in project.tables.items() if project.script_steps else ():
        behind[name] = set().union(*(behind[n] for n in table.inputs if n in project.script_steps))
        nodes = table.query.walk() if table.query and name in project.script_steps else ()
        behind[name] |= {name} if any(map(_is_random, nodes)) else set()
    states, due, size = InputStates(project, context.ledger), set[str](), -1
    while any(behind.values()) and size < (size := len(due)):
        for name, step in steps.items():
            if name in due or step.loses_rows or step.files:
                due |= {name, *behind[name]}
            elif due & {*stored_inputs(project)[name], *behind[name]} or (
                step.table.query and not states.is_current(step.table)
            ):
                step.starts_over = bool(behind[name])
                due |= {name, *behind[name]}


def _is_random(node: exp.Expr) -> bool:
    is_unordered = (
        isinstance(node, exp.RowNumber) and node.parent and not node.parent.args.get("order")
    )
    return bool(is_unordered) or volatility(node) is Volatility.EACH_CALL


def _script_steps(project: Project, selected: Collection[str]) -> list[Table]:
    """Those that these tables need, and the checks that need no other table."""
    inputs, steps = stored_inputs(project), project.script_steps
    needed = upstream([*selected, *(n for n in steps if inputs[n] <= {*selected})], project)
    return [project.tables[name] for name in steps if name in needed]


def schedule_without_loading(context: Context, tables: Sequence[str]) -> Schedule:
    """For these tables, and all that goes with them, from what Bronze holds."""
    schedule = make_schedule(context, {}, Options(tables))
    steps = {name: s for name, s in schedule.steps.items() if s.is_dropped or not s.table.loading}
    return replace(schedule, steps=steps)


class _Scheduler:
    def __init__(
        self, context: Context, found: Mapping[str, Sequence[DataFile]], options: Options
    ) -> None:
        project, objects = context.project, context.objects
        self.project, self.objects, self.ledger = project, objects, context.ledger
        self.definitions, self.found, self.options = context.definitions, found, options
        self.dialect = get_dialect(objects.engine.dialect, project)
        self._passing = get_dialect(objects.engine.dialect, project, standalone=True)
        self.steps: dict[str, Step] = {}
        self._hashes: dict[DataFile, Content] = {}
        self._from_format_1 = format_1.to_fill_again(project, self.ledger)
        self._repeats: list[Overlap] = []
        self._raws = [t for t in project.tables.values() if t.loading and t.loading.raw_of]
        self.needless_raws: set[str] = set()
        """Raw rows that were kept apart for statements, and that their table now holds itself."""

    def compare_with_vanished(self, context: Context, tables: Sequence[Table]) -> None:
        found, compared = {}, {}
        for table in tables:
            loaded = self.ledger.files.get(table.name, {})
            files = self._contents(table) if loaded else {}
            gone = {name for name in self._gone(table, files) if loaded[name].kept}
            new = {
                file: content
                for file, content in files.items()
                if Doubt.REPEATS not in file.accepted
                and (file.name not in loaded or loaded[file.name].content_hash != content.digest)
            }
            if gone and new and self.definitions.is_unchanged(table):
                self.objects.require_ours(table)
                sql = Statements(table, self.dialect, self._passing)
                with blaming(table, self.project):
                    found[table.name] = list(overlaps(context, sql, new, gone))
                compared[table.name] = gone | {file.name for file in new}
        self._repeats = repeats(found, compared)

    def add(self, table: Table) -> None:
        # Where indexes do not pay, a key's index would only cost memory for each row.
        declare_key = traits_of(self.dialect.name).indexes
        stored = self.objects.engine.stores_views
        sql = Statements(table, self.dialect, self._passing, declare_key=declare_key, stored=stored)
        for member in sql.with_journals:
            self.objects.require_ours(member.table)
        step = Step(sql, {member.table: attachments(member) for member in sql.members})
        # Writing the statements also tells the dialect which functions they need.
        written = [member.checksum for member in sql.members]
        is_as_written = written == [self.objects.checksum_of(member) for member in sql.members]
        step.creates = not all(self.definitions.is_unchanged(one.table) for one in sql.members)
        has_new_layout = any(self.definitions.has_new_layout(one.table) for one in sql.members)
        if table.loading:
            self._schedule_loading(step, has_new_layout)
        else:
            self._refuse_to_unload(table)
            is_current = is_as_written or self.definitions.is_respelt(table)
            step.creates = (
                step.creates
                or has_new_layout
                or not (is_current or all(map(self.objects.has_types_of, sql.members)))
                or self._loses_an_input(sql)
            )
            is_outdated = not is_current or table.name in self._from_format_1
            step.starts_over = (self.options.reset or is_outdated) and not step.creates
        self.steps[table.name] = step

    def _step_of(self, name: str) -> Step | None:
        return self.steps.get(self.project.tables[name].journal_of or name)

    def _loses_an_input(self, sql: Statements) -> bool:
        """A view cannot outlive a table that it reads."""
        read = map(self._step_of, sql.table.inputs)
        return sql.kind != TableKind.TABLE and any(step and step.is_dropped for step in read)

    def _refuse_to_unload(self, table: Table) -> None:
        loaded = self.ledger.files.get(table.name, {})
        raws = [t for t in self._raws if t.loading and t.loading.raw_of == table.name]
        if raws and loaded:  # statements now change it, so its files are loaded as its raw rows
            found = {file.name for raw in raws for file in self.found.get(raw.name, ())}
            self._require_all_files(table, loaded.keys() - found)
        elif loaded:
            raise fault(
                f"{table.name} holds rows that were loaded from files, and now has a query",
                table.location,
                "give the new table another name, or drop the old one yourself",
            )

    def _schedule_loading(self, step: Step, has_new_layout: bool) -> None:
        table, options = step.table, self.options
        loaded = self.ledger.files.get(table.name, {})
        files = self._contents(table)
        if has_new_layout and not step.creates:
            is_read_again = options.reset or not loaded or self._is_read_in_new_order(table, files)
            step.creates, step.moves_rows = is_read_again, not is_read_again
        if step.creates and loaded and not options.reset:
            raise fault(
                f"{table.name} was loaded under another definition, and Bronze is never changed",
                table.location,
                "undo the change, or reload every file with --reset",
            )
        step.present = list(files)
        for raw in self._former_raws(table):
            self._require_all_files(table, self.ledger.files[raw].keys() - {f.name for f in files})
            self.needless_raws.add(raw)
        changed = [
            file.name
            for file, content in files.items()
            if file.name in loaded and loaded[file.name].content_hash != content.digest
        ]
        if changed and not (options.replace or options.reset):
            others = f", as have {len(changed) - 1} more" if changed[1:] else ""
            kept = self._histories(table)
            cost = f", which forgets its versions of {', '.join(kept)}" * bool(kept)
            raise fault(
                f"this file has changed since it was loaded into {table.name}{others}",
                Location(changed[0]),
                "put new records in a new file, or load it in the place of the old with --replace"
                + cost,
            )
        superseded = self._superseded(table, files)
        step.in_place_of = {one.new: one.gone for one in superseded}
        changed += sorted({one.gone for one in superseded})
        # One file's rows decide which of another's are turned away, so all are judged again.
        is_judged = table.validation.action != "stop"
        judges_again = is_judged and options.replace and (changed or self._parent_changes(table))
        missing = self._gone(table, files) - set(changed)
        if judges_again and missing:  # a landing folder, whose other files may not matter
            judges_again = self._verdicts_may_change(table, changed)
        if step.creates or options.reset or judges_again:
            self._require_all_files(table, missing)
            step.starts_over, step.files = not step.creates, files
        else:
            step.replaced = changed
            step.files = {
                f: d for f, d in files.items() if f.name not in loaded or f.name in changed
            }
        if step.files:
            _ = step.sql.rows_sql  # tells the dialect which functions the load needs

    def _former_raws(self, table: Table) -> list[str]:
        if not (gone := self.ledger.files.keys() - self.project.tables.keys()):
            return []
        from lineage.readers.sql.running.add_steps import is_raw_of

        return [n for n in gone if self.ledger.files[n] and is_raw_of(n, table.name)]

    def _is_read_in_new_order(self, table: Table, files: Iterable[DataFile]) -> bool:
        """Whether the columns have moved, and a file has no header to tell which is which."""
        is_moved = self.objects.column_order(table.name) != [n.lower() for n in table.by_name]
        return is_moved and any(is_read_by_position(file, table) for file in files)

    def _parent_changes(self, table: Table) -> bool:
        parents = (self._step_of(name) for name in table.inputs)
        return any(not step or step.loses_rows or not step.table.loading for step in parents)

    def _verdicts_may_change(self, table: Table, replaced: Collection[str]) -> bool:
        """Whether the rows of the files that stay might be judged in another way."""
        fates = {
            (entry.file in replaced, entry.reason)
            for entry in current_entries(self.ledger)
            if entry.table_name == table.name and entry.row_count
        }
        return (
            (False, DUPLICATE) in fates
            or ((True, DUPLICATE) in fates and bool(table.validation.duplicate_flag))
            or ((False, FOREIGN_KEY) in fates and self._parent_changes(table))
        )

    def _superseded(self, table: Table, files: Mapping[DataFile, Content]) -> list[Overlap]:
        """Rows that exist nowhere else go only for a file that is plainly their correction."""
        gone, names = self._gone(table, files), {file.name for file in files}
        found = [one for one in self._repeats if one.gone in gone and one.new in names]
        for one in found:
            if not (self.options.replace and one.is_correction):
                way = (
                    "run with --replace"
                    if one.is_correction
                    else "give it that name and use --replace"
                )
                raise fault(
                    f"this file repeats {counted(one.shared, 'record')} of {one.gone}, "
                    f"which is gone, but whose rows are still in {table.name}",
                    Location(one.new),
                    f"if it takes the place of {one.gone}, {way}; if both files are right, run "
                    f"with --accept {Doubt.REPEATS}; or else take those records out of it",
                )
        return found

    def _gone(self, table: Table, files: Mapping[DataFile, Content]) -> set[str]:
        return self.ledger.files.get(table.name, {}).keys() - {file.name for file in files}

    def _require_all_files(self, table: Table, names: set[str]) -> None:
        if names:
            listed = first_names(sorted(names), 5)
            raise fault(
                f"{table.name} must be loaded again, but these of its files are gone: {listed}",
                table.location,
                "put them back; or, to give up their rows, drop the table yourself",
            )

    def _contents(self, table: Table) -> dict[DataFile, Content]:
        files, loaded = self.found.get(table.name, ()), self.ledger.files.get(table.name, {})
        if files and not needs_files(table, self.project):  # a staging table may load them
            taken = {f.path for name, own in self.found.items() if name != table.name for f in own}
            files = [file for file in files if file.path not in taken]
        self._hashes |= contents(self.objects.engine, [f for f in files if f not in self._hashes])
        named = under_loaded_names({file: self._hashes[file] for file in files}, loaded)
        return as_deliveries(self.ledger, table, named) if self._histories(table) else named

    def _histories(self, table: Table) -> list[str]:
        entities = (one for one in self.project.entities.values() if one.has_history)
        return [one.name for one in entities if table.name in (f.table for f in one.feeds)]


def selected_tables(context: Context, asked: Collection[str]) -> set[str]:
    """The tables asked for, all that they need, and what is already built from any of those.

    So no table is left behind the ones that it reads.
    """
    project, ledger, definitions = context.project, context.ledger, context.definitions
    if not asked:
        return project.tables.keys() - project.script_steps.keys()
    from lineage.graph.find_by_name import find_table

    selected = upstream((find_table(project, name).name for name in asked), project)
    needs = stored_inputs(project)
    calls = {name: set(table.calls) for name, table in project.tables.items()}
    built = project.tables.keys() & ledger.tables.keys() - project.script_steps.keys()
    outdated = {
        name
        for name, table in project.tables.items()
        if not definitions.is_unchanged(table) or definitions.has_new_layout(table)
    }
    while True:
        ours = {name for name in selected if project.tables[name].kind != TableKind.EXTERNAL}
        functions = set().union(*(calls[name] for name in selected))
        more = {name for name in built if needs[name] & ours}
        more |= {name for name in built & outdated if calls[name] & functions}
        more |= {other for name in selected for other in needs[name] & outdated}
        more |= {project.tables[name].validation.journal or name for name in selected}
        more |= {project.tables[name].lasting_journal or name for name in selected}
        more |= {project.tables[name].journal_of or name for name in selected}
        if more <= selected:
            return selected - project.script_steps.keys()
        selected |= more


def abandoned_tables(project: Project, ledger: Ledger, selected: Collection[str]) -> set[str]:
    """Tables that the model no longer defines, and that were made from tables that it does.

    They would go stale. Any other table stays: it holds loaded rows, or is another model's.
    """
    stale = {name for name in selected if project.tables[name].kind != TableKind.EXTERNAL}
    candidates = {
        name: set(json.loads(entry.inputs))
        for name, entry in ledger.tables.items()
        if name not in project.tables and (not entry.is_loaded or name not in ledger.files)
    }
    abandoned = ledger.tables.keys() & project.script_steps.keys()  # an older run kept them
    while more := {name for name in candidates.keys() - abandoned if candidates[name] & stale}:
        abandoned |= more
        stale |= more
    return abandoned
