"""Checking keys and constraints: each incoming row is kept, is turned away, or stops the run."""

from collections import Counter
from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.constraint_queries import (
    BROKEN,
    PLACE,
    RIVAL,
    Violators,
    later_rows,
    with_bound_checks,
)
from lineage.compiler.incoming_rows import Incoming, origin_of, stored_kind
from lineage.compiler.key_queries import Rows
from lineage.compiler.statements import JUDGED, Statements
from lineage.db import Engine
from lineage.db.change_statements import Change, CreateAs, Drop, Insert
from lineage.model import ForeignKey, LineageError, Table, TableKind
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.model.table import Constraint, ConstraintKind
from lineage.runtime.context import Context
from lineage.runtime.explain_failure import OFFENDERS, Offender, by_line, first_offender
from lineage.runtime.steps import Step
from lineage.sql import trees

Rejections = Counter[tuple[str, str]]
"""Rows by FILE, which is empty unless the table is loaded from files, and by reason."""

_STAGED = "_lineage_staged"


def admit(
    engine: Engine, sql: Statements, deliver: Callable[[Change], object], *, is_empty: bool
) -> Rejections:
    """Add the incoming rows to a real table. `deliver` must make the change that reads them."""
    table, incoming = sql.table, sql.incoming
    stops = table.validation.action == "stop"
    is_checked = table.primary_key or key_queries.checked_foreign_keys(table, incoming.project)
    # A declared constraint would refuse a row without saying where it came from.
    is_screened = table.loading and (
        (table.constraints and sql.traits.checks) if is_empty else enforced(table)
    )
    if not is_screened and (not is_checked or (stops and is_empty and not sql.declares_key)):
        deliver(sql.insert_unchecked)
        _require_keys(engine, sql)
        _require_constraints(engine, sql)
        return Rejections()

    staged = trees.table(_STAGED)
    if table.loading:
        shape = trees.select(trees.columns(table.by_name), trees.stored(table)).limit(0, copy=False)
        engine.apply(CreateAs(_STAGED, sql.sql(shape), temporary=True))
        deliver(Insert(_STAGED, sql.rows_sql))
    else:
        deliver(CreateAs(_STAGED, sql.rows_sql, temporary=True))
    if is_screened:
        require_incoming(engine, sql, staged, is_empty=is_empty)
    rejections = Rejections()
    if not _any_fails(engine, sql, staged, beside_stored=not is_empty):
        values = incoming.columns("staged", table.by_name)
        engine.apply(sql.insert(trees.typed_select(values, trees.aliased(staged, "staged"))))
    elif stops:
        raise _violation(engine, sql, staged, beside_stored=not is_empty)
    else:
        rejections = _route(engine, sql, staged, beside_stored=not is_empty)
    engine.apply(Drop(_STAGED))
    if not is_screened:
        _require_constraints(engine, sql)
    return rejections


def _require_constraints(engine: Engine, sql: Statements) -> None:
    """Of a table that was empty. Rows from files are never spared by NOT VALID."""
    if sql.table.loading:
        require_incoming(engine, sql, trees.stored(sql.table), is_empty=True)
    else:
        require_stored(engine, sql)


def rejected_as(table: Table) -> str:
    """The outcome of a row that fails a check, in the table's account."""
    return "journaled" if table.validation.journal else "dropped"


def require_valid(engine: Engine, sql: Statements) -> None:
    """Stop at the first row of a filled table, or of a view, that fails a key or a constraint."""
    _require_keys(engine, sql)
    require_stored(engine, sql)


def _require_keys(engine: Engine, sql: Statements) -> None:
    if _any_fails(engine, sql, trees.stored(sql.table), beside_stored=False):
        raise _violation(engine, sql, _placed_rows(sql)[0], beside_stored=False)


def require_parents(engine: Engine, sql: Statements, references: Sequence[ForeignKey]) -> None:
    """Stop at the first stored row that one of these foreign keys leaves without a parent."""
    for key in references:
        if stored := _first_orphan(engine, sql, trees.stored(sql.table), key, key.columns):
            rows, origin = _placed_rows(sql)
            row = _first_orphan(engine, sql, rows, key, [*origin, *key.columns]) or stored
            is_judged = sql.table.validation.action != "stop"
            fix = "judge the table's files again with --replace" if is_judged else ""
            raise _stop(sql, row, _no_parent(key, row), fix)


