"""`(a, b) IN (SELECT ...)`, for which DuckDB 1 gives NULL in the place of many a false."""

from sqlglot import exp

from lineage.compiler.dialects.rewriting.comparisons import in_list, members
from lineage.compiler.dialects.rewriting.templates import is_simple, leaf
from lineage.compiler.dialects.rewriting.writer import Writer


def rows_in(writer: Writer, node: exp.Expr) -> exp.Expr:
    """It is NULL only if a row differs in nothing but NULLs, of its own or on the left."""
    result, query = in_list(writer, node), node.args.get("query")
    left = members(node.this)
    if not (query and left) or _only_filters(node) or not _are_of_one_row(node, left):
        return result
    values = [f"({writer.write(value)})" for value in left]
    names = [f"_item{number}" for number in range(len(left))]
    same = " AND ".join(f"{value} = {name}" for value, name in zip(values, names, strict=True))
    # Asked apart, each compares only its few rows that have a NULL with all of the other side.
    unknown = " OR ".join(
        f"EXISTS (SELECT 1 FROM {writer.write(query)} AS _rows({', '.join(names)})"
        f" WHERE ({' OR '.join(f'{one} IS NULL' for one in side)}) AND ({same}) IS NULL)"
        for side in (names, values)
    )
    return leaf(f"CASE WHEN {writer.write(result)} THEN true WHEN NOT ({unknown}) THEN false END")


def _only_filters(node: exp.Expr) -> bool:
    """There NULL and false are alike."""
    while isinstance(node.parent, (exp.And, exp.Or, exp.Paren)):
        node = node.parent
    return isinstance(node.parent, (exp.Where, exp.Having, exp.Join))


def _are_of_one_row(node: exp.Expr, values: list[exp.Expr]) -> bool:
    """An aggregate or a window function cannot move into a subquery."""
    return all(map(is_simple, values)) or bool(node.find_ancestor(exp.Where, exp.Join))
