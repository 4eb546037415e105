"""What linking adds once all queries are resolved: external tables, checked keys, an order."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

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
from lineage.model.versions import STEP_MARK
from lineage.sql.names import schema_of
from lineage.sql.resolve.from_clause import NAMES_ARRAY
from lineage.sql.resolve.relation import Field

_MOST_MISSPELT = 50
"""Each search for a similar name reads all names. More unknown tables than this are no typos."""


def with_externals(
    tables: Mapping[str, Table],
    undefined: Mapping[str, tuple[exp.Table, Location]],
    diagnostics: Diagnostics,
) -> dict[str, Table]:
    result: dict[str, Table] = {}
    known = [name for name in tables if not STEP_MARK.search(name)] if undefined else []
    for name, (node, location) in undefined.items():
        if node.meta_get(NAMES_ARRAY):
            continue
        result[name] = Table(
            schema_of(node) or None,
            masked_address(node.name),
            location,
            TableKind.EXTERNAL,
            database=node.meta.get("database", "") or node.catalog,
        )
        similar = known if len(result) <= _MOST_MISSPELT else ()
        diagnostics.warn(
            f"nothing defines {name}, so it is shown as external",
            location,
            did_you_mean(name, similar, "add its CREATE TABLE statement to the model"),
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
    waiting = [read for table in tables.values() for read in table.all_reads]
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


def with_checked_keys(table: Table, tables: Mapping[str, Table], diagnostics: Diagnostics) -> Table:
    """The table, with each foreign key naming the columns that it refers to."""

    def check(what: str, owner: Table, names: Iterable[str]) -> None:
        if owner.kind is TableKind.EXTERNAL or UNKNOWN_COLUMNS in owner.by_name:
            return
        for name in names:
            if name not in owner.by_name:
                diagnostics.error(
                    f'{what} of {table.name} names "{name}", which {owner.name} does not have',
                    table.location,
                    did_you_mean(name, owner.by_name, "add the column, or remove the name"),
                )

    check("the primary key", table, table.primary_key)
    for index in table.indexes:
        check(f"the index {index.name}", table, index.columns + index.include)
    keys = []
    for key in table.foreign_keys:
        check(f"the key to {key.table}", table, key.columns)
        if other := tables.get(key.table):
            check("a foreign key", other, key.referenced)
        keys.append(replace(key, referenced=key.referenced or (other.primary_key if other else ())))
    return replace(table, foreign_keys=tuple(keys)) if keys else table


def in_building_order(
    tables: Mapping[str, Table], inputs: Mapping[str, list[str]]
) -> dict[str, Table]:
    """Each table after its inputs and, unless they form a cycle, after those that it refers to."""
    referred = {
        name: {
            other: None
            for other in (*(key.table for key in table.foreign_keys), table.journal_of)
            if other and other in tables and other != name and other not in inputs.get(name, ())
        }
        for name, table in tables.items()
    }
    while True:
        before = {n: [*(i for i in inputs.get(n, ()) if i in tables), *referred[n]] for n in tables}
        try:
            return {name: tables[name] for name in TopologicalSorter(before).static_order()}
        except CycleError as error:
            earlier, later = next(p for p in pairwise(error.args[1]) if p[0] in referred[p[1]])
            del referred[later][earlier]
