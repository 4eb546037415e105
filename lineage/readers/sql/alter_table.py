"""ALTER TABLE and COMMENT ON."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

from sqlglot import exp

from lineage.model.table import Constraint
from lineage.model.versions import Purpose
from lineage.readers.sql.child_tables import note_lost_rows, read_partition, with_inherited_checks
from lineage.readers.sql.column_edits import changes_columns, renamed_in
from lineage.readers.sql.create_table import (
    AFTER_TYPE,
    create_relation,
    new_table,
    next_number,
    read_column,
    read_constraint,
    read_description,
    read_type,
)
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.move_rows import convert_column, moves_rows, rename_table
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ColumnEdit, CopiedColumns, Reference, ScriptTable
from lineage.readers.sql.table_constraints import change_constraint, is_set
from lineage.readers.sql.table_queries import read_definition
from lineage.readers.sql.unfollowed import not_followed

RELATIONS = ("TABLE", "VIEW", "MATERIALIZED VIEW", "FOREIGN TABLE", "DYNAMIC TABLE")
_CARRIED_OVER = ("ADD", "ALTER", "DROP", "MODIFY")
_NOT_COLUMNS = (
    "CONSTRAINT",
    "FOREIGN KEY",
    "PARTITION",
    "PERIOD FOR",
    "CLUSTERING",
    "ROW ACCESS",
    "SEARCH",
    "IF EXISTS PARTITION",
)
_OF_NO_COLUMN = {"CONSTRAINT", "DEFAULT", "FOREIGN", "INDEX", "NULL", "PRIMARY"}


def alter_relation(cursor: Cursor, script: Script) -> None:
    statement = cursor.ahead()
    cursor.take("IF EXISTS")
    cursor.take("ONLY")
    first, name = cursor.at, cursor.name()
    target = cursor.part(first, cursor.at)
    cursor.take("*", "WITH CHECK", "WITH NOCHECK")
    if cursor.take("ON CLUSTER"):
        cursor.skip()
    if "VIEW" in cursor.part(0, first).words() and _is_defined_anew(cursor.ahead()):
        create_relation(cursor.part(first, len(cursor.tokens)), script, ["OR REPLACE", "VIEW"])
        return
    if moves_rows(name, target, cursor.ahead(), script):
        return
    words, verb = cursor.words(), ""
    is_change = words & {"CHANGE", "DROP", "RENAME", "TYPE"} and not words & _OF_NO_COLUMN
    if is_change and not script.refer(name, statement.start).table:
        _note_unknown_table(name, statement, script)
    for action in [cursor.rest()] if cursor.ahead().take("MODIFY QUERY") else cursor.items():
        goes_on = verb in _CARRIED_OVER and script.traits.alter_verb_carries_over
        if verb := action.take(*_ACTIONS) or (verb if goes_on else ""):
            _alter(name, verb, action, script)


def _note_unknown_table(name: Name, statement: Cursor, script: Script) -> None:
    """Only the tables of SQL files follow an ALTER of their columns or their name."""
    moves_values = statement.words() & {"CHANGE", "RENAME", "USING"}
    what = f"the ALTER of {name}, which no SQL file creates,"
    noted = not_followed(statement, script, what, writes=name)
    noted.unless = lambda _: True

    def pass_over_if_external(known: Collection[str]) -> None:
        if not (moves_values or any(one.rpartition(".")[2] == name.relation for one in known)):
            script.unfollowed.remove(noted)

    script.definitions.last_steps.append(pass_over_if_external)


def _is_defined_anew(cursor: Cursor) -> bool:
    return cursor.peek() in ("(", "AS", "WITH") and bool(cursor.items("AS")[1:])


def _alter(name: Name, verb: str, action: Cursor, script: Script) -> None:
    if verb == "RENAME" and (action.take("TO", "AS") or not action.words() & {"COLUMN", "TO"}):
        rename_table(name, action.name(), action, script)
        return
    known = script.refer(name, action.start).table
    if verb == "ADD" and known and script.order.here.scheduled and not known.place.scheduled:
        scratch = new_table(name, action, script)
        _add(action, scratch, script)
        known.added_by_routines += tuple(edit.column for edit in scratch.edits)
    needs_table = "ALTER TABLE" if verb in ("ADD", "ATTACH PARTITION") else ""
    time_settings = script.time_settings

    def change(table: ScriptTable) -> None:
        table.time_settings += time_settings
        seen = len(table.edits)
        _ACTIONS[verb](action, table, script)
        for edit in table.edits[seen:]:
            _follow(edit, table, script, {table})

    script.change(name, action.start, change, needs_table)


def _follow(edit: ColumnEdit, table: ScriptTable, script: Script, done: set[ScriptTable]) -> None:
    """Keys, constraints and children follow a column that is added, renamed or dropped."""
    if edit.changes is None:
        _drop_column(table, edit.column)
    elif changes_columns(edit):
        _rename_column(table, edit.column, edit.changes.get("name", edit.column))
    else:
        return
    for child in table.children:
        if child not in done:
            done.add(child)
            origins = (
                script.target(e.source) for e in child.columns if isinstance(e, CopiedColumns)
            )
            if any(origin and origin.children is table.children for origin in origins):
                child.inherited_edits += ((script.write_count, edit),)
            else:
                child.edits.append(edit)
            _follow(edit, child, script, done)


def _add(action: Cursor, table: ScriptTable, script: Script) -> None:
    is_column = action.take("COLUMN", "COLUMNS")
    if not is_column and (read_constraint(action, table, script) or action.take(*_NOT_COLUMNS)):
        return
    action.take("IF NOT EXISTS")
    for item in action.group().items() if action.peek() == "(" else [action.rest()]:
        if not is_column and read_constraint(item, table, script):
            continue
        column = read_column(item, table, script)
        given = {field.name: getattr(column, field.name) for field in fields(column)}
        table.edits.append(ColumnEdit(column.name, column.location, given, True, _position(item)))


def _position(item: Cursor) -> str | None:
    """The column after which FIRST or AFTER puts one."""
    tail = item.part(max(len(item.tokens) - 2, 1), len(item.tokens))
    if tail.take("AFTER") and tail:
        return tail.identifier()
    return "" if tail.peek(len(tail.tokens) - 1) == "FIRST" else None


def _drop(action: Cursor, table: ScriptTable, script: Script) -> None:
    if action.take("PRIMARY KEY", f"CONSTRAINT {table.name.relation.upper()}_PKEY"):
        table.primary_key = ()
    elif action.take("CONSTRAINT"):
        action.take("IF EXISTS")
        change_constraint(table, action.identifier(), "DROP", action)
    elif action.take("COLUMN", "COLUMNS") or not _names_no_column(action):
        action.take("IF EXISTS")
        for name in action.names() if action.peek() == "(" else [action.identifier()]:
            table.edits.append(ColumnEdit(name, action.start, None))


def _names_no_column(action: Cursor) -> bool:
    is_named = action.peek() in ("CHECK", "INDEX", "KEY", "PROJECTION") and action.peek(1) != "TO"
    has_name = action.tokens[action.at + 1 :] and action.peek(1) not in ("CASCADE", "RESTRICT")
    return bool((is_named and has_name) or action.take(*_NOT_COLUMNS))


def _drop_column(table: ScriptTable, name: str) -> None:
    table.primary_key = () if name in table.primary_key else table.primary_key
    table.foreign_keys = [key for key in table.foreign_keys if name not in key.columns]
    table.indexes = [i for i in table.indexes if name not in (*i.columns, *i.include)]
    table.constraints = tuple(one for one in table.constraints if name not in one.columns)


def _alter_column(action: Cursor, table: ScriptTable, script: Script) -> None:
    if action.take("CONSTRAINT"):
        name = action.identifier()
        action.until(("ENFORCED",))
        if action and not script.traits.keys_are_hints:
            holds = action.peek(-1) != "NOT"
            table.foreign_keys = [
                key._replace(holds=holds) if key.name == name else key for key in table.foreign_keys
            ]
        return
    if action.peek() == "(":  # Oracle's list of new types and constraints
        return
    if action.peek(1) in ("SELECT", "WITH") and action.take("QUERY"):
        table.columns = []
        read_definition(action, table, script, ())
        return
    if action.peek() == "COMMENT" and (description := read_description(action.ahead())):
        table.description = description
        return
    action.take("COLUMN")
    action.take("IF EXISTS")
    name = action.identifier()
    changes: dict[str, Any]
    if action.take("SET DATA TYPE", "TYPE"):
        changes = {"declared_type": read_type(action.until(AFTER_TYPE), script)}
        action.until(("USING",))
        value = action.expression() if action.take("USING") else None
        if value and (script.purpose is Purpose.RUN_IN_ORDER or not _is_cast_of(value, name)):
            convert_column(table.name, name, value, action, script)
    elif action.take("SET DEFAULT"):
        changes = {"default": action.expression()}
    elif action.take("ADD GENERATED"):
        action.until(("(",))
        changes = {"default": next_number(table, name, action)}
    elif action.take("SET EXPRESSION AS"):
        changes = {"generated": action.group().expression()}
    elif verb := action.take(*_FLAGS):
        changes = _FLAGS[verb]
        if verb == "DROP EXPRESSION" and table.writes:
            what = f"the DROP EXPRESSION that keeps the values of {table.name}.{name}"
            not_followed(action, script, what, writes=table.name)
        elif verb == "DROP NOT NULL":
            table.constraints = tuple(c for c in table.constraints if c.condition != is_set(name))
    else:
        action.until(("COMMENT", "OPTIONS"))
        changes = {"description": text} if (text := read_description(action)) else {}
    if changes or _position(action) is not None:
        table.edits.append(ColumnEdit(name, action.start, changes, after=_position(action)))


def _is_cast_of(value: exp.Expr, name: str) -> bool:
    while type(value) in (exp.Cast, exp.Paren):
        value = value.this
    return isinstance(value, exp.Column) and value.name == name


def _rename(action: Cursor, table: ScriptTable, script: Script) -> None:
    if action.take("CONSTRAINT"):
        change_constraint(table, action.identifier(), "RENAME", action)
    elif action.take("COLUMN") or not _names_no_column(action):
        action.take("IF EXISTS")
        old = action.identifier()
        action.expect("TO")
        changes = {"name": action.identifier(), "source": None}
        table.edits.append(ColumnEdit(old, action.start, changes))


def _change(action: Cursor, table: ScriptTable, script: Script) -> None:
    """MySQL's and Hive's `CHANGE old new type`. Spark also says it for ALTER COLUMN."""
    action.take("COLUMN")
    if action.peek(1) in ("COMMENT", "DROP", "SET", "TYPE"):
        return _alter_column(action, table, script)
    old, new = action.identifier(), read_column(action, table, script)
    changes: dict[str, Any] = {"name": new.name, "source": None} if new.name != old else {}
    changes |= {"declared_type": new.declared_type, "description": new.description}
    return table.edits.append(ColumnEdit(old, action.start, changes, after=_position(action)))


def _comment(action: Cursor, table: ScriptTable, script: Script) -> None:
    if action.take("COLUMN IF EXISTS", "COLUMN"):
        name = action.identifier()
        table.edits.append(ColumnEdit(name, action.start, {"description": action.string()}))
    else:
        action.take("=")
        table.description = action.string()


def _rename_column(table: ScriptTable, old: str, new: str) -> None:
    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new if name == old else name for name in names)

    def followed(one: Constraint) -> Constraint:
        keys = tuple(renamed_in(key, old, new) for key in one.keys)
        condition = one.condition and renamed_in(one.condition, old, new)
        return replace(one, condition=condition, keys=keys)

    table.constraints = tuple(followed(c) if old in c.columns else c for c in table.constraints)
    table.primary_key = renamed(table.primary_key)
    table.partition_keys = [renamed_in(key, old, new) for key in table.partition_keys]
    table.foreign_keys = [key._replace(columns=renamed(key.columns)) for key in table.foreign_keys]
    table.indexes = [
        replace(index, columns=renamed(index.columns), include=renamed(index.include))
        for index in table.indexes
    ]


def _set(action: Cursor, table: ScriptTable, script: Script) -> None:
    if action.take("SCHEMA"):
        script.rename(table, table.name._replace(schema=action.identifier()))
    else:
        table.description = read_description(action) or table.description


def _attach(action: Cursor, table: ScriptTable, script: Script) -> None:
    name = action.name()
    partition = read_partition(action, Reference(table.name, action.start, (), table))
    script.change(name, action.start, lambda d: setattr(d, "partition", partition), "ALTER TABLE")


def _detach(action: Cursor, table: ScriptTable, script: Script) -> None:
    def detach(partition: ScriptTable) -> None:
        note_lost_rows(partition, "DETACH", action, script)
        partition.partition = None

    script.change(action.name(), action.start, detach)


def _validate(action: Cursor, table: ScriptTable, script: Script) -> None:
    change_constraint(table, action.identifier(), "VALIDATE", action)


def _inherit(action: Cursor, table: ScriptTable, script: Script) -> None:
    table.parents += (script.refer(action.name(), action.start),)
    script.adopt(table.parents[-1], table)


def _no_inherit(action: Cursor, table: ScriptTable, script: Script) -> None:
    """The table keeps the checks that it has inherited."""

    def leave(parent: ScriptTable) -> None:
        table.constraints = tuple(with_inherited_checks(table, script))
        others = ((one, script.target(one)) for one in table.parents)
        table.parents = tuple(
            one for one, d in others if not d or d.children is not parent.children
        )
        parent.children[:] = [child for child in parent.children if child is not table]

    script.change(action.name(), action.start, leave)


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
    "CHANGE": _change,
    "COMMENT": _comment,
    "DETACH PARTITION": _detach,
    "DROP": _drop,
    "INHERIT": _inherit,
    "MODIFY": _alter_column,
    "NO INHERIT": _no_inherit,
    "RENAME": _rename,
    "SET": _set,
    "VALIDATE CONSTRAINT": _validate,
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

    def describe(table: ScriptTable) -> None:
        if column:
            table.edits.append(ColumnEdit(column, cursor.start, {"description": text}))
        else:
            table.description = text

    types, name = script.definitions.types, str(Name.of(parts))
    if name not in types:
        script.change(Name.of(parts), cursor.start, describe, "COMMENT ON")
    elif column:
        types[name] = replace(types[name], descriptions=(*types[name].descriptions, (column, text)))
