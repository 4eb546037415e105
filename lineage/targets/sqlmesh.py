"""A SQLMesh project: a model for each derived table, audits, and replay scripts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from jinja2 import Environment, TemplateSyntaxError

from lineage.compiler.audit_queries import Companions
from lineage.compiler.dependencies import checksum
from lineage.compiler.incoming_rows import Incoming
from lineage.compiler.key_queries import late_foreign_keys
from lineage.compiler.reject_queries import SAME_ROW, RejectStatements
from lineage.compiler.statements import Statements
from lineage.db.changes import Update
from lineage.model import Diagnostics, Project, Table
from lineage.model.diagnostics import UNDESCRIBED
from lineage.model.quality import (
    FAILED_RULES,
    FIRED,
    REJECTED,
    REPLAYED,
    RESOLVED_AT,
    ROW_ID,
    SOURCE,
    VERDICTS,
    WON,
)
from lineage.sql import trees
from lineage.sql.trees import table_node
from lineage.targets import Artifact
from lineage.targets.escaping import Names, filled, jinja_text, safe_name, unsupported, yaml_text
from lineage.targets.sql import audited, failing
from lineage.targets.tool_project import (
    NOW,
    REJECT_KEY,
    Blueprint,
    Check,
    Kind,
    Model,
    Sql,
    draw_up,
    engine_for,
    has_its_turn,
)
from lineage.transpile.expressions.templates import QUOTED
from lineage.transpile.quoting import quoted_name

_KINDS: Mapping[Kind, str] = {
    "view": "VIEW",
    "table": "FULL",
    "rejects": f"INCREMENTAL_BY_UNIQUE_KEY (unique_key {REJECT_KEY}, disable_restatement TRUE)",
}


def artifacts(project: Project, dialect: str) -> list[Artifact]:
    diagnostics = Diagnostics()
    engine = engine_for("sqlmesh", dialect, project)
    blueprint = draw_up(engine, diagnostics, replays=True)
    for table in project.tables.values():
        with diagnostics.collecting():
            _check(table, blueprint)
    diagnostics.settle(project.texts)
    return list(_Writer(blueprint).artifacts())


def _check(table: Table, blueprint: Blueprint) -> None:
    for name in filter(is_misread, (table.name, *table.by_name)):
        message = f'SQLMesh would take a part of the name "{name}" in {table.name} for a macro'
        raise unsupported(message, table.location, "take @ and { out of the name")
    model = blueprint.models.get(table.name)
    for needed in map(blueprint.models.get, model.needs if model else ()):
        if needed and needed.kind == "history":
            message = (
                f"{table.name} reads {needed.table.name}, which SQLMesh fills after all models"
            )
            raise unsupported(message, table.location, f"read {needed.table.journal_of} instead")


class _Writer:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint, self._dialect = blueprint, blueprint.dialect
        self._tables = blueprint.dialect.project.tables
        self._names = Names()
        self._hosted: dict[str, list[Check]] = {name: [] for name in blueprint.models}
        for name in blueprint.models:
            late = late_foreign_keys(self._tables[name], blueprint.dialect.project)
            for check in blueprint.checks[name]:
                # A key that points at a later model can be checked only when that one is built.
                is_late = check.key in late and check.key and check.key.table in blueprint.models
                self._hosted[check.key.table if check.key and is_late else name].append(check)

    def artifacts(self) -> Iterator[Artifact]:
        after = []
        for model in self._blueprint.models.values():
            if model.kind == "history":
                after += self._history(model)
                continue
            yield from self._model(model)
            if model.table.routing and model.table.lasting_journal:
                script = self._script(replay_statements(Statements(model.table, self._dialect)))
                yield Artifact(f"replay/{safe_name(model.table.relation)}.sql", script, "replay")
        before = list(map(with_parted_braces, self._blueprint.setup()))
        yield Artifact("config.yaml", config_text(self._dialect.name, before, after), "config")

    def _model(self, model: Model) -> Iterator[Artifact]:
        table, checks = model.table, self._hosted[model.table.name]
        audits = _not_null([check for check in checks if check.kind == "not_null"])
        for check in (check for check in checks if check.kind != "not_null"):
            audits.append(name := self._names.claim(check.name))
            yield self._audit(name, check, table)
        read = [*model.needs, *(name for check in checks for name in check.offenders.tables)]
        unnamed = (name for name in dict.fromkeys(read) if name not in model.rows.tables)
        needs = [self._name(self._tables[name]) for name in unnamed if name != table.name]
        supports = self._blueprint.supports(model)
        head = {
            "name": self._name(table),
            "kind": _KINDS[model.kind],
            **self._described(table),
            "depends_on": _list(needs),
            "audits": _list(audits),
            # So that a changed function counts as a change of the models that call it.
            "stamp": supports and self._text(checksum([one.create for one in supports])[:16]),
        }
        statements = [
            *(support.create for support in supports if support.tables),
            model.rows.text(self._name),
            *(self._within(statement, table) for statement in model.afterwards),
        ]
        path = f"models/{safe_name(self._blueprint.schema(table))}/{safe_name(table.relation)}.sql"
        yield Artifact(path, self._block("MODEL", head) + self._script(statements), "model")

    def _described(self, table: Table) -> dict[str, str]:
        types = Incoming(table, self._dialect.project).types
        typed = [
            f"{quoted_name(name)} {self._dialect.type_sql(datatype)}"
            for name in table.by_name
            if (datatype := types[name])
        ]
        is_typed = len(typed) == len(table.columns) and table.dialect == "postgres"
        about = (c for c in table.columns if c.description)
        key = _list(map(quoted_name, table.primary_key))
        return {
            "description": self._text(table.description or UNDESCRIBED),
            "owner": table.owner and self._text(table.owner),
            "tags": _list(map(self._text, table.tags)),
            "grain": key,
            "columns": _list(typed if is_typed else ()),
            "column_descriptions": _list(
                f"{quoted_name(c.name)} = {self._text(c.description)}" for c in about
            ),
        }

    def _audit(self, name: str, check: Check, host: Table) -> Artifact:
        head = self._block("AUDIT", {"name": name, "blocking": "" if check.blocking else "FALSE"})
        script = head + self._script([self._within(check.offenders, host)])
        return Artifact(f"audits/{name}.sql", script, "audit")

    def _history(self, model: Model) -> list[str]:
        """Only production has one, and a run that did not build the table adds nothing."""
        history, rows = self._name(model.table), model.rows.text(self._name)
        statements = (
            f"CREATE TABLE IF NOT EXISTS {history} AS SELECT * FROM ({rows}) AS latest LIMIT 0",
            f"INSERT INTO {history} SELECT * FROM ({rows}) AS latest\n"
            f"WHERE NOT EXISTS (SELECT 1 FROM {history} AS held WHERE held.run_id = latest.run_id)",
        )
        return [f"@IF(@this_env = 'prod', {statement})" for statement in statements]

    def _block(self, keyword: str, properties: Mapping[str, object]) -> str:
        # SQLMesh takes the first word after "dialect" for the dialect, even in a description.
        given = {"dialect": self._dialect.name, **properties}
        lines = ",\n".join(f"  {key} {value}" for key, value in given.items() if value)
        return f"{keyword} (\n{lines}\n);\n\n"

    def _script(self, statements: Iterable[str]) -> str:
        return "\n".join(
            f"{with_parted_braces(statement).rstrip(';')};\n" for statement in statements
        )

    def _within(self, sql: Sql, own: Table) -> str:
        return sql.text(lambda table: "@this_model" if table is own else self._name(table))

    def _name(self, table: Table) -> str:
        return quoted_name(self._blueprint.schema(table), table.relation)

    def _text(self, text: str) -> str:
        return trees.literal(text.strip().replace("\0", "")).sql(self._dialect.name)


def _not_null(checks: Sequence[Check]) -> list[str]:
    """One of SQLMesh's own audits serves for all the columns."""
    if not checks:
        return []
    return [f"not_null(columns := {_list(quoted_name(check.columns[0]) for check in checks)})"]


