"""Stopping at the first row that an audit returns."""

from collections.abc import Iterable

from sqlglot import exp

from lineage.compiler import trees
from lineage.compiler.audits import Companions
from lineage.compiler.statements import Statements
from lineage.model import Location, fault
from lineage.model.datatype import TEXT
from lineage.model.quality import FILE, RECORD, Audit
from lineage.runtime.engines import Engine
from lineage.runtime.filling.blame import shown_value


def require_passing(
    engine: Engine, sql: Statements, companions: Companions, audits: Iterable[Audit]
) -> None:
    for audit in (audit for audit in audits if audit.blocking):
        names = audit.query.named_selects
        offenders = sql.sql(companions.explicit(audit.query))
        order = ", ".join(_ordering(sql, name) for name in (FILE, RECORD) if name in names)
        text = sql.dialect.type_sql(TEXT)
        shown = ", ".join(
            f"CAST({sql.dialect.identifier(name)} AS {text}) AS v{at}"
            for at, name in enumerate(names)
        )
        found = engine.rows(
            f"SELECT COUNT(*) OVER (), {shown} FROM ({offenders}) AS offenders "
            f"{'ORDER BY ' + order if order else ''} LIMIT 1"
        )
        for count, *values in found:
            row = dict(zip(names, values, strict=True))
            file, record = row.pop(FILE, None), row.pop(RECORD, None)
            details = [f"{name}: {shown_value(value)}" for name, value in row.items()]
            details += [f"{count - 1:,} more after it"] * (count > 1)
            raise fault(
                f"the audit {audit.name} stops the run: {audit.problem}"
                + (f" ({'; '.join(details)})" if details else ""),
                Location(file, int(record or 0)) if file else audit.location,
                audit.fix,
            )


def _ordering(sql: Statements, name: str) -> str:
    """The same on every engine, whatever its locale."""
    value: exp.Expr = trees.column(name)
    if name == FILE:
        value = exp.Collate(this=value, expression=trees.name("C"))
    return f"{sql.sql(value)} NULLS LAST"
