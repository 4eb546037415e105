"""The parts of dbt's manifest.json and catalog.json that we read. Other keys are passed over."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

T = TypeVar("T")
Json = dict[str, Any]
Texts = str | list[str]
REFERENCE = re.compile(r"\b(?:ref|source)\s*\([^()]*\)")
JINJA_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.DOTALL)


class Hook(Struct):
    sql: str = ""


class Config(Struct):
    enabled: bool = True
    materialized: str = ""
    type: str = ""
    """Of a function."""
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
    version: str | int | float = ""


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
    fqn: list[str] = []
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


class NonAdditive(Struct):
    name: str = ""
    window_groupings: list[str] = []


class Element(Struct):
    """An entity, a dimension or a measure. As a string, it is its SQL."""

    name: str = ""
    type: str = ""
    expr: str | int | float | bool = ""
    agg: str = ""
    agg_time_dimension: str = ""
    non_additive_dimension: NonAdditive = field(default_factory=NonAdditive)
    semantic_model: str = ""

    def __str__(self) -> str:
        return str(self.expr) or self.name


class MetricInput(Struct):
    """A measure or another metric."""

    name: str = ""
    filter: Any = None


class Conversion(Struct):
    base_measure: MetricInput | None = None
    conversion_measure: MetricInput | None = None
    base_metric: MetricInput | None = None
    conversion_metric: MetricInput | None = None
    entity: str = ""
    constant_properties: list[dict[str, str]] = []


class MetricParameters(Struct):
    expr: str | int = ""
    measure: MetricInput | None = None
    numerator: MetricInput | None = None
    denominator: MetricInput | None = None
    metrics: list[MetricInput] = []
    metric_aggregation_params: Element | None = None
    conversion_type_params: Conversion = field(default_factory=Conversion)

    @property
    def measures(self) -> list[MetricInput]:
        pair = self.conversion_type_params
        return list(filter(None, (self.measure, pair.base_measure, pair.conversion_measure)))

    @property
    def inputs(self) -> list[MetricInput]:
        pair = self.conversion_type_params
        named = (self.numerator, self.denominator, pair.base_metric, pair.conversion_metric)
        return [*self.measures, *filter(None, named), *self.metrics]


class QueryParameters(Struct):
    group_by: list[str] = []
    where: Any = None


class ConsumerEntry(Described):
    """An exposure, a semantic model, a metric or a saved query."""

    name: str = ""
    resource_type: str = ""
    original_file_path: str = ""
    depends_on: Dependencies = field(default_factory=Dependencies)
    label: str = ""
    type: str = ""
    maturity: str = ""
    url: str = ""
    owner: Any = None
    entities: list[Element] = []
    dimensions: list[Element | str] = []
    measures: list[Element] = []
    primary_entity: str = ""
    defaults: Element = field(default_factory=Element)
    type_params: MetricParameters = field(default_factory=MetricParameters)
    filter: Any = None
    query_params: QueryParameters = field(default_factory=QueryParameters)

    # A metric before dbt 1.6
    calculation_method: str = ""
    expression: str = ""
    sql: str = ""
    timestamp: str = ""
    filters: list[Json] = []

    def element(self, name: str) -> str:
        """The SQL of its entity or dimension of this name, if it has one."""
        found = (e for e in (*self.entities, *self.dimensions) if isinstance(e, Element))
        return next((str(one) for one in found if one.name == name), "")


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
    invocation_id: str = ""
    project_name: str = ""


class Result(Struct):
    unique_id: str = ""
    status: str = ""
    failures: int | None = None


class RunResults(Struct):
    metadata: Metadata = field(default_factory=Metadata)
    args: Json = {}
    results: list[Result] = []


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

    @property
    def consumers(self) -> dict[str, Json]:
        """By their type of resource."""
        queries = {"metric": self.metrics, "saved_query": self.saved_queries}
        return {"semantic_model": self.semantic_models, **queries, "exposure": self.exposures}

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
