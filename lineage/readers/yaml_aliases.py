"""A bound on what YAML aliases expand to: a few lines can stand for billions of values."""

import re

import yaml

from lineage.model import Location, fault
from lineage.readers.definitions import SourceFile

MOST_FROM_ALIASES = 2_000_000
_CHARACTERS_PER_VALUE = 25
"""A long text costs as much as many values."""

_ANCHOR = re.compile(r"&[\w-]")


def check_aliases(file: SourceFile) -> None:
    """Raises LineageError past the limit, and YAMLError for bad YAML."""
    if not _ANCHOR.search(file.text):
        return  # most files need no second parse
    values = repeated = 0
    sizes: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(file.text, yaml.CSafeLoader):
        problem = None
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor or "", 1)
            values, repeated = values + size, repeated + size
            if any(anchor == event.anchor for anchor, _ in open_collections):
                problem = f"*{event.anchor} is inside the value that it stands for"
            elif repeated > MOST_FROM_ALIASES:
                problem = f"aliases stand for more than {MOST_FROM_ALIASES:,} values, the limit"
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor or ""] = values - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = size = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            values += size
        if problem:
            line = event.start_mark.line + 1 if event.start_mark else 0
            raise fault(problem, Location(file.name, line), "write the values out more plainly")
