"""An entity with its mappings, as far as they could be read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from lineage.model import DataType, Location, did_you_mean
from lineage.model.datatype import TEXT
from lineage.model.quality import INGESTED_AT, LOAD_ID, ROW_ID, Disposition, Rule
from lineage.model.refusals import MissingReference, ResolutionError
from lineage.readers.entities.chains import Chain, column_of, first_name
from lineage.readers.entities.types import TIMESTAMP
from lineage.readers.shapes import Entries, Word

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
class Judgement:
    """A rule, with its SQL."""

    rule: Rule
    fires: exp.Expr | None
    """None for a cast, which fails where its chain says."""
    sources: tuple[str, ...] = ()
    """If any, it judges only their rows."""
    replacement: exp.Expr | None = None
    """What the rule's column holds where it fires."""


@dataclass
class Draft:
    """An entity."""

    name: Word
    given: Entries
    fields: dict[str, Entries] = field(default_factory=dict)
    """By column name, which is the field's in lower case."""
    spellings: dict[str, Word] = field(default_factory=dict)
    types: dict[str, DataType] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    judgements: list[Judgement] = field(default_factory=list)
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

    def judging(self, *dispositions: Disposition) -> list[Judgement]:
        return [one for one in self.judgements if one.rule.disposition in dispositions]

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
    child: Draft
    parent: Draft
    via: Mapping[str, str]
    cardinality: str
