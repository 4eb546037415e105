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
from lineage.model.masking import masked_address
from lineage.sql.names import schema_of
from lineage.sql.resolve.relation import Field


def with_externals(
    tables: Mapping[str, Table],
    undefined: Mapping[str, tuple[exp.Table, Location]],
    diagnostics: Diagnostics,
) -> dict[str, Table]:
    result = {}
    for name, (node, location) in undefined.items():
        result[name] = Table(
            schema_of(node) or None,
            masked_address(node.name),
            location,
            TableKind.EXTERNAL,
            database=node.meta.get("database", "") or node.catalog,
        )
        diagnostics.warn(
            f"nothing defines {name}, so it is shown as external",
            location,
            did_you_mean(name, tables, "add its CREATE TABLE statement to the model"),
        )
    result |= tables
    if any(t.kind is TableKind.EXTERNAL or UNKNOWN_COLUMNS in t.by_name for t in result.values()):
        _add_columns_read(result)
    return result


def column_behind_star(table: Table, name: str) -> Column:
    """A column that the table does not list. It reads its namesake wherever the star reads."""
    star = table.by_name.get(UNKNOWN_COLUMNS)
    tags = tuple(t for c in table.columns if c.name.lower() == name.lower() for t in c.tags)
    if not star or not star.reads:
        return Column(name, table.location, tags=tags)
    ways = Field(UNKNOWN_COLUMNS, reads=star.reads).column(name).derivations()
    return Column(name, table.location, tags=tags, derivations=ways)


def _add_columns_read(tables: dict[str, Table]) -> None:
    """Give each table the columns that are read through its star, and so on upstream."""
    added: dict[str, dict[str, Column]] = {}
    waiting = [read for table in tables.values() for read in table.row_reads]
    waiting += [r for table in tables.values() for column in table.columns for r in column.reads]
    for source, name, *_ in waiting:
        table = tables.get(source)
        if not table or not name or name in table.by_name or name in added.get(source, ()):
            continue
        column = column_behind_star(table, name)
        added.setdefault(source, {})[name] = column
        waiting += column.reads
    for source, columns in added.items():
        found = tuple(columns[name] for name in sorted(columns))
        tables[source] = replace(tables[source], columns=tables[source].columns + found)
