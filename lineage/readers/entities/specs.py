"""Putting the documents together: each entity with its mappings, and the relationships."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    DataType,
    Diagnostics,
    LineageError,
    Location,
    did_you_mean,
)
from lineage.model.datatype import TEXT
from lineage.model.error_classes import (
    GuardrailError,
    MissingReference,
    ResolutionError,
    SpecParseError,
    TypeCheckError,
)
from lineage.model.quality import INGESTED_AT, LOAD_ID, ROW_ID, Disposition, Rule
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import TIMESTAMP
from lineage.readers.entities.transforms import Chain, column_of, first_name, read_chain
from lineage.readers.yaml.key_schema import Entries, Word

INGESTION: Mapping[str, DataType] = {LOAD_ID: TEXT, INGESTED_AT: TIMESTAMP, ROW_ID: TEXT}


@dataclass(slots=True)
class Source:
    """One mapping."""

    given: Entries
    chains: dict[str, Chain] = field(default_factory=dict)
    mapped: dict[str, Entries] = field(default_factory=dict)
    """What it says of each field, even where the chain is faulty."""
    stored: dict[str, str] = field(default_factory=dict)
    """The columns that it mentions and that are not redacted, each with its name in the file."""

    @property
    def name(self) -> str:
        return str(self.given["source"])

    @property
    def table(self) -> str:
        return f"bronze.{self.name.lower()}"

    @property
    def read(self) -> set[str]:
        return {column_of(one["from"]) for one in self.mapped.values()}

    @property
    def mentioned(self) -> dict[str, str]:
        paths = (*(one["from"] for one in self.mapped.values()), *self.given.get("unmapped", ()))
        return dict(sorted({column_of(path): first_name(path) for path in paths}.items()))


@dataclass(frozen=True, slots=True, eq=False)
class CompiledRule:
    """A rule, with its SQL."""

    rule: Rule
    fires: exp.Expr | None
    """None for a cast, which fails where its chain says."""
    sources: tuple[str, ...] = ()
    """If any, it judges only their rows."""
    replacement: exp.Expr | None = None
    """What the rule's column holds where it fires."""


@dataclass
class EntitySpec:
    """An entity as its documents state it, with its mappings and rules."""

    name: Word
    given: Entries
    fields: dict[str, Entries] = field(default_factory=dict)
    """By column name, which is the field's in lower case."""
    spellings: dict[str, Word] = field(default_factory=dict)
    types: dict[str, DataType] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    rules: list[CompiledRule] = field(default_factory=list)
    is_whole: bool = True
    """False once a part is left out, whose fault is reported. What is missing then says nothing."""

    @property
    def at(self) -> Location:
        return self.name.at

    @property
    def table(self) -> str:
        return f"silver.{self.name}"

    @property
    def journal(self) -> str | None:
        return f"{self.table}__reject" if "quarantine" in self.given else None

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.lower() for name in self.given["key"]))

    @property
    def order(self) -> list[Word]:
        dedupe = self.given.get("dedupe")
        return [dedupe["field"], *dedupe.get("tie_break", ())] if dedupe else []

    @property
    def partition(self) -> tuple[str, ...]:
        return tuple(map(partition_column, self.given.get("partition_by", ())))

    @property
    def redacted(self) -> set[str]:
        return set(map(column_of, self.given.get("quarantine", {}).get("redact", ())))

    @property
    def ingestion(self) -> Mapping[str, DataType]:
        return INGESTION if "dedupe" in self.given or "quarantine" in self.given else {}

    @property
    def mapped(self) -> dict[str, DataType]:
        """The fields that have a column. With no mapping yet, any of them may get one."""
        named = {name for source in self.sources for name in source.mapped}
        is_known = self.sources and self.is_whole
        return {name: kind for name, kind in self.types.items() if name in named or not is_known}

    @cached_property
    def has_rules(self) -> bool:
        """Ask only once all its mappings are read."""
        mapped = (one for source in self.sources for one in source.mapped.values())
        declared = self.given.get("quality") or any(one.get("quality") for one in mapped)
        return bool(declared or self.journal)

    def rules_with(self, disposition: Disposition) -> list[CompiledRule]:
        return [one for one in self.rules if one.rule.disposition is disposition]

    def column(self, name: str, at: Location, *, ingestion: bool = False) -> str:
        """The column that a name means. Raises LineageError."""
        known = {**self.mapped, **(self.ingestion if ingestion else {})}
        if name.lower() in known:
            return name.lower()
        if name.lower() in self.types:
            fix = "add it to a mapping's fields"
            raise ResolutionError.of(f'no mapping gives {self.name} its field "{name}"', at, fix)
        fix = did_you_mean(name, known, f"name one of: {', '.join(known)}")
        raise MissingReference.of(f'{self.name} has no field "{name}"', at, fix)


