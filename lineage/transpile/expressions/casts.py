"""PostgreSQL's casts as templates over `$1`, and applying them: the written ones and the implied.

A char(n) is held without its padding, which makes it compare and convert as PostgreSQL's does.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from lineage.model import DataType, array_of
from lineage.model.datatype import TEXT
from lineage.sql.annotations import set_type, type_of
from lineage.sql.types.coercion import TRIMMED, places_of
from lineage.sql.types.infer_type import operand_type
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.rule_tables import CastRule, Rules, family
from lineage.transpile.expressions.stored_types import decimal, scale_of, type_sql
from lineage.transpile.quoting import text_literal
from lineage.transpile.sql_text import replace_tokens
from lineage.transpile.templates import constant, is_simple, within
from lineage.transpile.unsupported import Inexpressible, Unsupported

_PLAIN = "CAST($1 AS $type)"
_EXACT_IN_DOUBLE = 6
"""Up to so many places DuckDB's own cast of a decimal gives the nearest double."""


def cast(
    source: DataType | None,
    target: DataType,
    *,
    assigning: bool = False,
    own: Rules[CastRule] | None = None,
) -> str:
    """The template that converts a value, by an engine's `own` rules first. Raises Unsupported."""
    if target.is_text:
        text = to_text(source) if source else "CAST($1 AS VARCHAR)"
        return within(_to_length(source, target, assigning), text)
    if source and source.name == "array" and source.element and target.element:
        return each(cast(source.element, target.element, assigning=assigning, own=own), target)
    if source and (source.is_text or source.name == "unknown") and target.element:
        return within(
            cast(array_of(TEXT), target, assigning=assigning, own=own), "lineage.parse_array($1)"
        )
    rule = _find(source, target, own)
    template = rule if isinstance(rule, str) else rule(source or target, target)
    template = replace_tokens(template, {"$type": type_sql(target)})
    return within(_to_precision(source, target), template)


def each(template: str, result: DataType | None = None) -> str:
    """A template applied to each element of an array."""
    if template == "$1":
        return template
    if result and template == f"CAST($1 AS {type_sql(result.element)})":
        return f"CAST($1 AS {type_sql(result)})"
    return f"list_transform($1, lambda _item: {within(template, '_item')})"


def to_text(source: DataType) -> str:
    if source.name in ("boolean", "char"):
        return "CAST($1 AS VARCHAR)" if source.name == "boolean" else "$1"
    return output(source)


def output(source: DataType | None) -> str:
    """A value as PostgreSQL prints it, which `concat` and arrays use in place of the cast."""
    rule = _OUTPUT.get(source.name) if source else None
    if not source or not rule:
        raise Unsupported(f"the text of a value of type {source or 'unknown'}")
    return rule if isinstance(rule, str) else rule(source)


def _numeric_output(source: DataType) -> str:
    places = places_of(source)
    if places == TRIMMED:
        return "lineage.trimmed_number($1)"
    if not places:
        raise Unsupported(
            "the text of a numeric without a precision, whose zeros at the end are not kept",
            "declare it as numeric(p, s), fix the places with round(x, 2), or use trim_scale(x)",
        )
    if places != (scale_of(source),) * 2:
        raise Unsupported(
            "the text of a numeric whose number of decimal places depends on its value",
            "fix the places first, with round(x, 2), or drop its zeros with trim_scale(x)",
        )
    return f"CAST(CAST($1 AS {decimal(places[0])}) AS VARCHAR)"


def _padded(source: DataType) -> str:
    if not source.sizes:
        fix = "cast it to text, or to char(n)"
        raise Unsupported("the padding of a char value whose length is not known", fix)
    return f"rpad($1, {source.sizes[0]}, ' ')"


_OUTPUT: Mapping[str, str | Callable[[DataType], str]] = {
    **dict.fromkeys(("text", "varchar", "unknown"), "$1"),
    **dict.fromkeys(
        ("smallint", "integer", "bigint", "uuid", "json", "time"), "CAST($1 AS VARCHAR)"
    ),
    **dict.fromkeys(("date", "timestamp"), "lineage.moment_text($1)"),
    "timestamptz": "lineage.instant_text($1)",
    "array": lambda source: f"lineage.array_text({each(output(source.element))})",
    "boolean": "left(CAST($1 AS VARCHAR), 1)",
    "bytea": r"('\x' || lower(hex($1)))",
    "char": _padded,
    "double precision": "lineage.float_text(CAST($1 AS VARCHAR), 15)",
    "interval": "lineage.interval_text($1)",
    "jsonb": "lineage.jsonb_output(CAST($1 AS VARCHAR))",
    "numeric": _numeric_output,
    "real": "lineage.real_text($1)",
}


