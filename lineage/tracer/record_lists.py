"""A cell's records as lists, by their part in it. A long list is paged in the database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import cached_property

from sqlglot import exp

from lineage.model import Table
from lineage.model.datatype import BIGINT
from lineage.model.loading import EachValue
from lineage.sql import trees
from lineage.tracer.naming_records import Name, Read, named_records, records_read
from lineage.tracer.operators.kinds import Filter, Group, Source
from lineage.tracer.operators.rows_and_columns import Definition, Variable, origin_columns
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Listing, Part, Record
from lineage.tracer.rowsets import RowSet, member
from lineage.tracer.stored_tables import record_columns
from lineage.tracer.walk_back import Selection

_LISTED_BEFORE = {
    Part.SUPPLIED: (),
    Part.DISAGREEING: (Part.SUPPLIED,),
    Part.BEATEN: (Part.BEHIND,),
    Part.BEHIND: (Part.SUPPLIED, Part.DISAGREEING),
}
"""A record that the walks found for several parts is in only one list."""
_Found = Mapping[Part, Sequence[Selection]]


class TableRecords:
    """What the walks `found` of one table, read whole."""

    def __init__(self, runner: QueryRunner, table: Table, found: _Found, is_sum: bool) -> None:
        self.runner, self.table, self.found = runner, table, found
        wanted = [one.request.wanted for one in found[Part.SUPPLIED]]
        columns = [c for c in table.columns if wanted and all(c.name in one for one in wanted)]
        is_transposed = any(isinstance(one.source, EachValue) for one in table.columns)
        amounts = (c.name for c in columns if c.type and (c.type.is_number or c.type.is_text))
        self.amount = next(amounts, "") if is_sum and not is_transposed else ""
        """The column by which the largest suppliers come first."""
        self.is_once_each = not is_transposed and bool(table.loading or not origin_columns(table))

    @cached_property
    def _read(self) -> dict[Part, dict[Name, Read]]:
        return {part: records_read(self.runner, self.table, self.found[part]) for part in Part}

    @property
    def size(self) -> int:
        """How many are behind the cell."""
        return len(self._read[Part.BEHIND])

    @property
    def columns(self) -> list[str]:
        """Those that its records may have, beside FILE and RECORD."""
        held = {name for own in self.found.values() for one in own for name in one.columns}
        held -= {*origin_columns(self.table)}
        return [name for name in self.table.by_name if name in held]

    def behind(self) -> list[Record]:
        """All that are behind the cell, whatever other part they have."""
        read = self._read
        return named_records(self.table, read[Part.BEHIND].items(), read[Part.SUPPLIED])

    def listing(self, part: Part, start: int, size: int) -> Listing:
        read = self._read
        names = [n for n in read[part] if not any(n in read[p] for p in _LISTED_BEFORE[part])]
        records = self._named(part, names, read)
        largest = self.amount if part is Part.SUPPLIED and len(records) > 3 else ""
        page = _largest_first(records, largest)[start : start + size]
        return Listing(part, self.table.name, len(records), start, tuple(page), largest)

    def pages(self, part: Part, size: int) -> Iterator[Listing]:
        yield (first := self.listing(part, 0, size))
        yield from (self.listing(part, start, size) for start in range(size, first.total, size))

    def _named(
        self, part: Part, names: Sequence[Name], read: Mapping[Part, Mapping[Name, Read]]
    ) -> list[Record]:
        values = read[Part.BEATEN if part is Part.BEATEN else Part.BEHIND]
        flowing = read[part] if part in (Part.SUPPLIED, Part.DISAGREEING) else {}
        found = ((name, values.get(name) or read[part][name]) for name in names)
        records = named_records(self.table, found, flowing)
        is_disagreeing = part is Part.DISAGREEING
        return [replace(one, supplied=False) for one in records] if is_disagreeing else records


class PagedRecords(TableRecords):
    """The same for a table of which many were found. Only a page of them leaves the database."""

    def __init__(self, runner: QueryRunner, table: Table, found: _Found, is_sum: bool) -> None:
        super().__init__(runner, table, found, is_sum)
        self._own = list(dict.fromkeys(record_columns(table)))
        origin = origin_columns(table)
        held = (one.columns[name] for part in Part for one in found[part] for name in origin)
        nulls = {v for part in Part for one in found[part] for v in one.rows.with_nulls}
        self._has_lines = bool(origin[1:]) and nulls.isdisjoint(held)
        self._names = origin if self._has_lines else self._own
        self._may_repeat = not (origin or table.primary_key)
        self._sets = {part: self._once_each(part) for part in Part if found[part]}

    @property
    def size(self) -> int:
        return self._sets[Part.BEHIND].rows.size if Part.BEHIND in self._sets else 0

    def listing(self, part: Part, start: int, size: int) -> Listing:
        before = [self._sets[one] for one in _LISTED_BEFORE[part] if one in self._sets]
        own, largest = self._sets.get(part), self.amount if part is Part.SUPPLIED else ""
        is_covered = part is not Part.BEATEN and any(one.rows.size >= self.size for one in before)
        if not own or is_covered:
            return Listing(part, self.table.name, 0, start, ())
        names = [own.columns[name] for name in self._names]
        others = tuple(exp.Not(this=self._is_among(one, own)) for one in before)
        rows = Filter(own.rows, others) if others else own.rows
        files = self._files(rows, names)
        total = sum(file[1] for file in files) if files else self.runner.count(rows)
        kept = self.runner.page(rows, names, start, size, own.columns.get(largest))
        page = Selection(own.request._replace(key=tuple(self._names)), kept)
        read: dict[Part, dict[Name, Read]] = {}
        for one in {part, Part.BEATEN if part is Part.BEATEN else Part.BEHIND}:
            read[one] = visits = records_read(self.runner, self.table, self._within(one, page))
            if self._may_repeat:  # each of the page's equal rows is a record
                copies = records_read(self.runner, self.table, [page])
                read[one] = {name: visits[name[0], 1] for name in copies if (name[0], 1) in visits}
        records = _largest_first(self._named(part, list(read[part]), read), largest)
        return Listing(part, self.table.name, total, start, tuple(records), largest, files)

    def _once_each(self, part: Part) -> Selection:
        """One row for each record that any of the part's selections has."""
        (first, *others), keep = self.found[part], self.runner.keep
        if self.is_once_each and not others:
            return first
        sets = [keep(one.rows, [one.columns[n] for n in self._names]) for one in self.found[part]]
        found = Selection(first.request._replace(key=(*self._names,)), self.runner.union(sets))
        amount = [self.amount] if self.amount and part is Part.SUPPLIED else []
        if not (amount or self._may_repeat):
            return found
        columns = {name: first.columns[name] for name in (*self._names, *amount)}
        names = {variable: name for name, variable in columns.items()}
        table = Source(Definition(columns, self.table), trees.stored(self.table), names)
        rows = keep(table, names, [found.test(columns)], distinct=not self._may_repeat)
        return Selection(first.request._replace(key=tuple(columns)), rows)

    def _is_among(self, these: Selection, tested: Selection) -> exp.Expr:
        values = {these.columns[name]: tested.columns[name].node() for name in self._names}
        return member(these.rows, values)

    def _within(self, part: Part, page: Selection) -> list[Selection]:
        keep = self.runner.keep
        return [
            one._replace(rows=keep(one.rows, one.rows.held, [self._is_among(page, one)]))
            for one in self.found[part]
        ]

    def _files(
        self, rows: RowSet | Filter, names: list[Variable]
    ) -> tuple[tuple[str, int, int, int], ...]:
        if not (self._has_lines and names[1].type and names[1].type.is_integer):
            return ()
        file, line = names
        calls = trees.count_rows(), exp.Min(this=line.node()), exp.Max(this=line.node())
        grouped = Group(rows, (file,), {Variable(BIGINT): call for call in calls})
        found = self.runner.texts(grouped, grouped.columns, [file], None)
        return tuple(
            (name, int(count), int(first), int(last)) for name, count, first, last in found
        )


def _largest_first(records: list[Record], column: str) -> list[Record]:
    def size(record: Record) -> Decimal:
        try:
            number = abs(Decimal(record.values.get(column) or "x"))
        except InvalidOperation:
            return Decimal(-1)
        return Decimal("Infinity") if number.is_nan() else number

    return sorted(records, key=size, reverse=True) if column else records
