"""Records as their files have them: before any type was given to a value."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, islice, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from lineage.graph_search import reachable
from lineage.ingest import DataFile, Folders, content_hash, find_files, parse_values
from lineage.ingest.delimited import Delimited
from lineage.ingest.file_formats import FORMATS, open_records
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.match_columns import expected_columns, loosely
from lineage.ingest.text_records import TextFile
from lineage.model import LineageError, Project, Table
from lineage.model.masking import HIDDEN
from lineage.tracer.results import RawLine, Record, Trace

MOST_LINES = 100

Hashes = Mapping[tuple[str, str], str]
"""By table and FILE: the hash of the content that was loaded."""


def with_raw_lines(trace: Trace, project: Project, data: Folders, hashes: Hashes) -> Trace:
    """For the first suppliers in each table; if it has none, for the first records."""
    on_lines = [one for one in trace.suppliers or trace.records if one.record]
    tables = groupby(on_lines, lambda record: record.table)
    shown = [one for _, group in tables for one in islice(group, MOST_LINES)]
    read = dict(zip(map(id, shown), raw_lines(shown, project, data, hashes), strict=True))
    records = (replace(one, raw=read[id(one)]) if id(one) in read else one for one in trace.records)
    return replace(trace, records=tuple(records), lines_not_read=len(on_lines) - len(shown))


def raw_lines(
    records: Iterable[Record], project: Project, data: Folders, hashes: Hashes
) -> Iterator[RawLine | None]:
    """One for each record. Those of one file must come together."""
    loadings = {name: table.loading for name, table in project.tables.items() if table.loading}

    @cache
    def files_of(name: str) -> dict[str | None, DataFile]:
        lenders = reachable([name], lambda one: {loadings[one].files_of or one} & loadings.keys())
        found = find_files((project.tables[one] for one in lenders), data)
        return {file.name: file for file in found.files[name]}

    for (name, file), group in groupby(records, lambda record: (record.table, record.file)):
        lines, loaded = [record.record or 0 for record in group], hashes.get((name, file or ""))
        if name not in loadings:
            yield from (None for _ in lines)
            continue
        readers = {name, *(table for table, its in hashes if its == file and table in loadings)}
        redacted = {loosely(column) for one in readers for column in loadings[one].redacted}
        found: dict[int, RawLine] = {}
        try:
            if not (source := files_of(name).get(file)):
                note = "is gone from the data folder, or is in another that --data can name"
            elif loaded and content_hash(source) != loaded:
                note = "has changed since it was loaded, so its lines are not shown"
            else:
                note = "" if loaded else "is shown as it is now, which may not be as it was loaded"
                found = dict(_records(source, project.tables[name], {*lines}))
        except LineageError as error:
            note = f"cannot be read again: {error.diagnostics[0].message}"
        for raw in (found.get(line, RawLine()) for line in lines):
            yield replace(_without(redacted, raw, project.tables[name]), note=note)


def _without(redacted: Set[str], raw: RawLine, table: Table) -> RawLine:
    """A redacted value may stand under any name but those that are known to be others'."""
    if not redacted:
        return raw
    known = {*map(loosely, expected_columns(table).names)} - redacted
    return RawLine(None, {n: v if loosely(n) in known else HIDDEN for n, v in raw.fields.items()})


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
            yield line, RawLine("\n".join(taken), dict(zip(source.names, cells, strict=False)))
        return
    for batch in source.records({}):
        for at in pc.indices_nonzero(pc.is_in(batch.lines, pa.array(lines))).to_pylist():
            cells = [column[at].as_py() for column in batch.columns]
            yield (
                batch.lines[at].as_py(),
                RawLine(None, dict(zip(source.names, cells, strict=True))),
            )
        if batch.lines[-1].as_py() >= max(lines):
            break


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
