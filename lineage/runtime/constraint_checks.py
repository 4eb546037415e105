"""Stopping at the first row that breaks a CHECK, an enum, a unique index or an exclusion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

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
from lineage.model import LineageError, Location, Table, fault
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.model.datatype import TEXT
from lineage.runtime.explain_failure import shown_place, shown_value
from lineage.sql import trees

if TYPE_CHECKING:
    from lineage.runtime.context import Context
    from lineage.runtime.steps import Step


class _Violation(NamedTuple):
    constraint: Constraint
    row: dict[str, str | None]

    @property
    def place(self) -> tuple[str, int]:
        file, record = (self.row[name] or "" for name in PLACE)
        return file, int(record) if record.isdecimal() else 0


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
    def violations() -> Iterator[_Violation]:
        checks = [one for one in with_bound_checks(constraints) if not one.keys]
        if checks and (row := _first(engine, sql, violators.of_checks(checks, rows))):
            yield _Violation(checks[int(row[BROKEN] or 0)], row)
        for constraint in (constraint for constraint in constraints if constraint.keys):
            if row := _first(engine, sql, violators.of(constraint, rows, held)):
                yield _Violation(constraint, row)

    if first := min(violations(), key=lambda found: found.place, default=None):
        raise _BrokenError(*_stop(sql, first).diagnostics)


def _first(engine: Engine, sql: Statements, offenders: exp.Select) -> dict[str, str | None]:
    """The earliest row, as text. Empty if there is none."""
    names, text = offenders.named_selects, sql.dialect.type_sql(TEXT)
    shown = (f"CAST({name} AS {text}) AS v{at}" for at, name in enumerate(sql.identifiers(names)))
    order = ", ".join(
        sql.sql(exp.Collate(this=trees.column(file), expression=trees.identifier("C")))
        + f", {record}"
        for file, record in (PLACE, RIVAL)
        if file in names
    )
    found = engine.rows(
        f"SELECT {', '.join(shown)} FROM ({sql.sql(offenders)}) AS offenders "
        f"ORDER BY {order} LIMIT 1"
    )
    return dict(zip(names, found[0], strict=True)) if found else {}


def _stop(sql: Statements, violation: _Violation) -> LineageError:
    table, (constraint, row) = sql.table, violation
    values = ", ".join(shown_value(row[name]) for name in constraint.columns)
    subject = f"({', '.join(constraint.columns)}) = ({values})" if values else "the row"
    if constraint.keys:
        rival = shown_place(*(row[name] for name in RIVAL)) or "another row"
        problem = f"{subject} conflicts with {rival} under {constraint}"
    elif constraint.kind is ConstraintKind.LABELS:
        problem = f"{subject} is not a label of {constraint}"
    elif constraint.kind is ConstraintKind.PARTITIONS:
        problem = f"{subject} fits no partition"
    else:
        problem = f"{subject} fails {constraint}"
    fix = f"correct the data, or change the {constraint.kind} at {constraint.location}"
    file, record = violation.place
    if table.loading and file:
        return fault(f"{table.name}: {problem}", Location(file, record), fix)
    place = shown_place(*(row[name] for name in PLACE))
    where = f", in the row from {place}" if place else ""
    return fault(f"{table.name}{where}: {problem}", table.location, fix)
