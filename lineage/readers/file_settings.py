"""The keys that say where a table's files are and how they are written, in either YAML language."""

from collections.abc import Mapping
from typing import Any

from lineage.model import Diagnostics, Loading, fault
from lineage.readers.shapes import FLAG, NAMES, TEXT, TEXTS, Key, Shape, word_of
from lineage.readers.yaml_document import Value

_QUOTINGS = ("minimal", "all", "nonnumeric", "none")
"""In the order of their numbers."""
_QUOTING = word_of(
    *_QUOTINGS,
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


LAYOUT = {
    "files": Key(TEXTS, "Globs under the data folder; `{table}` stands for the table's name."),
    "header": Key(FLAG, "Whether a file's first row names its columns."),
    "source_columns": Key(NAMES, "The file's columns, in order."),
    "quoting": Key(_QUOTING, "How the files quote their values."),
    "encoding": Key(
        Shape(TEXT.schema, _encoding), "The files' text encoding, such as `windows-1252`."
    ),
    "delimiter": Key(Shape(TEXT.schema, _delimiter), "The character between values."),
}
"""From files to records of text."""

SPELLING = {
    "date_format": Key(Shape(TEXT.schema, _date_format), "A strptime format, such as `%d/%m/%Y`."),
    "decimal_mark": Key(word_of(".", ","), "Settles numbers such as 1,234."),
}
"""From text to typed values."""


def loading(settings: Mapping[str, Any], relation: str, **more: Any) -> Loading:
    """`settings` holds what these keys read, and `more` the other fields of a Loading."""
    fields = dict(settings)
    globs = tuple(glob.replace("{table}", relation) for glob in fields.pop("files", ()))
    columns = fields.pop("source_columns", ())
    return Loading(globs, file_columns=columns, has_settings=True, **fields, **more)
