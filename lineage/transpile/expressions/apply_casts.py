"""Applying casts, those that are written and those that PostgreSQL implies."""

import re
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import TEXT
from lineage.sql.annotations import set_type, type_of
from lineage.sql.types.coercion import places_of
from lineage.sql.types.infer_type import operand_type
from lineage.transpile.expressions.casts import cast
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.expressions.template_writer import Writer
from lineage.transpile.expressions.templates import constant, is_simple, text_literal
from lineage.transpile.unsupported import Inexpressible, Unsupported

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
