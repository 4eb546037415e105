"""The keys of a YAML language, and the shapes of their values.

A shape reads a value, and describes itself as JSON Schema. So one table of keys gives a language
its checks, its messages and its support in editors.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from lineage.model import (
    Diagnostic,
    Diagnostics,
    LineageError,
    Loading,
    Location,
    did_you_mean,
    fault,
)
from lineage.model.loading import Field
from lineage.readers.yaml import Value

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

    is_whole = True
    """False if an item of one of its lists was faulty, and is left out."""

    def __init__(self, at: Location, **values: Any) -> None:
        super().__init__(values)
        self.at = at


class Shape(NamedTuple):
    schema: Schema
    read: Callable[[Value, Diagnostics], Any] = lambda value, _: value
    """Raises LineageError; with no diagnostics in it, if they were all reported.

    Without one, the value is left to the reader of the object that holds it.
    """


class Key(NamedTuple):
    shape: Shape
    description: str
    required: bool = False


def text(pattern: str = r"(?s).*\S.*", wanted: str = "some text") -> Shape:
    def read(value: Value, _: Diagnostics) -> Word:
        word = Word.of(value)
        if not re.fullmatch(pattern, word) or "\0" in word:
            raise fault(f'"{word}" is not allowed here', word.at, f"write {wanted}")
        return word

    shown = {} if pattern.startswith("(?s)") else {"pattern": f"^(?:{pattern})$"}
    return Shape({"type": "string", **shown}, read)


def choice(*words: str, refused: Mapping[str, str] | None = None) -> Shape:
    """`refused` gives the fix for each word that the language has, and we do not."""

    def read(value: Value, _: Diagnostics) -> Word:
        word = Word.of(value)
        if refused and word in refused:
            raise fault(f'"{word}" is not supported', word.at, refused[word])
        if word not in words:
            raise _none_of(words, word)
        return word

    return Shape({"enum": list(words)}, read)


def word_of(*words: str, synonyms: Mapping[str, str] | None = None) -> Shape:
    """A choice in any letter case. It gives one of `words`, for which `synonyms` may stand."""
    meanings = {word: word for word in words} | dict(synonyms or {})

    def read(value: Value, _: Diagnostics) -> str:
        word = " ".join(value.text().lower().split())
        if word not in meanings:
            raise _none_of(words, Word.of(value))
        return meanings[word]

    spellings = (s for w in meanings for s in (w, int(w) if w.isdecimal() else w.upper()))
    return Shape({"enum": list(dict.fromkeys(spellings))}, read)


def _none_of(words: Collection[str], given: Word) -> LineageError:
    listed = ", ".join(f'"{word}"' for word in words)
    fix = did_you_mean(given, words, f"write one of {listed}")
    return fault(f'"{given}" is not allowed here', given.at, fix)


def whole(least: int = 0, most: int = 2**31 - 1) -> Shape:
    def read(value: Value, _: Diagnostics) -> int:
        written = value.text()
        if not re.fullmatch(r"[0-9]{1,10}", written) or not least <= int(written) <= most:
            limit = f"from {least} to {most:,}" if least < most else f"that is {least}"
            fix = f"write a whole number {limit}"
            raise fault(f'"{written}" is not allowed here', value.location, fix)
        return int(written)

    return Shape({"type": "integer", "minimum": least, "maximum": most}, read)


def exact(inner: Shape) -> Shape:
    """Other readers of YAML round a fraction that is not quoted."""

    def read(value: Value, diagnostics: Diagnostics) -> Any:
        if value.tag == "float":
            fix = f'write it in quotes: "{value.text()}"'
            raise fault("a fraction must be quoted", value.location, fix)
        return inner.read(value, diagnostics)

    return Shape({"type": ["string", "integer", "boolean"]}, read)


TEXT = text()
_ANY_TEXT = text("(?s).*")


def _scalar(value: Value, diagnostics: Diagnostics) -> Any:
    if value.tag == "null":
        raise fault("this value is missing", value.location, 'write one, or ""')
    return _ANY_TEXT.read(value, diagnostics)


SCALAR = Shape({"type": ["string", "number", "boolean"]}, _scalar)
FLAG = Shape({"type": "boolean"}, lambda value, _: value.flag())
NULL = Shape({"type": "null"})


def either(*shapes: Shape) -> Shape:
    return Shape({"anyOf": [shape.schema for shape in shapes]})


class Items(list[Any]):
    """The items of a list that were read without fault."""

    is_whole = True


def list_of(item: Shape, *, least: int = 0, lenient: bool = False) -> Shape:
    """A `lenient` list goes on without its faulty items."""

    def read(value: Value, diagnostics: Diagnostics) -> Items:
        given, found = value.items(), Items()
        if len(given) < least:
            raise fault("this list is empty", value.location, "add an item")
        for one in given:
            with diagnostics.collecting():
                found.append(item.read(one, diagnostics))
        found.is_whole = len(found) == len(given)
        if not (found.is_whole or lenient):
            raise LineageError
        return found

    return Shape({"type": "array", "items": item.schema, "minItems": least}, read)


def one_or_more(value: Value) -> list[Value]:
    return value.items() if value.tag == "seq" else [value]


def fold(name: str) -> str:
    """A name as the model spells it: letter case and SQL's quotes make no difference."""
    return name.strip().replace('"', "").lower()


