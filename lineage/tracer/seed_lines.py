"""The lines of a dbt seed. dbt stores no line, so one is known only while the file has its row."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from lineage.model import DataType, LineageError, Table
from lineage.tracer.results import Values

if TYPE_CHECKING:  # Arrow is slow to import, and most tables are not seeds
    from lineage.ingest import DataFile

_MOMENTS = ("date", "timestamp", "timestamptz")
_DAY = re.compile(r"(?!\s*\d{4}-\d\d-\d\d)^\s*(\d+|[A-Za-z]+)[-/. ]+(\d+|[A-Za-z]+)[-/., ]+(\d+)")
_ORDERS = (
    *(f"%Y {month} %d" for month in ("%m", "%b")),
    *(f"{m} %d {y}" for m in ("%m", "%b", "%B") for y in ("%Y", "%y")),
    *(f"%d {m} {y}" for m in ("%m", "%b", "%B") for y in ("%Y", "%y")),
)
_TRUTH = {"t": "true", "yes": "true", "1": "true", "f": "false", "no": "false", "0": "false"}


def seed_file(table: Table) -> "DataFile | None":
    loading = table.loading
    if not (table.dbt and table.dbt.resource_type == "seed" and loading and loading.data_folder):
        return None
    from lineage.ingest import DataFile

    path = loading.data_folder / loading.files[0]
    is_there = os.path.isfile(path)  # noqa: PTH113 (Path's raises for a long name)
    return DataFile(loading.files[0], path, path.stat().st_size) if is_there else None


class SeedLines:
    def __init__(self, table: Table, file: "DataFile") -> None:
        from lineage.ingest.file_formats import open_records
        from lineage.ingest.match_columns import expected_columns

        assert table.loading is not None
        self._types: dict[str, DataType | None] = {}
        self._lines: dict[tuple[object, ...], dict[int, object]] = defaultdict(dict)
        """By a row's values: its lines, each with its dates as they are written."""
        with suppress(LineageError):
            source = open_records(file, table.loading, expected_columns(table))
            own = {column.name.lower(): column for column in table.columns}
            columns = [own[name.lower()] for name in source.names if name.lower() in own]
            self._types = {column.name: column.type for column in columns}
            rows: dict[int, Values] = {}
            for batch in source.records({}) if len(columns) == len(source.names) else ():
                cells = zip(*(column.to_pylist() for column in batch.columns), strict=True)
                for line, row in zip(batch.lines.to_pylist(), cells, strict=True):
                    rows[line] = dict(zip(self._types, row, strict=True))
            dates = [n for n, kind in self._types.items() if kind and kind.name in _MOMENTS]
            for order in _ORDERS:
                with suppress(ValueError):  # a date of the file cannot be read in this order
                    self._add(rows, dates, order)
                    if not any(_day(row[name]) for row in rows.values() for name in dates):
                        break

    def _add(self, rows: dict[int, Values], dates: list[str], order: str) -> None:
        days = [{name: _as_iso(row[name], order) for name in dates} for row in rows.values()]
        for (line, row), own in zip(rows.items(), days, strict=True):
            self._lines[self._plain({**row, **own})][line] = tuple(_day(row[n]) for n in dates)

    def of(self, row: Values) -> list[int]:
        """None, if one line has 01/05 and another 05/01, and either could be meant."""
        lines = self._lines.get(self._plain(row), {})
        return [*lines] if len({*lines.values()}) == 1 else []

    def _plain(self, row: Values) -> tuple[object, ...]:
        return tuple(_value(row.get(name), kind) for name, kind in self._types.items())


def _day(text: str | None) -> str:
    """The three parts of a date that is not in ISO 8601."""
    return " ".join(found.groups()) if (found := _DAY.match(text or "")) else ""


def _as_iso(text: str | None, order: str) -> str | None:
    if not (text and (day := _day(text))):
        return text
    return _DAY.sub(datetime.strptime(day, order).date().isoformat(), text, count=1)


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
        if kind.name in _MOMENTS:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    return _TRUTH.get(text.lower(), text.lower()) if kind.name == "boolean" else text
