"""Saying at which row, and in which part of the model, a run has failed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from sqlglot import exp

from lineage.compiler.checks import Check
from lineage.compiler.incoming_rows import as_text, bytewise, stored_kind
from lineage.compiler.statements import Statements
from lineage.db import Engine, EngineError
from lineage.model import LineageError, Location, Project, Table, TableKind, fault
from lineage.model.loading import FILE, RECORD
from lineage.sql import trees
from lineage.transpile import Support

OFFENDERS = "offenders"
"""The alias by which an order names their columns."""
_LONGEST_VALUE = 80

Place = Sequence[str | None]
"""The names of the columns for FILE and RECORD, as far as there are any."""


class Offender(NamedTuple):
    row: dict[str, str | None]
    total: int
    """How many rows offend, with this one."""

    def value(self, name: str) -> str:
        value = self.row[name]
        return "NULL" if value is None else value[:_LONGEST_VALUE]

    def key(self, names: Sequence[str]) -> str:
        return f"({', '.join(names)}) = ({', '.join(map(self.value, names))})"

    def line(self, place: Place) -> tuple[str, int]:
        file, record = (self.row.get(name or "") or "" for name in place)
        return file, int(record) if record.isdecimal() else 0

    def shown(self, place: Place) -> str:
        parts = (self.row.get(name or "") for name in place)
        return ":".join(part for part in parts if part is not None)

    def error(self, table: Table, place: Place, problem: str, fix: str) -> LineageError:
        """At its line if the table is loaded from files, and otherwise at the table."""
        file, record = self.line(place)
        if table.loading and file:
            return fault(f"{table.name}: {problem}", Location(file, record), fix)
        where = f", in the row from {self.shown(place)}" if self.shown(place) else ""
        return fault(f"{table.name}{where}: {problem}", table.location, fix)


def first_offender(
    engine: Engine, sql: Statements, offenders: exp.Query, order: Sequence[exp.Ordered]
) -> Offender | None:
    """Takes over the query."""
    names = offenders.named_selects
    values = {f"v{at}": as_text(trees.column(name, OFFENDERS)) for at, name in enumerate(names)}
    values["total"] = trees.over(trees.count_rows(), [])
    query = trees.select(values, trees.aliased(offenders, OFFENDERS)).limit(1, copy=False)
    query.set("order", exp.Order(expressions=list(order)) if order else None)
    for *row, total in engine.rows(sql.sql(query)):
        return Offender(dict(zip(names, row, strict=True)), total)
    return None


def by_line(offenders: exp.Query, *places: tuple[str, str]) -> list[exp.Ordered]:
    """An order by those of these columns for FILE and RECORD that the query has."""
    keys = []
    for file, record in places:
        for name in (name for name in (file, record) if name in offenders.named_selects):
            value = trees.column(name, OFFENDERS)
            keys.append(bytewise(value) if name == file else value)
    return [exp.Ordered(this=key, nulls_first=False) for key in keys]


def require_passing(engine: Engine, sql: Statements, audits: Iterable[Check]) -> None:
    place = (FILE, RECORD)
    for check in audits:
        assert check.audit
        audit = check.audit
        if found := first_offender(engine, sql, check.offenders, by_line(check.offenders, place)):
            file, record = found.line(place)
            details = [f"{name}: {found.value(name)}" for name in found.row if name not in place]
            details += [f"{found.total - 1:,} more after it"] * (found.total > 1)
            raise fault(
                f"the audit {audit.name} stops the run: {audit.problem}"
                + (f" ({'; '.join(details)})" if details else ""),
                Location(file, record) if file else audit.location,
                audit.fix,
            )


@contextmanager
def blaming(table: Table, project: Project) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        views = [f"{view.name} ({view.location})" for view in _views_read(table, project)]
        through = f", and those of the views that it reads: {', '.join(views)}" if views else ""
        raise fault(
            f"cannot {'load' if table.loading else 'build'} {table.name}: {error.message}",
            table.location,
            error.fix or f"check its definition against the data{through}",
        ) from None


@contextmanager
def blaming_support(support: Support, project: Project) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        own = (f for f in project.functions if f.name.rpartition(".")[2] == support.name)
        place = next((function.location for function in own), None)
        fix = "install it on the server" if support.kind == "extension" else "check its definition"
        message = f"cannot create the {support.kind} {support.name}: {error.message}"
        raise fault(message, place, error.fix or fix) from None


def _views_read(table: Table, project: Project) -> list[Table]:
    """A view is computed when it is read, so its errors surface in its reader."""
    views = [table]
    for reader in views:
        read = (project.tables[name] for name in reader.inputs)
        views += [t for t in read if stored_kind(t) == TableKind.VIEW and t not in views]
    return views[1:]
