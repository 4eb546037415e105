"""A dbt project: sources, a model for each derived table, descriptions and tests."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.resources import files

from lineage.compiler.checks import Check
from lineage.compiler.incoming_rows import Incoming
from lineage.compiler.key_queries import checked_foreign_keys
from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostic,
    Diagnostics,
    Project,
    Table,
    TableKind,
)
from lineage.model.dbt_meta import HELD, ColumnMeta, TableMeta, checksum_of
from lineage.model.loading import Computed
from lineage.model.quality import REJECT_ID
from lineage.sql.dialects import traits_of
from lineage.targets.escaping import (
    UNSUPPORTED,
    Entry,
    Names,
    filled,
    jinja_text,
    safe_name,
    yaml_text,
)
from lineage.targets.tool_project import (
    OWN_QUERY,
    Kind,
    Model,
    Sql,
    ToolProject,
    engine_for,
    tool_project,
)
from lineage.targets.write_artifacts import Artifact
from lineage.transpile.quoting import needs_quotes

_UNESCAPED = re.compile(r"""["'\\\x00-\x1f]|^\s|\s$""")
"""dbt writes a table's name into SQL as it is, and trims it."""


class Nodes:
    def __init__(self, tool: ToolProject, diagnostics: Diagnostics) -> None:
        self._models, self.schema = tool.models, tool.schema
        tables = [model.table for model in tool.models.values()]
        counts, names = Counter(table.relation for table in tables), Names()
        self.names = {
            table.name: names.claim(
                table.schema if counts[table.relation] > 1 else "", table.relation
            )
            for table in sorted(tables, key=lambda table: (counts[table.relation], table.name))
        }
        self.names |= {table.name: safe_name(table.relation) for table in tool.sources}
        diagnostics.add(*_refusals([*tool.sources, *tables]))

    def folder(self, table: Table) -> str:
        return f"models/{safe_name(self.schema(table))}"

    def call(self, table: Table) -> str:
        name = self.names[table.name]
        if table.name in self._models:
            return f"ref('{name}')"
        return f"source('{safe_name(self.schema(table))}', '{name}')"

    def reference(self, table: Table) -> str:
        return f"{{{{ {self.call(table)} }}}}"

    def sql(self, sql: Sql, own: Table | None = None) -> str:
        return sql.text(lambda t: "{{ this }}" if t is own else self.reference(t), jinja_text)


def _refusals(tables: Iterable[Table]) -> Iterator[Diagnostic]:
    firsts: dict[str, Table] = {}
    for table in tables:
        if any(map(_UNESCAPED.search, (table.schema or "", table.relation))):
            message = f"dbt cannot write the name of the table {table.name}"
            fix = "take quotes, backslashes and outer spaces out of the name"
            yield Diagnostic(message, table.location, fix, code=UNSUPPORTED)
        if (first := firsts.setdefault(table.name.lower(), table)) is not table:
            message = f'dbt takes the tables "{first.name}" and "{table.name}" for one'
            yield Diagnostic(message, table.location, "rename one of them", code=UNSUPPORTED)


_NAME = "warehouse"
_PROFILES: dict[str, Entry] = {
    "file": {
        "path": "{{ env_var('LINEAGE_DB', 'warehouse.duckdb') }}",
        "settings": {"TimeZone": "UTC"},
    },
    "libpq": {
        "host": "{{ env_var('PGHOST', 'localhost') }}",
        "port": "{{ env_var('PGPORT', '5432') | as_number }}",
        "user": "{{ env_var('PGUSER', 'postgres') }}",
        "password": "{{ env_var('PGPASSWORD', '') }}",
        "dbname": "{{ env_var('PGDATABASE', 'warehouse') }}",
        "schema": "public",
    },
}


def artifacts(project: Project, dialect: str) -> list[Artifact]:
    diagnostics = Diagnostics()
    tool = tool_project(engine_for("dbt", dialect, project), diagnostics, replays=False)
    nodes = Nodes(tool, diagnostics)
    diagnostics.settle(project.texts)
    profile = {"type": dialect, **_PROFILES[traits_of(dialect).tool_connection], "threads": 1}
    profiles = {_NAME: {"target": "default", "outputs": {"default": profile}}}
    macros = files(__package__).joinpath("dbt_macros.sql").read_text(encoding="utf-8")
    made = {name: list(_model(model, tool, nodes)) for name, model in tool.models.items()}
    return [
        *_project(tool),
        Artifact("profiles.yml", yaml_text(profiles), "config"),
        Artifact("macros/lineage.sql", macros, "macro"),
        *properties(tool, nodes, {name: own[-1].content for name, own in made.items()}),
        *(artifact for own in made.values() for artifact in own),
        *_singular_tests(tool, nodes),
    ]


