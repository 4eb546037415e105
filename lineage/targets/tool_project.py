"""A project as tools such as dbt and SQLMesh see it: sources, and models of one SELECT each."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from uuid import uuid4

import sqlglot
from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.abilities import ABILITIES
from lineage.compiler.audit_queries import Companions
from lineage.compiler.constraint_queries import Violators, later_rows, with_bound_checks
from lineage.compiler.dependencies import functions_called
from lineage.compiler.incoming_rows import Incoming, stored_kind
from lineage.compiler.reject_queries import IS_DELIVERED
from lineage.compiler.statements import Statements, clashing_tables
from lineage.model import Diagnostics, ForeignKey, Project, Table, TableKind
from lineage.model.constraints import Constraint
from lineage.model.quality import (
    DUPLICATE,
    FOREIGN_KEY,
    PLACE,
    REJECTED,
    REPLAYED,
    ROW_ID,
    SOURCE,
    WON,
)
from lineage.sql import trees
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import parse_expression
from lineage.sql.trees import table_node
from lineage.targets.escaping import unsupported
from lineage.transpile import Dialect, Support, get_dialect

# A dialect renders parts of a tree as it goes, so a name must pass through it as a word.
MARK = f"t{uuid4().hex[:16]}_"
_MARKED = re.compile(rf"{MARK}(\d+)")


@dataclass(frozen=True, slots=True)
class Sql:
    parts: tuple[str | Table, ...]

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Table)))

    def text(self, reference: Callable[[Table], str], escape: Callable[[str], str] = str) -> str:
        return "".join(escape(p) if isinstance(p, str) else reference(p) for p in self.parts)


def written(tree: exp.Expr, owner: Table, dialect: Dialect) -> Sql:
    """Takes over the tree. Raises LineageError for what the engine cannot express."""
    known, read = dialect.project.tables, list[Table]()
    for node in list(table_references(tree, owner.dialect)):
        if table := known.get(name_of(node)):
            if not node.alias:
                node.set("alias", exp.TableAlias(this=node.this.copy()))
            node.set("this", trees.identifier(f"{MARK}{len(read)}"))
            node.set("db", None)
            node.set("catalog", None)
            read.append(table)
    pieces = _MARKED.split(dialect.sql(tree, owner))
    return Sql(tuple(read[int(piece)] if at % 2 else piece for at, piece in enumerate(pieces)))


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
        query = key_queries.orphans(incoming, trees.stored(table), key, key.columns)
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
    return trees.typed_select(incoming.columns("checked", names), rows)


def _repeated(incoming: Incoming, names: tuple[str, ...]) -> exp.Select:
    values = list(incoming.columns("checked", names).values())
    query = _select(incoming, names).where(trees.all_of(trees.is_set(v.copy()) for v in values))
    repeats = exp.GT(this=trees.count_rows(), expression=exp.Literal.number(1))
    return query.group_by(*values, copy=False).having(repeats, copy=False)


_ENGINES = ("duckdb", "postgres")

OWN_QUERY = "lineage_query"
"""The CTE that holds a table's query, where casts, generated columns or key checks follow it."""

Kind = Literal["view", "table", "rejects", "history"]
"""The last two keep their rows: rejects are merged by their key, and a history is added to."""


@dataclass(frozen=True, slots=True)
class Model:
    table: Table
    kind: Kind
    rows: Sql
    needs: tuple[str, ...]
    """All that must be built first, also what only its functions and keys read."""
    functions: tuple[str, ...] = ()
    """The names of the supports that it calls, if it calls any of the model's functions."""
    afterwards: tuple[Sql, ...] = ()


