"""Naming one row by its values as they are shown, and finding it again without any SQL."""

import re
from collections.abc import Mapping

from sqlglot import exp, parse_one

from lineage.model import UNKNOWN_COLUMNS, DataType, LineageError, Table, TableKind, fault
from lineage.model.datatype import TEXT
from lineage.model.loading import EachValue
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.tracer.operators.rows_and_columns import Variable, origin_columns
from lineage.tracer.results import Values
from lineage.tracer.rowsets import as_text, is_listable
from lineage.transpile.dialect import Dialect
from lineage.transpile.prepare import native

_VALUE = "lineage_value"


def identifying(table: Table) -> list[str]:
    """The columns that tell its rows apart for certain. Without any, all of them."""

    spread = [one.name for one in table.columns if isinstance(one.source, EachValue)]
    is_checked = table.kind in (TableKind.TABLE, TableKind.EXTERNAL)  # unlike a view's key
    keys = (
        [*origin_columns(table), *spread] if origin_columns(table)[1:] else (),
        table.primary_key if is_checked else (),
        table.grain_columns if table.ruleset else (),
    )
    every = [name for name in table.by_name if name != UNKNOWN_COLUMNS]
    return next((list(key) for key in keys if key and {*key} <= {*every}), every)


def printed(dialect: Dialect, value: exp.Expr, datatype: DataType | None) -> exp.Expr:
    """The value as PostgreSQL would print it."""
    try:
        return dialect.lower(trees.typed_cast(value, TEXT))
    except LineageError:  # a type whose text differs between engines
        if datatype and datatype.name == "numeric":
            return dialect.lower(trees.typed_cast(trees.call("trim_scale", value), TEXT))
        return as_text(value)


def row_condition(dialect: Dialect, columns: Mapping[str, Variable], values: Values) -> exp.Expr:
    """An explicit tree over the names of the columns, true of the rows that print these values.

    A column that a view would not compute alike twice is left out. Raises LineageError.
    """
    if unknown := values.keys() - columns.keys():
        raise fault(f'the table has no column "{min(unknown)}"', fix="choose the row again")
    stable = ((name, text) for name, text in values.items() if not columns[name].stability)
    return trees.all_of(has_value(dialect, name, columns[name].type, text) for name, text in stable)


def has_value(dialect: Dialect, name: str, datatype: DataType | None, text: str | None) -> exp.Expr:
    """By the value itself where its text gives it back exactly, since an index can serve that."""
    column = trees.column(name, None, datatype)
    if text is None:
        return trees.is_null(column)
    if is_ordered(datatype) and not text.endswith(" BC"):  # engines spell those dates unalike
        return trees.equals(column, value_from(text, datatype))
    # Lowering leaves text, in which the tracer could not replace the column.
    lowered = printed(dialect, trees.column(_VALUE, None, datatype), datatype)
    tree = exp.Paren(this=parse_one(dialect.sql(lowered), dialect=dialect.name))
    for node in map(native, list(tree.walk())):
        if isinstance(node, exp.Column) and node.name == _VALUE:
            node.replace(column.copy())
    return trees.equals(tree, value_from(text, TEXT))


def is_ordered(datatype: DataType | None) -> bool:
    """Whether every engine can compare its values, and read them from their text."""
    is_other = datatype and (datatype.is_number or datatype.name in ("boolean", "time", "char"))
    return is_listable(datatype) or bool(is_other)


def value_from(text: str, datatype: DataType | None) -> exp.Expr:
    """A literal without a cast, so that it takes the type that the column really has."""
    is_number = datatype and datatype.is_integer and re.fullmatch("[0-9]{1,18}", text)
    return native(set_type(trees.literal(int(text) if is_number else text), datatype))