def partition_column(written: str) -> str:
    return re.sub(r"\w+\((.*)\)", r"\1", written).strip().lower()


@dataclass(frozen=True, slots=True)
class Relationship:
    name: Word
    child: EntitySpec
    parent: EntitySpec
    via: Mapping[str, str]
    cardinality: str


_Found = TypeVar("_Found")

_RESERVED_ENTITIES = ("canonical", "exposure", "mart", "metric", "source", "step")
_RESERVED_FIELDS = re.compile(
    "_(load_id|ingested_at|source_row_id|source|quality_flags|quality_ok|quality_repairs|file"
    "|record|place|won|rejected|stops|fired|replayed|judged|(raw|cast|key|rule)_.*)"
    "|has_quality_flags|metric_time"
)


@dataclass(slots=True)
class Specs:
    """None stands for a definition whose fault is reported."""

    entities: dict[str, EntitySpec | None] = field(default_factory=dict)
    relationships: dict[str, Relationship | None] = field(default_factory=dict)
    is_whole: bool = True
    """False if a name may be missing only because its definition could not be read."""

    def entity(self, name: Word) -> EntitySpec:
        return self.find("entity", name, self.entities)

    def built(self, name: Word) -> EntitySpec:
        """An entity that has a table."""
        spec = self.entity(name)
        if not spec.is_whole:
            raise LineageError
        if not spec.sources:
            fix = f"add a mapping with `target: {name}`"
            raise ResolutionError.of(f"{name} has no mapping, and so no table", name.at, fix)
        return spec

    def relationship(self, name: Word) -> Relationship:
        return self.find("relationship", name, self.relationships)

    def find(self, what: str, name: Word, known: Mapping[str, _Found | None]) -> _Found:
        """Raises LineageError, which is empty if the fault is already reported."""
        if (found := known.get(name)) is not None:
            return found
        if name in known or not self.is_whole:
            raise LineageError
        fix = did_you_mean(name, known, f"define the {what}, or correct the name")
        raise MissingReference.of(f'there is no {what} "{name}"', name.at, fix)


def read_specs(
    documents: Mapping[str, list[Entries]], specs: Specs, diagnostics: Diagnostics
) -> None:
    for document in documents["spec"]:
        specs.is_whole &= document.is_whole
        for name, given in document["entities"].items():
            with diagnostics.collecting():
                claim("entity", name, specs.entities)
                specs.entities[name] = given and _entity(name, given, diagnostics)
    for given in sorted(documents["mapping"], key=lambda given: given["source"]):
        with diagnostics.collecting():
            _add_source(specs.entity(given["target"]), given, diagnostics)
    for given in (one for d in documents["spec"] for one in d.get("relationships", ())):
        with diagnostics.collecting():
            claim("relationship", given["name"], specs.relationships)
            specs.relationships[given["name"]] = _relationship(given, specs)


def claim(what: str, name: Word, known: dict[str, _Found | None]) -> None:
    if name in known:
        first = next(other for other in known if other == name)
        place = f"; the other is at {first.at}" if isinstance(first, Word) else ""
        message = f'the {what} "{name}" is defined twice'
        raise SpecParseError.of(message, name.at, f"rename or remove one{place}")
    known[name] = None


def _entity(name: Word, given: Entries, diagnostics: Diagnostics) -> EntitySpec | None:
    spec, faults = EntitySpec(name, given, is_whole=given.is_whole), Diagnostics()
    if name in _RESERVED_ENTITIES or name.endswith(("__reject", "__reconcile")):
        diagnostics.error(f'an entity cannot be called "{name}"', name.at, "give it another name")
    for written, described in given["fields"].items():
        with faults.collecting():
            _add_field(spec, written, described)
    for column in () if list(faults) else given["key"]:
        with faults.collecting():
            if spec.types[spec.column(column, column.at)] == field_types.JSON:
                raise TypeCheckError.of("a variant cannot be a key", column.at, "make it a string")
    diagnostics.add(*faults)
    return None if list(faults) else spec


