"""Refusing the names that an engine would cut short, or confuse with one another or with ours."""

from collections.abc import Iterable, Iterator

from lineage.compiler.abilities import ABILITIES
from lineage.compiler.dialects import Dialect
from lineage.compiler.dialects.base import HELPER_SCHEMA
from lineage.model import Diagnostic, LineageError, Location, Table, fault

RESERVED = "_lineage_"
"""It starts the names of our temporary tables and working columns."""


def require_storable(table: Table, dialect: Dialect) -> None:
    """Raises LineageError for a name of the table's that the engine cannot keep as it is."""
    abilities, schema = ABILITIES[dialect.name], table.schema or ""
    if schema.lower() in (HELPER_SCHEMA, *abilities.reserved_schemas):
        whose = "our" if schema.lower() == HELPER_SCHEMA else f"{dialect.name}'s"
        message = f'{table.name} is in the schema "{schema}", which holds {whose} own objects'
        raise fault(message, table.location, "give it another schema")
    for name in (schema, table.relation, *table.by_name):
        if name.lower().startswith(RESERVED):
            message = f'the name "{name}" in {table.name} starts with {RESERVED}, as only ours may'
            raise fault(message, table.location, "rename it")
        if abilities.longest_name and len(name.encode()) > abilities.longest_name:
            raise fault(
                f'the name "{name}" in {table.name} is longer than the '
                f"{abilities.longest_name} bytes that {dialect.name} keeps",
                table.location,
                "shorten it",
            )
    columns = ((column.name, column.name, column.location) for column in table.columns)
    if clashes := [*_clashes(columns, f"columns of {table.name}", dialect)]:
        raise LineageError(*clashes)


def clashing_tables(dialect: Dialect) -> Iterator[Diagnostic]:
    """An error for each of the model's tables that the engine would take for another."""
    default = f"{ABILITIES[dialect.name].default_schema}."
    tables = dialect.project.tables.values()
    named = ((t.name.lower().removeprefix(default), t.name, t.location) for t in tables)
    return _clashes(named, "tables", dialect)


def _clashes(
    named: Iterable[tuple[str, str, Location]], what: str, dialect: Dialect
) -> Iterator[Diagnostic]:
    """Each comes with its name in the engine, its name in the model, and its place."""
    first: dict[str, str] = {}
    for key, name, location in named if ABILITIES[dialect.name].ignores_case else ():
        if (other := first.setdefault(key.lower(), name)) != name:
            message = f'{dialect.name} cannot tell the {what} "{other}" and "{name}" apart'
            yield Diagnostic(message, location, "rename one of them")
