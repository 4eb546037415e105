"""A run, from raw files to Gold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from lineage.compiler import keys
from lineage.compiler.attachments import FOREIGN_KEY
from lineage.compiler.dependencies import functions_called, inputs
from lineage.compiler.dialects import Support
from lineage.compiler.incoming import stored_kind
from lineage.compiler.ordering import in_order
from lineage.model import Diagnostic, Location, Project, TableKind, fault
from lineage.runtime.bookkeeping.accounts import Account, current_accounts
from lineage.runtime.bookkeeping.freshness import InputStates, require_built
from lineage.runtime.bookkeeping.ledger import SCHEMA, Ledger
from lineage.runtime.bookkeeping.own_objects import OwnObjects
from lineage.runtime.context import Context, Progress, blaming
from lineage.runtime.engines import DEFAULT_DB, EngineError, open_database
from lineage.runtime.externals import described
from lineage.runtime.files import Discovery, find_files
from lineage.runtime.filling.building import build
from lineage.runtime.filling.key_checks import require_parents
from lineage.runtime.filling.loading import load, unload
from lineage.runtime.planning.planner import Plan, Step, Wishes, make_plan
from lineage.runtime.quality.requests import Errand
from lineage.runtime.quality.routing import require_bronze

__all__ = ["Progress", "Report", "run"]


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


def run(
    project: Project,
    db: str | PathLike[str] = DEFAULT_DB,
    data: str | PathLike[str] | None = None,
    *,
    tables: Sequence[str] = (),
    incremental: bool = False,
    replace: bool = False,
    reset: bool = False,
    memory_limit: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Load the files that are new, and build the tables that are out of date.

    `data` defaults to the folder `data` beside each table's model. The other arguments are the
    options of `lineage run`. Raises LineageError, and then leaves the database as it was, but for
    the files that an incremental run had finished.
    """
    discovery = find_files(project.tables.values(), None if data is None else Path(data))
    with open_database(db, write=True, memory_limit=memory_limit) as engine:
        project, ledger = described(engine, project), Ledger(engine)
        objects, states = OwnObjects(ledger, restores=reset), InputStates(project, ledger)
        _require_data(project, discovery, ledger, data)
        plan = make_plan(project, objects, states, discovery.files, Wishes(tables, replace, reset))
        context = Context(
            project, engine, ledger, objects, states, progress or Progress(), incremental
        )
        ledger.create()
        _clear(context, plan, is_whole=not tables)
        _fill(context, plan)
        _link(context, plan)
        report = _report(context, plan, discovery)
        context.progress.committing()
        objects.commit()
    return report


def run_errand(
    project: Project, db: str | PathLike[str], errand: Errand, *, dry_run: bool = False
) -> None:
    """A run of the errand's tables that loads no file. Raises LineageError."""
    names = [*errand.replay, *errand.purge]
    with open_database(db, write=True) as engine:
        project, ledger = described(engine, project), Ledger(engine)
        feeds = (f.table for e in project.entities.values() if e.table in names for f in e.feeds)
        # A replay applies the model's changes to what Bronze holds. A purge must apply none.
        require_built(engine, project, names if errand.purge else feeds)
        objects, states = OwnObjects(ledger), InputStates(project, ledger)
        nothing = dict.fromkeys(project.tables, ())
        plan = make_plan(project, objects, states, nothing, Wishes(names))
        derived = {name: s for name, s in plan.steps.items() if s.creates or not s.table.loading}
        plan = Plan(derived, plan.supports, plan.abandoned)
        context = Context(
            project, engine, ledger, objects, states, Progress(), False, errand=errand
        )
        for step in derived.values():
            require_bronze(context, step.sql)
        _clear(context, plan, is_whole=False)
        _fill(context, plan)
        _link(context, plan)
        if not dry_run and (errand.replay or any(one.deleted for one in errand.purged.values())):
            objects.commit()


def _require_data(project: Project, discovery: Discovery, ledger: Ledger, data: object) -> None:
    loaded = [table for table in project.tables.values() if table.loading]
    has_externals = any(table.kind == TableKind.EXTERNAL for table in project.tables.values())
    has_files = any(discovery.files[table.name] or ledger.files.get(table.name) for table in loaded)
    if not loaded or has_files or has_externals:
        return
    first = loaded[0]
    folder = data or (first.loading and first.loading.data_folder)
    others = (
        f"; no table claims {', '.join(discovery.unclaimed[:5])}" if discovery.unclaimed else ""
    )
    raise fault(
        f"there is no data: no table has a file{f' in {folder}' if folder else ''}{others}",
        fix=f"name a file after its table, as in {first.relation}.csv, or give --data the folder",
    )


