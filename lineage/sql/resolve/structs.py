"""Keeping apart the fields of a struct that a query builds, so that `s.a` reads only a's inputs.

PostgreSQL itself treats a row as one value, and there so do we.
"""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from lineage.model import DataType, EdgeKind, Read
from lineage.sql.resolve.operand_roles import operands
from lineage.sql.resolve.relation import Field, distinct, through, used_as
from lineage.sql.resolve.scope import Scope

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
