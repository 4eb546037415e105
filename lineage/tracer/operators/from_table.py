"""Planning a model's tables: their queries, and the key checks and journals around them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.dependencies import upstream
from lineage.compiler.incoming_rows import Incoming, stored_kind
from lineage.model import Project, Table, TableKind
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.model.loading import FileName, FileSource, RecordNumber
from lineage.model.quality import FILE, RECORD
from lineage.sql import trees
from lineage.sql.annotations import set_type
from lineage.tracer.operators.base import Definition, Rows
from lineage.tracer.operators.column_variables import Stability, Variable, stability, variable_for
from lineage.tracer.operators.from_query import plan_query
from lineage.tracer.operators.kinds import Filter, Judged, Opaque, Projection
from lineage.tracer.operators.query_scope import Scope, Unplannable, source_of

KEY_CHECKS = "key checks"


def plan_tables(project: Project, names: Iterable[str]) -> dict[str, Definition]:
    """The definitions of these tables and of all that they need, in the project's order."""
    definitions: dict[str, Definition] = {}
    ranks = count(1)
    scope = Scope(project, definitions.__getitem__, plan_query, ranks.__next__)
    wanted = upstream(names, project)
    wanted |= {
        t.lasting_journal or n for n, t in project.tables.items() if n in wanted and t.routing
    }
    for table in (table for name, table in project.tables.items() if name in wanted):
        outputs = {column.name: Variable(column.stored_type) for column in table.columns}
        is_stored = stored_kind(table) != TableKind.VIEW
        definition = definitions[table.name] = Definition(outputs, table, is_stored=is_stored)
        if table.query:
            definition.rows, definition.outputs = _plan_table(table, scope)
            definition.loose = definition.rows.loose and not is_stored
        definition.rank = next(ranks)
    return definitions


def _plan_table(table: Table, scope: Scope) -> tuple[Rows, dict[str, Variable]]:
    try:
        return _plan_rows(table, scope)
    except Unplannable as reason:
        origin = scope.project.tables[table.journal_of or table.name]
        sources = tuple(source_of(scope.definition_of(name)) for name in tables_read(origin))
        outputs = {column.name: Variable(column.stored_type) for column in table.columns}
        is_volatile = bool(origin.query and stability(origin.query) == Stability.VOLATILE)
        return Opaque(sources, tuple(outputs.values()), str(reason), is_volatile), outputs


def tables_read(table: Table) -> list[str]:
    reads = (*table.row_reads, *(read for column in table.columns for read in column.reads))
    return sorted({read.table for read in reads} - {table.name})


def _plan_rows(table: Table, scope: Scope) -> tuple[Rows, dict[str, Variable]]:
    checked = scope.project.tables[table.journal_of or table.name]
    if is_history(table, scope.project):
        raise Unplannable("keeps the counts of earlier runs, whose rows may be gone")
    if any(read.table == table.name for read in table.row_reads):
        raise Unplannable("reads its own table")
    incoming = Incoming(checked, scope.project)
    planned = plan_query(incoming.complete(incoming.query()), scope)
    named = dict(zip(incoming.types, planned.outputs, strict=True))
    if checked.validation.action == "stop":
        return planned.rows, {name: named[name] for name in table.by_name}
    if planned.rows.loose or any(
        named[name].stability == Stability.VOLATILE for name in checked.primary_key
    ):
        raise Unplannable("checks keys that change each time they are computed")
    file, record = (incoming.types[name] if name else TEXT for name in incoming.origin)
    types = {
        key_queries.REASON: TEXT,
        key_queries.KEPT[0]: file,
        key_queries.KEPT[1]: record,
        key_queries.DUPLICATED: BOOLEAN,
    }
    verdict = {name: Variable(datatype) for name, datatype in types.items()}
    judged = Judged(planned.rows, incoming, named, verdict)
    reason = verdict[key_queries.REASON].node()
    row: dict[str, exp.Expr] = {name: named[name].node() for name in checked.by_name}
    if table.journal_of:
        told = [verdict[name].node() for name in (key_queries.REASON, *key_queries.KEPT)]
        row, passes = key_queries.journal_values(incoming, row, told), trees.is_set(reason)
    else:
        passes = trees.is_null(reason)
        had_duplicates = verdict[key_queries.DUPLICATED].node()
        for name, flagged in key_queries.flagged_values(incoming, None).items():
            flagged = trees.substitute(flagged, {n: named[n].node() for n in checked.by_name})
            value = trees.case((had_duplicates.copy(), flagged), otherwise=row[name])
            row[name] = set_type(value, incoming.types[name])
    outputs = {name: variable_for(value) for name, value in row.items()}
    values = {outputs[name]: value for name, value in row.items()}
    return Projection(Filter(judged, (passes,), KEY_CHECKS), values), outputs


_SOURCES: dict[str, FileSource] = {FILE: FileName(), RECORD: RecordNumber()}


def with_loaded_rejects(project: Project) -> Project:
    """Each such journal as a table that was loaded, just before the table that reads it back."""
    tables: dict[str, Table] = {}
    for table in project.tables.values():
        if table.routing and (name := table.lasting_journal):
            journal = project.tables[name]
            columns = (
                replace(one, source=_SOURCES.get(one.name), derivations=())
                for one in journal.columns
            )
            tables[name] = replace(journal, columns=tuple(columns), query=None, row_rules=())
        tables.setdefault(table.name, table)
    return replace(project, tables=tables)


def is_history(table: Table, project: Project) -> bool:
    return bool(table.journal_of and project.tables[table.journal_of].scorecard)
