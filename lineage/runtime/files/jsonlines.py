"""JSON Lines: one object on each line. A key that a record lacks is NULL there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from lineage.model import DataType, Loading
from lineage.runtime.files import jsontext
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.names import Expected, fold
from lineage.runtime.files.records import Records, check_width
from lineage.runtime.files.text import blocks

_BATCH_CELLS = 500_000
_FIX = "write one JSON object on each line"
_KINDS = {dict: DataType("jsonb"), list: DataType("jsonb"), str: DataType("varchar")}
_JSON = ("json", "jsonb")


class JsonLines:
    header_line = 0

    def __init__(self, file: DataFile, loading: Loading, expected: Expected) -> None:
        """Reads the file once for its keys, since any record may bring a new one."""
        self._file, self._loading = file, loading
        shapes: set[tuple[tuple[str, type], ...]] = set()
        seen: dict[str, set[type]] = {}
        together = False
        for line, _, record in self._objects():
            shape = tuple(zip(record, map(type, record.values()), strict=True))
            if shape not in shapes:
                if len(shapes) * len(seen) < _BATCH_CELLS:
                    shapes.add(shape)
                for key, kind in shape:
                    seen.setdefault(key, set()).add(kind)
                check_width(file, len(seen), line)
                together |= len(set(map(fold, record))) < len(record)
        # Keys that differ in case are one column, unless some record has both.
        first: dict[str, str] = {}
        self._columns = {key: key if together else first.setdefault(fold(key), key) for key in seen}
        self.names: Sequence[str] = list(dict.fromkeys(self._columns.values()) or expected.names)
        self.kinds: Mapping[int, DataType] = {
            self.names.index(self._columns[key]): datatype
            for kind, datatype in reversed(_KINDS.items())
            for key in seen
            if kind in seen[key]
        }

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        size = _BATCH_CELLS // max(len(self.names), 1)
        respelt = len(self._columns) > len(self.names)
        rows: list[dict[str, Any]] = []
        lines: list[int] = []
        reached = 0
        for line, position, record in self._objects():
            if rows and (len(rows) >= size or position != reached):
                yield self._batch(rows, lines, reached, types)
                rows, lines = [], []
            rows.append({self._columns[k]: v for k, v in record.items()} if respelt else record)
            lines.append(line)
            reached = position
        if rows:
            yield self._batch(rows, lines, reached, types)

    def _batch(
        self, rows: list[dict[str, Any]], lines: list[int], end: int, types: Mapping[int, DataType]
    ) -> Records:
        columns, native = [], set()
        for at, name in enumerate(self.names):
            values = [row.get(name) for row in rows]
            kinds = set(map(type, values))
            if jsontext.Number in kinds:
                native.add(at)
            if at in types and types[at].name in _JSON:
                values = [None if value is None else jsontext.dumps(value) for value in values]
            elif kinds & {dict, list, bool}:
                values = list(map(jsontext.as_text, values))
            columns.append(pa.array(values, pa.string()))
        return Records(columns, pa.array(lines, pa.int64()), end, frozenset(native))

    def _objects(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        for block in blocks(self._file, self._loading.encoding):
            for line, text in enumerate(block.lines(), block.line):
                if text and not text.isspace():
                    yield line, block.position, self._parse(text, line)

    def _parse(self, text: str, line: int) -> dict[str, Any]:
        try:
            record = jsontext.loads(text)
            if "\\u" in text or text.count("[") + text.count("{") > 100:
                jsontext.dumps([[record]]).encode()
        except json.JSONDecodeError as error:
            message = f"this line is not JSON: {error.msg.lower()}, at character {error.colno}"
            if text.lstrip().startswith("["):
                message = "this line starts a JSON array, but the file must be JSON Lines"
        except jsontext.RepeatedKey as error:
            message = f'this record has the key "{error}" twice'
        except RecursionError:
            message = "this record is nested too deeply"
        except UnicodeEncodeError:
            message = "this record holds half of a surrogate pair, which is not text"
        else:
            if isinstance(record, dict):
                return record
            message = f"this line holds {'an array' if isinstance(record, list) else 'a value'}"
            message += ", not a JSON object"
        raise self._file.fault(message, line, _FIX)
