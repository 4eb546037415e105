"""A table's columns, before and after ALTER TABLE and COMMENT ON change them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from sqlglot import exp

from lineage.model import Column, DataType, did_you_mean, fault
from lineage.model.versions import DROPPED
from lineage.readers.sql.script_table import ColumnEdit
from lineage.sql import trees
from lineage.sql.names import name_key
from lineage.sql.trees import identifier
from lineage.sql.types.coercion import CATEGORIES


def changes_columns(edit: ColumnEdit) -> bool:
    """Whether it adds, drops, renames or moves a column."""
    return edit.changes is None or "name" in edit.changes or edit.after is not None


def edited(
    table: str, columns: Sequence[Column], edits: Iterable[ColumnEdit], dialect: str, complete: bool
) -> list[Column]:
    """The columns after the edits. Unless the list is `complete`, a query has further ones."""
    result = list(columns)
    for edit in edits:
        keys = [name_key(column.name, dialect) for column in result]
        key = name_key(edit.column, dialect)
        if key not in keys:
            if edit.changes is None:
                continue
            if complete and not edit.adds:
                raise fault(
                    f'{table} has no column "{edit.column}"',
                    edit.location,
                    did_you_mean(edit.column, [c.name for c in result], "add it to the table"),
                )
            _place(
                replace(Column(edit.column, edit.location), **edit.changes), edit, result, dialect
            )
        elif edit.changes is None:
            del result[keys.index(key)]
        elif not edit.adds:
            result[keys.index(key)] = replace(result[keys.index(key)], **edit.changes)
            if edit.after is not None:
                _place(result.pop(keys.index(key)), edit, result, dialect)
            if "name" in edit.changes:
                result = [_with_input_renamed(c, edit.column, edit.changes["name"]) for c in result]
    return result


def _place(column: Column, edit: ColumnEdit, columns: list[Column], dialect: str) -> None:
    keys = ["", *(name_key(one.name, dialect) for one in columns)]
    after = None if edit.after is None else name_key(edit.after, dialect)
    columns.insert(keys.index(after) if after in keys else len(columns), column)


def _with_input_renamed(column: Column, old: str, new: str) -> Column:
    """A generated column follows the renaming of its input."""
    return replace(column, generated=column.generated and renamed_in(column.generated, old, new))


def renamed_in(expression: exp.Expr, old: str, new: str) -> exp.Expr:
    """A copy that reads a column under its new name."""
    copy = expression.copy()
    for node in copy.find_all(exp.Column):
        if node.name == old:
            node.set("this", identifier(new))
    return copy


def later_name(name: str, edits: Iterable[ColumnEdit]) -> str:
    """What a column is called after the edits. If they drop it, that starts with DROPPED."""
    for edit in edits:
        if edit.column == name:
            if edit.changes is None:
                return DROPPED + name
            name = edit.changes.get("name", name)
    return name


def rounding_types(column: Column, edits: Sequence[ColumnEdit]) -> list[DataType]:
    """The column's types before its last, if they round what they are given."""
    name, types = column.name, [column.declared_type]
    for edit in edits:
        if edit.column == name and edit.changes and not edit.adds:
            name = edit.changes.get("name", name)
            types += [edit.changes["declared_type"]] if "declared_type" in edit.changes else []
    return [
        old
        for old, new in pairwise(types)
        if old and new and old != new and not (old.is_integer and new.is_integer)
        if CATEGORIES.get(old.name) in ("number", "moment")
    ]


def in_place_of(node: exp.Table) -> exp.Subquery:
    """An empty subquery under the table's alias. The table is left for its FROM."""
    alias = node.args.get("alias") or exp.TableAlias(this=node.this.copy())
    subquery = exp.Subquery(alias=alias, joins=node.args.get("joins"))
    node.replace(subquery)
    node.set("alias", None)
    node.set("joins", None)
    return subquery


def read_as_before(node: exp.Table, names: Mapping[str, str | None]) -> None:
    """Let a query see a table with the columns that it had then, each by its name now."""
    outputs = []
    for name, now in names.items():
        value = trees.column(now) if now else exp.null()
        outputs.append(exp.alias_(value, identifier(name), copy=False))
    in_place_of(node).set("this", trees.select_from(node, outputs))
