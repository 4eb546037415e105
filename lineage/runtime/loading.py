"""Appending files to a Bronze table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from lineage.compiler import keys, trees
from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.model import Diagnostic, Location, fault
from lineage.runtime.accounts import EMPTY_ROW
from lineage.runtime.admission import admit, require_parents
from lineage.runtime.edits import refuse_updates, sealing
from lineage.runtime.files import DataFile, Reading, Summary, read_file
from lineage.runtime.ledger import AccountEntry, FileEntry
from lineage.runtime.planning import Content, Step, stamp
from lineage.runtime.quality.routing import count_replayed
from lineage.runtime.stamps import deliveries
from lineage.runtime.work import Work, rejected_as


def unload(work: Work, step: Step) -> None:
    """Remove the rows that the step loads again."""
    sql = step.sql
    for member in sql.members:
        if step.starts_over:
            work.holdings.empty(member)
            work.changed.add(member.table.name)
        elif not step.creates:
            _require_all_rows(work, member)
    if step.replaced:
        _remove_files(work, sql, step.replaced)


def load(work: Work, step: Step) -> None:
    sql, table = step.sql, step.table
    input_state = work.states.of_inputs(table)
    if work.ledger.tables[table.name].input_state != input_state:
        require_parents(work.engine, sql, keys.checked_foreign_keys(table, work.project))
        work.ledger.put(replace(work.ledger.tables[table.name], input_state=input_state))
    if step.creates:
        for member in sql.members:
            work.update(member.table)
    if work.incremental:
        for file, content in step.files.items():
            _append(work, sql, {file: content})
            work.holdings.commit()
    elif step.files:
        _append(work, sql, step.files)


def _require_all_rows(work: Work, sql: Statements) -> None:
    missing = work.ledger.tables[sql.table.name].row_count - work.engine.count(sql.name)
    if missing > 0 and missing > count_replayed(work, sql):
        raise fault(
            f"{sql.table.name} lacks {missing:,} of the rows that were loaded into it",
            sql.table.location,
            "load them again with --reset",
        )


def _remove_files(work: Work, sql: Statements, names: list[str]) -> None:
    table, engine = sql.table, work.engine
    loaded = work.ledger.files[table.name]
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
    refuse_updates(work.ledger, table.name, sql.name, table.location, _is_from(sql, loaded))
    work.holdings.release(table.name)
    with sealing(work.ledger, sql, _is_from(sql, names)):
        engine.execute(f"DELETE FROM {sql.name} WHERE {_is_from(sql, names)}")
    for name in names:
        work.update(table, -loaded[name].kept)
        work.ledger.remove(loaded[name])


def _is_from(sql: Statements, files: Iterable[str]) -> str:
    names = ", ".join(sql.sql(trees.text(name)) for name in files)
    return f"{sql.names_sql([sql.incoming.origin[0] or ''])} IN ({names})"


def _append(work: Work, sql: Statements, files: Mapping[DataFile, Content]) -> None:
    """The files are judged together, which costs one look at the stored keys."""
    engine, table = work.engine, sql.table
    for member in sql.members:
        engine.hold(member.name)
    before = [engine.count(member.name) for member in sql.members]
    delivery = _Delivery(work, sql, files)
    # A new row may set the flag of any stored one.
    touched = "TRUE" if table.validation.duplicate_flag else _is_from(sql, (f.name for f in files))
    with ExitStack() as seals:
        for member in sql.members:
            seals.enter_context(sealing(work.ledger, member, touched))
        rejections = admit(
            engine,
            sql,
            lambda statement: engine.receive(FILE_ROWS, delivery, statement),
            is_empty=before[0] == 0,
        )
    entries: list[FileEntry] = []
    accounts: list[AccountEntry] = []
    for file, (rows, records_hash, empty, totals_line) in delivery.read.items():
        own = {reason: count for (name, reason), count in rejections.items() if name == file.name}
        kept = rows - sum(own.values())
        counts = {("in", ""): rows + empty, ("kept", ""): kept}
        counts |= {("dropped", EMPTY_ROW): empty} if empty else {}
        counts |= {(rejected_as(table), reason): count for reason, count in own.items()}
        work.warnings += [_totals(sql, file, totals_line)] if totals_line else []
        accounts += work.account(sql, file.name, counts)
        entries.append(
            FileEntry(
                table.name, file.name, files[file].digest, records_hash, kept, work.ledger.run
            )
        )
    work.ledger.add(entries)
    work.ledger.add(accounts)
    due = sum(entry.kept for entry in entries), rejections.total()
    for member, count, added in zip(sql.members, before, due, strict=False):
        stored = engine.count(member.name) - count
        if stored != added:
            message = f"{member.table.name} was sent {added:,} rows, but took {stored:,}"
            raise fault(message, table.location, "remove the trigger or rule that changes its rows")
        work.update(member.table, added)


def _totals(sql: Statements, file: DataFile, line: int) -> Diagnostic:
    return Diagnostic(
        f"this line looks like a row of totals, and {sql.table.name} takes it as a record",
        Location(file.name, line),
        "if it sums the other lines, remove it and run again with --replace",
        "warning",
    )


class _Delivery:
    """The batches of several files, one file after the other."""

    def __init__(self, work: Work, sql: Statements, files: Mapping[DataFile, Content]) -> None:
        self._progress, self._table, self._files = work.progress, sql.table, files
        digests = {file.name: content.digest for file, content in files.items()}
        self._delivered = deliveries(work.engine, sql.table, digests)
        loaded = work.ledger.files.get(sql.table.name, {})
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
