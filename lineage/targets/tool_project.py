"""A project as tools such as dbt and SQLMesh see it: sources, and models of one SELECT each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from uuid import uuid4

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.checks import Check, standalone_checks
from lineage.compiler.incoming_rows import Incoming, stored_kind
from lineage.compiler.rule_queries import RuleQueries
from lineage.compiler.rule_statements import merged_rejects, resolution
from lineage.compiler.statements import Statements, clashing_tables
from lineage.db.change_statements import Update
from lineage.model import Diagnostics, Project, Table, TableKind
from lineage.model.quality import RAW
from lineage.sql import trees
from lineage.sql.dialects import engine_dialects, traits_of
from lineage.sql.names import name_of, table_references
from lineage.sql.trees import table_node
from lineage.targets.escaping import unsupported
from lineage.transpile import Dialect, Support, get_dialect

# A dialect renders parts of a tree as it goes, so a name must pass through it as a word.
MARK = f"t{uuid4().hex[:16]}_"


@dataclass(frozen=True, slots=True)
class Sql:
    """Text with a hole for each table, which every tool names in its own way."""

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
            node.set("this", trees.identifier(f"{MARK}{len(read)}{MARK}"))
            node.set("db", None)
            node.set("catalog", None)
            read.append(table)
    pieces = dialect.sql(tree, owner).split(MARK)
    return Sql(tuple(read[int(piece)] if at % 2 else piece for at, piece in enumerate(pieces)))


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
class ToolProject:
    dialect: Dialect
    sources: list[Table] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)
    checks: dict[str, list[Check]] = field(default_factory=dict)
    offenders: dict[Check, Sql] = field(default_factory=dict)

    def schema(self, table: Table) -> str:
        return table.schema or traits_of(self.dialect.name).default_schema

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
    if not traits_of(dialect).tool_connection:
        able = (name for name in engine_dialects() if traits_of(name).tool_connection)
        fix = f"use the dialect {' or '.join(able)}"
        raise unsupported(f"the target {target} is not written for {dialect}", None, fix)
    return writer


def tool_project(dialect: Dialect, diagnostics: Diagnostics, *, replays: bool) -> ToolProject:
    """With `replays`, a journal of rejects is built before its table, which reads it back."""
    tool, tables = ToolProject(dialect), dialect.project.tables
    diagnostics.add(*clashing_tables(dialect))
    for table in tables.values():
        with diagnostics.collecting():
            if is_source(table, tables):
                tool.sources.append(table)
            else:
                tool.models[table.name] = _model(table, dialect, replays)
            checks = tool.checks[table.name] = list(standalone_checks(table, dialect))
            tool.offenders |= {one: written(one.offenders, table, dialect) for one in checks}
    return tool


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
    if table.name == served.history:
        kind = "history"
    elif table.name == served.reject_journal:
        kind, afterwards = "rejects", tuple(_upkeep(served, table, dialect, replays))
    tree = _rows(table, served, project, replays)
    supports = _supports(tree, served, dialect) if served.calls else []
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
    if replays and table.name == served.reject_journal:
        return RuleQueries(served, project).standalone(merged_rejects(served, table))
    is_judged = served.validation.action != "stop"
    filled = served if is_judged else table if replays else replace(table, ruleset=None)
    incoming, query = Incoming(filled, project), table_node(None, OWN_QUERY)
    if is_judged:
        judged = key_queries.judged_rows(incoming, incoming.complete(query))
        chosen = key_queries.kept_rows if table is served else key_queries.journaled_rows
        rows: exp.Query = chosen(incoming, judged)
    elif incoming.complete(own := incoming.query()) is own and not incoming.borrowed:
        return own
    else:
        rows = incoming.complete(query)
        rows.set("expressions", [one for one in rows.selects if one.alias in table.by_name])
    return trees.with_steps(rows, {OWN_QUERY: incoming.query()})


def _upkeep(table: Table, journal: Table, dialect: Dialect, replays: bool) -> Iterator[Sql]:
    """The statements that follow each build of a journal of rejects."""

    def update(values: trees.Values, where: exp.Expr, alias: str = "") -> Sql:
        changes = {name: dialect.sql(value, table) for name, value in values.items()}
        before, between, _ = str(Update(MARK, changes, MARK, alias)).split(MARK)
        return Sql((before, journal, between, *written(where, table, dialect).parts))

    for where, raw in RuleQueries(table, dialect.project).redactions():
        yield update({RAW: raw}, where)
    if not replays:
        yield update(*resolution(table), "j")
