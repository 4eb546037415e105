"""The fields of a stored struct: those of its type, its query and its documentation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from lineage.model import UNKNOWN_COLUMNS, Column, DataType, Table
from lineage.sql.dialects import traits_of

MOST_FIELDS = 10_000
"""BigQuery's limit. Types that hold each other could ask for any number."""
_DEEPEST = 30


def row_type(datatype: DataType | None, types: Mapping[str, DataType]) -> DataType | None:
    """The struct or composite type that a value has, or that the elements of an array have."""
    while datatype and datatype.name == "array":
        datatype = datatype.element
    found = datatype and (datatype if datatype.fields else types.get(datatype.name))
    return found if found and found.fields else None


def stored_fields(table: Table, column: Column, types: Mapping[str, DataType]) -> list[Column]:
    """Each is followed by its own fields. With too many, the column stays one value."""
    row = row_type(column.stored_type or column.declared_type, types)
    # PostgreSQL treats a row as one value, and so do we until a field has something of its own.
    if not (column.fields or (row and (row.descriptions or traits_of(table.dialect).structs))):
        return []
    known: dict[str, dict[str, Column]] = {}
    for one in column.fields:
        path = one.name.lower()
        known.setdefault(one.field_of.lower(), {})[
            path.removeprefix(f"{one.field_of.lower()}.")
        ] = one

    def below(parent: Column, depth: int) -> Iterator[Column]:
        for one in _own_fields(parent, known.get(parent.name.lower(), {}), types):
            yield one
            yield from below(one, depth + 1) if depth < _DEEPEST else ()

    found = list(islice(below(column, 0), MOST_FIELDS + 1))
    is_clear = len(found) <= MOST_FIELDS and not any(one.name in table.by_name for one in found)
    return found if is_clear else []


def _own_fields(
    parent: Column, known: dict[str, Column], types: Mapping[str, DataType]
) -> Iterator[Column]:
    row = row_type(parent.stored_type or parent.declared_type, types) or DataType("")
    computed = [(name, one.stored_type) for name, one in known.items() if one.derivations]
    # Documentation may list only some, so one more stands for the others.
    described = [(name, None) for name in {**known, UNKNOWN_COLUMNS: None} if known]
    texts = dict(row.descriptions)
    for name, datatype in row.fields or computed or described:
        one = known.get(name.lower()) or Column("", parent.location)
        yield replace(
            one,
            name=f"{parent.name}.{name}",
            field_of=parent.name,
            stored_type=datatype or one.stored_type,
            description=one.description or texts.get(name, ""),
        )
