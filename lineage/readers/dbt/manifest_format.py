"""The parts of dbt's manifest.json and catalog.json that we read. Other keys are passed over."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

T = TypeVar("T")
Json = dict[str, Any]
Texts = str | list[str]
JINJA_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.DOTALL)


class Hook(Struct):
    sql: str = ""


class Config(Struct):
    enabled: bool = True
    materialized: str = ""
    database: str = ""
    schema: str = ""
    meta: Json = {}
    tags: Texts = []
    sql_header: str = ""
    pre_hooks: list[Hook | str] = field(name="pre-hook", default_factory=list)
    post_hooks: list[Hook | str] = field(name="post-hook", default_factory=list)


class SeedConfig(Struct):
    delimiter: str = ","


class SnapshotConfig(Struct):
    unique_key: Texts = []
    updated_at: str = ""
    check_cols: Texts = []
    hard_deletes: str = ""
    snapshot_meta_column_names: dict[str, str] = {}


class Constraint(Struct):
    type: str
    columns: list[str] = []
    to: str = ""
    """The other table, as `ref('name')` or as dbt compiled that."""
    to_columns: list[str] = []


class Described(Struct, kw_only=True):
    """A table or a column, as the project's YAML has it."""

    description: str = ""
    meta: Json = {}
    tags: Texts = []
    config: Config = field(default_factory=Config)
    constraints: list[Constraint] = []

    @property
    def all_meta(self) -> Json:
        return self.meta | self.config.meta

    @property
    def all_tags(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*listed(self.tags), *listed(self.config.tags))))


class ColumnEntry(Described):
    data_type: str = ""
    quote: bool = False


class Dependencies(Struct):
    nodes: list[str] = []
    macros: list[str] = []


class Ref(Struct):
    name: str


class MacroEntry(Struct):
    name: str = ""
    macro_sql: str = ""
    depends_on: Dependencies = field(default_factory=Dependencies)


class Argument(Struct):
    name: str = ""
    data_type: str = ""
    default_value: str | int | float = ""


class TableEntry(Described):
    """Also that of an operation or a function."""

    name: str = ""
    resource_type: str = ""
    package_name: str = ""
    source_name: str = ""
    source_description: str = ""
    database: str = ""
    schema: str = ""
    identifier: str = ""
    alias: str = ""
    version: str | int | float = ""
    latest_version: str | int | float = ""
    relation_name: str = ""
    """What dbt writes into SQL for it."""
    original_file_path: str = ""
    patch_path: str = ""
    compiled_path: str = ""
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str = ""
    raw_sql: str = ""
    compiled_sql: str = ""
    """The last two are the names that dbt had before 1.3."""
    columns: dict[str, ColumnEntry] = {}
    refs: list[Ref | list[str]] = []
    sources: list[list[str]] = []
    """One entry for each call of `ref` or `source`."""
    depends_on: Dependencies = field(default_factory=Dependencies)
    arguments: list[Argument] = []
    returns: Argument = field(default_factory=Argument)


class GenericTest(Struct):
    name: str = ""
    namespace: str = ""
    kwargs: Json = {}


class TestConfig(Struct):
    where: str = ""
    severity: str = "error"


class TestEntry(Struct):
    """A generic, singular or unit test."""

    name: str = ""
    resource_type: str = ""
    test_metadata: GenericTest = field(default_factory=GenericTest)
    column_name: str = ""
    attached_node: str = ""
    config: TestConfig = field(default_factory=TestConfig)
    depends_on: Dependencies = field(default_factory=Dependencies)


class Result(Struct):
    unique_id: str = ""
    status: str = ""
    failures: int | None = None


class RunResults(Struct):
    args: Json = {}
    results: list[Result] = []


class CatalogColumn(Struct):
    name: str
    type: str = ""
    index: int = 0
    comment: str = ""


class CatalogMetadata(Struct):
    comment: str = ""


class CatalogEntry(Struct):
    metadata: CatalogMetadata = field(default_factory=CatalogMetadata)
    columns: dict[str, CatalogColumn] = {}


class Metadata(Struct):
    dbt_schema_version: str = ""
    adapter_type: str = "postgres"


class Document(Struct):
    """A manifest or a catalog."""

    metadata: Metadata = field(default_factory=Metadata)
    nodes: Json = {}
    sources: Json = {}
    functions: Json = {}
    unit_tests: Json = {}
    exposures: Json = {}
    semantic_models: Json = {}
    metrics: Json = {}
    saved_queries: Json = {}
    macros: dict[str, MacroEntry] = {}

    def is_a(self, kind: str) -> bool:
        return f"/{kind}/" in self.metadata.dbt_schema_version


def shaped(given: object, shape: type[T]) -> tuple[T, str]:
    """All of it that has the right types, and what is wrong with the rest."""

    def fits(part: object) -> bool:
        try:
            msgspec.convert(part, shape)
        except msgspec.ValidationError:
            return False
        return True

    try:
        return msgspec.convert(given, shape), ""
    except msgspec.ValidationError as error:
        fitting = _fitting(given, fits)
        return msgspec.convert(fitting if fits(fitting) else {}, shape), str(error)


def _fitting(given: object, fits: Callable[[object], bool]) -> object:
    """Without the keys, at any depth, whose values do not fit."""
    if not isinstance(given, dict) or fits(given) or not fits({}):
        return given
    kept = {}
    for key, value in given.items():

        def fits_here(part: object, key: str = key) -> bool:
            return fits({key: part})

        if fits_here(part := _fitting(value, fits_here)):
            kept[key] = part
    return kept


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else texts
