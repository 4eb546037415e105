"""All that a table's rows must pass, in one form: a query of the offending rows, and a message.

The targets write each check out. A run executes those of the audits; for keys and constraints it
asks the same questions of the incoming rows, so that it can name the file and the line.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.constraint_queries import Violators, later_rows, with_bound_checks
from lineage.compiler.incoming_rows import Incoming, stored_kind
from lineage.compiler.merged_rows import merge_audits
from lineage.compiler.rule_queries import RuleQueries
from lineage.model import ForeignKey, Table, TableKind
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, Audit
from lineage.model.table import Constraint
from lineage.sql import trees
from lineage.transpile import Dialect


@dataclass(frozen=True, slots=True, eq=False)
class Check:
    kind: Literal["not_null", "primary_key", "unique", "reference", "constraint", "audit"]
    name: str
    offenders: exp.Query
    """An explicit tree."""
    problem: str
    """What it means if there are any."""
    columns: tuple[str, ...] = ()
    key: ForeignKey | None = None
    constraint: Constraint | None = None
    audit: Audit | None = None

    @property
    def blocking(self) -> bool:
        return not self.audit or self.audit.blocking


def audits_of(queries: RuleQueries) -> tuple[Audit, ...]:
    """The table's own, and those that depend on what the model does with it."""
    return (*queries.table.audits, *merge_audits(queries.table, queries.project))


def blocking_checks(queries: RuleQueries, audits: Iterable[Audit]) -> Iterator[Check]:
    """Those that stop a build. They may read VERDICTS."""
    return (_of_audit(one, queries.explicit(one.query)) for one in audits if one.blocking)


def standalone_checks(table: Table, dialect: Dialect) -> Iterator[Check]:
    """Every check, for a tool that runs each by itself."""
    yield from key_checks(table, dialect)
    queries = RuleQueries(table, dialect.project)
    yield from (_of_audit(one, queries.standalone(one.query)) for one in audits_of(queries))


def _of_audit(audit: Audit, offenders: exp.Query) -> Check:
    return Check("audit", audit.name, offenders, f"the audit {audit.name} fails", audit=audit)


def key_checks(table: Table, dialect: Dialect) -> Iterator[Check]:
    """Those of its keys, NULLs and constraints. As in a run, a view has no NOT NULL or index."""
    incoming, tables = Incoming(table, dialect.project), dialect.project.tables
    is_stored, own = stored_kind(table) != TableKind.VIEW, table.relation

    required = [c.name for c in table.columns if c.not_null and is_stored and not table.journal_of]
    required += (name for key in table.foreign_keys if key.is_parent for name in key.columns)
    for name in dict.fromkeys((*table.primary_key, *required)):
        query = _select(incoming, (name,)).where(trees.is_null(trees.column(name, "checked")))
        problem = f"NOT NULL: a row of {table.name} lacks its {name}"
        yield Check("not_null", f"{own}_{name}_not_null", query, problem, (name,))
    if table.primary_key:
        yield _repeated("primary_key", f"{own}_primary_key", incoming, table.primary_key)
    for names in dict.fromkeys(i.columns for i in table.indexes if i.unique and is_stored):
        yield _repeated("unique", f"{own}_{'_'.join(names)}_unique", incoming, names)
    for key in (key for key in table.foreign_keys if key.table in tables):
        query = key_queries.orphans(incoming, trees.stored(table), key, key.columns)
        problem = f"{FOREIGN_KEY}: a row of {table.name} has none in {key.table}"
        name = f"{own}_{tables[key.table].relation}_foreign_key"
        yield Check("reference", name, query, problem, key.columns, key)
    violators = Violators(incoming)
    for one in with_bound_checks(table.constraints):
        violators.written(one, dialect)  # it refuses by name what the engine cannot test
        is_whole = one.validated or table.loading
        if rows := trees.stored(table) if is_whole else later_rows(incoming, one):
            name = f"{own}_{one.name.removeprefix(f'{own}_')}"
            problem = f"a row of {table.name} breaks {one}"
            yield Check("constraint", name, violators.of(one, rows), problem, constraint=one)


def _select(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    rows = trees.aliased(trees.stored(incoming.table), "checked")
    return trees.typed_select(incoming.columns("checked", names), rows)


def _repeated(
    kind: Literal["primary_key", "unique"], name: str, incoming: Incoming, key: tuple[str, ...]
) -> Check:
    values = list(incoming.columns("checked", key).values())
    query = _select(incoming, key).where(trees.all_of(trees.is_set(v.copy()) for v in values))
    repeats = exp.GT(this=trees.count_rows(), expression=trees.literal(1))
    query.group_by(*values, copy=False).having(repeats, copy=False)
    problem = f"{DUPLICATE}: rows of {incoming.table.name} share their {', '.join(key)}"
    return Check(kind, name, query, problem, key)
