"""The parts of a query that are not expressions: set operations, VALUES and functions in FROM."""

from collections.abc import Iterator

from sqlglot import exp

from lineage.sql.annotations import set_type
from lineage.sql.types.coercion import common_type
from lineage.transpile.expressions.casts import kind_of, unify
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.stored_types import scale_of
from lineage.transpile.templates import leaf
from lineage.transpile.unsupported import Unsupported


def set_operation(writer: Writer, node: exp.Expr) -> exp.Expr:
    """Give each column PostgreSQL's type in every branch."""
    if isinstance(node.parent, exp.SetOperation):
        return node
    rows = list(output_rows(node))
    if len({len(row) for row in rows}) == 1:
        if own_references(node.parent):
            _check_places(rows)
        _unify(writer, rows)
    return node


def values(writer: Writer, node: exp.Expr) -> exp.Expr:
    rows = [row.expressions for row in node.expressions]
    if len({len(row) for row in rows}) == 1:
        _unify(writer, rows)
    return node


def output_rows(query: exp.Expr) -> Iterator[list[exp.Expr]]:
    """The select list of each branch of a query."""
    stack = [query]
    while stack:
        node = stack.pop()
        if isinstance(node, exp.SetOperation):
            stack += [node.expression, node.this]
        elif isinstance(node, exp.Subquery):
            stack.append(node.this)
        elif isinstance(node, exp.Values):
            yield from (row.expressions for row in node.expressions)
        else:
            yield [output.unalias() for output in node.expressions]


def _unify(writer: Writer, rows: list[list[exp.Expr]]) -> None:
    for column in zip(*rows, strict=True):
        types = [kind_of(value) for value in column]
        common = common_type(types) if all(types) else None
        for value in column:
            unified = unify(writer, value, common)
            is_cast = unified is not value and isinstance(value.unnest(), exp.Column)
            value.replace(writer.implied_cast(unified) if is_cast else unified)


def own_references(cte: exp.Expr | None) -> list[exp.Table]:
    """The places where a recursive WITH query reads itself."""
    if not (isinstance(cte, exp.CTE) and cte.parent and cte.parent.args.get("recursive")):
        return []
    return [table for table in cte.find_all(exp.Table) if table.name == cte.alias and not table.db]


def _check_places(rows: list[list[exp.Expr]]) -> None:
    """The later rows would be read with the places of the first ones."""
    for first, *later in zip(*rows, strict=True):
        datatype = kind_of(first)
        is_numeric = datatype and datatype.name == "numeric"
        if is_numeric and any(scale_of(kind_of(value)) > scale_of(datatype) for value in later):
            what = "a recursive query whose numeric gains decimal places"
            raise Unsupported(what, "cast its first value to numeric", first)


def listed_calls(writer: Writer, node: exp.Expr) -> tuple[list[exp.Expr], bool]:
    """The rewritten calls of a FROM item, if it has any, and whether it numbers their rows."""
    calls = [one.this for one in node.args.get("rows_from") or []] or [node.this]
    if isinstance(node, exp.Unnest):
        calls = [_elements(writer, array) for array in node.expressions]
    elif node.arg_key == "rows_from" or not isinstance(calls[0], exp.Var):
        return [], False
    offset = node.args.get("offset")
    named = (node.parent if isinstance(node.parent, exp.Lateral) else node).args.get("alias")
    if named and isinstance(offset, exp.Identifier):
        named.append("columns", offset)
    return calls, bool(offset or node.args.get("ordinality"))


def rows_of(writer: Writer, items: exp.Expr) -> exp.Expr:
    """The rule of a set-returning function gives a list."""
    rows = leaf(f"unnest({writer.write(items)})")
    rows.meta["items"] = writer.write(items)
    return rows


def _elements(writer: Writer, array: exp.Expr) -> exp.Expr:
    datatype = kind_of(array)
    return set_type(rows_of(writer, array), datatype.element if datatype else None)


def clause_of(test: exp.Expr) -> exp.Expr | None:
    """What holds a test, above any AND and OR. In a filter, NULL and false are alike."""
    while isinstance(test.parent, (exp.And, exp.Or, exp.Paren)):
        test = test.parent
    return test.parent


def row_limit(clause: exp.Expr) -> exp.Expr | None:
    """The number in LIMIT or in FETCH; None when it keeps all rows."""
    options = clause.args.get("limit_options")
    if options and options.args.get("with_ties"):
        raise Unsupported("FETCH ... WITH TIES", "filter on rank() in a subquery", clause)
    if isinstance(clause, exp.Fetch):
        return clause.args.get("count") or exp.Literal.number(1)
    count: exp.Expr = clause.expression
    return None if isinstance(count, exp.Null) or count.name.upper() == "ALL" else count


def limit(_: Writer, node: exp.Expr) -> exp.Expr:
    """One spelling that all three engines read."""
    return exp.Limit(expression=row_limit(node) or exp.Var(this="ALL"))
