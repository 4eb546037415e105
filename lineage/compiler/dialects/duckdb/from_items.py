"""Functions in FROM."""

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.queries import listed_calls
from lineage.compiler.dialects.rewriting.templates import leaf
from lineage.compiler.dialects.rewriting.writer import Writer
from lineage.sql.annotations import type_of


def from_item(writer: Writer, node: exp.Expr) -> exp.Expr:
    """Calls in FROM become a subquery, in whose select list they advance together."""
    calls, is_numbered = listed_calls(writer, node)
    if not calls:
        return node
    columns = [text for call in calls for text in _columns(call)]
    if is_numbered:
        lengths = ", ".join(f"len({call.meta_get('items') or '[1]'})" for call in calls)
        columns.append(f"unnest(range(1, greatest({lengths}) + 1))")
    source = f" FROM {calls[0].name}" if calls[0].meta_get("table") else ""
    if source and len(columns) > 1:
        raise Unsupported("a SQL function that returns rows, WITH ORDINALITY or in ROWS FROM")
    rows = exp.Subquery(
        this=leaf(f"SELECT {', '.join(columns)}{source}"), alias=node.args.get("alias")
    )
    rows.set("joins", node.args.get("joins"))
    return rows


def _columns(call: exp.Expr) -> list[str]:
    datatype = type_of(call)
    if call.meta_get("table"):
        return ["*"]
    if datatype and datatype.fields:
        items = call.meta_get("items")
        return [f"unnest({items}, max_depth := 2)" if items else f"unnest({call.name})"]
    return [call.name]
