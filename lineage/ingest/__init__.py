"""Finding a table's data files and reading them as typed rows, with no engine involved.

`discovery.find_files` finds them. `typed_batches.Reading` opens one in its format
(file_formats.py, where a format is added), matches its columns to the table's (match_columns.py)
and converts their text (parse_values.py).
"""

# ruff: noqa: F401
# mypy: implicit-reexport
from lineage.ingest.data_file import DataFile, content_hash
from lineage.ingest.discovery import Discovery, Folders, find_files, folders_in
from lineage.ingest.typed_batches import Delivered, Reading, Summary
