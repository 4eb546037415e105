"""Reading SQL files, from their text to their tables, functions and gaps."""

from collections.abc import Iterable, Mapping
from functools import partial

from lineage.model import Diagnostics, LineageError
from lineage.model.versions import Purpose
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.child_tables import define_partitions
from lineage.readers.sql.dispatch import read_statement
from lineage.readers.sql.finish_gaps import GapBuilder, keep_tables_read, pin_later_tables
from lineage.readers.sql.finish_tables import add_tables
from lineage.readers.sql.other_objects import define_wildcards
from lineage.readers.sql.procedural.blocks import Block, Plain
from lineage.readers.sql.procedural.languages import language_of
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.split_script import script_batches
from lineage.readers.sql.table_lifetime import apply_waiting
from lineage.readers.sql.unfollowed import note_error
from lineage.sql.names import call_name
from lineage.sql.natural_order import naturally

_PLAIN_WORDS = frozenset({"ALTER", "COMMENT", "CREATE", "DROP", "GRANT", "USE"})
_WRITES = frozenset({"DELETE", "INSERT", "MERGE", "TRUNCATE", "UPDATE"})


def read(
    files: Iterable[SourceFile], dialect: str, definitions: Definitions, diagnostics: Diagnostics
) -> None:
    """Add what the files define to `definitions`, and their faults to `diagnostics`."""
    script, files = Script(dialect, definitions, diagnostics), list(files)
    can_run = bool(script.traits.tool_connection)
    script.purpose = definitions.purpose if can_run else Purpose.GRAPH
    if script.purpose is Purpose.RUN_IN_ORDER:
        files.sort(key=lambda file: naturally(file.name))
    parsed = {one: _parsed(one, script) for file in files for one in file.with_included()}
    follower, lower = None, None
    if script.purpose:
        from lineage.readers.sql.running.follow_exactly import ExactFollower
        from lineage.readers.sql.running.plan_steps import plan_steps

        exact = ExactFollower(script, parsed)
        exact.follow_scripts(files)
        lower = partial(plan_steps, exact)
    elif all(
        _is_plain(block, script) for found in parsed.values() for batch in found for block in batch
    ):
        for file in files:
            _read_plain(file, parsed[file], script)
    else:
        from lineage.readers.sql.procedural.define_routines import list_routines
        from lineage.readers.sql.procedural.follow_blocks import BlockFollower

        follower = BlockFollower(script, parsed)
        follower.follow_scripts(files)
    for step in script.last_steps:
        step()
    define_wildcards(script)
    pin_later_tables(script)
    apply_waiting(script)
    define_partitions(script)
    _note_late_errors({file.name: found for file, found in parsed.items()}, script)
    keep_tables_read(script)
    final_names = add_tables(script, lower)
    definitions.needs_lowering |= can_run and (
        any(map(_needs_lowering, script.tables))
        or any(
            b.code.peek() in ("CALL", "DO") for f in parsed.values() for batch in f for b in batch
        )
    )
    definitions.functions.extend(script.functions.values())
    gaps = GapBuilder(script, final_names)
    definitions.last_steps.append(gaps.add_gaps)
    if follower:
        definitions.last_steps.append(lambda _: list_routines(follower, gaps))
    definitions.outliners.append(gaps.outline)


def _needs_lowering(table: ScriptTable) -> bool:
    is_filled = table.inserts and any(
        call_name(call) == "nextval" for call in table.default_calls()
    )
    is_changed = any(not write.place.scheduled for write in table.changes)
    return bool(not table.place.scheduled and (is_filled or is_changed or table.is_step))


def _parsed(file: SourceFile, script: Script) -> list[list[Block]]:
    try:
        return [list(batch) for batch in script_batches(file, script.dialect)]
    except LineageError as error:
        note_error(error.diagnostics[0], None, script)
        return []


def _is_plain(block: Block, script: Script) -> bool:
    """Most models have no procedural code, and need not wait for its modules to load."""
    words = (
        _PLAIN_WORDS if language_of(script.dialect).blocks_in_scripts else _PLAIN_WORDS | _WRITES
    )
    return isinstance(block, Plain) and block.code.peek() in words


def _read_plain(file: SourceFile, batches: list[list[Block]], script: Script) -> None:
    script.start_file(file.name)
    for code in (block.code for batch in batches for block in batch):
        try:
            read_statement(code.restarted(), script)
        except LineageError as error:
            for found in error.diagnostics:
                note_error(found, code, script)


def _note_late_errors(parsed: Mapping[str, list[list[Block]]], script: Script) -> None:
    """Note the errors that were found after their statement had been read."""
    noted = {one.gap.error for one in script.unfollowed}
    for error in [
        one for one in script.diagnostics if one.severity == "error" and one not in noted
    ]:
        if error.location and error.location.file in parsed:
            codes = (block.code for batch in parsed[error.location.file] for block in batch)
            before = [code for code in codes if code.start.line <= error.location.line]
            note_error(error, before[-1] if before else None, script)
