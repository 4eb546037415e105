"""A run, from raw files to Gold: schedule it, clear what is out of date, fill, link and commit."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from lineage.compiler import key_queries
from lineage.compiler.indexes_and_triggers import REFERENCE
from lineage.compiler.statements import in_order
from lineage.db import DEFAULT_DB
from lineage.ingest import Discovery, Folders, find_files, folders_in
from lineage.model import Diagnostic, Location, Project, Table, TableKind
from lineage.model.loading import Doubt
from lineage.model.versions import STEP_MARK
from lineage.process_settings import our_settings
from lineage.runtime.bookkeeping.accounts import Account, current_accounts
from lineage.runtime.bookkeeping.ledger import SCHEMA
from lineage.runtime.build_table import build, recheck_stored_rows, set_dates_aside
from lineage.runtime.context import Context, Progress, transaction
from lineage.runtime.explain_failure import blaming, blaming_support
from lineage.runtime.key_checks import require_new_constraints, require_parents
from lineage.runtime.load_table import load, restore_rows, set_rows_aside, unload
from lineage.runtime.run_steps import StepRunner
from lineage.runtime.schedule import make_schedule, needs_files, require_data
from lineage.runtime.steps import Options, Schedule, Step
from lineage.sql.dependencies import require_followed
from lineage.transpile import Support

__all__ = ["Progress", "Report", "carry_out", "run"]


@dataclass(frozen=True, slots=True)
class Report:
    database: str
    """Its name, without a password."""
    accounts: Mapping[str, Account]
    """For all that each table now holds, in the order of building."""
    changed: Collection[str]
    """The tables whose rows this run changed."""
    loaded: Mapping[str, Sequence[str]]
    """For each loaded table, the files that this run added."""
    unclaimed: Sequence[str]
    """Files in the data folder that no table reads."""
    dropped: Sequence[str]
    """Tables that were made from the model's, and that it no longer defines."""
    left: Sequence[str]
    """Other tables of ours that the model does not define."""
    warnings: Sequence[Diagnostic]
    replaced: Mapping[str, str]
    """For a new file, the vanished one whose place it took."""
    moved: Mapping[str, str]
    """For a file that was loaded under another name, that name, which is still its FILE."""


def make_report(context: Context, schedule: Schedule, discovery: Discovery) -> Report:
    accounts, project = current_accounts(context.ledger), context.project
    steps = {
        name: step
        for name, step in schedule.steps.items()
        if accounts[name].files or needs_files(step.table, project)
    }
    shown = _shown_names(step.table for step in steps.values())
    return Report(
        context.engine.label,
        {shown[name]: accounts[name] for name in steps},
        frozenset(shown.get(name, name) for name in context.changed),
        {shown[n]: [file.name for file in s.files] for n, s in steps.items() if s.table.loading},
        discovery.unclaimed,
        sorted(schedule.abandoned),
        sorted(context.ledger.tables.keys() - context.project.tables.keys()),
        [*_ambiguous_name(context), *_overdue_sources(context, schedule)],
        {new: gone for step in steps.values() for new, gone in step.in_place_of.items()},
        {f.moved_to: f.name for step in steps.values() for f in step.present if f.moved_to},
    )


def _shown_names(tables: Iterable[Table]) -> dict[str, str]:
    """The raw rows of a table that statements change go by that table's name."""
    shown: dict[str, str] = {}
    for table in tables:
        name = table.name
        if table.loading and table.loading.raw_of:
            source = next((f"from {copy.path}" for copy in table.loading.copies), "as loaded")
            name = f"{STEP_MARK.sub('', table.loading.raw_of)} ({source})"
        shown[table.name] = table.name if name in shown.values() else name
    return shown


def _overdue_sources(context: Context, schedule: Schedule) -> Iterator[Diagnostic]:
    for step in (one for one in schedule.steps.values() if one.table.kind is TableKind.VIEW):
        for audit in (audit for audit in step.table.audits if not audit.blocking):
            query = step.sql.sql(step.sql.rule_queries.explicit(audit.query))
            for latest, status in context.engine.rows(query):
                last = f"the last was at {latest:%F %R} UTC" if latest else "there was none"
                message = f"{audit.problem}: {last}, and its freshness is `{status}`"
                yield Diagnostic(message, audit.location, audit.fix, "warning")


def _ambiguous_name(context: Context) -> Iterator[Diagnostic]:
    schemas = {table.schema.lower() for table in context.project.tables.values() if table.schema}
    if (name := context.engine.own_name) in {*schemas, SCHEMA}:
        message = f'other DuckDB clients will confuse the schema "{name}" with this file\'s name'
        fix = "rename the file, or have them ATTACH it under another name"
        yield Diagnostic(message, Location(context.engine.label), fix, "warning")


