"""A run, from raw files to Gold: plan it, clear what is out of date, fill, link and commit."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from lineage.compiler import key_queries
from lineage.compiler.attachments import REFERENCE
from lineage.compiler.dependencies import functions_called, inputs, require_followed
from lineage.compiler.statements import in_order
from lineage.db import DEFAULT_DB
from lineage.ingest import Discovery, Folders, find_files, folders_in
from lineage.model import Diagnostic, Location, Project
from lineage.model.loading import Doubt
from lineage.runtime.bookkeeping.accounts import Account, current_accounts
from lineage.runtime.bookkeeping.ledger import SCHEMA
from lineage.runtime.build_table import build, set_dates_aside
from lineage.runtime.byte_order import NATURAL_ORDER, picks_rows
from lineage.runtime.constraint_checks import require_new_constraints
from lineage.runtime.context import Context, Progress, transaction
from lineage.runtime.explain_failure import blaming, blaming_support
from lineage.runtime.key_checks import require_parents
from lineage.runtime.load_table import load, unload
from lineage.runtime.recheck_rows import tend_stored_rows
from lineage.runtime.schedule import make_plan, require_data
from lineage.runtime.steps import Options, Plan, Step
from lineage.transpile import Support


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


def make_report(context: Context, plan: Plan, discovery: Discovery) -> Report:
    accounts, steps = current_accounts(context.ledger), plan.steps
    return Report(
        context.engine.label,
        {name: accounts[name] for name in steps},
        frozenset(context.changed),
        {name: [file.name for file in s.files] for name, s in steps.items() if s.table.loading},
        discovery.unclaimed,
        sorted(plan.abandoned),
        sorted(context.ledger.tables.keys() - context.project.tables.keys()),
        list(_ambiguous_name(context)),
        {new: gone for step in steps.values() for new, gone in step.heirs.items()},
        {f.moved_to: f.name for step in steps.values() for f in step.present if f.moved_to},
    )


def _ambiguous_name(context: Context) -> Iterator[Diagnostic]:
    schemas = {table.schema.lower() for table in context.project.tables.values() if table.schema}
    if (name := context.engine.own_name) in {*schemas, SCHEMA}:
        message = f'other DuckDB clients will confuse the schema "{name}" with this file\'s name'
        fix = "rename the file, or have them ATTACH it under another name"
        yield Diagnostic(message, Location(context.engine.label), fix, "warning")


__all__ = ["Progress", "Report", "carry_out", "run"]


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
    if project.gaps:
        from lineage.graph.find_by_name import find_table

        require_followed(project, [find_table(project, name).name for name in tables] or None)
    folders = folders_in(data)
    accepted = frozenset(map(Doubt, [accept] if isinstance(accept, str) else accept))
    with transaction(project, db, progress, reset=reset, memory_limit=memory_limit) as context:
        discovery = find_files(project.tables.values(), folders, context.engine.each, accepted)
        require_data(context, discovery, folders)
        plan = make_plan(context, discovery.files, Options(tables, incremental, replace, reset))
        context.ledger.create()
        carry_out(context, plan)
        report = make_report(context, plan, discovery)
        context.commit()
    return report


def carry_out(context: Context, plan: Plan) -> None:
    """The part of a run that a replay and a purge share."""
    _clear(context, plan)
    _fill(context, plan)
    _link(context, plan)


def _clear(context: Context, plan: Plan) -> None:
    """All that goes, goes first: an incremental run then only ever adds, and can resume."""
    project, objects, steps = context.project, context.objects, plan.steps.values()
    built = context.ledger.tables.keys()
    outdated = {member.table.name for step in steps if step.creates for member in step.sql.members}
    for step in steps:
        if step.creates and step.table.query and not plan.options.reset:
            set_dates_aside(context, step.sql)
    objects.drop((outdated & built) | plan.abandoned)
    for step in steps:
        with blaming(step.table, project):
            for table, wanted in step.attachments.items():
                objects.detach_others(table, wanted)
            if step.table.loading:
                unload(context, step)
            for key in key_queries.late_foreign_keys(step.table, project) if step.files else ():
                objects.release(key.table)
    has_all = not plan.options.tables and built <= project.tables.keys()
    staying = (step.table for step in steps if not step.creates)
    in_use = {function.name for table in staying for function in functions_called(table, project)}
    context.functions.withdraw(plan.supports, in_use, unused=has_all)


def _fill(context: Context, plan: Plan) -> None:
    """Each table after those that it reads, and after the functions that it calls."""
    project, steps = context.project, plan.steps
    read = {name for step in steps.values() for name in inputs(step.table, project)}
    numbers = {name: number for number, name in enumerate(steps, 1)}
    for item in in_order([step.sql for step in steps.values()], plan.supports):
        if isinstance(item, Support):
            with blaming_support(item, project):
                context.functions.provide(item)
            continue
        name = item.table.name
        context.progress.begin(name, numbers[name], len(steps))
        with blaming(item.table, project):
            _fill_table(context, steps[name], plan.options, is_read=name in read)


def _fill_table(context: Context, step: Step, options: Options, *, is_read: bool) -> None:
    objects = context.objects
    for member in step.sql.members if step.creates else ():
        objects.create(member)
    for table, wanted in step.attachments.items():
        objects.attach(table, (part for part in wanted if part.before_loading))
    tend_stored_rows(context, step)
    if step.table.loading:
        load(context, step, incremental=options.incremental)
    else:
        before = context.ledger.tables[step.table.name].run
        build(context, step, is_read=is_read)
        is_filled = step.loses_rows or context.ledger.tables[step.table.name].run != before
        if is_filled and picks_rows(step.table):
            context.account(step.table, {"": {(NATURAL_ORDER, ""): 0}})
    require_new_constraints(context, step)
    for table, wanted in step.attachments.items():
        objects.attach(table, (part for part in wanted if part.kind != REFERENCE))


def _link(context: Context, plan: Plan) -> None:
    """Check the foreign keys that judged no incoming rows, and declare all."""
    for step in plan.steps.values():
        with blaming(step.table, context.project):
            late = key_queries.late_foreign_keys(step.table, context.project)
            require_parents(context.engine, step.sql, late)
            context.objects.attach(step.table, step.attachments[step.table])