def name_in(value: Value) -> str:
    name = fold(value.text())
    if not name or "\0" in name:
        raise fault(f'"{name}" is not a name', value.location, "write a name here")
    return name


def names_in(value: Value) -> tuple[str, ...]:
    """A list of names, or one text that holds them between commas."""
    if value.tag == "str":
        return tuple(filter(None, map(fold, value.text().split(","))))
    return tuple(map(name_in, one_or_more(value)))


TEXTS = Shape(
    either(TEXT, list_of(TEXT)).schema,
    lambda value, _: tuple(one.text().strip() for one in one_or_more(value)),
)
NAMES = Shape(TEXTS.schema, lambda value, _: names_in(value))
OWNED = {
    "tags": Key(TEXTS, "Labels, such as `pii`."),
    "owner": Key(TEXT, "Who answers for it."),
}


def named(name: Shape, item: Shape, *, least: int = 0, lenient: bool = False) -> Shape:
    """Items by name. A `lenient` mapping holds None for each that is faulty."""

    def read(value: Value, diagnostics: Diagnostics) -> dict[Word, Any]:
        found: dict[Word, Any] = {Word.of(key): None for key, _ in value.pairs()}
        if len(found) < least:
            raise fault("this has no entries", value.location, "add one")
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
    """A mapping with known keys."""

    title: str
    keys: Mapping[str, Key]
    refused: Mapping[str, str] = field(default_factory=dict)
    """The fix for each key that the language has, and we do not."""
    patterns: Mapping[str, Key] = field(default_factory=dict)
    """Further keys, by regular expression. `read` does not take them."""

    @property
    def shape(self) -> Shape:
        schema = {
            "type": "object",
            "properties": _properties(self.keys),
            "patternProperties": _properties(self.patterns),
            "required": [name for name, key in self.keys.items() if key.required],
            "additionalProperties": False,
        }
        return Shape(schema, self.read)

    def read(self, value: Value, diagnostics: Diagnostics) -> Entries:
        """Raises an empty LineageError if a required or a given key is faulty."""
        entries = Entries(value.location)
        wanted = {name for name, key in self.keys.items() if key.required}
        given = {key_name(key) for key, item in value.pairs() if is_given(key, item)}
        for key, item in value.pairs():
            name = key_name(key)
            with diagnostics.collecting():
                if name not in self.keys:
                    entries.is_whole = False
                    raise LineageError(self.unknown(name, key.location))
                if name in given:
                    wanted.add(name)
                    entries[name] = self.keys[name].shape.read(item, diagnostics)
                    entries.is_whole &= getattr(entries[name], "is_whole", True)
        for name in sorted(wanted - given):
            diagnostics.add(self.missing(name, entries.at))
        if wanted - entries.keys():
            raise LineageError
        return entries

    def missing(self, name: str, at: Location) -> Diagnostic:
        fix = f'add "{name}". {self.keys[name].description}'
        return Diagnostic(f'{self.title} lacks the key "{name}"', at, fix)

    def unknown(self, name: str, at: Location) -> Diagnostic:
        if name in self.refused:
            return Diagnostic(f'the key "{name}" is not supported', at, self.refused[name])
        fix = did_you_mean(name, self.keys, f"remove it; the keys are: {', '.join(self.keys)}")
        return Diagnostic(f'{self.title} has no key "{name}"', at, fix)