def _list(items: Iterable[str]) -> str:
    listed = list(items)
    if sum(map(len, listed)) < 60:
        return f"({', '.join(listed)})" if listed else ""
    return "(\n    " + ",\n    ".join(listed) + "\n  )"


_QUOTES = rf"\b[eE]'(?:[^'\\]|\\.|'')*'|{QUOTED}"
_OPENING = re.compile(r"(?<=\{)(?=[{%#])")
_MACRO = re.compile(
    r"@([@{]|(start|end|latest|execution|this|runtime|model|default|engine)_|gateway|snapshot)",
    re.IGNORECASE,
)


def with_parted_braces(sql: str) -> str:
    """Cut each string between the two characters of a Jinja tag.

    >>> with_parted_braces("SELECT 'a {% b'")
    "SELECT ('a {' || '% b')"
    """

    def parted(found: re.Match[str]) -> str:
        if found[0].startswith('"') or not _OPENING.search(found[0]):
            return found[0]
        prefix = found[0].partition("'")[0]
        return "(" + _OPENING.sub(f"' || {prefix}'", found[0]) + ")"

    return re.sub(_QUOTES, parted, sql, flags=re.DOTALL)


def is_misread(name: str) -> bool:
    """Whether SQLMesh would replace a part of this name, or fail to parse it."""
    try:
        if _OPENING.search(name):
            Environment().parse(name)
    except TemplateSyntaxError:
        return True
    return bool(_MACRO.search(name))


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


