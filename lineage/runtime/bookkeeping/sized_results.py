"""For format 1: a call had the sizes of its function's type, as in `RETURNS varchar(5)`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from lineage.model import Diagnostics, Project, Table
from lineage.sql.resolve.relation import Catalog
from lineage.sql.resolve.table_columns import resolve_table


@lru_cache(maxsize=1)
def with_sized_results(project: Project) -> Mapping[str, Table]:
    """The tables, with the types that release 0.1.0 gave their columns."""
    tables, changed = dict(project.tables), set[str]()
    functions = [replace(function, has_sized_result=True) for function in project.functions]
    catalog = Catalog(tables, functions, project.types)
    for name, table in project.tables.items():
        if not table.query or (not table.calls and changed.isdisjoint(table.inputs)):
            continue
        if table.journal_of:
            old = tables[table.journal_of]
        else:
            old = resolve_table(table, catalog, Diagnostics())
        columns = tuple(
            replace(column, stored_type=old.by_name.get(column.name, column).stored_type)
            for column in table.columns
        )
        tables[name] = replace(table, columns=columns)
        changed.add(name)
    return tables
