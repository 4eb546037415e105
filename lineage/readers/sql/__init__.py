"""SQL scripts, as people write them and as pg_dump does. Start with `read`.

`split_script` cuts a file into statements and blocks, which `procedural` walks. `dispatch` hands
each plain statement to the module of its name, which records it in the `Script`. `finish_tables`
then makes tables of that, and `unfollowed` gaps.
"""

from collections.abc import Iterable

from lineage.model import Diagnostics
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.child_tables import define_partitions
from lineage.readers.sql.finish_tables import add_tables
from lineage.readers.sql.procedural.define_routines import list_routines
from lineage.readers.sql.procedural.follow_blocks import BlockFollower
from lineage.readers.sql.script import Script
from lineage.readers.sql.split_script import script_batches
from lineage.readers.sql.table_lifetime import apply_waiting
from lineage.readers.sql.unfollowed import (
    GapBuilder,
    keep_tables_read,
    note_error,
    pin_later_tables,
)


def read(
    files: Iterable[SourceFile], dialect: str, definitions: Definitions, diagnostics: Diagnostics
) -> None:
    """Add what the files define to `definitions`, and their faults to `diagnostics`."""
    script, files = Script(dialect, definitions, diagnostics), list(files)
    follower = BlockFollower(script)
    follower.look_ahead(other for file in files for other in file.with_included())
    for file in files:
        follower.follow_script(file)
    follower.follow_uncalled()
    for step in script.last_steps:
        step()
    pin_later_tables(script)
    apply_waiting(script)
    define_partitions(script)
    _note_late_errors((other for file in files for other in file.with_included()), script)
    keep_tables_read(script)
    final_names = add_tables(script)
    definitions.functions.extend(script.functions.values())
    gaps = GapBuilder(script, final_names)
    definitions.last_steps += gaps.add_gaps, lambda _: list_routines(follower, gaps)
    definitions.outliners.append(gaps.outline)


def _note_late_errors(files: Iterable[SourceFile], script: Script) -> None:
    """Those that were found after their statement had been read."""
    errors = [found for found in script.diagnostics if found.severity == "error"]
    for file in files if errors else ():
        own = [(e, e.location.line) for e in errors if e.location and e.location.file == file.name]
        batches = script_batches(file, script.dialect) if own else ()
        cursors = [block.code for batch in batches for block in batch]
        for error, line in own:
            before = [cursor for cursor in cursors if cursor.start.line <= line]
            note_error(error, before[-1] if before else None, script)