def _placed_rows(sql: Statements) -> tuple[Rows, list[str]]:
    """The table's rows, and their columns for FILE and RECORD, which only its query may have."""
    incoming = sql.incoming
    if incoming.borrowed and sql.table.validation.action == "stop":
        return incoming.complete(sql.source()), list(incoming.borrowed)
    origin = [name for name in incoming.origin if name and name in sql.table.by_name]
    return trees.stored(sql.table), origin


def _any_fails(engine: Engine, sql: Statements, rows: exp.Table, *, beside_stored: bool) -> bool:
    probes = key_queries.failure_probes(sql.incoming, rows, beside_stored)
    return any(engine.rows(sql.sql(probe)) for probe in probes)


def _route(
    engine: Engine, sql: Statements, staged: exp.Table, *, beside_stored: bool
) -> Rejections:
    incoming = sql.incoming
    rows: Rows = staged
    if is_narrowed := key_queries.has_plain_key(incoming):
        rows = key_queries.doubtful_rows(incoming, staged, beside_stored=beside_stored)
    engine.apply(sql.judge(rows, beside_stored=beside_stored))
    if beside_stored and sql.table.primary_key:
        engine.apply(*sql.flag(key_queries.lost_to_held(incoming, trees.table(JUDGED))))
    if is_narrowed:
        engine.apply(sql.insert(key_queries.undoubted_rows(incoming, staged, trees.table(JUDGED))))
    engine.apply(*sql.route())
    file = [sql.incoming.origin[0] or ""] if sql.table.loading else []
    has_failed = trees.is_set(trees.column(key_queries.REASON))
    counts = engine.rows(sql.count(trees.table(JUDGED), has_failed, [key_queries.REASON, *file]))
    engine.apply(Drop(JUDGED))
    return Rejections({("".join(name), reason): total for reason, *name, total in counts})


def _violation(engine: Engine, sql: Statements, rows: Rows, *, beside_stored: bool) -> LineageError:
    table, incoming = sql.table, sql.incoming
    references = key_queries.checked_foreign_keys(table, incoming.project)
    names = [*filter(None, incoming.origin), *table.primary_key]
    names += [name for key in references for name in key.columns]
    judged = key_queries.judged_rows(incoming, rows.copy(), beside_stored=beside_stored)
    values = incoming.columns("judged", (*names, key_queries.REASON, *key_queries.KEPT))
    failed = trees.typed_select(values, trees.aliased(judged, "judged"))
    failed.where(trees.is_set(trees.column(key_queries.REASON, "judged")), copy=False)
    found = _first(engine, sql, failed, names)
    assert found
    reason, own_key = found.row[key_queries.REASON], found.key(table.primary_key)
    if reason == PRIMARY_KEY:
        return _stop(sql, found, f"{PRIMARY_KEY}: the primary key {own_key} has a NULL")
    if reason == DUPLICATE:
        holder = found.shown(key_queries.KEPT) or "another row"
        problem = f"{DUPLICATE}: the primary key {own_key} is already taken by {holder}"
        return _stop(sql, found, problem)
    for key in references:  # the row is the first to fail any, so it is the first to fail its own
        orphan = _first_orphan(engine, sql, rows.copy(), key, names)
        if orphan and orphan.row.items() <= found.row.items():
            break
    return _stop(sql, found, _no_parent(key, found))


def _first_orphan(
    engine: Engine, sql: Statements, rows: Rows, key: ForeignKey, names: Sequence[str]
) -> Offender | None:
    return _first(engine, sql, key_queries.orphans(sql.incoming, rows, key, names), names)


def _first(
    engine: Engine, sql: Statements, offenders: exp.Select, names: Sequence[str]
) -> Offender | None:
    order = key_queries.arrival_order(sql.incoming, OFFENDERS, names)
    return first_offender(engine, sql, offenders, order)


def _no_parent(key: ForeignKey, found: Offender) -> str:
    return f"{FOREIGN_KEY}: {key.table} has no row for {found.key(key.columns)}"


