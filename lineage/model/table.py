"""Tables, columns and constraints. A table is loaded from files or defined by one query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lineage.model.datatype import DataType
from lineage.model.diagnostics import Location
from lineage.model.edges import Derivation, Read, RowRule
from lineage.model.loading import FileName, FileSource, Loading, RecordNumber
from lineage.model.masking import masked_address

if TYPE_CHECKING:  # most models have none of these, and building the classes takes time
    from sqlglot import exp

    from lineage.model.dbt_nodes import DataTest, DbtNode
    from lineage.model.quality import Audit, Ruleset


VALUE = "value"
"""The column that stands for the value in the rules of a type."""
OURS, THEIRS = "ours", "theirs"
"""The columns that stand for two rows' values of one key in a `Clash`."""


class ConstraintKind(StrEnum):
    CHECK = "check constraint"
    LABELS = "enum"
    PARTITIONS = "partition bounds"
    UNIQUE = "unique index"
    EXCLUSION = "exclusion constraint"
    PERIOD = "foreign key"


class Clash(NamedTuple):
    """How an exclusion constraint compares one key."""

    operator: str
    test: exp.Expr


@dataclass(frozen=True, slots=True, eq=False)
class Constraint:
    """Its expressions are over the table's columns. Linking does not resolve them."""

    kind: ConstraintKind
    name: str
    location: Location
    condition: exp.Expr | None = None
    """Without keys, it must not be false of any row. With them, it picks the rows to compare."""
    keys: tuple[exp.Expr, ...] = ()
    clashes: tuple[Clash, ...] = ()
    using: str = ""
    nulls_distinct: bool = True
    inheritable: bool = True
    of_domain: str = ""
    validated: bool = True
    """False for NOT VALID, which spares the rows that were there before it."""
    later_rows: exp.Query | None = None
    """If it is not validated: those of the rows of the table's query that came after it."""
    unread: str = ""
    """Its text, if we cannot read it. Then it cannot be enforced."""

    def __str__(self) -> str:
        domain = f" of the domain {self.of_domain}" if self.of_domain else ""
        return f"the {self.kind} {self.name}{domain}"

    @property
    def expressions(self) -> Iterator[exp.Expr]:
        return filter(None, (*self.keys, self.condition))

    @property
    def columns(self) -> tuple[str, ...]:
        from sqlglot import exp

        found = (node for tree in self.expressions for node in tree.find_all(exp.Column, bfs=False))
        return tuple(dict.fromkeys(node.name for node in found if not node.table))


UNKNOWN_COLUMNS = "*"
"""The name of the column that stands for the unlisted columns of an external table."""

NULL_KEY_FILTER = "null_group_key"
"""A reader sets this in the `meta` of a WHERE that only drops the rows with a NULL group key."""

HIDDEN_OUTPUTS = "hidden_outputs"
"""In the `meta` of a union that a reader made: the names of the outputs that stars leave out."""


class Layer(StrEnum):
    BRONZE = "bronze"
    SILVER = "silver"
    GOLD = "gold"


class TableKind(StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    EPHEMERAL = "ephemeral"
    EXTERNAL = "external"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    location: Location
    declared_type: DataType | None = None
    description: str = ""
    reference: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    """Further labelled statements for the column's page."""
    tags: tuple[str, ...] = ()
    owner: str = ""
    not_null: bool = False
    default: exp.Expr | None = None
    has_domain_default: bool = False
    """The default is its type's, and may change without the table."""
    generated: exp.Expr | None = None
    """An expression over other columns of the same table."""
    source: FileSource | None = None
    """In a loaded table; linking gives a plain column the file's column of its own name."""
    decided_by: tuple[str, ...] = ()
    """For a column that validation fills: the columns of this table that steer it."""
    hidden: bool = False
    """Left out of stars, NATURAL joins and whole-row references."""
    fields: tuple[Column, ...] = ()
    """Those of a struct that are described or computed, at any depth, named as `address.city`."""
    field_of: str = ""
    """For a field: its struct's name. Only in a graph are fields among a table's columns."""

    # Filled by linking.
    stored_type: DataType | None = None
    """What the engine holds. A view's column has its expression's type, whatever is declared."""
    derivations: tuple[Derivation, ...] = ()
    functions: tuple[str, ...] = ()
    """The user-defined and unknown functions that it calls."""

    @property
    def type(self) -> DataType | None:
        return self.declared_type or self.stored_type

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys(read for way in self.derivations for read in way.reads))

    def changed(self, **changes: Any) -> Column:
        """As `dataclasses.replace`, which takes ten times as long."""
        new = object.__new__(Column)
        new.__dict__.update(self.__dict__, **changes)
        new.__dict__.pop("reads", None)
        return new

    def with_field(self, path: str, **changes: Any) -> Column:
        """The struct with a change to its field at `geo.lat`. Tags add to the earlier ones."""
        fields, one = {field.name.lower(): field for field in self.fields}, self
        for part in path.split("."):
            new = Column(f"{one.name}.{part}", self.location, field_of=one.name)
            one = fields.setdefault(new.name.lower(), new)
        changes["tags"] = tuple(dict.fromkeys((*one.tags, *changes.get("tags", ()))))
        fields[one.name.lower()] = replace(one, **changes)
        return replace(self, fields=tuple(fields.values()))


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    referenced: tuple[str, ...] = ()
    """Linking fills in the other table's primary key when this is empty."""
    is_parent: bool = False
    """The other table is this one's parent, not only a table that it refers to."""


