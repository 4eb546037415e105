"""One script that builds the model in an empty database."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from lineage.compiler.attachments import REFERENCE, attachments, can_be_declared, declares
from lineage.compiler.audit_queries import Companions
from lineage.compiler.statements import (
    JUDGED,
    Statements,
    clashing_tables,
    has_statements,
    in_order,
)
from lineage.db.changes import Change, CreateAs, CreateIndex, Drop, SetNotNull
from lineage.model import Diagnostics, Project, TableKind
from lineage.model.datatype import TEXT
from lineage.model.quality import VERDICTS
from lineage.targets import Artifact
from lineage.targets.tool_project import key_checks
from lineage.transpile import Support, get_dialect


def artifacts(project: Project, dialect_name: str) -> list[Artifact]:
    dialect, diagnostics = get_dialect(dialect_name, project), Diagnostics()
    diagnostics.add(*clashing_tables(dialect))
    sections: dict[Statements, list[str]] = {}
    references: list[str] = []
    for table in filter(has_statements, project.tables.values()):
        with diagnostics.collecting():
            sql = Statements(table, dialect)
            sections[sql] = list(_runnable(sql, _section(sql, references)))
    diagnostics.settle(project.texts)

    supports = dialect.support()
    schemas = [support.schema for support in supports if support.kind != "extension"]
    schemas += [member.table.schema for sql in sections for member in sql.members]
    wanted = [schema for schema in dict.fromkeys(schemas) if schema and schema != "public"]
    blocks = [_block([f"CREATE SCHEMA IF NOT EXISTS {dialect.identifier(s)}" for s in wanted])]
    for item in in_order(list(sections), supports):
        if isinstance(item, Support):
            blocks.append(_block([item.create]))
        else:
            blocks.append(_block(sections[item], f"{item.table.name} ({item.table.location})"))
    blocks.append(_block(references, "Foreign keys"))
    return [Artifact(f"{dialect_name}.sql", "\n".join(filter(None, blocks)), "script")]


def _block(statements: list[str], title: str = "") -> str:
    heading = f"-- {' '.join(title.split())}\n" if title and statements else ""
    return heading + "".join(f"{statement.rstrip(';')};\n" for statement in statements)


def _runnable(sql: Statements, changes: Iterable[Change]) -> Iterator[str]:
    """Without what the engine lacks. `undeclared_checks` makes up for its constraints."""
    for change in changes:
        if isinstance(change, CreateAs) and not sql.abilities.temporary_tables:
            yield str(replace(change, temporary=False))
        elif sql.abilities.constraints or not isinstance(change, (CreateIndex, SetNotNull)):
            yield str(change)


def _section(sql: Statements, references: list[str]) -> Iterator[Change]:
    """Foreign keys go to `references`, for the end, since they may point at later tables."""
    attached = [attachment for member in sql.members for attachment in attachments(member)]
    references += (str(s) for a in attached if a.kind == REFERENCE for s in a.create)
    created = filter(None, (*sql.members, sql.lasting_journal))
    yield from (statement for member in created for statement in member.create)
    yield from (s for a in attached if a.before_loading for s in a.create)
    if sql.table.query:
        companions = Companions(sql.table, sql.dialect.project)
        if sql.kind == TableKind.TABLE:
            yield from routed(sql, companions) if sql.table.routing else _fill(sql)
        yield from undeclared_checks(sql, foreign=False)
        references += undeclared_checks(sql, foreign=True)
        yield from audited(sql, companions)
    later = (a for a in attached if not a.before_loading and a.kind != REFERENCE)
    yield from (statement for attachment in later for statement in attachment.create)


def _fill(sql: Statements) -> list[Change]:
    if sql.table.validation.action == "stop":
        return [sql.insert_unchecked]
    return [sql.judge(sql.incoming.complete(sql.source())), *sql.route(), Drop(JUDGED)]


def undeclared_checks(sql: Statements, *, foreign: bool) -> Iterator[str]:
    """Those of the foreign keys, which must wait for all tables, or else the others."""
    is_table = sql.kind == TableKind.TABLE
    has_keys = sql.abilities.foreign_keys if foreign else sql.abilities.constraints
    for check in key_checks(sql.table, sql.dialect):
        is_declared = is_table and has_keys and (not check.key or can_be_declared(sql, check.key))
        if one := check.constraint:
            is_declared = one.validated and declares(sql, one)
        if bool(check.key) == foreign and not is_declared:
            yield failing(sql, check.offenders.text(sql.table_sql), check.problem)


def failing(sql: Statements, offenders: str, message: str) -> str:
    """A query that fails with the message if there are offenders: it casts that to a number."""
    text = sql.literal(f"{message}; offending rows: ")
    count = f"CAST(COUNT(*) AS {sql.dialect.type_sql(TEXT)})"
    # Spark computes the select list before HAVING.
    return (
        f"SELECT CAST(CASE WHEN COUNT(*) > 0 THEN {text} || {count} END AS INTEGER) FROM (\n"
        f"{offenders}\n) AS offenders HAVING COUNT(*) > 0"
    )


def routed(sql: Statements, companions: Companions) -> Iterator[Change]:
    """Leaves VERDICTS for `audited`."""
    routing = sql.table.routing
    assert routing
    yield CreateAs(VERDICTS, sql.sql(companions.verdicts), temporary=True)
    yield sql.insert(companions.kept())
    if routing.entries and sql.lasting_journal:
        rejected = routing.entries.where("_won AND _rejected")
        yield sql.lasting_journal.insert(companions.explicit(rejected))


def audited(sql: Statements, companions: Companions) -> Iterator[str]:
    """Each audit is a query that fails, with the audit's name, if there is an offender."""
    table = sql.table
    for audit in (audit for audit in companions.audits if audit.blocking):
        offenders = sql.sql(companions.explicit(audit.query))
        yield failing(sql, offenders, f"the audit {audit.name} fails")
    if table.routing:
        yield f"DROP TABLE {VERDICTS}"
    if table.scorecard and sql.lasting_journal:
        yield f"INSERT INTO {sql.lasting_journal.name} SELECT * FROM {sql.name}"