@dataclass(slots=True)
class Blueprint:
    dialect: Dialect
    sources: list[Table] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)
    checks: dict[str, list[Check]] = field(default_factory=dict)

    def schema(self, table: Table) -> str:
        return table.schema or ABILITIES[self.dialect.name].default_schema

    def setup(self) -> list[str]:
        """Statements for the start of a run. Ask only when all other SQL is written."""
        supports = self.dialect.support()
        schemas = dict.fromkeys(s.schema for s in supports if s.schema and s.kind != "extension")
        created = (f"CREATE SCHEMA IF NOT EXISTS {self.dialect.identifier(s)}" for s in schemas)
        return [*created, *(support.create for support in supports if not support.tables)]

    def supports(self, model: Model) -> list[Support]:
        """Those with `tables` can be created only just before the model."""
        listed = self.dialect.support() if model.functions else []
        return [support for support in listed if support.name in model.functions]


def engine_for(target: str, dialect: str, project: Project) -> Dialect:
    """Raises LineageError unless the targets for other tools are written for this dialect."""
    writer = get_dialect(dialect, project)
    if dialect not in _ENGINES:
        fix = f"use the dialect {' or '.join(_ENGINES)}"
        raise unsupported(f"the target {target} is not written for {dialect}", None, fix)
    return writer


def draw_up(dialect: Dialect, diagnostics: Diagnostics, *, replays: bool) -> Blueprint:
    """With `replays`, a journal of rejects is built before its table, which reads it back."""
    blueprint, tables = Blueprint(dialect), dialect.project.tables
    diagnostics.add(*clashing_tables(dialect))
    for table in tables.values():
        with diagnostics.collecting():
            if is_source(table, tables):
                blueprint.sources.append(table)
            else:
                blueprint.models[table.name] = _model(table, dialect, replays)
            blueprint.checks[table.name] = list(checks_of(table, dialect))
    return blueprint


def is_source(table: Table, tables: Mapping[str, Table]) -> bool:
    """A loaded table's rows are judged as they are loaded, so its journal is a source too."""
    filled_with = tables[table.journal_of or table.name]
    return table.kind == TableKind.EXTERNAL or not filled_with.query


def _model(table: Table, dialect: Dialect, replays: bool) -> Model:
    project = dialect.project
    Statements(table, dialect)  # it refuses the names that the engine cannot hold
    served = project.tables[table.journal_of or table.name]
    kind: Kind = "view" if stored_kind(table) == TableKind.VIEW else "table"
    afterwards: tuple[Sql, ...] = ()
    if table.name == served.lasting_journal:
        kind = "rejects" if served.routing else "history"
    if kind == "rejects":
        afterwards = tuple(_upkeep(served, table, dialect, replays))
    tree = _rows(table, served, project, replays)
    supports = _supports(tree, served, dialect) if functions_called(served, project) else []
    rows = written(tree, served, dialect)
    needs = [*rows.tables, *(name for support in supports for name in support.tables)]
    if table is served and table.name in needs:
        message = f"{table.name} reads itself, and the tool would not empty it first, as a run does"
        raise unsupported(message, table.location, "make its query read only other tables")
    needs += (key.table for key in key_queries.checked_foreign_keys(table, project))
    others = tuple(name for name in dict.fromkeys(needs) if name != table.name)
    return Model(table, kind, rows, others, tuple(s.name for s in supports), afterwards)


def _supports(tree: exp.Query, owner: Table, dialect: Dialect) -> list[Support]:
    """What this one query needs."""
    alone = get_dialect(dialect.name, dialect.project)
    alone.sql(tree, owner)
    return alone.support()


def _rows(table: Table, served: Table, project: Project, replays: bool) -> exp.Query:
    if served.routing and replays and table is not served:
        return Companions(served, project).standalone(merged_rejects(served, table))
    is_judged = served.validation.action != "stop"
    filled = served if is_judged else table if replays else replace(table, routing=None)
    incoming, query = Incoming(filled, project), table_node(None, OWN_QUERY)
    if is_judged:
        judged = key_queries.judged_rows(incoming, incoming.complete(query))
        rows: exp.Query = (
            key_queries.kept_rows if table is served else key_queries.journaled_rows
        )(incoming, judged)
    elif incoming.complete(own := incoming.query()) is own and not incoming.borrowed:
        return own
    else:
        rows = incoming.complete(query)
        rows.set("expressions", [one for one in rows.selects if one.alias in table.by_name])
    step = exp.CTE(this=incoming.query(), alias=exp.TableAlias(this=trees.identifier(OWN_QUERY)))
    rows.set("with_", exp.With(expressions=[step]))
    return rows


