"""Rules that decide each row, the journal of their rejects, audits, metrics and marts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from sqlglot import exp

from lineage.model.datatype import DataType
from lineage.model.diagnostics import Location, counted

Settings = tuple[tuple[str, str], ...]
"""Labelled texts, to show and to compare."""

SOURCE, ROW_ID, LOAD_ID, INGESTED_AT = "_source", "_source_row_id", "_load_id", "_ingested_at"
FLAGS, OK = "_quality_flags", "_quality_ok"
VALID_FROM, VALID_TO = "valid_from", "valid_to"
"""When a version of a key held, in an entity that keeps history."""

SOURCE_RELATION, FAILED_RULES, KEY_VALUES = "source_relation", "failed_rules", "key_values"
REJECT_ID, RAW, RESOLVED_AT = "reject_id", "raw", "resolved_at"
"""Columns of a journal of rejects."""
PRIMARY_KEY, FOREIGN_KEY, DUPLICATE = "PRIMARY KEY", "FOREIGN KEY", "DUPLICATE"
"""The key checks, in their order."""
KEY_FAULT = ("reason", "ref_file", "ref_record")
"""The columns that a journal of failed key checks adds: the check, and the row that was kept."""
RECORDED_AT = "recorded_at"
"""Its last column: when the row was first journaled."""

VERDICTS = "lineage_verdicts"
"""The name under which a table's other queries read its `Ruleset.verdicts`."""
WON, REJECTED, STOPS, FIRED, REPLAYED = "_won", "_rejected", "_stops", "_fired", "_replayed"
PLACE = "_place"
"""A row's rank among those of its key, from 1. The verdicts have it if there is a journal."""

SUPERSEDED = "(superseded)"
"""Stands for the failed rules of a reject that fails none, but lost its key to another row."""
ACCOUNTING_ROW = "(entity)"
"""Stands for the rule in the quality mart's row that says where a table's rows went."""


class Disposition(StrEnum):
    FLAG = "flag"
    QUARANTINE = "quarantine"
    FAIL = "fail"


@dataclass(frozen=True, slots=True, eq=False)
class Audit:
    """A query that must return no rows. Its columns FILE and RECORD, if any, place an offender."""

    name: str
    query: exp.Query
    """In a table with a ruleset, it may read VERDICTS."""
    problem: str
    """What a returned row means."""
    fix: str
    location: Location
    blocking: bool = True
    """If not, the rows are only there to be looked at."""


@dataclass(frozen=True, slots=True)
class Limits:
    """What a rule lets pass, where two versions of it can be compared."""

    low: Decimal | datetime | None = None
    high: Decimal | datetime | None = None
    members: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    kind: str
    disposition: Disposition
    columns: tuple[str, ...]
    fires_when: str
    """In words."""
    location: Location
    settings: Settings = ()
    limits: Limits | None = None
    parent: str | None = None
    """The entity in which it looks for a row."""
    is_latent: bool = False
    """Listed only once it has fired."""
    replaces: bool = False
    """Where it fires, its columns get another value."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where one feed takes a field from."""

    feed: str
    path: str
    steps: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: DataType
    location: Location
    required: bool = False
    renamed_from: str | None = None
    origins: tuple[Origin, ...] = ()
    """Without any, the field has no column."""
    asserted: Settings = ()
    meaning: Settings = ()
    """What the catalog says of it."""


@dataclass(frozen=True, slots=True)
class Feed:
    """A Bronze table that gives rows to an entity."""

    name: str
    """What SOURCE holds."""
    table: str
    kept_raw: tuple[str, ...]
    """The columns that a reject keeps."""


