"""What must hold of a built table. A tool uses its own test for a kind, or else the query."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.audits import Companions
from lineage.compiler.dialects import Dialect
from lineage.compiler.incoming import Incoming, stored_kind
from lineage.compiler.targets.blueprint.fragments import Sql, written
from lineage.compiler.violators import Violators, later_rows, with_bound_checks
from lineage.model import ForeignKey, Table, TableKind
from lineage.model.constraints import Constraint
from lineage.model.quality import DUPLICATE, FOREIGN_KEY


@dataclass(frozen=True, slots=True)
class Check:
    kind: Literal["not_null", "primary_key", "unique", "reference", "constraint", "audit"]
    name: str
    offenders: Sql
    problem: str
    """What it means if there are any."""
    columns: tuple[str, ...] = ()
    key: ForeignKey | None = None
    blocking: bool = True
    constraint: Constraint | None = None


def checks_of(table: Table, dialect: Dialect) -> Iterator[Check]:
    yield from key_checks(table, dialect)
    companions = Companions(table, dialect.project)
    for audit in companions.audits:
        offenders = written(companions.standalone(audit.query), table, dialect)
        yield Check("audit", audit.name, offenders, audit.problem, blocking=audit.blocking)


def key_checks(table: Table, dialect: Dialect) -> Iterator[Check]:
    """Those of its keys, NULLs and constraints. As in a run, a view has no NOT NULL or index."""
    incoming, tables = Incoming(table, dialect.project), dialect.project.tables
    is_stored = stored_kind(table) != TableKind.VIEW

    def described(suffix: str, query: exp.Select, problem: str) -> tuple[str, Sql, str]:
        return f"{table.relation}_{suffix}", written(query, table, dialect), problem

    def repeated(suffix: str, names: tuple[str, ...]) -> tuple[str, Sql, str]:
        problem = f"{DUPLICATE}: rows of {table.name} share their {', '.join(names)}"
        return described(suffix, _repeated(incoming, names), problem)

    required = [c.name for c in table.columns if c.not_null and is_stored and not table.journal_of]
    required += (name for key in table.foreign_keys if key.is_parent for name in key.columns)
    for name in dict.fromkeys((*table.primary_key, *required)):
        query = _select(incoming, (name,)).where(trees.is_null(trees.column(name, "checked")))
        problem = f"NOT NULL: a row of {table.name} lacks its {name}"
        yield Check("not_null", *described(f"{name}_not_null", query, problem), (name,))
    if table.primary_key:
        yield Check("primary_key", *repeated("primary_key", table.primary_key), table.primary_key)
    for names in dict.fromkeys(i.columns for i in table.indexes if i.unique and is_stored):
        yield Check("unique", *repeated(f"{'_'.join(names)}_unique", names), names)
    for key in (key for key in table.foreign_keys if key.table in tables):
        query = keys.orphans(incoming, trees.stored(table), key, key.columns)
        problem = f"{FOREIGN_KEY}: a row of {table.name} has none in {key.table}"
        found = described(f"{tables[key.table].relation}_foreign_key", query, problem)
        yield Check("reference", *found, key.columns, key)
    violators = Violators(incoming)
    for one in with_bound_checks(table.constraints):
        violators.written(one, dialect)  # it refuses by name what the engine cannot test
        is_whole = one.validated or table.loading
        if rows := trees.stored(table) if is_whole else later_rows(incoming, one):
            suffix = one.name.removeprefix(f"{table.relation}_")
            problem = f"a row of {table.name} breaks {one}"
            found = described(suffix, violators.of(one, rows), problem)
            yield Check("constraint", *found, constraint=one)


def _select(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    rows = trees.aliased(trees.stored(incoming.table), "checked")
    return trees.select(incoming.columns("checked", names), rows)


def _repeated(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    values = list(incoming.columns("checked", names).values())
    query = _select(incoming, names).where(trees.all_of(trees.is_set(v.copy()) for v in values))
    repeats = exp.GT(this=trees.count_rows(), expression=exp.Literal.number(1))
    return query.group_by(*values, copy=False).having(repeats, copy=False)