@dataclass(frozen=True, slots=True)
class Index:
    name: str
    columns: tuple[str, ...]
    using: str = ""
    include: tuple[str, ...] = ()
    unique: bool = False
    before_loading: bool = False


@dataclass(frozen=True, slots=True)
class Validation:
    """What happens to a row that fails a key check."""

    action: Literal["stop", "ignore", "journal"] = "stop"
    journal: str | None = None
    duplicate_flag: str | None = None
    """The column that is set to DUPLICATE on a kept row that had duplicates."""


@lru_cache(maxsize=1 << 12)
def table_name(schema: str | None, relation: str) -> str:
    """The one name of a table: `public` is left out, and a part that holds a dot is quoted.

    A URL loses its secrets.
    """
    relation = masked_address(relation)
    parts = (relation,) if schema in (None, "", "public") else (schema, relation)
    return ".".join(f'"{part}"' if "." in part else part for part in parts if part)


@dataclass(frozen=True, eq=False)
class Table:
    schema: str | None
    relation: str
    location: Location
    kind: TableKind = TableKind.TABLE
    columns: tuple[Column, ...] = ()
    """A reader lists those that the model describes. After linking, all of them, in order."""
    query: exp.Query | None = None
    dialect: str = "postgres"
    search_path: tuple[str, ...] = ()
    """Schemas tried, before the default one, for the query's unqualified table names."""
    output_names: tuple[str, ...] = ()
    """Names for the query's first outputs, as in CREATE VIEW v (a, b)."""
    fixed_columns: bool = False
    """`columns` sets the order and the stored types, as when a query fills a declared table."""
    loading: Loading | None = None
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    cast_rules: tuple[tuple[DataType, tuple[Constraint, ...]], ...] = ()
    """What the types to which its query casts ask of VALUE."""
    keys_before_drops: tuple[tuple[str, ...], tuple[ForeignKey, ...]] | None = None
    """Both kinds, with those that DROP CONSTRAINT removed. It may have been loaded under them."""
    validation: Validation = Validation()
    journal_of: str | None = None
    """The table whose failed rows this one keeps. The runtime fills it; its query is lineage."""
    ruleset: Ruleset | None = None
    """For a table whose rows are deduplicated and judged by rules."""
    history: str | None = None
    """For the table that counts each rule's failures: the journal to which each run adds them."""
    audits: tuple[Audit, ...] = ()
    indexes: tuple[Index, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    layer: Layer | None = None
    """As declared; the graph infers the rest."""
    description: str = ""
    grain: str = ""
    grain_columns: tuple[str, ...] = ()
    """Those that name a row, where no primary key is declared."""
    reference: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    tags: tuple[str, ...] = ()
    owner: str = ""
    readable_by: tuple[str, ...] | None = None
    """The roles that are granted SELECT. None if the model does not say."""
    database: str = ""
    """The database or catalog that holds it, where the model says so."""
    dbt: DbtNode | None = None
    tests: tuple[DataTest, ...] = ()
    selection_tags: tuple[str, ...] = ()
    """Those of `tags` that only pick tables to run, and say nothing of the data."""
    is_step: bool = False
    """Gone when its script has ended: a temporary, dropped or replaced table, or a variable."""

    # Filled by linking.
    outputs: tuple[str, ...] = ()
    """The columns that the query computes, in its order."""
    row_rules: tuple[RowRule, ...] = ()
    inputs: tuple[str, ...] = ()
    """The other tables that it reads, through functions too, refers to or journals. By name."""
    calls: tuple[str, ...] = ()
    """The model's functions that it may call, directly or not."""

    @cached_property
    def name(self) -> str:
        return table_name(self.schema, self.relation)

    @cached_property
    def by_name(self) -> Mapping[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def row_reads(self) -> tuple[Read, ...]:
        return tuple(dict.fromkeys(read for rule in self.row_rules for read in rule.reads))

    @property
    def all_reads(self) -> tuple[Read, ...]:
        """What decides its rows, and then what each column reads."""
        return (*self.row_reads, *(read for column in self.columns for read in column.reads))

    def parts(self, name: str | None) -> list[str | None]:
        """The column and, in a graph, the fields below it."""
        found = {name: None}
        for column in self.columns:
            if column.field_of in found:
                found[column.name] = None
        return list(found)

    @property
    def parent(self) -> ForeignKey | None:
        return next((key for key in self.foreign_keys if key.is_parent), None)

    @property
    def reject_journal(self) -> str | None:
        """The journal of the rows that its rules reject."""
        return self.ruleset.rejects.journal if self.ruleset and self.ruleset.rejects else None

    @property
    def lasting_journal(self) -> str | None:
        """A journal that keeps its rows when this table is built again."""
        return self.reject_journal or self.history

    @property
    def file_column(self) -> Column | None:
        """FILE, in a loaded table."""
        return next((c for c in self.columns if isinstance(c.source, FileName)), None)

    @property
    def record_column(self) -> Column | None:
        """RECORD, in a loaded table."""
        return next((c for c in self.columns if isinstance(c.source, RecordNumber)), None)


EQUAL_ROWS = "equal_rows"
MERGED = "merged"
"""The model says `distinct: true`. Also the reason under which an account counts those rows."""
UNDECIDED = "undecided"
"""They are merged because the model does not say."""
