"""What a project's YAML and its catalog say of a table: descriptions, tags and keys."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostics,
    ForeignKey,
    Layer,
    Table,
    TableKind,
    did_you_mean,
)
from lineage.model.diagnostics import UNDESCRIBED
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.manifest_format import Constraint, Described
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.linking import column_behind_star
from lineage.sql.parse.parser import parse_type

_BEFORE_FIELD = re.compile(r"[.:\[]")


def described(table: Table, node: Node, diagnostics: Diagnostics) -> Table:
    """Adds to what the table has, since several nodes may describe one table."""
    columns = {column.name: column for column in table.columns}
    is_open = UNKNOWN_COLUMNS in columns or table.kind is TableKind.EXTERNAL
    tags = table.tags + node.entry.all_tags
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    for name in columns:
        spellings[name.lower()].append(name)

    def named(name: str) -> list[str]:
        """Two columns may differ only in case."""
        return [name] if name in columns else spellings[name.lower()]

    def add(name: str) -> None:
        columns[name] = column_behind_star(table, name)
        spellings[name.lower()].append(name)

    catalogued = {held.name.lower() for held in node.catalogued_columns}
    for held in node.catalogued_columns:
        if is_open and not named(held.name):
            add(node.fold(held.name))
        for name in named(held.name):
            columns[name] = _with(columns[name], held.type, held.comment, node)
    for written, entry in node.entry.columns.items():
        whole = written.replace('"', "").replace("`", "").strip("[]")
        # A stored struct is one column, which has the tags of its fields.
        own = next((n for n in (written, whole) if named(n)), _BEFORE_FIELD.split(whole)[0])
        if is_open and own and not named(own):
            add(node.fold(own) if entry.quote or '"' in written else own.lower())
        for name in named(own) if own in (written, whole) else ():
            datatype = "" if name.lower() in catalogued else entry.data_type
            columns[name] = _with(columns[name], datatype, entry.description, node, _owner(entry))
        for name in spellings[own.lower()]:
            columns[name] = replace(columns[name], tags=_once(columns[name].tags + entry.all_tags))
        if not named(own):
            tags += entry.all_tags
            diagnostics.warn(
                f'this file describes the column "{written}", which {table.name} does not have'
                + (", so its tags count for the whole table" if entry.all_tags else ""),
                node.documented_at,
                did_you_mean(own, table.by_name, "remove its entry"),
            )
    comment = node.catalogued.metadata.comment
    comment = "" if comment == UNDESCRIBED else comment
    layer = str(node.entry.all_meta.get("layer")).lower()
    return replace(
        table,
        columns=tuple(columns.values()),
        description=node.entry.description or comment or table.description,
        tags=_once(tags),
        owner=_owner(node.entry) or table.owner,
        layer=next((one for one in Layer if one == layer), table.layer),
        facts=table.facts + _facts(node),
    )


def _once(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tags))


def _with(column: Column, datatype: str, description: str, node: Node, owner: str = "") -> Column:
    return replace(
        column,
        stored_type=parse_type(datatype, node.dialect) if datatype else column.stored_type,
        description=description or column.description,
        owner=owner or column.owner,
    )


def _owner(entry: Described) -> str:
    owner = entry.all_meta.get("owner") or ""
    return str(owner.get("name", "") if isinstance(owner, dict) else owner)


def _facts(node: Node) -> tuple[tuple[str, str], ...]:
    facts = {
        f"dbt {node.resource}": node.name,
        "dbt file": node.entry.original_file_path,
        "Materialized": node.entry.config.materialized if node.resource == "model" else "",
        "Source": node.entry.source_description,
    }
    return tuple((label, text) for label, text in facts.items() if text)


_TESTS = {
    "not_null": "not_null",
    "relationships": "foreign_key",
    "unique": "unique",
    "unique_combination_of_columns": "unique",
}


def with_keys(table: Table, node: Node, relations: RelationNames) -> Table:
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
        ForeignKey(names, relations.name(other), _columns_of(other, claim.to_columns))
        for names, claim in found.get("foreign_key", [])
        if (other := relations.referred(claim.to))
    ]
    return replace(
        table,
        columns=tuple(
            replace(c, not_null=True) if c.name in required else c for c in table.columns
        ),
        primary_key=keys[0] if keys else (),
        foreign_keys=tuple(dict.fromkeys(foreign)),
    )


def foreign_key_targets(node: Node, relations: RelationNames) -> list[Node | None]:
    return [relations.referred(c.to) for c in _constraints(node) if c.type == "foreign_key"]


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
