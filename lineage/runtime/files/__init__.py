"""Finding a table's data files and reading them as typed rows, with no engine involved."""

from lineage.runtime.files.datafile import DataFile, content_hash
from lineage.runtime.files.discovery import Discovery, Folders, find_files, folders_in
from lineage.runtime.files.reading import Reading, Summary, read_file
from lineage.runtime.files.rows import Delivered

__all__ = [
    "DataFile",
    "Delivered",
    "Discovery",
    "Folders",
    "Reading",
    "Summary",
    "content_hash",
    "find_files",
    "folders_in",
    "read_file",
]
