"""Appending files to a Bronze table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from lineage.compiler import keys, trees
from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.model import Location, fault
from lineage.runtime.bookkeeping.ledger import AccountEntry, FileEntry
from lineage.runtime.bookkeeping.load_numbers import deliveries
from lineage.runtime.bookkeeping.outside_edits import refuse_updates, sealing
from lineage.runtime.context import Context, rejected_as
from lineage.runtime.files import DataFile, Reading, Summary, read_file
from lineage.runtime.filling.key_checks import admit, require_parents
from lineage.runtime.planning.planner import Content, Step, stamp
from lineage.runtime.quality.routing import count_replayed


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


def load(context: Context, step: Step) -> None:
    sql, table = step.sql, step.table
    input_state = context.states.of_inputs(table)
    if context.ledger.tables[table.name].input_state != input_state:
        require_parents(context.engine, sql, keys.checked_foreign_keys(table, context.project))
        context.ledger.put(replace(context.ledger.tables[table.name], input_state=input_state))
    if step.creates:
        for member in sql.members:
            context.update(member.table)
    if context.incremental:
        for file, content in step.files.items():
            _append(context, sql, {file: content})
            context.objects.commit()
    elif step.files:
        _append(context, sql, step.files)


def _require_all_rows(context: Context, sql: Statements) -> None:
    missing = context.ledger.tables[sql.table.name].row_count - context.engine.count(sql.name)
    if missing > 0 and missing > count_replayed(context, sql):
        raise fault(
            f"{sql.table.name} lacks {missing:,} of the rows that were loaded into it",
            sql.table.location,
            "load them again with --reset",
        )


def _remove_files(context: Context, sql: Statements, names: list[str]) -> None:
    table, engine = sql.table, context.engine
    loaded = context.ledger.files[table.name]
    engine.hold(sql.name)
    for name in names:
        added = engine.count(f"{sql.name} WHERE {_is_from(sql, [name])}") - loaded[name].kept
        if added > 0:
            raise fault(
                f"{table.name} has {added:,} more rows under this FILE than were loaded, "
                "and replacing the file would lose them",
                Location(name),
                "give the rows that other clients added another FILE",
            )
    refuse_updates(context.ledger, table.name, sql.name, table.location, _is_from(sql, loaded))
    context.objects.release(table.name)
    with sealing(context.ledger, sql, _is_from(sql, names)):
        engine.execute(f"DELETE FROM {sql.name} WHERE {_is_from(sql, names)}")
    for name in names:
        context.update(table, -loaded[name].kept)
        context.ledger.remove(loaded[name])


def _is_from(sql: Statements, files: Iterable[str]) -> str:
    names = ", ".join(sql.sql(trees.text(name)) for name in files)
    return f"{sql.names_sql([sql.incoming.origin[0] or ''])} IN ({names})"


def _append(context: Context, sql: Statements, files: Mapping[DataFile, Content]) -> None:
    """The files are judged together, which costs one look at the stored keys."""
    engine, table = context.engine, sql.table
    for member in sql.members:
        engine.hold(member.name)
    before = [engine.count(member.name) for member in sql.members]
    delivery = _Delivery(context, sql, files)
    # A new row may set the flag of any stored one.
    touched = "TRUE" if table.validation.duplicate_flag else _is_from(sql, (f.name for f in files))
    with ExitStack() as seals:
        for member in sql.members:
            seals.enter_context(sealing(context.ledger, member, touched))
        rejections = admit(
            engine,
            sql,
            lambda statement: engine.receive(FILE_ROWS, delivery, statement),
            is_empty=before[0] == 0,
        )
    entries: list[FileEntry] = []
    accounts: list[AccountEntry] = []
    for file, (rows, records_hash, dropped) in delivery.read.items():
        own = {reason: count for (name, reason), count in rejections.items() if name == file.name}
        kept = rows - sum(own.values())
        counts = {("in", ""): rows + sum(dropped.values()), ("kept", ""): kept}
        counts |= {("dropped", reason): count for reason, count in dropped.items()}
        counts |= {(rejected_as(table), reason): count for reason, count in own.items()}
        accounts += context.account(sql, file.name, counts)
        entries.append(
            FileEntry(
                table.name, file.name, files[file].digest, records_hash, kept, context.ledger.run
            )
        )
    context.ledger.add(entries)
    context.ledger.add(accounts)
    due = sum(entry.kept for entry in entries), rejections.total()
    for member, count, added in zip(sql.members, before, due, strict=False):
        stored = engine.count(member.name) - count
        if stored != added:
            message = f"{member.table.name} was sent {added:,} rows, but took {stored:,}"
            raise fault(message, table.location, "remove the trigger or rule that changes its rows")
        context.update(member.table, added)


class _Delivery:
    """The batches of several files, one file after the other."""

    def __init__(
        self, context: Context, sql: Statements, files: Mapping[DataFile, Content]
    ) -> None:
        self._progress, self._table, self._files = context.progress, sql.table, files
        digests = {file.name: content.digest for file, content in files.items()}
        self._delivered = deliveries(context.engine, sql.table, digests)
        loaded = context.ledger.files.get(sql.table.name, {})
        self._names = {entry.records_hash: name for name, entry in loaded.items()}
        self.read: dict[DataFile, Summary] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for file in self._files:
            self._progress.reading(file.name, file.size)
            delivered = self._delivered.get(file.name)
            reading = read_file(file, self._table, self._progress.advance, (), delivered)
            yield from reading
            self.finish(file, reading.summary)

    def readings(self) -> dict[DataFile, Reading]:
        return {
            file: read_file(file.anywhere, self._table, delivered=self._delivered.get(file.name))
            for file in self._files
        }

    def finish(self, file: DataFile, summary: Summary) -> None:
        if stamp(file) != self._files[file].stamp:
            message = "this file changed while it was being loaded"
            raise file.fault(message, fix="run again when it is complete")
        first = self._names.setdefault(summary.digest, file.name)
        if summary.digest and first != file.name:
            raise file.fault(
                f"this file would give {self._table.name} the records of {first} again",
                fix=f"remove this copy; if it is {first} under a new name, rename it back",
            )
        self.read[file] = summary