def _stop(sql: Statements, found: Offender, problem: str, fix: str = "") -> LineageError:
    table = sql.table
    is_table = stored_kind(table) == TableKind.TABLE
    remedy = f"give {table.name}" if is_table else f"make {table.name} a table with"
    fix = fix or f"correct the data, or {remedy} a policy for invalid records"
    return found.error(table, sql.incoming.origin, problem, fix)


def enforced(table: Table) -> list[Constraint]:
    """With plain unique indexes, whose engine would refuse a row without saying which."""
    stops = table.validation.action == "stop"  # otherwise its keys may yet remove the row
    return [
        *table.constraints,
        *(
            Constraint(ConstraintKind.UNIQUE, index.name, table.location, keys=keys)
            for index in table.indexes
            if stops and index.unique and (keys := tuple(map(trees.column, index.columns)))
        ),
    ]


def require_new_constraints(context: Context, step: Step) -> None:
    """Check the rows that were stored before the model gained a constraint."""
    table, known = step.table, context.ledger.objects
    is_refilled = not table.loading and table.name in context.changed
    if not (step.creates or step.starts_over or is_refilled):
        new = [
            part.constraint
            for part in step.attachments[table]
            if part.constraint and (part.kind, part.name, table.name) not in known
        ]
        require_stored(context.engine, step.sql, new)


def require_stored(
    engine: Engine, sql: Statements, constraints: Sequence[Constraint] | None = None
) -> None:
    """Check the table's rows, but for those that NOT VALID spares."""
    table, project = sql.table, sql.dialect.project
    constraints = enforced(table) if constraints is None else constraints
    for constraint in constraints:
        if not constraint.validated and (rows := later_rows(sql.incoming, constraint)):
            _require(engine, sql, Violators(sql.incoming), [constraint], rows)
    validated = [constraint for constraint in constraints if constraint.validated]
    if validated:
        try:
            violators = Violators(sql.incoming, origin_of(table, project))
            _require(engine, sql, violators, validated, trees.stored(table))
        except _BrokenError:
            placed = Incoming(table, project, borrows=True)
            if placed.borrowed:  # only its query knows where the row came from
                rows = placed.complete(placed.query())
                _require(engine, sql, Violators(placed, placed.origin), validated, rows)
            raise


def require_incoming(engine: Engine, sql: Statements, rows: exp.Table, *, is_empty: bool) -> None:
    """Check rows from files, before they join the stored ones."""
    violators = Violators(sql.incoming, sql.incoming.origin)
    held = None if is_empty else trees.stored(sql.table)
    _require(engine, sql, violators, enforced(sql.table), rows, held)


class _BrokenError(LineageError):
    """The rows are at fault, and not the engine."""


def _require(
    engine: Engine,
    sql: Statements,
    violators: Violators,
    constraints: Sequence[Constraint],
    rows: Rows,
    held: Rows | None = None,
) -> None:
    def first(offenders: exp.Select) -> Offender | None:
        return first_offender(engine, sql, offenders, by_line(offenders, PLACE, RIVAL))

    broken: list[tuple[Offender, Constraint]] = []
    checks = [one for one in with_bound_checks(constraints) if not one.keys]
    if checks and (found := first(violators.of_checks(checks, rows))):
        broken.append((found, checks[int(found.row[BROKEN] or 0)]))
    for constraint in (constraint for constraint in constraints if constraint.keys):
        if found := first(violators.of(constraint, rows, held)):
            broken.append((found, constraint))
    if broken:
        found, constraint = min(broken, key=lambda pair: pair[0].line(PLACE))
        fix = f"correct the data, or change the {constraint.kind} at {constraint.location}"
        error = found.error(sql.table, PLACE, _problem(found, constraint), fix)
        raise _BrokenError(*error.diagnostics)


def _problem(found: Offender, constraint: Constraint) -> str:
    subject = found.key(constraint.columns) if constraint.columns else "the row"
    if constraint.keys:
        return f"{subject} conflicts with {found.shown(RIVAL) or 'another row'} under {constraint}"
    if constraint.kind is ConstraintKind.LABELS:
        return f"{subject} is not a label of {constraint}"
    if constraint.kind is ConstraintKind.PARTITIONS and not constraint.validated:
        return f"{subject} is inserted into the partition {constraint.name}, but lies outside it"
    if constraint.kind is ConstraintKind.PARTITIONS:
        return f"{subject} fits no partition"
    return f"{subject} fails {constraint}"
