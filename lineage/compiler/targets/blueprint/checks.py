"""What must hold of a built table. A tool uses its own test for a kind, or else the query."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.audits import Companions
from lineage.compiler.dialects import Dialect
from lineage.compiler.incoming import Incoming, stored_kind
from lineage.compiler.targets.blueprint.fragments import Sql, written
from lineage.model import ForeignKey, Table, TableKind


@dataclass(frozen=True, slots=True)
class Check:
    kind: Literal["not_null", "primary_key", "unique", "reference", "audit"]
    name: str
    offenders: Sql
    problem: str
    """What a row of `offenders` means."""
    columns: tuple[str, ...] = ()
    key: ForeignKey | None = None
    blocking: bool = True


def checks_of(table: Table, dialect: Dialect) -> Iterator[Check]:
    blocking = stored_kind(table) != TableKind.VIEW  # as in a run, a view's keys only warn
    yield from (replace(check, blocking=blocking) for check in _key_checks(table, dialect))
    companions = Companions(table, dialect.project)
    for audit in table.audits:
        offenders = written(companions.standalone(audit.query), table, dialect)
        yield Check("audit", audit.name, offenders, audit.problem, blocking=audit.blocking)


def _key_checks(table: Table, dialect: Dialect) -> Iterator[Check]:
    incoming = Incoming(table, dialect.project)

    def described(suffix: str, query: exp.Select) -> tuple[str, Sql]:
        return f"{table.relation}_{suffix}", written(query, table, dialect)

    required = [c.name for c in table.columns if c.not_null and not table.journal_of]
    required += (name for key in table.foreign_keys if key.is_parent for name in key.columns)
    for name in dict.fromkeys((*table.primary_key, *required)):
        query = _select(incoming, (name,)).where(trees.is_null(trees.column(name, "checked")))
        yield Check("not_null", *described(f"{name}_not_null", query), "a NULL", (name,))
    if key_columns := table.primary_key:
        found = described("primary_key", _repeated(incoming, key_columns))
        yield Check("primary_key", *found, "a repeated key", key_columns)
    for names in dict.fromkeys(index.columns for index in table.indexes if index.unique):
        found = described(f"{'_'.join(names)}_unique", _repeated(incoming, names))
        yield Check("unique", *found, "a repeated value", names)
    for key in (key for key in table.foreign_keys if key.table in dialect.project.tables):
        query = keys.orphans(incoming, trees.stored(table), key, key.columns)
        found = described(f"{dialect.project.tables[key.table].relation}_foreign_key", query)
        yield Check("reference", *found, "a row without a parent", key.columns, key)


def _select(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    rows = trees.aliased(trees.stored(incoming.table), "checked")
    return trees.select(incoming.columns("checked", names), rows)


def _repeated(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    values = list(incoming.columns("checked", names).values())
    query = _select(incoming, names).where(trees.all_of(trees.is_set(v.copy()) for v in values))
    repeats = exp.GT(this=trees.count_rows(), expression=exp.Literal.number(1))
    return query.group_by(*values, copy=False).having(repeats, copy=False)