def _to_length(source: DataType | None, target: DataType, assigning: bool) -> str:
    is_trimmed = source and (source.name == "char" or source.is_integer)
    trim = "rtrim($1, ' ')" if target.name == "char" else "$1"
    fits = source and source.is_text and source.sizes and source.sizes <= target.sizes
    if fits or not target.sizes:
        return "$1" if is_trimmed else trim
    return within(trim, f"{'lineage.fitted' if assigning else 'left'}($1, {target.sizes[0]})")


def _to_precision(source: DataType | None, target: DataType) -> str:
    if family(target) not in ("time", "timestamp", "timestamptz", "interval") or source == target:
        return "$1"
    if not target.sizes or target.sizes[0] >= 6:
        return "$1"
    if not target.name.startswith("timestamp"):
        raise Unsupported(f"the type {target}", f"use {target.name}, without a precision")
    moment = "$1" if target.name == "timestamp" else "timezone('UTC', $1)"
    unit = 10 ** (6 - target.sizes[0])
    return f"make_{target.name}(lineage.rounded_moment(epoch_us({moment}), {unit}))"


def _numeric_to_float(source: DataType, target: DataType) -> str:
    is_exact = scale_of(source) <= _EXACT_IN_DOUBLE and target.name != "real"
    return _PLAIN if is_exact else "CAST(CAST($1 AS VARCHAR) AS $type)"


def float_digits(source: DataType) -> str:
    """The text of the digits that a float keeps as a numeric."""
    return f"printf('%.{6 if source.name == 'real' else 15}g', $1)"


def _float_to_float(_: DataType, target: DataType) -> str:
    return "lineage.narrowed($1)" if target.name == "real" else _PLAIN


# Under the target's name, with the source as the parameter.
_CASTS = Rules[CastRule](
    {
        "int: int|numeric|float|boolean": _PLAIN,
        "int: text": "CAST(lineage.integer_syntax($1) AS $type)",
        "int: json": "CAST(CAST(CAST($1 AS VARCHAR) AS DECIMAL(38, 0)) AS $type)",
        "numeric: json": "CAST(CAST($1 AS VARCHAR) AS $type)",
        "float: json": lambda _, target: within(cast(TEXT, target), "CAST($1 AS VARCHAR)"),
        "boolean: json": "lineage.json_boolean(CAST($1 AS VARCHAR))",
        "numeric: int|numeric": _PLAIN,
        "numeric: float": lambda source, _: f"CAST({float_digits(source)} AS $type)",
        "numeric: text": "CAST(lineage.number_syntax($1) AS $type)",
        "float: text": lambda _, target: f"lineage.parse_{type_sql(target).lower()}($1)",
        "float: int": _PLAIN,
        "float: float": _float_to_float,
        "float: numeric": _numeric_to_float,
        "boolean: int": "($1 <> 0)",
        "boolean: text": "lineage.parse_boolean($1)",
        "date: text": "lineage.parse_date($1)",
        "timestamp: text": "lineage.parse_timestamp($1)",
        "timestamptz: text": "lineage.parse_timestamptz($1)",
        "time: text": "lineage.parse_time($1)",
        "interval: text": "lineage.parse_interval($1)",
        "date timestamp timestamptz: date|timestamp|timestamptz": _PLAIN,
        "time: timestamp": _PLAIN,
        "time: timestamptz": "CAST(CAST($1 AS TIMESTAMP) AS TIME)",
        "interval: time": "to_microseconds(epoch_us($1))",
        "uuid: text": _PLAIN,
        "json: text": "CAST(lineage.json_syntax($1) AS JSON)",
        "json: json": lambda source, _: (
            f"CAST({output(source)} AS JSON)" if source.name == "jsonb" else "$1"
        ),
        "bytea: text": lambda source, _: f"lineage.parse_bytea({output(source)})",
        "record: record": _PLAIN,
    }
)


