"""New files beside loaded ones that are gone: archived, moved, or sent again with corrections."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.db.change_statements import CreateAs, Drop, Insert
from lineage.ingest import DataFile, Reading
from lineage.ingest.data_names import stem_of
from lineage.ingest.match_columns import record_columns
from lineage.model import Table
from lineage.model.loading import DELIVERY, FILE, Doubt
from lineage.model.quality import INGESTED_AT
from lineage.runtime.bookkeeping.ledger import FileEntry, Ledger
from lineage.runtime.context import Context
from lineage.runtime.stream_files import Content, FilePreview
from lineage.sql import trees

_ROWS, _NEW, _OLD = "_lineage_new_rows", "_lineage_new_records", "_lineage_old_records"
_TOLERATED = {1: 3, 2: 3, 3: 1}
"""By the number of columns, how many equal records may be chance in any case."""


def under_loaded_names(
    files: Mapping[DataFile, Content], loaded: Mapping[str, FileEntry]
) -> dict[DataFile, Content]:
    """A file that was moved to another folder, or packed, keeps the FILE that it was loaded as."""
    gone: dict[tuple[str, str], list[str]] = {}
    for name in sorted(loaded.keys() - {file.name for file in files}):
        gone.setdefault((_stems(name)[-1], loaded[name].content_hash), []).append(name)
    found = {}
    for file, content in files.items():
        alike = gone.get((_stems(file.name)[-1], content.digest), [])
        fitting = (name for name in alike if _may_have_moved(name, file.name))
        if file.name in loaded:  # another data folder's file may have that name
            is_changed = loaded[file.name].content_hash != content.digest
            fitting = (name for name in alike if is_changed and name.endswith(f"/{file.name}"))
        if name := next(fitting, ""):
            alike.remove(name)
        found[replace(file, name=name, moved_to=file.name) if name else file] = content
    return found


def as_deliveries(
    ledger: Ledger, table: Table, files: Mapping[DataFile, Content]
) -> dict[DataFile, Content]:
    """The files of an entity with history, whose versions last only while Bronze has their rows.

    Extracts repeat each other's records, and one that is overwritten is the next delivery.
    """
    return {
        replace(_delivery(ledger, table, file, new), accepted=file.accepted | {Doubt.REPEATS}): new
        for file, new in files.items()
    }


def _delivery(ledger: Ledger, table: Table, file: DataFile, content: Content) -> DataFile:
    """A name with a date or a number stands for one delivery, so an edit to it is a correction."""
    loaded = ledger.files.get(table.name, {})
    is_numbered = any(map(str.isdigit, file.name.lower().replace(table.relation, "")))
    if is_numbered or file.name not in loaded:
        return file
    name, number = file.name, 2
    while (following := f"{file.name}{DELIVERY}{number}") in loaded:
        name, number = following, number + 1
    if loaded[name].content_hash != content.digest and not _corrects(ledger, table, file, name):
        name = following
    return (
        file if name == file.name else replace(file, name=name, moved_to=file.moved_to or file.name)
    )


def _corrects(ledger: Ledger, table: Table, file: DataFile, name: str) -> bool:
    """Whether the file dates its own rows, and has a time of the delivery that is called `name`."""
    times = {
        time for batch in Reading(file, table) for time in batch[INGESTED_AT].unique().to_pylist()
    }
    is_of_delivery = trees.equals(trees.column(FILE), trees.literal(name))
    query = trees.select(trees.columns([INGESTED_AT]), table.name, is_of_delivery).distinct()
    stored = ledger.engine.rows(query.sql(ledger.engine.dialect, identify=True))
    return any(time in times for (time,) in stored)


def _stems(name: str) -> list[str]:
    return [stem_of(part) for part in name.split("/")]


def _may_have_moved(old: str, new: str) -> bool:
    """`01/data.csv` and `02/data.csv` are two deliveries, whatever they hold."""
    before, after = ({s for s in _stems(name) if any(map(str.isdigit, s))} for name in (old, new))
    return before <= after or after <= before


def _is_named_after(old: str, new: str) -> bool:
    """As `jan_fixed.csv` is after `jan.csv`, but not `day10.csv` after `day1.csv`."""
    (*folder, before), (*other, after) = _stems(old.casefold()), _stems(new.casefold())
    return folder == other and bool(re.search(rf"(^|[\W_]){re.escape(before)}($|[\W_])", after))


class _Size(NamedTuple):
    rows: int
    distinct: int
    once: int
    twice: int
    """How many records the file has that often."""

    @property
    def is_varied(self) -> bool:
        return 4 * self.distinct >= 3 * self.rows


class Overlap(NamedTuple):
    """What one table shows of a new file and a vanished one."""

    new: str
    gone: str
    shared: int
    is_correction: bool
    """Whether that is enough of the vanished file for the new one to be its correction."""
    is_repeat: bool | None
    """None if this table's records are too alike to tell."""


