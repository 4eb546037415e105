"""A SQLMesh project: a model for each derived table, audits, and replay scripts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from jinja2 import Environment, TemplateSyntaxError
from sqlglot import TokenType

from lineage.compiler.checks import Check
from lineage.compiler.incoming_rows import Incoming
from lineage.compiler.key_queries import late_foreign_keys
from lineage.compiler.rule_statements import Loop, RuleStatements
from lineage.compiler.statements import Statements
from lineage.db.change_statements import Delete, Drop, Truncate
from lineage.model import Diagnostics, LineageError, Location, Project, Table
from lineage.model.diagnostics import UNDESCRIBED
from lineage.model.quality import REJECT_ID, ROW_ID
from lineage.sql import trees
from lineage.sql.dialects import traits_of
from lineage.sql.fingerprints import checksum
from lineage.sql.parse.parser import tokenize
from lineage.targets.escaping import Names, filled, jinja_text, safe_name, unsupported, yaml_text
from lineage.targets.sql import failing
from lineage.targets.tool_project import Kind, Model, Sql, ToolProject, engine_for, tool_project
from lineage.targets.write_artifacts import Artifact
from lineage.transpile.quoting import quoted_name

_KINDS: Mapping[Kind, str] = {
    "view": "VIEW",
    "table": "FULL",
    "rejects": f"INCREMENTAL_BY_UNIQUE_KEY (unique_key {REJECT_ID}, disable_restatement TRUE)",
}


def artifacts(project: Project, dialect: str) -> list[Artifact]:
    diagnostics = Diagnostics()
    engine = engine_for("sqlmesh", dialect, project)
    tool = tool_project(engine, diagnostics, replays=True)
    for table in project.tables.values():
        with diagnostics.collecting():
            _check(table, tool)
    diagnostics.settle(project.texts)
    return list(_Writer(tool).artifacts())


def _check(table: Table, tool: ToolProject) -> None:
    for name in filter(is_misread, (table.name, *table.by_name)):
        message = f'SQLMesh would take a part of the name "{name}" in {table.name} for a macro'
        raise unsupported(message, table.location, "take @ and { out of the name")
    model = tool.models.get(table.name)
    for needed in map(tool.models.get, model.needs if model else ()):
        if needed and needed.kind == "history":
            message = (
                f"{table.name} reads {needed.table.name}, which SQLMesh fills after all models"
            )
            raise unsupported(message, table.location, f"read {needed.table.journal_of} instead")


class _Writer:
    def __init__(self, tool: ToolProject) -> None:
        self._tool, self._dialect = tool, tool.dialect
        self._tables = tool.dialect.project.tables
        self._names = Names()
        self._hosted: dict[str, list[Check]] = {name: [] for name in tool.models}
        for name in tool.models:
            late = late_foreign_keys(self._tables[name], tool.dialect.project)
            for check in tool.checks[name]:
                # A key that points at a later model can be checked only when that one is built.
                is_late = check.key in late and check.key and check.key.table in tool.models
                self._hosted[check.key.table if check.key and is_late else name].append(check)

    def artifacts(self) -> Iterator[Artifact]:
        after = []
        for model in self._tool.models.values():
            if model.kind == "history":
                after += self._history(model)
                continue
            yield from self._model(model)
            if model.table.reject_journal:
                script = self._script(_replay(Statements(model.table, self._dialect)))
                yield Artifact(f"replay/{safe_name(model.table.relation)}.sql", script, "replay")
        before = list(map(with_parted_braces, self._tool.setup()))
        yield Artifact("config.yaml", config_text(self._dialect.name, before, after), "config")

    def _model(self, model: Model) -> Iterator[Artifact]:
        table, checks = model.table, self._hosted[model.table.name]
        audits = _not_null([check for check in checks if check.kind == "not_null"])
        for check in (check for check in checks if check.kind != "not_null"):
            audits.append(name := self._names.claim(check.name))
            yield self._audit(name, check, table)
        read = [
            *model.needs,
            *(name for check in checks for name in self._tool.offenders[check].tables),
        ]
        unnamed = (name for name in dict.fromkeys(read) if name not in model.rows.tables)
        needs = [self._name(self._tables[name]) for name in unnamed if name != table.name]
        supports = self._tool.supports(model)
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
        path = f"models/{safe_name(self._tool.schema(table))}/{safe_name(table.relation)}.sql"
        yield Artifact(path, self._block("MODEL", head) + self._script(statements), "model")

    def _described(self, table: Table) -> dict[str, str]:
        types = Incoming(table, self._dialect.project).types
        typed = [
            f"{quoted_name(name)} {self._dialect.type_sql(datatype)}"
            for name in table.by_name
            if (datatype := types[name])
        ]
        is_typed = len(typed) == len(table.columns) and traits_of(table.dialect).native
        has_grants = table.readable_by is not None and traits_of(self._dialect.name).grants
        roles = ", ".join(map(self._text, table.readable_by or ()))
        about = (c for c in table.columns if c.description)
        return {
            "description": self._text(table.description or UNDESCRIBED),
            "owner": table.owner and self._text(table.owner),
            "tags": _list(map(self._text, table.tags)),
            "grants": f'("select" = [{roles}])' * has_grants,
            "grain": _list(map(quoted_name, table.primary_key)),
            "columns": _list(typed if is_typed else ()),
            "column_descriptions": _list(
                f"{quoted_name(c.name)} = {self._text(c.description)}" for c in about
            ),
        }

    def _audit(self, name: str, check: Check, host: Table) -> Artifact:
        head = self._block("AUDIT", {"name": name, "blocking": "" if check.blocking else "FALSE"})
        script = head + self._script([self._within(self._tool.offenders[check], host)])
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
        return quoted_name(self._tool.schema(table), table.relation)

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


_OPENING = re.compile(r"(?<=\{)(?=[{%#])")
_MACRO = re.compile(
    r"@([@{]|(start|end|latest|execution|this|runtime|model|default|engine)_|gateway|snapshot)",
    re.IGNORECASE,
)


def with_parted_braces(sql: str) -> str:
    """Cut each string between the two characters of a Jinja tag, also in a function's body.

    >>> with_parted_braces("SELECT 'a {% b'")
    "SELECT ('a {' || '% b')"
    """
    for token in reversed(tokenize(sql, Location(""))) if _OPENING.search(sql) else ():
        text = sql[token.start : token.end + 1]
        if token.token_type is TokenType.HEREDOC_STRING:
            with suppress(LineageError):  # a body in another language
                text = text.replace(token.text, with_parted_braces(token.text))
        elif text.endswith("'") and _OPENING.search(text):
            prefix = text.partition("'")[0]
            text = "(" + _OPENING.sub(f"' || {prefix}'", text) + ")"
        sql = sql[: token.start] + text + sql[token.end + 1 :]
    return sql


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
    "file": """\
      database: {{ env_var('LINEAGE_DB', 'warehouse.duckdb') | tojson }}
      connector_config: {TimeZone: UTC}
