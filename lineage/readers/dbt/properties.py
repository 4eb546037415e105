"""What a project's YAML and its catalog say of a table: descriptions, tags and keys."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
from lineage.model.dbt_nodes import DataTest, DbtNode
from lineage.model.diagnostics import UNDESCRIBED
from lineage.model.masking import masked_text, masked_values
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.manifest_format import (
    Constraint,
    Described,
    Result,
    SnapshotConfig,
    TestEntry,
    listed,
    shaped,
)
from lineage.readers.dbt.relation_names import RelationNames, is_file
from lineage.readers.link_tables import column_behind_star
from lineage.sql.parse.parser import parse_type

_BEFORE_FIELD = re.compile(r"\[[^]]*\]|[.:]")
_OF_DATA = re.compile(
    r"(?<![a-z])(e?phi|[sm]npi|[ms]?pii|pci|spi|ssn|sox|gdpr|ccpa|ferpa|hipaa)(?![a-z])"
    r"|classifi|confidential|identifiable|personal(?!i)|priva[ct]|protected|restricted|secret|sensitiv",
    re.IGNORECASE,
)


def described(table: Table, node: Node, diagnostics: Diagnostics) -> Table:
    """Adds to what the table has, since several nodes may describe one table."""
    columns = {column.name: column for column in table.columns}
    is_open = UNKNOWN_COLUMNS in columns or table.kind is TableKind.EXTERNAL
    tags, selection = table.tags + node.entry.all_tags, _selection_tags(node)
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
    for held in node.catalogued.columns.values():
        own, _, path = held.name.partition(".")
        for name in named(own) if path and held.comment and not named(held.name) else ():
            columns[name] = columns[name].with_field(path, description=held.comment)
    undescribed = [name for name in table.by_name if name not in node.entry.columns]
    for written, entry in node.entry.columns.items():
        whole = written.replace('"', "").replace("`", "")
        whole = whole.strip("[]") if whole.startswith("[") else whole
        is_whole = (name for name in (written, whole) if named(name))
        own, *fields = [*is_whole][:1] or _BEFORE_FIELD.split(whole.removesuffix("[]"))
        if is_open and own and not named(own):
            add(node.fold(own) if entry.quote or '"' in written else own.lower())
        for name in named(own) if not fields else ():
            datatype = "" if name.lower() in catalogued else entry.data_type
            columns[name] = _with(columns[name], datatype, entry.description, node, _owner(entry))
        said = {"description": entry.description, "owner": _owner(entry), "tags": entry.all_tags}
        for name in spellings[own.lower()] if any(said.values()) else ():
            column = columns[name]
            if path := ".".join(filter(None, fields)):
                columns[name] = column.with_field(path, **{k: v for k, v in said.items() if v})
            elif entry.all_tags:
                columns[name] = replace(column, tags=_once(column.tags + entry.all_tags))
        if not named(own):
            tags += entry.all_tags
            diagnostics.warn(
                f'this file describes the column "{written}", which {table.name} does not have'
                + (", so its tags count for the whole table" if entry.all_tags else ""),
                node.documented_at,
                did_you_mean(own, undescribed, "remove its entry"),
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
        dbt=_with_names(table.dbt, node),
        tests=table.tests + tuple(data_tests(node, columns)),
        selection_tags=_once(table.selection_tags + selection),
    )


def _with_names(first: DbtNode | None, node: Node) -> DbtNode:
    if first:
        return replace(first, other_names=(*first.other_names, node.name, node.key))
    entry = node.entry
    others = [f"{entry.name}_v{entry.version}"] if entry.version != "" else []
    others += [entry.name] if others and str(entry.version) == str(entry.latest_version) else []
    return DbtNode(
        node.key,
        node.name,
        entry.package_name,
        node.path,
        node.resource,
        tuple(others),
        tuple(entry.fqn),
        node.documented_at.file if entry.patch_path else "",
        node.layer,
        file=entry.relation_name if is_file(node) else "",
        project_folder=str(node.manifest.project_folder or ""),
        config=node.config,
    )


def _selection_tags(node: Node) -> tuple[str, ...]:
    """A table's tag is about its data if its words say so, or if some column has it too."""
    if node.is_as_compiled or node.ours.columns:
        return ()
    tags = (tag for tag in node.entry.all_tags if tag.lower() not in node.manifest.column_tags)
    return tuple(tag for tag in tags if not _OF_DATA.search(tag))


def _once(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tags))


def _with(column: Column, datatype: str, description: str, node: Node, owner: str = "") -> Column:
    stored = parse_type(datatype, node.dialect) if datatype else column.stored_type
    if stored == column.stored_type and not (description or owner):
        return column
    description, owner = description or column.description, owner or column.owner
    return replace(column, stored_type=stored, description=description, owner=owner)


def _owner(entry: Described) -> str:
    return owner_of(entry.all_meta.get("owner"))


def owner_of(given: object) -> str:
    if isinstance(given, dict):
        given = given.get("name") or given.get("email")
    return masked_text(", ".join(_texts(given or "")))


