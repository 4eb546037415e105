"""Giving a write to its table: through views, to heirs, or later, if the table is not made yet."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from lineage.model import TableKind
from lineage.model.versions import Effect
from lineage.readers.sql.child_tables import holds_inserted_rows
from lineage.readers.sql.create_table import new_table
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Reference, Script, ScriptTable, Write
from lineage.readers.sql.table_lifetime import without_query
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql import trees

Rows = Callable[[str], ScriptTable]
"""Makes the step that holds a statement's "new" or its "old" rows."""


def add_write(name: Name, write: Write, cursor: Cursor, script: Script) -> Reference:
    def add(table: ScriptTable) -> None:
        write.edits_seen = reference.edits_seen if reference.table else None
        if table.kind is not TableKind.TABLE:
            _write_through(table, write, cursor, script)
        elif write.effect is Effect.INSERT and _can_run(write, table, script):
            table.inserts.append(write)
        else:
            table.changes.append(write)

    reference = script.refer(name, write.location)
    script.uses.append((script.order.now, reference, True))
    if reference.table:
        add(reference.table)
    else:
        undeclared = new_table(name, cursor, script)
        undeclared.place = write.place
        if write.effect is Effect.INSERT:
            script.filled_early.add(name.relation)
        script.inserts.append((reference, undeclared, add))
    return reference


def _can_run(write: Write, table: ScriptTable, script: Script) -> bool:
    sources = (reference.table for reference in write.references if reference.table)
    is_of_other_dialect = not table.declared and table.name.without_database in script.made_before
    return write.place.is_plain and not (is_of_other_dialect or any(one.label for one in sources))


def tell_triggers(event: str, target: Reference, rows: Rows, script: Script) -> None:
    for listener in script.after_write:
        listener(event, target, rows)


def _write_through(view: ScriptTable, write: Write, cursor: Cursor, script: Script) -> None:
    """A view of one table's rows passes a write on to it."""
    definition = view.definition
    query = definition.query if definition else None
    listed = list(definition.columns) if definition else []
    if query and write.effect is Effect.INSERT and not (write.columns or query.is_star):
        write.columns = tuple(listed or query.named_selects)[: len(write.query.selects) or None]
    own = dict(zip(listed, query.named_selects, strict=False)) if query else {}
    node, columns = stored_behind(query, [own.get(name, name) for name in write.columns])
    source = next((r for r in view.references() if r.node is node), None)
    if not (query and source) or (table := script.target(source)) is view:
        noted = not_followed(cursor, script, f"this {write.verb} through the view {view.name}")
        noted.gap = replace(noted.gap, changes_rows=not write.place.scheduled)
        return
    write.columns, write.place = columns, write.place._replace(is_plain=False)
    if query.find(exp.Where, exp.Join):
        write.partial = True
        if write.effect is Effect.REPLACE:
            write = replace(script.new_write(query.copy(), write.location), place=write.place)
            write.verb, write.effect = "DELETE", Effect.DELETE
    add_write(table.name if table else source.name, write, cursor, script)


def stored_behind(
    rows: exp.Expr | None, columns: list[str]
) -> tuple[exp.Table | None, tuple[str, ...]]:
    """The table to which a query, or an item of FROM, passes a write on, and its columns."""
    seen = set()
    while rows and id(rows) not in seen:
        seen.add(id(rows))
        if isinstance(rows, exp.Table) and not (cte := _cte_named(rows)):
            return rows, tuple(columns)
        if isinstance(rows, exp.Table) and cte:
            own = dict(zip(cte.alias_column_names, cte.this.named_selects, strict=False))
            rows, columns = cte.this, [own.get(name, name) for name in columns]
        elif isinstance(rows, exp.Select) and (items := from_items(rows)):
            outputs = {one.alias_or_name.lower(): one.unalias() for one in rows.selects}
            found = [outputs.get(name.lower()) or trees.column(name) for name in columns]
            aliases = {one.text("table").lower() for one in found} - {""}
            if len(aliases) > 1 or not all(isinstance(one, exp.Column) for one in found):
                break
            rows = next((i for i in items if i.alias_or_name.lower() in aliases), items[0])
            columns = [one.name for one in found]
        else:
            rows = rows.this if isinstance(rows, exp.Subquery) else None
    return None, ()


def _cte_named(node: exp.Table) -> exp.CTE | None:
    top = node.root()
    ctes = top.ctes if isinstance(top, exp.Query) and not node.db else []
    own = node.find_ancestor(exp.CTE)
    return next((c for c in ctes if c.alias.lower() == node.name.lower() and c is not own), None)


def from_items(select: exp.Expr) -> list[exp.Expr]:
    """Those of its FROM, through joins in parentheses too."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    items: list[exp.Expr] = []
    for item in (clause.this for clause in clauses if clause):
        while isinstance(item, exp.Subquery) and isinstance(item.this, exp.Table):
            item = item.this
        items += [item, *from_items(item)]
    return items


def empty(name: Name, verb: str, statement: Cursor, script: Script, *, only: bool = False) -> None:
    """Take all rows out. Statements that have read them keep their source."""
    old = script.refer(name, statement.start).table
    for heir in old.descendants() if old and not only else ():
        empty(heir.name, verb, statement, script, only=True)
    is_shared = old and (holds_inserted_rows(old, script) or _writes_into_partitions(old, script))
    is_whole = old and not (old.definition or old.changes or is_shared) and script.order.is_plain
    if old and is_whole and {w.location.file for w in old.inserts} == {statement.start.file}:
        # `run` can build both the earlier table and this one.
        new = replace(old, inserts=[], changes=[], edits=[*old.edits], indexes=[*old.indexes])
        old.replaced, new.foreign_keys = True, [*old.foreign_keys]
        script.add(new)
        return
    write = without_query(verb, Effect.REPLACE, statement, script)
    write.is_idle = script.order.is_plain and not (is_shared or has_rows(name, old, script))
    add_write(name, write, statement, script)


def has_rows(name: Name, table: ScriptTable | None, script: Script) -> bool:
    if table:
        return any(not write.is_empty for write in table.writes)
    return name.relation in script.filled_early


def _writes_into_partitions(parent: ScriptTable, script: Script) -> bool:
    """Whether statements have put rows straight into its partitions."""
    family = [parent] if parent.partition_keys else []
    for one in family:
        parts = (d for d in script.tables if d.partition and d.partition.parent.table is one)
        family += [table for table in parts if table not in family]
    return any(table.inserts for table in family[1:])
