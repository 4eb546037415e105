"""What `lineage compile` declares in `meta`: the parts of a table that stand beside its query.

In dbt a model is one SELECT, so generated columns and key checks are written around the table's
own query, which is a CTE. They count as declared only while the model's file is unedited.
"""

from dataclasses import replace
from hashlib import sha256

from sqlglot import exp

from lineage.model import Column, Location, Table
from lineage.model.loading import Computed, FileName, FileSource, RecordNumber
from lineage.readers.dbt.describing import meta_of
from lineage.readers.dbt.manifest import Json, Node
from lineage.sql.parsing import parse_expression

_HELD: dict[str, FileSource] = {"file": FileName(), "record": RecordNumber()}


def is_in_default_schema(node: Node) -> bool:
    return bool(_declared(node.entry).get("default_schema"))


def own_query(query: exp.Query, node: Node) -> exp.Query | None:
    declared = _declared(node.entry)
    code = str(node.entry.get("raw_code")).partition("\n")[2]
    if declared.get("checksum") != sha256(" ".join(code.split()).encode()).hexdigest()[:16]:
        return None
    own = next((cte.this for cte in query.ctes if cte.alias == declared.get("query")), None)
    if isinstance(own, exp.Select):
        borrowed = declared.get("borrowed", ())
        own.set("expressions", [one for one in own.selects if one.alias not in borrowed])
    return own and own.pop()


def with_declarations(table: Table, node: Node) -> Table:
    """For a source, or for a model whose query is its `own_query`."""
    entries = {node.fold(name): entry for name, entry in (node.entry.get("columns") or {}).items()}
    columns = table.columns or tuple(Column(name, table.location) for name in entries)
    rows = _declared(node.entry).get("rows")
    return replace(
        table,
        columns=tuple(_column(c, entries.get(c.name, {}), node.documented_at) for c in columns),
        fixed_columns=bool(table.query),
        facts=(("Rows", str(rows)),) if rows else (),
    )


def _column(column: Column, entry: Json, at: Location) -> Column:
    declared = _declared(entry)
    generated, computed = declared.get("generated"), declared.get("computed")
    source = _HELD.get(declared.get("holds", ""))
    return replace(
        column,
        generated=parse_expression(str(generated), at) if generated else None,
        decided_by=tuple(declared.get("decided_by", ())),
        source=Computed(computed, tuple(declared.get("parameters", ()))) if computed else source,
    )


def _declared(entry: Json) -> Json:
    found = meta_of(entry).get("lineage")
    return found if isinstance(found, dict) else {}
