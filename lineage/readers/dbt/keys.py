"""Keys, from a node's constraints and generic tests."""

from collections.abc import Iterator
from dataclasses import replace

from lineage.model import ForeignKey, Table
from lineage.readers.dbt.entries import Constraint
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.naming import Naming

_TESTS = {
    "not_null": "not_null",
    "relationships": "foreign_key",
    "unique": "unique",
    "unique_combination_of_columns": "unique",
}


def with_keys(table: Table, node: Node, naming: Naming) -> Table:
    """Without a declared primary key, the first unique columns that are never null are one."""
    spelt = {name.lower(): name for name in table.by_name} | {name: name for name in table.by_name}
    found: dict[str, list[tuple[tuple[str, ...], Constraint]]] = {}
    for claim in (*_constraints(node), *_tests(node)):
        written = [name.strip('"`') for name in claim.columns]
        names = tuple(spelt.get(name) or spelt.get(name.lower(), "") for name in written)
        # A test may be of an expression.
        if names and all(names):
            found.setdefault(claim.type, []).append((names, claim))
    required = {name for names, _ in found.get("not_null", []) for name in names}
    keys = [names for names, _ in found.get("primary_key", [])]
    keys += [names for names, _ in found.get("unique", []) if required.issuperset(names)]
    foreign = [
        ForeignKey(names, naming.name(other), _columns_of(other, claim.to_columns))
        for names, claim in found.get("foreign_key", [])
        if (other := naming.referred(claim.to))
    ]
    return replace(
        table,
        columns=tuple(
            replace(c, not_null=True) if c.name in required else c for c in table.columns
        ),
        primary_key=keys[0] if keys else (),
        foreign_keys=tuple(dict.fromkeys(foreign)),
    )


def foreign_key_targets(node: Node, naming: Naming) -> list[Node | None]:
    return [naming.referred(c.to) for c in _constraints(node) if c.type == "foreign_key"]


def _columns_of(node: Node, written: list[str]) -> tuple[str, ...]:
    return tuple(name if node.ours.keeps_case else name.lower() for name in written)


def _constraints(node: Node) -> Iterator[Constraint]:
    yield from node.entry.constraints
    for name, column in node.entry.columns.items():
        yield from (Constraint(c.type, [name], c.to, c.to_columns) for c in column.constraints)


def _tests(node: Node) -> Iterator[Constraint]:
    for test in node.tests:
        kind, given = _TESTS.get(test.test_metadata.name), test.test_metadata.kwargs
        columns = given.get("combination_of_columns") or [given.get("column_name")]
        field = str(given.get("field", "")).strip('"`')
        is_plain = isinstance(columns, list) and (kind != "foreign_key" or field.isidentifier())
        if kind and is_plain and not test.config.get("where"):
            yield Constraint(kind, list(map(str, columns)), str(given.get("to", "")), [field])
