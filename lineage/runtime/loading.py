"""Appending files to a Bronze table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from lineage.compiler import keys
from lineage.compiler.statements import FILE_ROWS, Statements
from lineage.model import Location, fault
from lineage.runtime.admission import admit, require_parents
from lineage.runtime.files import DataFile, Reading, read_file
from lineage.runtime.ledger import AccountEntry, FileEntry
from lineage.runtime.planning import Content, Step, stamp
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
    for name in step.replaced:
        _remove_file(work, sql, work.ledger.files[sql.table.name][name])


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
    if missing > 0:
        raise fault(
            f"{sql.table.name} lacks {missing:,} of the rows that were loaded into it",
            sql.table.location,
            "load them again with --reset",
        )


def _remove_file(work: Work, sql: Statements, file: FileEntry) -> None:
    table, engine = sql.table, work.engine
    rows = f"{sql.name} WHERE {sql.names_sql([sql.incoming.origin[0] or ''])} = $1"
    engine.hold(sql.name)
    held = engine.value(f"SELECT COUNT(*) FROM {rows}", [file.file])
    if held > file.kept:
        raise fault(
            f"{table.name} has {held - file.kept:,} more rows under this FILE than were loaded, "
            "and replacing the file would lose them",
            Location(file.file),
            "give the rows that other clients added another FILE",
        )
    work.holdings.release(table.name)
    engine.execute(f"DELETE FROM {rows}", [file.file])
    work.ledger.remove(file)
    work.update(table, -file.kept)


def _append(work: Work, sql: Statements, files: Mapping[DataFile, Content]) -> None:
    """The files are judged together, which costs one look at the stored keys."""
    engine, table = work.engine, sql.table
    for member in sql.members:
        engine.hold(member.name)
    before = [engine.count(member.name) for member in sql.members]
    delivery = _Delivery(work, sql, files)
    rejections = admit(
        engine,
        sql,
        lambda statement: engine.receive(FILE_ROWS, delivery, statement),
        is_empty=before[0] == 0,
    )
    entries: list[FileEntry] = []
    accounts: list[AccountEntry] = []
    for file, (rows, records_hash) in delivery.read.items():
        own = {reason: count for (name, reason), count in rejections.items() if name == file.name}
        kept = rows - sum(own.values())
        counts = {("in", ""): rows, ("kept", ""): kept}
        counts |= {(rejected_as(table), reason): count for reason, count in own.items()}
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


class _Delivery:
    """The batches of several files, one file after the other."""

    def __init__(self, work: Work, sql: Statements, files: Mapping[DataFile, Content]) -> None:
        self._progress, self._table, self._files = work.progress, sql.table, files
        digests = {file.name: content.digest for file, content in files.items()}
        self._delivered = deliveries(work.engine, sql.table, digests)
        loaded = work.ledger.files.get(sql.table.name, {})
        self._names = {entry.records_hash: name for name, entry in loaded.items()}
        self.read: dict[DataFile, tuple[int, str | None]] = {}
        """The number of rows in each finished file, and the hash of its records."""

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for file in self._files:
            self._progress.reading(file.name, file.size)
            delivered = self._delivered.get(file.name)
            reading = read_file(file, self._table, self._progress.advance, (), delivered)
            yield from reading
            self.finish(file, reading.rows, reading.digest)

    def readings(self) -> dict[DataFile, Reading]:
        return {
            file: read_file(file.anywhere, self._table, delivered=self._delivered.get(file.name))
            for file in self._files
        }

    def finish(self, file: DataFile, rows: int, digest: str | None) -> None:
        if stamp(file) != self._files[file].stamp:
            message = "this file changed while it was being loaded"
            raise file.fault(message, fix="run again when it is complete")
        first = self._names.setdefault(digest, file.name)
        if digest and first != file.name:
            raise file.fault(
                f"this file would give {self._table.name} the records of {first} again",
                fix=f"remove this copy; if it is {first} under a new name, rename it back",
            )
        self.read[file] = rows, digest
