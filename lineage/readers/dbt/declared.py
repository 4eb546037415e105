"""What `lineage compile` declares in `meta`: the parts of a table that stand beside its query.

In dbt a model is one SELECT, so generated columns and key checks are written around the table's
own query, which is a CTE. They count as declared only while the model's file is unedited.
"""

from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, Table
from lineage.model.dbt_meta import HELD, IMPLIED_CAST, ColumnMeta
from lineage.model.loading import Computed
from lineage.readers.dbt.entries import ColumnEntry
from lineage.readers.dbt.manifest import Node
from lineage.sql.parsing import parse_expression


def own_query(query: exp.Query, node: Node) -> exp.Query | None:
    meta = node.ours
    if not node.is_as_compiled:
        return None
    own = next((cte.this for cte in query.ctes if cte.alias == meta.query), None)
    if isinstance(own, exp.Select):
        own.set("expressions", [one for one in own.selects if one.alias not in meta.borrowed])
    return own and own.pop()


def drop_implied_casts(query: exp.Query) -> None:
    """DuckDB must be told the type of a UNION's column. The value is still a copy."""
    for node in [node for node in query.walk() if f" {IMPLIED_CAST} " in (node.comments or ())]:
        converted = node.unalias()
        if column := converted.find(exp.Column):
            node.pop_comments()
            converted.replace(column)


def with_declarations(table: Table, node: Node) -> Table:
    """For a source, or for a model whose query is its `own_query`."""
    entries = {node.fold(name): entry for name, entry in node.entry.columns.items()}
    columns = table.columns or tuple(Column(name, table.location) for name in entries)
    meta = node.ours
    return replace(
        table,
        columns=tuple(_column(c, entries.get(c.name, ColumnEntry()), node) for c in columns),
        fixed_columns=bool(table.query),
        output_names=meta.outputs,
        facts=(("Rows", meta.rows),) if meta.rows else (),
    )


def _column(column: Column, entry: ColumnEntry, node: Node) -> Column:
    meta = node.declared(entry, ColumnMeta)
    return replace(
        column,
        generated=parse_expression(meta.generated, node.documented_at) if meta.generated else None,
        decided_by=meta.decided_by,
        source=Computed(meta.computed, meta.parameters) if meta.computed else HELD.get(meta.holds),
    )