def _clear(context: Context, plan: Plan, *, is_whole: bool) -> None:
    """All that goes, goes first: an incremental run then only ever adds, and can resume."""
    steps, objects = plan.steps.values(), context.objects
    outdated = {member.table.name for s in steps if s.creates for member in s.sql.members}
    objects.drop((outdated & context.ledger.tables.keys()) | plan.abandoned)
    for step in steps:
        with blaming(step.table, context.project):
            for table, wanted in step.attachments.items():
                objects.detach_others(table, wanted)
            if step.table.loading:
                unload(context, step)
            for key in keys.late_foreign_keys(step.table, context.project) if step.files else ():
                objects.release(key.table)
    is_alone = is_whole and context.ledger.tables.keys() <= context.project.tables.keys()
    staying = (step.table for step in steps if not step.creates)
    in_use = {f.name for table in staying for f in functions_called(table, context.project)}
    objects.withdraw(plan.supports, in_use, unused=is_alone)


def _fill(context: Context, plan: Plan) -> None:
    steps = plan.steps
    read = {name for step in steps.values() for name in inputs(step.table, context.project)}
    numbers = {name: number for number, name in enumerate(steps, 1)}
    for item in in_order([step.sql for step in steps.values()], plan.supports):
        if isinstance(item, Support):
            _provide(context, item)
            continue
        step = steps[item.table.name]
        context.progress.begin(item.table.name, numbers[item.table.name], len(steps))
        with blaming(step.table, context.project):
            _take(context, step, is_read=item.table.name in read)


def _provide(context: Context, support: Support) -> None:
    try:
        context.objects.provide(support)
    except EngineError as error:
        own = (f for f in context.project.functions if f.name.rpartition(".")[2] == support.name)
        place = next((function.location for function in own), None)
        fix = "install it on the server" if support.kind == "extension" else "check its definition"
        message = f"cannot create the {support.kind} {support.name}: {error.message}"
        raise fault(message, place, error.fix or fix) from None


def _take(context: Context, step: Step, *, is_read: bool) -> None:
    for member in step.sql.members if step.creates else ():
        context.objects.create(member)
    for table, wanted in step.attachments.items():
        context.objects.attach(table, (part for part in wanted if part.before_loading))
    if step.table.loading:
        load(context, step)
    else:
        build(context, step, is_read=is_read)
    for table, wanted in step.attachments.items():
        context.objects.attach(table, (part for part in wanted if part.kind != FOREIGN_KEY))


def _link(context: Context, plan: Plan) -> None:
    """Check the foreign keys that judged no incoming rows, and declare all."""
    for step in plan.steps.values():
        table = step.table
        late = keys.late_foreign_keys(table, context.project)
        with blaming(table, context.project):
            if stored_kind(table) == TableKind.TABLE:
                require_parents(context.engine, step.sql, late)
            elif table.name in context.changed:
                with context.only_warning():
                    require_parents(context.engine, step.sql, late)
            context.objects.attach(table, step.attachments[table])


def _report(context: Context, plan: Plan, discovery: Discovery) -> Report:
    accounts, steps = current_accounts(context.ledger), plan.steps
    return Report(
        context.engine.label,
        {name: accounts[name] for name in steps},
        frozenset(context.changed),
        {name: [file.name for file in s.files] for name, s in steps.items() if s.table.loading},
        discovery.unclaimed,
        sorted(plan.abandoned),
        sorted(context.ledger.tables.keys() - context.project.tables.keys()),
        [*context.warnings, *_ambiguous_name(context)],
    )


def _ambiguous_name(context: Context) -> Iterator[Diagnostic]:
    schemas = {table.schema.lower() for table in context.project.tables.values() if table.schema}
    if (name := context.engine.own_name) in {*schemas, SCHEMA}:
        message = f'other DuckDB clients will confuse the schema "{name}" with this file\'s name'
        fix = "rename the file, or have them ATTACH it under another name"
        yield Diagnostic(message, Location(context.engine.label), fix, "warning")