def _texts(value: object) -> list[str]:
    return [str(one) for one in (value if isinstance(value, list) else [value])]


def _facts(node: Node) -> tuple[tuple[str, str], ...]:
    facts = {
        f"dbt {node.resource}": node.name,
        "dbt file": node.path,
        "Materialized": node.entry.config.materialized if node.resource == "model" else "",
        "Source": node.entry.source_description,
    }
    return tuple((label, text) for label, text in facts.items() if text)


_OF_COLUMNS = re.compile(r"column_(names?|list|[AB])|(combination_of_|[pf]k_)?column(s|_names?)")
_TESTS = {
    "not_null": "not_null",
    "relationships": "foreign_key",
    "unique": "unique",
    "unique_combination_of_columns": "unique",
}


def with_keys(table: Table, node: Node, relations: RelationNames) -> Table:
    """Without a declared primary key, the first unique columns that are never null are one."""
    spelt = _spellings(table.by_name)
    found: dict[str, list[tuple[tuple[str, ...], Constraint]]] = {}
    for claim in (*_constraints(node), *_tests(node)):
        names = tuple(map(spelt, claim.columns))
        # A test may be of an expression.
        if names and all(names):
            found.setdefault(claim.type, []).append((names, claim))
    required = {name for names, _ in found.get("not_null", []) for name in names}
    keys = [names for names, _ in found.get("primary_key", [])]
    keys += [names for names, _ in found.get("unique", []) if required.issuperset(names)]
    tried = [*node.depends_on, *(key for t in node.tests.values() for key in t.depends_on.nodes)]
    foreign = [
        ForeignKey(names, relations.name(other), referenced)
        for names, claim in found.get("foreign_key", [])
        if (other := relations.referred(claim.to, tried))
        and all(referenced := _columns_of(other, claim.to_columns))
    ]
    config = shaped(node.config, SnapshotConfig)[0]
    setting = tuple(spelt(name) or name.lower() for name in listed(config.unique_key))
    unique = (setting, *(names for names, _ in found.get("unique", [])))
    return replace(
        table,
        dbt=table.dbt
        and replace(table.dbt, unique_key=next((u for u in unique if u and all(u)), ())),
        columns=tuple(
            replace(c, not_null=True) if c.name in required else c for c in table.columns
        ),
        primary_key=keys[0] if keys else (),
        foreign_keys=tuple(dict.fromkeys(foreign)),
    )


def foreign_key_targets(node: Node, relations: RelationNames) -> list[Node | None]:
    keys = (one for one in _constraints(node) if one.type == "foreign_key")
    return [relations.referred(key.to, node.depends_on) for key in keys]


def _columns_of(node: Node, written: list[str]) -> tuple[str, ...]:
    """A name is empty if the catalog shows that the table lacks it."""
    if held := [node.fold(column.name) for column in node.catalogued_columns]:
        return tuple(map(_spellings(held), written))
    return tuple(name if node.ours.keeps_case else name.lower() for name in written)


def _constraints(node: Node) -> Iterator[Constraint]:
    yield from node.entry.constraints
    for name, column in node.entry.columns.items():
        yield from (Constraint(c.type, [name], c.to, c.to_columns) for c in column.constraints)


def _tests(node: Node) -> Iterator[Constraint]:
    for test in node.tests.values():
        kind, given = _TESTS.get(test.test_metadata.name), test.test_metadata.kwargs
        field = str(given.get("field", "")).strip('"`')
        if kind and (kind != "foreign_key" or field.isidentifier()) and not test.config.where:
            yield Constraint(kind, _tested(test), str(given.get("to", "")), [field])


def _tested(test: TestEntry) -> list[str]:
    """Its columns as written. A test of several has them in an argument with such a name."""
    given = {"column_name": test.column_name} | test.test_metadata.kwargs
    found = (value for key, value in given.items() if _OF_COLUMNS.fullmatch(key) and value)
    return [text for value in found for text in _texts(value)]


def data_tests(node: Node, columns: Iterable[str]) -> Iterator[DataTest]:
    spelt = _spellings(columns)
    for key, test in node.tests.items():
        generic, config = test.test_metadata, test.config
        names = tuple(filter(None, map(spelt, _tested(test))))
        given = generic.kwargs | {"where": config.where}
        given |= {"severity": "warn" if config.severity.lower() == "warn" else ""}
        shown = (
            f"{name}: {', '.join(masked_values(name, _texts(value)))}"
            for name, value in given.items()
            if value != "" and name != "model" and not (name == "column_name" and names)
        )
        name = ".".join(filter(None, (generic.namespace, generic.name))) or test.name
        arguments = "unit test" if test.resource_type == "unit_test" else "; ".join(shown)
        result = node.manifest.results.get(key) or Result()
        yield DataTest(name, key, names, masked_text(arguments), result.status, result.failures)


def _spellings(columns: Iterable[str]) -> Callable[[str], str]:
    """From a name as YAML has it to the column's own, which is empty if there is none."""
    known = {name.lower(): name for name in columns} | {name: name for name in columns}
    return lambda name: known.get(bare := name.strip('"`[]')) or known.get(bare.lower(), "")
