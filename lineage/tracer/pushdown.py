"""Pushing a question's keys and columns down to the tables, before its query runs.

An engine does not take a set of keys below a window or a grouping, and would compute them for the
whole table. `_RULES` says for each operator which rows and columns of its inputs are enough.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from sqlglot import exp

from lineage.db import Engine, EngineError
from lineage.model.datatype import TEXT
from lineage.sql import trees
from lineage.tracer.implied_conditions import (
    FEW,
    comparing,
    equal_keys,
    implied,
    listed,
    names_few_rows,
    passes_nulls,
    rejects_nulls,
    safe_on,
)
from lineage.tracer.operators import kinds as op
from lineage.tracer.operators.query_scope import nested_in
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    Variable,
    repeatable,
    stability,
    substituted,
    variable_for,
    variable_of,
    variables,
)
from lineage.tracer.rowsets import Listed, RowSet, Where, as_tests, member, tested_set

_MOST_OPERATORS = 300
"""CTEs that each read the one before twice would double a query at each step."""


_SLICED = (op.Group, op.Join, op.KeyChecked, op.Windows)


class Pushdown:
    keys_every_side = False
    """Whether a side of a join takes its partner's keys even if the engine would find them."""

    def __init__(
        self,
        engine: Engine,
        keep: Callable[..., RowSet],
        *,
        opens_views: bool,
        deep: Container[str] = (),
    ) -> None:
        self._deep, self._versions = deep, dict[Definition, list[tuple[Listed, RowSet]]]()
        self._engine, self.keep, self.opens_views = engine, keep, opens_views
        self._slices: dict[Rows, list[tuple[Listed, RowSet | None]]] = {}
        self._variable_for = cache(variable_for)

    def narrowed(self, rows: Rows, where: Where, wanted: Iterable[Variable]) -> Rows:
        """Exactly the rows that match, with at least the wanted columns."""
        if rows.free or not variables(where) <= {*rows.columns}:
            return _filtered(rows, where)
        wanted = variables(where).union(wanted).intersection(rows.columns)
        table = rows.definition.table if isinstance(rows, op.Source) and rows.is_whole else None
        if isinstance(rows, op.Source) and table and table.name in self._deep:
            own, keyed = rows.only(wanted), self._version(rows, where)
            return _filtered(own.reading(keyed) if keyed else own, where)
        looks_up = any(nested.reads_tables for nested in nested_in(filter(tested_set, where)))
        if looks_up and not isinstance(rows, RowSet):
            return self._by_distinct_inputs(rows, where, wanted)
        if _is_table(rows) and self._is_left_empty(rows, where):
            return self.narrowed(rows, (exp.false(),), wanted)
        if found := self._slice(rows, where, wanted):
            return _filtered(found.only(wanted), where)
        return self.by_rule(rows, where, wanted)

    def by_rule(self, rows: Rows, where: Where, wanted: set[Variable]) -> Rows:
        rule = _RULES.get(type(rows))
        return rule(self, rows, where, wanted) if rule else _filtered(rows, where)

    def few(
        self, rows: Rows, columns: Iterable[Variable], where: Where, *, distinct: bool = True
    ) -> RowSet | None:
        """The matching rows. None if they are many, or a formula fails for one of them: it may be
        one that a later filter or join keeps from the formula.
        """
        try:
            found = self.keep(rows, columns, where, distinct=distinct, limit=FEW + 1)
        except EngineError as error:
            if error.fix:
                raise
            return None
        return found if found.size <= FEW else None

    def having_keys(
        self, rows: Rows, where: Where, keys: Sequence[exp.Expr], theirs: Sequence[exp.Expr]
    ) -> exp.Expr | None:
        """A condition: `theirs` are the `keys` of a matching row. None if those are many."""
        columns = [variable_of(key) or self._variable_for(key) for key in keys]
        values = {v: key for v, key in zip(columns, keys, strict=True) if not variable_of(key)}
        found = self.few(op.Projection(rows, values), columns, where)
        tested = {v: value.copy() for v, value in zip(columns, theirs, strict=True)}
        return member(found, tested) if found else None

    def may_ignore_case(self, where: Where) -> bool:
        """A union compares text by a collation that only one of its branches need have."""
        has_text = any(one.type and one.type.is_text for one in variables(where))
        return has_text and bool(self._engine.loose_collations)

    def _is_left_empty(self, rows: Rows, where: Where) -> bool:
        """By the model's plain conditions. An engine would still plan the others' formulas."""
        is_plain = comparing([column.node() for column in rows.columns])
        own = tuple(test for test in where if is_plain(test) and not names_few_rows([test]))
        is_worth = bool(own) and not all(map(is_plain, where))
        return is_worth and not self.keep(rows, (), own, distinct=False, limit=1).size

    def _slice(self, rows: Rows, where: Where, wanted: set[Variable]) -> RowSet | None:
        """All rows that have the question's keys, remembered. A trace asks for them many times."""
        is_table = _is_table(rows)
        is_long = type(rows) is op.Projection and rows.is_long
        if not (is_table or is_long or isinstance(rows, _SLICED)) or rows.is_superset:
            return None
        is_safe = safe_on(rows.columns)
        keys = {value: some for value, some in listed(where).items() if is_safe(value)}
        keys = {k: keys[k] for k in keys if not any(v.is_looked_up for v in variables([k]))}
        if not keys or any(one.stability is Stability.VOLATILE for one in wanted):
            return None
        is_new, slices = rows not in self._slices, self._slices.setdefault(rows, [])
        for earlier, found in reversed(slices):
            if not found and keys == earlier:
                return None
            if found and _is_within(keys, earlier):
                if wanted <= {*found.held}:
                    return found
                keys, wanted = earlier, wanted.union(found.held)
                break
        if is_new and not (is_table or is_long):  # many operators are made for one question
            return None
        copy = replace(rows)
        if is_long or (isinstance(rows, op.Source) and not rows.definition.rows):
            wanted = {*rows.columns}
        self._slices[copy] = [(keys, None)]
        slices.append((keys, self.few(copy, sorted(wanted), as_tests(keys), distinct=False)))
        return slices[-1][1]

    def _version(self, source: op.Source, where: Where) -> RowSet | None:
        """A step's rows that have the question's keys, made from those of the step before."""
        made, keys = source.definition, {}
        for value, some in listed(where).items():
            variable = variable_of(value)
            if variable and variable in source.names and not variable.stability:
                keys[made.outputs[source.names[variable]].node()] = some
        if not (keys and made.rows) or made.rows.is_superset or isinstance(made.rows, op.Opaque):
            return None
        known = self._versions.setdefault(made, [])
        for earlier, found in known:
            if _is_within(keys, earlier):
                return found
        found = self.keep(made.rows, made.outputs.values(), as_tests(keys), distinct=False)
        known.append((keys, found))
        return found

    def _by_distinct_inputs(self, rows: Rows, where: Where, wanted: set[Variable]) -> Rows:
        """To find the rows of one city, where the city is a subquery on the ZIP code, an engine
        runs the subquery for each row. We run it for each distinct code, and ask for those codes.
        """
        lookups = tuple(
            member(found, {key: value.copy() for key, value in values.items() if _is_lookup(value)})
            for found, values in filter(None, map(tested_set, filter(_is_lookup, where)))
        )
        inputs = sorted(variables(lookups))
        cheap = implied(where, safe_on(rows.columns))
        if not any(variable.stability for variable in inputs):
            candidates = self.keep(rows, inputs, cheap)
            cheap += (member(self.keep(candidates, inputs, lookups)),)
        return op.Filter(self.narrowed(rows, cheap, wanted), where)


