"""Records as their files have them: before any type was given to a value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from itertools import chain, groupby, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import DataFile, Folders, content_hash, find_files, parse_values
from lineage.ingest.delimited import Delimited
from lineage.ingest.file_formats import FORMATS, open_records
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.match_columns import expected_columns, loosely
from lineage.ingest.text_records import TextFile
from lineage.model import LineageError, Project, Table
from lineage.model.masking import HIDDEN
from lineage.tracer.results import RawLine, Record, Trace, Values

MOST_LINES = 100

Hashes = Mapping[tuple[str, str], str]
"""By table and FILE: the hash of the content that was loaded."""


def with_raw_lines(trace: Trace, project: Project, data: Folders, hashes: Hashes) -> Trace:
    """For its first suppliers; if it has none, for its first records."""
    shown = [one for one in trace.suppliers or trace.records if one.record][:MOST_LINES]
    read = {
        id(old): new
        for old, new in zip(shown, raw_lines(shown, project, data, hashes), strict=True)
    }
    records = (replace(one, raw=read[id(one)]) if id(one) in read else one for one in trace.records)
    return replace(trace, records=tuple(records))


def raw_lines(
    records: Iterable[Record], project: Project, data: Folders, hashes: Hashes
) -> Iterator[RawLine]:
    """One for each record. Those of one file must come together."""
    files: dict[str, dict[str, DataFile]] = {}
    for (name, file), group in groupby(records, lambda record: (record.table, record.file)):
        table, lines = project.tables[name], [record.record for record in group]
        try:
            if name not in files:
                files[name] = _files_of(table, project, data)
            found, note = _read(files[name].get(file), table, {*lines}, hashes.get((name, file)))
        except LineageError as error:
            found, note = {}, f"cannot be read again: {error.diagnostics[0].message}"
        yield from (replace(found.get(line, RawLine()), note=note) for line in lines)


def _files_of(table: Table, project: Project, data: Folders) -> dict[str, DataFile]:
    lenders = [table]
    while (loading := lenders[-1].loading) and loading.files_of in project.tables.keys() - {
        one.name for one in lenders
    }:
        lenders.append(project.tables[loading.files_of or ""])
    return {file.name: file for file in find_files(lenders, data).files.get(table.name, ())}


def _read(
    file: DataFile | None, table: Table, lines: Set[int], loaded: str | None
) -> tuple[dict[int, RawLine], str]:
    if not (file and table.loading):
        return {}, "is gone from the data folder, or is in another that --data can name"
    if loaded and content_hash(file) != loaded:
        return {}, "has changed since it was loaded, so its lines are not shown"
    found = dict(_records(file, table, lines))
    if table.loading.redacted:
        # A redacted value may stand under any name but those that are known to be others'.
        known = {*map(loosely, expected_columns(table).names)} - {
            *map(loosely, table.loading.redacted)
        }
        for line, raw in found.items():
            fields = {n: text if loosely(n) in known else HIDDEN for n, text in raw.fields.items()}
            found[line] = RawLine(None, fields)
    return found, "" if loaded else "is shown as it is now, which may not be as it was loaded"


def _records(file: DataFile, table: Table, lines: Set[int]) -> Iterator[tuple[int, RawLine]]:
    assert table.loading is not None
    if FORMATS.get(file.extension) is JsonLines:
        for line, following in _lines_from(TextFile(file, table.loading), lines):
            text = next(following)
            fields = {
                name: value
                if value is None or isinstance(value, str)
                else parse_values.dumps(value)
                for name, value in parse_values.loads(text).items()
            }
            yield line, RawLine(text, fields)
        return
    source = open_records(file, table.loading, expected_columns(table))
    if isinstance(source, Delimited):
        for line, following in _lines_from(source.text, lines):
            taken: list[str] = []
            cells = next(source.style.reader(_noting(following, taken), strict=False))
            yield line, RawLine("\n".join(taken), _fields(source.names, cells))
        return
    for batch in source.records({}):
        for at in pc.indices_nonzero(pc.is_in(batch.lines, pa.array(lines))).to_pylist():
            cells = [column[at].as_py() for column in batch.columns]
            yield batch.lines[at].as_py(), RawLine(None, _fields(source.names, cells))
        if batch.lines[-1].as_py() >= max(lines):
            break


def _fields(names: Sequence[str], cells: Sequence[str]) -> Values:
    return dict(zip(names, cells, strict=False))


def _noting(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    """A quoted field may go on for several lines, and only the reader knows where it ends."""
    for line in lines:
        taken.append(line)
        yield f"{line}\n"


def _lines_from(text: TextFile, wanted: Set[int]) -> Iterator[tuple[int, Iterator[str]]]:
    """Each wanted line's number, with that line and those after it."""
    waiting = sorted(wanted, reverse=True)
    with closing(text.blocks()) as blocks:
        for block, after in pairwise(chain(blocks, [None])):
            assert block is not None
            own = block.lines() if waiting[-1] < block.line + block.count else []
            while own and waiting and waiting[-1] < block.line + block.count:
                later = (line for one in filter(None, [after]) for line in one.lines())
                yield waiting[-1], chain(own[waiting.pop() - block.line :], later)
            if not waiting:
                return
