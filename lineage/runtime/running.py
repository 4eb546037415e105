"""A run, from raw files to Gold: plan it, clear what is out of date, fill, link and commit."""

from collections.abc import Collection, Sequence
from os import PathLike

from lineage.compiler import keys
from lineage.compiler.attachments import FOREIGN_KEY
from lineage.compiler.completeness import require_followed
from lineage.compiler.dependencies import functions_called, inputs
from lineage.compiler.dialects import Support
from lineage.compiler.ordering import in_order
from lineage.model import Project
from lineage.model.loading import Doubt
from lineage.runtime.context import Context, Progress, transaction
from lineage.runtime.engines import DEFAULT_DB
from lineage.runtime.files import Folders, find_files, folders_in
from lineage.runtime.filling.blame import blaming, blaming_support
from lineage.runtime.filling.building import build, set_dates_aside
from lineage.runtime.filling.constraint_checks import require_new_constraints
from lineage.runtime.filling.key_checks import require_parents
from lineage.runtime.filling.loading import load, unload
from lineage.runtime.filling.stored_rows import tend_stored_rows
from lineage.runtime.planning.byte_order import NATURAL_ORDER, picks_rows
from lineage.runtime.planning.plan import Options, Plan, Step
from lineage.runtime.planning.planner import make_plan, require_data
from lineage.runtime.report import Report, make_report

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
        from lineage.graph.lookup import find_table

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
            for key in keys.late_foreign_keys(step.table, project) if step.files else ():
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
        objects.attach(table, (part for part in wanted if part.kind != FOREIGN_KEY))


def _link(context: Context, plan: Plan) -> None:
    """Check the foreign keys that judged no incoming rows, and declare all."""
    for step in plan.steps.values():
        with blaming(step.table, context.project):
            late = keys.late_foreign_keys(step.table, context.project)
            require_parents(context.engine, step.sql, late)
            context.objects.attach(step.table, step.attachments[step.table])
