"""One script that builds the model in an empty database."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from lineage.compiler.attachments import FOREIGN_KEY, attachments
from lineage.compiler.audits import Companions
from lineage.compiler.changes import Change, CreateAs, CreateIndex, Drop, SetNotNull
from lineage.compiler.dialects import Support, get_dialect
from lineage.compiler.names import clashing_tables
from lineage.compiler.ordering import has_statements, in_order
from lineage.compiler.statements import JUDGED, Statements
from lineage.compiler.targets import Artifact
from lineage.compiler.targets.sql.checks import undeclared_checks
from lineage.compiler.targets.sql.quality import audited, routed
from lineage.model import Diagnostics, Project, TableKind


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
    references += (str(s) for a in attached if a.kind == FOREIGN_KEY for s in a.create)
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
    later = (a for a in attached if not a.before_loading and a.kind != FOREIGN_KEY)
    yield from (statement for attachment in later for statement in attachment.create)


def _fill(sql: Statements) -> list[Change]:
    if sql.table.validation.action == "stop":
        return [sql.insert_unchecked]
    return [sql.judge(sql.incoming.complete(sql.source())), *sql.route(), Drop(JUDGED)]
