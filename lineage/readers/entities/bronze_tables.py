"""The Bronze tables that mappings read. Their values stay text, for the rules to judge."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from lineage.model import Column, Diagnostics, Index, Layer, Table
from lineage.model.datatype import TEXT
from lineage.model.error_classes import ResolutionError, SpecParseError
from lineage.model.loading import FileColumn, Stamp
from lineage.model.quality import (
    FILE,
    INGESTED_AT,
    LOAD_ID,
    RECORD,
    REPLAYED,
    ROW_ID,
)
from lineage.readers.entities import reject_table
from lineage.readers.entities.specs import EntitySpec, Source
from lineage.readers.entities.transform_chains import column_of
from lineage.readers.yaml.key_schema import LAYOUT, Entries, loading

_STAMPS: Mapping[str, Literal["load", "time", "row"]] = {
    LOAD_ID: "load",
    INGESTED_AT: "time",
    ROW_ID: "row",
}


def bronze_tables(
    entities: Sequence[EntitySpec], folders: Mapping[str, Path | None], diagnostics: Diagnostics
) -> Iterator[Table]:
    """Also settles which columns each mapping finds stored."""
    readers: dict[str, list[tuple[EntitySpec, Source]]] = {}
    for spec in entities:
        for source in spec.sources:
            readers.setdefault(source.table, []).append((spec, source))
    for group in readers.values():
        sources = [source for _, source in group]
        read = {name for source in sources for name in source.read}
        redacted = {name for spec, s in group for name in spec.redacted if name in s.mentioned}
        for source in sources:
            left_out = redacted - source.read
            source.stored = {n: w for n, w in source.mentioned.items() if n not in left_out}
        with diagnostics.collecting():
            table = _bronze_table(sources, any(spec.journal for spec, _ in group))
            optional = (name for name in table.by_name if name in _STAMPS or name not in read)
            files = loading(
                _file_settings(sources),
                table.relation,
                data_folder=folders[table.location.file],
                optional=tuple(optional),
                redacted=tuple(sorted(redacted)),
            )
            yield replace(table, loading=files)


def _file_settings(sources: list[Source]) -> dict[str, Any]:
    """A source is loaded once, so what one of its mappings says of its files holds for all."""
    stating: dict[str, Entries] = {}
    for given in (source.given for source in sources):
        for key in (key for key in LAYOUT if key in given):
            if (first := stating.setdefault(key, given))[key] != given[key]:
                message = f'two mappings give {given["source"]} different values of "{key}"'
                fix = f"state it in one of them; the other is at {first.at}"
                raise ResolutionError.of(message, given.at, fix)
    return {key: given[key] for key, given in stating.items()}


def _bronze_table(sources: list[Source], has_rejects: bool) -> Table:
    first = sources[0].given["source"]
    described = filter(None, (source.given.get("description") for source in sources))
    return Table(
        "bronze",
        first.lower(),
        first.at,
        columns=_bronze_columns(sources),
        indexes=(Index("", (ROW_ID,)),) * has_rejects,
        layer=Layer.BRONZE,
        description=next(described, f"The files of {first}, as text."),
    )


def _bronze_columns(sources: list[Source]) -> tuple[Column, ...]:
    paths = [one["from"] for source in sources for one in source.mapped.values()]
    paths += [path for source in sources for path in source.given.get("unmapped", ())]
    places = {column_of(path): path.at for path in reversed(paths)}
    found = []
    for name in sorted({name for source in sources for name in source.stored}):
        if name in (FILE, RECORD, REPLAYED):
            message = f'"{name}" is the name of a column that lineage adds'
            raise SpecParseError.of(message, places[name], "rename it in the files")
        found.append(
            Column(
                name,
                places[name],
                TEXT,
                reject_table.DESCRIPTIONS[name] if name in _STAMPS else "",
                source=Stamp(name, _STAMPS[name]) if name in _STAMPS else FileColumn(name),
            )
        )
    return tuple(sorted(found, key=lambda column: column.name in _STAMPS))
