"""SAS data sets and transport files. RECORD is the observation's number."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from itertools import count
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.encoding import UTF_8, WESTERN
from lineage.ingest.data_file import DataFile, check_expansion, open_file
from lineage.ingest.match_columns import ExpectedColumns
from lineage.ingest.stored_numbers import clock_text, number_texts
from lineage.ingest.text_records import BATCH_CELLS, Records, check_width
from lineage.ingest.value_shapes import each_distinct
from lineage.model import DataType, LineageError, Loading

READ_CELLS = 5_000_000
"""ReadStat goes through a .sas7bdat file from its start for each read, so reads are large."""
_FORMATS = {
    "timestamp": r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|(E|B|IS)8601(D[NTXZ]|LX)|NLDATM.*|EURDFDT",
    "time": r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(T[MXZ]|LZ)|NLTIM.*",
    "date": r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]"
    r"|WORDDAT[EX]|JULIAN|(E|B|IS)8601DA|NLDATE.*|EURDF.*|YEAR|MONTH|MONNAME|DOWNAME"
    r"|(WEEK|JUL)?DAY|QTRR?",
}
_DAYS_TO_1970 = 3653
_CARD = 80
_HEADER = re.compile(rb"HEADER RECORD\*{7}(MEMB|OBS)")


class Sas:
    header_line = 0
    delimiter = ""

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        self._file, self._loading = file, loading
        self._encoding = loading.encoding and codecs.lookup(loading.encoding).name
        self._is_transport = file.extension == ".xpt"
        with open_file(file) as opened:
            if opened.content.read(16) == b"**COMPRESSED** *":
                fix = "write it with the XPORT engine, or as a .sas7bdat file"
                raise file.fault("this file is from PROC CPORT, which only SAS reads", fix=fix)
            _, about = self._read(opened.content, metadataonly=True)
        self.names: Sequence[str] = about.column_names
        check_width(file, len(self.names))
        self.description: str = about.file_label or ""
        self.labels = {at: label for at, label in enumerate(about.column_labels) if label}
        self.encoding = self._encoding or (about.file_encoding or UTF_8).lower()
        self._width = sum(about.variable_storage_width.values())
        found: dict[int, DataType] = {}
        for at, name in enumerate(self.names):
            shown = (about.original_variable_types[name] or "").upper().rstrip("0123456789.")
            kinds = [kind for kind, formats in _FORMATS.items() if re.fullmatch(formats, shown)]
            if (is_text := about.readstat_variable_types[name] == "string") or kinds:
                found[at] = DataType("varchar" if is_text else kinds[0])
        self.kinds: Mapping[int, DataType] = found

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        native = frozenset(at for at in range(len(self.names)) if not self._is_text(at))
        size = max(READ_CELLS // max(len(self.names), self._width // 16, 1), 1)
        step = BATCH_CELLS // max(len(self.names), 10)
        parts, done = self._transport_parts(size) if self._is_transport else self._parts(size), 0
        for part in parts:
            rows = len(part[0]) if part else 0
            stored_bytes = self._file.path.stat().st_size
            check_expansion(self._file.name, stored_bytes, (done + rows) * self._width)
            for first in range(0, rows, step):
                columns = [
                    self._texts(cells[first : first + step], at, types.get(at))
                    for at, cells in enumerate(part)
                ]
                lines = pa.arange(done + first + 1, done + min(first + step, rows) + 1)
                position = min((done + first) * self._width, self._file.size)
                yield Records(columns, lines, position, native)
            done += rows

    def _parts(self, size: int) -> Iterator[list[list[Any]]]:
        """The columns of `size` rows at a time."""
        for done in count(0, size):
            with open_file(self._file) as opened:
                values, _ = self._read(opened.content, row_offset=done, row_limit=size)
            yield list(values.values())
            if len(next(iter(values.values()), ())) < size:
                return

    def _transport_parts(self, size: int) -> Iterator[list[list[Any]]]:
        """Rows have one width, so the header with any of them is a transport file too."""
        (start, length), size = self._rows_in_transport(), size + -size % _CARD
        with open_file(self._file) as opened:
            header = opened.content.read(start)
            given = header[-32:-17].strip()  # version 8 has a count of rows, and 5 has zeros
            total = int(given) if given.isdigit() else 0
            if length < total * self._width:
                raise self._damaged("it ends before its last row")
            held = total or length // max(self._width, 1)
            for done in range(0, held, size):
                rows = min(size, held - done)
                part = BytesIO(header + opened.content.read(size * self._width))
                columns = list(self._read(part, row_limit=rows)[0].values())
                for cells in columns if done + size < held else ():
                    cells += [""] * (rows - len(cells))  # ReadStat took blank rows for padding
                yield columns

    def _is_text(self, at: int) -> bool:
        return at in self.kinds and self.kinds[at].is_text

    def _texts(self, cells: list[Any], at: int, wanted: DataType | None) -> pa.Array:
        if self._is_text(at):
            texts = pa.array(cells, pa.string())
            return pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts)
        values = pa.array(cells, pa.float64())
        if at not in self.kinds or (wanted and wanted.is_number):
            return number_texts(values, wanted)
        if self.kinds[at].name == "time":
            return each_distinct(clock_text, values, pa.string())
        is_date = self.kinds[at].name == "date"
        seconds = pc.multiply(pc.floor(values), 86400) if is_date else values
        is_date_like = pc.less(pc.abs(seconds), 3e11)  # any other stays a number, to be refused
        since_1970 = pc.subtract(pc.if_else(is_date_like, seconds, 0), _DAYS_TO_1970 * 86400)
        micros = pc.round(pc.multiply(since_1970, 1e6)).cast(pa.int64(), safe=False)
        moments = micros.cast(pa.timestamp("us"))
        texts = (moments.cast(pa.date32()) if is_date else moments).cast(pa.string())
        texts = texts if is_date else pc.replace_substring(texts, ".000000", "")
        return pc.if_else(is_date_like, texts, values.cast(pa.string()))

    def _read(self, content: IO[bytes], **options: Any) -> Any:
        import pyreadstat

        read: Any = pyreadstat.read_xport if self._is_transport else pyreadstat.read_sas7bdat
        options |= {"output_format": "dict", "disable_datetime_conversion": True}
        content.seek(0)
        try:
            return read(content, encoding=self._encoding, **options)
        except (UnicodeError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            if not (isinstance(error, UnicodeError) or re.search("cod|character set", str(error))):
                raise self._damaged(str(error)) from None
        if self._is_transport and not self._encoding:  # it does not say, and SAS's default is this
            self.encoding = self._encoding = WESTERN
            return self._read(content, **options)
        fix = self._loading.fix("save it as UTF-8", "set `encoding` to that of its text")
        raise self._file.fault("the text in this SAS file cannot be decoded", fix=fix)

    def _rows_in_transport(self) -> tuple[int, int]:
        """Their start and length. ReadStat would take a cut for the end, and a header for rows."""
        size, last, headers = 0, b"", list[int]()
        with open_file(self._file) as opened:
            for chunk in opened.chunks():
                kept = last[-_CARD - self._width :]
                found = (size - len(kept) + m.start() for m in _HEADER.finditer(kept + chunk))
                headers += [at for at in found if not at % _CARD and at not in headers[-2:]]
                size, last = size + len(chunk), kept + chunk
        if headers[2:]:
            fix = "write each data set to a transport file of its own"
            raise self._file.fault("this transport file holds several data sets", fix=fix)
        start = headers[-1] + _CARD
        rest = (size - start) % max(self._width, 1)
        if size % _CARD or last[len(last) - rest :].strip(b" \0"):
            raise self._damaged("it ends inside a row")
        return start, size - start

    def _damaged(self, reason: str) -> LineageError:
        message = f"this SAS file is truncated, damaged or unsupported: {reason}"
        return self._file.fault(message, fix="write or copy it again")
