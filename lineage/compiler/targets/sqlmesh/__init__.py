"""A SQLMesh project: a model for each derived table, audits, and replay scripts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from lineage.compiler import trees
from lineage.compiler.dependencies import checksum
from lineage.compiler.dialects.quoting import quoted_name
from lineage.compiler.incoming import Incoming
from lineage.compiler.keys import late_foreign_keys
from lineage.compiler.statements import Statements
from lineage.compiler.targets import Artifact
from lineage.compiler.targets.blueprint import Blueprint, Kind, Model, draw_up, engine_for
from lineage.compiler.targets.blueprint.checks import Check
from lineage.compiler.targets.blueprint.fragments import Sql
from lineage.compiler.targets.blueprint.journals import REJECT_KEY
from lineage.compiler.targets.sqlmesh.braces import is_misread, with_parted_braces
from lineage.compiler.targets.sqlmesh.config import config_text
from lineage.compiler.targets.sqlmesh.replay import replay_statements
from lineage.compiler.targets.texts import Names, safe_name, unsupported
from lineage.model import Diagnostics, Project, Table
from lineage.model.wording import UNDESCRIBED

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
        return trees.text(text.strip().replace("\0", "")).sql(self._dialect.name)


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
