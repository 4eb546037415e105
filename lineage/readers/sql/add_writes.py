"""Giving a write to its table: through views, to heirs, or later, if the table is not made yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Column, TableKind
from lineage.model.versions import DROPPED, Effect, Purpose
from lineage.readers.sql.child_tables import holds_inserted_rows
from lineage.readers.sql.column_edits import later_name
from lineage.readers.sql.create_table import new_table
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Reference, ScriptTable, Write
from lineage.readers.sql.table_lifetime import keep_views_of, without_query
from lineage.readers.sql.table_queries import rows_where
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

    for source in filter(None, (one.table for one in write.references)):
        source.is_read = True
    reference = script.refer(name, write.location)
    script.uses.append((script.order.now, reference, True))
    if script.purpose:
        script.written.append((reference, write))
        write.table_then = reference.table and _as_now(reference.table)
    if reference.table:
        add(reference.table)
    else:
        undeclared = new_table(name, cursor, script)
        undeclared.place = write.place
        if write.effect is Effect.INSERT:
            script.filled_early.add(name.relation)
        script.inserts.append((reference, undeclared, add))
    return reference


def _as_now(table: ScriptTable) -> ScriptTable:
    return replace(table, indexes=[*table.indexes], foreign_keys=[*table.foreign_keys])


def _can_run(write: Write, table: ScriptTable, script: Script) -> bool:
    sources = (reference.table for reference in write.references if reference.table)
    is_of_other_dialect = not table.declared and table.name.without_database in script.made_before
    return write.place.is_plain and not (is_of_other_dialect or any(one.label for one in sources))


def add_change(
    name: Name,
    query: exp.Query,
    columns: Sequence[str],
    verb: str,
    cursor: Cursor,
    script: Script,
    *,
    partial: bool = True,
) -> None:
    """The query's rows get new values in these columns. Without columns, they go."""
    table = script.refer(name, cursor.start).table

    def naming(query: exp.Query) -> list[exp.Expr]:
        return [item for item in from_items(query) if item.name == name.relation][-1:]

    is_only = any(item.args.get("only") for item in naming(query))
    family = [name, *(heir.name for heir in (table.descendants() if table and not is_only else ()))]
    for member in family:
        own = query.copy() if family[1:] else query
        for item in naming(own) if family[1:] else ():
            node = trees.table_node(member.schema, member.relation)
            item.set("alias", item.args.get("alias") or exp.TableAlias(this=item.this))
            item.args |= {"this": node.this, "db": node.args["db"], "only": True}
        write = script.new_write(own, cursor.start, tuple(columns))
        write.effect = Effect.UPDATE if columns else Effect.DELETE
        write.verb, write.partial = verb, partial
        add_write(member, write, cursor, script)
    if table:
        _follow_cascades(table, columns, verb, cursor, script)


def _follow_cascades(
    first: ScriptTable, columns: Sequence[str], verb: str, cursor: Cursor, script: Script
) -> None:
    """ON DELETE and ON UPDATE change the rows that refer to a key which has gone."""
    changes: list[tuple[ScriptTable, tuple[str, ...], list[ScriptTable]]]
    changes, seen = [(first, tuple(columns), [])], {(first, tuple(columns))}
    for parent, changed, above in changes:
        for child in (child for child in script.with_cascades if child.is_there):
            for key in child.foreign_keys:
                action = key.on_update if changed else key.on_delete
                if not (action and key.holds and script.target(key.table) is parent):
                    continue
                pairs = dict(zip(key.columns, key.referenced or parent.primary_key, strict=False))
                following = tuple(own for own, other in pairs.items() if other in changed)
                if changed and not following:
                    continue
                set_columns = following if action == "CASCADE" else key.columns
                query = _orphans(child, parent, pairs)
                new_keys = (_new_key(parent, pairs[name]) for name in set_columns)
                unset = exp.var("DEFAULT") if action == "SET DEFAULT" else exp.null()
                values = list(new_keys if action == "CASCADE" else (unset.copy() for _ in pairs))
                query.set("expressions", values or query.selects)
                with script.order.together(script.order.now):
                    write = script.new_write(query, cursor.start, set_columns)
                write.effect = Effect.UPDATE if set_columns else Effect.DELETE
                write.verb, write.partial = verb, True
                add_write(child.name, write, cursor, script)
                is_circular = child in (parent, *above)
                if action == "CASCADE" and (changed or is_circular):
                    write.refusal = f"the cascade of the foreign key {key.name}"
                if (child, set_columns) not in seen or (script.purpose and not is_circular):
                    seen.add((child, set_columns))
                    changes.append((child, set_columns, [*above, parent]))


