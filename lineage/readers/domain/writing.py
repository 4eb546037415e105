"""Loaded tables, written in the domain language."""

from collections.abc import Iterable
from typing import Any

import yaml

from lineage.model import Column, Loading, Table
from lineage.model.loading import FileColumn, FileName, RecordNumber


def write_loaded_tables(domain: str, tables: Iterable[Table]) -> str:
    """For tables whose columns are FILE, RECORD and plain columns of the file."""
    document = {domain: {"tables": {table.relation: _table(table) for table in tables}}}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)


def _table(table: Table) -> dict[str, Any]:
    loading = table.loading or Loading()
    keys = {
        "layer": table.layer and table.layer.value,
        "files": loading.files[0] if len(loading.files) == 1 else list(loading.files),
        "header": loading.header,
        "encoding": loading.encoding,
        "delimiter": loading.delimiter,
        "date_format": loading.date_format,
        "decimal_mark": loading.decimal_mark,
        "source_columns": list(loading.file_columns),
        "columns": list(map(_column, table.columns)),
    }
    return {key: value for key, value in keys.items() if value not in (None, [])}


def _column(column: Column) -> dict[str, Any]:
    datatype = str(column.type).upper()
    match column.source:
        case FileName():
            return {column.name.upper(): {"type": datatype, "source": {"type": "file"}}}
        case RecordNumber():
            return {column.name.upper(): {"type": datatype, "source": {"type": "record"}}}
        case FileColumn(name) if name.lower() != column.name:
            # A bare None would mean that the column has no source.
            source = {"name": name} if name == "None" else name
            return {column.name: {"type": datatype, "source": source}}
    return {column.name: datatype}
