"""SQL scripts, as people write them and as pg_dump does. Start with `read`.

`split_script` cuts a file into statements, and `dispatch` hands each to the module of its name,
which records it in the `Script`. `finish_tables` then makes tables of that, and `unfollowed` gaps.
"""

from collections.abc import Collection, Iterable
from pathlib import PurePath

from lineage.model import Diagnostics, LineageError, Location
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.child_tables import define_partitions
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.dispatch import Blocks, read_statement
from lineage.readers.sql.finish_tables import add_tables
from lineage.readers.sql.script import Script
from lineage.readers.sql.split_script import INCLUDE, statements
from lineage.readers.sql.table_lifetime import apply_waiting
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
        script.order.start_file(file.name)
        if not file.text.strip():
            diagnostics.warn("this file is empty", Location(file.name), "fill it, or remove it")
        try:
            _read_file(file, by_name, script)
        except LineageError as error:
            note_error(error.diagnostics[0], None, script)
    for step in script.last_steps:
        step()
    pin_later_tables(script)
    apply_waiting(script)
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
