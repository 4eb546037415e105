"""What an entity must say so that no row is lost, and no redacted value is kept."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from lineage.model import Diagnostics, did_you_mean
from lineage.model.quality import Disposition
from lineage.model.refusals import (
    DedupeTieBreakMissing,
    GuardrailError,
    IngestionMetadataMissing,
    QuarantineRetentionMissing,
    RedactionConflict,
    TypeCheckError,
)
from lineage.readers.entities.chains import column_of
from lineage.readers.entities.documents import guarding
from lineage.readers.entities.drafts import INGESTION, Draft, Source, partition_column
from lineage.readers.entities.types import JSON
from lineage.readers.shapes import Word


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
