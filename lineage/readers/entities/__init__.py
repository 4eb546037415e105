"""The entity language: entities, mappings, quality rules, marts and metrics."""

from collections.abc import Sequence

from lineage.model import Diagnostics
from lineage.readers.definitions import Definitions
from lineage.readers.entities import quality_mart
from lineage.readers.entities.bronze_tables import bronze_tables
from lineage.readers.entities.entity_keys import guarding, json_schema, parsing, read_documents
from lineage.readers.entities.entity_rules import read_judgements
from lineage.readers.entities.marts import entity_marts, read_mart, read_metrics
from lineage.readers.entities.reconcile import read_check
from lineage.readers.entities.silver_tables import (
    check_entity,
    check_order,
    entity_of,
    silver_tables,
)
from lineage.readers.entities.specs import Draft, Spec, claim, read_spec
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import Entries

__all__ = ["json_schema", "read"]


def read(documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics) -> None:
    """Adds the tables to `definitions`, or else every fault to `diagnostics`."""
    made = Definitions()
    with parsing(diagnostics) as faults:
        by_kind, unread = read_documents(documents, faults)
        spec = Spec(is_whole=not (unread or definitions.unread))
        is_all_read = spec.is_whole
        read_spec(by_kind, spec, faults)
        drafts = list(filter(None, spec.entities.values()))
        for draft in drafts:
            draft.is_whole &= is_all_read
        for draft in drafts:
            draft.judgements = read_judgements(draft, spec, faults)
            check_entity(draft, faults)
        with faults.collecting():
            check_order(drafts)
        folders = {value.file.name: value.file.data_folder for value in documents}
        made.tables += bronze_tables(drafts, folders, faults)
        _lower_entities(drafts, spec, made, faults)
        _lower_checks(by_kind["spec"], spec, made, faults)
        _lower_marts(by_kind, spec, made, faults)
    if list(faults) or definitions.unread:
        # The tables of other languages that read ours must give no echo.
        definitions.broken |= {table.name for table in made.tables}
        definitions.broken |= {f"silver.{name}" for name in spec.entities}
        return
    if quality := quality_mart.quality_tables(made.entities, made.reconciliations.values()):
        made.tables += quality
        made.marts[quality_mart.NAME] = quality_mart.quality_mart(quality[0])
        made.metrics |= {one.name: one for one in quality_mart.quality_metrics(quality[0].location)}
    definitions.tables += made.tables
    definitions.entities, definitions.reconciliations = made.entities, made.reconciliations
    definitions.marts, definitions.metrics = made.marts, made.metrics


def _lower_entities(
    drafts: list[Draft], spec: Spec, made: Definitions, faults: Diagnostics
) -> None:
    looked_up: dict[str, set[tuple[str, ...]]] = {draft.table: set() for draft in drafts}
    for one in filter(None, spec.relationships.values()):
        if one.parent.mapped.keys() >= set(one.via.values()):
            looked_up[one.parent.table].add(tuple(one.via.values()))
    for draft in drafts:
        entity = made.entities[str(draft.name)] = entity_of(draft)
        is_ordered = set(entity.dedupe) <= {*draft.mapped, *draft.ingestion}
        if draft.sources and draft.is_whole and is_ordered:
            made.tables += silver_tables(draft, entity, looked_up[draft.table], faults)


def _lower_checks(
    models: list[Entries], spec: Spec, made: Definitions, faults: Diagnostics
) -> None:
    names: dict[str, None] = {}
    for given in (one for model in models for one in model.get("reconcile", ())):
        with guarding(faults):
            claim("reconcile check", given["name"], names)
            check, table = read_check(given, spec)
            made.reconciliations[check.name] = check
            made.tables.append(table)


def _lower_marts(
    by_kind: dict[str, list[Entries]], spec: Spec, made: Definitions, faults: Diagnostics
) -> None:
    metrics = read_metrics(by_kind["metrics"], spec, faults)
    made.metrics = {one.metric.name: one.metric for one in metrics.values() if one}
    names: dict[str, None] = {}
    for name, given in (pair for one in by_kind["marts"] for pair in one["marts"].items()):
        with faults.collecting():
            claim("mart", name, names)
            if given and given.is_whole:
                mart, table = read_mart(name, given, spec, metrics)
                made.marts[mart.name] = mart
                made.tables.append(table)
    made.marts |= {mart.name: mart for mart in entity_marts(metrics)}
