"""Tables that nothing defines, and the columns that their readers show them to have."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostics,
    Location,
    Table,
    TableKind,
    did_you_mean,
)
from lineage.sql.resolve.relation import Field


def with_externals(
    tables: Mapping[str, Table],
    undefined: Mapping[str, tuple[exp.Table, Location]],
    diagnostics: Diagnostics,
) -> dict[str, Table]:
    result = {}
    for name, (node, location) in undefined.items():
        schema = ".".join(filter(None, (node.catalog, node.db)))
        result[name] = Table(schema or None, node.name, location, TableKind.EXTERNAL)
        diagnostics.warn(
            f"nothing defines {name}, so it is shown as external",
            location,
            did_you_mean(name, tables, "add its CREATE TABLE statement to the model"),
        )
    result |= tables
    if any(table.kind is TableKind.EXTERNAL for table in result.values()):
        _add_columns_read(result)
    return result


def _add_columns_read(tables: dict[str, Table]) -> None:
    """Give each table the columns that are read through its star, and so on upstream."""
    added: dict[str, dict[str, Column]] = {}
    waiting = [read for table in tables.values() for read in table.row_reads]
    waiting += [r for table in tables.values() for column in table.columns for r in column.reads]
    for source, name, *_ in waiting:
        table = tables.get(source)
        if not table or name is None or name in table.by_name or name in added.get(source, ()):
            continue
        column = Column(name, table.location)
        if star := table.by_name.get(UNKNOWN_COLUMNS):
            ways = Field(UNKNOWN_COLUMNS, reads=star.reads).column(name).derivations()
            column = replace(column, derivations=ways if star.reads else ())
        added.setdefault(source, {})[name] = column
        waiting += column.reads
    for source, columns in added.items():
        found = tuple(columns[name] for name in sorted(columns))
        tables[source] = replace(tables[source], columns=tables[source].columns + found)