def key_name(key: Value) -> str:
    """YAML takes the key `null` for nothing."""
    return key.text() or str(key.node.value)


def is_given(key: Value, value: Value) -> bool:
    return value.tag != "null" or (key_name(key) == "null" and bool(value.node.value))


def _properties(keys: Mapping[str, Key]) -> Schema:
    """A key without a value counts as absent."""
    return {
        name: {
            "description": key.description,
            **(key.shape if key.required else either(key.shape, NULL)).schema,
        }
        for name, key in keys.items()
    }


def one_of(objects: Mapping[str, Object], pick: Callable[[Value, Diagnostics], str]) -> Shape:
    def read(value: Value, diagnostics: Diagnostics) -> Entries:
        return objects[pick(value, diagnostics)].read(value, diagnostics)

    return Shape(either(*(one.shape for one in objects.values())).schema, read)


def schema_file(title: str, schema: Schema) -> Schema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **schema}


_QUOTINGS = ("minimal", "all", "nonnumeric", "none")
"""In the order of their numbers."""
_QUOTING = word_of(
    *_QUOTINGS,
    "backslash",
    synonyms={
        spelling: word
        for number, word in enumerate(_QUOTINGS)
        for spelling in (f"quote_{word}", str(number))
    },
)


def _encoding(value: Value, _: Diagnostics) -> str:
    try:
        "a".encode(value.text())
    except (LookupError, ValueError):
        fix = "write one such as utf-8, utf-16 or windows-1252"
        raise fault(f'"{value.text()}" is not a text encoding', value.location, fix) from None
    return value.text()


def _delimiter(value: Value, _: Diagnostics) -> str:
    delimiter = "\t" if value.text().lower() in ("\\t", "tab") else value.text()
    if len(delimiter) != 1 or delimiter in '\r\n"':
        fix = 'write one character in quotes, such as ";" or "\\t"'
        raise fault(f'"{value.text()}" cannot be a delimiter', value.location, fix)
    return delimiter


def _date_format(value: Value, _: Diagnostics) -> str:
    if "%" not in value.text():
        fix = 'write a strptime format in quotes, such as "%d/%m/%Y"'
        raise fault(f'"{value.text()}" is not a date format', value.location, fix)
    return value.text()


def _layout(value: Value, _: Diagnostics) -> tuple[Field, ...]:
    fields, at = [], value.location
    try:
        for name, place in value.pairs():
            at = place.location
            fields.append(Field.at(name_in(name), place.text()))
    except (ValueError, LineageError):
        fix = "write each field's first and last position, from 1: {id: 1-5, paid: 6-13 .2}"
        raise fault("this is no layout of fields", at, fix) from None
    return tuple(fields)


LAYOUT = {
    "files": Key(TEXTS, "Globs under the data folder; `{table}` stands for the table's name."),
    "header": Key(FLAG, "Whether a file's first row names its columns."),
    "source_columns": Key(NAMES, "The file's columns, in order."),
    "quoting": Key(_QUOTING, "How the files quote their values."),
    "encoding": Key(
        Shape(TEXT.schema, _encoding), "The files' text encoding, such as `windows-1252`."
    ),
    "delimiter": Key(Shape(TEXT.schema, _delimiter), "The character between values."),
    "layout": Key(
        Shape({"type": "object", "additionalProperties": SCALAR.schema}, _layout),
        "Fields of fixed width, each with its first and last position, as in `name: 6-20`.",
    ),
    "null": Key(
        Shape({}, lambda value, _: tuple(map(key_name, one_or_more(value)))),
        "The texts that mean NULL in any column.",
    ),
}
"""From files to records of text."""

SPELLING = {
    "date_format": Key(Shape(TEXT.schema, _date_format), "A strptime format, such as `%d/%m/%Y`."),
    "decimal_mark": Key(word_of(".", ","), "Settles numbers such as 1,234."),
}
"""From text to typed values."""


def loading(settings: Mapping[str, Any], relation: str, **more: Any) -> Loading:
    """`settings` holds what these keys read, and `more` the other fields of a Loading."""
    return Loading(has_settings=True, **loading_fields(settings, relation), **more)


def loading_fields(settings: Mapping[str, Any], relation: str) -> dict[str, Any]:
    fields = {key.replace("source_", "file_"): value for key, value in settings.items()}
    if "files" in fields:
        fields["files"] = tuple(glob.replace("{table}", relation) for glob in fields["files"])
    return fields