def _project(tool: ToolProject) -> Iterator[Artifact]:
    config: Entry = {"name": _NAME, "profile": _NAME, "config-version": 2}
    config["flags"] = {"send_anonymous_usage_stats": False}
    if traits_of(tool.dialect.name).tool_connection == "libpq":
        config["models"] = {"+pre-hook": "SET LOCAL TimeZone = 'UTC'"}
    if setup := tool.setup():
        config["on-run-start"] = ["{{ lineage_setup() }}"]
        yield _macro("lineage_setup", list(map(jinja_text, setup)))
    yield Artifact("dbt_project.yml", yaml_text(config), "config")


def _macro(name: str, statements: list[str]) -> Artifact:
    """A hook is rendered twice, and what a macro returns is not."""
    body = ";\n\n".join(statement.rstrip(";") for statement in statements)
    text = f"{{% macro {name}() %}}\n{body}\n{{% endmacro %}}\n"
    return Artifact(f"macros/{name}.sql", text, "macro")


def _model(model: Model, tool: ToolProject, nodes: Nodes) -> Iterator[Artifact]:
    """The macros for its hooks, and last its own file."""
    name, tables = nodes.names[model.table.name], tool.dialect.project.tables
    hooks = {
        "pre": [jinja_text(one.create) for one in tool.supports(model) if one.tables],
        "post": [nodes.sql(statement, model.table) for statement in model.afterwards],
    }
    lines = []
    for moment, statements in hooks.items():
        if statements:
            yield _macro(macro := f"lineage_{moment}_{name}", statements)
            lines.append(f'{{{{ config({moment}_hook="{{{{ {macro}() }}}}") }}}}')
    needs = [*model.needs, *(read for one in model.afterwards for read in one.tables)]
    # A failed test holds back only the models that come after all that the test reads.
    needs += [tables[name].reject_journal or name for name in model.needs]
    unnamed = (n for n in dict.fromkeys(needs) if n not in (*model.rows.tables, model.table.name))
    lines += (f"-- depends_on: {nodes.reference(tables[needed])}" for needed in unnamed)
    lines.append(nodes.sql(model.rows))
    yield Artifact(f"{nodes.folder(model.table)}/{name}.sql", "\n".join(lines) + "\n", "model")


def _singular_tests(tool: ToolProject, nodes: Nodes) -> Iterator[Artifact]:
    names = Names(*nodes.names.values())
    for check in (check for checks in tool.checks.values() for check in checks):
        if not has_generic_test(check):
            head = "" if check.blocking else "{{ config(severity='warn') }}\n"
            path = f"tests/{names.claim(check.name)}.sql"
            yield Artifact(path, f"{head}{nodes.sql(tool.offenders[check])}\n", "audit")


_HOLDS: dict[type, str] = {type(source): word for word, source in HELD.items()}


def of_table(table: Table, project: Project, code: str = "") -> Entry:
    """`code` is the text of a model's file. A source has none."""
    keeps_case = any(name != name.lower() for name in (table.name, *table.by_name))
    checksum = checksum_of(code) if code else ""
    meta = TableMeta(default_schema=not table.schema, keeps_case=keeps_case, checksum=checksum)
    if not code and table.kind != TableKind.EXTERNAL:
        meta = replace(meta, columns=tuple((c.name, str(c.type or "")) for c in table.columns))
    if f"WITH {OWN_QUERY} AS" in code:
        checked = project.tables[table.journal_of or table.name]
        borrowed = Incoming(checked, project).borrowed
        meta = replace(meta, query=OWN_QUERY, borrowed=borrowed)
        if len(set(map(str.lower, checked.outputs))) < len(checked.outputs):
            meta = replace(meta, outputs=checked.outputs)
        if checked.validation.action != "stop":
            fail = f"fail the key checks of {checked.name}"
            verdict = fail if table.journal_of else "pass the key checks"
            meta = replace(meta, rows=f"Those of its query that {verdict}.")
    return _written(meta)


