"""The columns of a function in FROM."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, DataType, Derivation, EdgeKind
from lineage.model.datatype import BIGINT, INTEGER, TEXT
from lineage.sql.calls import GENERATORS
from lineage.sql.dialects import Traits
from lineage.sql.names import call_name
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.function_bodies import call_rows, call_value, resolve_call
from lineage.sql.resolve.output_names import native_name
from lineage.sql.resolve.relation import (
    Field,
    Relation,
    add_rule,
    distinct,
    either,
    merge_rules,
    used_as,
)
from lineage.sql.resolve.scope import Scope
from lineage.sql.resolve.structs import member, members_of
from lineage.sql.trees import identifier
from lineage.sql.types import from_sqlglot
from lineage.sql.types.builtin_functions import overloads
from lineage.sql.types.coercion import whole_number

_Columns = tuple[tuple[str, DataType | None], ...]


def _untyped(names: str) -> _Columns:
    return tuple((name, None) for name in names.split())


_UNKNOWN, _PAIR = _untyped(UNKNOWN_COLUMNS), _untyped("key value")
_NAMED_COLUMNS: dict[str, _Columns] = {
    "aclexplode": _untyped("grantor grantee privilege_type is_grantable"),
    "each": (("key", TEXT), ("value", TEXT)),
    "flatten": _untyped("seq key path index value this"),
    "generator": _untyped("generated"),
    "json_array_elements": (("value", DataType("json")),),
    "json_array_elements_text": (("value", TEXT),),
    "jsonb_array_elements": (("value", DataType("jsonb")),),
    "jsonb_array_elements_text": (("value", TEXT),),
    "split_to_table": _untyped("seq index value"),
    "strtok_split_to_table": _untyped("seq index value"),
}
_COLUMN_DEFINITIONS = (exp.ColumnDef, exp.JSONColumnDef, exp.OpenJSONColumnDef)
_POPULATED = frozenset(f"json{b}_populate_record{s}" for b in ("", "b") for s in ("", "set"))


def call_of(item: exp.Expr) -> exp.Expr:
    """The call in an item of FROM, without its schema. Of ROWS FROM, the first."""
    while isinstance(item, (exp.Table, exp.Lateral, exp.TableFromRows, exp.Dot)):
        inner = item.expression if isinstance(item, exp.Dot) else item.this
        item = inner or item.args["rows_from"][0]
    return item


def listed_names(item: exp.Expr, traits: Traits) -> list[str]:
    """An item's alias list. sqlglot moves the last name of UNNEST's to its offset."""
    call = call_of(item)
    offset = call.args.get("offset") if isinstance(call, exp.Unnest) else None
    if traits.unnest == "element" and isinstance(call, exp.Unnest):
        return []
    return [*item.alias_column_names, *([offset.name] if isinstance(offset, exp.Expr) else [])]


def function_rows(item: exp.Expr, scope: Scope) -> Relation:
    """The relation of `f(...)`, `unnest(...)` or `ROWS FROM (...)`, before its alias list."""
    result = Relation([])
    for part in item.args.get("rows_from") or [item]:
        one = _call_rows(call_of(part), part.args.get("alias"), scope)
        result.fields += one.fields
        result.tables += one.tables
        merge_rules(result.rules, one.rules)
    is_named_by_alias = item.alias and scope.context.traits.unnest != "generator"
    if len(result.fields) == 1 and result.fields[0].stored_as and is_named_by_alias:
        result.fields = [replace(result.fields[0], name=item.alias)]
    result.fields = [replace(one, stored_as="") for one in result.fields]
    call = call_of(item)
    offset = call.args.get("offset") if isinstance(call, exp.Unnest) else None
    if offset or item.args.get("ordinality"):
        is_named = isinstance(offset, exp.Expr) and scope.context.traits.unnest == "element"
        name = call.text("offset") if is_named else "ordinality"
        counts = (one.reads for one in _counts(call, result, scope))
        reads = distinct(used_as(EdgeKind.TRANSFORMATION, chain.from_iterable(counts)))
        result.fields.append(Field(name, BIGINT, reads, (Derivation(call, reads),)))
    return result


def generated_columns(call: exp.Expr, names: Sequence[str], scope: Scope) -> list[Field]:
    """The columns of one of Spark's generators in a select list."""
    alias = exp.TableAlias(columns=[identifier(name) for name in names])
    fields = _call_rows(call, alias, scope).fields
    scope.context.kinds.add(type(call))
    return [replace(one, name=n) for one, n in zip(fields, names, strict=False)] or fields


