"""Tables without `create`: where their files are, and what each column reads from them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import yaml

from lineage.model import Column, Diagnostics, Loading, Location, Table, array_of, fault
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.diagnostics import counted
from lineage.model.loading import (
    POSITION,
    ColumnPerValue,
    Computed,
    EachValue,
    FileColumn,
    FileColumns,
    FileName,
    FileSource,
    RecordNumber,
)
from lineage.readers.domain.column_definitions import ColumnDefinition
from lineage.readers.domain.domain_keys import Fields
from lineage.readers.yaml import Value, key_schema
from lineage.readers.yaml.key_schema import LAYOUT, SPELLING, fold

_SLOT = re.compile(r"\{0?(?::(0\d)?[ds]?)?\}")


def read_loading(fields: Fields, relation: str, diagnostics: Diagnostics) -> Loading:
    settings = {}
    for key in (key for key in LAYOUT | SPELLING if key in fields):
        with diagnostics.collecting():
            settings[key] = fields.read(key)
    return key_schema.loading(settings, relation, data_folder=fields.whole.file.data_folder)


def linked_to(parent: Table, own: Loading, fields: Fields) -> Loading:
    """The loading of a `hard_linked` child: its parent's files, read in the parent's way."""
    if not parent.loading:
        raise fault(
            f"{parent.name} is not loaded from files, so its child cannot be hard_linked",
            fields["hard_linked"].location,
            'remove "hard_linked"',
        )
    in_order = [c.source.name for c in parent.columns if isinstance(c.source, FileColumn)]
    implied = tuple(dict.fromkeys(in_order)) if parent.loading.header is False else ()
    return replace(
        parent.loading,
        files=(),
        files_of=parent.loading.files_of or parent.name,
        file_columns=parent.loading.file_columns or own.file_columns or implied,
    )


def loaded_columns(
    entries: list[ColumnDefinition], loading: Loading, diagnostics: Diagnostics
) -> tuple[Column, ...]:
    columns = [entry.column for entry in entries]
    for at, entry in enumerate(entries):
        if not entry.column.generated and ("source" in entry.fields or _is_serial_record(entry)):
            with diagnostics.collecting():
                columns[at] = _with_source(entry, _source(entry, loading))
    return tuple(_transposed(columns))


def _is_serial_record(entry: ColumnDefinition) -> bool:
    return entry.column.name == "record" and "serial" in entry.fields.text("type").lower()


def _source(entry: ColumnDefinition, loading: Loading) -> FileSource:
    if "source" not in entry.fields:
        return RecordNumber()
    written = entry.fields["source"]
    if written.tag == "seq" or (entry.source and "select" in entry.source):
        fix = 'add "create" to the table, or name one column of the file'
        raise fault("this source needs a table that is made from others", written.location, fix)
    if entry.source:
        return _SOURCES[entry.source.read("type", "column")](entry.source)
    if written.tag == "int" and written.text().isdecimal():
        return _at_position(written, loading)
    return _named(entry.column.name if entry.describes_only else written.text())


def _named(name: str) -> FileSource:
    return FileColumns(fold(name)) if "*" in name else FileColumn(fold(name))


def _at_position(position: Value, loading: Loading) -> FileSource:
    if not loading.file_columns and loading.header:
        return FileColumn(f"{POSITION}{position.text()}")
    if float(position.text()) >= len(loading.file_columns):
        raise fault(
            f'a number is a position in "source_columns", from 0, and {position.text()} is not one',
            position.location,
            "list the file's columns in \"source_columns\", or put a column's name in quotes",
        )
    return FileColumn(loading.file_columns[int(position.text())])


def _computed(source: Fields) -> FileSource:
    computed = Computed(
        source["code"].text().strip(), source.names("parameters"), source.names("columns")
    )
    count = len(computed.parameters) + len(computed.file_columns)
    for number in re.findall(r"(?<!\{)\{(\d{1,9})\}", computed.code):
        if not 1 <= int(number) <= count:
            raise fault(
                f"this code uses {{{number}}}, but it is given {counted(count, 'column')}",
                source["code"].location,
                'count from {1} through "parameters", then "columns"',
            )
    return computed


def _each_value(source: Fields) -> FileSource:
    values = tuple(value.text() for value in source["values"].items())
    if not values:
        raise fault("this range has no values", source["values"].location, "list at least one")
    return EachValue(values)


_SOURCES: dict[str, Callable[[Fields], FileSource]] = {
    "column": lambda source: _named(source["column" if "column" in source else "name"].text()),
    "file": lambda _: FileName(),
    "record": lambda _: RecordNumber(),
    "compute": _computed,
    "range": _each_value,
    "multi_column": lambda source: ColumnPerValue(fold(source["pattern"].text())),
}


def _with_source(entry: ColumnDefinition, source: FileSource) -> Column:
    column, datatype = entry.column, entry.column.declared_type
    if isinstance(source, RecordNumber) and "type" not in entry.fields:
        datatype = BIGINT
    if isinstance(source, FileColumns) and datatype and datatype.name != "array":
        datatype = array_of(datatype)
    return replace(column, source=source, declared_type=datatype)


def _transposed(columns: list[Column]) -> list[Column]:
    """Check that `multi_column` has its one `range`, and give each pattern a plain `{}`."""
    ranges = [column for column in columns if isinstance(column.source, EachValue)]
    if len(ranges) > 1:
        fix = f"keep either this one or {ranges[0].name}"
        raise fault("a table can have only one range column", ranges[1].location, fix)
    widths = set()
    for at, column in enumerate(columns):
        if isinstance(column.source, ColumnPerValue):
            slot = _SLOT.search(column.source.pattern)
            if not ranges or not slot:
                raise fault(
                    f"{column.name} needs a range column, and a pattern that holds {{}}",
                    column.location,
                    'write pattern: "X_{}", and a source {type: range, values: [1, 2]}',
                )
            widths.add(int(slot[1] or 0))
            pattern = _SLOT.sub("{}", column.source.pattern)
            columns[at] = replace(column, source=ColumnPerValue(pattern))
    if any(widths):
        columns[columns.index(ranges[0])] = _zero_padded(ranges[0], widths)
    return columns


def _zero_padded(column: Column, widths: set[int]) -> Column:
    """`X_{:02d}` over 1, 2 is `X_{}` over 01, 02, as long as the column stores numbers."""
    if len(widths) > 1 or not (column.declared_type and column.declared_type.is_integer):
        raise fault(
            f"a pattern pads the values of {column.name} with zeros",
            column.location,
            "give this column an integer type, and pad all its patterns alike",
        )
    values = cast(EachValue, column.source).values
    return replace(column, source=EachValue(tuple(value.zfill(*widths) for value in values)))


def key_column(parent: Table, name: str, at: Location) -> Column:
    """A parent's key column, for a loaded child that does not list it."""
    column = parent.by_name.get(name) or Column(name, at)
    return Column(
        name, at, column.type or VARCHAR, column.description, tags=column.tags, source=column.source
    )


