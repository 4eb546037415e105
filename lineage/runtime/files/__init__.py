"""Finding a table's data files and reading them as typed rows, with no engine involved."""

from lineage.runtime.files.datafile import DataFile, content_hash
from lineage.runtime.files.discovery import Discovery, find_files
from lineage.runtime.files.reading import Reading, arrow_schema, read_file
from lineage.runtime.files.rows import Delivered

__all__ = [
    "DataFile",
    "Delivered",
    "Discovery",
    "Reading",
    "arrow_schema",
    "content_hash",
    "find_files",
    "read_file",
]
