"""Parquet. Values pass through text, so that they are judged as those of any other file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.encoding import UTF_8
from lineage.ingest import parse_values
from lineage.ingest.data_file import DataFile, check_expansion, open_file
from lineage.ingest.match_columns import ExpectedColumns
from lineage.ingest.text_records import BATCH_CELLS, Records, check_width
from lineage.model import DataType, Loading, array_of

_TYPE_NAMES = {
    **dict.fromkeys(("int8", "int16", "uint8"), "smallint"),
    **dict.fromkeys(("int32", "uint16"), "integer"),
    **dict.fromkeys(("int64", "uint32"), "bigint"),
    **dict.fromkeys(("float", "halffloat"), "real"),
    **dict.fromkeys(("binary", "large_binary", "binary_view", "fixed_size_binary"), "bytea"),
    **dict.fromkeys(("date32", "date64"), "date"),
    **dict.fromkeys(("time32", "time64"), "time"),
    "uint64": "numeric",
    "double": "double precision",
    "bool": "boolean",
    "extension<arrow.uuid>": "uuid",
    "extension<arrow.json>": "jsonb",
}


class Parquet:
    header_line = 0
    delimiter = ""
    encoding = UTF_8

    def __init__(self, file: DataFile, loading: Loading, expected: ExpectedColumns) -> None:
        self._file = file
        with self._opened() as parquet:
            schema, footer = parquet.schema_arrow, parquet.metadata
            check_width(file, len(schema.names))
            groups = map(footer.row_group, range(footer.num_row_groups))
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            self._check_expansion(sum(max(c.num_values, c.total_uncompressed_size) for c in chunks))
            repetitive = {c.path_in_schema for c in chunks if _is_repetitive(c)}
        self.names = schema.names
        self._repetitive = [name for name in self.names if name in repetitive]
        self.kinds: Mapping[int, DataType] = dict(enumerate(map(_model_type, schema.types)))

    def records(self, types: Mapping[int, DataType]) -> Iterator[Records]:
        native = frozenset(at for at, kind in self.kinds.items() if not kind.is_text)
        done = expanded = 0
        # Values that are stored once stay so until they have been measured.
        with self._opened(self._repetitive) as parquet:
            size = BATCH_CELLS // max(len(self.names), 10)
            for batch in parquet.iter_batches(size, use_threads=False):
                expanded += sum(map(_decoded_bytes, batch.columns))
                self._check_expansion(expanded)
                columns = [
                    _texts(values, self.kinds[at], types.get(at))
                    for at, values in enumerate(batch.columns)
                ]
                lines = pa.arange(done + 1, done + len(batch) + 1)
                done += len(batch)
                position = self._file.size * done // max(parquet.metadata.num_rows, 1)
                yield Records(columns, lines, position, native)

    def _check_expansion(self, expanded: int) -> None:
        stored_bytes = self._file.path.stat().st_size
        fix = "if you trust it, save it as CSV"
        check_expansion(self._file.name, stored_bytes, expanded / self._file.share, fix)

    @contextmanager
    def _opened(self, as_dictionaries: list[str] | None = None) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        with open_file(self._file) as opened:
            try:
                yield ParquetFile(
                    opened.content,
                    read_dictionary=as_dictionaries,
                    buffer_size=1 << 16,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
            except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
                message = f"this Parquet file is truncated, damaged or unsupported: {error}"
                raise self._file.fault(message.strip(), fix="write or copy it again") from None


def _is_repetitive(chunk: Any) -> bool:
    """Whether its pages are so small that they only point into its dictionary."""
    if not chunk.has_dictionary_page:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(chunk.total_compressed_size - dictionary_bytes < 4 * chunk.num_values)


def _decoded_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    return int(values.nbytes)


def _model_type(kind: pa.DataType) -> DataType:
    if pa.types.is_dictionary(kind):
        return _model_type(kind.value_type)
    if pa.types.is_decimal(kind):
        return DataType("numeric", (kind.precision, kind.scale))
    if pa.types.is_timestamp(kind):
        return DataType("timestamptz" if kind.tz else "timestamp")
    if pa.types.is_nested(kind):
        is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
        if is_list and not pa.types.is_nested(kind.value_type):
            return array_of(_model_type(kind.value_type))
        return DataType("jsonb")
    return DataType(_TYPE_NAMES.get(str(kind).partition("[")[0], "varchar"))


def _texts(values: pa.Array, kind: DataType, wanted: DataType | None) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if kind.name == "bytea" and wanted and wanted.is_text:
        return values.cast(pa.binary()).cast(pa.string())
    if pa.types.is_nested(values.type) or kind.name in ("bytea", "uuid"):
        items = (_jsonable(item) for item in values.to_pylist(maps_as_pydicts="strict"))
        return pa.array(map(parse_values.as_text, items), pa.string())
    if pa.types.is_duration(values.type):
        return pc.binary_join_element_wise(values.cast(pa.string()), values.type.unit, " ")
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if kind.name == "timestamptz":
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    if pa.types.is_timestamp(values.type):
        with suppress(pa.ArrowInvalid):  # whole seconds need no zeros removed
            return values.cast(pa.timestamp("s", values.type.tz)).cast(pa.string())
    texts = values.cast(pa.string())
    if kind.name.startswith("time"):
        texts = pc.replace_substring_regex(texts, r"\.0+(Z?)$|(\.\d{6})000(Z?)$", r"\1\2\3")
    texts.validate(full=True)
    return texts


def _jsonable(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _jsonable(value) for key, value in item.items()}
    if isinstance(item, list):
        return list(map(_jsonable, item))
    if isinstance(item, bytes):
        return "\\x" + item.hex()
    if isinstance(item, Decimal):
        return parse_values.Number(item)
    return item if item is None or isinstance(item, int | float) else str(item)
