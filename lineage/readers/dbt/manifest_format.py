"""The parts of dbt's manifest.json and catalog.json that we read. Other keys are passed over."""

import re
from typing import Any

from msgspec import Struct, field

Json = dict[str, Any]
Texts = str | list[str]
JINJA_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.DOTALL)


class Hook(Struct):
    sql: str = ""


class Config(Struct):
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


class CodeEntry(Struct):
    """A macro, or a function in the warehouse."""

    name: str = ""
    macro_sql: str = ""
    depends_on: Dependencies = field(default_factory=Dependencies)


class TableEntry(Described):
    name: str
    resource_type: str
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


class GenericTest(Struct):
    name: str
    kwargs: Json = {}


class TestEntry(Struct):
    test_metadata: GenericTest
    attached_node: str = ""
    config: Json = {}
    depends_on: Dependencies = field(default_factory=Dependencies)


class CatalogColumn(Struct):
    name: str
    type: str
    index: int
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
    """Either file."""

    metadata: Metadata = field(default_factory=Metadata)
    nodes: dict[str, Json] = {}
    sources: dict[str, Json] = {}
    functions: dict[str, CodeEntry] = {}
    macros: dict[str, CodeEntry] = {}

    @property
    def entries(self) -> dict[str, Json]:
        return self.sources | self.nodes

    def is_a(self, kind: str) -> bool:
        return f"/{kind}/" in self.metadata.dbt_schema_version


def listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else texts
