"""JSON whose numbers keep their digits, as no float would."""

import json
from collections import Counter
from typing import Any


class Number(str):
    """A JSON number, as written."""


class RepeatedKey(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


loads = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_object
).decode
_dump_plain = json.JSONEncoder(ensure_ascii=False, default=str).encode


def dumps(value: Any) -> str:
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, dict):
        members = (f"{_dump_plain(str(key))}:{dumps(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(dumps, value)) + "]"
    return _dump_plain(value)


def as_text(value: Any) -> str | None:
    """A string or a number as it is, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else dumps(value)