def _call_rows(call: exp.Expr, alias: exp.Expr | None, scope: Scope) -> Relation:
    listed = alias.args.get("columns") or [] if alias else []
    declared = _definitions(listed)
    if isinstance(call, exp.Anonymous) and (defined := resolve_call(call, scope, value_of)):
        result = call_rows(defined)
        function = defined[0].function
        columns = declared or scope.context.catalog.members(function.returns)
        if not columns and function.returns is None and function.body:
            columns = tuple((one.name, one.type) for one in result.fields)
        if len(result.fields) == len(columns):
            pairs = zip(result.fields, columns, strict=True)
            result.fields = [_field(call, value, *column) for value, column in pairs]
        else:
            result.fields = _fields(call, replace(call_value(defined), members=()), columns)
    else:
        result = Relation(_builtin_fields(call, declared, [name.name for name in listed], scope))
    if not result.rules:
        add_rule(result.rules, call, "FROM", [call], EdgeKind.JOIN, _counts(call, result, scope))
    return result


def _arrays(call: exp.Expr) -> list[exp.Expr]:
    arrays = call.expressions if isinstance(call, exp.Unnest) else [call.this, *call.expressions]
    return [array for array in arrays if not isinstance(array, (exp.PropertyEQ, exp.Kwarg))]


def _counts(call: exp.Expr, result: Relation, scope: Scope) -> list[Field]:
    """What decides how many rows a call gives. The fields of unnested structs do not."""
    is_unnest = isinstance(call, (exp.Unnest, exp.Explode, exp.Inline))
    if is_unnest and any(one.members or any(r.field for r in one.reads) for one in result.fields):
        return [value_of(array, scope).length() for array in _arrays(call)]
    return result.fields


def _definitions(columns: Sequence[exp.Expr]) -> _Columns:
    """The columns of `AS t (a int, b text)`."""
    return tuple((c.name, from_sqlglot(c.args["kind"])) for c in columns if c.args.get("kind"))


def _builtin_fields(
    call: exp.Expr, declared: _Columns, names: list[str], scope: Scope
) -> list[Field]:
    style = scope.context.traits.unnest
    if isinstance(call, exp.Unnest) and style == "element":
        return _element_and_fields(call, names, scope)
    if isinstance(call, exp.Stack):
        return _stacked(call, scope)
    if isinstance(call, (exp.Unnest, *GENERATORS)) and style != "flatten":
        arrays = _arrays(call)
        fields = [one for array in arrays for one in _elements(call, array, declared, scope)]
        if isinstance(call, exp.Posexplode):
            fields.insert(0, _field(call, fields[0].length(), "pos", INTEGER))
        if style == "generator" and not names and _may_be_map(arrays[0], scope):
            fields[-1] = replace(fields[-1], name=UNKNOWN_COLUMNS, stored_as="")
        # An element of unknown type may be a map's entry or a row, as the alias list shows.
        is_unknown = scope.context.traits.structs and fields[-1].type is None
        return fields + [fields[-1]] * (len(names) - len(fields) if is_unknown else 0)
    value = value_of(call, scope)
    columns = declared or _known_columns(call, value, scope)
    if columns == _UNKNOWN and names and style == "generator":
        columns = tuple((name, None) for name in names)
    return _fields(call, value, columns)


def _may_be_map(array: exp.Expr, scope: Scope) -> bool:
    """Of a stored column whose type is not known, it cannot be told which columns it gives."""
    value = value_of(array, scope)
    return not value.type and {read.kind for read in value.reads} == {EdgeKind.IDENTITY}


