"""Comparing the rows that a table holds with those that its query gives now."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from itertools import groupby
from math import isclose

from sqlglot import exp

from lineage.model import EdgeKind, Table
from lineage.tracer.operators.kinds import Opaque
from lineage.tracer.operators.query_scope import source_of
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    Variable,
    substituted,
    variables,
)
from lineage.tracer.query_runner import QueryRunner, group_keys
from lineage.tracer.results import Stale, Values
from lineage.tracer.rowsets import RowSet, Where, member
from lineage.tracer.stored_tables import Warehouse

_Counted = Counter[tuple[str | None, ...]]
_Named = tuple[RowSet, Mapping[Variable, str]]
"""Some rows of a table: a set, and the table's name for each of its columns that count."""
_EXACT_PLACES = 9
_STALE_SHOWN = 3


def stale_rows(
    runner: QueryRunner, definition: Definition, named: _Named, wanted: Collection[str]
) -> tuple[list[Stale], _Named]:
    """The differences in these rows and columns, and the query's rows that match the stored."""
    table, rows, outputs = definition.table, definition.rows, definition.outputs
    warehouse = runner.warehouse
    if not (table and rows and table.name in warehouse.unverified) or isinstance(rows, Opaque):
        return [], named
    source = replace(source_of(definition), is_whole=False)  # a view too, and not its query
    held = [name for name in outputs if (table.name, name) not in warehouse.lacking]
    steady = [name for name in held if outputs[name].stability < Stability.VOLATILE]
    named = named[0], {variable: name for variable, name in named[1].items() if name in steady}
    key = [n for n in naming_columns(table) if n in steady and not outputs[n].stability]
    names = [n for n in steady if n in key or n in wanted or n in named[1].values()]

    def read(rows: Rows, columns: Mapping[str, Variable], among: _Named) -> tuple[RowSet, _Counted]:
        shown = [columns[name] for name in names]
        found = runner.keep(rows, shown, [is_named(among, columns)], distinct=False)
        return found, Counter(row[: len(names)] for row in runner.texts(found, shown, (), None))

    def compare(among: _Named) -> list[Stale]:
        computed = read(rows, outputs, among)[1]
        sides = (
            [dict(zip(names, row, strict=True)) for row in sorted(some.elements(), key=str)]
            for some in (stored - computed, computed - stored)
        )
        pairing = key or [name for name in names if name in among[1].values()]
        return list(_differences(table, pairing, outputs, *sides))

    kept, stored = read(source, source.by_name, named)
    found = compare(named)
    if found and key and kept.size:  # what was tested may be what has changed
        keys = {source.by_name[name]: name for name in key}
        named = runner.keep(kept, keys), keys
        changes = [one for one in compare(named) if one.state != "lacking"]
        found = changes + [one for one in found if one.state == "lacking"]
        if not changes:  # of the query's rows with one key, the table holds only these
            same = {source.by_name[name]: name for name in names if not outputs[name].stability}
            named = runner.keep(kept, same), same
    return [one for one in found if one.state != "lacking" or not rows.is_superset], named


def lacking_rows(runner: QueryRunner, definition: Definition, where: Where) -> list[Stale]:
    """The differences, if the query gives matching rows that the table does not hold."""
    table, rows, outputs = definition.table, definition.rows, definition.outputs
    if not (table and rows and definition.is_stored and table.name in runner.warehouse.unverified):
        return []
    key, tested, source = naming_columns(table), variables(where), source_of(definition)
    names = {v: n for n, v in outputs.items() if (v in tested or n in key) and not v.stability}
    if rows.is_superset or isinstance(rows, Opaque):
        return []
    given = runner.keep(rows, names, where, distinct=False)
    theirs = {variable: source.by_name[name].node() for variable, name in names.items()}
    same = [substituted(test, theirs) for test in (*where, member(given))]
    if not given.size or runner.count(source, same) >= given.size:
        return []
    by_key = {variable: name for variable, name in names.items() if name in key} or names
    return stale_rows(runner, definition, (runner.keep(given, by_key), by_key), names.values())[0]