def _upkeep(table: Table, journal: Table, dialect: Dialect, replays: bool) -> Iterator[Sql]:
    yield from redactions(table, journal, dialect)
    if not replays:
        yield resolution(table, journal, dialect)


REJECT_KEY = "reject_id"
NOW = "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')"

# In these, `j` is the reject as the journal has it, and `v` as the verdicts have it now.
_LATEST = f"CASE WHEN {IS_DELIVERED} THEN v.{{0}} ELSE j.{{0}} END"
_MERGED = {
    **{name: _LATEST.format(name) for name in ("key_values", "raw", "_load_id", "_ingested_at")},
    "failed_rules": "CASE WHEN v._won AND v._rejected THEN v.failed_rules ELSE j.failed_rules END",
    "first_seen": "COALESCE(j.first_seen, v.first_seen)",
    "last_seen": "GREATEST(j.last_seen, v.last_seen)",
    "resolved_at": "CASE WHEN NOT v._won THEN j.resolved_at "
    f"WHEN NOT v._rejected THEN COALESCE(j.resolved_at, {NOW}) END",
    "last_evaluated_at": "j.last_evaluated_at",
}


def has_its_turn(table: Table) -> exp.Expr:
    """Over VERDICTS: the row wins its key, once the replayed rows that now fail have left.

    A run finds these by judging again until nothing changes, which a query or a script cannot.
    """
    assert table.routing
    turn = parse_expression(
        f"{WON} OR bool_and({REPLAYED} AND {REJECTED}) "
        f"OVER (ORDER BY {PLACE} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)",
        table.location,
    )
    turn.expression.set("partition_by", list(map(trees.column, table.routing.key_columns)))
    return turn


def merged_rejects(table: Table, journal: Table) -> exp.Select:
    """The new rejects, and the known ones as they now are. It reads VERDICTS and the journal."""
    assert table.routing and table.routing.entries
    entries = table.routing.entries.select(has_its_turn(table).as_(WON), REJECTED, REPLAYED)
    values = {name: _parsed(_MERGED.get(name, f"v.{name}")) for name in journal.by_name}
    same = _parsed(f"j.{REJECT_KEY} = v.{REJECT_KEY}")
    query = trees.typed_select(values, trees.aliased(entries, "v"))
    known = trees.aliased(trees.stored(journal), "j")
    query.append("joins", exp.Join(this=known, side="LEFT", on=same))
    return query.where(_parsed(f"v._won AND v._rejected OR j.{REJECT_KEY} IS NOT NULL"), copy=False)


def resolution(table: Table, journal: Table, dialect: Dialect) -> Sql:
    """Marks the rejects that the table now holds."""
    assert table.routing
    source = f"kept.{SOURCE}"
    if SOURCE not in table.by_name:
        source = dialect.sql(trees.literal(table.routing.entity.feeds[0].name))
    change = f" AS j SET resolved_at = {NOW}\nWHERE j.resolved_at IS NULL AND EXISTS (\n"
    same = f"kept.{ROW_ID} = j.{ROW_ID} AND {source} = j.source_relation"
    return Sql(
        ("UPDATE ", journal, f"{change}  SELECT 1 FROM ", table, f" AS kept WHERE {same}\n)")
    )


def redactions(table: Table, journal: Table, dialect: Dialect) -> Iterator[Sql]:
    """For rejects that were journaled before a column was redacted."""
    companions = Companions(table, dialect.project)
    for pair in table.routing.redaction if table.routing else ():
        where, raw = (dialect.sql(companions.in_journal(tree), table) for tree in pair)
        yield Sql(("UPDATE ", journal, f" SET raw = {raw}\nWHERE {where}"))


def _parsed(text: str) -> exp.Expr:
    return sqlglot.parse_one(text, read="postgres")
