"""Bronze tables that describe data files."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PurePosixPath

from lineage.model import Column, Diagnostic, Diagnostics, Layer, Loading, Location, Table, fault
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FileColumn, FileName, RecordNumber
from lineage.runtime.files.archives import files_in, printable_name
from lineage.runtime.files.datafile import DataFile
from lineage.runtime.files.delimited import Delimited
from lineage.runtime.files.discovery import looks_like_data, stem_of
from lineage.runtime.files.formats import open_source
from lineage.runtime.files.inference import infer_types
from lineage.runtime.files.names import Expected, fold, loosely
from lineage.sql.names import RESERVED

_NAME_BYTES = 56
"""PostgreSQL cuts names at 63 bytes, and a number may follow."""
_TAKEN = "file record _file _record ctid cmin cmax xmin xmax tableoid rowid".split()
"""FILE, RECORD, and the system columns of the engines."""


@dataclass(frozen=True, slots=True)
class Introspection:
    tables: tuple[Table, ...]
    data_folder: Path
    warnings: tuple[Diagnostic, ...]


def introspect(paths: Sequence[Path], settings: Loading) -> Introspection:
    """One table for each file or archive member, which loads it from `data_folder`.

    Raises LineageError with a diagnostic for each file that cannot be read.
    """
    absolute = list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in paths))
    folder = Path(os.path.commonpath([path.parent for path in absolute]))
    files = [
        file
        for path in absolute
        for file in files_in(path, printable_name(path.relative_to(folder).as_posix()))
        if not file.member or looks_like_data(file.name)
    ]
    if not files:
        raise fault("there is no data file in this archive", Location(str(paths[0])))
    stems = [stem_of(PurePosixPath(file.name).name) for file in files]
    # The user may well name the enclosing `data` folder instead.
    anywhere = "**/" if "data" in folder.parent.parts and folder.name != "data" else ""
    tops = Counter(stem_of(file.name.partition("/")[0]).casefold() for file in files)
    diagnostics = Diagnostics()
    tables = []
    for file, stem, name in zip(files, stems, usable_names(stems, "table", ()), strict=True):
        is_found = name == stem.casefold() and "/" not in file.name and looks_like_data(file.name)
        glob = anywhere + re.sub(r"[*?[]", r"[\g<0>]", file.name)
        globs = () if is_found and tops[name] == 1 and not anywhere else (glob,)
        with diagnostics.collecting():
            tables.append(_table(file, name, replace(settings, files=globs), diagnostics))
    return Introspection(tuple(tables), folder, diagnostics.settle({}))


def _table(file: DataFile, name: str, loading: Loading, diagnostics: Diagnostics) -> Table:
    source = open_source(file, loading, Expected(discreet=True))
    if not source.names:
        raise file.fault("this file has no records to take columns from", fix="leave it out")
    types = infer_types(file, source, loading, diagnostics)
    names = usable_names(source.names, "column", _TAKEN)
    kept = [at for at, header in enumerate(source.names) if header or types[at]]
    headers = [source.names[at].replace("*", "_") for at in kept]
    is_named = all(map(fold, headers)) and len(set(map(loosely, headers))) == len(headers)
    if isinstance(source, Delimited):
        loading = replace(loading, header=bool(source.header_line))
        if not is_named:
            loading = replace(loading, file_columns=tuple(names), delimiter=source.delimiter)
            headers = [names[at] for at in kept]
    elif len(set(map(fold, headers)) - {""}) < len(headers):
        message = "a column has no name, or two have names that differ only in case or spaces"
        raise file.fault(message, fix="rename it in the file")
    place = Location(file.name)
    columns = [
        Column(names[at], place, types[at] or VARCHAR, source=FileColumn(header))
        for at, header in zip(kept, headers, strict=True)
    ]
    columns.append(Column("file", place, VARCHAR, source=FileName()))
    columns.append(Column("record", place, BIGINT, source=RecordNumber()))
    return Table(None, name, place, columns=tuple(columns), loading=loading, layer=Layer.BRONZE)


def usable_names(texts: Sequence[str], kind: str, taken: Collection[str]) -> list[str]:
    """Distinct names that SQL takes without quotes. A text that is one already keeps it.

    >>> usable_names(["Price (€)", "price", "2020", "", "Order"], "column", ())
    ['price_2', 'price', 'column_2020', 'column_4', 'order_']
    """
    wishes = [_usable(text, kind) or f"{kind}_{place}" for place, text in enumerate(texts, 1)]
    used, names = set(taken), {}
    for at in sorted(range(len(texts)), key=lambda at: wishes[at] != loosely(texts[at])):
        numbered = (f"{wishes[at]}_{n}" if n > 1 else wishes[at] for n in count(1))
        names[at] = next(name for name in numbered if name not in used)
        used.add(names[at])
    return [names[at] for at in range(len(texts))]


def _usable(text: str, kind: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    name = "_".join(re.findall(r"\w+", fold(bare)))
    name = f"{kind}_{name}" if name[:1].isdigit() else name + "_" * (name in RESERVED)
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")
