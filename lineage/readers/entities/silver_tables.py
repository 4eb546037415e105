"""Each entity as the model holds it, and its Silver table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

from lineage.model import Column, Diagnostics, Index, Layer, Table, did_you_mean
from lineage.model.error_classes import (
    DedupeTieBreakMissing,
    GuardrailError,
    IngestionMetadataMissing,
    QuarantineRetentionMissing,
    RedactionConflict,
    TypeCheckError,
)
from lineage.model.quality import (
    FILE,
    FLAGS,
    OK,
    RECORD,
    VERDICTS,
    Disposition,
    Entity,
    Feed,
    Field,
    Origin,
    Rejects,
    Ruleset,
)
from lineage.readers.entities import reject_table
from lineage.readers.entities.entity_audits import entity_audits
from lineage.readers.entities.entity_keys import guarding
from lineage.readers.entities.entity_queries import Pipeline
from lineage.readers.entities.field_types import JSON
from lineage.readers.entities.specs import INGESTION, Draft, Source, partition_column
from lineage.readers.entities.transform_chains import column_of
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql.trees import select

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_ADDED = {
    FLAGS: "The rules that flagged the row, sorted by name.",
    OK: "No rule flagged the row.",
    **reject_table.DESCRIPTIONS,
}


def entity_of(draft: Draft) -> Entity:
    given, quarantine = draft.given, None
    if draft.journal:
        kept = given["quarantine"]["retention"]
        retention = timedelta(**{_UNITS[kept[-1]]: int(kept[:-1])})
        quarantine = Rejects(draft.journal, retention, tuple(sorted(draft.redacted)))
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
    ruleset = Ruleset(
        entity.rules,
        entity.feeds,
        entity.dedupe,
        query,
        pipeline.verdicts(),
        key,
        entity.materialization,
        entity=entity,
    )
    if draft.journal:
        yield reject_table.reject_table(pipeline)
        ruleset = replace(
            ruleset,
            rows=pipeline.kept(reads_back=True),
            rejects=entity.quarantine,
            entries=select(reject_table.entry_values(pipeline), VERDICTS),
            redaction=reject_table.redactions(pipeline),
        )
    yield Table(
        "silver",
        str(draft.name),
        draft.at,
        columns=tuple(_column(draft, name) for name in query.named_selects),
        query=query,
        routing=ruleset,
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


def check_entity(draft: Draft, diagnostics: Diagnostics) -> None:
    redacted = draft.given.get("quarantine", {}).get("redact", ())
    checks: tuple[tuple[Callable[[Draft, Any], None], Iterable[object]], ...] = (
        (_tie_break, draft.order[:1]),
        (_ordering, draft.order),
        (_partition, draft.given.get("partition_by", ())),
        (_ingestion, draft.sources if draft.ingestion else ()),
        (_redaction, redacted),
        (_retention, [draft.name]),
    )
    for check, subjects in checks:
        for subject in subjects:
            with guarding(diagnostics):
                check(draft, subject)


def _tie_break(draft: Draft, field: Word) -> None:
    if len(draft.order) == 1:
        message = f'nothing says which row is kept when two have the same "{field}"'
        raise DedupeTieBreakMissing.of(message, field.at, "add `tie_break: [_load_id]`")


def _ordering(draft: Draft, name: Word) -> None:
    if draft.types.get(draft.column(name, name.at, ingestion=True)) == JSON:
        raise TypeCheckError.of("a variant has no order", name.at, "order by another field")


def _partition(draft: Draft, written: Word) -> None:
    name = draft.column(partition_column(written), written.at, ingestion=True)
    if draft.types.get(name) == JSON:
        raise TypeCheckError.of("a variant cannot partition", written.at, "name another field")


def _ingestion(draft: Draft, source: Source) -> None:
    missing = ", ".join(f"$.{name}" for name in INGESTION if name not in source.mentioned)
    if missing and source.given.is_whole:
        raise IngestionMetadataMissing.of(
            f"{draft.name} has dedupe or quarantine, and this mapping does not mention {missing}",
            next((path.at for path in source.given.get("unmapped", ())), source.given.at),
            f'add {missing} to "unmapped"; the loader supplies what a file lacks',
        )


def _redaction(draft: Draft, path: Word) -> None:
    name = column_of(path)
    reader = next((source for source in draft.sources if name in source.read), None)
    if reader or name in INGESTION:
        user = f"the mapping from {reader.name} reads it" if reader else "it identifies a reject"
        message = f'the column "{name}" cannot be redacted: {user}, so a replay needs it'
        raise RedactionConflict.of(message, path.at, "stop reading it, or stop redacting it")
    mentioned = {column for source in draft.sources for column in source.mentioned}
    if draft.sources and draft.is_whole and name not in mentioned:
        fix = did_you_mean(name, mentioned, 'correct the path, or add it to "unmapped"')
        message = f"no mapping of {draft.name} mentions {path}, so this would redact nothing"
        raise GuardrailError.of(message, path.at, fix)


def _retention(draft: Draft, name: Word) -> None:
    rejecting = [one.rule.name for one in draft.judging(Disposition.QUARANTINE)]
    if rejecting and not draft.journal and draft.given.is_whole:
        raise QuarantineRetentionMissing.of(
            f"{name} does not say how long to keep the rows that fail {', '.join(rejecting)}",
            name.at,
            "add `quarantine: {retention: 90d}`; any rule brings a coercible rule for each field",
        )


def check_order(drafts: Iterable[Draft]) -> None:
    """Parents are built first, so they cannot refer to their children."""
    rules = {
        str(draft.name): {j.rule.parent: j.rule for j in draft.judgements if j.rule.parent}
        for draft in drafts
    }
    try:
        TopologicalSorter(rules).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"referential rules form a cycle: {' → '.join(cycle)}"
        at = rules[cycle[0]][cycle[1]].location
        raise GuardrailError.of(message, at, "remove one of them") from None
