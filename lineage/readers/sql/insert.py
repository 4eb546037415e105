"""Statements that put rows into a table."""

from dataclasses import replace

from sqlglot import TokenType, exp

from lineage.model import TableKind
from lineage.readers.sql.child_tables import holds_inserted_rows
from lineage.readers.sql.create_table import new_table, register
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.script import Code, Script, ScriptTable, Write
from lineage.readers.sql.time_settings import read_set_config
from lineage.readers.sql.unfollowed import not_followed, note, statement_head, unfollowed_gap
from lineage.sql.names import call_name, table_references
from lineage.sql.parse.tokens import places, word_at, written
from lineage.sql.types.builtin_functions import is_builtin

_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "FROM", "TABLE", "(")
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")


def query_statement(cursor: Cursor, script: Script) -> None:
    """A statement that starts like a query, and may still write."""
    cursor.at = 0
    firsts = (at + 1 for at in places(cursor.tokens, TokenType.L_PAREN))
    if any(cursor.peek(at) in _WRITES and cursor.peek(at + 1) != "(" for at in firsts):
        not_followed(cursor, script, "a WITH clause that changes rows")
        return
    prefix = cursor.until(("SELECT", *_WRITES))
    if cursor.take("INSERT"):
        insert(cursor, script, prefix)
        return
    if cursor.peek() in _WRITES:
        not_followed(cursor, script, statement_head(cursor.rest()))
        return
    cursor.at = 0
    head = cursor.until(("INTO",))
    if cursor.take("INTO"):
        _select_into(head, cursor, script)
        return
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
        register(table, script)


def insert(cursor: Cursor, script: Script, prefix: Cursor | None = None) -> None:
    """What follows INSERT. The prefix is a WITH clause, or Spark's FROM, that came before it."""
    cursor.take("OR REPLACE", "OR IGNORE")
    overwrites = cursor.take("OVERWRITE")
    if cursor.peek() in ("ALL", "FIRST") or (prefix and prefix.peek() != "WITH"):
        not_followed(cursor, script, "an INSERT into several tables")
        return
    if cursor.take("DIRECTORY", "LOCAL DIRECTORY"):
        not_followed(cursor, script)
        return
    cursor.take("INTO")
    cursor.take("TABLE")
    name = cursor.name()
    if cursor.take("AS"):
        cursor.identifier()
    partition = cursor.group().items() if cursor.take("PARTITION") else []
    by_name = cursor.take("BY NAME", "BY POSITION") == "BY NAME"
    is_list = cursor.peek() == "(" and (
        cursor.peek(1) not in _QUERY_STARTS or cursor.peek(2) in (",", ")")
    )
    columns = cursor.names() if is_list else ()
    cursor.take("OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE")
    if cursor.take("DEFAULT VALUES"):
        not_followed(cursor, script, f"INSERT INTO {name} DEFAULT VALUES")
        return
    write = script.new_write(_source(cursor, prefix), cursor.start, columns)
    write.by_name = by_name
    write.constants = {i.identifier(): i.expression() for i in partition if _take_key(i)}
    if _updates_otherwise(cursor):
        not_followed(cursor, script, f"the DO UPDATE of this INSERT INTO {name}")
    if overwrites and not partition:
        empty(name, cursor, script)
    elif overwrites and _may_overwrite(name, write, script):
        not_followed(cursor, script, f"the overwriting of partitions of {name}")
    _add_write(name, write, cursor, script)


def _may_overwrite(name: Name, write: Write, script: Script) -> bool:
    """Whether an earlier statement may have filled one of the same partitions."""

    def is_apart(other: Write) -> bool:
        pairs = ((value, other.constants.get(key)) for key, value in write.constants.items())
        return any(type(a) is type(b) is exp.Literal and a != b for a, b in pairs)

    table = script.refer(name, write.location).table
    return not all(map(is_apart, table.writes)) if table else _has_waiting_rows(name, script)


