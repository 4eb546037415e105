"""The rules in which Spark and Trino both differ from DuckDB."""

import re
from collections.abc import Callable, Mapping
from functools import reduce

from sqlglot import exp

from lineage.model import DataType
from lineage.sql.annotations import type_of
from lineage.transpile import functions
from lineage.transpile.expressions import comparisons, syntax
from lineage.transpile.expressions.casts import convert, kind_of
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable, refused
from lineage.transpile.expressions.query_parts import own_references
from lineage.transpile.expressions.rule_tables import CastRule, Rules
from lineage.transpile.expressions.stored_types import decimal
from lineage.transpile.functions import format_functions, text_functions
from lineage.transpile.inline import inline_dates, inline_numbers
from lineage.transpile.inline.expand_macros import Form, text_of
from lineage.transpile.quoting import text_literal
from lineage.transpile.templates import constant, within
from lineage.transpile.unsupported import Unsupported


def order_key(datatype: DataType | None) -> str:
    """A template whose results compare and sort as PostgreSQL's values of this type do."""
    if datatype and datatype.name == "interval":
        return "lineage.interval_key($1)"
    return "lineage.array_key($1)" if datatype and datatype.name == "array" else "$1"


def _like(site: CallSite) -> str:
    escape, subject, pattern = text_functions.escape_of(site), text_functions.subject_of(site), "$2"
    if not escape:
        escape, pattern = "\\", r"replace($2, '\', '\\')"
    elif escape == "\\" and "\\" in (constant(site.operands[1]) or "\\"):
        # The engines refuse an escape before any other character.
        pattern = r"regexp_replace($2, '(?s)(\\[%_\\])|\\(.)', '\1\2', 'g')"
    if site.name == "~~*":
        subject, pattern, escape = f"lower({subject})", f"lower({pattern})", escape.lower()
    return f"{subject} LIKE {pattern} ESCAPE {text_literal(escape)}"


_GROUP = "regexp_group($1, $2, $3)"


def _first_match(site: CallSite) -> str:
    pattern = text_functions.pattern_of(site)
    numbers = text_functions.listed_groups(pattern)

    def call(subject: str, sql: str, found: str) -> str:
        groups = ", ".join(text_functions.group_of(_GROUP, n, subject, sql, found) for n in numbers)
        return f"CASE WHEN regexp_matches({subject}, {sql}) THEN [{groups}] END"

    return pattern.applied(call)


def _string_agg(site: CallSite) -> str:
    site.text(2)
    return "lineage.joined(array_agg{$1}, $2)"


def _extreme(site: CallSite) -> str:
    return f"@_by{{$1, {order_key(site.given[0])}}}"


