"""JSON. DuckDB keeps json and jsonb alike, as text."""

import re
from collections.abc import Callable, Mapping

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.casts import each, output, within
from lineage.compiler.dialects.rewriting.site import Rule, Site, Table
from lineage.compiler.dialects.rewriting.templates import constant, text_literal
from lineage.model import DataType

_AS_TEXT = "lineage.json_text($1)"


def _object(datatype: DataType) -> str:
    members = (
        f"{text_literal(name)}, {within(to_json(kind), f'struct_extract_at(_row, {at})')}"
        for at, (name, kind) in enumerate(datatype.fields, 1)
    )
    written = f"CASE WHEN _row IS NOT NULL THEN json_object({', '.join(members)}) END"
    return f"list_transform([$1], lambda _row: {written})[1]"


_TO_JSON: Mapping[str, str | Callable[[DataType], str]] = {
    **dict.fromkeys(("text", "varchar", "boolean", "date", "time", "uuid"), "to_json($1)"),
    **dict.fromkeys(("smallint", "integer", "bigint"), "to_json($1)"),
    **dict.fromkeys(("json", "jsonb"), "$1"),
    **dict.fromkeys(("char", "interval"), lambda datatype: f"to_json({output(datatype)})"),
    **dict.fromkeys(("real", "double precision"), lambda t: f"lineage.json_float({output(t)})"),
    "array": lambda datatype: f"to_json({each(to_json(datatype.element))})",
    "numeric": "CAST(lineage.trimmed_number($1) AS JSON)",
    "record": _object,
    "timestamp": "lineage.json_moment($1)",
    "timestamptz": "lineage.json_moment($1)",
    "unknown": "to_json(CAST($1 AS VARCHAR))",
}


def to_json(datatype: DataType | None) -> str:
    rule = _TO_JSON.get(datatype.name) if datatype else None
    if not datatype or not rule:
        raise Unsupported(f"a value of type {datatype or 'unknown'} in JSON")
    return rule if isinstance(rule, str) else rule(datatype)


def key(datatype: DataType | None) -> str:
    text = "CAST($1 AS VARCHAR)" if datatype and datatype.name == "boolean" else output(datatype)
    return f"coalesce({text}, error('a JSON key is null'))"


def _member(site: Site) -> str:
    name = constant(site.operands[1])
    if name and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return f"json_extract($1, '$.{name}')"
    return "lineage.json_member($1, $2)"


def _path(site: Site) -> str:
    steps = ", ".join(f"${number}" for number in range(2, len(site.operands) + 1))
    return f"lineage.json_path($1, [{steps}])"


def as_text(rule: Rule) -> Rule:
    return lambda site: within(_AS_TEXT, rule if isinstance(rule, str) else rule(site))


def _build_object(site: Site) -> str:
    keys, values = site.holes(lambda _: "$1")[::2], site.holes(to_json)[1::2]
    if len(keys) != len(values):
        raise Unsupported(f"{site.name} with a key that has no value", "give each key a value")
    names = [
        hole if constant(site.operands[2 * at]) else within(key(site.given[2 * at]), hole)
        for at, hole in enumerate(keys)
    ]
    return f"json_object({', '.join(f'{k}, {v}' for k, v in zip(names, values, strict=True))})"


def _pairs(keys: str, value: str) -> str:
    member = within(value, "lineage.json_member($1, _key)")
    return f"list_transform({keys}, lambda _key: struct_pack(key := _key, value := {member}))"


_KEYS = "json_keys(lineage.json_of_type($1, 'OBJECT'))"
_SORTED_KEYS = f"lineage.jsonb_order({_KEYS})"
_ELEMENTS = "lineage.json_elements(lineage.json_of_type($1, 'ARRAY'))"
_ELEMENT = "lineage.json_element($1, $2)"
# To jsonb, a plain value is an array of one.
_JSONB_ELEMENT = (
    "CASE WHEN $2 IN (0, -1) AND lineage.json_kind($1) NOT IN ('array', 'object') "
    f"THEN $1 ELSE {_ELEMENT} END"
)

RULES: Table = {
    "->: json, text": _member,
    "->>: json, text": as_text(_member),
    "->: jsonb, integer": _JSONB_ELEMENT,
    "->>: jsonb, integer": as_text(_JSONB_ELEMENT),
    "->: json, int": _ELEMENT,
    "->>: json, int": as_text(_ELEMENT),
    "#>: json, text[]": "lineage.json_path($1, $2)",
    "#>>: json, text[]": as_text("lineage.json_path($1, $2)"),
    "json_extract_path jsonb_extract_path": _path,
    "json_extract_path_text jsonb_extract_path_text": as_text(_path),
    "?: json, text": "lineage.json_has($1, $2)",
    "json_typeof jsonb_typeof": "lineage.json_kind($1)",
    "json_array_length jsonb_array_length": f"CAST(len({_ELEMENTS}) AS INTEGER)",
    "json_array_elements jsonb_array_elements": _ELEMENTS,
    "json_array_elements_text jsonb_array_elements_text": within(each(_AS_TEXT), _ELEMENTS),
    "json_object_keys": _KEYS,
    "jsonb_object_keys": _SORTED_KEYS,
    "json_each": _pairs(_KEYS, "$1"),
    "jsonb_each": _pairs(_SORTED_KEYS, "$1"),
    "json_each_text": _pairs(_KEYS, _AS_TEXT),
    "jsonb_each_text": _pairs(_SORTED_KEYS, _AS_TEXT),
    "to_json to_jsonb": lambda site: to_json(site.given[0]),
    "row_to_json array_to_json: record|array": lambda site: to_json(site.given[0]),
    "json_build_array jsonb_build_array": lambda s: f"json_array({', '.join(s.holes(to_json))})",
    "json_build_object jsonb_build_object": _build_object,
}
