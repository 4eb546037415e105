"""Each entity as the model holds it, its Silver table, and the Bronze tables that it reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

from lineage.model import Column, Diagnostics, Index, Layer, Table, did_you_mean
from lineage.model.datatype import TEXT
from lineage.model.error_classes import (
    DedupeTieBreakMissing,
    GuardrailError,
    IngestionMetadataMissing,
    QuarantineRetentionMissing,
    RedactionConflict,
    ResolutionError,
    SpecParseError,
    TypeCheckError,
)
from lineage.model.loading import FILE, RECORD, FileColumn, Stamp
from lineage.model.quality import (
    FLAGS,
    INGESTED_AT,
    LOAD_ID,
    OK,
    REPLAYED,
    ROW_ID,
    VALID_FROM,
    VALID_TO,
    VERDICTS,
    Disposition,
    Entity,
    Feed,
    Field,
    Origin,
    Rejects,
    Ruleset,
    Settings,
)
from lineage.readers.entities.chains import column_of
from lineage.readers.entities.entity_audits import entity_audits
from lineage.readers.entities.entity_keys import guarding
from lineage.readers.entities.entity_queries import EntityQueries
from lineage.readers.entities.field_types import JSON
from lineage.readers.entities.reject_entries import (
    DESCRIPTIONS,
    entry_values,
    redactions,
    reject_table,
)
from lineage.readers.entities.specs import (
    INGESTION,
    EntitySpec,
    Source,
    Specs,
    duration,
    partition_column,
)
from lineage.readers.yaml.key_schema import LAYOUT, Entries, Word, loading
from lineage.sql.trees import select

_ADDED = {
    FLAGS: "The rules that flagged the row, sorted by name.",
    OK: "No rule flagged the row.",
    VALID_FROM: "When this version was delivered. A key's first version holds from 1970.",
    VALID_TO: "When the next version was delivered. NULL for the current one.",
    **DESCRIPTIONS,
}


def entity_of(spec: EntitySpec) -> Entity:
    given, quarantine = spec.given, None
    if spec.journal:
        retention = duration(given["quarantine"]["retention"])
        quarantine = Rejects(spec.journal, retention, tuple(sorted(spec.redacted)))
    partition_by = tuple(map(str, given.get("partition_by", ())))
    return Entity(
        str(spec.name),
        spec.table,
        spec.at,
        " ".join(given["grain"].split()),
        spec.key,
        tuple(_field(spec, name, described) for name, described in spec.fields.items()),
        tuple(Feed(source.name, source.table, tuple(source.stored)) for source in spec.sources),
        tuple(one.rule for one in spec.rules if spec.has_rules),
        tuple(name.lower() for name in spec.order),
        quarantine,
        str(given.get("materialization", "incremental_by_partition" if partition_by else "full")),
        partition_by,
        readers_of(given) or (),
        spec.has_history,
    )


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "true" if value is True else str(value)


def _field(spec: EntitySpec, name: str, given: Entries) -> Field:
    origins = (
        Origin(source.name, str(chain.path), tuple(map(str, chain.steps)))
        for source in spec.sources
        if (chain := source.chains.get(name))
    )
    asserted = (
        (key, _shown(value))
        for key, value in sorted(given.get("assert", {}).items())
        if value is not False
    )
    return Field(
        name,
        spec.types[name],
        spec.spellings[name].at,
        given.get("required", False),
        given.get("renamed_from", "").lower() or None,
        tuple(origins),
        tuple(asserted),
        _meaning(spec, name),
    )


def _meaning(spec: EntitySpec, name: str) -> Settings:
    stated = {"canonical": spec.fields[name].get("canonical"), **spec.meanings.get(name, {})}
    keys = ("canonical", "unit", "currency", "tax_basis")
    return tuple((key.replace("_", " "), str(stated[key])) for key in keys if stated.get(key))


def silver_tables(
    spec: EntitySpec,
    entity: Entity,
    looked_up: set[tuple[str, ...]],
    specs: Specs,
    diagnostics: Diagnostics,
) -> Iterator[Table]:
    """`looked_up` holds the columns by which other tables find this one's rows."""
    queries, given = EntityQueries(spec), spec.given
    query = queries.kept()
    grain = (*spec.key, *[VALID_FROM] * spec.has_history)
    key = tuple(queries.name("key", name) for name in grain)
    ruleset = Ruleset(
        entity.rules,
        entity.feeds,
        entity.dedupe,
        query,
        queries.verdicts(),
        key,
        entity.materialization,
    )
    if spec.journal:
        yield reject_table(queries)
        ruleset = replace(
            ruleset,
            rows=queries.kept(reads_back=True),
            rejects=entity.quarantine,
            entries=select(entry_values(queries), VERDICTS),
            redaction=redactions(queries),
        )
    yield Table(
        "silver",
        str(spec.name),
        spec.at,
        columns=tuple(_column(spec, name) for name in query.named_selects),
        query=query,
        ruleset=ruleset,
        grain_columns=grain,
        audits=entity_audits(queries, diagnostics),
        indexes=tuple(Index("", names) for names in sorted(looked_up)),
        layer=Layer.SILVER,
        description=given.get("description", "").strip(),
        grain=entity.grain,
        tags=tuple(given.get("tags", ())),
        owner=given.get("owner", ""),
        readable_by=readers_of(given),
        facts=stored_facts(given, *_facts(spec, specs)),
    )


def _facts(spec: EntitySpec, specs: Specs) -> Iterator[tuple[str, str]]:
    yield "history", "a row for each version of a key" * spec.has_history
    yield "arrival lag", spec.given.get("arrival_lag", "")
    for one in specs.catalog.get("canonical_relationships", ()):
        if one["from"] == spec.name:
            yield "in the catalog", f"{one['cardinality']} with {one['to']}, by {one['via']}"