def left_behind(
    runner: QueryRunner, definition: Definition, read: Definition, rows: Rows
) -> list[Stale]:
    """Whether a table still holds what these rows of its input gave, before they were changed."""
    table, source = definition.table, read.table
    if not (table and source and definition.is_stored):
        return []
    reads = [(c.name, one) for c in table.columns for one in c.reads if one.table == source.name]
    copies = [(name, one.column) for name, one in reads if one.kind is EdgeKind.IDENTITY]
    keys = [pair for pair in copies if pair[0] in naming_columns(table)]
    keys = keys or [pair for pair in copies if pair[1] in naming_columns(source)]
    names = {read.outputs[theirs]: name for name, theirs in keys if theirs in read.outputs}
    if not names:
        return []
    found = stale_rows(runner, definition, (runner.keep(rows, names), names), dict(reads))[0]
    return [one for one in found if one.state != "lacking"]


def stale_gaps(stale: Iterable[Stale], warehouse: Warehouse) -> Iterator[str]:
    """The first of each table, with what may explain them."""
    project, dialect = warehouse.project, warehouse.engine.dialect
    for name, group in groupby(stale, lambda one: one.table):
        table, found = project.tables[name], list(map(str, group))
        yield from found[:_STALE_SHOWN]
        if rest := found[_STALE_SHOWN:]:
            yield f"{name} parts from its query in {len(rest):,} more places"
        if table.dbt and table.dbt.resource_type == "snapshot":
            yield f"{name} is a snapshot, which keeps versions that its source no longer has"
        elif table.dialect != dialect and name in warehouse.stand_ins:
            yield f"if {name} was built from this SQL as it stands, give --dialect {dialect}"


def naming_columns(table: Table) -> Collection[str]:
    return table.primary_key or table.grain_columns or group_keys(table)


def is_named(named: _Named, columns: Mapping[str, Variable]) -> exp.Expr:
    return member(named[0], {variable: columns[name].node() for variable, name in named[1].items()})


def _differences(
    table: Table,
    key: list[str],
    types: Mapping[str, Variable],
    stored: list[dict[str, str | None]],
    computed: list[dict[str, str | None]],
) -> Iterator[Stale]:
    def key_in(row: Values) -> Values:
        return {name: row[name] for name in key}

    def pairing(row: Values) -> tuple[object, ...]:
        return tuple(_value(row[name], types[name]) for name in key)

    by_key: dict[tuple[object, ...], list[Values]] = {}
    for row in reversed(computed):
        by_key.setdefault(pairing(row), []).append(row)
    whole = key_in if naming_columns(table) else dict  # without a key, its values name a row
    for row in stored:
        if not (others := by_key.get(pairing(row))):
            yield Stale(table.name, whole(row), "gone")
            continue
        other = others.pop()
        for name in (name for name in row if not _are_alike(row[name], other[name], types[name])):
            yield Stale(table.name, key_in(row), "changed", name, row[name], other[name])
    for others in by_key.values():
        yield from (Stale(table.name, whole(other), "lacking") for other in others)


def _value(text: str | None, variable: Variable) -> Decimal | str | None:
    """A number is the same however many zeros it is printed with."""
    if text and (not variable.type or variable.type.is_number):
        with suppress(InvalidOperation):
            return number if (number := Decimal(text)).is_finite() else text
    return text


def _are_alike(stored: str | None, computed: str | None, variable: Variable) -> bool:
    """A float's last digits, and the order of a list that has none, may differ each time."""
    one, other, kind = _value(stored, variable), _value(computed, variable), variable.type
    if stored is None or computed is None or one == other:
        return one == other
    if not (isinstance(one, Decimal) and isinstance(other, Decimal)):
        items = re.compile(r"\w+|\W" if re.search(r"\W", stored) else r"\w").findall
        return bool(variable.stability) and sorted(items(stored)) == sorted(items(computed))
    is_long = any(len(text.partition(".")[2]) > _EXACT_PLACES for text in (stored, computed))
    is_rounded = bool(kind and kind.sizes and not variable.stability)
    is_inexact = (is_long and not is_rounded) or bool(kind and kind.is_float)
    relative = 1e-5 if kind and kind.name == "real" else 1e-12
    # A sum of floats that cancel out is only near zero.
    absolute = 10**-_EXACT_PLACES if variable.stability or not (kind and kind.is_float) else 0
    return is_inexact and isclose(one, other, rel_tol=relative, abs_tol=absolute)
