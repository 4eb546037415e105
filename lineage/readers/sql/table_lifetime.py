"""When a name starts and stops meaning a table: creating, dropping and renaming."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import TableKind, did_you_mean
from lineage.model.versions import Effect
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Reference, ScriptTable, Write
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.unfollowed import not_followed


def register(table: ScriptTable, cursor: Cursor, script: Script, replaces: bool = False) -> None:
    """Add a table. Linking reports it if it merely repeats another."""
    old, here = script.find(table.name), script.order.here
    if table.definition:
        table.definition.verb = f"CREATE {table.kind.upper()}"
    if not old or (here.scheduled and table.temporary and not old.place.scheduled):
        pass
    elif old.temporary and old.place.file != here.file:
        old.replaced = True
    elif table.temporary and not (old.is_step or old.dropped_in or old.may_be_dropped):
        table.hides_another = True
        script.last_steps.append(lambda: setattr(table, "replaced", True))
    elif not (old.dropped_in and old.is_step) and not here.is_sure_after(old.place):
        _refill(old, table, cursor, script)
        return
    elif replaces or old.dropped_in or old.may_be_dropped or not here.is_plain:
        old.replaced = True
        if table.kind is TableKind.VIEW and not old.dropped_in:
            table.description = table.description or old.description
            table.edits[:0] = old.edits if script.traits.replaced_views_keep_comments else []
        if old.place.session != here.session:
            script.diagnostics.warn(
                f"{table.name} replaces the one at {old.location}, whose file sorts earlier",
                table.location,
                "if that is not the order in which they run, keep only one",
            )
    _add(table, script)
    if old and old.replaced and not (old.temporary and old.place.file != here.file):
        keep_views_of(old, script)
    script.uses.append((script.order.now, Reference(table.name, table.location, (), table), True))


def keep_views_of(old: ScriptTable, script: Script) -> None:
    """The table has lost its name. A view of it that has been read stays for those who read it."""
    views = list(reachable([old], lambda one: (v for v in one.views if v.is_there)))[1:]
    if not any(view.is_read for view in views):
        return
    for view in sorted(views, key=lambda one: one.named):
        if write := view.definition:
            outside, script.search_path = script.search_path, view.search_path
            query = script.new_write(write.query.copy(), write.location, write.columns)
            script.search_path, query.verb, query.place = outside, write.verb, write.place
            new = replace(view, definition=query, edits=[*view.edits], views=[], is_read=False)
            view.replaced = True
            _add(new, script)


def _add(table: ScriptTable, script: Script) -> None:
    script.add(table)
    for source in filter(None, (reference.table for reference in table.references())):
        if table.kind is TableKind.VIEW:
            source.views.append(table)
        else:
            source.is_read = True


def _refill(old: ScriptTable, new: ScriptTable, cursor: Cursor, script: Script) -> None:
    """A CREATE that may not run leaves one table, with the rows of either."""
    names = [[column.name for column in one.own_columns] for one in (old, new)]
    old.dropped_in = ""
    if new.broken or TableKind.TABLE is not old.kind or (all(names) and names[0] != names[1]):
        what, is_run = f"this other definition of {new.name}", not script.order.here.scheduled
        not_followed(cursor, script, what, new.name, changes_rows=is_run)
        return
    write = new.definition or without_query("CREATE TABLE", Effect.REPLACE, cursor, script)
    write.effect, write.by_name = Effect.REPLACE, not write.columns
    old.changes.append(write)
    script.uses.append((script.order.now, Reference(old.name, new.location, (), old), True))


def without_query(verb: str, effect: Effect, cursor: Cursor, script: Script) -> Write:
    place = script.order.next_place()
    return Write(exp.Select(), cursor.start, [], place=place, verb=verb, effect=effect)


def drop(table: ScriptTable, cursor: Cursor, script: Script) -> None:
    here = script.order.here
    is_own = here.scheduled == table.place.scheduled
    if table.hides_another:
        table.replaced = True
    elif here.is_sure_after(table.place) or (table.temporary and is_own):
        for one in (table, *table.descendants()):
            one.dropped_in = one.file.name if one.place.file == here.file else here.file
    else:
        table.may_be_dropped = is_own
        if table.kind is TableKind.TABLE:
            table.changes.append(without_query("DROP TABLE", Effect.REPLACE, cursor, script))


def rename(table: ScriptTable, name: Name, cursor: Cursor, script: Script) -> None:
    """Where that may not happen, the rows move instead, so that both names keep their tables."""
    if script.order.here.is_sure_after(table.place) and not _is_taken(name, script):
        change_names({table: name}, script)
        return
    new = replace(table, name=name, place=script.order.here, columns=[], edits=[], indexes=[])
    new.inserts, new.changes, new.foreign_keys, new.may_be_dropped = [], [], [], False
    new.definition = script.new_write(all_rows(table.name), cursor.start)
    register(new, cursor, script, replaces=True)
    new.definition.verb = "RENAME"
    drop(table, cursor, script)


def change_names(names: Mapping[ScriptTable, Name], script: Script) -> None:
    for table, name in names.items():
        script.rename(table, name)
    for table in names if not script.traits.views_follow_renames else ():
        keep_views_of(table, script)
        for reference in (r for view in table.views if view.is_there for r in view.references()):
            if reference.table is table:
                reference.table = None


def _is_taken(name: Name, script: Script) -> bool:
    return bool((old := script.find(name)) and not old.dropped_in and not script.order.is_plain)


def apply_waiting(script: Script) -> None:
    """Apply the statements that came before their table, or in another file."""
    for reference, undeclared, insert in script.inserts:
        table = script.target(reference)
        if not table:
            undeclared.declared = False
            script.add(undeclared)
        insert(table or undeclared)
        if not table and undeclared.inserts:
            _warn_of_missing("INSERT", reference, script)
    for reference, change, statement in script.waiting:
        script.database, script.search_path = reference.name.database, reference.search_path
        if table := script.target(reference):
            with script.diagnostics.collecting():
                change(table)
        elif statement:
            _warn_of_missing(statement, reference, script)


def _warn_of_missing(statement: str, reference: Reference, script: Script) -> None:
    known = [str(table.name) for table in script.tables if table.declared]
    script.diagnostics.warn(
        f"{statement} names {reference.name}, which no SQL file creates",
        reference.location,
        did_you_mean(str(reference.name), known, "add its CREATE statement to the model"),
    )
