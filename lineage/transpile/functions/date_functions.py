"""Dates, times and intervals."""

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import INTEGER
from lineage.sql.types.builtin_functions import zones
from lineage.transpile.expressions.function_calls import SAME, CallSite, RuleTable
from lineage.transpile.functions import format_functions
from lineage.transpile.templates import holes, within
from lineage.transpile.unsupported import Unsupported

_CALENDAR = "year quarter month week day dow isodow doy isoyear decade century millennium".split()
_CLOCK = "hour minute second millisecond microsecond epoch".split()
FIELDS = {
    "date": [*_CALENDAR, "epoch"],
    "interval": ["year", "month", "day", *_CLOCK],
    "time": _CLOCK,
    "timestamp": _CALENDAR + _CLOCK,
    "timestamptz": _CALENDAR + _CLOCK,
}
TRUNCATED = "decade year quarter month week day hour minute second millisecond microsecond".split()
FRACTIONAL = {"second": "0.000001", "millisecond": "0.001", "epoch": "0.000001"}


def field_of(site: CallSite, known: list[str]) -> str:
    field = site.text(1).lower().removesuffix("s")
    if field not in known:
        raise Unsupported(f"{site.name} of {site.text(1)} from {site.wanted[1]}")
    return field


def _extract(site: CallSite) -> str:
    source = site.wanted[1].name if site.wanted[1] else ""
    is_exact = site.name == "extract"
    if source == "date" and not is_exact:
        site.wanted[1] = DataType(source := "timestamp")
    field = field_of(site, FIELDS[source])
    if field not in FRACTIONAL:
        return f"CAST(date_part('{field}', $2) AS $type)"
    units = "date_part('microsecond', $2)"
    if field == "epoch":
        units = "lineage.interval_epoch($2)" if source == "interval" else "epoch_us($2)"
    value = f"CAST({units} AS DECIMAL(24, 0)) * {FRACTIONAL[field]}"
    return f"CAST({value} AS $type)"


def time_zone(site: CallSite) -> str:
    """An offset or an abbreviation means something else to each engine."""
    if site.text(1).lower() not in zones():
        fix = "name the zone, as in 'America/New_York' or 'UTC'"
        raise Unsupported(f"the time zone '{site.text(1)}'", fix)
    return SAME


# In the order of the parameters: the part of an interval that each adds to, and what it adds.
_UNITS = {
    "years": (0, "$1 * 12"),
    "months": (0, "$1"),
    "weeks": (1, "$1 * 7"),
    "days": (1, "$1"),
    "hours": (2, "$1 * 3600000000"),
    "mins": (2, "CAST($1 AS BIGINT) * 60000000"),
    "secs": (2, "CAST(lineage.round_half_even($1 * 1e6) AS BIGINT)"),
}


def _make_interval(site: CallSite) -> str:
    parts: list[list[str]] = [[], [], []]
    for at, (unit, operand) in enumerate(zip(_UNITS, site.operands, strict=False)):
        if isinstance(operand, exp.Kwarg):
            unit, site.operands[at] = operand.this.name.lower(), operand.expression
        if unit not in _UNITS:
            raise Unsupported(f"make_interval with {unit}", f"name one of {', '.join(_UNITS)}")
        site.wanted[at] = DataType("double precision") if unit == "secs" else INTEGER
        part, term = _UNITS[unit]
        parts[part].append(within(term, f"${at + 1}"))
    return f"lineage.span({', '.join(' + '.join(terms) or '0' for terms in parts)})"


def _year(count: int) -> str:
    """The first of so many operands. Beside a NULL, even the year 0 is no error."""
    given = " AND ".join(f"{hole} IS NOT NULL" for hole in holes(count)[1:])
    return f"lineage.common_era(CASE WHEN {given} THEN $1 END)"


_SECONDS = "lineage.round_half_even($1 * 1e6) / 1e6"
"""DuckDB would round half a microsecond up."""

RULES: RuleTable = {
    "+ -: date, int": "lineage.valid_date($1 @ $2)",
    "+: int, date": "lineage.valid_date($1 + $2)",
    "-: date, date": "lineage.days_between($1, $2)",
    "+ -: date|timestamp, interval": "lineage.valid_moment($1 @ $2)",
    "+: interval, date|timestamp": "lineage.valid_moment($1 + $2)",
    "+ -: time|interval, interval": SAME,
    "+: interval, time": SAME,
    "+: timestamptz, interval": "lineage.later($1, $2)",
    "+: interval, timestamptz": "lineage.later($2, $1)",
    "-: timestamptz, interval": "lineage.valid_instant(lineage.later($1, -$2))",
    "+: date, time": SAME,
    "+: time, date": SAME,
    "-: interval": SAME,
    "-: timestamp, timestamp": SAME,
    "-: timestamptz, timestamptz": "make_timestamp(epoch_us($1)) - make_timestamp(epoch_us($2))",
    "-: time, time": "to_microseconds(epoch_us($1) - epoch_us($2))",
    "*: interval, float": "lineage.scale_interval($1, $2, 1)",
    "*: float, interval": "lineage.scale_interval($2, $1, 1)",
    "/: interval, float": "lineage.scale_interval($1, 1, $2)",
    "extract date_part": _extract,
    "date_trunc: text, timestamp|timestamptz": lambda site: (
        f"CAST(date_trunc('{field_of(site, TRUNCATED)}', $2) AS $type)"
    ),
    "age: timestamp|timestamptz, timestamp|timestamptz": (
        "age(CAST($1 AS TIMESTAMP), CAST($2 AS TIMESTAMP))"
    ),
    "age: timestamp|timestamptz": "age(CAST(current_date AS TIMESTAMP), CAST($1 AS TIMESTAMP))",
    "date: timestamp|timestamptz": "CAST($1 AS DATE)",
    "isfinite: date|timestamp|timestamptz": SAME,
    "make_date: int, int, int": f"make_date({_year(3)}, $2, $3)",
    "make_time: int, int, float": f"make_time($1, $2, {within(_SECONDS, '$3')})",
    "make_timestamp: int, int, int, int, int, float": (
        f"make_timestamp({_year(6)}, $2, $3, $4, $5, {within(_SECONDS, '$6')})"
    ),
    "make_interval": _make_interval,
    "timezone: text, timestamp|timestamptz": time_zone,
    "to_char: timestamp|timestamptz, text": format_functions.date_to_char,
    "to_date to_timestamp: text, text": format_functions.parse_moment,
    "to_timestamp: float": "lineage.valid_instant(to_timestamp($1))",
    "now current_timestamp transaction_timestamp statement_timestamp:": "now()",
    "current_date:": "current_date",
    "localtimestamp:": "CAST(now() AS TIMESTAMP)",
    "localtime:": "CAST(CAST(now() AS TIMESTAMP) AS TIME)",
}
