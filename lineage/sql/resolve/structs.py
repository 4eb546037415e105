"""Structs, and other dialects' further expressions that are no plain functions of their operands.

The fields of a struct are kept apart, so that `s.a` reads only a's inputs. Within one query,
PostgreSQL itself treats a row as one value, and there so do we.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.model import DataType, Derivation, EdgeKind, Read
from lineage.sql.names import call_name, column_at
from lineage.sql.resolve.find_column import picked
from lineage.sql.resolve.operand_roles import operands
from lineage.sql.resolve.relation import Field, Relation, distinct, either_members, through, used_as
from lineage.sql.resolve.scope import Scope, Source
from lineage.sql.resolve.stored_fields import row_type
from lineage.sql.trees import select_from
from lineage.sql.types import from_sqlglot
from lineage.sql.types.infer_type import infer

ValueOf = Callable[[exp.Expr, Scope], Field]

_KEEPING_FIELDS = (
    *(exp.Alias, exp.Paren, exp.Case, exp.Coalesce, exp.If, exp.Window, exp.Filter),
    *(exp.Array, exp.ArrayAgg, exp.ArrayConcat, exp.ArrayConcatAgg, exp.Bracket, exp.Explode),
    *(exp.ArrayAppend, exp.ArrayCompact, exp.ArrayFirst, exp.ArrayLast, exp.ArrayPrepend),
    *(exp.ArrayReverse, exp.ArraySlice, exp.Cast, exp.Flatten, exp.Inline, exp.Nvl2),
    *(exp.AnyValue, exp.ArgMax, exp.ArgMin, exp.First, exp.Last, exp.Max, exp.Min),
    *(exp.FirstValue, exp.Lag, exp.LastValue, exp.Lead, exp.NthValue),
    *(exp.Distinct, exp.IgnoreNulls, exp.Limit, exp.Order, exp.RespectNulls),
)
"""They give their operands' structs as they are, or put them into an array or take them out."""


def member(row: Field, name: str, scope: Scope) -> Field:
    types = {key.lower(): kind for key, kind in scope.context.catalog.members(row.type)}
    apart = [one for one in row.members if not one.hidden]
    known = next((one for one in apart if one.name.lower() == name.lower()), None)
    other = next((one for one in apart if one.is_open), None)
    # A star, or a JSON path as a subscript, could mean any of them.
    if known := (known or other) if name.isidentifier() or not other else None:
        return replace(known, name="", type=known.type or types.get(name.lower()), ways=())
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, row.reads))
    return Field("", types.get(name.lower()), reads, functions=row.functions)


def members_of(row: Field, scope: Scope) -> tuple[tuple[str, DataType | None], ...]:
    typed = scope.context.catalog.members(row.type)
    is_array = row.type and row.type.name == "array"
    if is_array or any(one.hidden or one.is_open for one in row.members):
        return typed
    types = dict(typed)
    return tuple((one.name, one.type or types.get(one.name)) for one in row.members) or typed


def built(node: exp.Struct, scope: Scope, value_of: ValueOf) -> Field:
    members: list[Field] = []
    for position, entry in enumerate(node.expressions, 1):
        if entry.is_star and (starred := value_of(entry, scope).members):
            members += starred
            continue
        value = entry.expression if isinstance(entry, exp.PropertyEQ) else entry
        name = entry.this.name if isinstance(entry, exp.PropertyEQ) else entry.output_name
        members.append(replace(value_of(value, scope), name=name or f"col{position}"))
    return row_of(members, scope)


def row_of(fields: list[Field], scope: Scope) -> Field:
    members = tuple(one.used_as(EdgeKind.TRANSFORMATION) for one in fields)
    is_apart = scope.context.traits.structs and not any(one.is_open for one in fields)
    return Field(
        type=DataType("record", fields=tuple((one.name, one.type) for one in fields)),
        reads=distinct(read for one in members for read in one.reads),
        functions=tuple(dict.fromkeys(name for one in fields for name in one.functions)),
        members=tuple(replace(one, hidden=False) for one in members) if is_apart else (),
    )


def as_type(value: Field, datatype: DataType | None, scope: Scope) -> tuple[Field, ...]:
    """The value's fields once it has this type, which names them."""
    row = row_type(datatype, scope.context.catalog.types)
    while datatype and datatype.name == "array":
        datatype = datatype.element
    if not row and (datatype is None or datatype.name in ("record", "unknown")):
        return value.members
    if not row or len(row.fields) != len(value.members) or value.members[-1].is_open:
        return ()
    named = {one.name.lower(): one for one in value.members}
    by_name = named.keys() == {name.lower() for name, _ in row.fields}
    by_name &= not scope.context.traits.fields_by_position
    return tuple(
        replace(one, name=name, members=as_type(one, kind, scope))
        for (name, kind), placed in zip(row.fields, value.members, strict=True)
        for one in [named[name.lower()] if by_name else placed]
    )


