"""What each engine can declare. The compiler makes up for what it cannot."""

from collections.abc import Mapping
from dataclasses import dataclass

JUDGED_SETTING = "lineage.judged"
"""A session that sets this to `on` has judged its rows itself, and the trigger lets them pass."""


@dataclass(frozen=True, slots=True)
class Abilities:
    generated_columns: bool = False
    materialized_views: bool = False
    foreign_keys: bool = False
    checks: bool = False
    """CHECK and EXCLUDE constraints, and unique indexes that are partial or on expressions."""
    triggers: bool = False
    indexes: bool = False
    """Whether they are worth having. Without, a run keeps only those that are declared unique."""
    constraints: bool = True
    """Primary keys, unique indexes and defaults."""
    comments: bool = True
    not_null: bool = True
    temporary_tables: bool = True
    longest_name: int | None = None
    """In bytes."""
    ignores_case: bool = True
    """Even in quoted names."""
    default_schema: str = "public"
    reserved_schemas: tuple[str, ...] = ("information_schema", "pg_catalog")


ABILITIES: Mapping[str, Abilities] = {
    "duckdb": Abilities(
        default_schema="main",
        reserved_schemas=("information_schema", "pg_catalog", "system", "temp"),
    ),
    "postgres": Abilities(
        generated_columns=True,
        materialized_views=True,
        foreign_keys=True,
        checks=True,
        triggers=True,
        indexes=True,
        longest_name=63,
        ignores_case=False,
    ),
    "spark": Abilities(comments=False, constraints=False, temporary_tables=False),
    "trino": Abilities(constraints=False, not_null=False, temporary_tables=False),
}
