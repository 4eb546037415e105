"""The indexes that a table asks for, and those that its policy adds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, count

from lineage.model import Column, Diagnostics, Index, Table, TableKind, fault
from lineage.readers.domain.column_definitions import ColumnDefinition
from lineage.readers.domain.domain_keys import Fields, read_fields
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import name_in

_USUAL_KEY = re.compile(
    r"date|date_local|fips.*|monitor|name|state|st_abbrev|year|zip|.*code|.*\.(date|name|type)"
)
_NOT_INDEXED = {"text", "hll", "hll_hashval", "json", "record"}


@dataclass(frozen=True, slots=True)
class Indexing:
    policy: str
    asked: tuple[Index, ...]
    decided: frozenset[str]
    """The columns that say themselves whether they have an index."""


def read_indexing(
    fields: Fields, relation: str, entries: list[ColumnDefinition], diagnostics: Diagnostics
) -> Indexing:
    asked: dict[str, Index] = {}

    def ask(index: Index | None, value: Value) -> None:
        if index and asked.setdefault(index.name, index) != index:
            raise fault(f'two indexes are named "{index.name}"', value.location, "rename one")

    deciding = {e.column.name: e.fields["index"] for e in entries if "index" in e.fields}
    for column, value in deciding.items():
        with diagnostics.collecting():
            ask(_column_index(relation, column, value, diagnostics), value)
    for key, value in fields.pairs("indices") + fields.pairs("indexes"):
        with diagnostics.collecting():
            index = read_fields("index", value, diagnostics)
            if not index.names("columns"):
                raise fault("this index has no columns", key.location, 'list them in "columns"')
            ask(_index(f"{relation}_{name_in(key)}_idx", index.names("columns"), index), key)
    policy = "selected"
    with diagnostics.collecting():
        policy = fields.read("index", policy)
    return Indexing(policy, tuple(asked.values()), frozenset(deciding))


def _column_index(relation: str, column: str, value: Value, faults: Diagnostics) -> Index | None:
    name = f"{relation}_{column}_idx"
    if value.tag == "map":
        index = read_fields("column_index", value, faults)
        return _index(name_in(index["name"]) if "name" in index else name, (column,), index)
    if value.tag == "bool" or name_in(value) in ("true", "false"):
        return Index(name, (column,)) if value.flag() else None
    return Index(name_in(value), (column,))


def _index(name: str, columns: tuple[str, ...], fields: Fields) -> Index:
    using = fields.text("using").lower()
    if using and not using.isidentifier():
        fix = "write one such as BTREE, HASH or GIN"
        raise fault(f'"{using}" is not an index method', fields["using"].location, fix)
    before_loading = fields.flag("required_before_loading_data")
    return Index(
        name, columns, using, fields.names("include"), fields.flag("unique"), before_loading
    )


def all_indexes(table: Table, indexing: Indexing) -> tuple[Index, ...]:
    """The indexes of a linked table."""
    if table.kind is TableKind.VIEW:
        return ()
    indexes = {index.name: index for index in indexing.asked}
    for column in table.columns if indexing.policy != "explicit" else ():
        if column.name not in indexing.decided and _is_covered(column, indexing.policy):
            name = f"{table.relation}_{column.name}_idx"
            indexes.setdefault(name, Index(name, (column.name,)))
    return tuple(_with_method(index, table.by_name) for index in indexes.values())


def uniquely_named(table: Table, taken: set[tuple[str | None, str]]) -> Table:
    """Index names are shared by a schema, where `a_b.c` and `a.b_c` would give the same one."""
    indexes = []
    for index in table.indexes:
        names = chain([index.name], (f"{index.name}_{number}" for number in count(2)))
        name = next(name for name in names if (table.schema, name) not in taken)
        taken.add((table.schema, name))
        indexes.append(index if name == index.name else replace(index, name=name))
    return replace(table, indexes=tuple(indexes))


def _is_covered(column: Column, policy: str) -> bool:
    if column.hidden or (policy == "selected" and not _USUAL_KEY.fullmatch(column.name)):
        return False
    types = {datatype.name for datatype in (column.type, column.stored_type) if datatype}
    return bool(types) and not types & _NOT_INDEXED


def _with_method(index: Index, columns: Mapping[str, Column]) -> Index:
    indexed = (columns.get(name) for name in index.columns)
    types = [column and (column.stored_type or column.type) for column in indexed]
    of_arrays = all(datatype and datatype.name == "array" for datatype in types)
    if index.using or not of_arrays or index.unique or index.include:
        return index
    return replace(index, using="gin")
