"""Stopping at the first row that breaks a CHECK, an enum, a unique index or an exclusion."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.constraint_queries import (
    BROKEN,
    PLACE,
    RIVAL,
    Violators,
    later_rows,
    with_bound_checks,
)
from lineage.compiler.incoming_rows import Incoming, origin_of
from lineage.compiler.key_queries import Rows
from lineage.compiler.statements import Statements
from lineage.db import Engine
from lineage.model import LineageError, Table
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.runtime.context import Context
from lineage.runtime.offenders import Offender, by_line, first_offender
from lineage.runtime.steps import Step
from lineage.sql import trees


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
