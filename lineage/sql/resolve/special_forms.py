"""Expressions of engines other than PostgreSQL that are not plain functions of their operands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.model import EdgeKind
from lineage.sql.names import column_at
from lineage.sql.resolve.relation import Field, Relation, distinct, used_as
from lineage.sql.resolve.scope import Scope, Source
from lineage.sql.resolve.stars import picked
from lineage.sql.resolve.structs import ValueOf, built, member, row_of
from lineage.sql.types import from_sqlglot


def _comprehension(node: exp.Comprehension, scope: Scope, value_of: ValueOf) -> Field:
    items = value_of(node.args["iterator"], scope)
    names = filter(None, (node.expression, node.args.get("position")))
    variables = Relation([Field(name.name, reads=items.reads) for name in names])
    inner = scope.inner([Source("", variables)])
    reads = [*used_as(EdgeKind.TRANSFORMATION, items.reads + value_of(node.this, inner).reads)]
    if condition := node.args.get("condition"):
        reads += used_as(EdgeKind.FILTER, value_of(condition, inner).reads)
    return Field(reads=distinct(reads))


def _columns(node: exp.Columns, scope: Scope, _: ValueOf) -> Field:
    return row_of([slot.field for slot in picked(node, scope)], scope)


def _subscript(node: exp.Expr, scope: Scope, value_of: ValueOf) -> Field | None:
    """`s['a']` is `s.a`."""
    key = node.expression or next(iter(node.expressions), None)
    return member(value_of(node.this, scope), key.name, scope) if key and key.is_string else None


def _cast(node: exp.Cast, scope: Scope, value_of: ValueOf) -> Field | None:
    """A cast to a row type names the fields."""
    if not node.to.is_type(exp.DType.STRUCT):
        return None
    value, datatype = value_of(node.this, scope), from_sqlglot(node.to)
    names = [name for name, _ in datatype.fields]
    members = value.members if len(value.members) == len(names) else ()
    if {one.name for one in members} != set(names):
        members = tuple(replace(one, name=n) for one, n in zip(members, names, strict=False))
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, value.reads))
    return Field("", datatype, reads, functions=value.functions, members=members)


def _table_argument(node: exp.Table, scope: Scope, _: ValueOf) -> Field:
    """A function that is given a table may read all of it."""
    query = exp.Select(expressions=[exp.Star()], from_=exp.From(this=node.copy()))
    return replace(row_of(scope.context.resolve_query(query, scope).fields, scope), type=None)


def _method_call(node: exp.Dot, scope: Scope, value_of: ValueOf) -> Field | None:
    """DuckDB's `name.upper()`, which sqlglot reads as a function in the schema `name`."""
    *path, call = _dotted(node)
    if not scope.context.traits.method_calls or not all(
        isinstance(p, exp.Identifier) for p in path
    ):
        return None
    name = path[0].name
    sources = (source for level in scope.outward() for source in level.sources())
    if not any(one.alias.lower() == name.lower() or one.find(name, False) for one in sources):
        return None
    values = [value_of(column_at(path), scope), value_of(call, scope)]
    return replace(row_of(values, scope), type=None, members=())


def _dotted(node: exp.Expr) -> list[exp.Expr]:
    return [*_dotted(node.this), node.expression] if isinstance(node, exp.Dot) else [node]


SPECIAL_FORMS: dict[type[exp.Expr], Callable[[Any, Scope, ValueOf], Field | None]] = {
    exp.Bracket: _subscript,
    exp.Cast: _cast,
    exp.Columns: _columns,
    exp.Comprehension: _comprehension,
    exp.Dot: _method_call,
    exp.Struct: built,
    exp.StructExtract: _subscript,
    exp.Table: _table_argument,
}
"""Each gives the node's value, or None if it is an ordinary expression after all."""
