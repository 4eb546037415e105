"""One script that builds the model in an empty database."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.checks import Check, audits_of, blocking_checks, key_checks
from lineage.compiler.incoming_rows import as_text
from lineage.compiler.indexes_and_triggers import REFERENCE, attachments, can_be_declared, declares
from lineage.compiler.rule_statements import RuleStatements
from lineage.compiler.statements import (
    JUDGED,
    Statements,
    clashing_tables,
    has_statements,
    in_order,
)
from lineage.compiler.working_tables import Deleted, Matched, StepStatements, last_uses
from lineage.db.change_statements import Change, CreateAs, CreateIndex, Drop, SetNotNull
from lineage.model import Diagnostics, Project, TableKind
from lineage.sql import trees
from lineage.sql.parse.parser import sql as template
from lineage.targets.write_artifacts import Artifact
from lineage.transpile import Support, get_dialect, native


def artifacts(project: Project, dialect_name: str) -> list[Artifact]:
    dialect, diagnostics = get_dialect(dialect_name, project), Diagnostics()
    diagnostics.add(*clashing_tables(dialect))
    sections: dict[Statements, list[str]] = {}
    drops: dict[str, list[Drop]] = {}
    for working, name in last_uses(project).items():
        drops.setdefault(name, []).append(Drop(working))
    references: list[str] = []
    for table in filter(has_statements, project.tables.values()):
        with diagnostics.collecting():
            step = StepStatements(table, dialect) if table.name in project.script_steps else None
            sql = step.sql if step else Statements(table, dialect)
            changes = _of_step(step) if step else _section(sql, references)
            sections[sql] = list(_runnable(sql, (*changes, *drops.get(table.name, ()))))
    diagnostics.settle(project.texts)

    supports = dialect.support()
    schemas = [support.schema for support in supports if support.kind != "extension"]
    stored = (sql for sql in sections if sql.table.name not in project.script_steps)
    schemas += [member.table.schema for sql in stored for member in sql.members]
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


def _runnable(sql: Statements, changes: Iterable[Change | Check]) -> Iterator[str]:
    """Without what the engine lacks. `_undeclared_checks` makes up for its constraints."""
    for change in changes:
        if isinstance(change, Check):
            yield failing(sql, change)
        elif isinstance(change, CreateAs) and not sql.traits.temporary_tables:
            yield str(replace(change, temporary=False))
        elif sql.traits.constraints or not isinstance(change, (CreateIndex, SetNotNull)):
            yield str(change)


def _of_step(step: StepStatements) -> Iterator[Change | Check]:
    for action in (one for one in step.actions if not isinstance(one, Deleted)):
        check = action.check if isinstance(action, Matched) else action
        at = step.step.statement.location
        yield (
            replace(check, problem=f"{at}: {check.problem}") if isinstance(check, Check) else check
        )


def _section(sql: Statements, references: list[str]) -> Iterator[Change | Check]:
    """Foreign keys go to `references`, for the end, since they may point at later tables."""
    attached = [attachment for member in sql.members for attachment in attachments(member)]
    references += (str(s) for a in attached if a.kind == REFERENCE for s in a.create)
    created = filter(None, (*sql.members, sql.lasting_journal))
    yield from (statement for member in created for statement in member.create)
    yield from (s for a in attached if a.before_loading for s in a.create)
    if sql.table.query:
        yield from _fill(sql)
        yield from _undeclared_checks(sql, foreign=False)
        references += (failing(sql, check) for check in _undeclared_checks(sql, foreign=True))
        if not sql.table.ruleset:
            yield from blocking_checks(sql.rule_queries, audits_of(sql.rule_queries))
        if sql.table.history and sql.lasting_journal:
            yield sql.append_to(sql.lasting_journal)
    later = (a for a in attached if not a.before_loading and a.kind != REFERENCE)
    yield from (statement for attachment in later for statement in attachment.create)


def _fill(sql: Statements) -> Iterable[Change | Check]:
    if sql.kind != TableKind.TABLE:
        return []
    if sql.table.ruleset:
        return RuleStatements(sql).first_fill()
    if sql.table.validation.action == "stop":
        return [sql.insert_unchecked]
    return [sql.judge(sql.incoming.complete(sql.source())), *sql.route(), Drop(JUDGED)]


def _undeclared_checks(sql: Statements, *, foreign: bool) -> Iterator[Check]:
    """Those of the foreign keys, which must wait for all tables, or else the others."""
    is_table = sql.kind == TableKind.TABLE
    has_keys = sql.traits.foreign_keys if foreign else sql.traits.constraints
    for check in key_checks(sql.table, sql.dialect):
        is_declared = (
            is_table
            and has_keys
            and (not check.key or can_be_declared(sql.dialect.project, check.key))
        )
        if one := check.constraint:
            is_declared = one.validated and declares(sql, one)
        if bool(check.key) == foreign and not is_declared:
            yield check


def failing(sql: Statements, check: Check) -> str:
    """A query that fails if there are offenders: it casts the check's message to a number."""
    has_any = template("COUNT(*) > 0")
    text = trees.literal(f"{check.problem}; offending rows: ")
    message = native(exp.DPipe(this=text, expression=as_text(trees.count_rows())))
    # Spark computes the select list before HAVING.
    failure = native(exp.cast(trees.when(has_any, message), exp.DType.INT))
    query = trees.select({"failure": failure}, trees.aliased(check.offenders, "offenders"))
    return sql.sql(query.having(has_any.copy(), copy=False))
