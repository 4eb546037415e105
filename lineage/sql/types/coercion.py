"""PostgreSQL's implicit conversions, and the decimal places that it gives to a numeric.

Its type says only `numeric`. Engines whose decimals have a fixed scale need to know more.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation

from sqlglot import exp

from lineage.model import DataType, array_of
from lineage.sql.types.operator_calls import Call

UNKNOWN = DataType("unknown")
"""The type of NULL and of a quoted literal, until their context gives them one."""

Places = tuple[int, int]
Combining = Callable[[Sequence[int]], int]

VARYING = (0, 1000)
"""The places of a numeric of which nothing more is known."""
TRIMMED = (0, 999)
"""Those of one whose fraction never ends in a zero."""
QUOTIENT = 998
"""In the place of the most places: as many as PostgreSQL gives to a quotient of this size."""
_FEW = 4

_NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")
_MOMENTS = ("date", "timestamp", "timestamptz")
_STRINGS = ("char", "varchar", "text")

CATEGORIES: Mapping[str, str] = {
    **dict.fromkeys(_NUMBERS, "number"),
    **dict.fromkeys((*_MOMENTS, "time"), "moment"),
    **dict.fromkeys(_STRINGS, "string"),
    "boolean": "boolean",
    "interval": "interval",
}
PREFERRED = frozenset({"boolean", "double precision", "interval", "text", "timestamptz"})

_IMPLICIT = frozenset(
    [(a, b) for order in (_NUMBERS, _MOMENTS) for at, a in enumerate(order) for b in order[at:]]
    + [(a, b) for a in _STRINGS for b in _STRINGS]
    + [("time", "interval")]
)


def coerces(source: str, target: str) -> bool:
    return source in (target, "unknown") or (source, target) in _IMPLICIT


def can_coerce(source: DataType, target: DataType) -> bool:
    """Whether PostgreSQL converts such a value without being asked."""
    if source.element and target.element:
        return can_coerce(source.element, target.element)
    return coerces(source.name, target.name)


def settled(datatype: DataType | None) -> DataType | None:
    """The type of a query's output: a literal that found no other type is text."""
    return DataType("text") if datatype and datatype.name == UNKNOWN.name else datatype


def places_of(datatype: DataType | None) -> Places | None:
    """The fewest and the most decimal places of a number; None when they are as in the data."""
    if datatype and datatype.is_integer:
        return 0, 0
    if datatype and datatype.is_float:
        return TRIMMED
    if datatype and datatype.name == "numeric" and datatype.sizes:
        scale = (*datatype.sizes, 0)[1]
        return scale, scale
    return datatype.places if datatype else None


def unsized(datatype: DataType | None) -> DataType | None:
    """A value's type once it has passed through a function."""
    if not datatype or not (datatype.sizes or datatype.element):
        return datatype
    return DataType(datatype.name, element=unsized(datatype.element), places=places_of(datatype))


def common_type(types: Iterable[DataType | None]) -> DataType | None:
    """The type that UNION, CASE and COALESCE give to values of these types."""
    given = list(types)
    first = given[0] if given else None
    if first and first.name not in ("unknown", "array") and all(one is first for one in given):
        return first
    known = [datatype for datatype in given if datatype and datatype != UNKNOWN]
    if not known:
        return DataType("text") if given and all(given) else None
    chosen = known[0].name
    for other in known:
        if coerces(chosen, other.name) and not coerces(other.name, chosen):
            chosen = other.name
    if not all(given) and CATEGORIES.get(chosen) in ("number", "moment"):
        return DataType(chosen) if chosen in PREFERRED else None
    if chosen == "array":
        return array_of(common_type(datatype.element for datatype in known))
    if chosen == "numeric" and not (known[0].sizes and len(set(given)) == 1):
        places = [places_of(t) for t in given if t and (t != UNKNOWN or t.places)]
        return DataType(chosen, places=_common_places(places))
    return known[0] if len(set(given)) == 1 or chosen == "record" else DataType(chosen)


def _common_places(places: Sequence[Places | None]) -> Places | None:
    if len(set(places)) == 1 or set(places) == {TRIMMED, (0, 0)}:
        return max(places, key=lambda span: span or ())
    return combined_places(places, min, max)


def combined_places(
    places: Sequence[Places | None], fewest: Combining, most: Combining
) -> Places | None:
    """The places of a value that comes from values with these."""
    spans = [span for span in places if span and span != TRIMMED]
    if len(spans) < len(places):
        # A few more places do not disturb numbers that are as in the data.
        return None if all(high <= _FEW for _, high in spans) else VARYING
    low, high = fewest([span[0] for span in spans]), most([span[1] for span in spans])
    return low, high if high < QUOTIENT else VARYING[1]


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
