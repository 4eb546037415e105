"""A table's `columns`, as far as they mean the same in every kind of table."""

import re
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    DataType,
    Diagnostic,
    Diagnostics,
    LineageError,
    Location,
    fault,
)
from lineage.model.datatype import VARCHAR
from lineage.readers.domain import fragments
from lineage.readers.domain.fields import Fields, read_fields
from lineage.readers.domain.limits import Repetitions, check_columns
from lineage.readers.domain.wildcards import expand_column
from lineage.readers.yaml_document import Value
from lineage.sql.parsing import ColumnType, parse_column_type

_GENERATED = re.compile(
    r"(\s*GENERATED\s+ALWAYS\s+AS\s*)\((.*)\)\s*(?:STORED|VIRTUAL)?\s*", re.IGNORECASE | re.DOTALL
)
_CONSTRAINT = re.compile(r"\b(GENERATED|PRIMARY KEY|UNIQUE|CHECK|REFERENCES)\b", re.IGNORECASE)


@dataclass(slots=True)
class Entry:
    """A column as the model writes it."""

    column: Column
    fields: Fields
    source: Fields | None = None
    """Its `source`, when that is a mapping."""

    @property
    def describes_only(self) -> bool:
        source = self.fields.values.get("source")
        return source is not None and source.tag == "str" and source.text() == "None"


def read_columns(table: Fields, repetitions: Repetitions, diagnostics: Diagnostics) -> list[Entry]:
    """Raises LineageError if the name of some column is not known."""
    entries: dict[str, Entry] = {}
    nameless: list[Diagnostic] = []
    default_type = None if "create" in table else VARCHAR
    for item in table["columns"].items() if "columns" in table else ():
        try:
            key, written = _split(item, diagnostics)
            expanded = expand_column(key, written, repetitions)
        except LineageError as error:
            nameless += error.diagnostics
            continue
        check_columns(len(entries) + len(expanded), "this table has", item.location)
        for name, fields in expanded:
            if name == UNKNOWN_COLUMNS:
                fix = 'name each column, or write `select: "*"` under "create"'
                raise fault('a column cannot be called "*"', key.location, fix)
            entry = _entry(name, key.location, fields, default_type, diagnostics)
            first = entries.setdefault(name, entry)
            if first is not entry:
                fix = f"remove it, or merge it with line {first.column.location.line}"
                diagnostics.error(f'the column "{name}" is repeated', key.location, fix)
    if nameless:
        raise LineageError(*nameless)
    return list(entries.values())


def _split(item: Value, diagnostics: Diagnostics) -> tuple[Value, Fields]:
    """The name and the keys of `name`, `name: TYPE` or `name: {keys}`."""
    if item.tag != "map":
        return item, Fields("column", item, {})
    pairs = item.pairs()
    if len(pairs) != 1:
        raise fault(
            "a column is one name, with its keys below it",
            pairs[1][0].location if pairs else item.location,
            'indent the keys further than the name, or start a new column with "- "',
        )
    key, value = pairs[0]
    if value.tag == "str":
        return key, Fields("column", key, {"type": value})
    return key, read_fields("column", value, diagnostics)


def _entry(
    name: str, at: Location, fields: Fields, default_type: DataType | None, faults: Diagnostics
) -> Entry:
    written = fields.values.get("source")
    source = read_fields("source", written, faults) if written and written.tag == "map" else None
    try:
        return Entry(_column(name, at, fields, source, default_type), fields, source)
    except LineageError as error:
        faults.add(*error.diagnostics)
        empty = exp.Null() if source else None
        return Entry(Column(name, at, generated=empty), fields, source)


def _column(
    name: str, at: Location, fields: Fields, source: Fields | None, default_type: DataType | None
) -> Column:
    generated = None
    if source and source.read("type") == "generated":
        generated, default_type = _generated(source["code"]), VARCHAR
    datatype, default, not_null = (
        _column_type(fields["type"]) if "type" in fields else (default_type, None, False)
    )
    description, facts = fields.prose()
    return Column(
        name,
        at,
        datatype,
        description=description,
        reference=fields.text("reference"),
        facts=facts,
        tags=fields.read("tags", ()),
        owner=fields.text("owner"),
        not_null=not_null,
        default=default,
        generated=generated,
    )


def _column_type(value: Value) -> ColumnType:
    text = value.text()
    if clause := " " in text and _CONSTRAINT.search(re.sub("'[^']*'", "", text)):
        fix = 'use "primary_key", "indices", "children" or a generated "source" for that'
        raise fault(f"a type cannot carry {clause[0].upper()}", value.location, fix)
    return _shared_type(text) or parse_column_type(text, value.text_location)


@lru_cache(maxsize=1024)
def _shared_type(text: str) -> ColumnType | None:
    """None for a type that needs its own line: one with a fault, or with a default's tree."""
    try:
        parsed = parse_column_type(text, Location(""))
    except LineageError:
        return None
    return None if parsed.default else parsed


def _generated(code: Value) -> exp.Expr:
    clause = _GENERATED.fullmatch(code.sql())
    if not clause:
        fix = "write GENERATED ALWAYS AS (expression) STORED"
        raise fault("this is not the code of a generated column", code.location, fix)
    return fragments.expression("\n" * clause[1].count("\n") + clause[2], code.text_location)
