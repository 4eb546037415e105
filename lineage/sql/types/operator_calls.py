"""Every operator and function in one shape: PostgreSQL's name for it, and its operands."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sqlglot import exp

from lineage.sql.names import call_name


class Call(NamedTuple):
    name: str
    operands: list[exp.Expr]
    """Without DISTINCT and ORDER BY. A field's name or a JSON key is a new literal."""


OPERATORS: Mapping[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.ArrayContainedBy: "<@",
    exp.ArrayContainsAll: "@>",
    exp.ArrayOverlaps: "&&",
    exp.BitwiseAnd: "&",
    exp.BitwiseLeftShift: "<<",
    exp.BitwiseNot: "~",
    exp.BitwiseOr: "|",
    exp.BitwiseRightShift: ">>",
    exp.BitwiseXor: "#",
    exp.Div: "/",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.ILike: "~~*",
    exp.JSONBContainsAllTopKeys: "?&",
    exp.JSONBContainsAnyTopKeys: "?|",
    exp.JSONBContainsTopKey: "?",
    exp.JSONBDeleteAtPath: "#-",
    exp.JSONBExtract: "#>",
    exp.JSONBExtractScalar: "#>>",
    exp.JSONExtract: "->",
    exp.JSONExtractScalar: "->>",
    exp.Like: "~~",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.Mod: "%",
    exp.Mul: "*",
    exp.Neg: "-",
    exp.NEQ: "<>",
    exp.RegexpILike: "~*",
    exp.RegexpLike: "~",
    exp.Sub: "-",
}

# The function that a node stands for, and the keys of its operands in that function's order.
_FUNCTIONS: Mapping[type[exp.Expr], str] = {
    exp.Abs: "abs this",
    exp.ArrayAgg: "array_agg this",
    exp.AtTimeZone: "timezone zone this",
    exp.Avg: "avg this",
    exp.Cbrt: "cbrt this",
    exp.Ceil: "ceil this",
    exp.Chr: "chr expressions",
    exp.Concat: "concat expressions",
    exp.Count: "count this",
    exp.CumeDist: "cume_dist expressions",
    exp.CurrentDate: "current_date",
    exp.CurrentTime: "current_time",
    exp.CurrentTimestamp: "current_timestamp this",
    exp.CurrentUser: "current_user",
    exp.Decode: "decode this charset",
    exp.DenseRank: "dense_rank expressions",
    exp.Explode: "unnest this expressions",
    exp.FirstValue: "first_value this",
    exp.Floor: "floor this",
    exp.GroupConcat: "string_agg this separator",
    exp.Initcap: "initcap this",
    exp.JSONArrayAgg: "json_agg this",
    exp.Lag: "lag this offset default",
    exp.LastValue: "last_value this",
    exp.Lead: "lead this offset default",
    exp.Localtime: "localtime this",
    exp.Localtimestamp: "localtimestamp this",
    exp.Lower: "lower this",
    exp.Max: "max this expressions",
    exp.Min: "min this expressions",
    exp.Mode: "mode this",
    exp.Normalize: "normalize this form",
    exp.NthValue: "nth_value this offset",
    exp.Ntile: "ntile this",
    exp.Overlay: "overlay this expression from_ for_",
    exp.PercentileCont: "percentile_cont this expression",
    exp.PercentileDisc: "percentile_disc this expression",
    exp.PercentRank: "percent_rank expressions",
    exp.Pow: "power this expression",
    exp.Rank: "rank expressions",
    exp.RowNumber: "row_number",
    exp.SessionUser: "session_user",
    exp.Sqrt: "sqrt this",
    exp.StartsWith: "starts_with this expression",
    exp.StrPosition: "strpos this substr",
    exp.Substring: "substring this start length",
    exp.Sum: "sum this",
    exp.Upper: "upper this",
}


def as_call(node: exp.Expr) -> Call | None:
    """A node as a call; None for a column, a literal, a cast, CASE and other syntax.

    >>> as_call(exp.Trim(this=exp.column("a"), position="LEADING")).name
    'ltrim'
    """
    kind = type(node)
    if kind in OPERATORS:
        return Call(OPERATORS[kind], _operands(node, "this", "expression"))
    if kind in _FUNCTIONS:
        name, *keys = _FUNCTIONS[kind].split()
        return Call(name, _operands(node, *keys))
    return _IRREGULAR[kind](node) if kind in _IRREGULAR else None


def _operands(node: exp.Expr, *keys: str) -> list[exp.Expr]:
    return [operand for key in keys for operand in _unwrap(node.args.get(key))]


def _unwrap(value: object) -> list[exp.Expr]:
    if isinstance(value, list):
        return [operand for item in value for operand in _unwrap(item)]
    if isinstance(value, exp.Order):
        return _unwrap(value.this)
    if isinstance(value, exp.Distinct):
        return _unwrap(value.expressions)
    if isinstance(value, exp.JSONPath):
        return [_json_step(step) for step in value.expressions[1:]]
    return [value] if isinstance(value, exp.Expr) and not isinstance(value, exp.Star) else []


def _json_step(step: exp.Expr) -> exp.Expr:
    is_index = isinstance(step, exp.JSONPathSubscript)
    return exp.Literal.number(step.this) if is_index else exp.Literal.string(step.this)


def _extract(node: exp.Expr) -> Call:
    field = exp.Literal.string(node.name.lower()) if isinstance(node.this, exp.Var) else node.this
    return Call("date_part" if node.args.get("date_part") else "extract", [field, node.expression])


def _trim(node: exp.Expr) -> Call:
    name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "btrim")
    return Call(name, _operands(node, "this", "expression"))


def _within_group(node: exp.Expr) -> Call | None:
    call = as_call(node.this)
    return call and Call(
        call.name, [*call.operands, *(o.this for o in node.expression.expressions)]
    )


_IRREGULAR: Mapping[type[exp.Expr], Callable[[exp.Expr], Call | None]] = {
    exp.Anonymous: lambda node: Call(call_name(node) or "", _operands(node, "expressions")),
    exp.Extract: _extract,
    exp.Trim: _trim,
    exp.WithinGroup: _within_group,
}
