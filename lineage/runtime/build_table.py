"""Bringing a table that has a query up to date."""

from sqlglot import exp

from lineage.compiler.checks import audits_of, blocking_checks
from lineage.compiler.incoming_rows import groupings
from lineage.compiler.merged_rows import rows_before_merging
from lineage.compiler.statements import Statements
from lineage.db.change_statements import CreateAs, Drop, Update
from lineage.model import LineageError, TableKind, fault
from lineage.model.quality import KEY_FAULT, RECORDED_AT
from lineage.model.table import MERGED
from lineage.runtime.apply_rules import apply_rules, extend_history, out_of_tolerance
from lineage.runtime.bookkeeping.accounts import NULL_GROUP_KEY
from lineage.runtime.bookkeeping.outside_edits import has_row_hash, note_rows
from lineage.runtime.context import Context, Counts
from lineage.runtime.explain_failure import require_passing
from lineage.runtime.key_checks import Rejections, admit, rejected_as, require_valid
from lineage.runtime.steps import Step
from lineage.sql import trees
from lineage.sql.fingerprints import checksum

DELETED = "deleted"
"""The reason under which an account counts the rows that statements took out."""
_EARLIER, _ROW, _FIRST = "_lineage_earlier", "_lineage_row", "_lineage_first"


def build(context: Context, step: Step, *, is_read: bool) -> None:
    """Fill the table again if its inputs have changed. `is_read` says that another reads it."""
    sql, engine = step.sql, context.engine
    input_state = context.states.of_inputs(step.table)
    is_asked = context.request.concerns(step.table.name)
    if not (step.loses_rows or is_asked or _is_stale(context, sql, input_state)):
        return
    context.script_steps.prepare(step.table.name)
    if step.table.ruleset:
        apply_rules(context, sql, input_state, is_new=step.creates, starts_over=step.loses_rows)
        for member in filter(None, (sql, sql.lasting_journal)):
            context.states.note_filled(member)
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
    require_passing(engine, sql, blocking_checks(sql.rule_queries, audits_of(sql.rule_queries)))
    if sql.lasting_journal:
        extend_history(context, sql)
        context.states.note_filled(sql.lasting_journal)
    kept = engine.count(sql.name)
    context.account(step.table, {"": _counts(context, sql, kept, rejections)})
    for member, rows in zip(sql.members, (kept, rejections.total()), strict=False):
        context.book(member.table, rows, input_state)
        if member.kind == TableKind.TABLE:
            context.states.note_filled(member)


def _counts(context: Context, sql: Statements, kept: int, rejections: Rejections) -> Counts:
    counts = {(rejected_as(sql.table), reason): n for (_, reason), n in rejections.items()}
    arrived, dropped = kept + rejections.total(), 0
    for grouping in groupings(sql.incoming):
        ((rows, grouped),) = context.engine.rows(sql.sql(grouping.counts))
        arrived = grouped if grouping.is_whole else arrived
        dropped += rows - grouped
    counts |= {("dropped", NULL_GROUP_KEY): dropped} if dropped else {}
    if sql.table.query and (every_row := rows_before_merging(sql.table.query)):
        rows = context.engine.value(sql.sql(sql.rule_queries.explicit(every_row)))
        counts |= {("dropped", MERGED): rows - arrived} if rows > arrived else {}
        arrived = rows
    if deleted := context.script_steps.deleted[sql.table.name]:
        counts["dropped", DELETED], arrived = deleted, arrived + deleted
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
        context.objects.drop_indexes(sql)
        engine.apply(f"REFRESH MATERIALIZED VIEW {sql.name}")
    if sql.kind == TableKind.VIEW and not is_read:
        engine.digest(sql.name)  # a value that cannot be computed stops the run, not a later reader
    require_valid(engine, sql)


def set_dates_aside(context: Context, sql: Statements) -> None:
    """Before a journal is emptied or dropped: a row keeps the time when it was first journaled."""
    journal, objects = sql.journal, context.objects
    if not journal or RECORDED_AT not in journal.table.by_name:
        return
    if {RECORDED_AT, *_identifying(sql)} <= objects.columns_held(journal.table.name):
        values = {_ROW: _row_hash(context, sql), _FIRST: exp.Min(this=trees.column(RECORDED_AT))}
        dates = trees.grouped(trees.select(values, trees.stored(journal.table)), [trees.literal(1)])
        aside = objects.set_aside[sql.table.name] = f"{_EARLIER}_{checksum(sql.name)[:8]}"
        context.engine.apply(CreateAs(aside, sql.sql(dates), temporary=True))


def _restore_dates(context: Context, sql: Statements) -> None:
    if sql.journal and (aside := context.objects.set_aside.pop(sql.table.name, None)):
        same = trees.equals(trees.column(_ROW), _row_hash(context, sql))
        dating = sql.update(sql.journal.name, {RECORDED_AT: trees.column(_FIRST)}, same, "", aside)
        context.engine.apply(dating, Drop(aside))


def _row_hash(context: Context, sql: Statements) -> exp.Expr:
    return exp.var(context.engine.hash_sql(sql.names_sql(_identifying(sql))))


def _identifying(sql: Statements) -> list[str]:
    references = (name for key in sql.table.foreign_keys for name in key.columns)
    named = {*sql.incoming.origin, *sql.table.primary_key, *references, KEY_FAULT[0]}
    return [name for name in sql.members[-1].table.by_name if name in named]


_FORMULAS = "formulas"
"""The note that says by which SQL a loaded table's generated columns were computed."""


def recheck_stored_rows(context: Context, step: Step) -> None:
    """Stop at another client's row that breaks a key, and bring generated columns up to date."""
    sql, ledger = step.sql, context.ledger
    if sql.kind != TableKind.TABLE or not context.engine.is_shared:
        return
    for member in sql.with_journals:
        if member.table.name in ledger.tables and not has_row_hash(ledger, member.table.name):
            note_rows(ledger, member)
    is_edited = bool(context.states.edits_hash(step.table))
    if not sql.traits.generated_columns:
        _compute_again(context, sql, is_edited)
    try:
        if is_edited:
            require_valid(context.engine, sql)
    except LineageError as error:
        found = error.diagnostics[0]
        message = f"after another client's changes, {found.message}"
        raise fault(message, found.location, "mend or delete that client's row") from None


def _compute_again(context: Context, sql: Statements, is_edited: bool) -> None:
    """Another client may have changed what they read, or our SQL for them may have been mended."""
    table, ledger = sql.table, context.ledger
    if not (sql.incoming.generated and (table.loading or is_edited)):
        return
    plain = [name for name in table.by_name if name not in sql.incoming.generated]
    held = sql.incoming.columns("held", plain)
    values = {
        sql.dialect.identifier(name): sql.sql(trees.substitute(value, held))
        for name, value in sql.incoming.generated.items()
    }
    if ledger.note(_FORMULAS, table.name) == checksum(values) and not is_edited:
        return
    ledger.set_note(_FORMULAS, table.name, checksum(values))
    differs = " OR ".join(f"held.{name} IS DISTINCT FROM ({v})" for name, v in values.items())
    update = Update(sql.name, values, differs, "held")
    if context.engine.rows(update.probe):
        context.engine.apply(update)
        context.book_added(table, 0)
        context.states.forget(table)
        if not is_edited:
            note_rows(ledger, sql)