def kept_members(
    root: exp.Expr, reads: tuple[Read, ...], values: dict[int, Field], scope: Scope
) -> tuple[Field, ...]:
    """The fields of an expression's result, given the values of its columns and structs.

    Each field reads its own inputs, and whatever else the expression `reads`.
    """

    def kept(node: exp.Expr) -> Field:
        if value := values.get(id(node)):
            return value
        name = call_name(node)
        if isinstance(node, exp.Tuple) or name == "row":
            members = [field(one, f"f{at}") for at, one in enumerate(node.expressions, 1)]
        elif name in ("struct_insert", "struct_update") and node.expressions:
            members = updated(kept(node.expressions[0]), node.expressions[1:])
        elif isinstance(node, _KEEPING_FIELDS):
            parts = [(kept(child), part) for child, part in operands(node)]
            structs = [one.used_as(part) for one, part in parts if one.members and part.flows]
            others = [(one, part) for one, part in parts if not (one.members and part.flows)]
            also = distinct(read for one, part in others for read in used_as(part, one.reads))
            members = [one.used_as(EdgeKind.IDENTITY, also) for one in either_members(structs)]
        else:
            members = []
        value = Field(reads=_reads_below(node, values), members=tuple(members))
        if members and isinstance(node, exp.Cast):
            value.members = as_type(value, from_sqlglot(node.to), scope)
        return value

    def field(node: exp.Expr, name: str, hidden: bool = scope.context.traits.native) -> Field:
        value = kept(node).used_as(EdgeKind.TRANSFORMATION)
        ways = (Derivation(node, value.reads),)
        return Field(name, None, value.reads, ways, hidden=hidden, members=value.members)

    def updated(row: Field, changes: list[exp.Expr]) -> list[Field]:
        whole = distinct(used_as(EdgeKind.TRANSFORMATION, row.reads))
        old = row.members or [Field(name, reads=whole) for name, _ in members_of(row, scope)]
        new = [field(one.expression, one.name, False) for one in changes if one.expression]
        return [*{one.name.lower(): one for one in (*old, *new)}.values()] if old else []

    value = kept(root)
    unseen = tuple(read for read in reads if read not in value.reads)  # as of a named window
    return tuple(one.used_as(EdgeKind.IDENTITY, unseen) for one in value.members)


def _reads_below(root: exp.Expr, values: dict[int, Field]) -> tuple[Read, ...]:
    reads: list[Read] = []
    stack = [(root, EdgeKind.IDENTITY)]
    while stack:
        node, kind = stack.pop()
        if value := values.get(id(node)):
            reads += used_as(kind, value.reads)
        else:
            stack += [(child, through(kind, part)) for child, part in reversed(operands(node))]
    return distinct(reads)


def _structs_in(node: exp.Expr, scope: Scope, value_of: ValueOf) -> Field | None:
    """A function's first argument, if it names an array of structs."""
    is_wanted = isinstance(node.this, (exp.Column, exp.ArrayFilter)) and not scope.context.bindings
    return value if is_wanted and (value := value_of(node.this, scope)).members else None


def _array_size(node: exp.Func, scope: Scope, value_of: ValueOf) -> Field | None:
    if node.expression or not (array := _structs_in(node, scope, value_of)):
        return None
    length = array.length().used_as(EdgeKind.TRANSFORMATION)
    return replace(length, type=infer(node, lambda _: array.type))


def _for_each_struct(node: exp.Func, scope: Scope, value_of: ValueOf) -> Field | None:
    """`transform(items, x -> x.sku)` and `filter(items, x -> x.paid)` read the fields they name."""
    function = node.expression
    if not isinstance(function, exp.Lambda) or not (array := _structs_in(node, scope, value_of)):
        return None
    element = Field(reads=array.reads, members=array.members)
    parameters = {**scope.parameters, function.expressions[0].name: element}
    result = value_of(function.this, replace(scope, parameters=parameters))
    if isinstance(node, exp.ArrayFilter):
        result, also = element, used_as(EdgeKind.FILTER, result.reads)
    else:
        also = used_as(EdgeKind.TRANSFORMATION, array.length().reads)
    result = result.used_as(EdgeKind.TRANSFORMATION, tuple(also))
    return replace(result, name="", ways=(), type=infer(node, lambda _: array.type))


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
    exp.ArrayFilter: _for_each_struct,
    exp.ArraySize: _array_size,
    exp.Bracket: _subscript,
    exp.Columns: _columns,
    exp.Comprehension: _comprehension,
    exp.Dot: _method_call,
    exp.Length: _array_size,
    exp.Struct: built,
    exp.StructExtract: _subscript,
    exp.Table: _table_argument,
    exp.Transform: _for_each_struct,
}
"""Each gives the node's value, or None if it is an ordinary expression after all."""
