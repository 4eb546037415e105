"""Keys and indexes: that they name real columns, and the order that foreign keys ask for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from lineage.model import UNKNOWN_COLUMNS, Diagnostics, Table, TableKind, did_you_mean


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
        before = {name: [*inputs.get(name, ()), *referred[name]] for name in tables}
        try:
            return {name: tables[name] for name in TopologicalSorter(before).static_order()}
        except CycleError as error:
            earlier, later = next(p for p in pairwise(error.args[1]) if p[0] in referred[p[1]])
            del referred[later][earlier]
