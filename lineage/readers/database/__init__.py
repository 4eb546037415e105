"""A database's catalog in, model out: the columns and types of a project's external tables."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePath

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.db import Engine, EngineError, Relation
from lineage.model import UNKNOWN_COLUMNS, Column, DataType, Diagnostics, Project, Table, TableKind
from lineage.readers.definitions import Deferred, Definitions
from lineage.readers.linking import link
from lineage.sql.dialects import traits_of
from lineage.sql.trees import stored
from lineage.sql.types import from_sqlglot


def with_external_columns(
    engine: Engine, project: Project, found: Mapping[str, Relation] | None = None
) -> Project:
    """The project, linked again with the columns that its external tables have in the database.

    `found` has the tables to ask about instead, by name. Raises LineageError if the model reads a
    column that they lack.
    """
    if found is None:
        names = [name for name, table in project.tables.items() if table.kind == TableKind.EXTERNAL]
        relations = engine.relations() if names else {}
        found = {name: one for name in names if (one := relations.get(engine.key(name)))}
    relinked: dict[str, Table | Deferred] = {
        name: _with_columns(project.tables[name], relation, engine.dialect)
        for name, relation in found.items()
    }
    if not relinked:
        return project
    for table in project.tables.values():
        if not table.loading and relinked.keys() & table.inputs:
            copies = table.journal_of and not project.tables[table.journal_of].ruleset
            relinked[table.name] = _journal(table, project) if copies else _unlinked(table)
    tables = [relinked.get(name, table) for name, table in project.tables.items()]
    definitions = Definitions(tables, list(project.functions), dict(project.types))
    linked = link(definitions, Diagnostics(), project.texts).tables
    renewed = {name: linked[name] if name in relinked else t for name, t in project.tables.items()}
    return replace(project, tables=renewed)


def locate(engine: Engine, project: Project, names: Collection[str]) -> dict[str, Relation]:
    """Those of these tables that the database holds, or can read from a file.

    A name without a schema may be on the search path, or in just one schema.
    """
    relations, found = engine.relations() if names else {}, {}
    taken = set(map(engine.key, project.tables))
    namesakes: dict[str, list[Relation]] = {}
    for relation in (one for key, one in relations.items() if one.place and key not in taken):
        if relation.place[0] != "lineage":  # our bookkeeping
            namesakes.setdefault(relation.place[1].lower(), []).append(relation)
    for table in (project.tables[name] for name in names):
        others = namesakes.get(table.relation.lower(), [])
        if table.schema or table.dbt:
            others = [
                one for one in others if one.place[0].lower() == (table.schema or "public").lower()
            ]
        elif len(others) > 1:
            path = engine.search_path()
            others = [one for schema in path for one in others if one.place[0] == schema]
        held = relations.get(engine.key(table.name)) or next(iter(others), None)
        is_unstored = table.query and (table.kind is TableKind.EPHEMERAL or table.is_step)
        is_path = table.kind is TableKind.EXTERNAL and not held and PurePath(table.relation).suffix
        if is_path or (table.dbt and table.dbt.file):
            held = _file(engine, table)
        if held and not is_unstored:
            found[table.name] = held
    return found


def _file(engine: Engine, table: Table) -> Relation | None:
    """A source that the engine reads from a file, whose path may start in dbt's project."""
    query = f"SELECT * FROM {table.dbt.file if table.dbt else stored(table).sql(engine.dialect)}"
    try:
        if table.dbt and table.dbt.project_folder:
            engine.execute("SET file_search_path = $1", [table.dbt.project_folder])
        columns = tuple(row[:2] for row in engine.rows(f"DESCRIBE {query}"))
    except EngineError:
        return None
    return Relation("file", columns, query, has_comment=False)


def _with_columns(table: Table, relation: Relation, dialect: str) -> Table:
    spelt = str if traits_of(dialect).case_sensitive else str.lower
    columns = (
        Column(spelt(name), table.location, _type(text, dialect)) for name, text in relation.columns
    )
    return replace(table, columns=tuple(columns), fixed_columns=True)


def _type(text: str, dialect: str) -> DataType | None:
    try:
        return from_sqlglot(exp.DataType.build(text, dialect=dialect, udt=True))
    except SqlglotError:
        return None


def _unlinked(table: Table) -> Table:
    """Without the columns that linking assumed behind a star."""
    stated = [
        replace(column, derivations=())
        for column in table.columns
        if column.name != UNKNOWN_COLUMNS
        and (column.name in table.outputs or column.declared_type or column.generated)
    ]
    return replace(table, columns=tuple(stated))


def _journal(journal: Table, project: Project) -> Deferred:
    """A journal has the columns of the table that it is for, so it waits for that one."""
    checked = project.tables[journal.journal_of or ""]
    own = [column for column in _unlinked(journal).columns if column.name not in checked.by_name]

    def lower(tables: Mapping[str, Table]) -> Table:
        copied = (replace(c, not_null=False, derivations=()) for c in tables[checked.name].columns)
        return replace(journal, columns=(*copied, *own))

    return Deferred(journal.name, journal.location, lambda _: [checked.name], lower)
