"""One object of the language. Its keys ignore letter case, and an unknown one is a warning."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from lineage.model import Diagnostic, Diagnostics, LineageError, fault
from lineage.readers.domain.keys import DECIDING, OBJECTS
from lineage.readers.shapes import name_in, names_in, one_or_more
from lineage.readers.yaml_document import Value

Facts = tuple[tuple[str, str], ...]


def schema_in(value: Value) -> str:
    name = name_in(value)
    if "." in name:
        fix = "name the schema alone, without a database or a table"
        raise fault(f'"{name}" is not a schema\'s name', value.location, fix)
    return name


@dataclass(slots=True)
class Fields:
    """The known keys of an object that have a value."""

    kind: str
    whole: Value
    values: dict[str, Value]
    misspelt: tuple[Diagnostic, ...] = ()
    """The warnings of unknown keys that were likely meant to decide rows or tags."""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __getitem__(self, key: str) -> Value:
        if key not in self.values:
            raise LineageError(OBJECTS[self.kind].missing(key, self.whole.location))
        return self.values[key]

    def text(self, key: str) -> str:
        return self.values[key].text().strip() if key in self.values else ""

    def flag(self, key: str) -> bool:
        return key in self.values and self.values[key].flag()

    def each(self, key: str) -> list[Value]:
        return one_or_more(self.values[key]) if key in self.values else []

    def pairs(self, key: str) -> list[tuple[Value, Value]]:
        return self.values[key].pairs() if key in self.values else []

    def names(self, key: str) -> tuple[str, ...]:
        return names_in(self.values[key]) if key in self.values else ()

    def read(self, key: str, default: Any = None) -> Any:
        """What the key's own shape makes of its value."""
        if key not in self.values:
            return default
        return OBJECTS[self.kind].keys[key].shape.read(self.values[key], Diagnostics())

    def prose(self) -> tuple[str, Facts]:
        """The description, and the other facts that stand beside its text."""
        texts, facts = [], []
        for key in ("description", "doc"):
            value = self.values.get(key)
            if value and value.tag != "map":
                texts.append(_words(value))
            elif value:
                entries = {label.text(): _words(fact) for label, fact in value.pairs()}
                texts.append(entries.pop("text", ""))
                facts += [fact for fact in entries.items() if fact[1]]
        return "\n\n".join(filter(None, texts)), tuple(facts)


def _words(value: Value) -> str:
    tag = value.tag
    if tag == "seq":
        return ", ".join(item.text() for item in value.items())
    if tag == "map":
        return ", ".join(f"{key}: {item.text()}" for key, item in value.mapping().items())
    return value.text().strip()


def read_fields(kind: str, value: Value, diagnostics: Diagnostics) -> Fields:
    """Warns of each key that an object of this kind does not have."""
    known, values, misspelt = OBJECTS[kind], {}, []
    spellings: dict[str, str] = {}
    for key, item in value.pairs():
        written = key.text()
        name = written.lower()
        if name not in known.keys and not any(re.match(p, name) for p in known.patterns):
            warning = replace(known.unknown(written, key.location), severity="warning")
            diagnostics.add(warning)
            nearest = get_close_matches(name, known.keys, n=1, cutoff=0.75)
            if kind == "create" or DECIDING.intersection(nearest):
                misspelt.append(warning)
        elif spellings.setdefault(name, written) != written:
            fix = "remove one; keys ignore letter case"
            diagnostics.error(f'the key "{written}" is repeated', key.location, fix)
        elif item.tag != "null":
            values[name] = item
    return Fields(kind, value, values, tuple(misspelt))
