"""The names of a query's outputs, for a reader that needs them before linking."""

from lineage.model import Diagnostics, Table
from lineage.sql.catalog import Catalog
from lineage.sql.resolve.queries import context_of, resolve_query
from lineage.sql.resolve.scope import Scope


def output_names(table: Table, catalog: Catalog) -> list[str]:
    """Faults are left for linking to report."""
    assert table.query is not None
    scope = Scope(context_of(table, catalog, Diagnostics()))
    return [one.name for one in resolve_query(table.query, scope).fields]
