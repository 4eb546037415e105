"""Records as their files have them: before any type was given to a value."""

import json
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import count, groupby, islice

import pyarrow as pa
import pyarrow.compute as pc

from lineage.graph_search import reachable
from lineage.ingest import DataFile, Folders, content_hash, find_files, parse_values
from lineage.ingest.csv_style import CsvStyle
from lineage.ingest.data_file import without_compression
from lineage.ingest.delimited import Delimited
from lineage.ingest.file_formats import open_records
from lineage.ingest.fixed_width import FixedWidth
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.match_columns import (
    ExpectedColumns,
    expected_columns,
    fold,
    loosely,
    match_columns,
    source_of,
)
from lineage.ingest.text_records import Block, RecordSource, TextFile
from lineage.model import LineageError, Loading, Project, Table
from lineage.model.loading import (
    DELIVERY,
    ColumnPerValue,
    Computed,
    EachValue,
    FileColumn,
    FileColumns,
)
from lineage.model.masking import HIDDEN
from lineage.tracer.results import Origins, RawLine, Record, Trace, Values
from lineage.tracer.seed_lines import seed_file

MOST_LINES = 100
_LONGEST_SPLIT = 100_000
_STRIDE = 1 << 16
"""The bytes between the places of a file whose lines are remembered."""

Hashes = Mapping[tuple[str, str], str]
"""By table and FILE: the hash of the content that was loaded."""


class RawLines:
    def __init__(self, project: Project, data: Folders, hashes: Hashes) -> None:
        self._tables, self._data, self._hashes = project.tables, data, hashes
        self._loadings = {name: t.loading for name, t in project.tables.items() if t.loading}
        self._files_of = cache(self._files)

    def added_to(self, trace: Trace) -> Trace:
        """For its lists. Without any: for the first suppliers in each table, or else records."""
        if trace.lists:
            read = iter(self.with_lines([one for page in trace.lists for one in page.records]))
            lists = (
                replace(one, records=(*islice(read, len(one.records)),)) for one in trace.lists
            )
            return replace(trace, lists=tuple(lists))
        on_lines = [one for one in trace.suppliers or trace.records if one.record]
        tables = groupby(on_lines, lambda record: record.table)
        shown = [one for _, group in tables for one in islice(group, MOST_LINES)]
        found = dict(zip(map(id, shown), self.with_lines(shown), strict=True))
        records = tuple(found.get(id(one), one) for one in trace.records)
        return replace(trace, records=records, lines_not_read=len(on_lines) - len(shown))

    def with_lines(self, records: list[Record]) -> list[Record]:
        by_file: dict[tuple[str, str], list[Record]] = defaultdict(list)
        for one in records:
            if one.file and one.table in self._loadings:
                by_file[one.table, one.file].append(one)
        read = {id(r): raw for place, own in by_file.items() for r, raw in self._read(*place, own)}
        return [replace(one, raw=read.get(id(one))) for one in records]

    def _files(self, name: str) -> dict[str, DataFile]:
        loadings = self._loadings
        lenders = reachable([name], lambda one: {loadings[one].files_of or one} & loadings.keys())
        found = find_files(self._tables.values(), self._data, only=set(lenders))
        return {file.name: file for file in found.files[name]}

    def _read(self, name: str, file: str, records: list[Record]) -> list[tuple[Record, RawLine]]:
        table, loaded = self._tables[name], self._hashes.get((name, file))
        spelt = (file, overwritten := file.rpartition(DELIVERY)[0])
        sharing = (one for one, its in self._hashes if its in spelt and one in self._loadings)
        readers = [self._tables[one] for one in sorted({name, *sharing})]
        redacted = {loosely(c) for one in readers for c in self._loadings[one.name].redacted}
        try:
            files = self._files_of(name)
            if not (found := files.get(file) or files.get(overwritten)):
                note = "is gone from the data folder, or is in another that --data can name"
            elif (known := _known(found, table)) and loaded and known.hash != loaded:
                note = "has changed since it was loaded, so its lines are not shown"
            else:
                is_sure = loaded or seed_file(table)  # a seed has just been compared
                note = "" if is_sure else "is shown as it is now, which may not be as it was loaded"
                lines = dict(known.records({record.record or 0 for record in records}))
                raws = (lines.get(one.record or 0, RawLine()) for one in records)
                shown = (_without(redacted, raw, table) for raw in raws)
                return [
                    (one, replace(raw, note=note, columns_of=known.columns_of(readers, one)))
                    for one, raw in zip(records, shown, strict=True)
                ]
        except LineageError as error:
            note = f"cannot be read again: {error.diagnostics[0].message}"
        return [(one, RawLine(note=note)) for one in records]


