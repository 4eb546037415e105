"""The entity language: entities, mappings, quality rules, marts and metrics.

`read` tells the story: `entity_keys` checks the YAML, `define_entities` and `mappings` put the
documents together, and `silver_tables` makes each entity a table with a ruleset and audits. Add a
kind of rule in `quality_rules`, and a transform in `transforms`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from lineage.model import Column, Diagnostics, Location, Table, TableKind
from lineage.model.error_classes import GuardrailError
from lineage.model.project import name_parts
from lineage.readers import yaml
from lineage.readers.definitions import Definitions, Part, SourceFile
from lineage.readers.entities import boundaries, quality_mart
from lineage.readers.entities.collect_rules import read_rules
from lineage.readers.entities.define_entities import read_specs
from lineage.readers.entities.entity_keys import guarding, json_schema, parsing, read_documents
from lineage.readers.entities.entity_tables import (
    bronze_tables,
    check_entity,
    check_order,
    entity_of,
    silver_tables,
)
from lineage.readers.entities.mappings import read_mappings
from lineage.readers.entities.marts import read_mart, read_rollup, widen
from lineage.readers.entities.metric_specs import entity_marts, read_metrics
from lineage.readers.entities.recipes import date_dimension
from lineage.readers.entities.reconcile import read_check
from lineage.readers.entities.specs import EntitySpec, Specs, claim, named
from lineage.readers.entities.table_checks import (
    Checked,
    freshness_views,
    read_assertion,
    read_coverage,
)
from lineage.readers.fault_gaps import gaps_of
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import Entries
from lineage.readers.yaml.recognise import ENTITY_KEY, language_of

__all__ = ["json_schema", "read", "read_as_released"]


def read(
    documents: Sequence[Value],
    definitions: Definitions,
    diagnostics: Diagnostics,
    *,
    as_released: bool = False,
) -> None:
    """Adds the tables to `definitions`, and every fault to `diagnostics`."""
    made = Definitions()
    with parsing(diagnostics) as faults:
        by_kind, unread = read_documents(documents, faults)
        specs = Specs(is_whole=not (unread or definitions.unread), as_released=as_released)
        is_all_read = specs.is_whole
        boundaries.read_outside(by_kind, specs)
        read_specs(by_kind, specs, faults)
        read_mappings(by_kind["mapping"], specs, faults)
        entities = list(filter(None, specs.entities.values()))
        for spec in entities:
            spec.is_whole &= is_all_read
        for spec in entities:
            spec.rules = read_rules(spec, specs, faults)
            check_entity(spec, faults)
        with faults.collecting():
            check_order(entities)
        folders = {value.file.name: value.file.data_folder for value in documents}
        made.tables += bronze_tables(entities, folders, faults)
        _lower_entities(entities, specs, made, faults)
        _lower_checks(by_kind["spec"], specs, made, faults)
        _lower_marts(by_kind, specs, made, faults)
        _lower_boundaries(by_kind, specs, made, definitions, faults)
    made.parts = [part for document in documents for part in _parts(document)]
    definitions.parts += made.parts
    compared = [one for one in made.reconciliations.values() if one.kind == "reconcile"]
    if any(one.severity == "error" for one in faults) or definitions.unread:
        _leave_out_faulty(made, specs, faults, definitions)
    elif quality := quality_mart.quality_tables(made.entities, compared):
        made.tables += quality
        made.marts[quality_mart.NAME] = quality_mart.quality_mart(quality[0])
        made.metrics |= {one.name: one for one in quality_mart.quality_metrics(quality[0].location)}
    definitions.tables += made.tables
    definitions.entities, definitions.reconciliations = made.entities, made.reconciliations
    definitions.marts, definitions.metrics = made.marts, made.metrics


@lru_cache(maxsize=1)
def read_as_released(*files: SourceFile) -> Definitions:
    """As release 0.1.0 read them, which tells what its databases hold.

    Its `ISO8601` took no Z, and each mapping's in_enum had a name of its own.
    """
    found, unheard = Definitions(), Diagnostics()
    documents: list[Value] = []
    for file in (file for file in files if ENTITY_KEY.search(file.text)):
        with unheard.collecting():
            own = yaml.read_documents(file, unheard)
            documents += (one for one in own if language_of(file, one.mapping()) == "entities")
    read(documents, found, unheard, as_released=True)
    return found


def _parts(document: Value) -> Iterator[Part]:
    def entries(value: Value) -> list[tuple[Value, Value]]:
        return (
            [pair for pair in value.pairs() if pair[0].tag == "str"] if value.tag == "map" else []
        )

    for key, value in entries(document):
        if key.text() == "target" and value.tag == "str":
            yield Part([document], [f"silver.{value.text()}"])
        elif key.text() == "source" and value.tag == "str":
            yield Part([key], [f"bronze.{value.text().lower()}"])
        elif key.text() in ("entities", "marts", "rollups"):
            prefix = "silver." if key.text() == "entities" else "gold.mart_"
            yield from (Part(pair, [prefix + pair[0].text()]) for pair in entries(value))
        elif key.text() == "metrics":
            yield Part([key, value], [])


def _leave_out_faulty(
    made: Definitions, specs: Specs, faults: Diagnostics, definitions: Definitions
) -> None:
    """Each gets a stand-in, so that the tables that read it keep their lineage and give no echo."""
    errors = (one for one in faults if one.severity == "error")
    faulty = {name for gap in gaps_of(errors, made) for name in gap.writes}
    stated = {name: part.values[0].location for part in made.parts[::-1] for name in part.tables}
    stated |= {table.name: table.location for table in made.tables}
    made.tables = [
        replace(table, indexes=()) if isinstance(table, Table) else table
        for table in made.tables
        if faulty.isdisjoint((table.name, table.journal_of))
    ]
    names = {table.name for table in made.tables}
    lost = {name: _outline(name, at, specs) for name, at in stated.items() if name not in names}
    definitions.broken |= lost.keys()
    definitions.outlines |= lost
    made.entities = {name: one for name, one in made.entities.items() if one.table in names}
    made.marts = {name: one for name, one in made.marts.items() if one.table in names}


def _outline(name: str, at: Location, specs: Specs) -> Table:
    spec = next((one for one in specs.entities.values() if one and one.table == name), None)
    columns = (
        (Column(n, spec.spellings[n].at, spec.types.get(n)) for n in spec.fields) if spec else ()
    )
    return Table(*name_parts(name), spec.at if spec else at, columns=tuple(columns))


def _lower_entities(
    entities: list[EntitySpec], specs: Specs, made: Definitions, faults: Diagnostics
) -> None:
    looked_up: dict[str, set[tuple[str, ...]]] = {spec.table: set() for spec in entities}
    for one in filter(None, specs.relationships.values()):
        if one.parent.mapped.keys() >= set(one.via.values()):
            looked_up[one.parent.table].add(tuple(one.via.values()))
    for spec in entities:
        entity = made.entities[str(spec.name)] = entity_of(spec)
        is_ordered = set(entity.dedupe) <= {*spec.mapped, *spec.ingestion}
        if spec.sources and spec.is_whole and is_ordered:
            made.tables += silver_tables(spec, entity, looked_up[spec.table], specs, faults)


def _lower_checks(
    models: list[Entries], specs: Specs, made: Definitions, faults: Diagnostics
) -> None:
    names: dict[str, None] = {}
    for kind, lower in (("reconcile", read_check), ("coverage", read_coverage)):
        for given in (one for model in models for one in model.get(kind, ())):
            with guarding(faults), specs.following("check", given["name"]):
                claim(f"{kind} check", given["name"], names)
                _add_check(lower(given, specs), made)
    with faults.collecting():
        made.tables += freshness_views(filter(None, specs.entities.values()))


def _add_check(checked: Checked, made: Definitions) -> None:
    check, table = checked
    if other := made.reconciliations.get(check.name):
        fix = f"rename it, or that at {other.location}"
        raise GuardrailError.of(f"two checks are called {check.name}", check.location, fix)
    made.reconciliations[check.name] = check
    made.tables.append(table)


def _lower_marts(
    by_kind: dict[str, list[Entries]], specs: Specs, made: Definitions, faults: Diagnostics
) -> None:
    widened = []
    for name, given in named(by_kind["marts"], "marts"):
        with faults.collecting(), specs.following("mart", name, f"gold.mart_{name}"):
            claim("mart", name, specs.marts)
            if given and given.is_whole:
                widened.append((name, given, widen(name, given, specs)))
    specs.metrics = metrics = read_metrics(by_kind["metrics"], specs, faults)
    made.metrics = {one.metric.name: one.metric for one in metrics.values() if one}
    calendar, tables = "", dict[str, Table]()
    if given := specs.catalog.get("date_dimension"):
        with faults.collecting():
            made.tables.append(days := date_dimension(given))
            calendar = days.name
    for name, given, wide in widened:
        with faults.collecting(), specs.following("mart", name, f"gold.mart_{name}"):
            mart, table = read_mart(wide, given, specs, metrics)
            made.marts[mart.name] = replace(mart, calendar=calendar)
            specs.marts[name], tables[name] = given, table
            made.tables.append(table)
            for one in given.get("assert", ()):
                measure, *keys = map(wide.find, (one["measure"], *one.get("by", ())))
                _add_check(read_assertion(one, table, measure, [k.name for k in keys]), made)
    for name, given in named(by_kind["marts"], "rollups"):
        with faults.collecting(), specs.following("mart", name, f"gold.mart_{name}"):
            claim("mart", name, specs.marts)
            if given and given.is_whole:
                of = specs.find("mart", given["of"], dict.fromkeys(specs.marts) | tables)
                mart = made.marts[given["of"]]
                made.tables.append(read_rollup(name, given, mart, of, specs, metrics))
                specs.marts[name] = given
    made.marts |= {mart.name: mart for mart in entity_marts(metrics)}


def _lower_boundaries(
    by_kind: dict[str, list[Entries]],
    specs: Specs,
    made: Definitions,
    definitions: Definitions,
    faults: Diagnostics,
) -> None:
    for document in by_kind["exports"]:
        with faults.collecting():
            boundaries.mark_exports(document["exports"], made, specs)
    consumers = []
    for name, given in named(by_kind["exposures"], "exposures"):
        with faults.collecting():
            consumers.append(boundaries.read_exposure(name, given, made, specs))
    boundaries.add_consumers(consumers, definitions)
    definitions.gaps += specs.gaps
    known = {table.name for table in (*made.tables, *definitions.tables)}
    places = {name: gap.location for gap in specs.gaps for name in gap.writes if name not in known}
    made.tables += (Table(*name_parts(name), at, TableKind.EXTERNAL) for name, at in places.items())
