"""SQL scripts, as people write them and as pg_dump does. Start with `read`.

`split_script` cuts a file into statements, and `dispatch` hands each to the module of its name,
which records it in the `Script`. `finish_tables` then makes tables of that, and `unfollowed` gaps.
"""

from collections.abc import Collection, Iterable
from pathlib import PurePath

from lineage.model import Diagnostics, LineageError, Location, did_you_mean
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.child_tables import define_partitions
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.dispatch import Blocks, read_statement
from lineage.readers.sql.finish_tables import add_tables
from lineage.readers.sql.script import Reference, Script
from lineage.readers.sql.split_script import INCLUDE, statements
from lineage.readers.sql.unfollowed import (
    GapBuilder,
    keep_tables_read,
    note_error,
    note_include,
    note_sql_in_text,
    pin_later_tables,
)
from lineage.readers.sql.variables import Variables


def read(
    files: Iterable[SourceFile], dialect: str, definitions: Definitions, diagnostics: Diagnostics
) -> None:
    """Add what the files define to `definitions`, and their faults to `diagnostics`."""
    script, by_name = Script(dialect, definitions, diagnostics), {f.name: f for f in files}
    for file in by_name.values():
        script.database, script.search_path, script.time_settings = "", (), ()
        script.variables = Variables()
        if not file.text.strip():
            diagnostics.warn("this file is empty", Location(file.name), "fill it, or remove it")
        try:
            _read_file(file, by_name, script)
        except LineageError as error:
            note_error(error.diagnostics[0], None, script)
    pin_later_tables(script)
    _apply_waiting(script)
    define_partitions(script)
    _note_late_errors(by_name.values(), script)
    keep_tables_read(script)
    final_names = add_tables(script)
    definitions.functions.extend(script.functions.values())
    gaps = GapBuilder(script, final_names)
    definitions.last_steps.append(gaps.add_gaps)
    definitions.outliners.append(gaps.outline)


def _read_file(file: SourceFile, names: Collection[str], script: Script) -> None:
    blocks = Blocks(script)
    for cursor in statements(file, script.dialect):
        noted = len(script.unfollowed)
        try:
            if not cursor.take(INCLUDE):
                read_statement(cursor, script)
            elif not _is_among(cursor.string(), names):
                note_include(cursor, script)
        except LineageError as error:
            for found in error.diagnostics:
                note_error(found, cursor, script)
        if noted == len(script.unfollowed):
            note_sql_in_text(cursor, script)
        blocks.add(cursor)


def _is_among(path: str, names: Collection[str]) -> bool:
    """Where psql looks for it depends on the folder in which it is started."""
    parts = tuple(part for part in PurePath(path).parts if part != "..")
    pairs = (zip(parts[::-1], PurePath(name).parts[::-1], strict=False) for name in names)
    return bool(parts) and any(all(one == other for one, other in pair) for pair in pairs)


def _note_late_errors(files: Iterable[SourceFile], script: Script) -> None:
    """Those that were found after their statement had been read."""
    errors = [found for found in script.diagnostics if found.severity == "error"]
    for file in files if errors else ():
        own = [(e, e.location.line) for e in errors if e.location and e.location.file == file.name]
        cursors: list[Cursor] = list(statements(file, script.dialect)) if own else []
        for error, line in own:
            before = [cursor for cursor in cursors if cursor.start.line <= line]
            note_error(error, before[-1] if before else None, script)


def _apply_waiting(script: Script) -> None:
    """Apply the statements that came before their table, or in another file."""
    for reference, undeclared, insert in script.inserts:
        table = script.target(reference)
        if not table:
            undeclared.declared = False
            script.add(undeclared)
            _warn_of_missing("INSERT", reference, script)
        insert(table or undeclared)
    for reference, change, statement in script.waiting:
        script.database, script.search_path = reference.name.database, reference.search_path
        if table := script.target(reference):
            with script.diagnostics.collecting():
                change(table)
        elif statement:
            _warn_of_missing(statement, reference, script)


def _warn_of_missing(statement: str, reference: Reference, script: Script) -> None:
    known = [str(table.name) for table in script.tables if table.declared]
    script.diagnostics.warn(
        f"{statement} names {reference.name}, which no SQL file creates",
        reference.location,
        did_you_mean(str(reference.name), known, "add its CREATE statement to the model"),
    )
