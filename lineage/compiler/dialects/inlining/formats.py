"""The codes of strftime and the literals of intervals, which we read so the engines need not."""

import re

from lineage.compiler.dialects.inlining.translating import Form, text_of
from lineage.compiler.dialects.rewriting.templates import text_literal

_NUMBERED = {
    "Y": ("year(m)", 4),
    "G": ("isoyear(m)", 4),
    "y": ("year(m) % 100", 2),
    "m": ("month(m)", 2),
    "d": ("day(m)", 2),
    "j": ("dayofyear(m)", 3),
    "V": ("week(m)", 2),
    "u": ("isodow(m)", 1),
    "H": ("hour(m)", 2),
    "I": ("(hour(m) + 11) % 12 + 1", 2),
    "M": ("minute(m)", 2),
    "S": ("second(m)", 2),
    "g": ("divide(microsecond(m) % 1000000, 1000)", 3),
    "f": ("microsecond(m) % 1000000", 6),
}
_CODES = {
    **{c: f"lpad(CAST({v} AS VARCHAR), {width}, '0')" for c, (v, width) in _NUMBERED.items()},
    "B": "monthname(m)",
    "b": "left(monthname(m), 3)",
    "A": "dayname(m)",
    "a": "left(dayname(m), 3)",
    "p": "CASE WHEN hour(m) < 12 THEN 'AM' ELSE 'PM' END",
    "%": "'%'",
}


def _strftime(_: str, codes: str) -> str:
    parts = re.findall("%(.)|([^%]+)", text_of(codes))
    joined = " || ".join(_CODES[code] if code else text_literal(text) for code, text in parts)
    return f"invoke(lambda m: CASE WHEN m IS NOT NULL THEN {joined} END, CAST(a AS TIMESTAMP))"


_UNITS = {
    "year": (12, 0, 0),
    "month": (1, 0, 0),
    "week": (0, 7, 0),
    "day": (0, 1, 0),
    "hour": (0, 0, 3600 * 10**6),
    "minute": (0, 0, 60 * 10**6),
    "second": (0, 0, 10**6),
}


def _interval(operand: str) -> str | None:
    found = re.fullmatch(r"'(-?\d+) (\w+?)s?'", operand)
    parts = found and [int(found[1]) * size for size in _UNITS[found[2]]]
    return f"CAST({parts} AS BIGINT[])" if parts else None


FORMS: dict[str, Form] = {"CAST AS INTERVAL": _interval, "strftime": _strftime}
