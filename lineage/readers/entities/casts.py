"""Casts that give NULL in the place of an error.

A pattern of our own decides which spellings are tried, so that every engine gives one verdict.
"""

from collections.abc import Callable, Mapping

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import BIGINT, TEXT
from lineage.readers.entities.types import DATE, JSON, TIMESTAMP, family
from lineage.sql.trees import (
    call,
    cast,
    literal,
    sql,
    try_cast,
    when,
)

_DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
_CLOCK = r"[T ](?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_OFFSET = " ?(?:Z|[-+](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)"


def _spelt_as(pattern: str, text: exp.Expr, then: exp.Expr) -> exp.Expr:
    return when(sql("x ~ pattern", x=text, pattern=f"^ *{pattern} *$"), then)


def _integer(text: exp.Expr, _: DataType) -> exp.Expr:
    digits = sql("split_part(x, '.', 1)", x=text)
    return _spelt_as(r"[-+]?[0-9]+(?:\.0*)?", text, try_cast(digits, BIGINT))


def _decimal(text: exp.Expr, to: DataType) -> exp.Expr:
    pattern = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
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
