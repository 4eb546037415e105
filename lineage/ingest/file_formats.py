"""The reader for each kind of file."""

from collections.abc import Callable

from lineage.ingest.archives import is_archive
from lineage.ingest.data_file import DataFile
from lineage.ingest.delimited import Delimited
from lineage.ingest.header_names import Expected
from lineage.ingest.jsonlines import JsonLines
from lineage.ingest.parquet import Parquet
from lineage.ingest.text_records import Source
from lineage.model import Loading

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
