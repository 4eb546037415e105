"""The kinds of operator, and the SQL that gives each one's rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.incoming_rows import Incoming
from lineage.sql import trees
from lineage.sql.annotations import APART
from lineage.tracer.operators.rows_and_columns import (
    ANY_ROW,
    Definition,
    Rows,
    Variable,
    origin_columns,
    repeatable,
    selecting,
    selecting_as,
    variables,
)

_LONG = 100
"""In nodes. Writing and planning such formulas costs more than a query for a few rows."""
_CONVERSION = 50
"""What a TRY_CAST counts for, since an engine is given pages of SQL for it."""


def length(formulas: Iterable[exp.Expr]) -> int:
    nodes = (node for formula in formulas for node in formula.dfs())
    return sum(_CONVERSION if isinstance(node, exp.TryCast) else 1 for node in nodes)


def _with_values(select: exp.Select, values: Mapping[Variable, exp.Expr]) -> exp.Select:
    for variable, value in values.items():
        output = exp.Alias(this=value.copy(), alias=trees.identifier(variable.name))
        select.append("expressions", output)
    return select


@dataclass(frozen=True, eq=False)
class Source(Rows):
    """One reading of a table or a CTE."""

    definition: Definition
    item: exp.Table | exp.Query
    names: Mapping[Variable, str]
    is_whole: bool = True
    """False when `item` holds only some of the definition's rows."""

    @property
    def columns(self) -> tuple[Variable, ...]:
        return tuple(self.names)

    @cached_property
    def free(self) -> frozenset[Variable]:
        return self.definition.free

    @cached_property
    def is_superset(self) -> bool:
        return self.definition.is_superset

    @property
    def below(self) -> tuple[Rows, ...]:
        definition = self.definition
        is_closed = definition.is_stored or definition.is_recursive or not self.is_whole
        rows = None if is_closed or isinstance(definition.rows, Opaque) else definition.rows
        return (rows,) if rows else ()

    @cached_property
    def is_part(self) -> bool:
        return not self.is_whole

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {name: variable for variable, name in self.names.items()}

    @property
    def origin(self) -> list[Variable]:
        """FILE and RECORD, if it reads a loaded table."""
        table = self.definition.table
        return [self.by_name[name] for name in origin_columns(table)] if table else []

    @property
    def outputs(self) -> dict[Variable, exp.Expr]:
        """For each of its columns, the definition's own."""
        return {ours: self.definition.outputs[name].node() for ours, name in self.names.items()}

    def only(self, wanted: Set[Variable]) -> Source:
        return replace(self, names={one: name for one, name in self.names.items() if one in wanted})

    def reading(self, rows: Rows) -> Source:
        """The same source, with only these of the definition's rows."""
        values = {self.names[ours]: theirs for ours, theirs in self.outputs.items()}
        return replace(self, item=rows.select_as(values), is_whole=False)

    def sql(self) -> exp.Select:
        item = self.reading(*self.below).item if self.is_superset and self.below else self.item
        values = {
            variable.name: trees.column(name, "lineage_source", variable.type)
            for variable, name in self.names.items()
        }
        return selecting_as(values, trees.aliased(item.copy(), "lineage_source"))


@dataclass(frozen=True, eq=False)
class Generated(Rows):
    """VALUES, a function in FROM, or the one row of a SELECT without FROM."""

    item: exp.Expr | None
    names: Mapping[Variable, str] = field(default_factory=dict)
    arguments: Mapping[Variable, exp.Expr] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[Variable, ...]:
        return tuple(self.names)

    @property
    def computed(self) -> Mapping[Variable, exp.Expr]:
        return self.arguments

    @property
    def deciding(self) -> tuple[exp.Expr, ...]:
        return (self.item,) if self.item else ()

    def sql(self) -> exp.Select:
        if not self.item:
            return exp.select(exp.alias_(exp.true(), ANY_ROW))
        alias = self.item.alias
        values = {v.name: trees.column(name, alias, v.type) for v, name in self.names.items()}
        return selecting_as(values, self.item.copy())


@dataclass(frozen=True, eq=False)
class _OneInput(Rows):
    input: Rows

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return (self.input,)

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        return (*self.input.columns, *self.computed)


