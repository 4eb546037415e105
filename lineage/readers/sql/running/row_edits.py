"""The trees of what a statement does to rows, and the complete query of the version that it makes.

Nothing is joined to the earlier rows: a new value is a lookup, so only the columns that are set
depend on the rows that were matched.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column, DataType, Table
from lineage.model.table import ConstraintKind
from lineage.model.versions import HIT, Effect, Forbidden, RowEdit
from lineage.sql import trees
from lineage.transpile import assignment

POSITION = "lineage_position"
"""A column of new rows: their order."""
NEW, _HELD = "excluded", "held"


def stored_as(value: exp.Expr, column: Column, given: DataType | None = None) -> exp.Expr:
    """The value of a type `given`, as the column holds it."""
    wanted = column.declared_type
    is_named = wanted and (wanted.element or wanted).name != "record"
    return assignment(value, wanted) if wanted and is_named and wanted != given else value


def with_generated(values: trees.Values, columns: Sequence[Column], alias: str) -> trees.Values:
    """The values, and the generated columns that read them. Other columns come from `alias`."""
    row = trees.columns((column.name for column in columns), alias)
    row |= {name: exp.Paren(this=value.copy()) for name, value in values.items()}
    found = dict(values)
    for column in columns:
        read = column.generated.find_all(exp.Column) if column.generated else ()
        if column.generated and (not values or any(node.name in found for node in read)):
            found[column.name] = stored_as(trees.substitute(column.generated, row), column)
            row[column.name] = found[column.name]
    return found


class Earlier(NamedTuple):
    """The version that a statement finds."""

    table: Table
    alias: str

    def select(self, values: trees.Values, where: exp.Expr | None = None) -> exp.Select:
        """All its columns, but for these new values."""
        row = trees.columns(self.table.by_name, self.alias) | dict(values)
        return trees.select(row, trees.aliased(trees.stored(self.table), self.alias), where)


def version_query(earlier: Earlier | None, edits: Sequence[RowEdit]) -> exp.Query:
    branches = _inserted(edits)
    if earlier:
        deleted = (_hit(edit) for edit in edits if edit.effect is Effect.DELETE)
        stays = [exp.Not(this=exp.Is(this=test, expression=exp.true())) for test in deleted]
        where = trees.all_of(stays) if stays else None
        branches.insert(0, earlier.select(_new_values(earlier.alias, edits), where))
    return trees.union_all(branches)


def changed_query(
    earlier: Earlier | None, edits: Sequence[RowEdit], matched: trees.Values
) -> exp.Query:
    """The rows that are added, as they are changed, or that go; with values of their matches."""
    branches, hits = _inserted(edits), [e for e in edits if e.effect is not Effect.INSERT]
    if earlier and hits:
        values = _new_values(earlier.alias, hits)
        values |= {name: _looked_up(hits[0], value).subquery() for name, value in matched.items()}
        branches.insert(0, earlier.select(values, trees.any_of(map(_hit, hits))))
    return trees.union_all(branches)


def _inserted(edits: Sequence[RowEdit]) -> list[exp.Query]:
    return [edit.rows.copy() for edit in edits if edit.effect is Effect.INSERT]


def _new_values(alias: str, edits: Sequence[RowEdit]) -> dict[str, exp.Expr]:
    ways: dict[str, list[tuple[exp.Expr, exp.Expr]]] = {}
    for edit in edits:
        for name, value in edit.values.items():
            found = _looked_up(edit, value).distinct(copy=False).subquery(copy=False)
            ways.setdefault(name, []).append((_hit(edit), value.copy() if _is_own(edit) else found))
    return {
        name: own[0][1]
        if own[0][0].unnest() == exp.true()
        else trees.case(*own, otherwise=trees.column(name, alias))
        for name, own in ways.items()
    }


def _is_own(edit: RowEdit) -> bool:
    """Whether it needs nothing but the row itself."""
    return not (edit.rows.args.get("from_") or edit.rows.args.get("with_"))


def _looked_up(edit: RowEdit, value: exp.Expr) -> exp.Select:
    assert isinstance(edit.rows, exp.Select)
    return edit.rows.select(value.copy(), append=False)


def _hit(edit: RowEdit) -> exp.Expr:
    where = edit.rows.args.get("where")
    test: exp.Expr = exp.Paren(this=where.this.copy() if where else exp.true())
    if not _is_own(edit) or test.find(exp.Query):
        test = exp.Exists(this=_looked_up(edit, trees.literal(1)))
    test.meta[HIT] = True
    return test


class Key(NamedTuple):
    """What two rows must not share. Its expressions are over the table's columns."""

    name: str
    values: Sequence[exp.Expr]
    condition: exp.Expr | None = None
    nulls_distinct: bool = True

    @property
    def columns(self) -> list[str]:
        return sorted({node.name for value in self.values for node in value.find_all(exp.Column)})

    def of(self, alias: str) -> list[exp.Expr]:
        return [_of_row(value, alias) for value in self.values]

    def applies(self, alias: str) -> exp.Expr:
        known = [trees.is_set(value) for value in self.of(alias) if self.nulls_distinct]
        picked = [_of_row(self.condition, alias).is_(exp.true())] if self.condition else []
        return exp.Paren(this=trees.all_of([*known, *picked]))

    def shared(self, alias: str) -> exp.Expr:
        """The test that a new row conflicts with this one."""
        same = exp.EQ if self.nulls_distinct else exp.NullSafeEQ
        pairs = zip(self.of(alias), self.of(NEW), strict=True)
        picked = [_of_row(self.condition, one) for one in (alias, NEW)] if self.condition else []
        return trees.all_of([*(same(this=a, expression=b) for a, b in pairs), *picked])


