"""The columns of a function in FROM."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, DataType, Derivation, EdgeKind
from lineage.model.datatype import BIGINT, INTEGER, TEXT
from lineage.sql.builtins import is_builtin
from lineage.sql.names import call_name
from lineage.sql.resolve.calls import call_rows, resolve_call
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.output_names import output_name
from lineage.sql.resolve.relation import Field, Relation, add_rule, distinct, merge_rules, used_as
from lineage.sql.resolve.scope import Scope
from lineage.sql.types import from_sqlglot

_Columns = tuple[tuple[str, DataType | None], ...]

_JSON, _JSONB = DataType("json"), DataType("jsonb")
_NAMED_COLUMNS: dict[str, _Columns] = {
    "each": (("key", TEXT), ("value", TEXT)),
    "json_array_elements": (("value", _JSON),),
    "json_array_elements_text": (("value", TEXT),),
    "json_each": (("key", TEXT), ("value", _JSON)),
    "json_each_text": (("key", TEXT), ("value", TEXT)),
    "jsonb_array_elements": (("value", _JSONB),),
    "jsonb_array_elements_text": (("value", TEXT),),
    "jsonb_each": (("key", TEXT), ("value", _JSONB)),
    "jsonb_each_text": (("key", TEXT), ("value", TEXT)),
}
_ONE_COLUMN = frozenset(
    """
    generate_series generate_subscripts json_object_keys jsonb_object_keys jsonb_path_query
    regexp_matches regexp_split_to_table string_to_table
    """.split()
)
_POPULATED = frozenset(f"json{b}_populate_record{s}" for b in ("", "b") for s in ("", "set"))
_FLATTEN = tuple((name, None) for name in ("seq", "key", "path", "index", "value", "this"))


def returns_set(node: exp.Expr, scope: Scope) -> bool:
    """Whether a call in a select list makes several rows of one."""
    if isinstance(node, (exp.Explode, exp.Unnest, exp.ExplodingGenerateSeries)):
        return True
    name, context = call_name(node), scope.context
    return name is not None and (
        name in _NAMED_COLUMNS
        or name in _ONE_COLUMN
        or any(one.returns_set for one in context.catalog.overloads(name, context.search_path))
    )


def function_rows(item: exp.Expr, scope: Scope) -> Relation:
    """The relation of `f(...)`, `unnest(...)` or `ROWS FROM (...)`, before its alias list."""
    alias = item.args.get("alias")
    core = item if isinstance(item, exp.Unnest) else item.this
    calls = [(one.this, one.args.get("alias")) for one in item.args.get("rows_from") or []]
    result = Relation([])
    for call, declared in calls or [(core, alias)]:
        one = _call_rows(call, _definitions(declared), scope)
        result.fields += one.fields
        result.tables += one.tables
        merge_rules(result.rules, one.rules)
    if len(result.fields) == 1 and result.fields[0].stored_as and item.alias:
        result.fields = [replace(result.fields[0], name=item.alias)]
    result.fields = [replace(one, stored_as="") for one in result.fields]
    offset = core.args.get("offset") if isinstance(core, exp.Unnest) else None
    if offset or item.args.get("ordinality"):
        name = offset.name if isinstance(offset, exp.Expr) else "ordinality"
        reads = distinct(read for one in result.fields for read in one.reads)
        result.fields.append(Field(name, BIGINT, reads, (Derivation(core or item, reads),)))
    return result


def _definitions(alias: exp.Expr | None) -> _Columns:
    """The columns of `AS t (a int, b text)`."""
    columns = alias.args.get("columns") or [] if alias else []
    return tuple((c.name, from_sqlglot(c.args["kind"])) for c in columns if c.args.get("kind"))


def _call_rows(call: exp.Expr, declared: _Columns, scope: Scope) -> Relation:
    if isinstance(call, exp.Dot):
        call = call.expression
    if isinstance(call, exp.Anonymous) and (defined := resolve_call(call, scope, value_of)):
        result = call_rows(defined)
        function = defined[0].function
        columns = declared or scope.context.catalog.members(function.returns)
        if len(result.fields) == len(columns):
            pairs = zip(result.fields, columns, strict=True)
            result.fields = [_field(call, value, *column) for value, column in pairs]
            if defined[0].body:
                return result
        else:
            result.fields = _fields(call, replace(result.fields[0], type=function.returns), columns)
    elif isinstance(call, exp.Unnest):
        arrays = [value_of(array, scope) for array in call.expressions]
        result = Relation([f for array in arrays for f in _elements(call, array, declared, scope)])
    elif isinstance(call, exp.Explode) and scope.context.dialect != "snowflake":
        result = Relation(_elements(call, value_of(call.this, scope), declared, scope))
        if isinstance(call, exp.Posexplode):
            result.fields.insert(0, replace(result.fields[0], name="pos", type=INTEGER))
    else:
        value = value_of(call, scope)
        result = Relation(_fields(call, value, declared or _known_columns(call, value, scope)))
    if not result.rules:
        add_rule(result.rules, call, "FROM", [call], EdgeKind.JOIN, result.fields)
    return result


def _known_columns(call: exp.Expr, value: Field, scope: Scope) -> _Columns:
    """None for a function that returns plain values."""
    name = call_name(call)
    if isinstance(call, exp.Explode):
        return _FLATTEN
    if isinstance(call, exp.XMLTable):
        return _definitions(call)
    if name in _NAMED_COLUMNS:
        return _NAMED_COLUMNS[name]
    if name in _POPULATED:
        row = value_of(call.expressions[0], scope).type
        return scope.context.catalog.members(row) or ((UNKNOWN_COLUMNS, None),)
    is_plain = name in _ONE_COLUMN or (name and is_builtin(name) and value.type)
    if is_plain or isinstance(call, (exp.GenerateSeries, exp.Cast, exp.Coalesce)):
        return ()
    return ((UNKNOWN_COLUMNS, None),)


def _elements(call: exp.Expr, array: Field, declared: _Columns, scope: Scope) -> list[Field]:
    """The columns that one argument of `unnest` gives."""
    element = array.type.element if array.type else None
    members = declared or scope.context.catalog.members(element)
    if array.type and array.type.name == "map":
        members = (("key", None), ("value", None))
    value = replace(array, type=element)
    if scope.context.dialect == "bigquery":
        # The element is one column, and the fields of a struct can be named without it.
        unknown = () if element else ((UNKNOWN_COLUMNS, None),)
        named = [
            replace(_field(call, value, *one), hidden=not members) for one in members or unknown
        ]
        return [replace(_fields(call, value, ())[0], hidden=bool(members)), *named]
    return _fields(call, value, members)


def _fields(call: exp.Expr, value: Field, columns: _Columns) -> list[Field]:
    if columns:
        return [_field(call, value, *column) for column in columns]
    name = "unnest" if isinstance(call, exp.Unnest) else output_name(call, "postgres")
    # `stored_as` marks a plain value, which the item's alias names.
    return [replace(_field(call, value, name, value.type), stored_as=name)]


def _field(call: exp.Expr, value: Field, name: str, datatype: DataType | None) -> Field:
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, value.reads))
    return Field(name, datatype, reads, (Derivation(call, reads),), value.functions)
