"""The lines of a dbt seed. dbt stores no line, so one is known only while the file has its row."""

import os
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from lineage.ingest import DataFile
from lineage.ingest.file_formats import open_records
from lineage.ingest.match_columns import expected_columns
from lineage.model import DataType, LineageError, Table
from lineage.tracer.results import Values

_TRUTH = {"t": "true", "yes": "true", "1": "true", "f": "false", "no": "false", "0": "false"}


def seed_file(table: Table) -> DataFile | None:
    loading = table.loading
    if not (table.dbt and table.dbt.resource_type == "seed" and loading and loading.data_folder):
        return None
    path = loading.data_folder / loading.files[0]
    is_there = os.path.isfile(path)  # noqa: PTH113 (Path's raises for a long name)
    return DataFile(loading.files[0], path, path.stat().st_size) if is_there else None


class SeedLines:
    def __init__(self, table: Table, file: DataFile) -> None:
        assert table.loading is not None
        self._types: dict[str, DataType | None] = {}
        self._lines: dict[tuple[object, ...], list[int]] = defaultdict(list)
        with suppress(LineageError):
            source = open_records(file, table.loading, expected_columns(table))
            own = {column.name.lower(): column for column in table.columns}
            columns = [own[name.lower()] for name in source.names if name.lower() in own]
            self._types = {column.name: column.type for column in columns}
            for batch in source.records({}) if len(columns) == len(source.names) else ():
                cells = zip(*(column.to_pylist() for column in batch.columns), strict=True)
                for line, row in zip(batch.lines.to_pylist(), cells, strict=True):
                    self._lines[self._plain(dict(zip(self._types, row, strict=True)))].append(line)

    def of(self, row: Values) -> list[int]:
        return self._lines.get(self._plain(row), [])

    def _plain(self, row: Values) -> tuple[object, ...]:
        return tuple(_value(row.get(name), kind) for name, kind in self._types.items())


def _value(text: str | None, kind: DataType | None) -> object:
    """The same for the file's text and for the engine's."""
    text = (text or "").strip()
    if not kind or text.lower() in ("", "null"):
        return "" if text.lower() == "null" else text
    with suppress(ArithmeticError, ValueError):
        if kind.is_float:
            return f"{float(text):.6g}" if kind.name == "real" else float(text)
        if kind.is_number:
            return round(Decimal(text), kind.sizes[1]) if kind.sizes[1:] else Decimal(text)
        if kind.name in ("date", "timestamp", "timestamptz"):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    return _TRUTH.get(text.lower(), text.lower()) if kind.name == "boolean" else text
