"""A dbt project: sources, a model for each derived table, descriptions and tests."""

from collections.abc import Iterator
from importlib.resources import files

from lineage.compiler.targets import Artifact
from lineage.compiler.targets.blueprint import Blueprint, Model, draw_up, engine_for
from lineage.compiler.targets.dbt.nodes import Nodes
from lineage.compiler.targets.dbt.properties import has_generic_test, properties
from lineage.compiler.targets.texts import Names, jinja_text, yaml_text
from lineage.model import Diagnostics, Project

_NAME = "warehouse"
_PROFILES: dict[str, dict[str, object]] = {
    "duckdb": {
        "path": "{{ env_var('LINEAGE_DB', 'warehouse.duckdb') }}",
        "settings": {"TimeZone": "UTC"},
    },
    "postgres": {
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
    blueprint = draw_up(engine_for("dbt", dialect, project), diagnostics, replays=False)
    nodes = Nodes(blueprint, diagnostics)
    diagnostics.settle(project.texts)
    profile = {"type": dialect, **_PROFILES[dialect], "threads": 1}
    profiles = {_NAME: {"target": "default", "outputs": {"default": profile}}}
    macros = files(__package__).joinpath("macros.sql").read_text(encoding="utf-8")
    made = {name: list(_model(model, blueprint, nodes)) for name, model in blueprint.models.items()}
    return [
        *_project(blueprint),
        Artifact("profiles.yml", yaml_text(profiles), "config"),
        Artifact("macros/lineage.sql", macros, "macro"),
        *properties(blueprint, nodes, {name: own[-1].content for name, own in made.items()}),
        *(artifact for own in made.values() for artifact in own),
        *_singular_tests(blueprint, nodes),
    ]


def _project(blueprint: Blueprint) -> Iterator[Artifact]:
    config: dict[str, object] = {"name": _NAME, "profile": _NAME, "config-version": 2}
    config["flags"] = {"send_anonymous_usage_stats": False}
    if blueprint.dialect.name == "postgres":
        config["models"] = {"+pre-hook": "SET LOCAL TimeZone = 'UTC'"}
    if setup := blueprint.setup():
        config["on-run-start"] = ["{{ lineage_setup() }}"]
        yield _macro("lineage_setup", list(map(jinja_text, setup)))
    yield Artifact("dbt_project.yml", yaml_text(config), "config")


def _macro(name: str, statements: list[str]) -> Artifact:
    """A hook is rendered twice, and what a macro returns is not."""
    body = ";\n\n".join(statement.rstrip(";") for statement in statements)
    text = f"{{% macro {name}() %}}\n{body}\n{{% endmacro %}}\n"
    return Artifact(f"macros/{name}.sql", text, "macro")


def _model(model: Model, blueprint: Blueprint, nodes: Nodes) -> Iterator[Artifact]:
    """The macros for its hooks, and last its own file."""
    name, tables = nodes.names[model.table.name], blueprint.dialect.project.tables
    hooks = {
        "pre": [jinja_text(one.create) for one in blueprint.supports(model) if one.tables],
        "post": [nodes.sql(statement, model.table) for statement in model.afterwards],
    }
    lines = []
    for moment, statements in hooks.items():
        if statements:
            yield _macro(macro := f"lineage_{moment}_{name}", statements)
            lines.append(f'{{{{ config({moment}_hook="{{{{ {macro}() }}}}") }}}}')
    needs = [*model.needs, *(read for one in model.afterwards for read in one.tables)]
    # A failed test holds back only the models that come after all that the test reads.
    needs += [tables[n].lasting_journal or n for n in model.needs if tables[n].routing]
    unnamed = (n for n in dict.fromkeys(needs) if n not in (*model.rows.tables, model.table.name))
    lines += (f"-- depends_on: {nodes.reference(tables[needed])}" for needed in unnamed)
    lines.append(nodes.sql(model.rows))
    yield Artifact(f"{nodes.folder(model.table)}/{name}.sql", "\n".join(lines) + "\n", "model")


def _singular_tests(blueprint: Blueprint, nodes: Nodes) -> Iterator[Artifact]:
    names = Names(*nodes.names.values())
    for check in (check for checks in blueprint.checks.values() for check in checks):
        if not has_generic_test(check):
            head = "" if check.blocking else "{{ config(severity='warn') }}\n"
            path = f"tests/{names.claim(check.name)}.sql"
            yield Artifact(path, f"{head}{nodes.sql(check.offenders)}\n", "audit")