def of_column(column: Column) -> Entry:
    generated = column.generated.sql("postgres", comments=False) if column.generated else ""
    meta = ColumnMeta(generated, column.decided_by, _HOLDS.get(type(column.source), ""))
    if isinstance(column.source, Computed):
        meta = replace(meta, computed=column.source.code, parameters=column.source.parameters)
    return _written(meta)


def _written(meta: TableMeta | ColumnMeta) -> Entry:
    """dbt renders each text of `meta` with Jinja."""

    def escaped(value: object) -> object:
        if isinstance(value, tuple):
            return list(map(escaped, value))
        return jinja_text(value) if isinstance(value, str) else value

    return {key: escaped(value) for key, value in asdict(meta).items() if value}


_LASTING: Entry = {"materialized": "incremental", "full_refresh": False}
_CONFIGS: dict[Kind, Entry] = {
    "view": {"materialized": "view"},
    "table": {"materialized": "table"},
    "history": {**_LASTING, "incremental_strategy": "delete+insert", "unique_key": "run_id"},
    "rejects": {
        **_LASTING,
        "incremental_strategy": "merge",
        "unique_key": REJECT_ID,
        "merge_exclude_columns": ["first_seen", "last_evaluated_at"],
    },
}


def has_generic_test(check: Check) -> bool:
    """dbt's own tests paste names into SQL and into Jinja, so they serve only for plain ones."""
    names = (*check.columns, *(check.key.referenced if check.key else ()))
    is_composite = check.kind == "reference" and len(check.columns) > 1
    is_query = check.kind in ("audit", "constraint")
    return not is_query and not is_composite and not any(map(needs_quotes, names))


def properties(tool: ToolProject, nodes: Nodes, codes: Mapping[str, str]) -> Iterator[Artifact]:
    """`codes` holds the text of each model's file."""
    writer = _Properties(tool, nodes)
    folders: dict[str, list[Entry]] = {}
    for name, model in tool.models.items():
        folders.setdefault(nodes.folder(model.table), []).append(writer.model(model, codes[name]))
    for folder, models in folders.items():
        yield Artifact(f"{folder}/models.yml", yaml_text({"models": models}), "properties")
    schemas: dict[str, list[Entry]] = {}
    for table in tool.sources:
        schemas.setdefault(nodes.schema(table), []).append(writer.source(table))
    sources = [
        {"name": safe_name(schema), "schema": jinja_text(schema), "tables": tables}
        for schema, tables in schemas.items()
    ]
    if sources:
        yield Artifact("models/sources.yml", yaml_text({"sources": sources}), "properties")


class _Properties:
    def __init__(self, tool: ToolProject, nodes: Nodes) -> None:
        self._tool, self._nodes = tool, nodes
        self._tables = tool.dialect.project.tables

    def source(self, table: Table) -> Entry:
        entry = self._entry(table, {}, "")
        if entry["name"] != table.relation:
            entry["identifier"] = jinja_text(table.relation)
        return entry

    def model(self, model: Model, code: str) -> Entry:
        table = model.table
        alias = table.relation != self._nodes.names[table.name] and jinja_text(table.relation)
        place = filled(schema=jinja_text(table.schema or ""), alias=alias)
        if table.readable_by is not None and traits_of(self._tool.dialect.name).grants:
            place["grants"] = {"select": _texts(table.readable_by)}
        entry = self._entry(table, _CONFIGS[model.kind] | place, code)
        return entry | filled(constraints=self._constraints(table))

    def _entry(self, table: Table, config: Entry, code: str) -> Entry:
        checks = list(filter(has_generic_test, self._tool.checks[table.name]))
        combined = {check.columns: self._test(check) for check in checks if check.columns[1:]}
        declared = of_table(table, self._tool.dialect.project, code)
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
            config=_labels(column, lineage=of_column(column)),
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
        for key in checked_foreign_keys(table, self._tool.dialect.project):
            to = self._nodes.call(self._tables[key.table])
            own, theirs = _texts(key.columns), _texts(key.referenced)
            found.append({"type": "foreign_key", "columns": own, "to": to, "to_columns": theirs})
        return found


def _texts(texts: Sequence[str]) -> list[str]:
    return list(map(jinja_text, texts))


def _labels(subject: Table | Column, **meta: object) -> Entry:
    return filled(tags=_texts(subject.tags), meta=filled(owner=jinja_text(subject.owner), **meta))
