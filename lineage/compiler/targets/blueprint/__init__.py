"""A project as tools such as dbt and SQLMesh see it: sources, and models of one SELECT each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.abilities import ABILITIES
from lineage.compiler.audits import Companions
from lineage.compiler.dependencies import functions_called
from lineage.compiler.dialects import Dialect, Support, get_dialect
from lineage.compiler.incoming import Incoming, stored_kind
from lineage.compiler.names import clashing_tables
from lineage.compiler.statements import Statements
from lineage.compiler.targets.blueprint import journals
from lineage.compiler.targets.blueprint.checks import Check, checks_of
from lineage.compiler.targets.blueprint.fragments import Sql, written
from lineage.compiler.targets.texts import unsupported
from lineage.model import Diagnostics, Project, Table, TableKind
from lineage.sql.names import table_node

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
    needs += (key.table for key in keys.checked_foreign_keys(table, project))
    others = tuple(name for name in dict.fromkeys(needs) if name != table.name)
    return Model(table, kind, rows, others, tuple(s.name for s in supports), afterwards)


def _supports(tree: exp.Query, owner: Table, dialect: Dialect) -> list[Support]:
    """What this one query needs."""
    alone = get_dialect(dialect.name, dialect.project)
    alone.sql(tree, owner)
    return alone.support()


def _rows(table: Table, served: Table, project: Project, replays: bool) -> exp.Query:
    if served.routing and replays and table is not served:
        return Companions(served, project).standalone(journals.merged_rejects(served, table))
    is_judged = served.validation.action != "stop"
    filled = served if is_judged else table if replays else replace(table, routing=None)
    incoming, query = Incoming(filled, project), table_node(None, OWN_QUERY)
    if is_judged:
        judged = keys.judged_rows(incoming, incoming.complete(query))
        rows: exp.Query = (keys.kept_rows if table is served else keys.journaled_rows)(
            incoming, judged
        )
    elif incoming.complete(own := incoming.query()) is own and not incoming.borrowed:
        return own
    else:
        rows = incoming.complete(query)
        rows.set("expressions", [one for one in rows.selects if one.alias in table.by_name])
    step = exp.CTE(this=incoming.query(), alias=exp.TableAlias(this=trees.name(OWN_QUERY)))
    rows.set("with_", exp.With(expressions=[step]))
    return rows


def _upkeep(table: Table, journal: Table, dialect: Dialect, replays: bool) -> Iterator[Sql]:
    yield from journals.redactions(table, journal, dialect)
    if not replays:
        yield journals.resolution(table, journal, dialect)
