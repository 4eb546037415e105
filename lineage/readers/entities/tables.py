"""Each entity as the model holds it, and its Silver table."""

from collections.abc import Iterator
from datetime import timedelta

from lineage.model import Column, Diagnostics, Index, Layer, Table
from lineage.model.quality import (
    FILE,
    FLAGS,
    OK,
    RECORD,
    VERDICTS,
    Entity,
    Feed,
    Field,
    Origin,
    Quarantine,
    Routing,
)
from lineage.readers.entities import rejects
from lineage.readers.entities.audits import entity_audits
from lineage.readers.entities.drafts import Draft
from lineage.readers.entities.pipeline import Pipeline
from lineage.readers.shapes import Entries
from lineage.sql.trees import select

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_ADDED = {
    FLAGS: "The rules that flagged the row, sorted by name.",
    OK: "No rule flagged the row.",
    **rejects.DESCRIPTIONS,
}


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


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "true" if value is True else str(value)


def _field(draft: Draft, name: str, given: Entries) -> Field:
    origins = (
        Origin(source.name, str(chain.path), tuple(map(str, chain.steps)))
        for source in draft.sources
        if (chain := source.chains.get(name))
    )
    asserted = (
        (key, _shown(value))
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
