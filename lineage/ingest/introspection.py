"""Bronze tables that describe data files."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from lineage.ingest.data_file import DataFile, files_in, printable_name
from lineage.ingest.data_names import looks_like_data, stem_of, without_originals
from lineage.ingest.delimited import Grid
from lineage.ingest.discovery import completed, described_files, walk
from lineage.ingest.file_formats import open_records
from lineage.ingest.fts_tables import fts_tables
from lineage.ingest.infer_types import infer_types
from lineage.ingest.match_columns import ExpectedColumns, fold, loosely
from lineage.ingest.sas import Sas
from lineage.ingest.usable_names import TAKEN, usable_names
from lineage.model import Column, Diagnostic, Diagnostics, Layer, Loading, Location, Table, fault
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FileColumn, FileName, RecordNumber


@dataclass(frozen=True, slots=True)
class Introspection:
    tables: tuple[Table, ...]
    data_folder: Path
    warnings: tuple[Diagnostic, ...]


def introspect(paths: Sequence[Path], settings: Loading) -> Introspection:
    """One table for each file or archive member, which loads it from `data_folder`.

    Raises LineageError with a diagnostic for each file that cannot be read.
    """
    folder, files = _files(paths)
    summaries = {f.fts or f: None for f in files if f.fts or f.extension == ".fts"}
    files = [file for file in files if not file.fts and file not in summaries]
    books = Counter(file.whole_name for file in files)
    stems = [_stem(file, books[file.whole_name]) for file in files]
    # The user may well name the enclosing `data` folder instead.
    anywhere = "**/" if "data" in folder.parent.parts and folder.name != "data" else ""
    tops = Counter(stem_of(file.name.partition("/")[0]).casefold() for file in files)
    diagnostics = Diagnostics()
    tables: list[Table | None] = [*fts_tables(list(summaries), anywhere)]
    for file, stem, name in zip(files, stems, usable_names(stems, "table", ()), strict=True):
        is_found = name == stem.casefold() and "/" not in file.name and looks_like_data(file.name)
        is_found &= file.extension not in (".sas7bdat", ".xpt")  # one often lies beside the other
        glob = anywhere + re.sub(r"[*?[]", r"[\g<0>]", file.name)
        globs = () if is_found and tops[name] == 1 and not anywhere else (glob,)
        with diagnostics.collecting():
            tables.append(_table(file, name, replace(settings, files=globs), diagnostics))
    warnings = diagnostics.settle({})
    if not any(tables):
        raise fault("there is no data file in it, nor a sheet with data", Location(str(paths[0])))
    return Introspection(tuple(filter(None, tables)), folder, warnings)


def _files(paths: Sequence[Path]) -> tuple[Path, list[DataFile]]:
    """With the folder from which they are named."""
    given = list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in paths))
    folder = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))

    def named(paths: Iterable[Path]) -> dict[str, Path]:
        return {printable_name(path.relative_to(folder).as_posix()): path for path in paths}

    found = named(one for path in given for one in (walk(path) if path.is_dir() else [path]))
    parents = {path.parent for path in found.values()}
    described = described_files(
        named(one for parent in parents for one in sorted(parent.glob("*")))
    )
    files = [f for name, path in found.items() for f in completed(files_in(path, name), described)]
    is_named = {file: file.path in given and not file.member for file in files}
    data = without_originals([f for f in files if looks_like_data(f.name) or f.extension == ".fts"])
    return folder, list(dict.fromkeys([*filter(is_named.get, files), *data]))


def _stem(file: DataFile, sheets: int) -> str:
    """A sheet that is the only one, or has no name of its own, gets that of its workbook."""
    stem = stem_of(PurePosixPath(file.whole_name).name)
    if sheets == 1:
        return stem
    unnamed = re.fullmatch(r"(?i)(?:sheet|tabelle|feuil|hoja|foglio|лист)? ?(\d*)", file.sheet)
    return f"{stem} {unnamed[1] * (unnamed[1] != '1')}" if unnamed else file.sheet


def _table(file: DataFile, name: str, loading: Loading, diagnostics: Diagnostics) -> Table | None:
    source = open_records(file, loading, ExpectedColumns(has_redacted=True))
    if not source.names and file.sheet:
        return None
    if not source.names:
        raise file.fault("this file has no records to take columns from", fix="leave it out")
    types = infer_types(file, source, loading, diagnostics)
    names = usable_names(source.names, "column", TAKEN)
    kept = [at for at, header in enumerate(source.names) if header or types[at]]
    headers = [source.names[at].replace("*", "_") for at in kept]
    is_named = all(map(fold, headers)) and len(set(map(loosely, headers))) == len(headers)
    if isinstance(source, Grid):
        loading = replace(loading, header=bool(source.header_line))
        if not is_named:
            loading = replace(
                loading, file_columns=tuple(names), delimiter=source.delimiter or None
            )
            headers = [names[at] for at in kept]
    elif len(set(map(fold, headers)) - {""}) < len(headers):
        message = "a column has no name, or two have names that differ only in case or spaces"
        raise file.fault(message, fix="rename it in the file")
    place = Location(file.name)
    about = source.description if isinstance(source, Sas) else ""
    labels = source.labels if isinstance(source, Sas) else {}
    columns = [
        Column(
            names[at], place, types[at] or VARCHAR, labels.get(at, ""), source=FileColumn(header)
        )
        for at, header in zip(kept, headers, strict=True)
    ]
    columns.append(Column("file", place, VARCHAR, source=FileName()))
    columns.append(Column("record", place, BIGINT, source=RecordNumber()))
    table = Table(None, name, place, columns=tuple(columns), loading=loading, layer=Layer.BRONZE)
    return replace(table, description=about)
