"""The Bronze tables that mappings read, and the Silver table of each entity."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Literal

from lineage.model import Column, Diagnostics, Index, Layer, Loading, Table
from lineage.model.datatype import TEXT
from lineage.model.loading import FileColumn, Stamp
from lineage.model.quality import (
    FILE,
    FLAGS,
    INGESTED_AT,
    LOAD_ID,
    RECORD,
    ROW_ID,
    VERDICTS,
    Entity,
    Feed,
    Field,
    Origin,
    Quarantine,
    Routing,
)
from lineage.model.refusals import SpecParseError
from lineage.readers.entities import rejects
from lineage.readers.entities.audits import entity_audits
from lineage.readers.entities.chains import column_of
from lineage.readers.entities.drafts import Draft, Source
from lineage.readers.entities.pipeline import OK, Pipeline
from lineage.readers.entities.shapes import Entries
from lineage.readers.entities.trees import select

_STAMPS: Mapping[str, Literal["load", "time", "row"]] = {
    LOAD_ID: "load",
    INGESTED_AT: "time",
    ROW_ID: "row",
}
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_ADDED = {
    FLAGS: "The rules that flagged the row, sorted by name.",
    OK: "No rule flagged the row.",
    **rejects.DESCRIPTIONS,
}


def bronze_tables(
    drafts: Sequence[Draft], folders: Mapping[str, Path | None], diagnostics: Diagnostics
) -> Iterator[Table]:
    """Also settles which columns each mapping finds stored."""
    readers: dict[str, list[tuple[Draft, Source]]] = {}
    for draft in drafts:
        for source in draft.sources:
            readers.setdefault(source.table, []).append((draft, source))
    for group in readers.values():
        sources = [source for _, source in group]
        read = {name for source in sources for name in source.read}
        redacted = {name for draft, s in group for name in draft.redacted if name in s.mentioned}
        for source in sources:
            left_out = redacted - source.read
            source.stored = {n: w for n, w in source.mentioned.items() if n not in left_out}
        with diagnostics.collecting():
            table = _bronze_table(sources, any(draft.journal for draft, _ in group))
            optional = (name for name in table.by_name if name in _STAMPS or name not in read)
            loading = Loading(
                data_folder=folders[table.location.file],
                optional=tuple(optional),
                redacted=tuple(sorted(redacted)),
            )
            yield replace(table, loading=loading)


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
        if name in (FILE, RECORD, "_replayed"):
            message = f'"{name}" is the name of a column that lineage adds'
            raise SpecParseError.of(message, places[name], "rename it in the files")
        found.append(
            Column(
                name,
                places[name],
                TEXT,
                _ADDED[name] if name in _STAMPS else "",
                source=Stamp(name, _STAMPS[name]) if name in _STAMPS else FileColumn(name),
            )
        )
    return tuple(sorted(found, key=lambda column: column.name in _STAMPS))


def entity_of(draft: Draft) -> Entity:
    given, quarantine = draft.given, None
    if draft.journal:
        kept = given["quarantine"]["retention"]
        retention = timedelta(**{_UNITS[kept[-1]]: int(kept[:-1])})
        quarantine = Quarantine(draft.journal, retention, tuple(sorted(draft.redacted)))
    partition_by = tuple(map(str, given.get("partition_by", ())))
    return Entity(
        str(draft.name),
        draft.table,
        draft.at,
        " ".join(given["grain"].split()),
        draft.key,
        tuple(_field(draft, name, described) for name, described in draft.fields.items()),
        tuple(Feed(source.name, source.table, tuple(source.stored)) for source in draft.sources),
        tuple(one.rule for one in draft.judgements if draft.has_rules),
        tuple(name.lower() for name in draft.order),
        quarantine,
        str(given.get("materialization", "incremental_by_partition" if partition_by else "full")),
        partition_by,
    )


def _field(draft: Draft, name: str, given: Entries) -> Field:
    origins = (
        Origin(source.name, str(chain.path), tuple(map(str, chain.steps)))
        for source in draft.sources
        if (chain := source.chains.get(name))
    )
    asserted = (
        (key, ", ".join(value) if isinstance(value, list) else str(value).replace("True", "true"))
        for key, value in sorted(given.get("assert", {}).items())
        if value is not False
    )
    return Field(
        name,
        draft.types[name],
        draft.spellings[name].at,
        given.get("required", False),
        given.get("renamed_from", "").lower() or None,
        tuple(origins),
        tuple(asserted),
    )


def silver_tables(
    draft: Draft, entity: Entity, looked_up: set[tuple[str, ...]], diagnostics: Diagnostics
) -> Iterator[Table]:
    """`looked_up` holds the columns by which other tables find this one's rows."""
    pipeline, given = Pipeline(draft), draft.given
    query = pipeline.kept()
    key = tuple(pipeline.name("key", name) for name in draft.key)
    routing = Routing(entity, query, pipeline.verdicts(), key)
    if draft.journal:
        yield rejects.reject_table(pipeline)
        routing = Routing(
            entity,
            pipeline.kept(reads_back=True),
            routing.verdicts,
            key,
            select(rejects.entry_values(pipeline), VERDICTS),
            rejects.redactions(pipeline),
        )
    yield Table(
        "silver",
        str(draft.name),
        draft.at,
        columns=tuple(_column(draft, name) for name in query.named_selects),
        query=query,
        routing=routing,
        audits=entity_audits(pipeline, diagnostics),
        indexes=tuple(Index("", names) for names in sorted(looked_up)),
        layer=Layer.SILVER,
        description=given.get("description", "").strip(),
        grain=entity.grain,
        tags=tuple(given.get("tags", ())),
        owner=given.get("owner", ""),
    )


def _column(draft: Draft, name: str) -> Column:
    if name not in draft.fields:
        return Column(name, draft.at, description=_ADDED[name], hidden=name in (FILE, RECORD))
    given = draft.fields[name]
    return Column(
        name,
        draft.spellings[name].at,
        draft.types[name],
        given.get("description", "").strip(),
        tags=tuple(given.get("tags", ())),
        owner=given.get("owner", ""),
    )