def readers_of(given: Entries) -> tuple[str, ...] | None:
    return tuple(map(str, given["grants"]["select"])) if "grants" in given else None


def stored_facts(given: Entries, *facts: tuple[str, str]) -> Settings:
    readers = ", ".join(readers_of(given) or ["no role"]) if "grants" in given else ""
    return tuple((label, str(text)) for label, text in (*facts, ("granted to", readers)) if text)


def _column(spec: EntitySpec, name: str) -> Column:
    if name not in spec.fields:
        return Column(name, spec.at, description=_ADDED[name], hidden=name in (FILE, RECORD))
    given, meaning = spec.fields[name], spec.meanings.get(name, Entries(spec.at))
    determined = [("determines", _shown(given["determines"]))] if given.get("determines") else []
    return Column(
        name,
        spec.spellings[name].at,
        spec.types[name],
        given.get("description", meaning.get("description", "")).strip(),
        facts=(*_meaning(spec, name), *determined),
        tags=tuple(map(str, filter(None, (*given.get("tags", ()), given.get("classification"))))),
        owner=given.get("owner", ""),
    )


def check_entity(spec: EntitySpec, diagnostics: Diagnostics) -> None:
    redacted = spec.given.get("quarantine", {}).get("redact", ())
    checks: tuple[tuple[Callable[[EntitySpec, Any], None], Iterable[object]], ...] = (
        (_tie_break, spec.order[:1]),
        (_ordering, spec.order),
        (_partition, spec.given.get("partition_by", ())),
        (_ingestion, spec.sources if spec.ingestion else ()),
        (_redaction, redacted),
        (_retention, [spec.name]),
    )
    for check, subjects in checks:
        for subject in subjects:
            with guarding(diagnostics):
                check(spec, subject)


def _tie_break(spec: EntitySpec, field: Word) -> None:
    if len(spec.order) == 1:
        message = f'nothing says which row is kept when two have the same "{field}"'
        raise DedupeTieBreakMissing.of(message, field.at, "add `tie_break: [_load_id]`")


def _ordering(spec: EntitySpec, name: Word) -> None:
    if spec.types.get(spec.column(name, name.at, ingestion=True)) == JSON:
        raise TypeCheckError.of("a variant has no order", name.at, "order by another field")


def _partition(spec: EntitySpec, written: Word) -> None:
    name = spec.column(partition_column(written), written.at, ingestion=True)
    if spec.types.get(name) == JSON:
        raise TypeCheckError.of("a variant cannot partition", written.at, "name another field")


def _ingestion(spec: EntitySpec, source: Source) -> None:
    missing = ", ".join(f"$.{name}" for name in INGESTION if name not in source.mentioned)
    if missing and source.given.is_whole:
        raise IngestionMetadataMissing.of(
            f"{spec.name} has dedupe or quarantine, and this mapping does not mention {missing}",
            next((path.at for path in source.given.get("unmapped", ())), source.given.at),
            f'add {missing} to "unmapped"; the loader supplies what a file lacks',
        )


def _redaction(spec: EntitySpec, path: Word) -> None:
    name = column_of(path)
    reader = next((source for source in spec.sources if name in source.read), None)
    if reader or name in INGESTION:
        user = f"the mapping from {reader.name} reads it" if reader else "it identifies a reject"
        message = f'the column "{name}" cannot be redacted: {user}, so a replay needs it'
        raise RedactionConflict.of(message, path.at, "stop reading it, or stop redacting it")
    mentioned = {column for source in spec.sources for column in source.mentioned}
    if spec.sources and spec.is_whole and name not in mentioned:
        fix = did_you_mean(name, mentioned, 'correct the path, or add it to "unmapped"')
        message = f"no mapping of {spec.name} mentions {path}, so this would redact nothing"
        raise GuardrailError.of(message, path.at, fix)


def _retention(spec: EntitySpec, name: Word) -> None:
    rejecting = [one.rule.name for one in spec.rules_with(Disposition.QUARANTINE)]
    if rejecting and not spec.journal and spec.given.is_whole:
        raise QuarantineRetentionMissing.of(
            f"{name} does not say how long to keep the rows that fail {', '.join(rejecting)}",
            name.at,
            "add `quarantine: {retention: 90d}`; any rule brings a coercible rule for each field",
        )


def check_order(entities: Iterable[EntitySpec]) -> None:
    """Parents are built first, so they cannot refer to their children."""
    rules = {
        str(spec.name): {j.rule.parent: j.rule for j in spec.rules if j.rule.parent}
        for spec in entities
    }
    try:
        TopologicalSorter(rules).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"referential rules form a cycle: {' → '.join(cycle)}"
        at = rules[cycle[0]][cycle[1]].location
        raise GuardrailError.of(message, at, "remove one of them") from None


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
    limits = (source.given["freshness"] for source in sources if "freshness" in source.given)
    overdue = [
        f"warn after {one['warn_after']}, error after {one['error_after']}" for one in limits
    ]
    return Table(
        "bronze",
        first.lower(),
        first.at,
        columns=_bronze_columns(sources),
        indexes=(Index("", (ROW_ID,)),) * has_rejects,
        layer=Layer.BRONZE,
        description=next(described, f"The files of {first}, as text."),
        facts=tuple(("freshness", text) for text in overdue[:1]),
    )


def _bronze_columns(sources: list[Source]) -> tuple[Column, ...]:
    paths = [path for source in sources for path in source.paths]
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
                DESCRIPTIONS[name] if name in _STAMPS else "",
                source=Stamp(name, _STAMPS[name]) if name in _STAMPS else FileColumn(name),
            )
        )
    return tuple(sorted(found, key=lambda column: column.name in _STAMPS))