def _of_row(expression: exp.Expr, alias: str) -> exp.Expr:
    names = (node.name for node in expression.find_all(exp.Column))
    value = trees.substitute(expression, trees.columns(names, alias))
    return value if isinstance(value, exp.Column) else exp.Paren(this=value)


def keys_of(table: Table, primary_key_name: str) -> Iterator[Key]:
    if table.primary_key:
        yield Key(primary_key_name, list(map(trees.column, table.primary_key)))
    yield from (Key(i.name, list(map(trees.column, i.columns))) for i in table.indexes if i.unique)
    for one in (one for one in table.constraints if one.kind is ConstraintKind.UNIQUE):
        yield Key(one.name, one.keys, one.condition, one.nulls_distinct)


class Upsert:
    """New rows, in a step of their own, that may conflict on these keys."""

    def __init__(self, new: Table, earlier: Table, keys: Sequence[Key]) -> None:
        self._new, self._keys = new, keys
        held = trees.aliased(trees.stored(earlier), _HELD)
        found = (trees.exists(held.copy(), key.shared(_HELD)) for key in keys)
        self.is_fresh = trees.all_of(exp.Not(this=one) for one in found)

    def rows(self, values: trees.Values, *tests: exp.Expr) -> exp.Select:
        where = trees.all_of(test.copy() for test in tests)
        return trees.select(values, trees.aliased(trees.stored(self._new), NEW), where)

    def _ranked(self, among: exp.Expr, with_rivals: bool = False) -> exp.Expr:
        """For each key: a row's place among those that share it, and how many those are."""
        values = trees.columns(self._new.by_name, NEW)
        for at, key in enumerate(self._keys):
            order = [exp.Ordered(this=trees.column(POSITION, NEW))]
            peers = [*key.of(NEW), key.applies(NEW)]
            windows = {f"lineage_place_{at}": trees.over(exp.RowNumber(), peers, order)}
            if with_rivals:
                peers = [peer.copy() for peer in peers]
                windows[f"lineage_rivals_{at}"] = trees.over(trees.count_rows(), peers)
            for name, window in windows.items():
                values[name] = trees.when(key.applies(NEW), window, trees.literal(1))
        return trees.aliased(self.rows(values, among), NEW)

    def first_rows(self, names: Iterable[str], among: exp.Expr) -> exp.Select:
        """The first of each group of new rows that share a key."""
        is_first = (trees.column(f"lineage_place_{at}").eq(1) for at in range(len(self._keys)))
        return trees.select(trees.columns(names, NEW), self._ranked(among), trees.all_of(is_first))

    def repeated(self, is_updated: exp.Expr) -> Iterator[Forbidden]:
        """PostgreSQL lets no new row meet one that the statement has added or changed."""
        for key in self._keys:
            takes_effect = trees.any_of([self.is_fresh.copy(), is_updated.copy()])
            values = trees.columns(key.columns, NEW) | {"lineage_effect": takes_effect}
            effects = trees.when(trees.column("lineage_effect"), trees.literal(1))
            rows = _sharing(key, self.rows(values, key.applies(NEW)))
            rows.having(exp.Count(this=effects) > 0, copy=False)
            yield Forbidden(rows, "ON CONFLICT DO UPDATE cannot affect a row a second time")

    def unordered(self, given: Iterable[str], among: exp.Expr) -> Iterator[Forbidden]:
        """Rows that differ in the `given` columns, where nothing says which comes first."""
        for key in self._keys:
            values = {name: _as_text(name) for name in given} | trees.columns(key.columns, NEW)
            rows = _sharing(key, self.rows(values, among, key.applies(NEW)).distinct(copy=False))
            yield Forbidden(rows, "unlike rows share a key, and no ORDER BY says which is kept")

    def chained(self, among: exp.Expr) -> Iterator[Forbidden]:
        """A row that keeps another out on one key, and is itself kept out on a second."""
        for at, key in enumerate(self._keys if self._keys[1:] else ()):
            is_later = [trees.column(f"lineage_place_{n}") > 1 for n in range(len(self._keys))]
            leads = exp.not_(is_later.pop(at)), trees.column(f"lineage_rivals_{at}") > 1
            test = trees.all_of([*leads, trees.any_of(is_later)])
            rows = trees.select(trees.columns(key.columns, NEW), self._ranked(among, True), test)
            yield Forbidden(
                rows, "its rows conflict in a chain over several keys, which is not run"
            )


def _sharing(key: Key, rows: exp.Select) -> exp.Select:
    shown = {name: exp.Min(this=_as_text(name)) for name in key.columns}
    query = trees.grouped(trees.select(shown, trees.aliased(rows, NEW)), key.of(NEW))
    return query.having(trees.count_rows() > 1, copy=False)


def _as_text(name: str) -> exp.Expr:
    return exp.cast(trees.column(name, NEW), exp.DType.TEXT)
