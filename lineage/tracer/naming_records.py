"""From the rows that a walk found to records, named by key, and by file and line where known."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from lineage.model import Table
from lineage.tracer.backward_search import Role
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Record, Values
from lineage.tracer.seed_lines import SeedLines, seed_file
from lineage.tracer.stored_tables import record_columns
from lineage.tracer.walk_back import Findings

Name = tuple[str, tuple[str | None, ...], int]
"""A table, what tells the record from others, and its number among those that are equal."""
Read = dict[str, set[str | None]]
"""A transposed record gives a column several values."""


def records_read(
    runner: QueryRunner, findings: Findings, role: Role
) -> dict[Name, tuple[Read, Read]]:
    """For each record: its `record_columns`, and the columns that were asked for."""
    found: dict[Name, tuple[Read, Read]] = {}
    for table, selections in findings.records.items():
        own, origin = record_columns(table), _origin(table)
        for request, rows in (one for one in selections if one.request.role is role):
            seen: Counter[object] = Counter()
            for texts in runner.texts(rows, rows.held, (), None):
                row = dict(zip(map(str, request.key), texts, strict=True))
                is_on_line = origin and all(row[name] for name in origin)
                telling = tuple(row[name] for name in (origin if is_on_line else own))
                seen[telling] += not (origin or table.primary_key)
                naming, asked = found.setdefault((table.name, telling, seen[telling]), ({}, {}))
                for name, text in row.items():
                    if name in own:
                        naming.setdefault(name, set()).add(text)
                    if name in request.wanted:
                        asked.setdefault(name, set()).add(text)
    return found


def named_records(
    tables: Mapping[str, Table], read: Iterable[tuple[Name, tuple[Read, Read]]]
) -> dict[Name, Record]:
    """In the order of their tables, and then of their lines or keys."""

    @cache
    def seed(name: str) -> tuple[str, SeedLines] | None:
        file = None if tables[name].file_column else seed_file(tables[name])
        return (file.name, SeedLines(tables[name], file)) if file else None

    records = {}
    for name, (naming, asked) in read:
        table, row, values = tables[name[0]], _listed(naming), _listed(asked)
        columns = (table.file_column, table.record_column)
        file, number = (row[column.name] if column else None for column in columns)
        line = int(number) if file and number and number.isdigit() else None
        if (lines := seed(table.name)) and (own := lines[1].of(row)[max(name[2] - 1, 0) :]):
            file, line = lines[0], own[0]
        key = {column: row[column] for column in table.primary_key or table.grain_columns}
        values = values if key or line else {**row, **values}
        records[name] = Record(table.name, file if line else None, line, values, key)
    return dict(sorted(records.items(), key=lambda pair: _rank(pair[1])))


def _origin(table: Table) -> list[str]:
    return [column.name for column in (table.file_column, table.record_column) if column]


def _listed(values: Read) -> Values:
    return {
        name: ", ".join(sorted("NULL" if one is None else one for one in found))
        if len(found) > 1
        else next(iter(found))
        for name, found in values.items()
    }


def _rank(record: Record) -> tuple[object, ...]:
    texts = () if record.record else (record.key or record.values).values()
    in_order = [(len(text), text) if text.isdigit() else (0, text) for text in map(str, texts)]
    return record.table, record.file or "", record.record or 0, in_order
