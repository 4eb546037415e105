"""The reader for each kind of file."""

from collections.abc import Callable

from lineage.model import Loading
from lineage.runtime.files.archives import is_archive
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.delimited import Delimited
from lineage.runtime.files.jsonlines import JsonLines
from lineage.runtime.files.names import Expected
from lineage.runtime.files.parquet import Parquet
from lineage.runtime.files.records import Source

FORMATS: dict[str, Callable[[DataFile, Loading, Expected], Source]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ""), Delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JsonLines),
    **dict.fromkeys((".parquet", ".pq"), Parquet),
}
UNREADABLE = """
    .xlsx .xlsm .xlsb .xls .ods .numbers .sas7bdat .xpt .sav .zsav .dta .rds .rda .rdata .dbf .mdb
    .accdb .sqlite .avro .orc .feather .arrow .ipc .h5 .hdf5 .nc .pkl .pickle .hl7 .fwf
    .bz2 .xz .lzma .zst .zstd .lz4 .br .snappy .z .7z .rar .gpg .pgp
""".split()
"""These hold data, so a table that claims one stops the run rather than miss its rows."""


def open_source(file: DataFile, loading: Loading, expected: Expected) -> Source:
    if is_archive(file.name):
        raise file.fault("an archive inside an archive is not read", fix="unpack the outer one")
    if file.extension in UNREADABLE:
        fix = "save it as CSV, JSON Lines or Parquet, or move it out of the data folder"
        raise file.fault(f"{file.extension} files cannot be read", fix=fix)
    return FORMATS.get(file.extension, Delimited)(file, loading, expected)
