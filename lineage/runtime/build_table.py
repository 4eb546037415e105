"""Bringing a table that has a query up to date."""

from lineage.compiler.audit_queries import Companions
from lineage.compiler.dependencies import checksum
from lineage.compiler.incoming_rows import groupings
from lineage.compiler.merged_rows import rows_before_merging
from lineage.compiler.statements import Statements
from lineage.db.changes import CreateAs, Drop, Update
from lineage.model import TableKind
from lineage.model.quality import KEY_FAULT, RECORDED_AT
from lineage.model.table import MERGED
from lineage.runtime.bookkeeping.accounts import NULL_GROUP_KEY
from lineage.runtime.bookkeeping.outside_edits import seal
from lineage.runtime.context import Context, Counts
from lineage.runtime.key_checks import Rejections, admit, rejected_as, require_valid
from lineage.runtime.route_rows import complete_scorecard, out_of_tolerance, require_passing, route
from lineage.runtime.steps import Step

_EARLIER = "_lineage_earlier"


def build(context: Context, step: Step, *, is_read: bool) -> None:
    """Fill the table again if its inputs have changed. `is_read` says that another reads it."""
    sql, engine = step.sql, context.engine
    input_state = context.states.of_inputs(step.table)
    is_asked = context.request.concerns(step.table.name)
    if not (step.loses_rows or is_asked or _is_stale(context, sql, input_state)):
        return
    for member in sql.members:
        context.objects.note_written(member)
    if step.table.routing:
        route(context, sql, input_state, is_new=step.creates)
        for member in filter(None, (sql, sql.lasting_journal)):
            _seal(context, member)
        return
    rejections = Rejections()
    if sql.kind == TableKind.TABLE:
        if not step.creates:
            set_dates_aside(context, sql)
            for member in sql.members:
                context.objects.empty(member)
        rejections = admit(engine, sql, engine.apply, is_empty=True)
        _restore_dates(context, sql)
    else:
        _check_view(context, step, is_read)
    companions = Companions(step.table, context.project)
    require_passing(engine, sql, companions, companions.audits)
    if step.table.scorecard and sql.lasting_journal:
        complete_scorecard(context, sql)
        _seal(context, sql.lasting_journal)
    kept = engine.count(sql.name)
    context.account(step.table, {"": _counts(context, sql, kept, rejections)})
    for member, rows in zip(sql.members, (kept, rejections.total()), strict=False):
        context.book(member.table, rows, input_state)
        if member.kind == TableKind.TABLE:
            _seal(context, member)


def _seal(context: Context, sql: Statements) -> None:
    seal(context.ledger, sql)
    context.states.note_drift(sql.table, 0)


def _counts(context: Context, sql: Statements, kept: int, rejections: Rejections) -> Counts:
    counts = {(rejected_as(sql.table), reason): n for (_, reason), n in rejections.items()}
    arrived, dropped = kept + rejections.total(), 0
    for grouping in groupings(sql.incoming):
        ((rows, grouped),) = context.engine.rows(sql.sql(grouping.counts))
        arrived = grouped if grouping.is_whole else arrived
        dropped += rows - grouped
    counts |= {("dropped", NULL_GROUP_KEY): dropped} if dropped else {}
    if sql.table.query and (every_row := rows_before_merging(sql.table.query)):
        explicit = Companions(sql.table, context.project).explicit(every_row)
        ((rows,),) = context.engine.rows(sql.sql(explicit))
        counts |= {("dropped", MERGED): rows - arrived} if rows > arrived else {}
        arrived = rows
    counts |= out_of_tolerance(context, sql)
    return counts | {("in", ""): arrived + dropped, ("kept", ""): kept}


def _is_stale(context: Context, sql: Statements, input_state: str) -> bool:
    tables = context.ledger.tables
    if tables[sql.table.name].input_state != input_state:
        return True
    if (journal := sql.table.lasting_journal) and journal not in tables:
        return True
    return sql.kind == TableKind.TABLE and any(
        context.engine.count(member.name) < tables[member.table.name].row_count
        for member in sql.members
    )


def _check_view(context: Context, step: Step, is_read: bool) -> None:
    sql, engine = step.sql, context.engine
    if sql.kind == TableKind.MATERIALIZED_VIEW and not step.creates:
        context.objects.loosen(sql)
        engine.apply(f"REFRESH MATERIALIZED VIEW {sql.name}")
    if sql.kind == TableKind.VIEW and not is_read:
        engine.digest(sql.name)  # a value that cannot be computed stops the run, not a later reader
    require_valid(engine, sql)


def set_dates_aside(context: Context, sql: Statements) -> None:
    """Before a journal is emptied or dropped: a row keeps the time when it was first journaled."""
    journal, objects = sql.journal, context.objects
    if not journal or RECORDED_AT not in journal.table.by_name:
        return
    identifying = _identifying(sql)
    if {RECORDED_AT, *identifying} <= objects.columns_held(journal.table.name):
        identity = context.engine.hash_sql(sql.names_sql(identifying))
        dates = (
            f"SELECT {identity} AS _lineage_row, MIN({RECORDED_AT}) AS _lineage_first "
            f"FROM {journal.name} GROUP BY 1"
        )
        aside = objects.set_aside[sql.table.name] = f"{_EARLIER}_{checksum(sql.name)[:8]}"
        context.engine.apply(CreateAs(aside, dates, temporary=True))


def _restore_dates(context: Context, sql: Statements) -> None:
    if sql.journal and (aside := context.objects.set_aside.pop(sql.table.name, None)):
        same = f"_lineage_row = {context.engine.hash_sql(sql.names_sql(_identifying(sql)))}"
        dating = Update(sql.journal.name, {RECORDED_AT: "_lineage_first"}, same, beside=aside)
        context.engine.apply(dating, Drop(aside))


def _identifying(sql: Statements) -> list[str]:
    references = (name for key in sql.table.foreign_keys for name in key.columns)
    named = {*sql.incoming.origin, *sql.table.primary_key, *references, KEY_FAULT[0]}
    return [name for name in sql.members[-1].table.by_name if name in named]