""",
    "libpq": """\
      host: {{ env_var('PGHOST', 'localhost') | tojson }}
      port: {{ env_var('PGPORT', '5432') }}
      user: {{ env_var('PGUSER', 'postgres') | tojson }}
      password: {{ env_var('PGPASSWORD', '') | tojson }}
      database: {{ env_var('PGDATABASE', 'warehouse') | tojson }}
      concurrent_tasks: 1
""",
}


def config_text(dialect: str, before: Sequence[str], after: Sequence[str]) -> str:
    connection = traits_of(dialect).tool_connection
    session = ["SET TimeZone = 'UTC'"] if connection == "libpq" else []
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
    return _ADVICE + gateway + _CONNECTIONS[connection] + jinja_text(yaml_text(settings))


_JUDGING = "_lineage_judging"
"""A view for the verdicts, whose long query the script then holds only once."""


def _replay(sql: Statements) -> Iterator[str]:
    """The statements of `lineage replay` for one table, with its loops unrolled."""
    rules = RuleStatements(sql)
    yield from ("BEGIN", failing(sql, _bronze_is_whole(rules)))
    yield f"CREATE TEMPORARY VIEW {_JUDGING} AS\n{sql.sql(sql.rule_queries.verdicts)}"
    yield from map(str, rules.judge(f"SELECT * FROM {_JUDGING}"))
    for action in chain(rules.fill(is_replay=True), rules.finish()):
        match action:
            case Loop():
                for update in action.unrolled:
                    yield from map(str, (update, *rules.judge_again()))
            case Check():
                yield failing(sql, action)
            case Truncate():  # which would lock the table's readers out
                yield str(Delete(action.table, "TRUE"))
            case _:
                yield str(action)
    yield from (str(Drop(_JUDGING, "view")), "COMMIT")


def _bronze_is_whole(rules: RuleStatements) -> Check:
    """The table is filled again, so it may hold no row that only it has."""
    table, tables = rules.sql.table, rules.sql.dialect.project.tables
    assert table.ruleset
    holders = (table, *(tables[feed.table] for feed in table.ruleset.feeds), rules.journal.table)
    own, *others = (trees.select(trees.columns([ROW_ID]), trees.stored(t)) for t in holders)
    problem = f"Bronze has lost rows that {table.name} holds"
    return Check("audit", f"{table.relation}_bronze", own.except_(*others), problem)
