"""Keys, from a node's constraints and generic tests."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from lineage.model import ForeignKey, Table
from lineage.readers.dbt.manifest import Json, Node
from lineage.readers.dbt.naming import Naming

_TESTS = {
    "not_null": "not_null",
    "relationships": "foreign_key",
    "unique": "unique",
    "unique_combination_of_columns": "unique",
}


class _Claim(NamedTuple):
    kind: str
    columns: list[str]
    to: str = ""
    """The other table, as `ref('name')` or as dbt compiled that."""
    to_columns: tuple[str, ...] = ()


def with_keys(table: Table, node: Node, naming: Naming) -> Table:
    """Without a declared primary key, the first unique columns that are never null are one."""
    spelt = {name.lower(): name for name in table.by_name}
    found: dict[str, list[tuple[tuple[str, ...], _Claim]]] = {}
    for claim in (*_constraints(node), *_tests(node)):
        names = [str(name).strip('"`').lower() for name in claim.columns]
        # A test may be of an expression.
        if names and all(name in spelt for name in names):
            found.setdefault(claim.kind, []).append((tuple(spelt[name] for name in names), claim))
    required = {name for names, _ in found.get("not_null", []) for name in names}
    keys = [names for names, _ in found.get("primary_key", [])]
    keys += [names for names, _ in found.get("unique", []) if required.issuperset(names)]
    foreign = [
        ForeignKey(names, naming.name(other), tuple(map(str.lower, claim.to_columns)))
        for names, claim in found.get("foreign_key", [])
        if (other := _referred(claim.to, naming))
    ]
    return replace(
        table,
        columns=tuple(
            replace(c, not_null=True) if c.name in required else c for c in table.columns
        ),
        primary_key=keys[0] if keys else (),
        foreign_keys=tuple(dict.fromkeys(foreign)),
    )


def _constraints(node: Node) -> Iterator[_Claim]:
    def claim(entry: Json, columns: list[str]) -> _Claim:
        return _Claim(
            entry["type"], columns, entry.get("to") or "", (*entry.get("to_columns", ()),)
        )

    for entry in node.entry.get("constraints") or []:
        yield claim(entry, entry.get("columns") or [])
    for name, column in (node.entry.get("columns") or {}).items():
        yield from (claim(entry, [name]) for entry in column.get("constraints") or [])


def _tests(node: Node) -> Iterator[_Claim]:
    for test in node.tests:
        kind, given = _TESTS.get(test["test_metadata"]["name"]), test["test_metadata"]["kwargs"]
        if kind and not (test.get("config") or {}).get("where"):
            columns = given.get("combination_of_columns") or [given.get("column_name")]
            field = str(given.get("field", "")).strip('"`')
            if kind != "foreign_key" or field.isidentifier():
                yield _Claim(kind, columns, given.get("to", ""), (field,))


def _referred(to: str, naming: Naming) -> Node | None:
    call, names = to.partition("(")[0].strip("{ "), re.findall(r"""['"]([^'"]+)['"]""", to)
    for node in naming.nodes.values():
        entry = node.entry
        if (
            to == entry.get("relation_name")
            or (call == "source" and names == [entry.get("source_name"), entry["name"]])
            or (call == "ref" and node.resource != "source" and names[-1:] == [entry["name"]])
        ):
            return node
    return None
