"""The several ways in which CWL lets one thing be written."""

from collections.abc import Iterator
from dataclasses import dataclass

from lineage.model import Location, fault
from lineage.readers.workflow.directives import Part

_DEEPEST = 6


@dataclass(frozen=True, slots=True)
class Entry:
    """An input, an output or a step."""

    name: str
    location: Location
    part: Part
    shorthand: str
    """The field that `part` stands for, if it is not a mapping."""

    def unfollowed(self, key: str) -> Part:
        if self.part.is_map:
            return self.part.unfollowed(key)
        return self.part if key == self.shorthand else self.part.null()

    def __getitem__(self, key: str) -> Part:
        return self.unfollowed(key).followed()


def short_name(identifier: str) -> str:
    """The last part of an id, which a packed file writes as `#main/step/input`."""
    return identifier.rpartition("#")[2].rpartition("/")[2]


def entries(part: Part, shorthand: str) -> list[Entry]:
    """From a list of mappings with an `id`, or from a mapping by id."""
    found: dict[str, Entry] = {}
    for entry in _entries(part, shorthand):
        if found.setdefault(entry.name, entry) is not entry:
            fix = f"rename it, or the one at {found[entry.name].location}"
            raise fault(f'the id "{entry.name}" is repeated', entry.location, fix)
    return list(found.values())


def _entries(part: Part, shorthand: str) -> Iterator[Entry]:
    if not part.is_list:
        for key, (at, item) in part.written().items():
            yield Entry(short_name(key), at, item.followed(), shorthand)
        return
    for item in part.items():
        if not (name := (item["id"] if item.is_map else item).text()):
            raise fault("this entry has no id", item.location, "add `id: NAME` to it")
        yield Entry(short_name(name), item.location, item, "id")


def description(subject: Part | Entry) -> str:
    """The label, and then the documentation."""
    parts = (part for key in ("label", "doc") for part in subject[key].items())
    return "\n\n".join(part.text().strip() for part in parts)


def type_text(part: Part, depth: int = 0) -> str:
    """As CWL abbreviates it: `File?`, `string[]`."""
    if depth > _DEEPEST or not (part or depth):
        return ""
    if part.is_map:
        if not part["items"]:
            return type_text(part["type"], depth + 1)
        items = type_text(part["items"], depth + 1)
        return f"({items})[]" if "|" in items else f"{items}[]"
    if part.is_list:
        kinds = dict.fromkeys(type_text(item, depth + 1) for item in part.items())
        return " | ".join(kind for kind in kinds if kind != "null") + "?" * ("null" in kinds)
    return short_name(part.text()) or "null"


def values(part: Part) -> tuple[str, ...]:
    """A default, in short. A local file is shown without its folders."""
    return tuple(map(_shown, part.items()))


def _shown(part: Part) -> str:
    if part.is_list:
        return "[…]"
    if not part.is_map:
        return part.text()
    if part["class"].value.node.value not in ("File", "Directory"):
        return "{…}"
    place = (part["location"] or part["path"] or part["class"]).text()
    is_remote = "://" in place and not place.startswith("file:")
    return place if is_remote else place.rstrip("/").rpartition("/")[2]