@dataclass(frozen=True, slots=True)
class Rejects:
    """A journal of rejects that outlasts runs. Its key is REJECT_ID, a hash of SOURCE and ROW_ID.

    A reject ages from `resolved_at`, or while that is NULL from `last_seen`. One whose
    `resolved_at` equals its `last_evaluated_at` was replayed, and feeds the table from then on.
    """

    journal: str
    retention: timedelta
    redacted: tuple[str, ...]

    @property
    def kept_for(self) -> str:
        hours = self.retention // timedelta(hours=1)
        count, unit = (hours, "hour") if hours % 24 else (hours // 24, "day")
        return counted(count, unit)


@dataclass(frozen=True, slots=True)
class Entity:
    """What a model promises of a table's rows, apart from the SQL that keeps the promise."""

    name: str
    table: str
    """Not in the project unless the entity has a feed."""
    location: Location
    grain: str
    key: tuple[str, ...]
    fields: tuple[Field, ...]
    feeds: tuple[Feed, ...] = ()
    rules: tuple[Rule, ...] = ()
    dedupe: tuple[str, ...] = ()
    """The columns whose greatest values win a key."""
    quarantine: Rejects | None = None
    materialization: str = "full"
    partition_by: tuple[str, ...] = ()
    readable_by: tuple[str, ...] = ()
    has_history: bool = False
    """It has a row for each version of a key."""


@dataclass(frozen=True, slots=True, eq=False)
class Ruleset:
    """The rules that judge each incoming row of a table, and the queries that apply them.

    These queries read the journal back, which is not lineage.
    """

    rules: tuple[Rule, ...]
    feeds: tuple[Feed, ...]
    dedupe: tuple[str, ...]
    """The columns whose greatest values win a key."""
    rows: exp.Query
    """The table's query, with the replayed rows that Bronze no longer has."""
    verdicts: exp.Query
    """Every incoming row: the table's columns, SOURCE, WON, REJECTED, STOPS, FIRED and REPLAYED.

    The table holds those that WON their key and are not REJECTED.
    """
    key_columns: tuple[str, ...]
    """Those of the verdicts that hold the key, before any rule replaced a value."""
    materialization: str = "full"
    """As declared. Each build starts again from the feeds, whatever this says."""
    rejects: Rejects | None = None
    entries: exp.Select | None = None
    """Each row of VERDICTS, as the journal of rejects would hold it."""
    redaction: tuple[tuple[exp.Expr, exp.Expr], ...] = ()
    """Conditions on the journal that find redacted values, each with the `raw` that lacks them."""


@dataclass(frozen=True, slots=True)
class Reconciliation:
    """A check whose table has a row for each key, with the column `within_tolerance`."""

    name: str
    table: str
    entity: str
    disposition: Disposition
    location: Location
    settings: Settings
    kind: str = "reconcile"


TIME_GRAINS = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True, slots=True)
class Predicate:
    dimension: str
    op: str
    """Such as `eq`, `not_in` or `is_null`."""
    values: Sequence[object] = ()
    other: str | None = None
    """A dimension to compare with, in the place of values."""


class MetricInput(NamedTuple):
    alias: str
    metric: str
    offset: str = ""
    """A length such as `7 days`, or a time grain, for the start of that period."""


@dataclass(frozen=True, slots=True, eq=False)
class Metric:
    """An aggregate of an expression over a mart's columns, or a formula over other metrics."""

    name: str
    location: Location
    description: str = ""
    aggregate: str | None = None
    expression: exp.Expr | None = None
    """None counts the rows. With `inputs`, it is the formula over their aliases."""
    ratio: tuple[str, str] | None = None
    settings: Settings = ()
    inputs: tuple[MetricInput, ...] = ()
    filters: tuple[Predicate, ...] = ()
    over: str = ""
    """For a level: the column along which it does not add up."""
    span: str = ""
    """For a running total: how far back it reaches, written as an offset is."""
    picks: str = ""
    """For both: `first`, `last`, or the aggregate that makes one value of those of several days."""
    owner: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        """The metrics that it is computed from."""
        return self.ratio or tuple(one.metric for one in self.inputs)

    @property
    def filtered_columns(self) -> tuple[str, ...]:
        return tuple(name for one in self.filters for name in (one.dimension, one.other) if name)

    @property
    def columns(self) -> tuple[str, ...]:
        nodes = self.expression.find_all(exp.Column) if self.expression else ()
        return (*(node.name for node in nodes), *self.filtered_columns, *filter(None, [self.over]))

    def __str__(self) -> str:
        """Its formula."""
        text = self.expression.sql("postgres", comments=False) if self.expression else "*"
        if self.parts:
            named = (
                f"{a} is {name}{f' ({back} back)' * bool(back)}" for a, name, back in self.inputs
            )
            return " / ".join(self.ratio) if self.ratio else f"{text}, where {', '.join(named)}"
        tests = (f"{f.dimension} {f.op} {f.other or list(f.values)}" for f in self.filters)
        words = [f"{self.aggregate}({text})", *(f"where {test}" for test in tests)]
        words += [f"{self.picks} by {self.over}"] * bool(self.over)
        words += [f"running ({self.span}), {self.picks} of a period"] * bool(self.span)
        return ", ".join(words)


@dataclass(frozen=True, slots=True)
class Mart:
    name: str
    table: str
    location: Location
    measures: tuple[str, ...]
    """The metrics that it answers."""
    dimensions: tuple[str, ...]
    date_roles: tuple[str, ...] = ()
    """Each has a dimension `<role>_<grain>` for every one of TIME_GRAINS."""
    cost: int = 1
    """Of two marts that can answer, the cheaper one does."""
    is_declared: bool = True
    """If not, this is an entity's own table, which answers when no mart does."""
    settings: Settings = ()
    origins: Settings = ()
    """The field behind each dimension, which tells whether two marts mean the same by a name."""
    has_history: bool = False
    """Only the rows without a VALID_TO count."""
    calendar: str = ""
    """The table of days, if there is one."""


WELL_SPELT = "well_spelt"
"""In the `meta` of a TRY_CAST whose text fails only as too large a number, or as no such day."""
