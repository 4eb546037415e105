"""The constraints and indexes that a table ends up with, and the rows that each holds of."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.model import Column, Table
from lineage.model.table import Constraint, ConstraintKind
from lineage.readers.sql.child_tables import with_inherited_checks
from lineage.readers.sql.combine_inserts import combine, copy_of, selected_from
from lineage.readers.sql.create_type import type_constraints
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import CopiedColumns, ScriptTable, Write
from lineage.readers.sql.table_constraints import chosen_name, index_name, not_null_check
from lineage.sql import trees

ColumnOrigin = tuple[Table, CopiedColumns]
"""A table whose columns another takes."""


def with_constraints(
    table: Table, scripted: ScriptTable, origins: Sequence[ColumnOrigin], script: Script
) -> Table:
    """Its own, its ancestors', those that LIKE copies, and those of its columns' types."""
    constraints = with_inherited_checks(scripted, script)
    indexes, relation = list(scripted.indexes), scripted.name.relation
    for source, entry in origins:
        constraints += _copied_constraints(source, entry, relation)
        for index in source.indexes if "INDEXES" in entry.keeps else ():
            words, suffix = [relation, *index.columns], "key" if index.unique else "idx"
            indexes.append(replace(index, name=chosen_name(words, suffix, ())))
    parents = (source for source, entry in origins if entry.source in scripted.parents)
    required = {column.name for parent in parents for column in parent.columns if column.not_null}
    for column in table.columns:
        if column.name in required and not column.not_null:  # it declares the column again
            name = chosen_name([relation, column.name], "not_null", ())
            constraints.append(not_null_check(name, column.name, column.location))
        constraints += type_constraints(column, script)
    # An earlier table of a name shares its schema, and so the names of indexes, with the last.
    if version := table.relation.removeprefix(relation):
        indexes = [replace(one, name=one.name + version) for one in indexes]
        constraints = [replace(c, name=c.name + version) if c.keys else c for c in constraints]
    if not (constraints or indexes):
        return table
    return replace(table, indexes=tuple(indexes), constraints=tuple(constraints))


def _copied_constraints(source: Table, entry: CopiedColumns, relation: str) -> Iterator[Constraint]:
    at = entry.source.location
    for one in source.constraints:
        is_later = one.location.file == at.file and one.location > at
        if is_later or one.of_domain:
            continue
        if one.kind is ConstraintKind.CHECK and "CONSTRAINTS" in entry.keeps:
            yield replace(one, validated=True, later_rows=None)
        elif one.keys and "INDEXES" in entry.keeps:
            yield replace(one, name=index_name(one, relation, "excl" if one.clashes else "idx", ()))


def with_rows_to_check(table: Table, writes: Sequence[Write], script: Script) -> Table:
    """Tell each constraint its rows, and add the bounds of the partitions that were written to.

    NOT VALID spares the rows of the statements before it.
    """
    constraints = []
    for one in table.constraints:
        spared = script.writes_before.get(one.location, 0)
        later = [write for write in writes if write.number is None or write.number >= spared]
        if one.validated or not later:
            constraints.append(one)
        elif len(later) == len(writes):
            constraints.append(replace(one, validated=True))
        else:
            constraints.append(replace(one, later_rows=_rows_of(later, table.columns)))
    for bounds in dict.fromkeys(write.bounds for write in writes if write.bounds):
        own = [write for write in writes if write.bounds is bounds]
        constraints.append(replace(bounds, later_rows=_rows_of(own, table.columns)))
    return replace(table, constraints=tuple(constraints)) if constraints else table


def _rows_of(writes: Sequence[Write], columns: Sequence[Column]) -> exp.Query:
    query, names = combine(columns, list(map(copy_of, writes)), set())
    return selected_from(query, names, [trees.column(name) for name in names])