def _is_within(keys: Listed, earlier: Listed) -> bool:
    """Whether each row that has the `keys` has the `earlier` ones too."""
    return all(value in keys and keys[value] <= some for value, some in earlier.items())


def _is_table(rows: Rows) -> bool:
    return isinstance(rows, op.Source) and rows.definition.is_stored and rows.is_whole


def _is_lookup(value: exp.Expr) -> bool:
    return any(nested_in([value]))


def _filtered(rows: Rows, where: Where, done: Iterable[exp.Expr] = ()) -> Rows:
    known = set(map(id, done))
    left = tuple(condition for condition in where if id(condition) not in known)
    return op.Filter(rows, left) if left else rows


def _source(push: Pushdown, rows: op.Source, where: Where, wanted: set[Variable]) -> Rows:
    pruned = rows.only(wanted)
    for inner in rows.below if rows.weight <= _MOST_OPERATORS else ():
        is_looked_up = any(variable.is_looked_up for variable in variables(where))
        gains = push.opens_views and inner.mixes_rows and names_few_rows(where)
        if not rows.definition.table or is_looked_up or gains:
            theirs, moved = pruned.outputs, repeatable(where)
            asked = tuple(substituted(test, theirs) for test in moved)
            found = push.narrowed(inner, asked, variables(theirs.values()))
            return _filtered(pruned.reading(found), where, moved)
    return _filtered(pruned, where)


