"""The fields of structs as columns of their own, so that nothing else need know of structs.

`address.city` follows `address`, which has the sources and the tags of all its fields. What reads
a struct as a whole also reads each field. `items[]` is the number of elements in an array of
structs: unnesting reads that, and no field.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from lineage.model import Column, Derivation, EdgeKind, Project, Read, RowRule, Table
from lineage.model.datatype import BIGINT
from lineage.sql.resolve.relation import LENGTH, distinct, length_reads, used_as
from lineage.sql.resolve.stored_fields import stored_fields

_Reading = TypeVar("_Reading", Derivation, RowRule)


def with_field_columns(project: Project) -> Project:
    """The project for showing. It cannot be run or traced."""
    structs = {
        (table.name, column.name): _Struct(column, fields)
        for table in (*project.tables.values(), *project.steps.values())
        for column in table.columns
        if not column.field_of and (fields := stored_fields(table, column, project.types))
    }
    if not structs:
        return project
    writes = [(name, v.rows) for name, own in project.versions.items() for v in own if v.rows]
    spread = _Spreading(structs, [*project.tables.items(), *project.steps.items(), *writes]).table
    return replace(
        project,
        tables={name: spread(name, table) for name, table in project.tables.items()},
        steps={name: spread(name, table) for name, table in project.steps.items()},
        versions={
            name: tuple(replace(one, rows=one.rows and spread(name, one.rows)) for one in own)
            for name, own in project.versions.items()
        },
    )


class _Struct:
    """A column and its fields, each under its lower-case path from the column: "", ".city"."""

    def __init__(self, column: Column, fields: list[Column]) -> None:
        self.start, self.fields = len(column.name), fields
        self.forms = {column: self}
        """Also the same fields as each statement that writes the column computes them."""
        listed = {one.name.lower() for one in fields}
        # A tag on a misspelt field must not be lost.
        strays = [
            tag for one in column.fields if one.name.lower() not in listed for tag in one.tags
        ]
        self.parts = {"": replace(column, fields=(), tags=(*column.tags, *strays))}
        self.children: dict[str, list[str]] = {}
        self.lengths: dict[str, Column] = {}
        for one in fields:
            parent = self.parts[self.path(one.field_of)]
            ways = one.derivations or tuple(map(_transformed, parent.derivations))
            self.parts[self.path(one.name)] = replace(
                one,
                tags=(*parent.tags, *one.tags),
                owner=one.owner or parent.owner,
                source=parent.source,
                derivations=ways,
            )
            self.children.setdefault(self.path(one.field_of), []).append(self.path(one.name))

    def as_written(self, column: Column) -> None:
        if column not in self.forms:
            ways = {one.name.lower(): one.derivations for one in column.fields}
            fields = [replace(f, derivations=ways.get(f.name.lower(), ())) for f in self.fields]
            self.forms[column] = _Struct(column, fields)

    def path(self, name: str) -> str:
        return name[self.start :].lower()

    def leaves(self, path: str) -> Iterator[Column]:
        for child in self.children.get(path, ()):
            yield from self.leaves(child) if child in self.children else [self.parts[child]]

    def count(self, path: str) -> tuple[Read, ...]:
        """List the length of this array, and return what that newly reads."""
        part = self.parts.get(path)
        is_array = part and path in self.children and (not part.type or part.type.name == "array")
        if not is_array or path in self.lengths:
            return ()
        for form in self.forms.values():
            form.lengths[path] = form._length(path)
        return tuple(read for form in self.forms.values() for read in form.lengths[path].reads)

    def _length(self, path: str) -> Column:
        array = self.parts[path]
        kept = length_reads(array.reads, [self.parts[one].reads for one in self.children[path]])
        ways = (
            replace(way, reads=distinct(kept[read] for read in way.reads if read in kept))
            for way in array.derivations
        )
        return Column(
            array.name + LENGTH,
            array.location,
            description=f"How many elements {array.name} has.",
            tags=array.tags,
            source=array.source,
            hidden=True,
            field_of=array.name,
            stored_type=BIGINT,
            derivations=tuple(ways),
        )


def _transformed(way: Derivation) -> Derivation:
    return replace(way, reads=distinct(used_as(EdgeKind.TRANSFORMATION, way.reads)))


class _Spreading:
    def __init__(
        self, structs: dict[tuple[str, str], _Struct], tables: list[tuple[str, Table]]
    ) -> None:
        self.structs = structs
        self.tables = {table for table, _ in structs}
        waiting: list[Read] = []
        for name, table in tables:
            waiting += table.row_reads
            for column in table.columns:
                waiting += column.reads
                if struct := structs.get((name, column.name)):
                    struct.as_written(column)
        for read in waiting:  # a length is listed only if something reads it
            if read.field.endswith(LENGTH) and (struct := self._struct(read)):
                waiting += struct.count(read.field.lower().removesuffix(LENGTH))

    def _struct(self, read: Read) -> _Struct | None:
        return self.structs.get((read.table, read.column or ""))

    def table(self, name: str, table: Table) -> Table:
        columns: list[Column] = []
        for column in table.columns:
            struct = self.structs.get((name, column.name))
            columns += self._parts(struct.forms[column]) if struct else [self._column(column, True)]
        rules = tuple(self._pointed(rule, whole=True) for rule in table.row_rules)
        return replace(table, columns=tuple(columns), row_rules=rules)

    def _parts(self, struct: _Struct) -> Iterator[Column]:
        for path, part in struct.parts.items():
            tags = (*part.tags, *(tag for leaf in struct.leaves(path) for tag in leaf.tags))
            tagged = replace(part, tags=tuple(dict.fromkeys(tags)))
            yield self._column(tagged, whole=path not in struct.children)
            if path in struct.lengths:
                yield self._column(struct.lengths[path], whole=True)

    def _column(self, column: Column, whole: bool) -> Column:
        if self.tables.isdisjoint(read.table for read in column.reads):
            return column
        ways = tuple(self._pointed(way, whole) for way in column.derivations)
        return replace(column, derivations=ways)

    def _pointed(self, part: _Reading, whole: bool) -> _Reading:
        return replace(part, reads=distinct(self._reads(part.reads, whole)))

    def _reads(self, reads: Iterable[Read], whole: bool) -> Iterator[Read]:
        """Unless they are read into one `whole` value, the fields have edges of their own."""
        for read in reads:
            struct = self._struct(read)
            path, plain = read.field.lower().removesuffix(LENGTH), read._replace(field="")
            if struct is None or path not in struct.parts:
                yield plain
                continue
            part = struct.parts[path]
            if read.field.endswith(LENGTH) and path in struct.children:
                if path in struct.lengths:
                    yield plain._replace(column=part.name + LENGTH)
                elif read.kind is EdgeKind.AGGREGATION:  # each row gave its one struct
                    yield plain._replace(column=None)
                continue
            yield plain._replace(column=part.name)
            fields = (plain._replace(column=leaf.name) for leaf in struct.leaves(path) if whole)
            yield from used_as(EdgeKind.TRANSFORMATION, fields)
