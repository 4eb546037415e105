"""The Bronze tables that FTS files describe, named and keyed as Dorieh's models expect them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from glob import escape

from sqlglot import exp

from lineage.ingest.data_file import DataFile
from lineage.ingest.fts import Fts, read_fts, table_name_of
from lineage.ingest.usable_names import TAKEN, usable_names
from lineage.model import Column, Index, Layer, Loading, Location, Table
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.model.loading import FileColumn, FileName, RecordNumber

_COMMON = {
    "bene_id": (),
    "state": ("state_cd",),
    "year": ("rfrnc_yr", "medpar_yr_num"),
    "zip": ("bene_zip", "zip_cd"),
}
"""The columns that every year's table has under one name, with their names in the files."""


def fts_tables(files: Sequence[DataFile], prefix: str) -> list[Table]:
    """`prefix` goes before each glob. Extracts of one kind, year and layout make one table."""
    groups: dict[tuple[str, object], list[Fts]] = {}
    for fts in map(read_fts, files):
        groups.setdefault((table_name_of(fts.file), tuple(fts.fields)), []).append(fts)
    names = usable_names([name for name, _ in groups], "table", ())
    once = Counter(table_name_of(file) for file in files if not file.member)
    return [
        _table(name, group, prefix, is_found=once[name] == len(group) == 1)
        for name, group in zip(names, groups.values(), strict=True)
    ]


def _table(name: str, group: Sequence[Fts], prefix: str, is_found: bool) -> Table:
    fts, at = group[0], Location(group[0].file.name)
    names = usable_names([field.place.name for field in fts.fields], "column", TAKEN)
    columns = {
        own: Column(
            own, at, kind, label, facts=(("long_name", long),), source=FileColumn(place.name)
        )
        for own, (place, long, kind, label) in zip(names, fts.fields, strict=True)
    }
    for alias, spellings in _COMMON.items():
        for other in (one for one in spellings if one in columns and alias not in columns):
            copy = replace(columns[other], name=alias, source=None)
            columns[alias] = replace(copy, generated=exp.column(other))
    common = [one for one in _COMMON if one in columns]
    indexes = [Index(f"{name}_{one}_idx", (one,)) for one in common]
    if together := [one for one in ("bene_id", "state", "year") if one in common]:
        indexes += [Index(f"{name}_primary_idx", tuple(together))] * (len(together) > 1)
    columns["file"] = Column("file", at, VARCHAR, source=FileName())
    columns["record"] = Column("record", at, BIGINT, source=RecordNumber())
    return Table(
        "cms",
        name,
        at,
        columns=tuple(columns.values()),
        description=fts.says("File Description"),
        primary_key=("file", "record"),
        indexes=tuple(indexes),
        loading=Loading(() if is_found else tuple(prefix + escape(one.file.name) for one in group)),
        layer=Layer.BRONZE,
    )
