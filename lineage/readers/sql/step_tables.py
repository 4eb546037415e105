"""Steps that no statement names as a table: variables, cursors, tests, and changed rows."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import Column
from lineage.model.versions import Effect
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script, ScriptTable
from lineage.sql import trees


def new_step(label: str, cursor: Cursor, script: Script, columns: Sequence[str] = ()) -> ScriptTable:
    """A query reads it by `name.relation`. Without `columns`, it has those of its first value."""
    name = Name("", "", f"rows__step{script.order.next_count()}")
    step = ScriptTable(name, cursor.start, cursor.file, script.search_path, temporary=True)
    step.label, step.columns = label, [Column(column, cursor.start) for column in columns]
    script.add(step)
    return step


def assign(
    step: ScriptTable,
    query: exp.Query,
    cursor: Cursor,
    script: Script,
    verb: str = "SET",
    columns: Sequence[str] = (),
) -> ScriptTable:
    """Give the step the query's rows, or only new values for these of its `columns`."""
    write = script.new_write(query, cursor.start, tuple(columns))
    write.verb, write.effect = verb, Effect.UPDATE if columns else Effect.REPLACE
    if step.columns or step.definition:
        step.changes.append(write)
    else:
        step.definition = write
    return step


def guard(condition: exp.Expr, cursor: Cursor, script: Script) -> ScriptTable:
    """A step that has a row if the condition holds now."""
    query = trees.select({"holds": trees.literal(1)}, where=condition)
    return assign(new_step("a condition", cursor, script, ["holds"]), query, cursor, script, "IF")
