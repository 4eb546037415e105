"""What resolution knows of a value, a column and a set of rows, and the catalog of tables."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    DataType,
    Derivation,
    EdgeKind,
    Function,
    Read,
    RowRule,
    Table,
    TableKind,
)
from lineage.model import table_name as qualified
from lineage.model.versions import Version
from lineage.sql.dialects import traits_of
from lineage.sql.resolve.stored_fields import stored_fields
from lineage.sql.trees import identifier
from lineage.sql.types.coercion import CATEGORIES

Reads = tuple[Read, ...]
Rules = dict[Hashable, RowRule]
"""Keyed by clause, so that a CTE that is read many times gives its rules once."""

LENGTH = "[]"
"""Ends the `field` of a read that only counts the elements of an array of structs."""

_IDENTITY = EdgeKind.IDENTITY
_STRENGTH = {EdgeKind.IDENTITY: 0, EdgeKind.TRANSFORMATION: 1, EdgeKind.AGGREGATION: 2}


def through(outer: EdgeKind, inner: EdgeKind) -> EdgeKind:
    """The kind of an input that plays the part `inner` in a value that plays the part `outer`.

    Steering wins over flowing, and the outer steering part over the inner, as in OpenLineage.
    """
    return outer if _STRENGTH.get(outer, 3) >= _STRENGTH.get(inner, 3) else inner


def used_as(kind: EdgeKind, reads: Iterable[Read]) -> Iterable[Read]:
    return reads if kind is _IDENTITY else [_used_as(kind, read) for read in reads]


@lru_cache(maxsize=1 << 14)
def _used_as(kind: EdgeKind, read: Read) -> Read:
    return Read(read.table, read.column, through(kind, read.kind), read.uncertain, read.field)


def uncertain(reads: Iterable[Read]) -> Reads:
    return tuple(read._replace(uncertain=True) for read in reads)


def distinct(reads: Iterable[Read]) -> Reads:
    return tuple(dict.fromkeys(reads))


def length_reads(reads: Reads, fields: Sequence[Reads]) -> dict[Read, Read]:
    """What becomes of an array's reads in the number of its structs, given those of each field.

    What only fills some of the fields is left out.
    """

    def key(read: Read) -> Hashable:
        return read.table, read.column, read.field, read.kind.flows

    shared = set.intersection(*(set(map(key, own)) for own in fields))
    arrays = {(r.table, r.column, r.field.rpartition(".")[0]) for o in fields for r in o if r.field}
    kept = {}
    for read in reads:
        if key(read) in shared:
            kept[read] = read
        elif (read.table, read.column, read.field) in arrays:
            kept[read] = read._replace(field=read.field + LENGTH)
        elif read.kind is EdgeKind.AGGREGATION:  # each row gave a struct
            kept[read] = read._replace(column=None, field="")
    return kept


@dataclass(slots=True, eq=False)
class Field:
    """A value: a relation's column, or the result of an expression. Never changed once made."""

    name: str = ""
    type: DataType | None = None
    reads: Reads = ()
    ways: tuple[Derivation, ...] = ()
    """None for a stored column."""
    functions: tuple[str, ...] = ()
    hidden: bool = False
    stored_as: str = ""
    """Its name in an explicit tree, where alias lists are gone and no name is repeated."""
    members: tuple["Field", ...] = ()
    """The fields of a struct, or of the structs in an array. Hidden ones count once stored."""

    @property
    def is_open(self) -> bool:
        """It stands for any number of columns that we do not know."""
        return self.name == UNKNOWN_COLUMNS

    def named(self, name: str) -> "Field":
        """The same column under an alias."""
        return replace(self, name=name, stored_as=self.stored_as or self.name)

    def column(self, name: str) -> "Field":
        """One of the columns that an open field stands for."""
        reads = [
            read._replace(column=name)
            if read.column == UNKNOWN_COLUMNS and read.kind.flows
            else read
            for read in self.reads
        ]
        return Field(name, reads=tuple(reads), functions=self.functions)

    def doubted(self) -> "Field":
        return Field(self.name, reads=uncertain(self.reads), functions=self.functions)

    def used_as(self, kind: EdgeKind, also: Reads = ()) -> "Field":
        """The value as it plays a part in another, which `also` reads more for every field."""
        if kind is _IDENTITY and not also:
            return self
        return replace(
            self,
            reads=distinct([*used_as(kind, self.reads), *also]),
            ways=tuple(
                replace(way, reads=distinct([*used_as(kind, way.reads), *also]))
                for way in self.ways
            ),
            members=tuple(one.used_as(kind, also) for one in self.members),
        )

    def length(self) -> "Field":
        """How many elements this array has."""
        fields = [one.reads for one in self.members if not one.hidden]
        reads = length_reads(self.reads, fields).values() if fields else self.reads
        return Field(reads=distinct(reads), functions=self.functions)

    def derivations(self) -> tuple[Derivation, ...]:
        return self.ways or (Derivation(column_node(self.stored_as or self.name), self.reads),)


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or `name_2` and so on. It is added to `taken`, which holds lower-case names."""
    unique, count = name, 1
    while unique.lower() in taken:
        count += 1 if count < 10 else len(taken)  # thousands of one name must not try each number
        unique = f"{name}_{count}"
    taken.add(unique.lower())
    return unique


def column_node(name: str) -> exp.Expr:
    return exp.Star() if name == UNKNOWN_COLUMNS else exp.Column(this=identifier(name))


def either(fields: list[Field], datatype: DataType | None) -> Field:
    """A value that is any of these, under the first one's name."""
    ways: dict[Hashable, Derivation] = {}
    for way in (way for one in fields for way in one.derivations()):
        key = way.reads if isinstance(way.expression, exp.Column) else id(way.expression)
        known = ways.setdefault(key, way)
        if known.reads != way.reads:  # from two rounds of a recursive CTE
            ways[key] = replace(way, reads=distinct(known.reads + way.reads))
    return Field(
        fields[0].name,
        datatype,
        distinct(read for one in fields for read in one.reads),
        tuple(ways.values()),
        tuple(dict.fromkeys(name for one in fields for name in one.functions)),
        stored_as=fields[0].stored_as,
        members=either_members(fields),
    )