def _without(redacted: Set[str], raw: RawLine, table: Table) -> RawLine:
    """A redacted value may stand under any name but those that are known to be others'."""
    if not redacted:
        return raw
    known = {*map(loosely, expected_columns(table).names)} - redacted
    return RawLine(None, {n: v if loosely(n) in known else HIDDEN for n, v in raw.fields.items()})


def _known(file: DataFile, table: Table) -> "_KnownFile":
    state = file.path.stat()
    stamp = state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
    return _known_while(stamp, file, table.loading, expected_columns(table))


@lru_cache(maxsize=256)
def _known_while(
    stamp: object, file: DataFile, loading: Loading, expected: ExpectedColumns
) -> "_KnownFile":
    return _KnownFile(file, loading, expected)


class _KnownFile:
    """What takes a pass over a file. It is kept while the file stays, so a second line is quick."""

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        self._file, self._loading, self._expected = file, loading, expected
        self._offsets = {1: 0}

    @cached_property
    def hash(self) -> str:
        return content_hash(self._file)

    @cached_property
    def _source(self) -> RecordSource:
        return open_records(self._file, self._loading, self._expected)

    def columns_of(self, readers: Iterable[Table], record: Record) -> dict[str, Origins]:
        """By a field's folded name, the columns that it goes into for this record."""
        found: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for table in readers:
            with suppress(LineageError):
                for column, at in self._positions(table, {**record.key, **record.values}):
                    found[fold(self._source.names[at])].add((table.name, column))
        return {name: frozenset(columns) for name, columns in found.items()}

    def _positions(self, table: Table, row: Values) -> Iterator[tuple[str, int]]:
        matched = match_columns(self._file, self._source, table, expected_columns(table))
        each = (row.get(one.name) for one in table.columns if isinstance(one.source, EachValue))
        values = (next(each, None) or "").split(", ")

        def made_of(name: str) -> Iterable[str]:
            source, reads = table.by_name[name].source, table.by_name[name].reads
            given = source.parameters if isinstance(source, Computed) else ()
            own = (read.column for read in reads if read.table == table.name)
            return table.by_name.keys() & {*given, *own}

        for column in table.by_name:
            for name in reachable([column], made_of):
                fields: Iterable[str] = ()
                match None if table.by_name[name].generated else source_of(table.by_name[name]):
                    case FileColumns(pattern):
                        yield from ((column, at) for at in matched.groups[pattern])
                    case FileColumn(field):
                        fields = [field]
                    case ColumnPerValue(pattern):
                        fields = (pattern.replace("{}", value) for value in values)
                    case Computed(file_columns=fields):
                        pass
                yield from (
                    (column, matched.positions[f]) for f in fields if f in matched.positions
                )

    def records(self, lines: Set[int]) -> Iterator[tuple[int, RawLine]]:
        source = self._source
        if isinstance(source, Delimited | FixedWidth | JsonLines):
            for line, following in self._lines_from(source.text, lines):
                yield line, _raw_line(source, following)
            return
        for batch in source.records({}):
            for at in pc.indices_nonzero(pc.is_in(batch.lines, pa.array(lines))).to_pylist():
                line, *cells = (column[at].as_py() for column in (batch.lines, *batch.columns))
                yield line, RawLine(None, dict(zip(source.names, cells, strict=True)))
            if len(batch.lines) and batch.lines[-1].as_py() >= max(lines):
                break

    def _lines_from(self, text: TextFile, wanted: Set[int]) -> Iterator[tuple[int, Iterator[str]]]:
        """Each wanted line's number, with that line and those after it."""
        first, lines, blocks = 1, list[str](), self._blocks(text, 1)

        def following(start: int) -> Iterator[str]:
            for at in count(start):
                if at == len(lines) and (block := next(blocks, None)):
                    lines.extend(block.lines())
                if at == len(lines):
                    return
                yield lines[at]

        for line in sorted(wanted):
            if line >= first + len(lines):
                nearest = max(known for known in list(self._offsets) if known <= max(line, 1))
                blocks = self._blocks(text, nearest) if nearest > first + len(lines) else blocks
                if not (block := next((b for b in blocks if line < b.line + b.count), None)):
                    return
                first, lines = block.line, block.lines()
            if line >= first:
                yield line, following(line - first)

    def _blocks(self, text: TextFile, line: int) -> Iterator[Block]:
        """Only in a plain file of UTF-8 can one start at any line, or count lines undecoded."""
        file = self._file
        is_plain = not file.member and without_compression(file.path.name) == file.path.name
        if not (is_plain and text.is_as_saved and text.newline and text.encoding == "utf-8"):
            yield from text.blocks()
            return
        with file.path.open("rb") as content:
            content.seek(self._offsets[line])
            while data := content.read(_STRIDE) + content.readline():
                data = data if line > 1 else data.removeprefix(BOM_UTF8)
                data = data if data.endswith(b"\n") else data.removesuffix(b"\x1a") + b"\n"
                block = Block(data.replace(b"\r\n", b"\n"), line, data.count(b"\n"), 0)
                line += block.count
                self._offsets[line] = content.tell()
                yield block