_TEXT: RuleTable = {
    "~~ ~~*: text|char, text": _like,
    "substring regexp_substr: text, text": text_functions.extracted(_GROUP),
    "regexp_match": _first_match,
    "regexp_matches": refused,
    "reverse: text": "own.reverse($1)",
    "chr: int": "if($1 = 0, error('null character not permitted'), character($1))",
    "md5: text": "md5(encode($1))",
    "to_char: int|numeric, text": format_functions.number_to_char,
    "to_char: float, text": refused,
    "length octet_length: bytea": "CAST(length($1) AS INTEGER)",
}
_X, _Y = (f"CASE WHEN ${other} IS NOT NULL THEN ${own} END" for own, other in ((2, 1), (1, 2)))
_SLOPE = f"covar_pop{{$1, $2}} / nullif(var_pop{{{_X}}}, 0)"
_AGGREGATES: RuleTable = {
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

RULES = Rules[Rule](
    inline_numbers.RULES, inline_dates.RULES, _TEXT, _AGGREGATES, otherwise=functions.RULES
)
CASTS = Rules[CastRule](
    inline_dates.CASTS,
    {
        "int: numeric": f"CAST(CAST($1 AS {decimal(0)}) AS $type)",
        "int: json": f"CAST(CAST(lineage.bare($1) AS {decimal(0)}) AS $type)",
        "int: float": "CAST(lineage.round_half_even(CAST($1 AS DOUBLE)) AS $type)",
        "uuid: text": "lineage.parse_uuid($1)",
    },
)


def _is_test(writer: Writer, node: exp.Expr) -> exp.Expr:
    if not isinstance(node.expression, exp.Boolean):
        return comparisons.is_test(writer, node)
    test = "IS DISTINCT FROM" if node.args.get("negate") else "IS NOT DISTINCT FROM"
    return writer.fill(f"$1 {test} $2", node.this, node.expression)


def _ordered(writer: Writer, node: exp.Expr) -> exp.Expr:
    if (key := order_key(kind_of(node.this))) != "$1":
        node.set("this", writer.fill(key, node.this))
    return node


def _greatest_or_least(writer: Writer, node: exp.Expr) -> exp.Expr:
    datatype = type_of(node)
    if (key := order_key(datatype)) == "$1":
        return syntax.choice(writer, node)
    beats = f"{within(key, '$2')} {'>' if isinstance(node, exp.Greatest) else '<'} {key}"
    better = f"CASE WHEN $1 IS NULL OR {beats} THEN $2 ELSE $1 END"
    values = (convert(writer, value, datatype) for value in (node.this, *node.expressions))
    return reduce(lambda best, value: writer.fill(better, best, value), values)


def _null_if(writer: Writer, node: exp.Expr) -> exp.Expr:
    datatype = type_of(node)
    if (key := order_key(datatype)) == "$1":
        return comparisons.null_if(writer, node)
    values = (convert(writer, value, datatype) for value in (node.this, node.expression))
    return writer.fill(f"CASE WHEN {key} = {within(key, '$2')} THEN NULL ELSE $1 END", *values)


def _grouping(writer: Writer, node: exp.Expr) -> exp.Expr:
    count = len(node.expressions)
    bits = (
        f"CAST(own.grouping(${n}) AS INTEGER) * {2 ** (count - n)}" for n in range(1, count + 1)
    )
    return writer.fill(f"CAST({' + '.join(bits)} AS INTEGER)", *node.expressions)


def _frame(_: Writer, node: exp.Expr) -> exp.Expr:
    if node.args.get("exclude") or node.text("kind").upper() == "GROUPS":
        raise Unsupported("a window frame with GROUPS or EXCLUDE", "use ROWS or RANGE")
    return node


def _with(_: Writer, node: exp.Expr) -> exp.Expr:
    for cte in node.expressions:
        cte.set("materialized", None)
    if not any(map(own_references, node.expressions)):
        node.set("recursive", None)
    return node


def _row(_: Writer, node: exp.Expr) -> exp.Expr:
    raise Unsupported("a whole row as a value", "select its columns")


REWRITES: Mapping[type[exp.Expr], Callable[[Writer, exp.Expr], exp.Expr]] = {
    exp.Greatest: _greatest_or_least,
    exp.Grouping: _grouping,
    exp.Is: _is_test,
    exp.Least: _greatest_or_least,
    exp.Nullif: _null_if,
    exp.Ordered: _ordered,
    exp.Struct: _row,
    exp.WindowSpec: _frame,
    exp.With: _with,
}


_REGEX_TOKEN = re.compile(
    r"\\[px]\{\w+\}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]\\])*\]|\{\d+(?:,\d*)?\}|.", re.S
)
_IN_CLASS = re.compile(r"\[:(\w+):\]|\\.|[][&]")
# Trino's classes know all of Unicode, so their members are spelt out.
_MEMBERS = {
    **dict.fromkeys((r"\d", "digit"), "0-9"),
    **dict.fromkeys((r"\s", "space"), r" \t-\r"),
    r"\v": r"\x0B",
    r"\w": "0-9A-Za-z_",
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1F\x7F",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_JAVA = {
    **{name: f"[{_MEMBERS[name]}]" for name in (r"\d", r"\s", r"\v", r"\w")},
    **{name.upper(): f"[^{_MEMBERS[name]}]" for name in (r"\d", r"\s", r"\w")},
    "$": r"\z",
    "{": r"\{",
}


def _java(operand: str) -> str:
    """From RE2's syntax to Java's."""
    return "".join(map(_java_token, _REGEX_TOKEN.findall(text_of(operand))))


def _java_token(token: str) -> str:
    def member(found: re.Match[str]) -> str:
        return _MEMBERS.get(found[1] or found[0]) or "\\" + found[0][-1]

    is_class = token[0] == "[" and len(token) > 1
    return f"[{_IN_CLASS.sub(member, token[1:-1])}]" if is_class else _JAVA.get(token, token)


def _replacement(operand: str, shift: int) -> str:
    def escape(found: re.Match[str]) -> str:
        if found[1]:  # the backslash keeps a digit that follows out of the group's number
            return f"${int(found[1]) + shift}" + (f"\\{found[2]}" if found[2] else "")
        return r"\$" if found[0] == "$" else found[0]

    return re.sub(r"\\(\d)(\d?)|\\.|\$", escape, text_of(operand))


def _replace(_: str, pattern: str, new: str, every: str = "") -> str:
    """Java replaces every match, so a pattern for the first one starts at the beginning."""
    java, replacement = _java(pattern), _replacement(new, 0)
    if not every:
        java, replacement = rf"\A((?s:.*?))({java})", "$1" + _replacement(new, 2)
    return f"own.regexp_replace(a, {text_literal(java)}, {text_literal(replacement)})"


def _group(_: str, pattern: str, number: str) -> str:
    """A back reference tells a group that matched empty text from one that took no part."""
    java = _java(pattern)
    took_part = rf"\A(?>(?s:.*?)(?:{java}))" + f"\\{number}" * (number != "0")
    found = f"own.regexp_extract(a, {text_literal(java)}, c)"
    otherwise = f"CASE WHEN own.regexp_like(a, {text_literal(took_part)}) THEN '' END"
    return f"coalesce(nullif({found}, ''), {otherwise})"


def _extract(_: str, pattern: str, number: str = "0") -> str:
    found = f"own.regexp_extract(a, {text_literal(_java(pattern))}, {number})"
    return f"CASE WHEN a IS NOT NULL THEN coalesce({found}, '') END"


def _with_pattern(body: str, around: str = "{}") -> Form:
    return lambda _, pattern, *rest: body.format(text_literal(around.format(_java(pattern))))


FORMS: dict[str, Form] = {
    "regexp_matches": _with_pattern("own.regexp_like(a, {})"),
    "regexp_full_match": _with_pattern("own.regexp_like(a, {})", r"\A(?:{})\z"),
    "regexp_extract_all": _with_pattern("own.regexp_extract_all(a, {}, 0)"),
    "regexp_extract": _extract,
    "regexp_group": _group,
    "regexp_replace": _replace,
    "string_split_regex": _with_pattern("split_at_matches(a, {})"),
}