def either_members(values: list[Field]) -> tuple[Field, ...]:
    """The fields of a value that is any of these, as the first struct among them names them."""
    for first in values:
        if first.members:
            break
    else:
        return ()
    return tuple(
        replace(either(ways, lead.type), name=lead.name, hidden=lead.hidden)
        for at, lead in enumerate(first.members)
        for ways in [[one for value in values for one in _standing_for(value, first.members, at)]]
    )


def _standing_for(value: Field, fields: tuple[Field, ...], at: int) -> list[Field]:
    """Engines match the fields of structs by name or by position, so either counts."""
    name, own = fields[at].name.lower(), value.members
    if len(own) == len(fields) and own[at].name.lower() == name:
        return [own[at]]
    if len(own) == len(fields) and not any(one.is_open for one in (*own, *fields)):
        return [own[at], *(one for one in own if one.name.lower() == name)]
    return [replace(value, members=()).used_as(EdgeKind.TRANSFORMATION)] if value.reads else []


@dataclass(eq=False)
class Relation:
    fields: list[Field]
    rules: Rules = field(default_factory=dict)
    tables: tuple[str, ...] = ()
    """The stored tables that its rows come from."""
    order: Reads = ()
    """What ORDER BY reads, whether or not it decides the rows."""

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """Where each name stands, by its lower-case spelling."""
        found: dict[str, list[int]] = {}
        for position, one in enumerate(self.fields):
            found.setdefault(one.name.lower(), []).append(position)
        return found

    def row_reads(self) -> Iterator[Read]:
        return (read for rule in self.rules.values() for read in rule.reads)

    def unnamed_tables(self, reads: Iterable[Read], kind: EdgeKind) -> Reads:
        """Whole-table reads for the tables that give rows but have no part in `reads`."""
        named = {read.table for read in reads}
        return tuple(Read(table, None, kind) for table in self.tables if table not in named)


def add_rule(
    rules: Rules,
    clause: exp.Expr,
    keyword: str,
    expressions: Iterable[exp.Expr],
    kind: EdgeKind,
    values: Iterable[Field],
) -> None:
    reads = distinct(read for value in values for read in used_as(kind, value.reads))
    merge_rules(rules, {(id(clause), keyword): RowRule(keyword, tuple(expressions), reads)})


def merge_rules(rules: Rules, more: Rules) -> None:
    for key, rule in more.items():
        known = rules.setdefault(key, rule)
        if known is not rule:
            rules[key] = replace(rule, reads=distinct(known.reads + rule.reads))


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
        self.versions_of: Callable[[str], Sequence[Version]] | None = None
        """Set once all tables are linked: the writes to a step."""
        self.bodies: dict[Function, Relation | None] = {}
        """Each function's body, resolved once. None while that is under way."""
        self._overloads: dict[str, list[Function]] = {}
        for function in functions:
            self._overloads.setdefault(function.name, []).append(function)
        for name, found in list(self._overloads.items()):  # `dbo.f` is `f`
            default = f"{traits_of(found[0].dialect).default_schema}."
            other = name.removeprefix(default) if "." in name else default + name
            self._overloads.setdefault(other, found)
        self._relations: dict[Table | str, Relation] = {}

    def relation(self, name: str) -> Relation:
        """A stored table's columns. One that nothing defines may have any."""
        table = self.tables.get(name)
        key = table or name
        if key not in self._relations:
            self._relations[key] = stored_relation(name, table, self.types)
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


def stored_relation(name: str, table: Table | None, types: Mapping[str, DataType]) -> Relation:
    fields, skips_generated = {}, table and traits_of(table.dialect).star_skips_generated
    for column in table.columns if table else ():
        if table and not column.field_of:
            read = Read(name, column.name, _IDENTITY)
            own = Field(column.name, column.stored_type or column.declared_type, (read,))
            own.hidden = column.hidden or bool(column.generated and skips_generated)
            if parts := stored_fields(table, column, types):
                own.members = _stored_members(read, parts)
            fields[column.name] = own
    if table is None or (table.kind is TableKind.EXTERNAL and not table.fixed_columns):
        unknown = Field(UNKNOWN_COLUMNS, None, (Read(name, UNKNOWN_COLUMNS, _IDENTITY),))
        fields.setdefault(UNKNOWN_COLUMNS, unknown)
    return Relation(list(fields.values()), tables=(name,))


def _stored_members(whole: Read, parts: list[Column]) -> tuple[Field, ...]:
    struct = parts[0].field_of
    members: dict[str, list[Field]] = {}
    for part in reversed(parts):
        reads = (whole._replace(field=part.name.removeprefix(struct)),)
        name = part.name.removeprefix(f"{part.field_of}.")
        path = exp.Dot.build([identifier(step) for step in part.name.split(".")])
        own = tuple(reversed(members.pop(part.name, [])))
        one = Field(name, None, reads, (Derivation(path, reads),), members=own)
        members.setdefault(part.field_of, []).append(one)
    return tuple(reversed(members[struct]))