def _raw_line(source: Delimited | FixedWidth | JsonLines, lines: Iterator[str]) -> RawLine:
    if isinstance(source, JsonLines):
        text = next(lines)
        fields = {
            name: value if value is None or isinstance(value, str) else parse_values.dumps(value)
            for name, value in parse_values.loads(text).items()
        }
        return RawLine(text, fields, spans=tuple(_json_spans(text)))
    if isinstance(source, Delimited):
        taken: list[str] = []
        cells = next(source.style.reader(_noting(lines, taken), strict=False))
        spans = list(_delimited_spans(source.style, text := "\n".join(taken)))
        spans = spans if len(spans) == len(cells) else []
    else:
        spans = source.spans(text := next(lines))
        cells = [text[start:end] for start, end in spans]
    named = [(name, *span) for name, span in zip(source.names, spans, strict=False)]
    end = 0
    for _, start, after in sorted([*named, ("", len(text), 0)], key=lambda span: span[1]):
        named += [("", end, start)] if any(map(str.isalnum, text[end:start])) else []
        end = max(end, after)
    return RawLine(text, dict(zip(source.names, cells, strict=False)), spans=tuple(named))


def _noting(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    """A quoted field may go on for several lines, and only the reader knows where it ends."""
    for line in lines:
        taken.append(line)
        yield f"{line}\n"


def _delimited_spans(style: CsvStyle, text: str) -> Iterator[tuple[int, int]]:
    """The reader is asked at each delimiter whether a field ends there, since it knows quotes."""
    start, at = 0, -1
    while len(text) < _LONGEST_SPLIT and (at := text.find(style.delimiter, at + 1)) >= 0:
        lines = (f"{line}\n" for line in f"{text[start:at]}{style.delimiter}x".split("\n"))
        if len(next(style.reader(lines, strict=False), ())) > 1:
            yield start, at
            start = at + len(style.delimiter)
    yield start, len(text)


def _json_spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Those of the values of an object."""
    decode, end = json.JSONDecoder(parse_int=str).raw_decode, 0
    while (start := text.find('"', end)) >= 0:
        name, end = decode(text, start)
        start = len(text) - len(text[end:].lstrip(": \t\r\n"))
        end = decode(text, start)[1]
        yield name, start, end
