"""JSON Lines: one object on each line. A key that a record lacks is NULL there.

Arrow parses each block of flat records whose keys and kinds of value are known. Any other goes
through Python's parser, which either copes or says exactly what is wrong.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from types import NoneType
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from lineage.ingest import parse_values
from lineage.ingest.data_file import DataFile
from lineage.ingest.json_arrays import json_text
from lineage.ingest.match_columns import ExpectedColumns, fold
from lineage.ingest.text_records import BATCH_CELLS, Block, Records, check_width
from lineage.model import DataType, Loading

_FIX = "write one JSON object on each line"
_KINDS = {dict: DataType("jsonb"), list: DataType("jsonb"), str: DataType("varchar")}
_FLAT_KINDS = {str: pa.string(), parse_values.Number: pa.float64(), bool: pa.bool_()}
_JSON = ("json", "jsonb")
_NUMBER = re.compile(rb'": ?(-?\d[-+.\deE]*)')


class JsonLines:
    header_line = 0
    delimiter = ""

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        """Reads the file once for its keys, since any record may bring a new one."""
        self._file, self.text = file, json_text(file, loading)
        self.encoding = self.text.encoding
        self._seen: dict[str, set[type]] = {}
        self._case_matters = False
        for block in self.text.blocks():
            if _parse_flat(block, block.data, self._flat_schema()) is None:
                self._note_keys(block)
        first: dict[str, str] = {}
        self._columns = {
            key: key if self._case_matters else first.setdefault(fold(key), key)
            for key in self._seen
        }
        self.names: Sequence[str] = list(dict.fromkeys(self._columns.values()) or expected.names)
        self.kinds: Mapping[int, DataType] = {
            self.names.index(self._columns[key]): datatype
            for kind, datatype in reversed(_KINDS.items())
            for key, kinds in self._seen.items()
            if kind in kinds
        }

    def _note_keys(self, block: Block) -> None:
        """Keys that differ in case are one column, unless some record has both."""
        shapes = set()
        for line, record in self._objects(block):
            shape = tuple(zip(record, map(type, record.values()), strict=True))
            if shape not in shapes:
                shapes.add(shape)
                for key, kind in shape:
                    self._seen.setdefault(key, set()).update({kind} - {NoneType})
                check_width(self._file, len(self._seen), line)
                self._case_matters |= len(set(map(fold, record))) < len(record)

    def _flat_schema(self) -> dict[str, pa.DataType]:
        """Empty unless each key so far has one spelling, and one kind of plain value."""
        is_flat = all(len(each) < 2 and each <= _FLAT_KINDS.keys() for each in self._seen.values())
        if not is_flat or len(set(map(fold, self._seen))) < len(self._seen):
            return {}
        return {
            key: _FLAT_KINDS[next(iter(kinds))] if kinds else pa.null()
            for key, kinds in self._seen.items()
        }

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        as_json = {at for at, datatype in types.items() if datatype.name in _JSON}
        schema = {} if as_json else self._flat_schema()
        native = frozenset(at for at, kind in enumerate(schema.values()) if kind == pa.float64())
        schema = {
            key: pa.string() if kind == pa.float64() else kind for key, kind in schema.items()
        }
        for block in self.text.blocks():
            data = _numbers_quoted(block.data) if native else block.data
            if (table := _parse_flat(block, data, schema)) is not None:
                columns = [values.combine_chunks().cast(pa.string()) for values in table.columns]
                lines = pa.arange(block.line, block.line + block.count)
                yield Records(columns, lines, block.position, native)
                continue
            objects = self._objects(block)
            while rows := dict(islice(objects, BATCH_CELLS // max(len(self.names), 1))):
                yield self._batch(rows, block.position, as_json)

    def _batch(self, by_line: dict[int, dict[str, Any]], end: int, as_json: set[int]) -> Records:
        rows = list(by_line.values())
        if len(self._columns) > len(self.names):
            rows = [{self._columns[key]: value for key, value in row.items()} for row in rows]
        columns, native = [], set()
        for at, name in enumerate(self.names):
            values = [row.get(name) for row in rows]
            kinds = set(map(type, values))
            if parse_values.Number in kinds:
                native.add(at)
            if at in as_json:
                values = [None if value is None else parse_values.dumps(value) for value in values]
            elif kinds & {dict, list, bool}:
                values = list(map(parse_values.as_text, values))
            columns.append(pa.array(values, pa.string()))
        return Records(columns, pa.array(list(by_line), pa.int64()), end, frozenset(native))

    def _objects(self, block: Block) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(block.lines(), block.line):
            if text and not text.isspace():
                yield line, self._parse(text, line)

    def _parse(self, text: str, line: int) -> dict[str, Any]:
        try:
            record = parse_values.loads(text)
            if "\\u" in text or text.count("[") + text.count("{") > 100:
                parse_values.dumps([[record]]).encode()  # fails here, where the line is known
        except json.JSONDecodeError as error:
            message = f"this line is not JSON: {error.msg.lower()}, at character {error.colno}"
        except parse_values.RepeatedKey as error:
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


def _parse_flat(block: Block, data: bytes, schema: Mapping[str, pa.DataType]) -> pa.Table | None:
    """None unless each line is one object of this schema."""
    is_sparse = block.count * len(schema) > len(data)
    if not schema or is_sparse or not data.startswith(b"{") or data.count(b"}\n") != block.count:
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(pa.schema(schema), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeError):
        return None
    return table if len(table) == block.count else None


def _numbers_quoted(data: bytes) -> bytes:
    """So that Arrow keeps their digits. A match inside a string gives no valid JSON."""
    parts = _NUMBER.split(data)
    parts[1::2] = [b'":"%b"' % number for number in parts[1::2]]
    return b"".join(parts)
