"""ALTER TABLE and COMMENT ON."""

from dataclasses import fields, replace
from typing import Any

from sqlglot import exp

from lineage.readers.sql.columns import (
    AFTER_TYPE,
    next_number,
    read_column,
    read_constraint,
    read_description,
)
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.edits import renamed_in
from lineage.readers.sql.partitions import read_partition
from lineage.readers.sql.script import Draft, Edit, Reference, Script
from lineage.readers.sql.unfollowed import not_followed

RELATIONS = ("TABLE", "VIEW", "MATERIALIZED VIEW", "FOREIGN TABLE", "DYNAMIC TABLE")
_NOT_COLUMNS = (
    "CONSTRAINT",
    "PARTITION",
    "CLUSTERING",
    "ROW ACCESS",
    "SEARCH",
    "IF EXISTS PARTITION",
)


def alter_relation(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    cursor.take("ONLY")
    name = cursor.name()
    cursor.take("*")
    verb = ""
    for action in cursor.items():
        # Snowflake and Spark write the verb once, as in `ADD COLUMN a int, b int`.
        goes_on = verb in ("ADD", "ALTER", "DROP", "MODIFY") and script.dialect != "postgres"
        if verb := action.take(*_ACTIONS) or (verb if goes_on else ""):
            _alter(name, verb, action, script)


def _alter(name: Name, verb: str, action: Cursor, script: Script) -> None:
    moves_rows = "ALTER TABLE" if verb in ("ADD", "ATTACH PARTITION", "SWAP WITH") else ""
    script.change(name, action.start, lambda d: _ACTIONS[verb](action, d, script), moves_rows)


def _add(action: Cursor, draft: Draft, script: Script) -> None:
    is_column = action.take("COLUMN", "COLUMNS")
    if not is_column and (read_constraint(action, draft, script) or action.take(*_NOT_COLUMNS)):
        return
    action.take("IF NOT EXISTS")
    for item in action.group().items() if action.peek() == "(" else [action.rest()]:
        column = read_column(item, draft, script)
        given = {field.name: getattr(column, field.name) for field in fields(column)}
        draft.edits.append(Edit(column.name, column.location, given, adds=True))


def _drop(action: Cursor, draft: Draft, script: Script) -> None:
    if action.take("PRIMARY KEY", f"CONSTRAINT {draft.name.relation.upper()}_PKEY"):
        draft.primary_key = ()
    elif action.take("COLUMN", "COLUMNS") or not action.take(*_NOT_COLUMNS):
        action.take("IF EXISTS")
        for name in action.names() if action.peek() == "(" else [action.identifier()]:
            draft.edits.append(Edit(name, action.start, None))
            draft.primary_key = () if name in draft.primary_key else draft.primary_key
            draft.foreign_keys = [key for key in draft.foreign_keys if name not in key[0]]
            draft.indexes = [i for i in draft.indexes if name not in (*i.columns, *i.include)]


def _alter_column(action: Cursor, draft: Draft, script: Script) -> None:
    if action.take("CONSTRAINT"):
        return
    action.take("COLUMN")
    name = action.identifier()
    changes: dict[str, Any]
    if action.take("SET DATA TYPE", "TYPE"):
        changes = {"declared_type": action.until(AFTER_TYPE).datatype()}
        action.until(("USING",))
        inputs = action.expression().find_all(exp.Column) if action.take("USING") else ()
        if any(column.name != name for column in inputs):
            not_followed(action, script, f"the USING that converts {draft.name}.{name}")
    elif action.take("SET DEFAULT"):
        changes = {"default": action.expression()}
    elif action.take("ADD GENERATED"):
        changes = {"default": next_number(draft, name)}
    elif action.take("SET EXPRESSION AS"):
        changes = {"generated": action.group().expression()}
    elif verb := action.take(*_FLAGS):
        changes = _FLAGS[verb]
    else:
        action.take("SET")
        if not (description := read_description(action)):
            return
        changes = {"description": description}
    draft.edits.append(Edit(name, action.start, changes))


def _rename(action: Cursor, draft: Draft, script: Script) -> None:
    if action.take("TO"):
        new = action.name()
        parts = (given or old for given, old in zip(new, draft.name, strict=True))
        script.rename(draft, Name(*parts))
    elif not action.take("CONSTRAINT"):
        action.take("COLUMN")
        old = action.identifier()
        action.expect("TO")
        _rename_column(draft, old, action.identifier(), action)


def _rename_column(draft: Draft, old: str, new: str, action: Cursor) -> None:
    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new if name == old else name for name in names)

    draft.edits.append(Edit(old, action.start, {"name": new, "source": None}))
    draft.primary_key = renamed(draft.primary_key)
    draft.partition_keys = [renamed_in(key, old, new) for key in draft.partition_keys]
    draft.foreign_keys = [(renamed(own), other, its) for own, other, its in draft.foreign_keys]
    draft.indexes = [
        replace(index, columns=renamed(index.columns), include=renamed(index.include))
        for index in draft.indexes
    ]


def _set(action: Cursor, draft: Draft, script: Script) -> None:
    if action.take("SCHEMA"):
        script.rename(draft, draft.name._replace(schema=action.identifier()))
    else:
        draft.description = read_description(action) or draft.description


def _swap(action: Cursor, draft: Draft, script: Script) -> None:
    if other := script.find(action.name(), draft.search_path):
        own = draft.name
        script.rename(draft, other.name)
        script.rename(other, own)


def _attach(action: Cursor, draft: Draft, script: Script) -> None:
    name = action.name()
    partition = read_partition(action, Reference(draft.name, action.start, (), draft))
    script.change(name, action.start, lambda d: setattr(d, "partition", partition), "ALTER TABLE")


def _detach(action: Cursor, draft: Draft, script: Script) -> None:
    script.change(action.name(), action.start, lambda d: setattr(d, "partition", None))


_FLAGS: dict[str, dict[str, Any]] = {
    "SET NOT NULL": {"not_null": True},
    "DROP NOT NULL": {"not_null": False},
    "DROP DEFAULT": {"default": None},
    "DROP EXPRESSION": {"generated": None},
}
_ACTIONS = {
    "ADD": _add,
    "ALTER": _alter_column,
    "ATTACH PARTITION": _attach,
    "DETACH PARTITION": _detach,
    "DROP": _drop,
    "MODIFY": _alter_column,
    "RENAME": _rename,
    "SET": _set,
    "SWAP WITH": _swap,
}


def comment_on(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    cursor.expect("ON")
    subject = cursor.take("COLUMN", *RELATIONS)
    if not subject:
        return
    parts = cursor.parts()
    column = parts.pop() if subject == "COLUMN" else ""
    cursor.expect("IS")
    text = "" if cursor.take("NULL") else cursor.string()
    if cursor and cursor.peek() != "UESCAPE":
        raise cursor.unexpected("a semicolon before it")

    def describe(draft: Draft) -> None:
        if column:
            draft.edits.append(Edit(column, cursor.start, {"description": text}))
        else:
            draft.description = text

    if str(Name.of(parts)) not in script.definitions.types:
        script.change(Name.of(parts), cursor.start, describe, "COMMENT ON")