@dataclass(frozen=True, eq=False)
class Filter(_OneInput):
    conditions: tuple[exp.Expr, ...]
    reason: str = "filter"
    written: tuple[exp.Expr, ...] = ()
    """The conditions in the model's own names, to show."""

    @property
    def deciding(self) -> tuple[exp.Expr, ...]:
        return self.conditions

    @cached_property
    def testable(self) -> tuple[exp.Expr, ...]:
        return repeatable(self.conditions)

    @cached_property
    def is_superset(self) -> bool:
        return self.input.is_superset or len(self.testable) < len(self.conditions)

    def sql(self) -> exp.Select:
        return self.input.select(self.columns, self.testable)


@dataclass(frozen=True, eq=False)
class Projection(_OneInput):
    """Adds columns to each row."""

    values: Mapping[Variable, exp.Expr]
    is_apart: bool = False
    """Of a function's assignments, which would double if each were written into the next."""

    @property
    def computed(self) -> Mapping[Variable, exp.Expr]:
        return self.values

    @cached_property
    def is_long(self) -> bool:
        is_plain = not any(one.stability or one.is_looked_up for one in self.columns)
        return is_plain and length(self.values.values()) > _LONG

    def sql(self) -> exp.Select:
        select = _with_values(self.input.select(self.input.columns), self.values)
        select.meta[APART] = self.is_apart
        return select


class Expand(Projection):
    """Adds set-returning calls, which make several rows of one."""


class Windows(Projection):
    """Adds window calls."""

    mixes_rows = True


@dataclass(frozen=True, eq=False)
class Group(_OneInput):
    """GROUP BY, a bare aggregate, or DISTINCT."""

    keys: tuple[Variable, ...]
    aggregates: Mapping[Variable, exp.Expr] = field(default_factory=dict)
    grouping_sets: exp.Group | None = None
    rolled_up: Mapping[Variable, Variable] = field(default_factory=dict)
    """With grouping sets, for each key: the aggregate that is 1 where the key is left out."""

    mixes_rows = True

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        return (*self.keys, *self.aggregates)

    @property
    def computed(self) -> Mapping[Variable, exp.Expr]:
        return self.aggregates

    @property
    def deciding(self) -> tuple[exp.Expr, ...]:
        return tuple(key.node() for key in self.keys)

    def sql(self) -> exp.Select:
        query = self.input.select(self.keys)
        if not self.keys:
            query.set("expressions", [exp.alias_(trees.count_rows(), ANY_ROW)])
        if self.grouping_sets:
            query.set("group", self.grouping_sets.copy())
        elif self.keys:
            trees.grouped(query, self.deciding)
        return _with_values(query, self.aggregates)


@dataclass(frozen=True, eq=False)
class Join(Rows):
    sides: tuple[Rows, ...]
    present: tuple[Variable, ...]
    """For each side: true, or NULL where an outer join found no row of it."""
    shape: exp.Select
    """The FROM clause, with a placeholder for each side."""
    written: tuple[exp.Expr, ...] = ()

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return self.sides

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        return (*(column for side in self.sides for column in side.columns), *self.present)

    @cached_property
    def deciding(self) -> tuple[exp.Expr, ...]:
        return tuple(join_conditions(self.shape))

    def sql(self) -> exp.Select:
        query = self.shape.copy()
        siblings = set(self.columns)
        for node in [node for node in query.dfs() if node.meta_get("side") is not None]:
            at = node.meta["side"]
            side = _with_values(self.sides[at].sql(), {self.present[at]: exp.true()})
            item: exp.Expr = exp.Subquery(this=side)
            if self.sides[at].free & siblings:
                item = exp.Lateral(this=item)
            item.set("alias", exp.TableAlias(this=trees.identifier(f"lineage_side_{at}")))
            if joins := node.args.get("joins"):
                item.set("joins", joins)
            node.replace(item)
        query.set("expressions", [column.node() for column in self.columns])
        return query


