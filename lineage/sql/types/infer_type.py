"""The type of one expression, from the types of its operands, by PostgreSQL's rules."""

from collections.abc import Callable, Mapping
from functools import cache

from sqlglot import Dialect, exp

from lineage.model import DataType, array_of
from lineage.model.datatype import BIGINT, BOOLEAN, INTEGER, TEXT
from lineage.sql.parse import sql_json
from lineage.sql.types import from_sqlglot
from lineage.sql.types.builtin_functions import resolve
from lineage.sql.types.coercion import (
    UNKNOWN,
    VARYING,
    Places,
    common_type,
    places_of,
    result_places,
    settled,
    whole_number,
    written_places,
)
from lineage.sql.types.operator_calls import Call, as_call

TypeOf = Callable[[exp.Expr], DataType | None]

STRINGS = (exp.RawString, exp.ByteString, exp.UnicodeString, exp.Heredoc)
"""`$$a$$`, `E'a'` and `U&'a'`."""


def infer(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    """The type of `node`, or None when it is not known.

    The resolver types columns, subqueries and user-defined calls, and visits operands first.
    A set-returning function has the type of one of its rows.
    """
    if rule := _RULES.get(type(node)):
        return rule(node, type_of)
    if isinstance(node, (exp.Predicate, exp.Connector)):
        return BOOLEAN
    if call := as_call(node):
        return _call(node, call, type_of)
    return _of_other_dialect(node, type_of) if isinstance(node, exp.Func) else None


def operand_type(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    """The type of one of the operands that `as_call` gives, some of which are in no tree."""
    return _literal(node, type_of) if isinstance(node, exp.Literal) else type_of(node)


def branches(node: exp.Expr) -> list[exp.Expr]:
    """The values that CASE, COALESCE, GREATEST or LEAST chooses among; ELSE comes first."""
    if isinstance(node, exp.Case):
        values = [node.args.get("default"), *(when.args["true"] for when in node.args["ifs"])]
    elif isinstance(node, exp.If):
        values = [node.args.get("false"), node.args["true"]]
    else:
        values = [node.this, *node.expressions]
    return [value for value in values if value]


def _call(node: exp.Expr, call: Call, type_of: TypeOf) -> DataType | None:
    types = [operand_type(operand, type_of) for operand in call.operands]
    if call.name == "row":
        return _row(node, type_of)
    if call.name in sql_json.RESULTS and isinstance(node, exp.Anonymous):
        return sql_json.result_type(call.name, node)
    if call.name in _MAP_FUNCTIONS:
        return _MAP
    if call.name in _ROWS:
        return DataType("record", fields=(("key", TEXT), ("value", DataType(_ROWS[call.name]))))
    if call.name == "unnest" and len(types) == 1:
        return types[0] and _scalar(types[0]) if types[0] != UNKNOWN else None
    signature = resolve(call.name, types)
    if not signature:
        return None
    if signature.overload.result != "numeric":
        # Only a parser for an engine whose integers divide into fractions says this.
        is_fraction = isinstance(node, exp.Div) and node.args.get("typed") is False
        result = signature.result
        return (
            DataType("double precision") if is_fraction and result and result.is_integer else result
        )
    return _type("numeric", result_places(call, types))


_MAP = DataType("map")
_MAP_FUNCTIONS = frozenset(
    {"map_concat", "map_filter", "map_zip_with", "transform_keys", "transform_values"}
)
_ROWS = {
    "json_each": "json",
    "jsonb_each": "jsonb",
    "json_each_text": "text",
    "jsonb_each_text": "text",
}


@cache
def _type(name: str, places: Places | None) -> DataType:
    return DataType(name, places=places)


def _scalar(datatype: DataType) -> DataType | None:
    if datatype.name != "array":
        return None
    return datatype.element and (_scalar(datatype.element) or datatype.element)


def _literal(node: exp.Expr, _: TypeOf) -> DataType | None:
    if node.is_string or isinstance(node, STRINGS):
        return _type("unknown", written_places(node.name))
    value = whole_number(node)
    if value is not None and -(2**63) <= value < 2**63:
        return INTEGER if -(2**31) <= value < 2**31 else BIGINT
    return _numeric(node, written_places(node.name))


def _numeric(node: exp.Expr, places: Places | None) -> DataType:
    """The first rows of a recursive query say nothing of the places of its later ones."""
    cte = node.find_ancestor(exp.CTE)
    is_recursive = cte and cte.parent and cte.parent.args.get("recursive")
    return _type("numeric", VARYING if is_recursive else places)


def _negative(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    if whole_number(node) == -(2**31):
        return INTEGER
    return _call(node, Call("-", [node.this]), type_of)


def _cast(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    target = from_sqlglot(node.args["to"])
    if target == DataType("numeric"):
        return _numeric(node, places_of(type_of(node.this)))
    return target


def _chosen(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    types = [type_of(value) for value in branches(node)]
    has_implied_null = isinstance(node, exp.Case) and not node.args.get("default")
    return common_type([*types, UNKNOWN] if has_implied_null else types)


def _nullif(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    first = type_of(node.this)
    signature = resolve("=", [first, type_of(node.expression)])
    compared = signature.parameters[0] if first and signature else None
    if not first or not compared or compared.name == first.name:
        return settled(first)
    return _type("numeric", places_of(first)) if compared.name == "numeric" else compared


def _array(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    first = node.expressions[0] if node.expressions else None
    if isinstance(first, (exp.Select, exp.SetOperation)):
        return array_of(settled(type_of(first) or type_of(first.selects[0].unalias())))
    return array_of(common_type(map(type_of, node.expressions)))


def _subscript(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    whole = type_of(node.this)
    if not whole or whole.name == "jsonb" or isinstance(node.expressions[0], exp.Slice):
        return whole
    # `a[1][2]` is one subscript of a two-dimensional array.
    return whole if isinstance(node.this, exp.Bracket) and not whole.element else whole.element


def _row(node: exp.Expr, type_of: TypeOf) -> DataType:
    members = enumerate(node.expressions, 1)
    return DataType("record", fields=tuple((f"f{at}", settled(type_of(e))) for at, e in members))


def _field(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    if isinstance(node.expression, exp.Func):
        return type_of(node.expression)
    row = type_of(node.this)
    return dict(row.fields).get(node.expression.name) if row else None


def _from_json(node: exp.Expr, _: TypeOf) -> DataType | None:
    return _MAP if node.expression.name.lower().replace(" ", "").startswith("map<") else None


def _inner(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    return type_of(node.this)


def _always(datatype: DataType) -> Callable[[exp.Expr, TypeOf], DataType]:
    return lambda _node, _type_of: datatype


_RULES: Mapping[type[exp.Expr], Callable[[exp.Expr, TypeOf], DataType | None]] = {
    **dict.fromkeys((exp.Alias, exp.Collate, exp.Filter, exp.Paren, exp.Window), _inner),
    **dict.fromkeys((exp.IgnoreNulls, exp.RespectNulls), _inner),
    **dict.fromkeys((exp.Literal, *STRINGS), _literal),
    **dict.fromkeys((exp.Cast, exp.TryCast), _cast),
    **dict.fromkeys((exp.Case, exp.Coalesce, exp.Greatest, exp.If, exp.Least), _chosen),
    **dict.fromkeys((exp.Boolean, exp.Escape, exp.Not, exp.Overlaps), _always(BOOLEAN)),
    **dict.fromkeys((exp.Count, exp.DenseRank, exp.Rank, exp.RowNumber), _always(BIGINT)),
    **dict.fromkeys((exp.Map, exp.MapCat, exp.MapFromEntries, exp.StrToMap), _always(_MAP)),
    exp.Array: _array,
    exp.Bracket: _subscript,
    exp.CurrentTime: _always(DataType("timetz")),
    exp.CurrentTimestamp: _always(DataType("timestamptz")),
    exp.Dot: _field,
    exp.FromJson: _from_json,
    exp.Grouping: _always(INTEGER),
    exp.Interval: _always(DataType("interval")),
    exp.Neg: _negative,
    exp.Null: _always(UNKNOWN),
    exp.Nullif: _nullif,
    exp.Tuple: _row,
    exp.VarMap: _always(_MAP),
}

_LIKE_FIRST_OPERAND = (exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Round)


def _of_other_dialect(node: exp.Expr, type_of: TypeOf) -> DataType | None:
    if isinstance(node, _LIKE_FIRST_OPERAND):
        first = type_of(node.this)
        return DataType("numeric") if first and first.name == "numeric" else first
    result = Dialect.EXPRESSION_METADATA.get(type(node), {}).get("returns")
    if not isinstance(result, exp.DType) or result == exp.DType.UNKNOWN:
        return None
    return from_sqlglot(exp.DataType(this=result))