def _is_empty(rows: Rows) -> bool:
    if isinstance(rows, op.Filter) and rows.conditions == (exp.false(),):
        return True
    if isinstance(rows, (op.Filter, op.Projection)):
        return _is_empty(rows.input)
    return isinstance(rows, RowSet) and not rows.size


def _filter(push: Pushdown, rows: op.Filter, where: Where, wanted: set[Variable]) -> Rows:
    return push.narrowed(rows.input, (*rows.testable, *where), wanted)


def _project(push: Pushdown, rows: op.Projection, where: Where, wanted: set[Variable]) -> Rows:
    values = {variable: value for variable, value in rows.values.items() if variable in wanted}
    moved = repeatable(where)
    asked = tuple(substituted(test, values) for test in moved)
    found = push.narrowed(rows.input, asked, wanted | variables(values.values()))
    if _is_empty(found):
        values |= {v: trees.typed_cast(exp.null(), TEXT) for v in values if v.type == TEXT}
    return _filtered(op.Projection(found, values) if values else found, where, moved)


def _expand(push: Pushdown, rows: op.Expand, where: Where, wanted: set[Variable]) -> Rows:
    moved = implied(where, safe_on(rows.input.columns))
    found = push.narrowed(rows.input, moved, wanted | variables(rows.values.values()))
    return _filtered(replace(rows, input=found), where, moved)


def _group(push: Pushdown, rows: op.Group, where: Where, wanted: set[Variable]) -> Rows:
    aggregates = {v: call for v, call in rows.aggregates.items() if v in wanted}
    keys = [key.node() for key in rows.keys if not key.stability]
    moved = implied(where, comparing(keys)) if keys and not rows.grouping_sets else ()
    found = push.narrowed(rows.input, moved, variables(aggregates.values()).union(rows.keys))
    return _filtered(replace(rows, input=found, aggregates=aggregates), where, moved)


def _partitions(
    push: Pushdown, rows: Rows, where: Where, partitions: Sequence[Sequence[exp.Expr]]
) -> Where:
    """Conditions for whole partitions of `rows`, among which are those of the matching rows."""
    stable = [tuple(key for key in keys if not stability(key)) for keys in partitions]
    if not all(stable):
        return ()
    shared = [key for key in stable[0] if all(key in keys for keys in stable)]
    moved, own = implied(where, comparing(shared)), implied(where, safe_on(rows.columns))
    has_all = {variable_of(key) for key in shared} - {None} <= variables(moved)
    if (has_all and names_few_rows(moved)) or not names_few_rows(own):
        return moved
    tests = [push.having_keys(rows, own, keys, keys) for keys in dict.fromkeys(stable)]
    return (*moved, trees.any_of(filter(None, tests))) if all(tests) else moved


def _windows(push: Pushdown, rows: op.Windows, where: Where, wanted: set[Variable]) -> Rows:
    values = {variable: window for variable, window in rows.values.items() if variable in wanted}
    if not values:
        return push.narrowed(rows.input, where, wanted)
    partitions = [window.args.get("partition_by") or [] for window in values.values()]
    moved = _partitions(push, rows.input, where, partitions)
    found = push.narrowed(rows.input, moved, wanted | variables(values.values()))
    return _filtered(op.Windows(found, values), where, moved)


def _key_checked(push: Pushdown, rows: op.KeyChecked, where: Where, _: set[Variable]) -> Rows:
    key = [rows.names[name].node() for name in rows.incoming.table.primary_key]
    moved = _partitions(push, rows.input, where, [key or [v.node() for v in rows.names.values()]])
    found = push.narrowed(rows.input, moved, rows.names.values())
    return _filtered(replace(rows, input=found), where, moved)


