"""The statements that move whole tables or partitions: renames, swaps and some ALTERs."""

from sqlglot import exp

from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import add_change, add_write, empty
from lineage.readers.sql.change_rows import change_rows
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.splice_clauses import clause, spliced
from lineage.readers.sql.table_lifetime import change_names, rename
from lineage.readers.sql.table_queries import all_rows


def moves_rows(name: Name, target: Cursor, action: Cursor, script: Script) -> bool:
    """Read what follows the name in an ALTER TABLE, if it is such a statement."""
    verb, words = action.peek(), action.words()
    if verb in ("UPDATE", "DELETE"):
        while verb := action.take("UPDATE", "DELETE", ", UPDATE", ", DELETE").lstrip(", "):
            one = clause(action, (", UPDATE", ", DELETE"))
            parts = spliced(action, target, "SET" * (verb == "UPDATE"), one)
            change_rows(parts, script, None, Effect(verb.lower()))
    elif action.take("SWAP WITH"):
        swap(name, action.name(), action, script)
    elif action.take("DROP PARTITION", "DROP IF EXISTS PARTITION", "TRUNCATE PARTITION"):
        add_change(name, all_rows(name), (), "ALTER TABLE", action, script)
    elif verb in ("SWITCH", "MOVE", "APPEND", "EXCHANGE", "REPLACE", "ATTACH"):
        action.until(("TO", "FROM", "WITH", "FOR"))
        way = action.take("TO TABLE", "WITH TABLE", "FROM", *["TO"] * (verb == "SWITCH"))
        if not way:
            return False
        other = action.name()
        source, into = (name, other) if way.startswith("TO") else (other, name)
        with script.order.together():
            _copy(source, into, Effect.INSERT, action, script)
            if verb == "EXCHANGE":
                _copy(into, source, Effect.REPLACE, action, script)
            elif "PARTITION" not in words:
                empty(source, "ALTER TABLE", action, script)
    else:
        return False
    return True


def _copy(source: Name, into: Name, effect: Effect, cursor: Cursor, script: Script) -> None:
    write = script.new_write(all_rows(source), cursor.start)
    write.verb, write.effect, write.by_name = "ALTER TABLE", effect, True
    add_write(into, write, cursor, script)


def swap(one: Name, other: Name, cursor: Cursor, script: Script) -> None:
    """Two tables change names. Where that may not happen, they change rows instead."""
    first, second = (script.refer(name, cursor.start).table for name in (one, other))
    here = script.order.here
    if first and second and here.is_sure_after(first.place) and here.is_sure_after(second.place):
        change_names({first: second.name, second: first.name}, script)
        return
    with script.order.together():
        _copy(one, other, Effect.REPLACE, cursor, script)
        _copy(other, one, Effect.REPLACE, cursor, script)


def exchange_tables(cursor: Cursor, script: Script) -> None:
    one = cursor.name()
    cursor.expect("AND")
    swap(one, cursor.name(), cursor, script)


def rename_tables(cursor: Cursor, script: Script) -> None:
    """What follows RENAME."""
    if cursor.take("TABLE", "TABLES", "OBJECT") or cursor.peek(1) == "TO":
        for item in cursor.items():
            old = item.name()
            item.expect("TO")
            rename_table(old, item.name(), cursor, script)


def rename_table(old: Name, new: Name, cursor: Cursor, script: Script) -> None:
    """The parts that the new name leaves out stay."""
    session, count = script.order.here.session, script.order.next_count()

    def change(table: ScriptTable) -> None:
        # A table that got the name later in this session is another one.
        if table.named < count or table.place.session != session:
            name = Name(*(given or own for given, own in zip(new, table.name, strict=True)))
            if known:
                rename(table, name, cursor, script)
            else:
                script.rename(table, name)

    if known := script.refer(old, cursor.start).table:
        change(known)
    else:
        script.change(old, cursor.start, change)


def convert_column(
    name: Name, column: str, value: exp.Expr, cursor: Cursor, script: Script
) -> None:
    """ALTER COLUMN ... USING."""
    query = all_rows(name, [value])
    add_change(name, query, [column], "ALTER TABLE", cursor, script, partial=False)
