"""A table's `columns`, as far as they mean the same in every kind of table."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, product
from math import prod

import yaml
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
from lineage.readers.domain import sql_fragments
from lineage.readers.domain.domain_keys import Fields, read_fields
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import fold, name_in
from lineage.sql.parse.parser import ColumnType, parse_column_type

MOST_COLUMNS = 10_000
"""Of a table, and of one wildcard or macro candidate."""


def check_columns(count: int, what: str, at: Location) -> None:
    if count > MOST_COLUMNS:
        message = f"{what} more than {MOST_COLUMNS:,} columns"
        raise fault(message, at, "use fewer, or split the table")


class Budget:
    """A limit on the sum over a whole model."""

    def __init__(self, most: int, message: str) -> None:
        self._left, self._message = most, message.format(f"more than {most:,}")

    def spend(self, amount: int, at: Location) -> None:
        """Raises LineageError past the limit. Call it before the work is done."""
        self._left -= amount
        if self._left < 0:
            raise fault(self._message, at, "use fewer, or split the model")


class ExpansionLimits:
    def __init__(self) -> None:
        self.names = Budget(200_000, "this model's wildcards and macros stand for {} columns")
        self.federated = Budget(
            2_000_000, "the branches of this model's federations have {} columns"
        )
        self.text = Budget(
            20_000_000, "this model's wildcards and federations repeat {} characters"
        )


_GENERATED = re.compile(
    r"(\s*GENERATED\s+ALWAYS\s+AS\s*)\((.*)\)\s*(?:STORED|VIRTUAL)?\s*", re.IGNORECASE | re.DOTALL
)
_CONSTRAINT = re.compile(r"\b(GENERATED|PRIMARY KEY|UNIQUE|CHECK|REFERENCES)\b", re.IGNORECASE)


@dataclass(slots=True)
class ColumnDefinition:
    """A column as the model writes it."""

    column: Column
    fields: Fields
    source: Fields | None = None
    """Its `source`, when that is a mapping."""

    @property
    def describes_only(self) -> bool:
        source = self.fields.values.get("source")
        return source is not None and source.tag == "str" and source.text() == "None"


def read_columns(
    table: Fields, limits: ExpansionLimits, diagnostics: Diagnostics
) -> list[ColumnDefinition]:
    """Raises LineageError if the name of some column is not known."""
    entries: dict[str, ColumnDefinition] = {}
    nameless: list[Diagnostic] = []
    default_type = None if "create" in table else VARCHAR
    for item in table["columns"].items() if "columns" in table else ():
        try:
            key, written = _split(item, diagnostics)
            expanded = expand_column(key, written, limits)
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
) -> ColumnDefinition:
    written = fields.values.get("source")
    source = read_fields("source", written, faults) if written and written.tag == "map" else None
    try:
        return ColumnDefinition(_column(name, at, fields, source, default_type), fields, source)
    except LineageError as error:
        faults.add(*error.diagnostics)
        empty = exp.Null() if source else None
        return ColumnDefinition(Column(name, at, generated=empty), fields, source)


def _column(
    name: str, at: Location, fields: Fields, source: Fields | None, default_type: DataType | None
) -> Column:
    generated = None
    if source and source.read("type") == "generated":
        generated, default_type = _generated(source["code"]), VARCHAR
    datatype, default, not_null = (
        _column_type(fields["type"]) if "type" in fields else (default_type, None, False)
    )
    described = fields.described()
    return Column(
        name, at, datatype, not_null=not_null, default=default, generated=generated, **described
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
    return sql_fragments.expression("\n" * clause[1].count("\n") + clause[2], code.text_location)


_WILDCARD = re.compile(r"([^\[\]]*)\[\s*(\$\w+)\s*=([^\[\]]*)\]([^\[\]]*)")
_RANGE = re.compile(r"(\d{1,18})\s*:\s*(\d{1,18})")
_EXPANDED_KEYS = ("source", "description", "doc")


def expand_column(key: Value, fields: Fields, limits: ExpansionLimits) -> list[tuple[str, Fields]]:
    """The name and the keys of each column that an entry stands for."""
    name = name_in(key)
    if "[" not in name or "$" not in name:
        return [(name, fields)]
    wildcard = _WILDCARD.fullmatch(key.text().strip())
    if not wildcard:
        fix = "write it as in diag[$n=1:25] or score_[$s=low,high]"
        raise fault(f'"{key.text()}" is not a column wildcard', key.location, fix)
    prefix, variable, ranges, suffix = wildcard.groups()
    values = _values(ranges, key.location)
    texts = [prefix, suffix, *(text for one in fields.values.values() for text in _texts(one.node))]
    uses = sum(text.count(variable) for text in texts)
    size = len(values) * sum(map(len, texts)) + uses * sum(map(len, values))
    limits.names.spend(len(values), key.location)
    limits.text.spend(size, key.location)
    return [(fold(prefix + v + suffix), _with_value(fields, variable, v)) for v in values]


def _texts(node: yaml.Node) -> Iterator[str]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            yield node.value
        else:
            waiting += chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value


def _values(ranges: str, at: Location) -> list[str]:
    values: list[str] = []
    for part in map(str.strip, ranges.split(",")):
        bounds = _RANGE.fullmatch(part)
        numbers = range(int(bounds[1]), int(bounds[2]) + 1) if bounds else range(0)
        if not numbers and (not part or ":" in part):
            fix = "write two whole numbers, the smaller first, as in 1:25"
            raise fault(f'"{part}" is not a range', at, fix)
        check_columns(len(values) + (len(numbers) or 1), "this wildcard stands for", at)
        values += map(str, numbers) if numbers else [part]
    return values


def _with_value(fields: Fields, variable: str, value: str) -> Fields:
    # The deepest text of a source is in a list in a mapping.
    def replaced(node: yaml.Node, depth: int = 2) -> yaml.Node:
        new = copy(node)
        if isinstance(node, yaml.ScalarNode):
            new.value = node.value.replace(variable, value)
        elif depth and isinstance(node, yaml.SequenceNode):
            new.value = [replaced(item, depth - 1) for item in node.value]
        elif depth:
            new.value = [(key, replaced(item, depth - 1)) for key, item in node.value]
        return new

    changed = {
        key: Value(replaced(item.node), item.file)
        for key, item in fields.values.items()
        if key in _EXPANDED_KEYS
    }
    return replace(fields, values=fields.values | changed)


def expand_macros(candidate: Value, fields: Fields, limits: ExpansionLimits) -> tuple[str, ...]:
    """The columns that a candidate such as `dual_$m` stands for, in the order of the list `m`."""
    name = name_in(candidate)
    letters = list(dict.fromkeys(re.findall(r"\$(.?)", name)))
    for letter in letters:
        if not fields.each(letter):
            raise fault(
                f'"{name}" uses ${letter}, which this column does not define',
                candidate.location,
                f"add a list such as {letter or 'm'}: ['01', '02'] beside \"source\"",
            )
    lists = [[name_in(value) for value in fields.each(letter)] for letter in letters]
    count, longest = prod(map(len, lists)), max(len(value) for one in lists for value in one)
    check_columns(count, f'"{name}" stands for', candidate.location)
    limits.names.spend(count, candidate.location)
    limits.text.spend(count * (len(name) + name.count("$") * longest), candidate.location)
    # The first letter runs fastest.
    choices = (dict(zip(letters[::-1], values, strict=True)) for values in product(*lists[::-1]))
    return tuple(_substitute(name, choice) for choice in choices)


def _substitute(name: str, values: dict[str, str]) -> str:
    return re.sub(r"\$(.)", lambda macro: values[macro[1]], name)
