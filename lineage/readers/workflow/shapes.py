"""The several ways in which CWL lets one thing be written."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lineage.model import Location, fault
from lineage.readers.yaml_document import Value

Fields = Mapping[str, Value]

_DEEPEST = 6


class Entry(NamedTuple):
    name: str
    location: Location
    fields: Fields


def short_name(identifier: str) -> str:
    """The last part of an id, which a packed file writes as `#main/step/input`."""
    return identifier.rpartition("#")[2].rpartition("/")[2]


def entries(value: Value | None, shorthand: str) -> list[Entry]:
    """From a list of mappings with an `id`, or from a mapping by id.

    In the latter, a value that is not a mapping stands for the field `shorthand`.
    """
    found: dict[str, Entry] = {}
    for entry in _entries(value, shorthand) if value else ():
        if found.setdefault(entry.name, entry) is not entry:
            fix = f"rename it, or the one on line {found[entry.name].location.line}"
            raise fault(f'the id "{entry.name}" is repeated', entry.location, fix)
    return list(found.values())


def _entries(value: Value, shorthand: str) -> Iterator[Entry]:
    if value.tag != "seq":
        for key, item in value.pairs():
            fields = item.mapping() if item.tag == "map" else {shorthand: item}
            yield Entry(short_name(key.text()), key.location, fields)
        return
    for item in value.items():
        fields = item.mapping() if item.tag == "map" else {"id": item}
        if not text(fields, "id"):
            raise fault("this entry has no id", item.location, "add `id: NAME` to it")
        yield Entry(short_name(text(fields, "id")), item.location, fields)


def listed(value: Value | None) -> list[Value]:
    """One value or a list of them."""
    if value is None or value.tag == "null":
        return []
    return value.items() if value.tag == "seq" else [value]


def text(fields: Fields, key: str) -> str:
    return fields[key].text() if key in fields else ""


def description(fields: Fields) -> str:
    """The label, and then the documentation. What `$include` names is not read."""
    parts = (part for key in ("label", "doc") for part in listed(fields.get(key)))
    return "\n\n".join(part.text().strip() for part in parts if part.tag != "map")


def type_text(value: Value | None, depth: int = 0) -> str:
    """As CWL abbreviates it: `File?`, `string[]`."""
    if value is None or depth > _DEEPEST:
        return ""
    if value.tag == "map":
        fields = value.mapping()
        if "items" not in fields:
            return type_text(fields.get("type"), depth + 1)
        items = type_text(fields["items"], depth + 1)
        return f"({items})[]" if "|" in items else f"{items}[]"
    if value.tag == "seq":
        kinds = dict.fromkeys(type_text(item, depth + 1) for item in value.items())
        return " | ".join(kind for kind in kinds if kind != "null") + "?" * ("null" in kinds)
    return short_name(value.text()) or "null"


def values(value: Value | None) -> tuple[str, ...]:
    """A default, in short. A local file is shown without its folders."""
    return tuple(map(_shown, listed(value)))


def _shown(value: Value) -> str:
    if value.tag == "seq":
        return "[…]"
    if value.tag != "map":
        return value.text()
    fields = value.mapping()
    if text(fields, "class") not in ("File", "Directory"):
        return "{…}"
    place = text(fields, "location") or text(fields, "path") or text(fields, "class")
    is_remote = "://" in place and not place.startswith("file:")
    return place if is_remote else place.rstrip("/").rpartition("/")[2]
