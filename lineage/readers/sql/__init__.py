"""SQL scripts, as people write them and as pg_dump does."""

from collections.abc import Iterable

from lineage.model import Diagnostics, Location, did_you_mean
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.sql.dispatch import read_statement
from lineage.readers.sql.lowering import add_tables
from lineage.readers.sql.partitions import define_partitions
from lineage.readers.sql.script import Reference, Script
from lineage.readers.sql.splitting import statements
from lineage.readers.sql.unfollowed import warn_of_inherited_rows
from lineage.readers.sql.variables import Variables


def read(
    files: Iterable[SourceFile], dialect: str, definitions: Definitions, diagnostics: Diagnostics
) -> None:
    """Add what the files define to `definitions`, and their faults to `diagnostics`."""
    script = Script(dialect, definitions, diagnostics)
    for file in files:
        script.database, script.search_path, script.variables = "", (), Variables()
        if not file.text.strip():
            diagnostics.warn("this file is empty", Location(file.name), "fill it, or remove it")
        with diagnostics.collecting():
            for cursor in statements(file, dialect):
                with diagnostics.collecting():
                    read_statement(cursor, script)
    _apply_waiting(script)
    define_partitions(script)
    warn_of_inherited_rows(script)
    add_tables(script)
    definitions.functions.extend(script.functions.values())


def _apply_waiting(script: Script) -> None:
    """Apply the statements that came before their table, or in another file."""
    for reference, undeclared, insert in script.inserts:
        draft = script.target(reference)
        if not draft:
            undeclared.declared = False
            script.add(undeclared)
            _warn_of_missing("INSERT", reference, script)
        insert(draft or undeclared)
    for reference, change, statement in script.waiting:
        script.database, script.search_path = reference.name.database, reference.search_path
        if draft := script.target(reference):
            with script.diagnostics.collecting():
                change(draft)
        elif statement:
            _warn_of_missing(statement, reference, script)


def _warn_of_missing(statement: str, reference: Reference, script: Script) -> None:
    known = [str(draft.name) for draft in script.drafts if draft.declared]
    script.diagnostics.warn(
        f"{statement} names {reference.name}, which no SQL file creates",
        reference.location,
        did_you_mean(str(reference.name), known, "add its CREATE statement to the model"),
    )
