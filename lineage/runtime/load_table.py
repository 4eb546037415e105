"""Appending files to a Bronze table."""

import codecs
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate, combinations

from lineage.compiler import key_queries
from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.db.change_statements import CreateAs, Delete, Drop
from lineage.encoding import UTF_8
from lineage.ingest import DataFile, Summary
from lineage.ingest.match_columns import record_columns
from lineage.ingest.typed_batches import unordered_digest
from lineage.model import LineageError, Location, Table, fault
from lineage.model.loading import Doubt
from lineage.runtime.bookkeeping.accounts import ENCODING, NULL_TEXT
from lineage.runtime.bookkeeping.ledger import FileEntry
from lineage.runtime.bookkeeping.outside_edits import (
    allow_missing,
    allowed_missing,
    note_rows,
    noting_change,
    refuse_updates,
)
from lineage.runtime.context import Context
from lineage.runtime.key_checks import Rejections, admit, rejected_as, require_parents
from lineage.runtime.reject_journal import count_replayed
from lineage.runtime.steps import Step
from lineage.runtime.stream_files import Content, FileDelivery, copy_fault, deliveries
from lineage.sql import trees
from lineage.sql.fingerprints import checksum

_GROUP_BYTES = 8 << 20


def unload(context: Context, step: Step) -> None:
    """Remove the rows that the step loads again."""
    sql = step.sql
    for member in sql.members:
        if step.starts_over:
            context.objects.empty(member)
            context.changed.add(member.table.name)
        elif not step.creates:
            _require_all_rows(context, member)
    if step.replaced:
        _remove_files(context, sql, step.replaced)
    if step.in_place_of:
        digests = {file.name: content.digest for file, content in step.files.items()}
        deliveries(
            context.ledger, step.table, {n: digests[n] for n in step.in_place_of}, step.in_place_of
        )


def set_rows_aside(context: Context, step: Step) -> None:
    """Before a table that moves its rows is dropped."""
    ledger = context.ledger
    for member in step.sql.members:
        name = member.table.name
        aside = context.objects.set_aside[name] = f"_lineage_moved_{checksum(name)[:8]}"
        context.engine.hold(member.name)
        context.engine.apply(CreateAs(aside, f"SELECT * FROM {member.name}", temporary=True))
        step.moved_entries += (ledger.tables[name], *ledger.files.get(name, {}).values())


def restore_rows(context: Context, step: Step) -> None:
    """After it is created again. They are the same rows, so no table that reads them is stale."""
    ledger = context.ledger
    for entry in step.moved_entries:
        if isinstance(entry, FileEntry):
            ledger.add([entry])
        else:
            ledger.put(replace(entry, definition=ledger.tables[entry.name].definition))
    for member in step.sql.members:
        aside = context.objects.set_aside.pop(member.table.name)
        columns = member.incoming.columns(None, member.table.by_name)
        rows = trees.typed_select(columns, trees.table_node(None, aside))
        context.engine.apply(member.insert(rows), Drop(aside))
        note_rows(ledger, member)


def load(context: Context, step: Step, *, incremental: bool) -> None:
    sql, table = step.sql, step.table
    input_state = context.states.of_inputs(table)
    if context.ledger.tables[table.name].input_state != input_state:
        require_parents(
            context.engine, sql, key_queries.checked_foreign_keys(table, context.project)
        )
        context.ledger.put(replace(context.ledger.tables[table.name], input_state=input_state))
    if step.creates:
        for member in sql.members:
            context.book(member.table, 0)
    if incremental:
        _append_and_commit(context, step, list(step.files))
    elif step.files:
        _append(context, step, step.files, {})
    if step.files and allowed_missing(context.ledger, table.name):
        _allow_missing_rows(context, sql)


def _require_all_rows(context: Context, sql: Statements) -> None:
    missing = context.ledger.tables[sql.table.name].row_count - context.engine.count(sql.name)
    if missing > 0 and missing > count_replayed(context, sql):
        raise fault(
            f"{sql.table.name} lacks {missing:,} of the rows that were loaded into it",
            sql.table.location,
            "load them again with --reset",
        )
    if missing > 0:
        _allow_missing_rows(context, sql)


def _allow_missing_rows(context: Context, sql: Statements) -> None:
    ledger, name = context.ledger, sql.table.name
    ours = sql.is_from(["", *ledger.files.get(name, ())])
    held = context.engine.count_rows(f"{sql.name} WHERE {ours}")
    allow_missing(ledger, sql, max(ledger.tables[name].row_count - held, 0), ours)


def _remove_files(context: Context, sql: Statements, names: list[str]) -> None:
    table, engine = sql.table, context.engine
    loaded = context.ledger.files[table.name]
    engine.hold(sql.name)
    for name in names:
        added = engine.count_rows(f"{sql.name} WHERE {sql.is_from([name])}") - loaded[name].kept
        if added > 0:
            raise fault(
                f"{table.name} has {added:,} more rows under this FILE than were loaded, "
                "and replacing the file would lose them",
                Location(name),
                "give the rows that other clients added another FILE",
            )
    refuse_updates(context.ledger, table.name, sql.name, table.location, sql.is_from(loaded))
    context.objects.release(table.name)
    condition = sql.is_from(names)
    with noting_change(context.ledger, sql, condition):
        engine.apply(Delete(sql.name, condition))
    if journal := sql.journal:
        journaled = engine.count_rows(f"{journal.name} WHERE {condition}")
        with noting_change(context.ledger, journal, condition):
            engine.apply(Delete(journal.name, condition))
        context.book_added(journal.table, -journaled)
    for name in names:
        context.book_added(table, -loaded[name].kept)
        context.ledger.remove(loaded[name])