def _combine(push: Pushdown, rows: op.Combine, where: Where, wanted: set[Variable]) -> Rows:
    if rows.operation is exp.Union:
        outputs = tuple(one for one in rows.outputs if one in wanted)
        moved = repeatable(where)
    else:
        outputs = rows.outputs
        moved = implied(where, comparing([one.node() for one in outputs]))
    moved = tuple(test for test in moved if not push.may_ignore_case((test,)))
    branches = []
    for branch in rows.branches:
        theirs = dict(zip(rows.outputs, branch.outputs, strict=True))
        own = tuple(theirs[one] for one in outputs)
        asked = tuple(substituted(test, rows.values_in(branch)) for test in moved)
        branches.append(op.Branch(push.narrowed(branch.rows, asked, own), own))
    if rows.operation is exp.Union:
        branches = [one for one in branches if not _is_empty(one.rows)] or branches
    return _filtered(replace(rows, branches=tuple(branches), outputs=outputs), where, moved)


def _join(push: Pushdown, rows: op.Join, where: Where, wanted: set[Variable]) -> Rows:
    """Each side takes its own conditions. One that mixes rows also takes its partner's keys."""
    wanted = wanted.union(variables(rows.deciding), *(side.free for side in rows.sides))
    joins = list(rows.shape.find_all(exp.Join, bfs=False))
    if any(join.method or join.args.get("match_condition") for join in joins):
        return _filtered(rows, where)
    outer = {join.side for join in joins if join.side}
    asked, required = [], set()
    for at, side in enumerate(rows.sides):
        own = () if side.free else implied(where, safe_on(side.columns))
        if rejects_nulls(own) or rows.present[at].node() in where:
            required.add(at)
        # Otherwise an outer join would put NULLs that pass in the place of a row that fails.
        asked.append(own if at in required or not outer or (not at and outer == {"LEFT"}) else ())
    few = [at for at, side in enumerate(rows.sides) if side.is_part or names_few_rows(asked[at])]
    for at in few:
        for other, ours, theirs in _partners(rows, at, where, is_required=at in required):
            is_worth = other not in few and (push.keys_every_side or rows.sides[other].mixes_rows)
            if is_worth and (test := push.having_keys(rows.sides[at], asked[at], ours, theirs)):
                asked[other] += (test,)
                few.append(other)
    sides = (push.narrowed(side, own, wanted) for side, own in zip(rows.sides, asked, strict=True))
    done = [test for own in asked for test in own if not outer] or asked[0] * (outer == {"LEFT"})
    return _filtered(replace(rows, sides=tuple(sides)), where, done)


def _partners(
    rows: op.Join, at: int, where: Where, *, is_required: bool
) -> Iterator[tuple[int, list[exp.Expr], list[exp.Expr]]]:
    """Each side whose rows count only if they have keys of this one, with the keys of both."""
    joins = rows.shape.args.get("joins") or []
    if len(joins) != len(rows.sides) - 1 or rows.sides[at].free:  # a join in parentheses
        return
    is_ours, is_inner = safe_on(rows.sides[at].columns), not any(one.side for one in joins)
    for other, side in enumerate(rows.sides):
        if other == at or side.free:
            continue
        join, is_theirs = joins[max(at, other) - 1], safe_on(side.columns)
        tests = list(where) if is_inner else []
        if not join.side or is_required or (join.side == "LEFT" and other > at):
            tests += trees.conjuncts(join.args.get("on"))
        pairs = [
            (ours, theirs)
            for ours, theirs in equal_keys(tests, is_ours, is_theirs)
            # COALESCE gives a key even to the NULLs that an outer join puts in for a missing row.
            if is_inner or (passes_nulls(ours) and passes_nulls(theirs))
        ]
        if pairs:
            yield other, [ours for ours, _ in pairs], [theirs for _, theirs in pairs]


_RULES: dict[type[Rows], Callable[[Pushdown, Any, Where, set[Variable]], Rows]] = {
    op.Combine: _combine,
    op.Expand: _expand,
    op.Filter: _filter,
    op.Group: _group,
    op.Join: _join,
    op.KeyChecked: _key_checked,
    op.Projection: _project,
    op.Source: _source,
    op.Windows: _windows,
    RowSet: lambda _, rows, where, wanted: _filtered(rows.only(wanted), where),
}