def _add_field(spec: EntitySpec, written: Word, described: Entries) -> None:
    name = written.lower()
    if _RESERVED_FIELDS.fullmatch(name):
        message = f'"{written}" is the name of a column that lineage adds'
        raise SpecParseError.of(message, written.at, "give the field another name")
    if name == UNKNOWN_COLUMNS:
        raise SpecParseError.of('a field cannot be called "*"', written.at, "name each field")
    if name in spec.fields:
        message = f'"{written}" differs from another field only in letter case'
        raise SpecParseError.of(message, written.at, "rename one")
    spec.types[name] = field_types.read_type(described["type"])
    spec.fields[name], spec.spellings[name] = described, written


def _add_source(spec: EntitySpec, given: Entries, diagnostics: Diagnostics) -> None:
    source, faults = Source(given), Diagnostics()
    if any(other.table == source.table for other in spec.sources):
        message = f"{source.name} is mapped to {spec.name} twice"
        raise ResolutionError.of(message, given["source"].at, "merge the two mappings")
    for part in ("key", "fields"):
        for written, mapped in given.get(part, {}).items():
            with faults.collecting():
                _map_field(spec, source, written, mapped, is_key=part == "key")
    named = {name.lower() for part in ("key", "fields") for name in given.get(part, ())}
    for name in (name for name in spec.key if name not in named):
        fix = f'add it under "key", as in `{name}: {{from: $.{name}}}`'
        message = f'this mapping does not give the key column "{name}" of {spec.name}'
        faults.error(message, given.at, fix, ResolutionError.__name__)
    diagnostics.add(*faults)
    is_read = len(source.mapped) == len(named) and all(m.is_whole for m in source.mapped.values())
    spec.is_whole &= given.is_whole and is_read and not list(faults)
    source.given.is_whole &= is_read
    spec.sources.append(source)


def _map_field(
    spec: EntitySpec, source: Source, written: Word, mapped: Entries | None, *, is_key: bool
) -> None:
    name = written.lower()
    if name not in spec.types:
        fix = did_you_mean(written, spec.types, f"add it to the fields of {spec.name}")
        raise MissingReference.of(f'{spec.name} has no field "{written}"', written.at, fix)
    if (name in spec.key and not is_key) or name in source.mapped:
        message = f'"{written}" is mapped twice, or in the wrong place'
        fix = f'map it once, under "{"key" if name in spec.key else "fields"}"'
        raise ResolutionError.of(message, written.at, fix)
    if mapped is not None:
        source.mapped[name] = mapped
        steps = mapped.get("transform", [])
        source.chains[name] = read_chain(mapped["from"], steps, spec.types[name], mapped.at)


def _relationship(given: Entries, specs: Specs) -> Relationship:
    child, parent = specs.entity(given["from"]), specs.entity(given["to"])
    for spec, names in ((child, given["via"]), (parent, given["via"].values())):
        for name in (name for name in names if name.lower() not in spec.types):
            spec.column(name, name.at)
    via = {ours.lower(): theirs.lower() for ours, theirs in given["via"].items()}
    return Relationship(given["name"], child, parent, via, given["cardinality"])


def require_joinable(relationship: Relationship, specs: Specs, used: Word) -> None:
    """That both sides have the columns, with types that compare."""
    child, parent = relationship.child, relationship.parent
    specs.built(Word.placed(parent.name, used.at))
    for ours, theirs in relationship.via.items():
        own = child.types[child.column(ours, relationship.name.at)]
        other = parent.types[parent.column(theirs, relationship.name.at)]
        families = {field_types.family(own), field_types.family(other)}
        if "variant" in families or (len(families) > 1 and families != {"int", "decimal"}):
            raise GuardrailError.of(
                f"{relationship.name} compares {child.name}.{ours} ({field_types.spelt(own)}) "
                f"with {parent.name}.{theirs} ({field_types.spelt(other)})",
                relationship.name.at,
                "give both fields one type, other than variant",
            )