@our_settings()
def run(
    project: Project,
    db: str | PathLike[str] = DEFAULT_DB,
    data: Folders = None,
    *,
    tables: Sequence[str] = (),
    incremental: bool = False,
    replace: bool = False,
    reset: bool = False,
    accept: Collection[str] = (),
    memory_limit: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Load the files that are new, and build the tables that are out of date.

    `data` is a folder or several, by default `data` beside each table's model. The other arguments
    are the options of `lineage run`. Raises LineageError, and then leaves the database as it was,
    but for the files that an incremental run had finished.
    """
    if (project := project.as_run).gaps:
        from lineage.graph.find_by_name import find_table

        require_followed(project, [find_table(project, name).name for name in tables] or None)
    folders = folders_in(data)
    accepted = frozenset(map(Doubt, [accept] if isinstance(accept, str) else accept))
    with transaction(project, db, progress, reset=reset, memory_limit=memory_limit) as context:
        discovery = find_files(project.tables.values(), folders, context.engine.each, accepted)
        require_data(context, discovery, folders, tables)
        schedule = make_schedule(
            context, discovery.files, Options(tables, incremental, replace, reset)
        )
        context.ledger.create()
        carry_out(context, schedule)
        report = make_report(context, schedule, discovery)
        context.commit()
    return report


def carry_out(context: Context, schedule: Schedule) -> None:
    """The part of a run that a replay and a purge share."""
    context.script_steps = StepRunner(context.engine, context.project, schedule.script_steps)
    _clear(context, schedule)
    _fill(context, schedule)
    context.script_steps.finish(bool(context.changed))
    _link(context, schedule)


def _clear(context: Context, schedule: Schedule) -> None:
    """All that goes, goes first: an incremental run then only ever adds, and can resume."""
    project, objects, steps = context.project, context.objects, schedule.steps.values()
    built = context.ledger.tables.keys()
    outdated = {
        member.table.name for step in steps if step.is_dropped for member in step.sql.members
    }
    for step in steps:
        if step.creates and step.table.query and not schedule.options.reset:
            set_dates_aside(context, step.sql)
        if step.moves_rows:
            with blaming(step.table, project):
                unload(context, step)
                set_rows_aside(context, step)
    objects.drop((outdated & built) | schedule.abandoned)
    for step in steps:
        with blaming(step.table, project):
            for table, wanted in step.attachments.items():
                objects.detach_others(table, wanted)
            if step.table.loading and not step.moves_rows:
                unload(context, step)
            for key in key_queries.late_foreign_keys(step.table, project) if step.files else ():
                objects.release(key.table)
    has_all = not schedule.options.tables and built <= project.tables.keys()
    in_use = {name for step in steps if not step.is_dropped for name in step.table.calls}
    context.functions.withdraw(schedule.supports, in_use, unused=has_all)


def _fill(context: Context, schedule: Schedule) -> None:
    """Each table after those that it reads, and after the functions that it calls."""
    project, steps = context.project, schedule.steps
    read = {name for step in steps.values() for name in step.table.inputs}
    numbers = {name: number for number, name in enumerate(steps, 1)}
    for item in in_order([step.sql for step in steps.values()], schedule.supports):
        if isinstance(item, Support):
            with blaming_support(item, project):
                context.functions.provide(item)
            continue
        name = item.table.name
        context.progress.begin(name, numbers[name], len(steps))
        with blaming(item.table, project):
            _fill_table(context, steps[name], schedule.options, is_read=name in read)


def _fill_table(context: Context, step: Step, options: Options, *, is_read: bool) -> None:
    objects = context.objects
    if step.is_dropped:  # its types may be taken from its query
        context.script_steps.prepare(step.table.name)
    for member in step.sql.members if step.is_dropped else ():
        objects.create(member)
    if step.moves_rows:
        restore_rows(context, step)
    for table, wanted in step.attachments.items():
        objects.attach(table, (part for part in wanted if part.before_loading))
    for member in step.sql.with_journals:
        if context.definitions.is_unchanged(member.table):
            context.definitions.store(member.table, context.ledger.tables[member.table.name])
    recheck_stored_rows(context, step)
    if step.table.loading:
        load(context, step, incremental=options.incremental)
    else:
        build(context, step, is_read=is_read)
        for member in step.sql.members:
            objects.note_written(member)
    require_new_constraints(context, step)
    for table, wanted in step.attachments.items():
        objects.attach(table, (part for part in wanted if part.kind != REFERENCE))


def _link(context: Context, schedule: Schedule) -> None:
    """Check the foreign keys that judged no incoming rows, and declare all."""
    for step in schedule.steps.values():
        with blaming(step.table, context.project):
            late = key_queries.late_foreign_keys(step.table, context.project)
            require_parents(context.engine, step.sql, late)
            context.objects.attach(step.table, step.attachments[step.table])