def overlaps(
    context: Context, sql: Statements, files: Mapping[DataFile, Content], gone: Collection[str]
) -> Iterator[Overlap]:
    """Compare the records of new files with the stored rows of the vanished ones."""
    engine, names = context.engine, record_columns(sql.table)
    if not names:
        return
    file, values = sql.file_column, sql.names_sql(names)
    record = engine.hash_sql(values)

    def counted(name: str, rows: str) -> dict[str, _Size]:
        hashed = f"SELECT {file} AS origin, {record} AS hashed FROM {rows}"
        query = f"SELECT origin, hashed, COUNT(*) AS n FROM ({hashed}) AS r GROUP BY origin, hashed"
        engine.apply(CreateAs(name, query, temporary=True))
        often = ", ".join(f"COUNT(CASE WHEN n = {n} THEN 1 END)" for n in (1, 2))
        sizes = engine.rows(f"SELECT origin, SUM(n), COUNT(*), {often} FROM {name} GROUP BY origin")
        return {origin: _Size(*map(int, counts)) for origin, *counts in sizes}

    def stored(origins: Collection[str]) -> str:
        return f"{sql.name} WHERE {sql.is_from(origins)}"

    # Through a table of the same types, so that equal values have equal hashes.
    columns, typed = f"SELECT {file}, {values} FROM", sql.sql(sql.incoming.typed(sql.source()))
    engine.apply(CreateAs(_ROWS, f"{columns} {sql.name} LIMIT 0", temporary=True))
    preview = FilePreview(context, sql.table, files)
    engine.receive(FILE_ROWS, preview, Insert(_ROWS, f"{columns} ({typed}) AS r"))
    sizes = counted(_NEW, _ROWS)
    met = f"SELECT DISTINCT {file} FROM {stored(gone)} AND {record} IN (SELECT hashed FROM {_NEW})"
    sizes |= counted(_OLD, stored([name for (name,) in engine.rows(met)]))
    # A record that many files have says nothing about any one of them.
    pairs = engine.rows(
        f"""SELECT a.origin, b.origin, SUM(LEAST(a.n, b.n)),
            SUM(CASE WHEN b.files < 3 THEN LEAST(a.n, b.n) ELSE 0 END),
            COUNT(CASE WHEN b.files < 3 AND b.n = 1 THEN 1 END)
        FROM {_NEW} AS a JOIN (
            SELECT origin, hashed, n, COUNT(*) OVER (PARTITION BY hashed) AS files FROM {_OLD}
        ) AS b ON a.hashed = b.hashed GROUP BY a.origin, b.origin"""
    )
    engine.apply(Drop(_ROWS), Drop(_NEW), Drop(_OLD))
    # Good and Turing: the chance that a row equals a given record which another file has once.
    trials = sum(size.once * size.rows for size in sizes.values())
    chance = sum(2 * size.twice for size in sizes.values()) / (trials or 1)
    tolerated = 0 if sql.table.primary_key else _TOLERATED.get(len(names), 0)
    for new, old, *counts in pairs:
        a, b, (shared, rare, single) = sizes[new], sizes[old], map(int, counts)
        expected, is_varied = chance * a.rows * b.once, a.is_varied and b.is_varied
        is_repeat = (
            shared == a.rows == b.rows
            or _is_named_after(old, new)
            or (is_varied and 2 * rare >= (min if rare > 1 else max)(a.rows, b.rows))
            or single > tolerated + expected + 4 * sqrt(expected)
        )
        is_correction = 3 * shared >= b.rows
        yield Overlap(new, old, shared, is_correction, is_repeat or (False if is_varied else None))


def repeats(
    found: Mapping[str, Sequence[Overlap]], compared: Mapping[str, Collection[str]]
) -> list[Overlap]:
    """Tables that share files agree: one that reads other columns may show that records differ.

    `compared` has, for each table, the files of which it has rows to compare.
    """
    by_pair = {name: {one[:2]: one for one in own} for name, own in found.items()}
    claimed = {one[:2]: one for own in found.values() for one in own if one.is_repeat}

    def is_denied(pair: tuple[str, str]) -> bool:
        judges = (by_pair[name] for name in found if all(f in compared[name] for f in pair))
        return any(pair not in own or own[pair].is_repeat is False for own in judges)

    return [claimed[pair] for pair in sorted(claimed) if not is_denied(pair)]
