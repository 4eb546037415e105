"""The YAML that configures, describes and tests the models and the sources."""

from collections.abc import Iterator, Mapping, Sequence

from lineage.compiler.dialects.quoting import needs_quotes
from lineage.compiler.keys import checked_foreign_keys
from lineage.compiler.targets import Artifact
from lineage.compiler.targets.blueprint import Blueprint, Kind, Model
from lineage.compiler.targets.blueprint.checks import Check
from lineage.compiler.targets.blueprint.journals import REJECT_KEY
from lineage.compiler.targets.dbt import declarations
from lineage.compiler.targets.dbt.nodes import Nodes
from lineage.compiler.targets.texts import filled, jinja_text, safe_name, yaml_text
from lineage.model import UNKNOWN_COLUMNS, Column, Table

Entry = dict[str, object]

_LASTING: Entry = {"materialized": "incremental", "full_refresh": False}
_CONFIGS: dict[Kind, Entry] = {
    "view": {"materialized": "view"},
    "table": {"materialized": "table"},
    "history": {**_LASTING, "incremental_strategy": "delete+insert", "unique_key": "run_id"},
    "rejects": {
        **_LASTING,
        "incremental_strategy": "merge",
        "unique_key": REJECT_KEY,
        "merge_exclude_columns": ["first_seen", "last_evaluated_at"],
    },
}


def has_generic_test(check: Check) -> bool:
    """dbt's own tests paste names into SQL and into Jinja, so they serve only for plain ones."""
    names = (*check.columns, *(check.key.referenced if check.key else ()))
    is_composite = check.kind == "reference" and len(check.columns) > 1
    is_query = check.kind in ("audit", "constraint")
    return not is_query and not is_composite and not any(map(needs_quotes, names))


def properties(blueprint: Blueprint, nodes: Nodes, codes: Mapping[str, str]) -> Iterator[Artifact]:
    """`codes` holds the text of each model's file."""
    writer = _Properties(blueprint, nodes)
    folders: dict[str, list[Entry]] = {}
    for name, model in blueprint.models.items():
        folders.setdefault(nodes.folder(model.table), []).append(writer.model(model, codes[name]))
    for folder, models in folders.items():
        yield Artifact(f"{folder}/models.yml", yaml_text({"models": models}), "properties")
    schemas: dict[str, list[Entry]] = {}
    for table in blueprint.sources:
        schemas.setdefault(nodes.schema(table), []).append(writer.source(table))
    sources = [
        {"name": safe_name(schema), "schema": jinja_text(schema), "tables": tables}
        for schema, tables in schemas.items()
    ]
    if sources:
        yield Artifact("models/sources.yml", yaml_text({"sources": sources}), "properties")


class _Properties:
    def __init__(self, blueprint: Blueprint, nodes: Nodes) -> None:
        self._blueprint, self._nodes = blueprint, nodes
        self._tables = blueprint.dialect.project.tables

    def source(self, table: Table) -> Entry:
        entry = self._entry(table, {}, "")
        if entry["name"] != table.relation:
            entry["identifier"] = jinja_text(table.relation)
        return entry

    def model(self, model: Model, code: str) -> Entry:
        table = model.table
        alias = table.relation != self._nodes.names[table.name] and jinja_text(table.relation)
        place = filled(schema=jinja_text(table.schema or ""), alias=alias)
        entry = self._entry(table, _CONFIGS[model.kind] | place, code)
        return entry | filled(constraints=self._constraints(table))

    def _entry(self, table: Table, config: Entry, code: str) -> Entry:
        checks = list(filter(has_generic_test, self._blueprint.checks[table.name]))
        combined = {check.columns: self._test(check) for check in checks if check.columns[1:]}
        declared = declarations.of_table(table, self._blueprint.dialect.project, code)
        return filled(
            name=self._nodes.names[table.name],
            description=jinja_text(table.description),
            config=config | _labels(table, layer=table.layer, lineage=declared),
            data_tests=list(combined.values()),
            columns=[self._column(c, checks) for c in table.columns if c.name != UNKNOWN_COLUMNS],
        )

    def _column(self, column: Column, checks: Sequence[Check]) -> Entry:
        tests: list[object] = []
        for check in (check for check in checks if check.columns == (column.name,)):
            if (test := self._test(check)) not in tests:
                tests.append(test)
        return filled(
            name=jinja_text(column.name),
            quote=needs_quotes(column.name),
            description=jinja_text(column.description),
            config=_labels(column, lineage=declarations.of_column(column)),
            data_tests=tests,
        )

    def _test(self, check: Check) -> object:
        name = "not_null" if check.kind == "not_null" else "unique"
        arguments: Entry = {}
        if check.key:
            to = self._nodes.call(self._tables[check.key.table])
            name, arguments = "relationships", {"to": to, "field": check.key.referenced[0]}
        elif check.columns[1:]:
            name = "unique_combination_of_columns"
            arguments = {"combination_of_columns": [*check.columns]}
        return {name: {"arguments": arguments}} if arguments else name

    def _constraints(self, table: Table) -> list[Entry]:
        """Without a contract, dbt only records them. The tests enforce them."""
        found: list[Entry] = []
        if table.primary_key:
            found.append({"type": "primary_key", "columns": _texts(table.primary_key)})
        # dbt takes a constraint for a dependency, so one to a later table would make a cycle.
        for key in checked_foreign_keys(table, self._blueprint.dialect.project):
            to = self._nodes.call(self._tables[key.table])
            own, theirs = _texts(key.columns), _texts(key.referenced)
            found.append({"type": "foreign_key", "columns": own, "to": to, "to_columns": theirs})
        return found


def _texts(texts: Sequence[str]) -> list[str]:
    return list(map(jinja_text, texts))


def _labels(subject: Table | Column, **meta: object) -> Entry:
    return filled(tags=_texts(subject.tags), meta=filled(owner=jinja_text(subject.owner), **meta))
