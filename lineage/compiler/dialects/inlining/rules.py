"""The rules in which Spark and Trino both differ from DuckDB."""

from lineage.compiler.dialects.inlining import dates, numbers
from lineage.compiler.dialects.rewriting.builtins import formats, text
from lineage.compiler.dialects.rewriting.casts import CastRule
from lineage.compiler.dialects.rewriting.rules import Rules
from lineage.compiler.dialects.rewriting.site import Rule, Site, Table, refused
from lineage.compiler.dialects.rewriting.templates import constant, text_literal
from lineage.compiler.dialects.rewriting.types import decimal
from lineage.model import DataType


def order_key(datatype: DataType | None) -> str:
    """A template whose results compare and sort as PostgreSQL's values of this type do."""
    if datatype and datatype.name == "interval":
        return "lineage.interval_key($1)"
    return "lineage.array_key($1)" if datatype and datatype.name == "array" else "$1"


def _like(site: Site) -> str:
    escape, subject, pattern = text.escape_of(site), text.subject_of(site), "$2"
    if not escape:
        escape, pattern = "\\", r"replace($2, '\', '\\')"
    elif escape == "\\" and "\\" in (constant(site.operands[1]) or "\\"):
        # The engines refuse an escape before any other character.
        pattern = r"regexp_replace($2, '(?s)(\\[%_\\])|\\(.)', '\1\2', 'g')"
    if site.name == "~~*":
        subject, pattern, escape = f"lower({subject})", f"lower({pattern})", escape.lower()
    return f"{subject} LIKE {pattern} ESCAPE {text_literal(escape)}"


_GROUP = "regexp_group($1, $2, $3)"


def _first_match(site: Site) -> str:
    pattern = text.pattern_of(site)
    numbers = text.listed_groups(pattern)

    def call(subject: str, sql: str, found: str) -> str:
        groups = ", ".join(text.group_of(_GROUP, n, subject, sql, found) for n in numbers)
        return f"CASE WHEN regexp_matches({subject}, {sql}) THEN [{groups}] END"

    return pattern.applied(call)


def _string_agg(site: Site) -> str:
    site.text(2)
    return "lineage.joined(array_agg{$1}, $2)"


def _extreme(site: Site) -> str:
    return f"@_by{{$1, {order_key(site.given[0])}}}"


_TEXT: Table = {
    "~~ ~~*: text|char, text": _like,
    "substring regexp_substr: text, text": text.extracted(_GROUP),
    "regexp_match": _first_match,
    "regexp_matches": refused,
    "reverse: text": "own.reverse($1)",
    "chr: int": "if($1 = 0, error('null character not permitted'), character($1))",
    "md5: text": "md5(encode($1))",
    "to_char: int|numeric, text": formats.number_to_char,
    "to_char: float, text": refused,
    "length octet_length: bytea": "CAST(length($1) AS INTEGER)",
}
_X, _Y = (f"CASE WHEN ${other} IS NOT NULL THEN ${own} END" for own, other in ((2, 1), (1, 2)))
_SLOPE = f"covar_pop{{$1, $2}} / nullif(var_pop{{{_X}}}, 0)"
_AGGREGATES: Table = {
    "corr": f"covar_pop{{$1, $2}} / nullif(stddev_pop{{{_X}}} * stddev_pop{{{_Y}}}, 0)",
    "regr_slope": _SLOPE,
    "regr_intercept": f"avg{{{_Y}}} - avg{{{_X}}} * {_SLOPE}",
    "regr_avgx": f"avg{{{_X}}}",
    "regr_avgy": f"avg{{{_Y}}}",
    "regr_count": f"count{{{_X}}}",
    "min max: array|interval": _extreme,
    "row_to_json": refused,
    "string_agg: text, text": _string_agg,
    "row_number rank dense_rank:": "CAST(@{} AS BIGINT)",
}

TABLES = (numbers.RULES, dates.RULES, _TEXT, _AGGREGATES)
RULES = Rules[Rule](*TABLES)
CASTS = Rules[CastRule](
    dates.CASTS,
    {
        "int: numeric": f"CAST(CAST($1 AS {decimal(0)}) AS $type)",
        "int: json": f"CAST(CAST(lineage.bare($1) AS {decimal(0)}) AS $type)",
        "int: float": "CAST(lineage.round_half_even(CAST($1 AS DOUBLE)) AS $type)",
        "uuid: text": "lineage.parse_uuid($1)",
    },
)