def _find(source: DataType | None, target: DataType, own: Rules[CastRule] | None) -> CastRule:
    if not source or (source.name == "array" and not source.element):
        return _PLAIN
    if source.name == target.name and source.name not in ("numeric", "record"):
        return "$1"
    if source.sizes and source == target:
        return "$1"
    written = "text" if source.is_text or source.name == "unknown" else source.name
    key = family(target), (written,)
    if rule := (own and own.find(*key)) or _CASTS.find(*key):
        return rule
    raise Unsupported(f"a cast from {source} to {target}")


_DAY = r"[1-9]\d{3}-\d\d-\d\d"
# Literals that DuckDB's own cast reads as PostgreSQL does.
_PLAIN_LITERALS = {
    **dict.fromkeys(("smallint", "integer", "bigint"), r"-?\d+"),
    **dict.fromkeys(("numeric", "real", "double precision"), r"-?\d{1,38}(\.\d{1,38})?"),
    "boolean": "(?i)true|false|t|f",
    "date": _DAY,
    "interval": r"-?\d+ (year|month|week|day|hour|minute|second)s?",
    "timestamp": rf"{_DAY}( \d\d:\d\d:[0-5]\d)?",
}
_EXPONENTS = {"real": 38, "double precision": 308}


def kind_of(node: exp.Expr) -> DataType | None:
    return type_of(node) or operand_type(node, type_of)


def convert(
    writer: Writer, value: exp.Expr, target: DataType | None, *, assigning: bool = False
) -> exp.Expr:
    """`value` as a `target`, held as the engine holds that type."""
    if not target or (target.name == "array" and not target.element):
        return value
    text = constant(value)
    if isinstance(value.unnest(), exp.Null):
        result = writer.constant(f"CAST(NULL AS {type_sql(target)})")
        result.meta["has_null"] = True
    elif text is not None and target.is_text and (len(text),) <= (target.sizes or (len(text),)):
        result = exp.Literal.string(text.rstrip(" ") if target.name == "char" else text)
    elif text == "{}" and target.element:
        result = writer.constant(f"CAST([] AS {type_sql(target)})")
    elif target.is_float and (number := value.meta_get("written")):
        result = _float_literal(writer, number, target)
    elif own := writer.own_conversion(value, target):
        result = own
    elif text is not None and _is_plain(text, target):
        result = writer.constant(f"CAST({text_literal(text)} AS {type_sql(target)})")
    else:
        template = cast(kind_of(value), target, assigning=assigning, own=writer.casts)
        try:
            result = writer.fill(template, value)
        except Inexpressible:
            raise Unsupported(f"a cast from {kind_of(value)} to {target}") from None
        if template.startswith("CAST($1") and is_simple(value):
            result.meta["simple"] = True
            result.meta["is_number"] = value.is_number
    return set_type(result, target)


def _float_literal(writer: Writer, number: str, target: DataType) -> exp.Expr:
    """One that may be beyond the type's range is checked as text is."""
    if not Decimal(number) or abs(Decimal(number).adjusted()) < _EXPONENTS[target.name]:
        return writer.constant(f"CAST('{number}' AS {type_sql(target)})")
    return writer.fill(cast(TEXT, target, own=writer.casts), exp.Literal.string(number))


def _is_plain(text: str, target: DataType) -> bool:
    return bool(re.fullmatch(_PLAIN_LITERALS.get(target.name, "(?!)"), text, re.ASCII))


def coerce(writer: Writer, value: exp.Expr, wanted: DataType | None) -> exp.Expr:
    """An operand as the parameter of a built-in takes it. A number keeps its places."""
    given = kind_of(value)
    if not wanted or not given:
        return value
    if given.name == wanted.name and not (wanted.element and wanted.element.name == "numeric"):
        return value if given.element == wanted.element else convert(writer, value, wanted)
    if wanted.name == "numeric" and not wanted.sizes and not wanted.places:
        wanted = replace(wanted, places=places_of(given))
    return convert(writer, value, wanted)


def unify(writer: Writer, value: exp.Expr, common: DataType | None) -> exp.Expr:
    """One of several values that share a type. DuckDB would round a decimal to the widest."""
    given = kind_of(value)
    if not common or not given or common.name == "record":
        return value
    is_number = isinstance(value, exp.Literal) and given.is_integer and common.is_integer
    if is_number or (isinstance(value, exp.Null) and not common.is_text):
        return value
    return convert(writer, value, common)
