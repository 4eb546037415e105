"""How a delimited file parts and quotes its fields."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec, module_from_spec
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lineage.ingest import data_file
from lineage.ingest.text_records import Block

_FEW_CELLS = 1500


def _private_csv_module() -> Any:
    """`csv.field_size_limit` holds for the whole process, but each copy of `_csv` has its own."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(data_file.RECORD_BYTES)
    return module


csv = _private_csv_module()


@dataclass(frozen=True, slots=True)
class CsvStyle:
    delimiter: str
    quoted: bool
    spaced: bool = False
    """A space follows each delimiter."""
    escaped: str = ""
    """The characters that a backslash escapes."""

    def with_doubled_quotes(self, data: bytes) -> bytes:
        if not self.escaped:
            return data
        parts = data.split(b"\\\\") if "\\" in self.escaped else [data]
        return b"\\".join(part.replace(b'\\"', b'""') for part in parts)

    def reader(self, lines: Iterator[str], strict: bool) -> Iterator[list[str]]:
        doubled = (self.with_doubled_quotes(line.encode()).decode() for line in lines)
        rows: Iterator[list[str]] = csv.reader(
            doubled if self.escaped else lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        return rows

    def few_columns(self, block: Block, width: int) -> list[pa.Array] | None:
        """Of a block so small that Arrow's reader costs more to start, if each line is a row."""
        if block.count * max(width, 4) > _FEW_CELLS:
            return None
        try:
            rows = list(replace(self, escaped="").reader(iter(block.lines()), strict=True))
        except csv.Error:
            return None
        if len(rows) != block.count or set(map(len, rows)) != {width}:
            return None
        return [
            pa.array([cell or None for cell in cells] if "" in cells else cells, pa.string())
            for cells in zip(*rows, strict=True)
        ]


def is_well_quoted(data: bytes, delimiter: str) -> bool:
    """Arrow reads `"a"b` and an unclosed quote without complaint, so these are ruled out first."""
    ends = rf"\x{ord(delimiter):02x}\n"
    pattern = rf'\A(?:(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?[{ends}])*\z'
    return bool(pc.match_substring_regex(pa.scalar(data), pattern).as_py())


def with_escapes(style: CsvStyle, data: bytes, is_declared: bool) -> CsvStyle:
    """With backslashes, if only that explains the quotes. R leaves other backslashes single."""
    is_single = style.delimiter == " " or re.search(rb'\\[^"Nnrt0\n]', data.replace(b"\\\\", b""))
    escaping = replace(style, escaped='"' if is_single else '"\\')
    if is_declared or not (style.quoted and style.delimiter.isascii()):
        return escaping if is_declared else style
    before, after = (
        is_well_quoted(one, style.delimiter) for one in (data, escaping.with_doubled_quotes(data))
    )
    return escaping if after and not before else style
