"""How many decimal places PostgreSQL gives to a computed numeric.

Its type says only `numeric`. Engines whose decimals have a fixed scale need to know more.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.builtins.calls import Call
from lineage.sql.coercion import QUOTIENT, TRIMMED, VARYING, Combining, combined_places, places_of
from lineage.sql.coercion import Places as Places

_INTEGER = re.compile("-?[0-9]{1,1000}")
"""Python refuses to read far longer ones."""
_WHOLE = frozenset({"ceil", "ceiling", "div", "factorial", "floor", "round", "sign", "trunc"})
_OF_OPERAND = frozenset({"abs", "max", "min"})
_COMBINED: Mapping[str, Combining] = {
    **dict.fromkeys(("+", "-", "%", "mod", "sum", "gcd", "lcm", "generate_series"), max),
    "*": sum,
}
_FIELDS = {"second": 6, "milliseconds": 3, "millisecond": 3, "epoch": 6}


def written_places(text: str) -> Places | None:
    """The places of a number as written; None for any other text."""
    try:
        exponent = Decimal(text).as_tuple().exponent
    except InvalidOperation:
        return None
    return (max(-exponent, 0),) * 2 if isinstance(exponent, int) else None


def whole_number(node: exp.Expr) -> int | None:
    """The value of an integer literal, which may have a sign."""
    node = node.unnest()
    if isinstance(node, exp.Neg):
        value = whole_number(node.this)
        return None if value is None else -value
    is_whole = isinstance(node, exp.Literal) and _INTEGER.fullmatch(node.name)
    return int(node.name) if is_whole else None


def result_places(call: Call, types: Sequence[DataType | None]) -> Places | None:
    """The places of a built-in call that returns a numeric."""
    name, operands = call
    if name in ("round", "trunc") and len(operands) == 2:
        digits = whole_number(operands[1])
        return VARYING if digits is None else (max(digits, 0),) * 2
    if name in _WHOLE:
        return 0, 0
    if name in _OF_OPERAND or (name == "-" and len(types) == 1):
        return places_of(types[0])
    if name == "trim_scale":
        return TRIMMED
    if name == "extract":
        is_date = types[1] and types[1].name == "date"
        field = operands[0].name.lower()
        return (0 if is_date else _FIELDS.get(field) or _FIELDS.get(field[:-1], 0),) * 2
    places = [places_of(datatype) for datatype in types]
    if name in _COMBINED:
        return combined_places(places, _COMBINED[name], _COMBINED[name])
    if name in ("/", "avg") and all(span is None or span[0] == span[1] for span in places):
        return max(span[0] if span else 0 for span in places), QUOTIENT
    return VARYING
