"""The tables, functions and types that a query may name."""

from collections.abc import Iterable, Mapping

from lineage.model import UNKNOWN_COLUMNS, DataType, EdgeKind, Function, Read, Table, TableKind
from lineage.model import table_name as qualified
from lineage.sql.resolve.relation import Field, Relation
from lineage.sql.types.coercion import CATEGORIES

BUILT_IN_TYPES = {*CATEGORIES, "array", "enum", "json", "jsonb", "map", "name", "uuid", "xml"}
"""A table called `date` does not hide the type."""


class NotLinkedError(Exception):
    """A query needs the row type of this table, whose columns are not known yet."""

    def __init__(self, table: str) -> None:
        self.table = table


class Catalog:
    def __init__(
        self,
        tables: Mapping[str, Table],
        functions: Iterable[Function] = (),
        types: Mapping[str, DataType] | None = None,
    ) -> None:
        self.tables = tables
        self.types = types or {}
        self.unlinked: set[str] = set()
        """Tables that linking will add when asked, through NotLinkedError."""
        self.bodies: dict[Function, Relation | None] = {}
        """Each function's body, resolved once. None while that is under way."""
        self._overloads: dict[str, list[Function]] = {}
        for function in functions:
            self._overloads.setdefault(function.name, []).append(function)
        self._relations: dict[Table | str, Relation] = {}

    def relation(self, name: str) -> Relation:
        """A stored table's columns. One that nothing defines may have any."""
        table = self.tables.get(name)
        key = table or name
        if key not in self._relations:
            self._relations[key] = stored_relation(name, table)
        return self._relations[key]

    def overloads(self, name: str, search_path: Iterable[str] = ()) -> list[Function]:
        names = [name] if "." in name else [*(qualified(s, name) for s in search_path), name]
        return next((self._overloads[n] for n in names if n in self._overloads), [])

    def base_type(self, datatype: DataType | None) -> DataType | None:
        """For a domain, the type that it restricts."""
        base = self.types.get(datatype.name) if datatype else None
        is_domain = base and base.name not in ("enum", "record") and base != datatype
        return base if is_domain else datatype

    def members(self, datatype: DataType | None) -> tuple[tuple[str, DataType | None], ...]:
        """The fields of a row type: a record, a composite type or a table's row."""
        if datatype is None or datatype.name == "record" or datatype.name in BUILT_IN_TYPES:
            return datatype.fields if datatype else ()
        if datatype.name in self.unlinked:
            raise NotLinkedError(datatype.name)
        if table := self.tables.get(datatype.name):
            return tuple((c.name, c.stored_type) for c in table.columns if not c.hidden)
        return self.types.get(datatype.name, datatype).fields


def stored_relation(name: str, table: Table | None) -> Relation:
    columns = table.columns if table else ()
    known = [(c.name, c.stored_type or c.declared_type, c.hidden) for c in columns]
    if table is None or (table.kind is TableKind.EXTERNAL and not table.fixed_columns):
        known.append((UNKNOWN_COLUMNS, None, False))
    fields = [
        Field(column, datatype, (Read(name, column, EdgeKind.IDENTITY),), hidden=hidden)
        for column, datatype, hidden in dict.fromkeys(known)
    ]
    return Relation(fields, tables=(name,))
