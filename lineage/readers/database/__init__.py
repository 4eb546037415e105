"""A database's catalog in, model out: the columns and types of a project's external tables."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.db import Engine, Relation
from lineage.model import UNKNOWN_COLUMNS, Column, DataType, Diagnostics, Project, Table, TableKind
from lineage.readers.definitions import Deferred, Definitions
from lineage.readers.linking import link
from lineage.sql.dialects import traits_of
from lineage.sql.types import from_sqlglot


def with_external_columns(engine: Engine, project: Project) -> Project:
    """The project, linked again with the columns that its external tables have in the database.

    Raises LineageError if the model reads a column that they lack.
    """
    externals = [table for table in project.tables.values() if table.kind == TableKind.EXTERNAL]
    relations = engine.relations() if externals else {}
    relinked: dict[str, Table | Deferred] = {
        table.name: _with_columns(table, relation, engine.dialect)
        for table in externals
        if (relation := relations.get(engine.key(table.name)))
    }
    if not relinked:
        return project
    for table in project.tables.values():
        if not table.loading and relinked.keys() & table.inputs:
            again = _journal(table, project) if table.journal_of else _unlinked(table)
            relinked[table.name] = again
    tables = [relinked.get(name, table) for name, table in project.tables.items()]
    definitions = Definitions(tables, list(project.functions), dict(project.types))
    linked = link(definitions, Diagnostics(), project.texts).tables
    renewed = {name: linked[name] if name in relinked else t for name, t in project.tables.items()}
    return replace(project, tables=renewed)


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
