"""Tables and files for the tests of reading."""

import io
import tarfile
import zipfile

from lineage.ingest import Reading, find_files
from lineage.model import Column, Loading, Location, Table
from lineage.model.loading import FileName, RecordNumber
from lineage.sql.parse.parser import parse_column_type

HERE = Location("model.yaml", 1)


def column(name, written="text", source=None):
    datatype, default, not_null = parse_column_type(written, HERE)
    return Column(name, HERE, datatype, default=default, not_null=not_null, source=source)


def table(columns="a text", name="t", schema=None, **loading):
    """`columns` is such as "id int; name text", or a list of Columns."""
    if isinstance(columns, str):
        columns = [column(*each.strip().split(" ", 1)) for each in columns.split(";")]
    provenance = column("_file", "text", FileName()), column("_record", "bigint", RecordNumber())
    loading = Loading(**{"has_settings": True} | loading)
    return Table(schema, name, HERE, columns=(*columns, *provenance), loading=loading)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def readings(folder, model, accept=(), **options):
    found = find_files([model], folder, accepted=frozenset(accept))
    return [Reading(file, model, **options) for file in found.files[model.name]]


def rows(folder, content, model, name="t.csv", **options):
    """The declared values of each row, then its RECORD."""
    write(folder, {name: content})
    return [
        tuple(value for key, value in row.items() if key != "_file")
        for reading in readings(folder, model, **options)
        for batch in reading
        for row in batch.to_pylist()
    ]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def parquet(columns):
    import pyarrow as pa
    from pyarrow.parquet import write_table

    buffer = io.BytesIO()
    write_table(pa.table(columns), buffer)
    return buffer.getvalue()
