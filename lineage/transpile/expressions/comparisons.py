"""Comparisons, which take their operands' types from PostgreSQL's `=`."""

from sqlglot import exp

from lineage.model import DataType, array_of
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import without_parentheses
from lineage.sql.types.builtin_functions import resolve
from lineage.sql.types.coercion import UNKNOWN, common_type
from lineage.sql.types.operator_calls import OPERATORS
from lineage.transpile.expressions.casts import coerce, convert, kind_of, unify
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.query_parts import output_rows
from lineage.transpile.templates import constant, holes
from lineage.transpile.unsupported import Unsupported

PLAIN_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
COMPARISONS = (*PLAIN_COMPARISONS, exp.NullSafeEQ, exp.NullSafeNEQ)


def compared(writer: Writer, first: exp.Expr, *others: exp.Expr) -> list[exp.Expr]:
    """The operands of a comparison of `first` with each of the others."""
    own = kind_of(first)
    targets: list[DataType | None] = []
    converted = []
    for other in others:
        types = [own, kind_of(other)]
        signature = resolve("=", types) if all(types) else None
        left, right = signature.parameters if signature else (None, None)
        targets.append(left)
        converted.append(_comparable(writer, other, right))
    return writer.comparable([_comparable(writer, first, common_type(targets)), *converted])


def _comparable(writer: Writer, value: exp.Expr, wanted: DataType | None) -> exp.Expr:
    given = kind_of(value)
    is_exact = given and given.is_integer and wanted and not wanted.is_float
    if is_exact or (wanted and wanted.name == "record") or isinstance(value, exp.Null):
        return value
    return coerce(writer, value, wanted)


def members(node: exp.Expr) -> list[exp.Expr] | None:
    """The values of a row that is written in place."""
    node = without_parentheses(node)
    if isinstance(node, exp.Struct):
        return [field.expression for field in node.expressions]
    is_row = isinstance(node, exp.Anonymous) and node.name.lower() == "row"
    return node.expressions if is_row or isinstance(node, exp.Tuple) else None


def comparison(writer: Writer, node: exp.Expr) -> exp.Expr:
    left, right = members(node.this), members(node.expression)
    if left and right and type(node) in OPERATORS:
        return _rows(writer, OPERATORS[type(node)], left, right)
    if isinstance(node.expression, (exp.Any, exp.All)):
        return _with_query(writer, node, node.expression.this)
    first, second = compared(writer, node.this, node.expression)
    node.set("this", first)
    node.set("expression", second)
    return node


def _with_query(writer: Writer, node: exp.Expr, query: exp.Expr) -> exp.Expr:
    """IN, ANY and ALL over a subquery, where DuckDB would round decimals to one scale."""
    left, rows = members(node.this) or [node.this], list(output_rows(query))
    if any(len(row) != len(left) for row in rows):
        return node
    for column in zip(left, *rows, strict=True):
        converted = compared(writer, *(value.copy() for value in column))
        common = common_type(map(kind_of, converted))
        for value, new in zip(column, converted, strict=True):
            value.replace(
                unify(writer, new, common) if common and common.name == "numeric" else new
            )
    return node


def _rows(writer: Writer, operator: str, left: list[exp.Expr], right: list[exp.Expr]) -> exp.Expr:
    """DuckDB takes two NULLs in rows to be equal."""
    if len(left) != len(right):
        raise Unsupported("a comparison of rows of different lengths", "give both the same length")
    operands = [o for pair in zip(left, right, strict=True) for o in compared(writer, *pair)]
    template = ""
    for at in range(len(operands), 0, -2):
        a, b = f"${at - 1}", f"${at}"
        if not template:
            template = f"{a} {operator} {b}"
        elif operator in ("=", "<>"):
            template = f"{a} {operator} {b} {'AND' if operator == '=' else 'OR'} {template}"
        else:
            template = f"CASE WHEN {a} = {b} THEN {template} ELSE {a} {operator} {b} END"
    return writer.fill(template, *operands)


def is_test(writer: Writer, node: exp.Expr) -> exp.Expr:
    """A row is NULL when all its values are, and NOT NULL when none is."""
    if isinstance(node.expression, exp.JSON):
        raise Unsupported("IS JSON")
    values = members(node.this)
    if not values or not isinstance(node.expression, exp.Null):
        return node
    test = "IS NOT NULL" if node.args.get("negate") else "IS NULL"
    return writer.fill(" AND ".join(f"{hole} {test}" for hole in holes(len(values))), *values)


def between(writer: Writer, node: exp.Expr) -> exp.Expr:
    operands = compared(writer, node.this, node.args["low"], node.args["high"])
    if node.args.get("symmetric"):
        return writer.fill("$1 BETWEEN $2 AND $3 OR $1 BETWEEN $3 AND $2", *operands)
    for key, operand in zip(("this", "low", "high"), operands, strict=True):
        node.set(key, operand)
    return node


def in_list(writer: Writer, node: exp.Expr) -> exp.Expr:
    items = node.expressions
    if query := node.args.get("query"):
        return _with_query(writer, node, query)
    if not items:
        return node
    if (left := members(node.this)) and all(map(members, items)):
        tests = [_rows(writer, "=", [v.copy() for v in left], members(i) or []) for i in items]
        return writer.fill(" OR ".join(holes(len(tests))), *tests)
    common = common_type(map(kind_of, [node.this, *items]))
    if len(items) > 1 and common and (common.name == "real" or not any(i.is_number for i in items)):
        # PostgreSQL first gathers the literals of a list into one array.
        items = [coerce(writer, i, common) if _is_literal(i) else i for i in items]
    first, *rest = compared(writer, node.this, *items)
    node.set("this", first)
    node.set("expressions", rest)
    return node


def _is_literal(node: exp.Expr) -> bool:
    return node.is_number or constant(node) is not None


def null_if(writer: Writer, node: exp.Expr) -> exp.Expr:
    first, second = compared(writer, node.this, node.expression)
    return writer.fill("nullif($1, $2)", convert(writer, first, type_of(node)), second)


def quantified_array(node: exp.Expr) -> tuple[str, exp.Expr] | None:
    """For `x = ANY(items)` or `ALL(items)`: the word and the array."""
    right = node.args.get("expression")
    if isinstance(right, exp.Anonymous) and right.name.lower() in ("all", "some"):
        return right.name.lower().replace("some", "any"), right.expressions[0]
    if isinstance(right, (exp.Any, exp.All)) and not isinstance(right.this, exp.Query):
        return type(right).__name__.lower(), right.this
    return None


def as_array(writer: Writer, items: exp.Expr, left: exp.Expr) -> exp.Expr:
    """A quoted literal is an array of what it is compared with."""
    if kind_of(items) != UNKNOWN:
        return items
    element = common_type([kind_of(left), UNKNOWN])
    wanted = array_of(element and DataType(element.name))
    return set_type(convert(writer, items, wanted), wanted)
