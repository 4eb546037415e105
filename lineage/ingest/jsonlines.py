"""JSON Lines: one object on each line. A key that a record lacks is NULL there.

Arrow or msgspec parses each block whose keys and kinds of value are known. Any other goes through
Python's parser, which either copes or says exactly what is wrong.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice, repeat
from operator import attrgetter, or_
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lineage.ingest import parse_values
from lineage.ingest.data_file import DataFile
from lineage.ingest.json_arrays import json_text
from lineage.ingest.match_columns import ExpectedColumns, fold
from lineage.ingest.missing_values import null_where
from lineage.ingest.text_records import BATCH_CELLS, Block, Records, check_width
from lineage.model import DataType, Loading

_FIX = "write one JSON object on each line, or one array of objects"
_KINDS = {dict: DataType("jsonb"), list: DataType("jsonb"), str: DataType("varchar")}
_JSON = ("json", "jsonb")
_Reader = Callable[[Block, set[int]], list[pa.Array]]
_UNQUOTED = {
    parse_values.Number: r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?",
    bool: "true|false",
}
_MOST_UNIFORM = 500
"""Keys. A pattern of many more is slow."""
_NULL = msgspec.Raw(b"null")


class JsonLines:
    header_line = 0
    delimiter = ""

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        """Reads the file once for its keys, since any record may bring a new one."""
        self._file, self.text = file, json_text(file, loading)
        self.encoding = self.text.encoding
        self._seen: dict[str, set[type]] = {}
        self._case_matters = False
        self._readers: list[_Reader | None] = []
        """For each block."""
        for block in self.text.blocks():
            if not self._seen:  # most blocks are like their first record
                self._note_keys(islice(self._objects(block), 1))
            if not (reader := self._quick_reader(block)):
                self._note_keys(self._objects(block))
                reader = self._quick_reader(block)
            self._readers.append(reader)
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

    def _note_keys(self, objects: Iterable[tuple[int, dict[str, Any]]]) -> None:
        """Keys that differ in case are one column, unless some record has both."""
        shapes = set()
        for line, record in objects:
            shape = tuple(zip(record, map(type, record.values()), strict=True))
            if shape not in shapes:
                shapes.add(shape)
                for key, kind in shape:
                    self._seen.setdefault(key, set()).update({kind} - {NoneType})
                check_width(self._file, len(self._seen), line)
                self._case_matters |= len(set(map(fold, record))) < len(record)

    def _decoded(self, block: Block, types: Iterable[Any], absent: object) -> list[Any]:
        fields = [(f"f{at}", each, absent) for at, each in enumerate(types)]
        keys = {field[0]: key for field, key in zip(fields, self._seen, strict=True)}
        record = msgspec.defstruct("R", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        return msgspec.json.Decoder(record).decode_lines(block.data)

    def _quick_reader(self, block: Block) -> _Reader | None:
        """If each line is empty, or one object that has nothing new and no key twice."""
        data = block.data
        if not self._seen or block.count * len(self._seen) > len(data) or data.isspace():
            return None
        if reader := _uniform_reader(data, self._seen):
            return reader
        types = (
            reduce(
                or_, (float if kind is parse_values.Number else kind for kind in kinds), NoneType
            )
            for kinds in self._seen.values()
        )
        with suppress(ValueError, RecursionError):
            found = self._decoded(block, types, msgspec.UNSET)
            is_whole = msgspec.json.encode(found).count(b'"') == data.count(b'"')
            starts = data.startswith(b"{") + data.count(b"\n{")
            lines = len(_filled_lines(block, starts))
            if is_whole and len(found) == starts == data.count(b"}\n") == lines:
                return None if b"\\u0022" in data else self._read_regular
        return None

    def _read_regular(self, block: Block, as_json: set[int]) -> list[pa.Array]:
        found = self._decoded(block, [msgspec.Raw] * len(self.names), _NULL)
        return [
            _texts(b"\n".join(map(attrgetter(f"f{at}"), found)), kinds, at in as_json)
            for at, kinds in enumerate(self._seen.values())
        ]

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        as_json = {at for at, datatype in types.items() if datatype.name in _JSON}
        seen = [*self._seen.values()]
        native = frozenset(at for at, kinds in enumerate(seen) if parse_values.Number in kinds)
        is_plain = [*self._seen] == self.names and not any(str in seen[at] for at in native)
        for block, reader in zip(
            self.text.blocks(), chain(self._readers, repeat(None)), strict=False
        ):
            if reader and is_plain:
                columns = reader(block, as_json)
                rows = len(columns[0])
                columns += [pa.nulls(rows, pa.string())] * (len(seen) - len(columns))
                yield Records(columns, _filled_lines(block, rows), block.position, native)
                continue
            objects = self._objects(block)
            while by_line := dict(islice(objects, BATCH_CELLS // max(len(self.names), 1))):
                yield self._batch(by_line, block.position, as_json)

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


def _split(data: bytes) -> pa.Array:
    return pc.split_pattern(pa.array([data]), "\n").values.view(pa.string())


def _filled_lines(block: Block, records: int) -> pa.Array:
    lines = pa.arange(block.line, block.line + block.count)
    return (
        lines if records == block.count else lines.filter(pc.not_equal(_split(block.data[:-1]), ""))
    )


def _uniform_reader(data: bytes, seen: Mapping[str, set[type]]) -> _Reader | None:
    """If all lines have the same keys in order, and no escapes, quotes part them as commas do."""
    members, fields, field = [], {}, 0
    for key, kinds in seen.items():
        is_text = kinds == {str}
        if not (is_text or kinds <= _UNQUOTED.keys()) or re.search(r'["\\\x00-\x1f]', key):
            return None
        value = (
            r'"[^"\\\x00-\x1f]*"'
            if is_text
            else "|".join([*(_UNQUOTED[kind] for kind in kinds), "null"])
        )
        members.append(rf'"\Q{key}\E": ?(?:{value})')
        fields[f"f{field + 2 + is_text}"] = is_text
        field += 4 if is_text else 2
    pattern = rf"\A(?:\n*\{{ ?{', ?'.join(members)} ?\}}\n+)*\z"
    if len(seen) > _MOST_UNIFORM or not pc.match_substring_regex(pa.scalar(data), pattern).as_py():
        return None

    def read(block: Block, as_json: set[int]) -> list[pa.Array]:
        table = csv.read_csv(
            pa.BufferReader(block.data),
            csv.ReadOptions(
                use_threads=False, block_size=len(block.data) + 1, autogenerate_column_names=True
            ),
            csv.ParseOptions(delimiter='"', quote_char=False),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(fields, pa.string()),
                include_columns=[*fields],
            ),
        )
        columns = []
        for at, (name, is_text) in enumerate(fields.items()):
            texts = table[name].combine_chunks()
            if not is_text:
                texts = pc.ascii_trim(texts, ":, }")
                texts = null_where(pc.equal(texts, "null"), texts)
            columns.append(
                pc.binary_join_element_wise('"', texts, '"', "")
                if is_text and at in as_json
                else texts
            )
        return columns

    return read


def _texts(written: bytes, kinds: set[type], as_json: bool) -> pa.Array:
    """From one JSON value on each line."""
    if kinds & {dict, list} and (b" " in written or b"\t" in written or b"\r" in written):
        written = b"\n".join(msgspec.json.format(each, indent=-1) for each in written.split(b"\n"))
    values = texts = _split(written)
    if str in kinds and not as_json:
        bare = pc.binary_slice(values.view(pa.binary()), 1, -1).view(pa.string())
        texts = pc.if_else(pc.starts_with(values, '"'), bare, values)
    if b"\\" in written:
        spell = parse_values.dumps if as_json else parse_values.as_text
        is_escaped = pc.match_substring(values, "\\")
        plain = map(spell, map(parse_values.loads, values.filter(is_escaped).to_pylist()))
        texts = pc.replace_with_mask(texts, is_escaped, pa.array(plain, pa.string()))
    return null_where(pc.equal(values, "null"), texts) if b"null" in written else texts
