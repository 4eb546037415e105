"""config.yaml."""

from collections.abc import Sequence

from lineage.compiler.targets.texts import filled, jinja_text, yaml_text

_ADVICE = """\
# Follow each `sqlmesh plan` with `sqlmesh run --ignore-cron`. A plan alters a changed model's
# table, and leaves its rows to the next run.
"""
# SQLMesh renders the whole file with Jinja before it reads it as YAML.
_CONNECTIONS = {
    "duckdb": """\
      database: {{ env_var('LINEAGE_DB', 'warehouse.duckdb') | tojson }}
      connector_config: {TimeZone: UTC}
""",
    "postgres": """\
      host: {{ env_var('PGHOST', 'localhost') | tojson }}
      port: {{ env_var('PGPORT', '5432') }}
      user: {{ env_var('PGUSER', 'postgres') | tojson }}
      password: {{ env_var('PGPASSWORD', '') | tojson }}
      database: {{ env_var('PGDATABASE', 'warehouse') | tojson }}
      concurrent_tasks: 1
""",
}


def config_text(dialect: str, before: Sequence[str], after: Sequence[str]) -> str:
    session = ["SET TimeZone = 'UTC'"] if dialect == "postgres" else []
    # With partial intervals, `sqlmesh run --ignore-cron` takes in new Bronze rows at any time.
    defaults = {"dialect": dialect, "optimize_query": False, "allow_partials": True}
    settings = filled(
        default_gateway="warehouse",
        model_defaults=defaults | filled(pre_statements=session),
        disable_anonymized_analytics=True,
        # Real tables under their own names, which functions and replay scripts can use.
        virtual_environment_mode="dev_only",
        before_all=list(before),
        after_all=list(after),
    )
    gateway = f"gateways:\n  warehouse:\n    connection:\n      type: {dialect}\n"
    return _ADVICE + gateway + _CONNECTIONS[dialect] + jinja_text(yaml_text(settings))
