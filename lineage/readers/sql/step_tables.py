"""Steps that no statement names as a table: variables, cursors, tests, and changed rows."""

import re
from collections.abc import Sequence

from sqlglot import exp

from lineage.model import Column
from lineage.model.versions import Effect
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable
from lineage.sql import trees


def new_step(
    label: str, cursor: Cursor, script: Script, columns: Sequence[str] = ()
) -> ScriptTable:
    """A query reads it by `name.relation`. Without `columns`, it has those of its first value."""
    stem = "_".join(re.findall(r"[a-z][a-z0-9]*", label.lower()))[:40]
    name = Name("", "", f"{stem}__step{script.order.next_count()}")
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
    is_first = not (step.columns or step.definition or step.changes)
    write = script.new_write(
        with_named_outputs(query) if is_first else query, cursor.start, tuple(columns)
    )
    write.verb, write.effect = verb, Effect.UPDATE if columns else Effect.REPLACE
    if is_first:
        step.definition = write
    else:
        step.changes.append(write)
    return step


def changed_rows(first: int, cursor: Cursor, script: Script) -> ScriptTable:
    """For a run: the rows that a statement touches, from this one of `script.written` on."""
    step, (target, own) = new_step("the changed rows", cursor, script), script.written[first]
    step.changed_by = [
        write
        for other, write in script.written[first:]
        if (other.name, write.place.moment) == (target.name, own.place.moment)
    ]
    return step


def with_named_outputs(query: exp.Query) -> exp.Query:
    """Unlike a table's columns, such outputs need not have names of their own."""
    taken = {""}
    for number, output in enumerate(list(query.selects)):
        if output.output_name in taken and not output.is_star:
            name = trees.identifier(f"value_{number + 1}")
            output.replace(exp.Alias(this=output.unalias().copy(), alias=name))
        taken.add(output.output_name)
    return query


def has_row(step: str) -> exp.Expr:
    return trees.exists(trees.table(step), exp.true())


def is_one_value(query: exp.Query) -> bool:
    """Whether it is `SELECT value`, without any clause."""
    return len(query.selects) == sum(map(bool, query.args.values())) == 1


def guard(condition: exp.Expr, cursor: Cursor, script: Script) -> ScriptTable:
    """A step that has a row if the condition holds now."""
    query = trees.select({"holds": trees.literal(1)}, where=condition)
    return assign(new_step("a condition", cursor, script, ["holds"]), query, cursor, script, "IF")
