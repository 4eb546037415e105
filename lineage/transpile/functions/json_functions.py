"""JSON, which is held as its text. That of a json is PostgreSQL's, down to the spaces."""

import json
from collections.abc import Callable, Mapping

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import ANY_LAYOUT
from lineage.transpile.expressions.casts import each, output
from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable, modifier
from lineage.transpile.quoting import text_literal
from lineage.transpile.sql_text import replace_tokens
from lineage.transpile.templates import constant, within
from lineage.transpile.unsupported import Unsupported

_TEXT, _JSON = "CAST($1 AS VARCHAR)", "CAST($1 AS JSON)"
_OR_NULL = "coalesce($1, 'null')"
_AROUND_OUTPUT: Mapping[str, str] = {
    **dict.fromkeys(("text", "varchar", "char", "unknown"), "lineage.json_string($1)"),
    **dict.fromkeys(("date", "time", "interval", "uuid"), "('\"' || $1 || '\"')"),
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric", "json", "jsonb"), "$1"),
    **dict.fromkeys(("real", "double precision"), "lineage.json_float($1)"),
    **dict.fromkeys(("timestamp", "timestamptz"), "lineage.json_moment($1)"),
}


def _is_binary(site: CallSite) -> bool:
    return "jsonb" in site.name


def _written(datatype: DataType | None, is_binary: bool) -> str:
    """A template for the JSON text of a value. Inside a jsonb, another needs no tidying."""
    name = datatype.name if datatype else "unknown"
    if datatype and datatype.element:
        return within("lineage.json_array($1, ',')", each(_written(datatype.element, is_binary)))
    if datatype and name == "record":
        return _row(datatype, is_binary)
    if name in ("boolean", "json") or (name == "jsonb" and is_binary):
        return _TEXT
    if not datatype or name not in _AROUND_OUTPUT:
        raise Unsupported(f"a value of type {name} in JSON")
    return within(_AROUND_OUTPUT[name], output(datatype))


def _row(datatype: DataType, is_binary: bool) -> str:
    members = [
        f"{_name(name, ':')} || "
        + within(within(_OR_NULL, _written(kind, is_binary)), f"struct_extract_at(_row, {at})")
        for at, (name, kind) in enumerate(datatype.fields, 1)
    ]
    written = f"CASE WHEN _row IS NOT NULL THEN {_enclosed('{', members, ',', '}')} END"
    return f"list_transform([$1], lambda _row: {written})[1]"


def _name(name: str, colon: str) -> str:
    return text_literal(json.dumps(name, ensure_ascii=False) + colon)


def _enclosed(opening: str, parts: list[str], comma: str, closing: str) -> str:
    if not parts:
        return f"'{opening}{closing}'"
    return f"'{opening}' || concat_ws('{comma}', {', '.join(parts)}) || '{closing}'"


def _colon(site: CallSite) -> str:
    if site.node.meta_get(ANY_LAYOUT):
        return ":"
    return ": " if _is_binary(site) else " : "


def _key(site: CallSite, at: int) -> str:
    """With its colon."""
    if (name := constant(site.operands[at])) is not None:
        return _name(name, _colon(site))
    datatype = site.given[at]
    if datatype and datatype.name in ("array", "record", "json", "jsonb"):
        raise Unsupported(f"a JSON key of type {datatype}", "cast it to text")
    string = _written(datatype, False)
    if datatype and not datatype.is_text:
        string = f"""'"' || trim({string}, '"') || '"'"""
    checked = f"coalesce({string}, error('a JSON key is null'))"
    return f"{within(checked, f'${at + 1}')} || '{_colon(site)}'"


def _value(site: CallSite, at: int) -> str:
    return within(within(_OR_NULL, _written(site.given[at], _is_binary(site))), f"${at + 1}")


def _to_json(site: CallSite) -> str:
    return within(_JSON, _written(site.given[0], _is_binary(site)))


def _build_array(site: CallSite) -> str:
    values = [_value(site, at) for at in range(len(site.operands))]
    return within(_JSON, _enclosed("[", values, ", ", "]"))


def _build_object(site: CallSite) -> str:
    if len(site.operands) % 2:
        raise Unsupported(f"{site.name} with a key that has no value", "give each key a value")
    places = range(0, len(site.operands), 2)
    values, comma = [_value(site, at + 1) for at in places], ", "
    if site.node.meta_get(ANY_LAYOUT):
        quicker = {"lineage.json_string": "lineage.json_escaped"}
        values, comma = [replace_tokens(value, quicker) for value in values], ","
    members = [f"{_key(site, at)} || {value}" for at, value in zip(places, values, strict=True)]
    return within(_JSON, _enclosed("{", members, comma, "}"))