def _append_and_commit(context: Context, step: Step, files: Sequence[DataFile]) -> None:
    """Small files share a commit, which costs more than loading one.

    If such a group fails or is interrupted, the files that were read to their end are loaded again.
    """
    ledger, name = context.ledger, step.table.name
    done, most = 0, 1
    while done < len(files):
        sizes = accumulate(file.size for file in files[done : done + most])
        count = max(sum(size <= _GROUP_BYTES for size in sizes), 1)
        group = {file: step.files[file] for file in files[done : done + count]}
        read: dict[DataFile, Summary] = {}
        entries = dict(ledger.tables), dict(ledger.files.get(name, {}))
        try:
            with context.engine.attempt() if count > 1 else nullcontext():
                _append(context, step, group, read)
        except (LineageError, KeyboardInterrupt):
            if count > 1:
                ledger.tables.update(entries[0])
                ledger.files[name] = entries[1]
                _append_and_commit(context, step, list(read))
            raise
        done += count
        most = max(done // 2, 1) if context.objects.commit() and context.engine.can_undo else 1


def _append(
    context: Context, step: Step, files: Mapping[DataFile, Content], read: dict[DataFile, Summary]
) -> None:
    """The files are judged together, which costs one look at the stored keys. Fills `read`."""
    engine, sql, table = context.engine, step.sql, step.table
    for member in sql.members:
        engine.hold(member.name)
    before = [engine.count(member.name) for member in sql.members]
    delivery = FileDelivery(context, table, files, read)
    # A new row may set the flag of any stored one.
    touched = "TRUE" if table.validation.duplicate_flag else sql.is_from(f.name for f in files)
    with ExitStack() as notes:
        for member in sql.members:
            notes.enter_context(noting_change(context.ledger, member, touched))
        rejections = admit(
            engine,
            sql,
            partial(engine.receive, FILE_ROWS, delivery),
            is_empty=before[0] == 0,
        )
    _book_files(context, table, files, read, rejections)
    refuse_sorted_copies(context, sql, files, step.present)
    rows = sum(summary.rows for summary in read.values())
    due = rows - rejections.total(), rejections.total()
    for member, count, added in zip(sql.members, before, due, strict=False):
        stored = engine.count(member.name) - count
        if stored != added:
            message = f"{member.table.name} was sent {added:,} rows, but took {stored:,}"
            raise fault(message, table.location, "remove the trigger or rule that changes its rows")
        context.book_added(member.table, added)


def _book_files(
    context: Context,
    table: Table,
    files: Mapping[DataFile, Content],
    read: Mapping[DataFile, Summary],
    rejections: Rejections,
) -> None:
    entries, accounts, run = [], {}, context.ledger.run
    for file, (rows, records_hash, dropped, encoding, nulls) in read.items():
        own = {reason: count for (name, reason), count in rejections.items() if name == file.name}
        kept = rows - sum(own.values())
        counts = {("in", ""): rows + sum(dropped.values()), ("kept", ""): kept}
        counts |= {("dropped", reason): count for reason, count in dropped.items()}
        counts |= {(rejected_as(table), reason): count for reason, count in own.items()}
        counts |= {(NULL_TEXT, column): count for column, count in nulls.items()}
        if codecs.lookup(encoding).name.removesuffix("-sig") != UTF_8:
            counts[ENCODING, encoding] = rows
        accounts[file.name] = counts
        entries.append(
            FileEntry(table.name, file.name, files[file].digest, records_hash, kept, run)
        )
    context.ledger.add(entries)
    context.account(table, accounts)


def refuse_sorted_copies(
    context: Context, sql: Statements, new: Collection[DataFile], present: Sequence[DataFile]
) -> None:
    """Files are read again only if they gave as many rows, and the same ones."""
    loaded, names = context.ledger.files[sql.table.name], record_columns(sql.table)
    files = {file.name: file for file in present if file.name in loaded}
    counts = Counter(loaded[name].kept for name in files)
    doubted = {loaded[file.name].kept for file in new if Doubt.REPEATS not in file.accepted}
    listed = [n for n in files if (kept := loaded[n].kept) in doubted and kept > 1 < counts[kept]]
    if not (listed and names):
        return
    outputs = f"{sql.file_column}, SUM({context.engine.hash_sql(sql.names_sql(names))})"
    query = f"SELECT {outputs} FROM {sql.name} WHERE {sql.is_from(listed)} GROUP BY 1"
    totals: dict[str, object] = dict(context.engine.rows(query))
    alike: dict[object, list[DataFile]] = {}
    for name in sorted(listed, key=lambda name: files[name] in new):
        alike.setdefault(totals.get(name), []).append(files[name])
    for group in (group for group in alike.values() if group[1:] and group[-1] in new):
        digests = {file: unordered_digest(file, sql.table) for file in group}
        for first, file in combinations(group, 2):
            if file in new and digests[first] == digests[file]:
                raise copy_fault(file, first.name, sql.table)
