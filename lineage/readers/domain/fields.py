"""Reading one object of the language against its known keys."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lineage.model import Diagnostics, did_you_mean, fault
from lineage.readers.domain.keys import KEY_PATTERNS, KEYS
from lineage.readers.yaml_document import Value

Facts = tuple[tuple[str, str], ...]


def fold(name: str) -> str:
    """A name as the model spells it: letter case and SQL's quotes make no difference."""
    return name.strip().replace('"', "").lower()


def name_in(value: Value) -> str:
    name = fold(value.text())
    if not name:
        raise fault("this name is empty", value.location, "write a name here")
    return name


def schema_in(value: Value) -> str:
    name = name_in(value)
    if "." in name:
        fix = "name the schema alone, without a database or a table"
        raise fault(f'"{name}" is not a schema\'s name', value.location, fix)
    return name


def one_or_more(value: Value) -> list[Value]:
    return value.items() if value.tag == "seq" else [value]


def choose(value: Value, words: Iterable[str]) -> str:
    """The one of these words that the value holds, in any letter case."""
    word, known = " ".join(value.text().lower().split()), list(words)
    if word not in known:
        listed = ", ".join(f'"{option}"' for option in known)
        fix = did_you_mean(word, known, f"write one of {listed}")
        raise fault(f'"{value.text()}" is not allowed here', value.location, fix)
    return word


@dataclass(slots=True)
class Fields:
    """The known keys of an object that have a value."""

    kind: str
    whole: Value
    values: dict[str, Value]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __getitem__(self, key: str) -> Value:
        if key not in self.values:
            fix = f'add "{key}". {KEYS[self.kind][key].description}'
            raise fault(f'the key "{key}" is missing', self.whole.location, fix)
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
        """A list of names, or one text that holds them between commas."""
        if key in self.values and self.values[key].tag == "str":
            return tuple(filter(None, map(fold, self.text(key).split(","))))
        return tuple(map(name_in, self.each(key)))

    def choice(self, key: str, default: str = "") -> str:
        if key not in self.values:
            return default
        words = KEYS[self.kind][key].shape["enum"]
        return choose(self.values[key], (word for word in words if word == word.lower()))

    def tags(self) -> tuple[str, ...]:
        return tuple(tag.text().strip() for tag in self.each("tags"))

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
    known, values = KEYS[kind], {}
    spellings: dict[str, str] = {}
    for key, item in value.pairs():
        written = key.text()
        name = written.lower()
        if name not in known and not any(re.match(p, name) for p in KEY_PATTERNS.get(kind, ())):
            fix = did_you_mean(name, known, f"remove it, or use one of: {', '.join(known)}")
            diagnostics.warn(f'the key "{written}" is not known here', key.location, fix)
        elif spellings.setdefault(name, written) != written:
            fix = "remove one; keys ignore letter case"
            diagnostics.error(f'the key "{written}" is repeated', key.location, fix)
        elif item.tag != "null":
            values[name] = item
    return Fields(kind, value, values)
