"""Statements that put rows into a table."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import Location, TableKind
from lineage.readers.sql.creating import new_draft, register
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Draft, Fill, Script
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql.names import call_name
from lineage.sql.tokens.editing import written

_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "FROM", "TABLE", "(")
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")


def query_statement(cursor: Cursor, script: Script) -> None:
    """A statement that starts like a query, and may still write."""
    cursor.at = 0
    if any(
        cursor.peek(at) in _WRITES and cursor.peek(at - 1) == "(" and cursor.peek(at + 1) != "("
        for at in range(1, len(cursor.tokens))
    ):
        return not_followed(cursor, script, "a WITH clause that changes rows")
    prefix = cursor.until(("SELECT", *_WRITES))
    if cursor.take("INSERT"):
        return insert(cursor, script, prefix)
    if cursor.peek() in _WRITES:
        return not_followed(cursor.rest(), script)
    cursor.at = 0
    head = cursor.until(("INTO",))
    if cursor.take("INTO"):
        return _select_into(head, cursor, script)
    query = head.query()
    calls = [call_name(call) for call in query.find_all(exp.Anonymous)]
    if query.find(exp.Table):
        script.diagnostics.warn(
            "this query defines no table, so it has no lineage",
            cursor.start,
            "put CREATE VIEW name AS before it",
        )
    elif set(calls) - {"set_config", "setval", "version", "pg_advisory_lock"}:
        not_followed(cursor, script, f"the call of {calls[0]}")
    return None


def _select_into(head: Cursor, cursor: Cursor, script: Script) -> None:
    modifier = cursor.take("TEMPORARY", "TEMP", "UNLOGGED")
    cursor.take("TABLE")
    draft = new_draft(cursor.name(), cursor, script, [modifier])
    head.tokens += cursor.rest().tokens
    draft.broken = True
    try:
        draft.definition = script.fill(head.query(), cursor.start)
        draft.broken = False
    finally:
        register(draft, script)


def insert(cursor: Cursor, script: Script, prefix: Cursor | None = None) -> None:
    """What follows INSERT. The prefix is a WITH clause, or Spark's FROM, that came before it."""
    if cursor.peek() in ("ALL", "FIRST") or (prefix and prefix.peek() != "WITH"):
        return not_followed(cursor, script, "an INSERT into several tables")
    cursor.take("OR REPLACE", "OR IGNORE")
    overwrites = cursor.take("OVERWRITE")
    if cursor.take("DIRECTORY", "LOCAL DIRECTORY"):
        return not_followed(cursor, script)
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
        return None
    fill = script.fill(_source(cursor, prefix), cursor.start, columns)
    fill.by_name = by_name
    fill.constants = {i.identifier(): i.expression() for i in partition if _take_key(i)}
    if _updates_otherwise(cursor):
        not_followed(cursor, script, f"the DO UPDATE of this INSERT INTO {name}")
    if overwrites and not partition:
        empty(name, cursor.start, script)
    return _add_fill(name, fill, cursor, script)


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


def _add_fill(name: Name, fill: Fill, cursor: Cursor, script: Script) -> None:
    def add(draft: Draft) -> None:
        if draft.kind is TableKind.TABLE:
            fill.edits_seen = reference.edits_seen if reference.draft else None
            draft.inserts.append(fill)
        else:
            not_followed(cursor, script, f"this INSERT into the view {name}")

    reference = script.refer(name, fill.location)
    if reference.draft:
        add(reference.draft)
    else:
        script.inserts.append((reference, new_draft(name, cursor, script), add))


def truncate(cursor: Cursor, script: Script) -> None:
    cursor.take("TABLE")
    cursor.take("IF EXISTS")
    for item in cursor.items():
        item.take("ONLY")
        empty(item.name(), cursor.start, script)


def empty(name: Name, at: Location, script: Script) -> None:
    """Forget the rows that this file has inserted. Statements that read them keep their source."""
    old = script.refer(name, at).draft
    if old and {fill.location.file for fill in old.inserts} == {at.file} and not old.definition:
        new = replace(old, inserts=[], edits=[*old.edits], indexes=[*old.indexes])
        old.replaced, new.foreign_keys = True, [*old.foreign_keys]
        script.add(new)