def join_conditions(select: exp.Select) -> Iterator[exp.Expr]:
    def is_inner_query(node: exp.Expr) -> bool:
        return node is not select and isinstance(node, (exp.Select, exp.SetOperation))

    for node in select.dfs(prune=is_inner_query):
        if isinstance(node, exp.Join):
            yield from filter(None, (node.args.get("on"), node.args.get("match_condition")))


@dataclass(frozen=True, eq=False)
class Branch:
    rows: Rows
    outputs: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Combine(Rows):
    """UNION ALL of any number of branches, or INTERSECT or EXCEPT of two."""

    operation: type[exp.SetOperation]
    distinct: bool
    branches: tuple[Branch, ...]
    outputs: tuple[Variable, ...]

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return tuple(branch.rows for branch in self.branches)

    @property
    def columns(self) -> tuple[Variable, ...]:
        return self.outputs

    @property
    def giving(self) -> tuple[Branch, ...]:
        """The branches whose rows become its own."""
        return self.branches[:1] if self.operation is exp.Except else self.branches

    def values_in(self, branch: Branch) -> dict[Variable, exp.Expr]:
        return {
            ours: theirs.node() for ours, theirs in zip(self.outputs, branch.outputs, strict=True)
        }

    def sql(self) -> exp.Select:
        parts: list[exp.Query] = []
        for branch in self.branches:
            values = {variable.name: value for variable, value in self.values_in(branch).items()}
            parts.append(branch.rows.select_as(values))
        whole = parts[0]
        for part in parts[1:]:
            whole = self.operation(this=whole, expression=part, distinct=self.distinct)
        return selecting(self.outputs, trees.aliased(whole, "lineage_rows"))


@dataclass(frozen=True, eq=False)
class Opaque(Rows):
    """A query that we cannot ask: any row of its inputs may be behind any of its own."""

    sources: tuple[Source, ...]
    outputs: tuple[Variable, ...]
    why: str
    is_volatile: bool

    @cached_property
    def is_superset(self) -> bool:
        return self.is_volatile or any(source.is_superset for source in self.sources)

    @property
    def inputs(self) -> tuple[Rows, ...]:
        return self.sources

    @property
    def columns(self) -> tuple[Variable, ...]:
        return self.outputs


def needed(rows: Rows, wanted: Set[Variable], steering: bool) -> set[Variable]:
    """With `steering`, what decides the rows counts too, as it does inside a subquery."""
    computed = rows.computed
    found = {variable for variable in wanted if variable not in computed}
    found |= variables(computed[variable] for variable in wanted if variable in computed)
    if steering:
        found |= variables(rows.deciding)
    if isinstance(rows, Combine):
        for branch in rows.giving:
            pairs = zip(rows.outputs, branch.outputs, strict=True)
            found.update(theirs for ours, theirs in pairs if ours in wanted)
    elif isinstance(rows, Join):
        for side in reversed(rows.sides):
            if side.free:
                found |= outer_needs(side, found.intersection(side.columns), steering)
    return found


def outer_needs(rows: Rows, wanted: Set[Variable], steering: bool) -> set[Variable]:
    """The columns of enclosing queries that these columns are made of."""
    if isinstance(rows, Source):
        return set(rows.free) if wanted else set()
    found = needed(rows, wanted, steering)
    for source in rows.inputs:
        if source.free:
            found |= outer_needs(source, found.intersection(source.columns), steering)
    return found & rows.free


@dataclass(frozen=True, eq=False)
class KeyChecked(_OneInput):
    """A table's incoming rows with the verdict of its key checks."""

    incoming: Incoming
    names: Mapping[str, Variable]
    """The input's column for each of the table's."""
    verdict: Mapping[str, Variable]
    """By the names in `compiler.key_queries`."""

    mixes_rows = True

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        return (*self.names.values(), *self.verdict.values())

    def sql(self) -> exp.Select:
        named = {name: variable.node() for name, variable in self.names.items()}
        values = {
            variable.name: trees.column(name, "lineage_judged", variable.type)
            for name, variable in (*self.names.items(), *self.verdict.items())
        }
        judged = key_queries.judged_rows(self.incoming, self.input.select_as(named))
        return trees.typed_select(values, trees.aliased(judged, "lineage_judged"))
