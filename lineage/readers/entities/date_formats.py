"""Reading a date or a time by a strptime format, the same way on every engine."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from lineage.model import DataType
from lineage.model.error_classes import SpecParseError, TypeCheckError
from lineage.readers.entities.field_types import DATE, TIMESTAMP
from lineage.readers.entities.regexes import escaped
from lineage.readers.yaml.key_schema import Word
from lineage.sql.parse.parser import sql
from lineage.sql.trees import cast, literal, try_cast, when


class _Directive(NamedTuple):
    part: str
    pattern: str
    value: str = "x"
    """A template that gives the part's digits."""


def _month_named(names: str) -> str:
    numbered = (f"WHEN '{name}' THEN '{at}'" for at, name in enumerate(names.split(), 1))
    return f"CASE lower(x) {' '.join(numbered)} END"


_SHORT = "[0-9]{1,2}"
_MONTHS = "january february march april may june july august september october november december"
_DIRECTIVES: Mapping[str, _Directive] = {
    "%Y": _Directive("year", "[0-9]{4}"),
    "%y": _Directive("year", "[0-9]{2}", "CASE WHEN x < '69' THEN '20' ELSE '19' END || x"),
    "%m": _Directive("month", _SHORT),
    "%b": _Directive("month", "[A-Za-z]{3}", _month_named(re.sub(r"(\w{3})\w*", r"\1", _MONTHS))),
    "%B": _Directive("month", "[A-Za-z]+", _month_named(_MONTHS)),
    "%d": _Directive("day", _SHORT),
    "%j": _Directive("ordinal", "[0-9]{1,3}"),
    "%a": _Directive("weekday", "[A-Za-z]{3}"),
    "%A": _Directive("weekday", "[A-Za-z]+"),
    "%H": _Directive("hour", _SHORT, "CASE WHEN CAST(x AS int) < 24 THEN x END"),
    "%I": _Directive(
        "hour",
        _SHORT,
        "CASE WHEN CAST(x AS int) BETWEEN 1 AND 12 "
        "THEN CAST(CAST(x AS int) % 12 + CASE lower(half) WHEN 'pm' THEN 12 ELSE 0 END AS text) "
        "END",
    ),
    "%p": _Directive("half", "[AaPp][Mm]"),
    "%M": _Directive("minute", "[0-5]?[0-9]", "lpad(x, 2, '0')"),
    "%S": _Directive("second", "[0-5]?[0-9]", "lpad(x, 2, '0')"),
    "%f": _Directive("fraction", "[0-9]{1,6}"),
}
_FULL_WIDTH = {_SHORT: "[0-9]{2}", "[0-9]{1,3}": "[0-9]{3}", "[0-5]?[0-9]": "[0-5][0-9]"}
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%D": "%m/%d/%y",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%R": "%H:%M",
    "%h": "%b",
    "%e": "%d",
}
_LAYOUT = (
    ("", "year", "1900"),
    ("-", "month", "01"),
    ("-", "day", "01"),
    (" ", "hour", "00"),
    (":", "minute", "00"),
    (":", "second", "00"),
    (".", "fraction", "0"),
)
"""What precedes each part in ISO 8601, and what it is when the format lacks it."""
_SHIFTED = "start + (CAST(n AS int) - 1) * INTERVAL '1 day'"
_NTH_DAY = f"CASE WHEN EXTRACT(year FROM {_SHIFTED}) = EXTRACT(year FROM start) THEN {_SHIFTED} END"


def parse_moment(text: exp.Expr, written: Word, to: DataType) -> exp.Expr:
    """NULL where the text does not follow the format, or names no day or time."""
    tokens = _tokens(written)
    patterns = [_pattern(tokens, at) for at in range(len(tokens))]
    places = {
        _DIRECTIVES[token].part: at for at, token in enumerate(tokens) if token in _DIRECTIVES
    }

    def piece(at: int) -> exp.Expr:
        pattern = "".join(f"({p})" if index == at else p for index, p in enumerate(patterns))
        return sql("substring(x, pattern)", x=text, pattern=f"^ *{pattern} *$")

    half = piece(places["half"]) if "half" in places else literal("am")
    # A date's hour is read too, although it is dropped, so that 25:00 does not pass.
    read_as = DATE if to == DATE and "hour" not in places else TIMESTAMP
    iso: exp.Expr | None = None
    for before, part, default in _LAYOUT[:3] if read_as == DATE else _LAYOUT:
        value = literal(default)
        if part in places:
            value = sql(_DIRECTIVES[tokens[places[part]]].value, x=piece(places[part]), half=half)
        iso = sql("a || b || c", a=iso, b=before, c=value) if iso else value
    assert iso is not None
    moment = try_cast(iso, read_as)
    if "ordinal" in places:
        moment = sql(_NTH_DAY, start=cast(moment, TIMESTAMP), n=piece(places["ordinal"]))
    follows = sql("x ~ pattern", x=text, pattern=f"^ *{''.join(patterns)} *$")
    is_other = read_as != to or "ordinal" in places
    return when(follows, cast(moment, to) if is_other else moment)


def _tokens(written: Word) -> list[str]:
    spelt = re.sub("%-?(.)", lambda found: _SHORTHANDS.get(f"%{found[1]}", f"%{found[1]}"), written)
    tokens: list[str] = re.findall("%.?|.", spelt, re.DOTALL)
    for token in tokens:
        if token[0] == "%" and token not in (*_DIRECTIVES, "%%"):
            fix = f"use {' '.join(_DIRECTIVES)}; read a time with an offset as ISO8601_INSTANT"
            raise TypeCheckError.of(f'a format cannot hold "{token}"', written.at, fix)
    parts = [_DIRECTIVES[token].part for token in tokens if token in _DIRECTIVES]
    parts += ["month", "day"] * ("ordinal" in parts)
    if "year" not in parts or len(set(parts)) < len(parts):
        fix = 'write ISO8601, or a format such as "%d/%m/%Y", with a year and each part once'
        raise SpecParseError.of(f'"{written}" is not the format of a date', written.at, fix)
    return tokens


def _pattern(tokens: list[str], at: int) -> str:
    """A number that touches another has its full width, or 2024111 could be two days."""
    if tokens[at] not in _DIRECTIVES:
        return " +" if tokens[at] == " " else escaped(tokens[at][-1])
    pattern = _DIRECTIVES[tokens[at]].pattern
    beside = (*tokens[max(at - 1, 0) : at], *tokens[at + 1 : at + 2])
    touches = any(_DIRECTIVES[t].pattern.startswith("[0") for t in beside if t in _DIRECTIVES)
    return _FULL_WIDTH.get(pattern, pattern) if touches else pattern
