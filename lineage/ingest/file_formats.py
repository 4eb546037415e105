"""The one table of file formats.

To add a format, write a class with the members of `RecordSource`, as in parquet.py, and give it an
entry in FORMATS. Finding files, gzip, archives, types and `lineage introspect` then work with it.
"""

from collections.abc import Callable

from lineage.ingest.data_file import DataFile, is_archive
from lineage.ingest.delimited import Delimited
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.match_columns import ExpectedColumns
from lineage.ingest.parquet import Parquet
from lineage.ingest.text_records import RecordSource
from lineage.model import Loading

FORMATS: dict[str, Callable[[DataFile, Loading, ExpectedColumns], RecordSource]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ""), Delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
    **dict.fromkeys((".parquet", ".pq"), Parquet),
}
_OTHER_DATA = """
    .xlsx .xlsm .xlsb .xls .ods .numbers .sas7bdat .xpt .sav .zsav .dta .rds .rda .rdata .dbf .mdb
    .accdb .sqlite .avro .orc .feather .arrow .ipc .h5 .hdf5 .nc .pkl .pickle .hl7 .fwf
    .bz2 .xz .lzma .zst .zstd .lz4 .br .snappy .z .7z .rar .gpg .pgp
"""
UNREADABLE = frozenset(_OTHER_DATA.split()) - FORMATS.keys()
"""These hold data, so a table that claims one stops the run rather than miss its rows."""


def open_records(file: DataFile, loading: Loading, expected: ExpectedColumns) -> RecordSource:
    if is_archive(file.name):
        raise file.fault("an archive inside an archive is not read", fix="unpack the outer one")
    if file.extension in UNREADABLE:
        fix = "save it as CSV, JSON Lines or Parquet, or move it out of the data folder"
        raise file.fault(f"{file.extension} files cannot be read", fix=fix)
    return FORMATS.get(file.extension, Delimited)(file, loading, expected)