def _known_columns(call: exp.Expr, value: Field, scope: Scope) -> _Columns:
    """None for a function that returns plain values."""
    is_open_json = isinstance(call, exp.OpenJSON)
    if isinstance(call, (exp.JSONTable, exp.XMLTable)) or (is_open_json and call.expressions):
        listed = [c for c in call.find_all(*_COLUMN_DEFINITIONS, bfs=False) if c.name]
        return tuple((c.name, dict(_definitions(listed)).get(c.name, INTEGER)) for c in listed)
    name = call_name(call)
    own_name = "flatten" if isinstance(call, exp.Explode) else native_name(call)
    for function, *names in map(str.split, scope.context.traits.table_functions):
        if function == ("openjson" if is_open_json else own_name):
            return tuple((one, None) for one in names)
    if own_name == "range" and scope.context.traits.unnest == "generator":
        return (("id", BIGINT),)
    if own_name in _NAMED_COLUMNS:
        return _NAMED_COLUMNS[own_name]
    if name in _POPULATED:
        return scope.context.catalog.members(value_of(call.expressions[0], scope).type) or _UNKNOWN
    if columns := scope.context.catalog.members(value.type):
        return columns
    if name is None:
        is_plain = scope.context.traits.native or isinstance(call, exp.GenerateSeries)
        return () if is_plain or value.type else _UNKNOWN
    results = {value.type.name} if value.type else {one.result for one in overloads(name)}
    return () if results and "record" not in results else _UNKNOWN


def _element(array: exp.Expr, scope: Scope) -> Field:
    value = value_of(array, scope)
    if value.type and value.type.name == "tsvector":
        return replace(value, type=DataType("record", fields=_untyped("lexeme positions weights")))
    is_map = value.type and value.type.name == "map"
    return value if is_map else replace(value, type=value.type.element if value.type else None)


def _elements(call: exp.Expr, array: exp.Expr, declared: _Columns, scope: Scope) -> list[Field]:
    """The columns that one argument of `unnest` or `explode` gives."""
    element, style = _element(array, scope), scope.context.traits.unnest
    if isinstance(built := array.unnest(), (exp.Map, exp.VarMap)) and built.args.get("keys"):
        sides = (_element(built.args[side], scope) for side in ("keys", "values"))
        return [_field(call, one, n, one.type) for one, (n, _) in zip(sides, _PAIR, strict=True)]
    if element.type and element.type.name == "map":
        return _fields(call, element, _PAIR)
    columns = declared or members_of(element, scope)
    if isinstance(call, exp.Inline):
        columns = columns or _UNKNOWN
    elif style == "generator":
        columns = ()
    if columns and style != "whole":
        return [_field(call, member(element, name, scope), name, kind) for name, kind in columns]
    name = "col" if style == "generator" else "unnest"
    return [replace(_field(call, element, name, element.type), stored_as=name)]


def _element_and_fields(call: exp.Unnest, names: list[str], scope: Scope) -> list[Field]:
    """The element is one column, and the fields of a struct can be named without it."""
    element = _element(call.expressions[0], scope)
    columns = members_of(element, scope)
    whole = _field(call, element, names[0] if names else "f0_", element.type)
    if not scope.context.traits.element_fields_are_columns:
        return [whole]
    fields = [
        replace(_field(call, member(element, name, scope), name, kind), hidden=not columns)
        for name, kind in columns or (() if element.type else _UNKNOWN)
    ]
    return [replace(whole, hidden=bool(columns)), *fields]


def _stacked(call: exp.Stack, scope: Scope) -> list[Field]:
    """`stack(n, ...)` deals its values out to n rows."""
    values = [value_of(value, scope) for value in call.expressions]
    width = -(-len(values) // max(whole_number(call.this) or len(values), 1))
    return [
        replace(either(values[at::width], values[at].type), name=f"col{at}") for at in range(width)
    ]


def _fields(call: exp.Expr, value: Field, columns: _Columns) -> list[Field]:
    if columns:
        return [_field(call, replace(value, members=()), *column) for column in columns]
    name = native_name(call)
    if isinstance(call, exp.GenerateSeries) and call.args.get("is_end_exclusive"):
        name = "range"
    # `stored_as` marks a plain value, which the item's alias names.
    return [replace(_field(call, value, name, value.type), stored_as=name)]


def _field(call: exp.Expr, value: Field, name: str, datatype: DataType | None) -> Field:
    value = value.used_as(EdgeKind.TRANSFORMATION)
    ways = (Derivation(call, value.reads),)
    return Field(name, datatype, value.reads, ways, value.functions, members=value.members)
