"""The formulas that Arrow computes as Python does, a column at a time.

Each operation here gives NULL for NULL, as failing on a NULL does. Whatever might differ or fail,
such as an overflow or the upper case of `ß`, raises, and leaves the batch to the evaluator.
"""

import ast
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest.ambiguous_values import ColumnConventions
from lineage.ingest.parse_values import arrow_type, convert
from lineage.ingest.text_records import BadValue, text_bytes
from lineage.model import DataType

_INT, _FLOAT, _TEXT = pa.int64(), pa.float64(), pa.string()
_DECIMAL = pa.decimal256(28, 12)
"""Python rounds a decimal that has more digits."""
_LONGEST = 1000
"""Of any text on the way, which keeps far from the evaluator's limits."""
_SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f"
_ARITHMETIC = {
    ast.Add: pc.add_checked,
    ast.Sub: pc.subtract_checked,
    ast.Mult: pc.multiply_checked,
    ast.Div: pc.divide_checked,
}
_COMPARISONS = {
    ast.Eq: pc.equal,
    ast.NotEq: pc.not_equal,
    ast.Lt: pc.less,
    ast.LtE: pc.less_equal,
    ast.Gt: pc.greater,
    ast.GtE: pc.greater_equal,
}
_ASCII_METHODS: dict[str, Callable[..., pa.Array]] = {
    "upper": pc.ascii_upper,
    "lower": pc.ascii_lower,
    "strip": lambda texts, characters=_SPACES: pc.utf8_trim(texts, characters),
    "lstrip": lambda texts, characters=_SPACES: pc.utf8_ltrim(texts, characters),
    "rstrip": lambda texts, characters=_SPACES: pc.utf8_rtrim(texts, characters),
    "zfill": lambda texts, width: pc.utf8_zero_fill(texts, width),
    "replace": lambda texts, old, new: pc.replace_substring(texts, old or None, new),
}
_NUMERALS = {"int": (_INT, b"0123456789-"), "float": (_FLOAT, b"0123456789-.")}


class _DiffersError(Exception):
    pass


def _require(holds: object) -> None:
    if not holds:
        raise _DiffersError


def by_column(tree: ast.AST, inputs: Mapping[str, pa.Array], wanted: DataType) -> pa.Array | None:
    """The results in the wanted type or as text. None if the evaluator must compute them."""
    try:
        values = _compute(tree, inputs)
        _require(isinstance(values, pa.Array))
        if values.type == arrow_type(wanted) and values.type in (_INT, _FLOAT):
            return values
        if values.type == _TEXT:
            return values
        # Python writes 1.0 where Arrow writes 1.
        _require(values.type in (_INT, pa.bool_()) or wanted.is_number)
        return convert(values.cast(_TEXT), wanted, ColumnConventions(native=True))
    except (_DiffersError, BadValue, pa.ArrowException, TypeError, OverflowError, RecursionError):
        return None


def _compute(node: ast.AST, inputs: Mapping[str, pa.Array]) -> Any:
    """An array or a scalar: bigint, double, decimal, boolean or text."""
    of = partial(_compute, inputs=inputs)
    match node:
        case ast.Expr(value):
            return of(value)
        case ast.Constant(int() | float() | str() as constant):
            return _checked(pa.scalar(constant))
        case ast.Name(name) if name in inputs:
            return _checked(inputs[name])
        case ast.UnaryOp(ast.USub(), operand):
            return _arithmetic(ast.Mult, pa.scalar(-1), of(operand))
        case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
            return _arithmetic(type(operator), of(left), of(right))
        case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
            is_true = _COMPARISONS[type(test)](*_alike(of(left), of(right)))
            _require(isinstance(test, ast.Lt | ast.LtE | ast.Gt | ast.GtE) or not _nulls(is_true))
            return is_true
        case ast.IfExp(ast.Compare() as test, yes, no):
            branches = of(yes), of(no)
            _require(branches[0].type == branches[1].type and not any(map(_nulls, branches)))
            return pc.if_else(of(test), *branches)
        case ast.JoinedStr([_, *_] as parts):
            return reduce(partial(_arithmetic, ast.Add), map(of, parts))
        case ast.FormattedValue(value, -1, None) | ast.Call(ast.Name("str"), [value], []):
            _require((values := of(value)).type in (_INT, _TEXT))
            return values.cast(_TEXT)
        case ast.Call(ast.Name("int" | "float" as name), [value], []):
            values, (target, numerals) = of(value), _NUMERALS[name]
            is_plain = values.type == _TEXT and not _bytes(values).translate(None, numerals)
            _require(is_plain or values.type in (_INT, _FLOAT))
            return (pc.trunc(values) if (name, values.type) == ("int", _FLOAT) else values).cast(
                target
            )
        case ast.Call(ast.Attribute(value, method), arguments, []) if method in _ASCII_METHODS:
            given = [_checked(pa.scalar(_literal(each))).as_py() for each in arguments]
            _require(_bytes(texts := of(value)).isascii() and None not in given)
            _require(method != "zfill" or max(given, default=0) <= _LONGEST)
            return _checked(_ASCII_METHODS[method](texts, *given))
        case ast.Subscript(value, ast.Slice(start, stop, None)):
            _bytes(texts := of(value))
            return pc.utf8_slice_codeunits(texts, _literal(start) or 0, _literal(stop))
    raise _DiffersError


def _literal(node: ast.AST | None) -> Any:
    match node:
        case ast.Constant(int() | str() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
    return _require(node is None)


def _nulls(values: Any) -> int:
    return int(getattr(values, "null_count", 0))


def _bytes(texts: Any) -> bytes:
    _require(isinstance(texts, pa.StringArray))
    return text_bytes(texts)


def _checked(values: Any) -> Any:
    if values.type == _TEXT:
        _require((pc.max(pc.binary_length(values)).as_py() or 0) <= _LONGEST)
        return values
    if pa.types.is_decimal(values.type):
        return values.cast(_DECIMAL)
    _require(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))
    return values.cast(_INT if pa.types.is_integer(values.type) else _FLOAT)


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """An integer joins a float or a decimal, if that holds it exactly."""
    kinds = {left.type, right.type}
    (kind, *others) = kinds - {_INT} or kinds
    _require(not others and (len(kinds) == 1 or kind in (_FLOAT, _DECIMAL)))
    if kind == _DECIMAL:  # an integer must first have room for all its digits
        left, right = (each.cast(pa.decimal256(40, 12)) for each in (left, right))
    return left.cast(kind), right.cast(kind)


def _arithmetic(operator: type[ast.AST], left: Any, right: Any) -> Any:
    left, right = _alike(left, right)
    if (operator, left.type) == (ast.Add, _TEXT):
        return _checked(pc.binary_join_element_wise(left, right, ""))
    if operator is ast.Div:
        _require(left.type in (_INT, _FLOAT))
        left, right = left.cast(_FLOAT), right.cast(_FLOAT)
    return _checked(_ARITHMETIC[operator](left, right))
