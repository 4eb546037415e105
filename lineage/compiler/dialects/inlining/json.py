"""JSON, which is held as its text."""

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.builtins.json import as_text, key
from lineage.compiler.dialects.rewriting.casts import each, output, within
from lineage.compiler.dialects.rewriting.site import Site, Table, refused
from lineage.model import DataType

_QUOTED = "json_string($1)"
_LIST = "('[' || list_join(list_transform($1, lambda _json: coalesce(_json, 'null')), ',') || ']')"
_AROUND_TEXT = {
    **dict.fromkeys(("text", "varchar", "char", "unknown", "date", "uuid", "interval"), _QUOTED),
    **dict.fromkeys(("smallint", "integer", "bigint", "json"), "$1"),
    **dict.fromkeys(("real", "double precision"), "lineage.json_float($1)"),
    **dict.fromkeys(("timestamp", "timestamptz"), "lineage.json_moment($1)"),
}
_OTHERS = {"boolean": "CAST($1 AS VARCHAR)", "jsonb": "$1", "numeric": "lineage.trimmed_number($1)"}


def _to_json(datatype: DataType | None) -> str:
    if datatype and datatype.element:
        return within(_LIST, each(_to_json(datatype.element)))
    if not datatype or datatype.name not in (*_AROUND_TEXT, *_OTHERS):
        raise Unsupported(f"a value of type {datatype or 'unknown'} in JSON")
    return _OTHERS.get(datatype.name) or within(_AROUND_TEXT[datatype.name], output(datatype))


def _members(site: Site) -> list[str]:
    return [f"coalesce({value}, 'null')" for value in site.holes(_to_json)]


def _object(site: Site) -> str:
    if len(site.operands) % 2:
        raise Unsupported(f"{site.name} with a key that has no value", "give each key a value")
    keys = [within(key(given), f"${at}") for at, given in enumerate(site.given, 1) if at % 2]
    pairs = (
        f"json_string({k}) || ':' || {v}" for k, v in zip(keys, _members(site)[1::2], strict=True)
    )
    return f"'{{' || list_join([{', '.join(pairs)}], ',') || '}}'" if keys else "'{}'"


def _array(site: Site) -> str:
    return f"'[' || list_join([{', '.join(_members(site))}], ',') || ']'" if site.given else "'[]'"


RULES: Table = {
    "->: json, text": "lineage.json_member($1, $2)",
    "->>: json, text": as_text("lineage.json_member($1, $2)"),
    "to_json to_jsonb array_to_json": lambda site: _to_json(site.given[0]),
    "json_build_object jsonb_build_object": _object,
    "json_build_array jsonb_build_array": _array,
    "json_agg jsonb_agg": lambda site: within(
        _LIST, within(each(_to_json(site.given[0])), "array_agg{$1}")
    ),
    "row_to_json json_object_agg jsonb_object_agg": refused,
}
