"""From the rows that a walk found to records, named by key, and by file and line where known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from lineage.model import Table
from lineage.tracer.operators.rows_and_columns import origin_columns
from lineage.tracer.query_runner import QueryRunner
from lineage.tracer.results import Record, Values
from lineage.tracer.seed_lines import SeedLines, seed_file
from lineage.tracer.stored_tables import record_columns
from lineage.tracer.walk_back import Selection

Name = tuple[tuple[str | None, ...], int]
"""What tells a record from others, and its number among those that are equal."""
Read = list[tuple[Values, tuple[str, ...]]]
"""For each time that a walk came to a record: its values, and the names of those asked for."""


def records_read(
    runner: QueryRunner, table: Table, selections: Iterable[Selection]
) -> dict[Name, Read]:
    """A sum may have millions, so as little as possible is done for each."""
    found: dict[Name, Read] = defaultdict(list)
    own, origin = record_columns(table), origin_columns(table)
    may_repeat = not (origin or table.primary_key)
    for request, rows in selections:
        names, seen = [*map(str, request.key)], Counter[object]()
        asked = tuple(name for name in names if name in request.wanted)
        for texts in runner.texts(rows, rows.held, (), None):
            row = dict(zip(names, texts))  # noqa: B905
            telling = tuple(map(row.get, origin))
            if not (telling and all(telling)):
                telling = tuple(map(row.get, own))
            if may_repeat:
                seen[telling] += 1
            found[telling, seen.get(telling, 0)].append((row, asked))
    return found


def named_records(
    table: Table, read: Iterable[tuple[Name, Read]], supplied: Mapping[Name, Read]
) -> list[Record]:
    """In the order of their lines or keys."""
    return sorted(_records(table, read, supplied), key=_rank)


def _records(
    table: Table, read: Iterable[tuple[Name, Read]], supplied: Mapping[Name, Read]
) -> Iterator[Record]:
    key_columns, origin = table.primary_key or table.grain_columns, origin_columns(table)
    seed = None if table.file_column else seed_file(table)
    seed_lines = seed and SeedLines(table, seed)
    for name, visits in read:
        row, asked = _merged(visits)
        file, number = map(row.get, origin) if origin[1:] else (None, None)
        line = int(number) if file and number and number.isdigit() else None
        if seed and seed_lines and (lines := seed_lines.of(row)[max(name[1] - 1, 0) :]):
            file, line = seed.name, lines[0]
        key = {column: row[column] for column in key_columns}
        values = {column: row[column] for column in asked} if key or line else row
        supplying = _merged(found)[1] if (found := supplied.get(name)) else ()
        file = file if line else None
        yield Record(table.name, file, line, values, key, bool(supplying), supplying)


def _merged(visits: Read) -> tuple[Values, tuple[str, ...]]:
    """A transposed record gives a column several values, which are listed."""
    if len(visits) == 1:
        return visits[0]
    values: dict[str, set[str | None]] = defaultdict(set)
    for name, text in (pair for row, _ in visits for pair in row.items()):
        values[name].add(text)
    listed = {
        name: ", ".join(sorted("NULL" if one is None else one for one in found))
        if len(found) > 1
        else found.pop()
        for name, found in values.items()
    }
    return listed, tuple(dict.fromkeys(name for _, asked in visits for name in asked))


def _rank(record: Record) -> list[object]:
    rank: list[object] = [record.file or "", record.record or 0]
    for text in () if record.record else map(str, (record.key or record.values).values()):
        rank += len(text) if text.isdigit() else 0, text
    return rank
