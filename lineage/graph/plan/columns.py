"""Columns that were added, dropped, retyped or computed differently."""

from collections.abc import Iterator
from dataclasses import replace

from lineage.graph.core import Node
from lineage.graph.formulas import expressions
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.versions import Version, kept_tables
from lineage.graph.plan.widening import is_widening
from lineage.model import Column, DataType, Table, TableKind
from lineage.model.loading import FileColumn


def column_changes(old: Version, new: Version) -> Iterator[Finding]:
    for was, now in kept_tables(old, new):
        if TableKind.EXTERNAL in (was.kind, now.kind):
            continue  # its columns are only those that queries happen to name
        added = [c for c in now.columns if c.name not in was.by_name and not c.hidden]
        for column in was.columns:
            if column.name in now.by_name:
                yield from _kept(old, new, Node(now.name, column.name))
            elif not column.hidden:
                yield _dropped(old, new, Node(was.name, column.name), added)
        for column in added:
            node = Node(now.name, column.name)
            change = _change(ChangeClass.ADDITIVE, node, column, "column added")
            yield Finding(replace(change, after=_formula(now, column)), (node,))


def _change(change_class: ChangeClass, node: Node, column: Column, detail: str) -> Change:
    return Change(change_class, f"column:{node}", detail, node.table, column.location)


def _dropped(old: Version, new: Version, node: Node, added: list[Column]) -> Finding:
    digest = old.fingerprints[node].digest
    heirs = [c.name for c in added if new.fingerprints[Node(node.table, c.name)].digest == digest]
    column = old.project.tables[node.table].by_name[node.column or ""]
    hint = f"; its value is now in {heirs[0]}" if heirs and column.derivations else ""
    change = _change(ChangeClass.BREAKING, node, column, f"column dropped{hint}")
    return Finding(replace(change, location=None), (node,), in_old=True)


def _kept(old: Version, new: Version, node: Node) -> Iterator[Finding]:
    old_table, table = old.project.tables[node.table], new.project.tables[node.table]
    was, now = old_table.by_name[node.column or ""], table.by_name[node.column or ""]
    if was.type and now.type and was.type != now.type:
        widens = is_widening(was.type, now.type)
        change_class = ChangeClass.WIDENING if widens else ChangeClass.BREAKING
        change = _change(change_class, node, now, f"type changed {_from_to(was.type, now.type)}")
        nodes = (node,) if widens else new.recomputed(node)
        yield Finding(change, nodes, backfill=() if widens else None)
    if old.fingerprints[node].digest != new.fingerprints[node].digest:
        before, after = _formula(old_table, was), _formula(table, now)
        change = _change(ChangeClass.RESTATING, node, now, f"computed differently{_how(was, now)}")
        shown = replace(change, before=before, after=after) if before != after else change
        yield Finding(shown, new.recomputed(node), backfill=None)
    if now.not_null and not was.not_null:
        yield Finding(_change(ChangeClass.BREAKING, node, now, "NULL is now refused"), (node,))
    if was.not_null and not now.not_null:
        yield Finding(_change(ChangeClass.WIDENING, node, now, "NULL is now allowed"), (node,))


def _from_to(was: DataType, now: DataType) -> str:
    return "in its fields" if str(was) == str(now) else f"from {was} to {now}"


def _how(was: Column, now: Column) -> str:
    before, after = ({str(Node(r.table, r.column)) for r in one.reads} for one in (was, now))
    differences = {"now reads": after - before, "no longer reads": before - after}
    parts = [f"{how} {', '.join(sorted(names))}" for how, names in differences.items() if names]
    return f": {'; '.join(parts)}" if parts else ""


def _formula(table: Table, column: Column) -> str:
    if isinstance(column.source, FileColumn):
        return f"the file's column {column.source.name}"
    return " | ".join(
        way.sql + "".join(f", where {name} = {sql}" for name, sql in way.steps)
        for way in expressions(table, column)
    )