_JUDGING = "_lineage_judging"
_JUDGE = f"CREATE TEMPORARY TABLE {VERDICTS} AS SELECT * FROM {_JUDGING}"


def replay_statements(sql: Statements) -> Iterator[str]:
    assert sql.lasting_journal
    companions = Companions(sql.table, sql.dialect.project)
    rejects = RejectStatements(sql, companions, NOW)
    yield "BEGIN"
    yield _require_bronze(sql, sql.lasting_journal)
    yield f"CREATE TEMPORARY VIEW {_JUDGING} AS\n{sql.sql(companions.verdicts)}"
    yield _JUDGE

    # A script cannot loop: it turns back the rejects that fail, then those that lose their keys.
    dating, letting_in = rejects.begin_replay()
    failed, lost = rejects.turn_back()
    yield str(dating)
    for update in (letting_in, failed, _failing_in_turn(sql, companions), failed, lost):
        yield from (str(update), f"DROP TABLE {VERDICTS}", _JUDGE)
    yield f"DROP VIEW {_JUDGING}"

    yield f"DELETE FROM {sql.name}"
    yield str(sql.insert(companions.kept()))
    yield from map(str, rejects.record(is_replay=True))
    yield from audited(sql, companions)
    yield "COMMIT"


def _failing_in_turn(sql: Statements, companions: Companions) -> Update:
    """Reopens the replayed rejects that would each take a key from the one before, and fail."""
    assert sql.lasting_journal
    values = {name: trees.column(name) for name in (SOURCE, ROW_ID, REPLAYED, REJECTED, FIRED)}
    turns = trees.typed_select(values | {WON: has_its_turn(sql.table)}, table_node(None, VERDICTS))
    return Update(
        sql.lasting_journal.name,
        {RESOLVED_AT: "NULL", FAILED_RULES: "v._fired"},
        f"{SAME_ROW} AND v._replayed AND v._won AND v._rejected",
        "j",
        f"({sql.sql(companions.explicit(turns))}) AS v",
    )


def _require_bronze(sql: Statements, journal: Statements) -> str:
    """The table is filled again, so it may hold no row that only it has."""
    assert sql.table.routing
    tables = sql.dialect.project.tables
    feeds = [sql.table_sql(tables[feed.table]) for feed in sql.table.routing.entity.feeds]
    places = "\nEXCEPT ".join(
        f"SELECT _source_row_id FROM {name}" for name in (sql.name, *feeds, journal.name)
    )
    return failing(sql, places, f"Bronze has lost rows that {sql.table.name} holds")
