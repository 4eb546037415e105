"""Structs, and other dialects' further expressions that are no plain functions of their operands.

The fields of a struct that a query builds are kept apart, so that `s.a` reads only a's inputs.
PostgreSQL itself treats a row as one value, and there so do we.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.model import DataType, EdgeKind, Read
from lineage.sql.names import column_at
from lineage.sql.resolve.find_column import picked
from lineage.sql.resolve.operand_roles import operands
from lineage.sql.resolve.relation import Field, Relation, distinct, through, used_as
from lineage.sql.resolve.scope import Scope, Source
from lineage.sql.trees import select_from
from lineage.sql.types import from_sqlglot

ValueOf = Callable[[exp.Expr, Scope], Field]

_KEEPING_FIELDS = (
    *(exp.Alias, exp.Paren, exp.Case, exp.Coalesce, exp.If, exp.Window, exp.Filter),
    *(exp.Array, exp.ArrayAgg, exp.ArrayConcat, exp.ArrayConcatAgg, exp.Bracket, exp.Explode),
    *(exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Max, exp.Min),
    *(exp.FirstValue, exp.Lag, exp.LastValue, exp.Lead, exp.NthValue),
    *(exp.Distinct, exp.IgnoreNulls, exp.Limit, exp.Order, exp.RespectNulls),
)
"""They give their operands' structs as they are, or put them into an array or take them out."""


def member(row: Field, name: str, scope: Scope) -> Field:
    types = {key.lower(): kind for key, kind in scope.context.catalog.members(row.type)}
    known = next((one for one in row.members if one.name.lower() == name.lower()), None)
    if known:
        return replace(known, name="", type=known.type or types.get(name.lower()), ways=())
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, row.reads))
    return Field("", types.get(name.lower()), reads, functions=row.functions)


def members_of(row: Field, scope: Scope) -> tuple[tuple[str, DataType | None], ...]:
    return tuple((m.name, m.type) for m in row.members) or scope.context.catalog.members(row.type)


def built(node: exp.Struct, scope: Scope, value_of: ValueOf) -> Field:
    members = []
    for position, entry in enumerate(node.expressions, 1):
        value = entry.expression if isinstance(entry, exp.PropertyEQ) else entry
        name = entry.this.name if isinstance(entry, exp.PropertyEQ) else entry.output_name
        members.append(replace(value_of(value, scope), name=name or f"col{position}"))
    return row_of(members, scope)


def row_of(fields: list[Field], scope: Scope) -> Field:
    members = tuple(
        replace(one, reads=distinct(used_as(EdgeKind.TRANSFORMATION, one.reads))) for one in fields
    )
    is_apart = scope.context.traits.structs and not any(one.is_open for one in fields)
    return Field(
        type=DataType("record", fields=tuple((one.name, one.type) for one in fields)),
        reads=distinct(read for one in members for read in one.reads),
        functions=tuple(dict.fromkeys(name for one in fields for name in one.functions)),
        members=members if is_apart else (),
    )


def kept_members(root: exp.Expr, values: dict[int, Field]) -> tuple[Field, ...]:
    """The fields of an expression's result, given the values of its columns and structs.

    Each field reads its own inputs, and whatever else the expression reads.
    """
    own: dict[str, list[Field]] = {}
    common: list[Read] = []
    stack = [(root, EdgeKind.IDENTITY, True)]
    while stack:
        node, kind, is_kept = stack.pop()
        if (value := values.get(id(node))) is None:
            is_kept = is_kept and isinstance(node, _KEEPING_FIELDS)
            stack += [(c, through(kind, part), is_kept) for c, part in reversed(operands(node))]
        elif value.members and is_kept and kind.flows:
            names = [one.name for one in value.members]
            # After the first struct, only positions count.
            for name, one in zip(list(own) or names, value.members, strict=False):
                own.setdefault(name, []).append(replace(one, reads=tuple(used_as(kind, one.reads))))
        else:
            common += used_as(kind, value.reads)
    return tuple(
        Field(
            name,
            ways[0].type,
            distinct([*(read for one in ways for read in one.reads), *common]),
            functions=ways[0].functions,
            members=ways[0].members if len(ways) == 1 and not common else (),
        )
        for name, ways in own.items()
    )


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
    query = select_from(node.copy())
    return replace(row_of(scope.context.resolve_query(query, scope).fields, scope), type=None)


def _method_call(node: exp.Dot, scope: Scope, value_of: ValueOf) -> Field | None:
    """DuckDB's `name.upper()`, which sqlglot reads as a function in the schema `name`."""
    *path, call = _dotted(node)
    is_name = all(isinstance(part, exp.Identifier) for part in path)
    if not (scope.context.traits.method_calls and is_name):
        return None
    name = path[0].name
    sources = scope.visible_sources()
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
