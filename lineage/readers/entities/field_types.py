"""The language's types, its literals, and casts that give NULL in the place of an error.

A pattern of our own decides which spellings are tried, so that every engine gives one verdict.
"""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from lineage.model import DataType, Location
from lineage.model.datatype import BIGINT, BOOLEAN, TEXT
from lineage.model.error_classes import SpecParseError, TypeCheckError
from lineage.model.quality import WELL_SPELT
from lineage.readers.entities.regexes import escaped
from lineage.readers.yaml.key_schema import Word
from lineage.sql.parse.parser import sql
from lineage.sql.trees import call, cast, literal, try_cast, when

DATE, TIMESTAMP, JSON = DataType("date"), DataType("timestamp"), DataType("json")
MOST_DIGITS = 38
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"

_TYPES = {
    "string": TEXT,
    "int": BIGINT,
    "bool": BOOLEAN,
    "date": DATE,
    "timestamp": TIMESTAMP,
    "variant": JSON,
}
_FAMILIES = {datatype.name: name for name, datatype in _TYPES.items()} | {"numeric": "decimal"}
_VECTOR = r"vector\(float(?:16|32), ?[0-9]{1,5}\)"
"""Held as a JSON array."""
PATTERN = "|".join((*_TYPES, r"decimal\( *[0-9]{1,3} *, *[0-9]{1,3} *\)", _VECTOR))


def read_type(word: Word) -> DataType:
    if not word.startswith("decimal"):
        return _TYPES.get(word, JSON)
    precision, scale = map(int, re.findall(r"\d+", word))
    if not (0 < precision <= MOST_DIGITS and scale <= precision):
        fix = f"give it 1 to {MOST_DIGITS} digits, and a scale no greater"
        raise SpecParseError.of(f"there is no {word}", word.at, fix)
    return DataType("numeric", (precision, scale))


def decimal(precision: int, scale: int, at: Location) -> DataType:
    if precision > MOST_DIGITS or scale > precision:
        fix = f"keep to {MOST_DIGITS} digits, and a scale no greater than the digits"
        raise TypeCheckError.of(f"this would give a decimal({precision},{scale})", at, fix)
    return DataType("numeric", (precision, scale))


def family(datatype: DataType) -> str:
    return _FAMILIES[datatype.name]


def spelt(datatype: DataType) -> str:
    return family(datatype) + str(datatype).removeprefix(datatype.name)


def fits(given: DataType, declared: DataType) -> bool:
    if given.name == declared.name == "numeric":
        (precision, scale), (wider, places) = given.sizes, declared.sizes
        return places >= scale and wider - places >= precision - scale
    return declared in (given, JSON)


def number(text: str) -> Decimal:
    if not re.fullmatch(NUMBER, text) or len(text) > MOST_DIGITS + 2:
        raise ValueError(text)
    return Decimal(text)


def moment(text: str) -> datetime:
    found = datetime.fromisoformat(text)
    return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found