def _gathered(site: CallSite) -> str:
    """The values of an aggregate as a list. Its own DISTINCT knows only the text of a jsonb."""
    datatype, order = site.given[0], modifier(site.node, exp.Order)
    if not (datatype and datatype.name == "jsonb" and modifier(site.node, exp.Distinct)):
        return "array_agg{$1}"
    sort = order.expressions[0].args if order else {}
    if bool(sort.get("desc")) != bool(sort.get("nulls_first")):
        raise Unsupported("distinct jsonb values with NULLS FIRST or LAST", "leave those words out")
    items = "lineage.jsonb_distinct(array_agg{$1})"
    return f"list_reverse({items})" if sort.get("desc") else items


def _array_of_rows(site: CallSite) -> str:
    datatype = site.given[0]
    items = within(each(_written(datatype, _is_binary(site))), _gathered(site))
    if datatype and datatype.name in ("array", "record") and not _is_binary(site):
        return within(_JSON, f"lineage.json_lines({items})")
    return within(_JSON, f"lineage.json_array({items}, ', ')")


def _object_of_rows(site: CallSite) -> str:
    member = site.writer.fill(f"{_key(site, 0)} || {_value(site, 1)}", *site.converted())
    site.operands, site.wanted = [member], [None]
    members = "lineage.join_texts(array_agg{$1}, ', ')"
    space = "" if _is_binary(site) else " "
    return within(_JSON, f"'{{{space}' || {members} || '{space}}}'")


def _as_text(site: CallSite) -> str:
    wanted = site.wanted[0]
    return (
        "lineage.jsonb_text($1)" if wanted and wanted.name == "jsonb" else "lineage.json_text($1)"
    )


def _taken(find: Callable[[CallSite], str]) -> Rule:
    """An operator or a function, and its twin that gives text."""

    def rule(site: CallSite) -> str:
        gives_text = site.name.endswith((">>", "_text"))
        return within(_as_text(site) if gives_text else _JSON, within(find(site), _TEXT))

    return rule


def _steps(site: CallSite) -> str:
    found = "$1"
    for number in range(2, len(site.operands) + 1):
        found = f"lineage.json_child({found}, ${number})"
    return found


def _members(site: CallSite) -> str:
    members = f"lineage.json_parts(lineage.json_of_kind({_TEXT}, 'object'))"
    return f"lineage.jsonb_members({members})" if _is_binary(site) else members


def _pairs(site: CallSite) -> str:
    value = within(
        _as_text(site) if site.name.endswith("_text") else _JSON, "lineage.json_value($1)"
    )
    return within(
        each(f"struct_pack(key := lineage.json_name($1), value := {value})"), _members(site)
    )


_ELEMENTS = f"lineage.json_parts(lineage.json_of_kind({_TEXT}, 'array'))"
_ELEMENT = "lineage.json_element($1, $2)"
# To jsonb, a plain value is an array of one.
_JSONB_ELEMENT = (
    "CASE WHEN $2 IN (0, -1) AND lineage.json_kind($1) NOT IN ('array', 'object') "
    f"THEN lineage.bare($1) ELSE {_ELEMENT} END"
)

RULES: RuleTable = {
    "-> ->>: json, text": _taken(lambda _: "lineage.json_member($1, $2)"),
    "-> ->>: jsonb, integer": _taken(lambda _: _JSONB_ELEMENT),
    "-> ->>: json, int": _taken(lambda _: _ELEMENT),
    "#> #>>: json, text[]": _taken(lambda _: "lineage.json_path($1, $2)"),
    "json_extract_path jsonb_extract_path": _taken(_steps),
    "json_extract_path_text jsonb_extract_path_text": _taken(_steps),
    "?: json, text": f"lineage.json_has({_TEXT}, $2)",
    "json_typeof jsonb_typeof": f"lineage.json_kind({_TEXT})",
    "json_array_length jsonb_array_length": f"CAST(len({_ELEMENTS}) AS INTEGER)",
    "json_array_elements jsonb_array_elements": f"CAST({_ELEMENTS} AS JSON[])",
    "json_array_elements_text jsonb_array_elements_text": (
        lambda site: within(each(_as_text(site)), _ELEMENTS)
    ),
    "json_object_keys jsonb_object_keys": (
        lambda site: within(each("lineage.json_name($1)"), _members(site))
    ),
    "json_each jsonb_each json_each_text jsonb_each_text": _pairs,
    "to_json to_jsonb": _to_json,
    "row_to_json array_to_json: record|array": _to_json,
    "json_build_array jsonb_build_array": _build_array,
    "json_build_object jsonb_build_object": _build_object,
    "array_agg: anynonarray": _gathered,
    "json_agg jsonb_agg": _array_of_rows,
    "json_object_agg jsonb_object_agg": _object_of_rows,
}