def _has_waiting_rows(name: Name, script: Script) -> bool:
    return any(reference.name.relation == name.relation for reference, _, _ in script.inserts)


def _take_key(item: Cursor) -> bool:
    """Whether a PARTITION entry is `key = value`. Leaves the key and the value."""
    if item.peek(1) != "=":
        return False
    del item.tokens[1]
    return True


def _source(cursor: Cursor, prefix: Cursor | None) -> exp.Query:
    first = cursor.at
    while True:
        cursor.until(("ON", "RETURNING"))
        if cursor.peek() != "ON" or cursor.peek(1) in ("CONFLICT", "DUPLICATE"):
            break
        cursor.skip()
    query = cursor.part(first, cursor.at).query()
    if not prefix:
        return query
    prefix.tokens += written("SELECT *", prefix.tokens[-1])
    outer = prefix.query()
    if query.args.get("with_") or not isinstance(query, exp.Select):
        outer.set("from_", exp.From(this=query.subquery("inserted", copy=False)))
        return outer
    query.set("with_", outer.args["with_"])
    return query


def _updates_otherwise(cursor: Cursor) -> bool:
    """Whether ON CONFLICT sets a column to anything but its inserted value."""
    cursor.until(("UPDATE",))
    if not cursor.take("UPDATE"):
        return False
    cursor.take("SET")
    for item in cursor.until(("RETURNING",)).items():
        words = [token.text.lower() for token in item.tokens]
        if words[1:] != ["=", "excluded", ".", *words[:1]]:
            return True
    return False


def _add_write(name: Name, write: Write, cursor: Cursor, script: Script) -> None:
    def add(table: ScriptTable) -> None:
        if table.kind is TableKind.TABLE:
            write.edits_seen = reference.edits_seen if reference.table else None
            table.inserts.append(write)
        else:
            not_followed(cursor, script, f"this INSERT into the view {name}")

    reference = script.refer(name, write.location)
    if reference.table:
        add(reference.table)
    else:
        script.inserts.append((reference, new_table(name, cursor, script), add))


def truncate(cursor: Cursor, script: Script) -> None:
    cursor.take("TABLE")
    cursor.take("IF EXISTS")
    last = word_at(cursor.tokens, len(cursor.tokens) - 1)
    if last == ")":  # only some partitions
        not_followed(cursor, script)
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
        empty(name, cursor, script, only=only)


def empty(name: Name, statement: Cursor, script: Script, *, only: bool = False) -> None:
    """Forget the rows that this file has inserted. Statements that read them keep their source."""
    at = statement.start
    old = script.refer(name, at).table
    for heir in old.descendants() if old and not only else ():
        empty(heir.name, statement, script, only=True)
    is_shared = old and (holds_inserted_rows(old, script) or _writes_into_partitions(old, script))
    own_files = {write.location.file for write in old.inserts} if old else ()
    if old and own_files == {at.file} and not (old.definition or is_shared):
        new = replace(old, inserts=[], edits=[*old.edits], indexes=[*old.indexes])
        old.replaced, new.foreign_keys = True, [*old.foreign_keys]
        script.add(new)
        return
    fix = "take it out, since `run` fills each table anew"
    code = Code(Mentions(writes=[name]), script.search_path, str(name))
    noted = note(unfollowed_gap(f"the emptying of {name}", at, fix), code, script)
    has_rows = any(not f.is_empty for f in old.writes) if old else _has_waiting_rows(name, script)
    if not (has_rows or is_shared):
        noted.unless = lambda table: table.writes  # later statements give it all its rows


def _writes_into_partitions(parent: ScriptTable, script: Script) -> bool:
    """Whether statements have put rows straight into its partitions."""
    family = [parent] if parent.partition_keys else []
    for one in family:
        parts = (d for d in script.tables if d.partition and d.partition.parent.table is one)
        family += [table for table in parts if table not in family]
    return any(table.inserts for table in family[1:])
