"""The name that a select list gives to an expression without an alias."""

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from lineage.model.masking import masked_sql
from lineage.sql.dialects import traits_of
from lineage.sql.names import call_name
from lineage.sql.types import from_sqlglot

_CAST_NAMES = {
    "bigint": "int8",
    "boolean": "bool",
    "char": "bpchar",
    "double precision": "float8",
    "integer": "int4",
    "real": "float4",
    "smallint": "int2",
}
_NODE_NAMES: dict[type[exp.Expr], str] = {
    exp.AtTimeZone: "timezone",
    exp.Boolean: "bool",
    exp.Explode: "unnest",
    exp.ExplodingGenerateSeries: "generate_series",
    exp.GroupConcat: "string_agg",
    exp.Interval: "interval",
    exp.JSONArrayAgg: "json_agg",
    exp.StrPosition: "position",
    exp.Trim: "btrim",
    exp.Tuple: "row",
}
_TRANSPARENT = (exp.Bracket, exp.Collate, exp.Filter, exp.Paren, exp.Window, exp.WithinGroup)
_OPERATORS_READ_AS_CALLS = (exp.Abs, exp.Cbrt, exp.Sqrt, exp.StartsWith)
_NAMELESS = "?column?"


def native_name(expression: exp.Expr) -> str:
    """As PostgreSQL names it."""
    if isinstance(expression, exp.Alias):
        return expression.alias
    return _own_name(expression) or _fallback_name(expression.unnest())


def output_name(expression: exp.Expr, dialect: str) -> str:
    traits = traits_of(dialect)
    if isinstance(expression, exp.Alias) or traits.native:
        return native_name(expression)
    core = inner = expression.unnest()
    while traits.unaliased_names != "text" and isinstance(inner, (exp.Cast, exp.Paren)):
        inner = inner.this
    if isinstance(inner, (exp.Column, exp.Dot)):
        return inner.name
    if traits.unaliased_names == "function":
        while isinstance(inner, _TRANSPARENT):
            inner = inner.this
        # sqlglot has its own names for other dialects' functions.
        is_call = isinstance(inner, exp.Func) and not isinstance(inner, (exp.Binary, exp.Cast))
        name, bracket, _ = inner.sql(dialect).lower().partition("(")
        return name if is_call and bracket and name.isidentifier() else native_name(core)
    if traits.unaliased_names == "operand" and isinstance(inner, exp.JSONExtract):
        keys = [key.name for key in inner.expression.find_all(exp.JSONPathKey, bfs=False)]
        if keys and inner.args.get("variant_extract"):
            return str(keys[-1]).lower()
    return masked_sql(core.sql(dialect), dialect).lower()


def same_expression(name: str, written: str, dialect: str) -> bool:
    """Whether two names are the text of one expression, which each engine spells in its way.

    >>> same_expression("sum(t.a) + count(*)", "(sum(a) + count(1))", "spark")
    True
    """
    try:
        return not name.isidentifier() and _outline(name, dialect) == _outline(written, dialect)
    except SqlglotError:
        return False


def _outline(text: str, dialect: str) -> list[tuple[str, str]]:
    tree = parse_one(text.lower().replace("count_star(", "count("), dialect)
    return [
        (node.key, node.name if isinstance(node, (exp.Anonymous, exp.Column, exp.Literal)) else "")
        for node in tree.dfs()
        if not isinstance(node, (exp.Identifier, exp.Paren, exp.Star))
        and not (isinstance(node, exp.Literal) and isinstance(node.parent, exp.Count))
    ]


def _own_name(node: exp.Expr) -> str | None:
    """A name that survives a cast around the expression."""
    if isinstance(node, (*_TRANSPARENT, exp.Cast, exp.Subquery, exp.SetOperation)):
        return _own_name(node.this)
    if isinstance(node, exp.Case):
        return _own_name(node.args["default"]) if node.args.get("default") else None
    if isinstance(node, exp.Select):
        return native_name(node.selects[0]) if node.selects else None
    if isinstance(node, exp.Dot):
        return _own_name(node.expression)
    if isinstance(node, (exp.Column, exp.Identifier)):
        return node.table if isinstance(node, exp.Column) and node.is_star else node.name
    if node.args.get("date_part"):
        return "date_part"
    if name := call_name(node):
        return name.rpartition(".")[2]
    # Only a call has a position; `@ x` and `|/ x` are operators.
    is_operator = isinstance(node, _OPERATORS_READ_AS_CALLS) and not node.meta_get("line")
    if is_operator or isinstance(node, (exp.Boolean, exp.Interval)):
        return None
    if isinstance(node, exp.Func) and not isinstance(node, exp.Binary):
        return _NODE_NAMES.get(type(node)) or node.sql_name().lower()
    return _NODE_NAMES.get(type(node))


def _fallback_name(node: exp.Expr) -> str:
    while isinstance(node, (exp.Bracket, exp.Collate, exp.Paren)):
        node = node.this
    if isinstance(node, exp.Cast):
        datatype = from_sqlglot(node.to)
        name = (datatype.element or datatype).name.rpartition(".")[2]
        return _CAST_NAMES.get(name, name)
    return "case" if isinstance(node, exp.Case) else _NODE_NAMES.get(type(node), _NAMELESS)
