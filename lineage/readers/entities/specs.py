"""Entities, mappings and relationships as the documents state them, and finding them by name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar

from sqlglot import exp

from lineage.model import DataType, Gap, LineageError, Location, did_you_mean
from lineage.model.datatype import TEXT
from lineage.model.error_classes import (
    GuardrailError,
    MissingReference,
    ResolutionError,
    SpecParseError,
)
from lineage.model.quality import INGESTED_AT, LOAD_ID, ROW_ID, SOURCE, VALID_TO, Disposition, Rule
from lineage.readers.entities import field_types
from lineage.readers.entities.chains import Chain, column_of, first_name
from lineage.readers.entities.field_types import TIMESTAMP
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees

INGESTION: Mapping[str, DataType] = {LOAD_ID: TEXT, INGESTED_AT: TIMESTAMP, ROW_ID: TEXT}
DIRECT = "__direct"
"""Ends the name of the column that holds the source's own value beside a recipe's."""
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def duration(written: str) -> timedelta:
    return timedelta(**{_UNITS[written[-1]]: int(written[:-1])})


def named(documents: list[Entries], key: str) -> Iterator[tuple[Word, Any]]:
    """The definitions that these documents have under one key."""
    return (pair for document in documents for pair in document.get(key, {}).items())


def paths_of(mapped: Entries) -> list[Word]:
    given = mapped.get("from", {})
    return list(given.values()) if isinstance(given, dict) else [given]


@dataclass(slots=True)
class Source:
    """One mapping."""

    given: Entries
    chains: dict[str, Chain] = field(default_factory=dict)
    mapped: dict[str, Entries] = field(default_factory=dict)
    """What it says of each field, even where the chain is faulty."""
    stored: dict[str, str] = field(default_factory=dict)
    """The columns that it mentions and that are not redacted, each with its name in the file."""
    stamped: bool = False
    """It has the ingestion columns, even if it does not mention them."""

    @property
    def name(self) -> str:
        return str(self.given["source"])

    @property
    def table(self) -> str:
        return f"bronze.{self.name.lower()}"

    @property
    def read(self) -> set[str]:
        return {column_of(path) for one in self.mapped.values() for path in paths_of(one)}

    @property
    def paths(self) -> list[Word]:
        stamps = [Word.placed(f"$.{name}", self.given.at) for name in INGESTION if self.stamped]
        read = (path for one in self.mapped.values() for path in paths_of(one))
        return [*read, *stamps, *self.given.get("unmapped", ())]

    @property
    def mentioned(self) -> dict[str, str]:
        return dict(sorted({column_of(path): first_name(path) for path in self.paths}.items()))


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

    def scoped(self, fires: exp.Expr) -> exp.Expr:
        listed = trees.is_in(trees.column(SOURCE), map(trees.literal, self.sources))
        return trees.all_of([listed, fires.copy()]) if self.sources else fires.copy()


@dataclass
class EntitySpec:
    """An entity as its documents state it, with its mappings and rules."""

    name: Word
    given: Entries
    fields: dict[str, Entries] = field(default_factory=dict)
    """By column name, which is the field's in lower case."""
    spellings: dict[str, Word] = field(default_factory=dict)
    types: dict[str, DataType] = field(default_factory=dict)
    meanings: dict[str, Entries] = field(default_factory=dict)
    """By column name: what the catalog says of its canonical field."""
    in_marts: dict[str, DataType] = field(default_factory=dict)
    """The columns of the marts that start from it, which its metrics may read."""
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
        return INGESTION if self.has_history or self.given.keys() & {"dedupe", "quarantine"} else {}

    @property
    def has_history(self) -> bool:
        return self.given.get("scd") == "type2"

    def is_current(self, alias: str | None = None) -> exp.Expr | None:
        """None if every row is."""
        return trees.is_null(trees.column(VALID_TO, alias)) if self.has_history else None

    @property
    def by_canonical(self) -> dict[str, str]:
        """The column of each canonical field that it has."""
        return {self.fields[n]["canonical"].lower(): n for n in self.mapped if n in self.meanings}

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
    imported_from: str = ""


_Found = TypeVar("_Found")


class _Outside(LineageError):
    def __init__(self, what: str, tables: tuple[str, ...]) -> None:
        super().__init__()
        self.what, self.tables = what, tables


@dataclass(slots=True)
class Specs:
    """None stands for a definition whose fault is reported."""

    entities: dict[str, EntitySpec | None] = field(default_factory=dict)
    relationships: dict[str, Relationship | None] = field(default_factory=dict)
    is_whole: bool = True
    """False if a name may be missing only because its definition could not be read."""
    as_released: bool = False
    """Set only by `read_as_released`."""
    catalog: dict[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, object] = field(default_factory=dict)
    marts: dict[str, Entries | None] = field(default_factory=dict)
    unreachable: dict[str, str] = field(default_factory=dict)
    """Metrics, each with a canonical field that it needs and that no mapping gives."""
    outside: dict[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)
    """By kind and name: what depends on a step or on another project, and on which tables."""
    guarded: dict[tuple[str, str], tuple[str, ...] | None] = field(default_factory=dict)
    """By mart and column, for pii: the roles that may read its entity."""
    gaps: list[Gap] = field(default_factory=list)

    @property
    def canonical(self) -> dict[str, Entries]:
        return self.catalog.get("canonical_fields") or {}

    def note_outside(self, what: str, name: str) -> None:
        if (what, name) in self.outside:
            raise _Outside(f"the {what} {name}", self.outside[what, name])

    @contextmanager
    def following(self, what: str, name: Word, *writes: str) -> Iterator[None]:
        """Makes a definition a gap if it needs a step's output or another project."""
        try:
            yield
        except _Outside as beyond:
            if what != "entity":
                self.outside[what, name] = writes or beyond.tables
            reason = f"the {what} {name} needs {beyond.what}, which this model does not define"
            fix = "define that in this model, or add the other project with -m"
            self.gaps.append(
                Gap(name.at, reason, fix, beyond.tables, writes, changes_rows=bool(writes))
            )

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
        self.note_outside(what, name)
        if name in known or not self.is_whole:
            raise LineageError
        where = " in a catalog beside the model" * (what in ("canonical field", "metric template"))
        fix = did_you_mean(name, known, f"define the {what}{where}, or correct the name")
        raise MissingReference.of(f'there is no {what} "{name}"', name.at, fix)


def claim(what: str, name: Word, known: dict[str, _Found | None]) -> None:
    if name in known:
        first = next(other for other in known if other == name)
        place = f"; the other is at {first.at}" if isinstance(first, Word) else ""
        message = f'the {what} "{name}" is defined twice'
        raise SpecParseError.of(message, name.at, f"rename or remove one{place}")
    known[name] = None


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
