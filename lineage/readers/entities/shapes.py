"""The shapes of values. Each reads a YAML value, and describes itself as JSON Schema."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from lineage.model import Diagnostics, LineageError, Location, did_you_mean
from lineage.model.refusals import SpecParseError
from lineage.readers.yaml_document import Value

Schema = dict[str, Any]


class Word(str):
    """A scalar as it was typed, with its place."""

    at: Location

    @classmethod
    def of(cls, value: Value) -> Self:
        return cls.placed(value.text(), value.location)

    @classmethod
    def placed(cls, text: object, at: Location) -> Self:
        word = cls(text)
        word.at = at
        return word


class Entries(dict[str, Any]):
    """The keys of an object that were read without fault."""

    at: Location
    is_whole = True
    """False if an item of one of its lists was faulty, and is left out."""


class Shape(NamedTuple):
    schema: Schema
    read: Callable[[Value, Diagnostics], Any]
    """Raises LineageError; with no diagnostics in it, if they were all reported."""


@dataclass(frozen=True, slots=True)
class Key:
    shape: Shape
    description: str
    required: bool = False


def text(pattern: str = r"(?s).*\S.*", wanted: str = "some text") -> Shape:
    def read(value: Value, _: Diagnostics) -> Word:
        word = Word.of(value)
        if not re.fullmatch(pattern, word) or "\0" in word:
            raise SpecParseError.of(f'"{word}" is not allowed here', word.at, f"write {wanted}")
        return word

    shown = {} if pattern.startswith("(?s)") else {"pattern": f"^(?:{pattern})$"}
    return Shape({"type": "string", **shown}, read)


def choice(*words: str, refused: Mapping[str, str] | None = None) -> Shape:
    """`refused` gives the fix for each word that the language has, and we do not."""

    def read(value: Value, _: Diagnostics) -> Word:
        word = Word.of(value)
        if refused and word in refused:
            raise SpecParseError.of(f'"{word}" is not supported', word.at, refused[word])
        if word not in words:
            fix = did_you_mean(word, words, f"write one of: {', '.join(words)}")
            raise SpecParseError.of(f'"{word}" is not allowed here', word.at, fix)
        return word

    return Shape({"enum": list(words)}, read)


def whole(least: int = 0, most: int = 2**31 - 1) -> Shape:
    def read(value: Value, _: Diagnostics) -> int:
        written = value.text()
        if not re.fullmatch(r"[0-9]{1,10}", written) or not least <= int(written) <= most:
            limit = f"from {least} to {most:,}" if least < most else f"that is {least}"
            fix = f"write a whole number {limit}"
            raise SpecParseError.of(f'"{written}" is not allowed here', value.location, fix)
        return int(written)

    return Shape({"type": "integer", "minimum": least, "maximum": most}, read)


def exact(inner: Shape) -> Shape:
    """Other readers of YAML round a fraction that is not quoted."""

    def read(value: Value, diagnostics: Diagnostics) -> Any:
        if value.tag == "float":
            fix = f'write it in quotes: "{value.text()}"'
            raise SpecParseError.of("a fraction must be quoted", value.location, fix)
        return inner.read(value, diagnostics)

    return Shape({"type": ["string", "integer", "boolean"]}, read)


def _scalar(value: Value, diagnostics: Diagnostics) -> Any:
    if value.tag == "null":
        raise SpecParseError.of("this value is missing", value.location, 'write one, or ""')
    return text("(?s).*").read(value, diagnostics)


SCALAR = Shape({"type": ["string", "number", "boolean"]}, _scalar)
FLAG = Shape({"type": "boolean"}, lambda value, _: value.flag())


class Items(list[Any]):
    is_whole = True


def list_of(item: Shape, *, least: int = 0, lenient: bool = False) -> Shape:
    """A `lenient` list goes on without its faulty items."""

    def read(value: Value, diagnostics: Diagnostics) -> Items:
        given, found = value.items(), Items()
        if len(given) < least:
            raise SpecParseError.of("this list is empty", value.location, "add an item")
        for one in given:
            with diagnostics.collecting():
                found.append(item.read(one, diagnostics))
        found.is_whole = len(found) == len(given)
        if not (found.is_whole or lenient):
            raise LineageError
        return found

    return Shape({"type": "array", "items": item.schema, "minItems": least}, read)


def named(name: Shape, item: Shape, *, least: int = 0, lenient: bool = False) -> Shape:
    """Items by name. A `lenient` mapping holds None for each that is faulty."""

    def read(value: Value, diagnostics: Diagnostics) -> dict[Word, Any]:
        found: dict[Word, Any] = {Word.of(key): None for key, _ in value.pairs()}
        if len(found) < least:
            raise SpecParseError.of("this has no entries", value.location, "add one")
        for key, one in value.pairs():
            with diagnostics.collecting():
                word = name.read(key, diagnostics)
                found[word] = item.read(one, diagnostics)
        if None in found.values() and not lenient:
            raise LineageError
        return found

    schema = {"type": "object", "propertyNames": name.schema, "additionalProperties": item.schema}
    return Shape(schema, read)


@dataclass(frozen=True)
class Object:
    title: str
    keys: Mapping[str, Key]
    refused: Mapping[str, str] = field(default_factory=dict)
    """The fix for each key that the language has, and we do not."""

    @property
    def shape(self) -> Shape:
        schema = {
            "type": "object",
            "properties": {
                name: {"description": key.description, **key.shape.schema}
                for name, key in self.keys.items()
            },
            "required": [name for name, key in self.keys.items() if key.required],
            "additionalProperties": False,
        }
        return Shape(schema, self.read)

    def read(self, value: Value, diagnostics: Diagnostics) -> Entries:
        entries, wanted = Entries(), {name for name, key in self.keys.items() if key.required}
        entries.at = value.location
        given = {key.text() for key, item in value.pairs() if item.tag != "null"}
        for key, item in value.pairs():
            name = key.text()
            with diagnostics.collecting():
                if name not in self.keys:
                    entries.is_whole = False
                    raise self._unknown(name, key.location)
                if name in given:
                    wanted.add(name)
                    entries[name] = self.keys[name].shape.read(item, diagnostics)
                    entries.is_whole &= getattr(entries[name], "is_whole", True)
        for name in sorted(wanted - given):
            fix = f'add "{name}". {self.keys[name].description}'
            diagnostics.error(f'{self.title} lacks the key "{name}"', entries.at, fix)
        if wanted - entries.keys():
            raise LineageError
        return entries

    def _unknown(self, name: str, at: Location) -> LineageError:
        if name in self.refused:
            return SpecParseError.of(f'the key "{name}" is not supported', at, self.refused[name])
        fix = did_you_mean(name, self.keys, f"remove it; the keys are: {', '.join(self.keys)}")
        return SpecParseError.of(f'{self.title} has no key "{name}"', at, fix)


def one_of(objects: Mapping[str, Object], pick: Callable[[Value, Diagnostics], str]) -> Shape:
    def read(value: Value, diagnostics: Diagnostics) -> Entries:
        return objects[pick(value, diagnostics)].read(value, diagnostics)

    return Shape({"anyOf": [one.shape.schema for one in objects.values()]}, read)
