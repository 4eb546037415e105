"""The one table of file formats.

To add a format, write a class with the members of `RecordSource`, as in parquet.py, and give it an
entry in FORMATS. Finding files, compression, archives, types and `introspect` then work with it.
"""

from collections.abc import Callable

from lineage.ingest.copied_files import Copied
from lineage.ingest.data_file import WORKBOOKS, DataFile, is_archive
from lineage.ingest.delimited import Delimited
from lineage.ingest.fixed_width import FixedWidth, open_with_fts
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.match_columns import ExpectedColumns
from lineage.ingest.parquet import Parquet
from lineage.ingest.sas import Sas
from lineage.ingest.text_records import RecordSource
from lineage.ingest.workbooks import Sheet
from lineage.model import Loading
from lineage.model.loading import Copy


def _open_text(file: DataFile, loading: Loading, expected: ExpectedColumns) -> RecordSource:
    if loading.layout:
        return FixedWidth(file, loading)
    return (open_with_fts if file.fts else Delimited)(file, loading, expected)


FORMATS: dict[str, Callable[[DataFile, Loading, ExpectedColumns], RecordSource]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".fwf", ""), _open_text),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".sas7bdat", ".xpt"), Sas),
    **dict.fromkeys(WORKBOOKS, Sheet),
}
_OTHER_DATA = """
    .numbers .sav .zsav .dta .rds .rda .rdata .dbf .mdb .accdb .sqlite .avro .orc .feather .arrow
    .ipc .h5 .hdf5 .nc .pkl .pickle .hl7 .tar .lzma .lz4 .br .snappy .z .7z .rar .gpg .pgp
"""
UNREADABLE = frozenset(_OTHER_DATA.split()) - FORMATS.keys()
"""These hold data, so a table that claims one stops the run rather than miss its rows."""


def open_records(file: DataFile, loading: Loading, expected: ExpectedColumns) -> RecordSource:
    if is_archive(file.name):
        raise file.fault("an archive inside an archive is not read", fix="unpack the outer one")
    if file.copy:
        return _open_copied(file, file.copy, loading, expected)
    if file.extension in UNREADABLE:
        fix = "save it as CSV, JSON Lines or Parquet, or move it out of the data folder"
        raise file.fault(f"{file.extension} files cannot be read", fix=fix)
    return FORMATS.get(file.extension, _open_text)(file, loading, expected)


def _open_copied(
    file: DataFile, copy: Copy, loading: Loading, expected: ExpectedColumns
) -> RecordSource:
    reader = FORMATS.get(f".{copy.format}" if copy.format else file.extension)
    if reader not in (JsonLines, Parquet):
        return Copied(file, loading, expected)
    source = reader(file, loading, expected)
    if reader is Parquet:
        if len(source.names) != len(copy.columns):
            message = f"this file has {len(source.names)} columns, not {len(copy.columns)}"
            raise file.fault(message, fix=f"list its columns at {copy.location}")
        source.names = copy.columns
    return source
