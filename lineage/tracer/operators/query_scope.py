"""The tables and CTEs that one place in a query can read, and the subqueries that it has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import DataType, Function, Project
from lineage.sql import trees
from lineage.sql.annotations import FIRST_ROW, function_of, type_of
from lineage.sql.calls import given_arguments
from lineage.sql.dependencies import tables_before
from lineage.sql.explicit import NotOneQuery, explicit_body
from lineage.sql.names import name_of
from lineage.tracer.operators.kinds import Branch, Filter, Opaque, Source
from lineage.tracer.operators.rows_and_columns import (
    Definition,
    Rows,
    Stability,
    Variable,
    operand,
    origin_columns,
)

_Query = TypeVar("_Query", bound=exp.Expr)


class CannotSplit(Exception):
    """The query cannot be asked row by row. Its text completes "the query ..."."""


class SplitQuery(NamedTuple):
    """The last operator of a query, with the columns of its select list."""

    rows: Rows
    outputs: tuple[Variable, ...]
    candidates: Rows | None = None
    """For ORDER BY ... LIMIT 1, the rows before the limit."""
    rivals: Rows | None = None
    """For SELECT INTO: has a row if several values could be the first."""

    @property
    def branch(self) -> Branch:
        return Branch(self.rows, self.outputs)


class Cte(NamedTuple):
    node: exp.CTE
    definition: Definition


@dataclass(frozen=True)
class Scope:
    project: Project
    definition_of: Callable[[str], Definition]
    split: Callable[[exp.Expr, Scope], SplitQuery]
    next_rank: Callable[[], int]
    ctes: Mapping[str, Cte] = field(default_factory=dict)
    calling: tuple[Function, ...] = ()
    looks_further: bool = False
    """Whether one look-up of these functions may decide what another finds."""

    def source(self, node: exp.Table, read: Mapping[str, DataType | None]) -> Source:
        """A reading of the table or CTE, of which the query names the columns `read`."""
        cte = None if node.db else self.ctes.get(node.name)
        if not cte:
            definition = self.definition_of(name_of(node))
            if definition.is_superset and isinstance(definition.rows, Opaque):
                raise CannotSplit(f"reads {name_of(node)}, whose rows change each time it is read")
            return source_of(definition, read)
        rows = self._with_ctes(trees.select_from(exp.Table(this=node.this.copy())))
        return _reading(cte.definition, rows, cte.definition.outputs)

    def prepare(self, expression: exp.Expr) -> exp.Expr:
        """Split the subqueries and SQL functions of an expression, and let it stand on its own."""
        for node in reversed(list(trees.own_nodes(expression))):
            if nested_at(node):
                continue
            if isinstance(node, exp.Query):
                self._mark(node, _tested(node, self.split(node.copy(), self)))
                self._with_ctes(node.unnest() if isinstance(node, exp.Subquery) else node)
            elif (function := function_of(node)) and (body := self.body(node)):
                self._mark(node, body, is_coarse=function.returns_set)
            elif function and (function.reads or function.lowering):
                whole = self._all_read(function, f"calls {function.name}, whose code is not traced")
                node.meta["nested"] = Nested(whole, (), whole)
        return expression

    def _all_read(self, function: Function, why: str) -> Opaque:
        names = tables_before(function, self.project)
        return Opaque(tuple(source_of(self.definition_of(name)) for name in names), (), why, False)

    def body(self, call: exp.Expr) -> SplitQuery | None:
        """The operators of a SQL function's body, with the call's arguments in it."""
        function = function_of(call)
        if not function or (function.lowering and function in self.calling):
            return None
        if function in self.calling:
            raise CannotSplit(f"calls {function.name}, which calls itself")
        try:
            body, values = explicit_body(function, self.project), _arguments(call, function)
        except NotOneQuery:
            return None
        for order in list(body.find_all(exp.Order)):  # PostgreSQL may break ties in another way
            keys = [key for key in order.expressions if not key.meta_get(FIRST_ROW)]
            order.set("expressions", keys)
            order.replace(order if keys else None)
        for parameter in list(body.find_all(exp.Parameter)):
            parameter.replace(values[int(parameter.name) - 1].copy())
        selects = filter(None, (table.parent_select for table in body.find_all(exp.Table)))
        lookups = {(one.args.get("from_"), one.args.get("where")) for one in selects}
        further = bool(self.calling or function.calls or len(lookups) > 1)
        inside = replace(self, ctes={}, calling=(*self.calling, function), looks_further=further)
        return self.split(body, inside)

    def _mark(self, node: exp.Expr, split: SplitQuery, is_coarse: bool = False) -> None:
        rows = split.rows
        outputs = () if isinstance(node.parent, exp.Exists) else split.outputs
        levels = [output.stability for output in outputs]
        node.meta["stability"] = Stability.VOLATILE if rows.is_superset else max(levels, default=0)
        is_scalar = not isinstance(node.parent, (exp.In, exp.Any, exp.All, exp.Array))
        matched = split.candidates if is_scalar else None
        tie = None
        if split.rivals and is_scalar and isinstance(node, exp.Query):
            function, at = self.calling[0], node.unnest().meta[FIRST_ROW]
            why = f"calls {function.name}, which takes any one of the rows that it finds at {at}"
            whole = self._all_read(function, why)
            tie = Tie(split.rivals, whole if self.looks_further else replace(whole, sources=()))
        node.meta["nested"] = Nested(rows, outputs, matched or rows, is_coarse, tie)

    def _with_ctes(self, query: _Query) -> _Query:
        """Give a query the CTEs that it reads, so that it can run apart from its statement."""

        def read(tree: exp.Expr) -> set[str]:
            return {node.name for node in tree.find_all(exp.Table) if not node.db} & {*self.ctes}

        if used := reachable(read(query), lambda name: read(self.ctes[name].node)):
            own = query.args.get("with_") or exp.With(expressions=[])
            ctes = [cte for name, cte in self.ctes.items() if name in used]
            own.set("expressions", [*(cte.node.copy() for cte in ctes), *own.expressions])
            own.set("recursive", own.recursive or any(c.definition.is_recursive for c in ctes))
            query.set("with_", own)
        return query


def source_of(definition: Definition, read: Mapping[str, DataType | None] | None = None) -> Source:
    """A reading of a stored table. A loaded one may be wide, so it gives only what is `read`."""
    table = definition.table
    assert table is not None
    names: Iterable[str] = definition.outputs
    if definition.rows is None and read is not None:
        names = dict.fromkeys([*read, *origin_columns(table)])
    return _reading(definition, trees.stored(table), names)


def _reading(definition: Definition, item: exp.Table | exp.Query, names: Iterable[str]) -> Source:
    most = Stability.UNREPEATABLE if definition.is_stored else Stability.VOLATILE
    outputs = {name: definition.outputs.get(name) or Variable(None) for name in names}
    is_computed = not (definition.is_stored or definition.is_recursive)
    fresh = {
        Variable(one.type, min(one.stability, most), one.is_looked_up and is_computed): name
        for name, one in outputs.items()
    }
    return Source(definition, item, fresh)


def _tested(subquery: exp.Expr, split: SplitQuery) -> SplitQuery:
    """The rows that `x IN (subquery)` matches are those equal to x."""
    test = subquery.parent
    if not (isinstance(test, exp.In) and subquery.arg_key == "query"):
        return split
    given = test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]
    if len(given) != len(split.outputs) or test.this.find(exp.Query):
        return split
    pairs = zip(split.outputs, given, strict=True)
    same = tuple(trees.equals(output.node(), operand(value.copy())) for output, value in pairs)
    return SplitQuery(Filter(split.rows, same), split.outputs)


def _arguments(call: exp.Expr, function: Function) -> list[exp.Expr]:
    """The value of each parameter, in its declared type."""
    values = []
    for parameter, given in zip(function.parameters, given_arguments(call, function), strict=True):
        value = (given[0] if given else parameter.default or exp.null()).copy()
        if parameter.variadic:
            value = exp.Array(expressions=[one.copy() for one in given])
        wanted = parameter.type
        if wanted and not wanted.name.startswith("any") and type_of(value) != wanted:
            value = trees.typed_cast(value, wanted)
        values.append(operand(value))
    return values


class Tie(NamedTuple):
    """Where `rivals` has a row, the value that the function went on with is not known."""

    rivals: Rows
    all_read: Opaque


@dataclass(frozen=True, eq=False)
class Nested:
    """A subquery, or a SQL function's body, inside an expression."""

    rows: Rows
    outputs: tuple[Variable, ...]
    matched: Rows
    """For ORDER BY ... LIMIT 1, the rows among which it chose. Otherwise `rows`."""
    is_coarse: bool = False
    """It makes several rows of one, and we cannot tell which of its own gave which."""
    tie: Tie | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def reads_tables(self) -> bool:
        for rows in reachable([self.rows], lambda rows: rows.inputs):
            values = [*rows.computed.values(), *rows.deciding]
            if isinstance(rows, (Source, Opaque)) or any(n.reads_tables for n in nested_in(values)):
                return True
        return False


def nested_at(node: exp.Expr) -> Nested | None:
    found: Nested | None = node.meta_get("nested")
    return found


def nested_in(expressions: Iterable[exp.Expr]) -> Iterator[Nested]:
    for expression in expressions:
        yield from filter(None, map(nested_at, trees.own_nodes(expression)))
