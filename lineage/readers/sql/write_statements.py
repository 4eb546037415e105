"""Each statement that writes rows, also where it stands inside a query."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from sqlglot import TokenType, exp

from lineage.model.versions import Effect
from lineage.readers.sql import load_files
from lineage.readers.sql.add_writes import add_change, empty
from lineage.readers.sql.change_rows import Returned, change_rows
from lineage.readers.sql.create_table import create_relation, new_table
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.insert import insert, insert_from
from lineage.readers.sql.merge import merge
from lineage.readers.sql.move_rows import exchange_tables, rename_tables
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.splice_clauses import clause, spliced
from lineage.readers.sql.table_lifetime import register
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.time_settings import read_set_config
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql.names import call_name, table_references
from lineage.sql.parse.tokens import closing, places, word_at, written
from lineage.sql.types.builtin_functions import is_builtin

_WRITERS: dict[str, Callable[[Cursor, Script, Cursor | None], Returned | None]] = {
    "INSERT": insert,
    "REPLACE": insert,
    "UPDATE": partial(change_rows, effect=Effect.UPDATE),
    "DELETE": partial(change_rows, effect=Effect.DELETE),
    "MERGE": merge,
}
_VERBS = ("INSERT", "UPDATE", "DELETE", "MERGE")


def returned_rows(cursor: Cursor, script: Script) -> ScriptTable | None:
    """Read a whole statement that writes or selects. Gives the step of its RETURNING."""
    cursor.at = 0
    starts = [at + 1 for at in reversed(places(cursor.tokens, TokenType.L_PAREN))]
    inner = [at for at in starts if cursor.peek(at) in _VERBS and cursor.peek(at + 1) != "("]
    with script.order.together() if inner else nullcontext():
        if inner:
            cursor = _without_inner_writes(cursor, inner, script)
        ends = {"SELECT", *_VERBS, "REPLACE INTO"}
        prefix = clause(cursor, ends) if cursor.peek() != "REPLACE" else None
        verb = cursor.take(*_WRITERS)
        if not verb:
            _query(cursor.restarted(), script, is_idle=bool(inner))
        elif verb == "INSERT" and prefix and prefix.ahead().items("FROM")[1:]:
            insert_from(cursor, script, prefix)
        elif result := _WRITERS[verb](cursor, script, prefix or None):
            if result.into and script.traits.select_into_creates_table:
                rows = f"SELECT * FROM {result.step.name.relation}"
                with script.order.together():
                    insert(spliced(cursor, result.into, rows), script)
            return result.step
    return None


def _without_inner_writes(cursor: Cursor, starts: list[int], script: Script) -> Cursor:
    """Read each write in parentheses, and put the rows that it returns in its place."""
    tokens, done, last_cte = list(cursor.tokens), 0, 0
    for start in starts:
        at = start - done
        end = closing(tokens, at)
        if word_at(tokens, 0) == "WITH" and word_at(tokens, at - 2) in ("AS", "MATERIALIZED"):
            ctes = Cursor(tokens[:at], cursor.file, cursor.dialect)
            last_cte = _last_comma(ctes)
        step = returned_rows(
            Cursor(tokens[:last_cte] + tokens[at:end], cursor.file, cursor.dialect), script
        )
        rows = written(f"SELECT * FROM {step.name.relation}" if step else "SELECT 1", tokens[at])
        tokens[at:end] = rows
        done += end - at - len(rows)
    return Cursor(tokens, cursor.file, cursor.dialect)


def _last_comma(ctes: Cursor) -> int:
    """Where the last of these CTEs starts, which is cut off at its opening parenthesis."""
    items = ctes.part(0, len(ctes.tokens) - 1).items()
    return max(len(ctes.tokens) - len(items[-1].tokens) - 2, 0)


def _query(cursor: Cursor, script: Script, is_idle: bool) -> None:
    head = cursor.until(("INTO",))
    if cursor.take("INTO OUTFILE", "INTO DUMPFILE"):
        path = cursor.string()
        cursor.until(("FROM",))
        load_files.write_to_file(path, spliced(head, head, cursor).query(), cursor, script)
    elif cursor.take("INTO"):
        _select_into(head, cursor, script)
    elif not is_idle:
        _bare_query(head.query(), cursor, script)


def _bare_query(query: exp.Query, cursor: Cursor, script: Script) -> None:
    """It only matters through the functions that it calls."""
    read_set_config(query, cursor, script)
    calls = [call_name(call) or "" for call in query.find_all(exp.Anonymous)]
    reads_tables = any(table_references(query, script.dialect))
    if reads_tables:
        script.diagnostics.warn(
            "this query defines no table, so it has no lineage",
            cursor.start,
            "put CREATE VIEW name AS before it",
        )
    if own := [name for name in calls if not is_builtin(name)]:
        noted = not_followed(cursor, script, f"the call of {own[0]}")
        noted.needs_writes = True
        noted.codes[0].mentions.runs += (Name.of(n.split(".")) for n in own if not reads_tables)


def _select_into(head: Cursor, cursor: Cursor, script: Script) -> None:
    modifier = cursor.take("TEMPORARY", "TEMP", "UNLOGGED")
    cursor.take("TABLE")
    table = new_table(cursor.name(), cursor, script, [modifier])
    head.tokens += cursor.rest().tokens
    table.broken = True
    try:
        table.definition = script.new_write(head.query(), cursor.start)
        table.broken = False
    finally:
        register(table, cursor, script)


def _truncate(cursor: Cursor, script: Script) -> None:
    cursor.take("TABLE")
    cursor.take("IF EXISTS")
    last = word_at(cursor.tokens, len(cursor.tokens) - 1)
    if cursor.words() & {"PARTITION", "PARTITIONS"}:
        add_change(name := cursor.name(), all_rows(name), (), "TRUNCATE", cursor, script)
        return
    named = [(bool(item.take("ONLY")), item.name()) for item in cursor.items()]
    tables = [script.refer(name, cursor.start).table for _, name in named]
    for emptied in tables if last == "CASCADE" else ():
        for table in script.tables:
            refers = any(script.target(k.table) is emptied for k in table.foreign_keys if k.name)
            if emptied and refers and table.is_there and table not in tables:
                tables.append(table)
                named.append((False, table.name))
    for only, name in named:
        empty(name, "TRUNCATE", cursor, script, only=only)


def _cache_table(cursor: Cursor, script: Script) -> None:
    """With a query, Spark makes a temporary view of it."""
    if "SELECT" in cursor.words():
        with script.order.together():
            create_relation(cursor, script, ["TEMPORARY", "VIEW"])


def _replace_table(cursor: Cursor, script: Script) -> None:
    create_relation(cursor, script, ["OR REPLACE", "TABLE"])


WRITE_READERS: dict[str, Callable[[Cursor, Script], object]] = {
    **dict.fromkeys(["SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "("], returned_rows),
    "REPLACE TABLE": _replace_table,
    **dict.fromkeys(_WRITERS, returned_rows),
    "TRUNCATE": _truncate,
    "COPY": load_files.copy,
    "BULK INSERT": load_files.bulk_insert,
    "LOAD DATA": load_files.load_data,
    "UNLOAD": load_files.unload,
    "EXPORT DATA": load_files.export_data,
    **dict.fromkeys(["CACHE TABLE", "CACHE LAZY TABLE"], _cache_table),
    "RENAME": rename_tables,
    "EXCHANGE TABLES": exchange_tables,
}
