"""What dbt knows of a table beside its SQL, and the nodes of a manifest that are no tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lineage.model.diagnostics import Location
from lineage.model.edges import Read

ON_LATER_RUNS = "on_later_runs"
"""In the `meta` of a condition that a model has only under `is_incremental()`."""


@dataclass(frozen=True, slots=True)
class DbtNode:
    """A table as dbt's users know it."""

    unique_id: str
    name: str
    """As `ref` or `source` spells it: `orders`, `orders.v2`, `shop.raw_orders`."""
    package: str
    path: str
    """Its file, relative to its package."""
    resource_type: str = "model"
    other_names: tuple[str, ...] = ()
    """`orders` for its latest version; the names and ids of the sources that repeat it."""
    fqn: tuple[str, ...] = ()
    patch_path: str = ""
    """The YAML file that describes it."""
    layer: str = ""
    """By dbt's conventions, which set no rules for what a layer may read."""
    unique_key: tuple[str, ...] = ()
    """Its setting of that name, or else the columns of its first test for uniqueness."""
    file: str = ""
    """For a source that is stored nowhere: the path or the call that reads it, in SQL."""
    project_folder: str = ""
    config: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, self.unique_id, *self.other_names


@dataclass(frozen=True, slots=True)
class DataTest:
    """A test that another tool runs on a table."""

    name: str
    """The kind of test, such as `not_null`, or the name of a singular one."""
    unique_id: str
    columns: tuple[str, ...] = ()
    """Empty for a test of the whole table."""
    arguments: str = ""
    status: str = ""
    """Of its last run, as dbt words it. Empty if that is not known."""
    failures: int | None = None


@dataclass(frozen=True, slots=True)
class Consumer:
    """What uses tables and makes none, at the end of lineage."""

    kind: Literal["exposure", "metric", "semantic model", "saved query"]
    name: str
    unique_id: str
    location: Location
    label: str = ""
    description: str = ""
    owner: str = ""
    url: str = ""
    tags: tuple[str, ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    reads: tuple[Read, ...] = ()
    """Of a whole table, `identity` means any of its columns; other kinds mean only its rows."""
    uses: tuple[str, ...] = ()
    """Other consumers, by `unique_id`."""