def write_loaded_tables(domain: str | None, tables: Sequence[Table]) -> str:
    """For tables whose columns are FILE, RECORD, plain columns of the file and their copies."""
    document: dict[str, Any] = {}
    schemas = {table.schema for table in tables}
    for table in tables:
        head = {"schema": table.schema, "index": "explicit"} if table.schema else {}
        name = domain if len(schemas) == 1 or not (table.schema or domain in schemas) else None
        own = document.setdefault(name or table.schema or "bronze", head | {"tables": {}})
        own["tables"][table.relation] = _table(table)
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)


def _table(table: Table) -> dict[str, Any]:
    loading = table.loading or Loading()
    keys = {
        "layer": table.layer and table.layer.value,
        "description": table.description or None,
        "files": loading.files[0] if len(loading.files) == 1 else list(loading.files),
        "header": loading.header,
        "encoding": loading.encoding,
        "delimiter": loading.delimiter,
        "layout": {field.name: field.place for field in loading.layout} or None,
        "null": list(loading.null or ()),
        "date_format": loading.date_format,
        "decimal_mark": loading.decimal_mark,
        "source_columns": list(loading.file_columns),
        "columns": list(map(_column, table.columns)),
        "primary_key": list(table.primary_key),
        "indices": {one.name: {"columns": list(one.columns)} for one in table.indexes} or None,
    }
    return {key: value for key, value in keys.items() if value not in (None, [])}


def _column(column: Column) -> dict[str, Any]:
    own = column.name
    keys: dict[str, Any] = {"type": str(column.type).upper()}
    match column.source:
        case FileName() | RecordNumber():
            own, keys["source"] = own.upper(), {"type": own}
        case FileColumn(name) if name.lower() != own:
            # A bare None would mean that the column has no source.
            keys["source"] = {"name": name} if name == "None" else name
        case None if column.generated:
            code = f"GENERATED ALWAYS AS ({column.generated.sql()}) STORED"
            keys["source"] = {"type": "generated", "code": code}
    if column.description:
        facts = dict(column.facts)
        keys["description"] = {"text": column.description, **facts} if facts else column.description
    return {own: keys if len(keys) > 1 else keys["type"]}