def number_node(value: Decimal) -> exp.Expr:
    digits = exp.Literal(this=f"{value.copy_abs():f}", is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def _whole(text: str) -> exp.Expr:
    if number(text) != int(number(text)) or abs(int(number(text))) >= 2**63:
        raise ValueError(text)
    return number_node(Decimal(int(number(text))))


_CONSTANTS: Mapping[str, Callable[[str], exp.Expr]] = {
    "string": literal,
    "int": _whole,
    "decimal": lambda text: number_node(number(text)),
    "bool": lambda text: exp.Boolean(this=bool(("false", "true").index(text.lower()))),
    "date": lambda text: cast(literal(date.fromisoformat(text).isoformat()), DATE),
    "timestamp": lambda text: cast(literal(moment(text).isoformat(" ")), TIMESTAMP),
}


def constant(word: Word, datatype: DataType) -> exp.Expr:
    """Raises TypeCheckError unless the word is a value of this family of types."""
    try:
        return _CONSTANTS[family(datatype)](word)
    except (KeyError, ValueError, OverflowError):
        raise misfit(word, datatype) from None


def misfit(word: Word, datatype: DataType) -> Exception:
    message = f'"{word}" cannot stand for a value of the type {spelt(datatype)}'
    return TypeCheckError.of(message, word.at, "write a value of that type, or change the type")


def json_text(word: Word) -> str:
    """A literal as a variant holds it: JSON as it is, and any other text as a JSON string."""
    try:
        return json.dumps(json.loads(word), separators=(",", ":"), allow_nan=False)
    except (ValueError, RecursionError):
        return json.dumps(word, ensure_ascii=False)


_DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = r"[T ](?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_OFFSET = " ?(?:Z|[-+](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)"


def _spelt_as(pattern: str, text: exp.Expr, then: exp.Expr) -> exp.Expr:
    for attempt in then.find_all(exp.TryCast):
        attempt.meta[WELL_SPELT] = True
    return when(sql("x ~ pattern", x=text, pattern=f"^ *{pattern} *$"), then)


def _integer(text: exp.Expr, _: DataType) -> exp.Expr:
    digits = sql("split_part(x, '.', 1)", x=text)
    return _spelt_as(r"[-+]?[0-9]+(?:\.0*)?", text, try_cast(digits, BIGINT))


def _decimal(text: exp.Expr, to: DataType) -> exp.Expr:
    pattern = NUMBER + "(?:[eE][-+]?[0-9]{1,2})?"
    return _spelt_as(pattern, text, try_cast(text.copy(), to))


def _boolean(text: exp.Expr, _: DataType) -> exp.Expr:
    return sql(
        "CASE WHEN x IN ('true', 't', 'yes', 'y', '1') THEN TRUE "
        "WHEN x IN ('false', 'f', 'no', 'n', '0') THEN FALSE END",
        x=sql("lower(btrim(x))", x=text),
    )


def iso_date(text: exp.Expr) -> exp.Expr:
    return _spelt_as(f"{_DAY}(?:{_CLOCK}(?:{_OFFSET})?)?", text, try_cast(text.copy(), DATE))


def iso_local(text: exp.Expr) -> exp.Expr:
    return _spelt_as(f"{_DAY}(?:{_CLOCK})?", text, try_cast(text.copy(), TIMESTAMP))


def iso_utc(text: exp.Expr) -> exp.Expr:
    bare = try_cast(sql("rtrim(x, 'Z ')", x=text), TIMESTAMP)
    return _spelt_as(f"{_DAY}(?:{_CLOCK}Z?)?", text, bare)


def iso_instant(text: exp.Expr) -> exp.Expr:
    in_utc = sql("timezone('UTC', TRY_CAST(x AS timestamptz))", x=text)
    return _spelt_as(_DAY + _CLOCK + _OFFSET, text, in_utc)


def iso_timestamp(text: exp.Expr) -> exp.Expr:
    return exp.Coalesce(this=iso_local(text), expressions=[iso_instant(text)])


def document(text: exp.Expr) -> exp.Expr:
    """PostgreSQL's json lets escapes pass that it then cannot read, and its jsonb does not."""
    return sql(
        "CASE WHEN strpos(x, nul) = 0 AND TRY_CAST(x AS jsonb) IS NOT NULL "
        "THEN TRY_CAST(x AS json) END",
        x=text,
        nul=r"\u0000",
    )


def compact(value: exp.Expr) -> exp.Expr:
    """The text of a JSON value without the spaces between its parts."""
    pattern = r'\s*([^\t\n\r "]+|"[^"\\]*(?:\\.[^"\\]*)*")\s*'
    return sql(
        "regexp_replace(x, pattern, kept, 'g')",
        x=cast(value.copy(), TEXT),
        pattern=pattern,
        kept=r"\1",
    )


def member(value: exp.Expr, names: list[str]) -> exp.Expr:
    return call("json_extract_path", value.copy(), *map(literal, names))


def member_text(value: exp.Expr, names: list[str]) -> exp.Expr:
    found = member(value, names)
    is_nested = sql("json_typeof(x) IN ('object', 'array')", x=found)
    scalar = call("json_extract_path_text", value.copy(), *map(literal, names))
    return when(is_nested, compact(found), scalar)


def to_text(value: exp.Expr, given: DataType) -> exp.Expr:
    if given == JSON:
        return compact(value)
    return value if given == TEXT else cast(value, TEXT)


FROM_TEXT: Mapping[str, Callable[[exp.Expr, DataType], exp.Expr]] = {
    "int": _integer,
    "decimal": _decimal,
    "bool": _boolean,
    "date": lambda text, _: iso_date(text),
    "timestamp": lambda text, _: iso_timestamp(text),
    "variant": lambda text, _: cast(compact(document(text)), JSON),
}


def from_text(text: exp.Expr, to: DataType) -> exp.Expr:
    return FROM_TEXT[family(to)](text, to)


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
    is_other = read_as != to or "ordinal" in places
    return _spelt_as("".join(patterns), text, cast(moment, to) if is_other else moment)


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
