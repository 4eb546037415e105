"""Putting the documents together: the catalog, the entities and their relationships."""

import re
from collections.abc import Mapping
from typing import Any

from lineage.model import UNKNOWN_COLUMNS, Diagnostics
from lineage.model.error_classes import MissingReference, SpecParseError, TypeCheckError
from lineage.model.quality import VALID_FROM, VALID_TO
from lineage.readers.entities import field_types
from lineage.readers.entities.specs import EntitySpec, Relationship, Specs, claim
from lineage.readers.yaml.key_schema import Entries, Word

_RESERVED_ENTITIES = ("canonical", "exposure", "mart", "metric", "source", "step")
_OF_HISTORY = (VALID_FROM, VALID_TO, "_changed", "_best")
_RESERVED_FIELDS = re.compile(
    "_(load_id|ingested_at|source_row_id|source|quality_flags|quality_ok|quality_repairs|file"
    "|record|place|won|rejected|stops|fired|replayed|judged|(raw|cast|key|rule)_.*)"
    "|has_quality_flags|metric_time"
)


def read_specs(
    documents: Mapping[str, list[Entries]], specs: Specs, diagnostics: Diagnostics
) -> None:
    for document in documents["catalog"]:
        specs.is_whole &= document.is_whole
        with diagnostics.collecting():
            _add_catalog(document, specs.catalog)
    for document in documents["spec"]:
        specs.is_whole &= document.is_whole
        for name, given in document["entities"].items():
            with diagnostics.collecting():
                claim("entity", name, specs.entities)
                specs.entities[name] = given and _entity(name, given, specs, diagnostics)
    for given in (one for d in documents["spec"] for one in d.get("relationships", ())):
        with diagnostics.collecting(), specs.following("relationship", given["name"]):
            claim("relationship", given["name"], specs.relationships)
            specs.relationships[given["name"]] = _relationship(given, specs)


def _add_catalog(document: Entries, catalog: dict[str, Any]) -> None:
    """Projects that are read together may each bring a copy, so only a difference is a fault."""
    for key, given in document.items():
        is_named = key in ("canonical_fields", "metric_templates")
        known = catalog.setdefault(key, {}) if is_named else catalog
        for name, one in given.items() if is_named else [(key, given)]:
            if known.setdefault(name, one) != one and isinstance(one, Entries):
                message, fix = f"two catalogs differ on {name}", f"make it as at {known[name].at}"
                raise SpecParseError.of(message, one.at, fix)


def _entity(
    name: Word, given: Entries, specs: Specs, diagnostics: Diagnostics
) -> EntitySpec | None:
    spec, faults = EntitySpec(name, given, is_whole=given.is_whole), Diagnostics()
    if name in _RESERVED_ENTITIES or name.endswith(("__reject", "__reconcile")):
        diagnostics.error(f'an entity cannot be called "{name}"', name.at, "give it another name")
    for written, described in given["fields"].items():
        with faults.collecting():
            _add_field(spec, written, described)
        with diagnostics.collecting():
            _link_field(spec, written.lower(), described, specs)
    for column in () if list(faults) else given["key"]:
        with faults.collecting():
            if spec.types[spec.column(column, column.at)] == field_types.JSON:
                raise TypeCheckError.of("a variant cannot be a key", column.at, "make it a string")
    diagnostics.add(*faults)
    return None if list(faults) else spec


def _add_field(spec: EntitySpec, written: Word, described: Entries) -> None:
    name = written.lower()
    if _RESERVED_FIELDS.fullmatch(name) or (spec.has_history and name in _OF_HISTORY):
        message = f'"{written}" is the name of a column that lineage adds'
        raise SpecParseError.of(message, written.at, "give the field another name")
    if name == UNKNOWN_COLUMNS:
        raise SpecParseError.of('a field cannot be called "*"', written.at, "name each field")
    if name in spec.fields:
        message = f'"{written}" differs from another field only in letter case'
        raise SpecParseError.of(message, written.at, "rename one")
    spec.types[name] = field_types.read_type(described["type"])
    spec.fields[name], spec.spellings[name] = described, written


def _link_field(spec: EntitySpec, name: str, described: Entries, specs: Specs) -> None:
    for other in described.get("determines", ()):
        specs.find("field", other, spec.given["fields"])
    if link := described.get("canonical"):
        meaning = spec.meanings[name] = specs.find("canonical field", link, specs.canonical)
        if meaning["entity"] != spec.name:
            message = f"the catalog gives {link} to {meaning['entity']}, not to {spec.name}"
            raise MissingReference.of(message, link.at, f"move the field to {meaning['entity']}")


def _relationship(given: Entries, specs: Specs) -> Relationship:
    child, parent = specs.entity(given["from"]), specs.entity(given["to"])
    for spec, names in ((child, given["via"]), (parent, given["via"].values())):
        for name in (name for name in names if name.lower() not in spec.types):
            spec.column(name, name.at)
    via = {ours.lower(): theirs.lower() for ours, theirs in given["via"].items()}
    return Relationship(
        given["name"], child, parent, via, given["cardinality"], given.get("imported_from", "")
    )
