"""Dates. An interval is held as an array of its months, days and microseconds."""

import re

from lineage.model import DataType
from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable, refused
from lineage.transpile.functions import date_functions, format_functions
from lineage.transpile.inline.expand_macros import Form, text_of
from lineage.transpile.quoting import text_literal
from lineage.transpile.sql_text import replace_tokens
from lineage.transpile.templates import within

_LOCAL, _LOCAL_SECOND = "lineage.local_time($1)", "lineage.local_time($2)"
_OF_MOMENT = {
    **{name: f"{name}($2)" for name in "year quarter month week day isodow isoyear".split()},
    **{name: f"{name}($2)" for name in ("hour", "minute", "microsecond")},
    "dow": "dayofweek($2)",
    "doy": "dayofyear($2)",
    "decade": "divide(year($2), 10)",
    "century": "divide(year($2) + 99, 100)",
    "millennium": "divide(year($2) + 999, 1000)",
    "epoch": "epoch_us($2)",
}
_OF_INTERVAL = {
    "year": "divide($2[1], 12)",
    "month": "$2[1] % 12",
    "day": "$2[2]",
    "hour": "divide($2[3], 3600000000)",
    "minute": "divide($2[3], 60000000) % 60",
    "microsecond": "$2[3] % 60000000",
    "epoch": "lineage.interval_epoch($2)",
}
_MICROSECONDS = {"hour": 3600 * 10**6, "minute": 60 * 10**6, "second": 10**6}
_MICROSECONDS |= {"day": 86400 * 10**6, "millisecond": 1000, "microsecond": 1}


def _extract(site: CallSite) -> str:
    source = site.wanted[1].name if site.wanted[1] else ""
    if source == "time":
        return refused(site)
    field = date_functions.field_of(
        site, date_functions.FIELDS["timestamp" if source == "date" else source]
    )
    part = "microsecond" if field in ("second", "millisecond") else field
    value = (_OF_INTERVAL if source == "interval" else _OF_MOMENT)[part]
    if source == "timestamptz":
        moment = "lineage.in_utc($2)" if field == "epoch" else _LOCAL_SECOND
        value = within(value, "$1", moment)
    elif source == "date":
        site.wanted[1] = DataType("timestamp")
    if field in date_functions.FRACTIONAL:
        value = f"CAST({value} AS DECIMAL(24, 0)) * {date_functions.FRACTIONAL[field]}"
    return f"CAST({value} AS $type)"


def _truncated(site: CallSite) -> str:
    field = date_functions.field_of(site, [f for f in date_functions.TRUNCATED if f != "decade"])
    is_instant = site.wanted[1] == DataType("timestamptz")
    if field in _MICROSECONDS and field != "day" and is_instant:
        over = f"lineage.modulo(epoch_us(lineage.local_time($2)), {_MICROSECONDS[field]})"
        return f"make_timestamptz(epoch_us(lineage.in_utc($2)) - {over})"
    cut = f"CAST(start_of('{field}', CAST($2 AS DATE)) AS TIMESTAMP)"
    if field in _MICROSECONDS:
        cut = f"lineage.cut_to($2, {_MICROSECONDS[field]})"
    return f"lineage.instant({within(cut, '$1', _LOCAL_SECOND)})" if is_instant else cut


def _to_char(site: CallSite) -> str:
    template = format_functions.date_to_char(site)
    if site.wanted[0] != DataType("timestamptz"):
        return template
    return f"invoke(lambda _moment: {within(template, '_moment')}, {_LOCAL})"


def _parse(site: CallSite) -> str:
    pattern, count, moment = format_functions.reading(site)
    groups = {f"_parts.f{n}": f"regexp_extract($1, {pattern}, {n})" for n in range(1, count + 1)}
    read = f"CASE WHEN $1 IS NOT NULL THEN {replace_tokens(moment, groups)} END"
    return f"CAST({read} AS DATE)" if site.name == "to_date" else f"lineage.instant({read})"


def _zoned(template: str) -> Rule:
    return lambda site: date_functions.time_zone(site) and template


RULES: RuleTable = {
    "+: date, int": "lineage.valid_date(add_days($1, $2))",
    "+: int, date": "lineage.valid_date(add_days($2, $1))",
    "-: date, int": "lineage.valid_date(add_days($1, -$2))",
    "-: date, date": "CAST(day_number($1) - day_number($2) AS INTEGER)",
    "+: date|timestamp, interval": (
        "lineage.valid_moment(lineage.after(CAST($1 AS TIMESTAMP), $2))"
    ),
    "+: interval, date|timestamp": (
        "lineage.valid_moment(lineage.after(CAST($2 AS TIMESTAMP), $1))"
    ),
    "-: date|timestamp, interval": (
        "lineage.valid_moment(lineage.after(CAST($1 AS TIMESTAMP), lineage.opposite($2)))"
    ),
    "-: timestamptz, interval": "lineage.later($1, lineage.opposite($2))",
    "+ -: interval, interval": "own.zip_with($1, $2, lambda _one, _other: _one @ _other)",
    "-: interval": "lineage.opposite($1)",
    "-: timestamp, timestamp": "lineage.elapsed($1, $2)",
    "-: timestamptz, timestamptz": "lineage.elapsed(lineage.in_utc($1), lineage.in_utc($2))",
    "extract date_part": _extract,
    "date_trunc: text, timestamp|timestamptz": _truncated,
    "age: timestamp, timestamp": "lineage.age($1, $2)",
    "age: timestamptz, timestamptz": f"lineage.age({_LOCAL}, lineage.local_time($2))",
    "age: timestamp": "lineage.age(CAST(current_date AS TIMESTAMP), $1)",
    "age: timestamptz": f"lineage.age(CAST(current_date AS TIMESTAMP), {_LOCAL})",
    "date: timestamptz": f"CAST({_LOCAL} AS DATE)",
    "isfinite: date|timestamp|timestamptz": "CASE WHEN $1 IS NOT NULL THEN true END",
    "timezone: text, timestamp": _zoned("lineage.instant_in($2, $1)"),
    "timezone: text, timestamptz": _zoned("change_zone(lineage.in_utc($2), 'UTC', $1)"),
    "to_char: timestamp|timestamptz, text": _to_char,
    "to_date to_timestamp: text, text": _parse,
    "to_timestamp: float": (
        "lineage.valid_instant(make_timestamptz(CAST(lineage.round_half_even($1 * 1e6) AS BIGINT)))"
    ),
    "localtimestamp:": "lineage.local_time(now())",
    "generate_series: int, int": "CAST(lineage.series($1, $2, 1) AS $type[])",
    "generate_series: int, int, int": "CAST(lineage.series($1, $2, $3) AS $type[])",
    "generate_series: timestamp, timestamp, interval": "lineage.moments($1, $2, $3)",
    "generate_series: timestamptz, timestamptz, interval": "lineage.instants($1, $2, $3)",
}
CASTS = {
    "timestamptz: date|timestamp": "lineage.instant(CAST($1 AS TIMESTAMP))",
    "date timestamp: timestamptz": f"CAST({_LOCAL} AS $type)",
}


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