def _orphans(child: ScriptTable, parent: ScriptTable, pairs: Mapping[str, str]) -> exp.Query:
    same = (trees.equals(trees.column(a, "child"), trees.column(b)) for a, b in pairs.items())
    kept = rows_where(parent.name, trees.all_of(same), "parent")
    is_whole = (trees.is_set(trees.column(name, "child")) for name in pairs)
    is_orphan = trees.all_of([*is_whole, exp.Not(this=exp.Exists(this=kept))])
    return rows_where(child.name, is_orphan, "child")


def _new_key(parent: ScriptTable, column: str) -> exp.Expr:
    query = rows_where(parent.name, exp.true(), "parent")
    query.set("expressions", [trees.column(column, "parent")])
    return query.subquery()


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
        what = f"this {write.verb} through the view {view.name}"
        not_followed(cursor, script, what, changes_rows=not write.place.scheduled)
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
    """The items of its FROM, through joins in parentheses too."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    items: list[exp.Expr] = []
    for item in (clause.this for clause in clauses if clause):
        while isinstance(item, exp.Subquery) and isinstance(item.this, exp.Table):
            item = item.this
        items += [item, *from_items(item)]
    return items


def known_columns(item: exp.Expr, script: Script) -> list[str]:
    """The columns of an item of FROM, as far as the statements so far tell."""

    def of_query(query: exp.Expr, table_of: Callable[[exp.Table], ScriptTable | None]) -> list[str]:
        if isinstance(query, exp.Table):
            return of_table(table_of(query))
        if isinstance(query, exp.Subquery | exp.SetOperation):
            return query.alias_column_names or of_query(query.this, table_of)
        names = []
        for output in query.expressions if isinstance(query, exp.Select) else ():
            items = [i for i in from_items(query) if output.text("table") in ("", i.alias_or_name)]
            starred = [name for one in items if output.is_star for name in of_query(one, table_of)]
            names += starred or [output.output_name]
        return names

    def of_table(table: ScriptTable | None) -> list[str]:
        names: list[str] = []
        for one in table.columns if table else ():
            names += [one.name] if isinstance(one, Column) else of_table(one.source.table)
        if table and table.definition:
            read = {id(one.node): one.table for one in table.definition.references}
            names += of_query(table.definition.query, lambda node: read.get(id(node)))[len(names) :]
        for edit in table.edits if table else ():
            names = [later_name(name, [edit]) for name in names] + [edit.column] * edit.adds
        return [name for name in names if not name.startswith(DROPPED)]

    return of_query(item, lambda node: script.find(Name.of_node(node), script.search_path))


def empty(name: Name, verb: str, statement: Cursor, script: Script, *, only: bool = False) -> None:
    """Take all rows out. Statements that have read them keep their source."""
    old = script.refer(name, statement.start).table
    for heir in old.descendants() if old and not only else ():
        empty(heir.name, verb, statement, script, only=True)
    is_shared = old and (holds_inserted_rows(old, script) or _writes_into_partitions(old, script))
    is_whole = old and not (old.definition or old.changes or is_shared) and script.order.is_plain
    keys = (key for table in script.tables for key in table.foreign_keys)
    is_whole = is_whole and script.purpose is not Purpose.RUN_IN_ORDER
    is_whole = is_whole and all(key.table.table is not old for key in keys)
    if old and is_whole and {w.location.file for w in old.inserts} == {statement.start.file}:
        # `run` can build both the earlier table and this one.
        new = replace(old, inserts=[], changes=[], edits=[*old.edits], indexes=[*old.indexes])
        old.replaced, new.foreign_keys = True, [*old.foreign_keys]
        script.add(new)
        keep_views_of(old, script)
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

    def partitions(table: ScriptTable) -> list[ScriptTable]:
        return [t for t in script.tables if t.partition and t.partition.parent.table is table]

    family = reachable([parent], partitions) if parent.partition_keys else ()
    return any(table.inserts for table in family if table is not parent)
